// Shared generic code: each source of its context, and all that it looks up there.
using System.Linq;

namespace Tests;

static class Generics
{
    interface IZero<T> { static abstract T Zero(); }

    class Word : IZero<Word>
    {
        public static Word Zero() => new();
        public override string ToString() => "word";
    }

    struct Digit : IZero<Digit>, IDisposable
    {
        public int Disposed;
        public static Digit Zero() => new();
        public void Dispose() => Disposed++;
    }

    class Box<T>
    {
        public static T Last;
        public static int Count;
        [ThreadStatic] public static T Own;
        static Box() => Count = typeof(T).Name.Length;

        [MethodImpl(NoInlining)]
        public string ByThis(object value) => $"{typeof(List<T>).GetGenericArguments()[0].Name} {value is T} {new T[1].GetType().Name} {++Count}";

        [MethodImpl(NoInlining)]
        public static T ByClass(object value) => Last = Own = (T)value;

        public Func<T, T> Delegate() => Id<T>;
    }

    struct Wrapper<T>(T value)
    {
        T value = value;
        public override string ToString() => typeof(T).Name + value;
    }

    class Failure<T> : Exception;

    public static void Run()
    {
        Equal(new Box<string>().ByThis("s") + new Box<Word>().ByThis("s"), "String True String[] 7Word False Word[] 5");
        Equal((Box<string>.ByClass("s"), Box<object>.ByClass(1), Box<int>.ByClass(2), Box<string>.Last, Box<object>.Own), ("s", 1, 2, "s", 1));
        Throws<InvalidCastException>(() => Box<Word>.ByClass("s"));
        Equal(new Box<string>().Delegate()("d"), "d");
        Equal(ByMethod("s") + ByMethod(5) + ByMethod<object>(null) + ByMethod(new Wrapper<string>("w")), "Strings;Int325;null;Wrapper`1Stringw;");
        Equal(Zero<Word>() + Zero<Digit>(), "wordTests.Generics+Digit");
        Equal((Dispose(new Digit()).Disposed, Make<Word>().ToString(), Make<int>()), (1, "word", 0));
        Equal((Kind(1), Kind("s"), Kind(2.0), Kind<int?>(1)), ("int 1", "reference", "value", "value"));
        Equal((Catches<string>(new Failure<string>()), Catches<string>(new Failure<Word>()), Catches<int>(new Failure<int>())), (true, false, true));
        Equal((Many<string>(), Many<Word>()), (9, 9));
        Equal((RuntimeHelpers.IsReferenceOrContainsReferences<Wrapper<string>>(), RuntimeHelpers.IsReferenceOrContainsReferences<Digit>()), (true, false));

        var lengths = new Dictionary<string, List<int>>();
        foreach (var word in "a bb cc ddd".Split(' '))
            (CollectionsMarshal.GetValueRefOrAddDefault(lengths, word[..1], out _) ??= []).Add(word.Length);
        Equal(string.Join(",", lengths.OrderByDescending(it => it.Key).Select(it => it.Value.Sum())), "3,2,2,1");
    }

    [MethodImpl(NoInlining)]
    static string ByMethod<T>(T value) => value == null ? "null;" : ((object)new Wrapper<T>(value)).ToString() + ";";

    static string Zero<T>() where T : IZero<T> => T.Zero().ToString();

    static T Make<T>() where T : new() => new();

    static T Dispose<T>(T value) where T : IDisposable
    {
        value.Dispose();
        return value;
    }

    static string Kind<T>(T value) => typeof(T) == typeof(int) ? $"int {(int)(object)value}" : typeof(T).IsValueType ? "value" : "reference";

    [MethodImpl(NoInlining)]
    static bool Catches<T>(Exception thrown)
    {
        try { throw thrown; }
        catch (Failure<T>) { return true; }
        catch (Exception) { return false; }
    }

    /// More entries than a dictionary starts with room for.
    [MethodImpl(NoInlining)]
    static int Many<T>() => new HashSet<Type>
    {
        typeof(T), typeof(T[]), typeof(T[][]), typeof(List<T>), typeof(Box<T>), typeof(Func<T>),
        typeof(Action<T>), typeof(Wrapper<T>), typeof(Failure<T>),
    }.Count;
}
