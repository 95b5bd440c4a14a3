// What expanding accessors, inlining and remembering callees must leave as it is.
using System.Reflection;
using System.Reflection.Emit;

namespace Tests;

static class Inlining
{
    public static void Run()
    {
        PassesByValue();
        CopiesBeforeHiddenCalls();
        ChecksForNull();
        Initializes();
        Devirtualizes();
        IndexesRectangles();
        FoldsHandles();
        InlinesOverUnloadableTypes();
    }

    struct Pair(int a, int b)
    {
        public int A = a, B = b;
        public int Bump() => ++A;
    }

    struct Wide
    {
        public long A, B, C, D, E;
        public Node Node;
    }

    static Pair shared;
    static int WritesThenReads(Pair pair) { shared.A = 9; return pair.A; }
    static int Bumps(Pair pair) => pair.Bump();
    static int CountsFromZero() { Pair own = default; return own.Bump(); }
    static byte Cuts(byte value) => value;
    static Wide Same(Wide wide) => wide;

    [MethodImpl(NoInlining)]
    static Wide Swapped(ref Wide wide)
    {
        Move();
        return new Wide { A = wide.B, B = wide.A, Node = wide.Node };
    }

    static void PassesByValue()
    {
        shared = new Pair(1, 2);
        Equal((WritesThenReads(shared), shared.A), (1, 9));
        var pair = Id(new Pair(3, 4));
        Equal((Bumps(pair), pair.A), (4, 3));
        int sum = 0;
        for (int round = 0; round < Id(3); round++) sum += CountsFromZero();
        Equal((sum, Cuts((byte)Id(0x1ff))), (3, (byte)0xff));

        var wide = new Wide { A = 1, B = 2, C = 3, D = 4, E = 5, Node = Fresh(5) };
        wide = Same(Same(wide));
        Equal(wide.C + wide.D + wide.E, 12L);
        wide = Swapped(ref wide);
        Equal((wide.A, wide.B, wide.C, wide.Node.Value), (2L, 1L, 0L, 5));
    }

    static class Called
    {
        static Called() => shared.A = 2;
        public static int First(Pair pair) => pair.A;
    }

    class Made
    {
        public int A;
        static Made() => shared.A = 3;
        public Made(Pair pair) => A = pair.A;
    }

    static class Stored
    {
        public static Pair Pair;
        static Stored() => shared.A = 4;
    }

    class Meddler : IDynamicInterfaceCastable
    {
        public bool IsInterfaceImplemented(RuntimeTypeHandle type, bool throws) => ++shared.A > 0;
        public RuntimeTypeHandle GetInterfaceImplementation(RuntimeTypeHandle type) => default;
    }

    static int FirstAfterCast(Pair pair, object any) { GC.KeepAlive((IDisposable)any); return pair.A; }

    /// A struct is loaded, and then the runtime calls code that changes where it came from.
    static void CopiesBeforeHiddenCalls()
    {
        object meddler = new Meddler();
        Func<int>[] reads =
        [
            () => Called.First(shared),
            () => new Made(shared).A,
            () => { Stored.Pair = shared; return Stored.Pair.A; },
            () => FirstAfterCast(shared, meddler),
        ];
        foreach (var read in reads)
        {
            shared.A = 1;
            Equal((read(), shared.A > 1), (1, true));
        }
    }

    class Plain
    {
        public Node Node;
        public int Seven() => 7;
        public void Keep(Node node) => Node = node;
    }

    static void Fail() => throw new FormatException();
    [MethodImpl(NoInlining)] static int IgnoresThis(Plain plain) => plain.Seven();
    [MethodImpl(NoInlining)] static void Stores(Plain plain) => plain.Keep(Fresh(1));
    [MethodImpl(NoInlining)] static ref Node Points(Plain plain) => ref plain.Node;
    [MethodImpl(NoInlining)] static int Guards(int n) { if (n < 0) Fail(); return n; }

    static void ChecksForNull()
    {
        Throws<NullReferenceException>(() => IgnoresThis(null));
        Throws<NullReferenceException>(() => Stores(null));
        Throws<NullReferenceException>(() => Points(null));
        Throws<FormatException>(() => Guards(-1));
        Node kept = Fresh(8);
        try { Id<Plain>(null).Seven(); kept = null; }
        catch (NullReferenceException) { Move(); }
        Equal((kept.Value, Guards(1)), (8, 1));
    }

    static string order = "";

