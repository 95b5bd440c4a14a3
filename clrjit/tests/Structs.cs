// Structs as values and in memory, spans, pointers, and every way in which a struct travels. The other side
// of each call is also compiled by the runtime's own compiler, which judges the convention.
using System.Numerics;
using System.Runtime.Intrinsics;

namespace Tests;

static unsafe class Structs
{
    record struct Bytes(byte A, byte B, byte C);
    record struct Floats(float A, float B, float C);
    record struct Mixed(double A, int B);
    record struct Shared(float A, int B);
    record struct Refs(string A, string B);
    record struct RefAndFloat(float A, string B);
    record struct Large(long A, string B, double C, string D, short E);
    record struct Nested(Bytes A, Shared B);
    record struct Empty;

    [StructLayout(LayoutKind.Sequential, Pack = 1)]
    record struct Packed(byte A, long B, long C);

    [StructLayout(LayoutKind.Explicit)]
    record struct Union([field: FieldOffset(0)] double A, [field: FieldOffset(0)] long B, [field: FieldOffset(8)] float C);

    [StructLayout(LayoutKind.Explicit)]
    struct Shifted
    {
        [FieldOffset(0)] public Packed Low;
        [FieldOffset(8)] public Packed High;
    }

    [InlineArray(40)]
    struct Names { string first; }

    struct Buffer { public fixed int Items[3]; }

    ref struct Cursor(ref int at, string name)
    {
        public ref int At = ref at;
        public string Name = name;
    }

    static class Declined
    {
        [MethodImpl(Synchronized | NoInlining)]
        public static T Relay<T>(int a, T value, double b, T again, long c, long d, T last) => Second(a, value, b, again, c, d, last);

        /// `stackalloc` of a size that varies.
        [MethodImpl(NoInlining)]
        public static int Reserve(int count)
        {
            Span<int> items = stackalloc int[count];
            return items.Length;
        }

        [MethodImpl(NoInlining)]
        public static float Vectors() => Vector128.Sum(Vector4.One.AsVector128());
    }

    public static void Run()
    {
        Travels(new Bytes(1, 2, 3));
        Travels(new Floats(1, 2, 3));
        Travels(new Mixed(1.5, -2));
        Travels(new Shared(1.5f, 7));
        Travels(new Refs("a", "b"));
        Travels(new RefAndFloat(2.5f, "b"));
        Travels(new Large(1, "b", 3, "d", -5));
        Travels(new Nested(new(1, 2, 3), new(4, 5)));
        Travels(new Empty());
        Travels(new Packed(1, -2, 3));
        Travels(new Union { A = 2.0, C = 3f });
        Travels(new Vector3(1, 2, 3));
        Travels(1.25m);
        Travels(Int128.MaxValue - 5);
        Travels<double?>(4);
        Values();
        Spans();
        Pointers();
        Equal((Declined.Reserve(Id(3)), Declined.Vectors()), (3, 4f));
    }

    [MethodImpl(NoInlining)]
    static void Travels<T>(T value)
    {
        Equal(Declined.Relay(1, default, 2, value, 3, 4, value), value);
        Equal(new Holder<T>().Echo("tag", value), value);
        Equal(typeof(Holder<T>).GetMethod("Echo").Invoke(new Holder<T>(), ["tag", value]), value);
    }

    [MethodImpl(NoInlining)]
    static T Second<T>(int a, T value, double b, T again, long c, long d, T last)
    {
        Equal((a, b, c, d), (1, 2.0, 3L, 4L));
        Equal(value, default);
        Equal(last, again);
        return again;
    }

    /// A return buffer comes after `this`.
    class Holder<T>
    {
        [MethodImpl(NoInlining)]
        public T Echo(string tag, T value) => tag == "tag" && this != null ? value : default;
    }

    static Large stored;

    static long Bump() => ++stored.A;

    static long Subtract(Large value, long amount) => value.A - amount;

    static void Values()
    {
        // A struct that has been loaded does not see what happens to its source afterwards.
        stored = new Large(10, "b", 0, "d", 0);
        Equal(Subtract(stored, Bump()), -1L);
        var (x, y) = (new Refs("a", "b"), new Refs("c", "d"));
        (x, y) = (y, x);
        Equal((x.A, y.B, (Id(true) ? x : y).B, (Id(false) ? stored : default).A), ("c", "b", "d", 0L));

        var shifted = Id(new Shifted { Low = new(1, 2, 3) });
        shifted.High = shifted.Low;
        Equal(shifted.High, new Packed(1, 2, 3));

        var names = new Names();
        names[Id(39)] = "last";
        var copy = Id(names);
        names[39] = null;
        Equal((copy[39], copy[0], Unsafe.SizeOf<Names>(), sizeof(Packed)), ("last", null, 320, 17));

        // The two views of a slot disagree about its pointers.
        object held = "held";
        Equal((Unsafe.As<object, nint>(ref held) != 0, Unsafe.BitCast<Shared, long>(new(0, 1)), Unsafe.As<Refs, string>(ref x)), (true, 1L << 32, "c"));
    }

    static void Spans()
    {
        int[] array = [1, 2, 3, 4];
        Span<int> tail = array.AsSpan(1), local = stackalloc int[4];
        tail.CopyTo(local[1..]);
        int total = 0;
        foreach (ref int item in local) total += item++;
        var cursor = new Cursor(ref tail[Id(2)], "cursor");
        Move();
        cursor.At *= 10;
        Equal((total, local[0], array[3], cursor.Name, "hello".AsSpan(1, 3).ToString()), (9, 1, 40, "cursor", "ell"));
        Throws<IndexOutOfRangeException>(() => array.AsSpan(1)[Id(3)] = 0);

        ref int nowhere = ref Unsafe.Add(ref MemoryMarshal.GetReference(default(Span<int>)), Id(0));
        Equal(Unsafe.IsNullRef(ref nowhere), true);
        Equal((Unsafe.ByteOffset(ref array[0], ref array[3]), Unsafe.IsAddressLessThan(ref array[0], ref array[1])), ((nint)12, true));
    }

    static void Pointers()
    {
        Buffer buffer = default;
        long* words = stackalloc long[3];
        Mixed* mixed = (Mixed*)words;
        *mixed = new Mixed(1.0, 6);
        buffer.Items[Id(2)] = mixed->B;
        Unsafe.CopyBlock(words + 2, buffer.Items + 2, 4);
        Unsafe.InitBlock(words, 1, 2);
        Equal((words[0], words[2], words + 2 - words), (0x3ff0_0000_0000_0101L, 6L, 2L));
        Throws<NullReferenceException>(() => Id(*(int*)Id((nint)0)));
    }
}
