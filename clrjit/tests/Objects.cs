// Classes, arrays, strings, statics, calls of every kind, delegates, casts and boxes.
namespace Tests;

static unsafe class Objects
{
    interface IShape
    {
        int Sides();
        string Describe() => $"{Sides()} sides";
    }

    class Shape : IShape
    {
        public virtual int Sides() => 0;
        public virtual string Tag<T>() => "shape " + typeof(T).Name;
    }

    class Triangle : Shape
    {
        public override int Sides() => base.Sides() + 3;
        public override string Tag<T>() => "triangle " + typeof(T).Name;
    }

    sealed class Square : Shape
    {
        public override int Sides() => 4;
    }

    struct Counter : IShape
    {
        public int Count;
        public int Sides() => ++Count;
    }

    enum Colour : byte { Red = 1, Blue = 200 }

    static string order = "";

    static class Precise
    {
        public static readonly int Number = 42;
        public static readonly string Text = "fixed";
        public static (long, string) Pair = (7, "boxed");
        static Precise() => order += "P";
        public static void Touch() => order += "t";
    }

    static class Lazy
    {
        public static double Value = Id(2.5);
    }

    static class Broken
    {
        public static int Value = Id(1) / Id(0);
    }

    public static void Run()
    {
        Calls();
        Delegates();
        Casts();
        Arrays();
        Statics();
        AfterInitializing();
    }

    static void Calls()
    {
        Shape[] shapes = [new Shape(), new Triangle(), new Square()];
        int total = 0;
        for (int round = 0; round < 200; round++)
            foreach (var shape in shapes) total += shape.Sides() + ((IShape)shape).Sides();
        Equal(total, 2800);
        Equal(Id<IShape>(new Square()).Describe(), "4 sides");
        Equal(shapes[1].Tag<string>() + shapes[0].Tag<int>(), "triangle Stringshape Int32");
        Throws<NullReferenceException>(() => Id<Shape>(null).Sides());
        Throws<NullReferenceException>(() => Id<IShape>(null).Sides());
        Throws<NullReferenceException>(() => Id<Square>(null).Sides());
        Throws<NullReferenceException>(() => Id<Node>(null).Next = Fresh(1));
        Throws<NullReferenceException>(() => Id(Id<Node>(null).Value));
        delegate*<int, Node> pointer = &Fresh;
        Equal(pointer(9).Value, 9);
        Equal((new string('x', Id(3)), "h\u00e9llo"[Id(1)], string.Empty.Length, Id("abc").Length), ("xxx", '\u00e9', 0, 3));
        Throws<IndexOutOfRangeException>(() => Id(Id("abc")[Id(3)]));
    }

    static void Delegates()
    {
        int captured = 5;
        Func<int> closure = () => ++captured, overridden = Id<Shape>(new Triangle()).Sides, boxed = new Counter().Sides;
        Func<int> ofInterface = Id<IShape>(new Square()).Sides;
        Func<string, string> open = Id;
        Func<string> generic = Id<Shape>(new Triangle()).Tag<object>;
        Equal((closure(), overridden(), boxed(), boxed(), ofInterface(), open("s"), generic()), (6, 3, 1, 2, 4, "s", "triangle Object"));
        Equal(((closure + closure)(), captured, overridden.Method.Name), (8, 8, "Sides"));
        Throws<NullReferenceException>(() => Id<Action>(null)());
        var overNull = (Func<bool>)Delegate.CreateDelegate(typeof(Func<bool>), null, typeof(string).GetMethod("IsNullOrEmpty"));
        Equal(overNull(), true);
    }

    static void Casts()
    {
        object square = Id<object>(new Square()), number = Id<object>(5), none = Id<object>(null);
        Equal((square is Shape, square is Square, square is Triangle, square is IShape, none is Square, number is int?), (true, true, false, true, false, true));
        Equal((((Square)square).Sides(), (Square)none, (int)number, (int?)number, (int?)none), (4, null, 5, 5, null));
        Equal((Id<object>(Id<int?>(null)), Id<object>(Id<long?>(3)), (byte)Id<object>(Colour.Blue), Id(Colour.Red).ToString()), (null, 3L, (byte)200, "Red"));
        Equal((Id<object>(new string[0]) is object[], Id<object>(new int[0]) is uint[], Id<object>(new int[0]) is long[]), (true, true, false));
        Throws<InvalidCastException>(() => Id((Triangle)square));
        Throws<InvalidCastException>(() => Id((string)square));
        Throws<InvalidCastException>(() => Id((long)number));
        Throws<NullReferenceException>(() => Id((int)none));
        IShape counter = new Counter();
        Unsafe.Unbox<Counter>(counter).Count = 10;
        Equal((counter.Sides(), ((Counter)counter).Count, typeof(Square) == square.GetType()), (11, 11, true));
    }

    static void Arrays()
    {
        int[] primes = [2, 3, 5, 7, 11];
        var (grid, names, triples) = (new double[Id(2), 3], new string[2, 2], new (byte, int, long)[Id(3)]);
        (grid[1, 2], names[1, 0], triples[2]) = (1.5, "name", (1, 2, 3));
        grid[1, 2] *= 2;
        triples[2].Item2++;
        Equal((primes[Id(4)], primes[Id(1L)], grid[1, 2], names[1, 0], triples[2], primes.Length), (11, 3, 3.0, "name", ((byte)1, 3, 3L), 5));
        Equal((Id(new sbyte[] { -1 })[0] + Id(new char[] { '\uffff' })[0], "abc"u8[Id(2)]), (65534, (byte)'c'));
        object[] covariant = new Shape[1];
        (covariant[0], covariant[0]) = (new Square(), null);
        Throws<ArrayTypeMismatchException>(() => covariant[0] = "text");
        Throws<ArrayTypeMismatchException>(() => Interlocked.Exchange(ref covariant[0], null));
        Throws<IndexOutOfRangeException>(() => primes[Id(-1)] = 0);
        Throws<IndexOutOfRangeException>(() => primes[Id(1L << 32)] = 0);
        Throws<IndexOutOfRangeException>(() => grid[2, 0] = 0);
        Throws<NullReferenceException>(() => Id(Id<int[]>(null).Length));
        Throws<OverflowException>(() => Id(new int[Id(-1)]));
    }

    [MethodImpl(NoInlining)]
    static void Statics()
    {
        for (int round = 0; round < 2; round++)
        {
            order += "a";
            Precise.Touch();
        }
        Precise.Pair.Item1++;
        Equal((order, Precise.Pair, Lazy.Value), ("aPtat", (8L, "boxed"), 2.5));
        Throws<TypeInitializationException>(() => Id(Broken.Value));
    }

    /// It is compiled when its read-only fields are constants.
    [MethodImpl(NoInlining)]
    static void AfterInitializing() => Equal((Precise.Number, Precise.Text, Precise.Pair.Item2), (42, "fixed", "boxed"));
}