    // The runtime spares `Inside` the test of its own class, so `Pick` must not be remembered from there.
    static class Precise
    {
        static Precise() => order += "constructor ";
        [MethodImpl(AggressiveInlining)] public static string Pick(bool first) => first ? order + "first" : order + "second";
        [MethodImpl(NoInlining)] public static string Inside() => Pick(Id(true));
    }

    [MethodImpl(NoInlining)] static string Outside() => Precise.Pick(Id(false));

    static void Initializes()
    {
        RuntimeHelpers.PrepareMethod(typeof(Precise).GetMethod(nameof(Precise.Inside)).MethodHandle);
        Equal(Outside(), "constructor second");
    }

    interface INamed<out T> { string Name(); string Default() => "default " + typeof(T).Name; }
    class Base : INamed<string> { public virtual string Name() => "base"; }
    class Derived : Base { public override string Name() => "derived"; }
    class Hides : Base, INamed<string> { string INamed<string>.Name() => "explicit"; }
    class Of<T> : Base { public override string Name() => typeof(T).Name; }
    struct Boxed : INamed<string> { public int N; public string Name() => "box " + ++N; }
    static readonly Base Fixed = new Of<Uri>();
    static readonly INamed<string> FixedBox = new Boxed();

    [MethodImpl(NoInlining)] static string OfFixed() => Fixed.Name() + FixedBox.Name() + FixedBox.Name();

    static void Devirtualizes()
    {
        Equal((((Base)new Derived()).Name(), ((Base)new Hides()).Name()), ("derived", "base"));
        Equal((((INamed<string>)new Hides()).Name(), ((INamed<object>)new Derived()).Name()), ("explicit", "derived"));
        Equal(((INamed<string>)new Derived()).Default(), "default String");
        Equal((((Base)new Of<Node>()).Name(), ((Base)new Of<int>()).Name()), ("Node", "Int32"));
        Id(Fixed);
        Equal(OfFixed(), "Uribox 1box 2");
        Equal((Comparer<int?>.Default.Compare(null, Id(1)), Comparer<DayOfWeek>.Default.Compare(DayOfWeek.Friday, 0)), (-1, 1));
        Equal((EqualityComparer<double>.Default.Equals(double.NaN, Id(double.NaN)), EqualityComparer<Pair>.Default.Equals(new(1, 2), new(1, 3))), (true, false));
    }

    static void IndexesRectangles()
    {
        var pairs = (Pair[,,])Array.CreateInstance(typeof(Pair), [2, 3, 4], [-1, 5, 0]);
        pairs[0, 7, 3] = new Pair(1, 2);
        pairs[-1, 6, 1].A = 6;
        Equal((((Pair)pairs.GetValue(0, 7, 3)).B, ((Pair)pairs.GetValue(-1, 6, 1)).A, pairs[0, 7, 3].A), (2, 6, 1));
        Throws<IndexOutOfRangeException>(() => pairs[0, 4, 0].A++);
        Throws<IndexOutOfRangeException>(() => _ = pairs[0, 5, 4]);
        object[,] strings = new string[1, 1];
        Throws<ArrayTypeMismatchException>(() => strings[0, 0] = 1);
        Throws<NullReferenceException>(() => _ = Id<int[,]>(null)[0, 0]);
    }

    static ReadOnlySpan<long> Primes => [2, 3, 5, 1L << 40];
    [MethodImpl(NoInlining)] static bool Are<T, U>() => typeof(T) == typeof(U);

    static void FoldsHandles()
    {
        Equal((Primes.Length, Primes[Id(3)]), (4, 1L << 40));
        Equal((Are<string, string>(), Are<string, Node>(), Are<Node[], Node[]>()), (true, false, true));
        Equal(RuntimeTypeHandle.ToIntPtr(typeof(Node).TypeHandle), Id(typeof(Node)).TypeHandle.Value);
    }

    static int SizeOf<T>() => Unsafe.SizeOf<T>();
    public static int Measures<T>() => SizeOf<T>();

    [MethodImpl(NoInlining)]
    static int SizeOfUnloadable(int bytes)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Passing"), AssemblyBuilderAccess.RunAndCollect);
        var type = assembly.DefineDynamicModule("Passing")
            .DefineType("Sized", TypeAttributes.Sealed | TypeAttributes.SequentialLayout, typeof(ValueType), bytes).CreateType();
        return typeof(Inlining).GetMethod(nameof(Measures)).MakeGenericMethod(type).CreateDelegate<Func<int>>()();
    }

    /// Such a method is compiled apart from what is remembered of others.
    static void InlinesOverUnloadableTypes() => Equal((SizeOfUnloadable(8), SizeOfUnloadable(48)), (8, 48));
}
