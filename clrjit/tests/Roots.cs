// The shapes in which compilers have lost roots. In each, an object moves while only that shape holds it.
namespace Tests;

static unsafe class Roots
{
    record struct Pair(Node A, Node B);
    record struct Wide(Node A, long B, Node C, double D, Node E);

    [InlineArray(24)]
    struct Block { Wide first; }

    class Holder
    {
        public Node Node;
        public Wide Wide;
        public Block Block;
        public int Number;
    }

    static Node shared;
    static Pair sharedPair;
    [ThreadStatic] static Node own;
    [ThreadStatic] static int ownCount;

    public static void Run()
    {
        Equal(InEveryRegister(), 45);
        Equal(OnTheStack(Fresh(1), 0, Fresh(2), 0, Fresh(3), 0, Fresh(4), new(Fresh(5), Fresh(6)), MakeWide(7)), 45);
        Results();
        Interior();
        Barriers();
        Pins();
        Equal(AcrossThreadStatics(Fresh(1), Fresh(2), Fresh(3), Fresh(4), Fresh(5)), 22);
        Equal(BeforeItIsWritten(false), 0);
        Equal(AroundALoop(Fresh(1), Fresh(100)), 303);
        Equal(InColdCode(Fresh(4), Id(1L << 40)), 4 + (1L << 40));
        Equal(IsKeptAlive(), true);
    }

    [MethodImpl(NoInlining)]
    static int InEveryRegister()
    {
        Node a = Fresh(1), b = Fresh(2), c = Fresh(3), d = Fresh(4), e = Fresh(5), f = Fresh(6), g = Fresh(7), h = Fresh(8);
        return SavedByACallee() + a.Value + b.Value + c.Value + d.Value + e.Value + f.Value + g.Value + h.Value;
    }

    /// It fills the registers with integers, so its caller's roots are found by its unwind data.
    [MethodImpl(NoInlining)]
    static int SavedByACallee()
    {
        long a = Id(1L), b = Id(1L), c = Id(1L), d = Id(3L), e = Id(3L);
        Move();
        return (int)(a + b + c + d + e);
    }

    [MethodImpl(NoInlining)]
    static int OnTheStack(Node a, long x, Node b, long y, Node c, long z, Node d, Pair pair, Wide wide)
    {
        Move();
        return a.Value + b.Value + c.Value + d.Value + pair.A.Value + pair.B.Value + Sum(wide) + (int)(x + y + z);
    }

    static int Sum(in Wide wide) => wide.A.Value + wide.C.Value + wide.E.Value;

    [MethodImpl(NoInlining)]
    static Wide MakeWide(int first)
    {
        var wide = new Wide(Fresh(first), -1, Fresh(first + 1), -1, Fresh(first + 2));
        Move();
        return wide;
    }

    [MethodImpl(NoInlining)]
    static Pair MakePair()
    {
        try { return new(Fresh(1), Fresh(2)); }
        finally { Move(); }
    }

    static void Results()
    {
        var pair = MakePair();
        Move();
        Equal(pair.A.Value + pair.B.Value, 3);

        // An exchange gives the only reference to the old object.
        shared = Fresh(8);
        var old = Interlocked.Exchange(ref shared, null);
        Move();
        Equal(old.Value, 8);
    }

    [MethodImpl(NoInlining)]
    static ref int Inside() => ref new Holder { Number = 5 }.Number;

    static void Interior()
    {
        ref int number = ref Inside();
        Span<Wide> wides = new[] { MakeWide(1), MakeWide(4) };
        ref Wide end = ref Unsafe.Add(ref wides[0], wides.Length);
        ReadOnlySpan<char> text = new string('a', Id(4)).AsSpan(4);
        Move();
        int total = number;
        for (ref Wide at = ref wides[0]; !Unsafe.AreSame(ref at, ref end); at = ref Unsafe.Add(ref at, 1))
        {
            Move();
            total += Sum(at);
        }
        Equal((total, Unsafe.Add(ref MemoryMarshal.GetReference(text), -1)), (26, 'a'));
    }

    [MethodImpl(NoInlining)]
    static Wide YoungWide(int first) => new(Fresh(first), 0, Fresh(first), 0, Fresh(first));

    [MethodImpl(NoInlining)]
    static void Assign<T>(out T place, T value) => place = value;

    /// Each way to store young objects in an old one, followed by a collection of only the young.
    static void Barriers()
    {
        // Apart, so that one's card does not cover for another's.
        var holders = new Holder[5];
        for (int index = 0; index < holders.Length; index++) holders[index] = new Holder();
        var (nodes, wides, block) = (new Node[1], new Wide[200], new Block());
        Move();
        Move();
        holders[0].Node = Fresh(1);
        holders[1].Wide = YoungWide(2);
        Assign(out holders[2].Node, Fresh(3));
        Assign(out holders[3].Wide, YoungWide(4));
        block[23] = YoungWide(5);
        holders[4].Block = block;
        block = default;
        (nodes[0], wides[100], shared, sharedPair) = (Fresh(6), YoungWide(7), Fresh(8), new(Fresh(9), null));
        GC.Collect(0, GCCollectionMode.Forced, blocking: true, compacting: true);
        Array.Fill(new long[4096], -1L);
        Equal((holders[0].Node.Value, Sum(holders[1].Wide), holders[2].Node.Value, Sum(holders[3].Wide)), (1, 6, 3, 12));
        Equal((Sum(holders[4].Block[23]), nodes[0].Value, Sum(wides[100]), shared.Value, sharedPair.A.Value), (15, 6, 21, 8, 9));
    }

    static void Pins()
    {
        var (node, text) = (Fresh(1), new string('p', Id(3)));
        fixed (int* value = &node.Value, only = new int[] { 0, 7 })
        fixed (char* characters = text)
        {
            Move();
            *value += only[1] + characters[2];
        }
        Equal(node.Value, 8 + 'p');
    }

    [MethodImpl(NoInlining)]
    static int AcrossThreadStatics(Node a, Node b, Node c, Node d, Node e)
    {
        (own, ownCount) = (Fresh(6), 1);
        Move();
        return a.Value + b.Value + c.Value + d.Value + e.Value + own.Value + ownCount;
    }

    [MethodImpl(NoInlining), SkipLocalsInit]
    static int BeforeItIsWritten(bool isInner)
    {
        if (!isInner)
        {
            Litter();
            return BeforeItIsWritten(true);
        }
        Unsafe.SkipInit(out Block block);
        Move();
        Assign(out block[3], YoungWide(0));
        return Sum(block[3]);
    }

    /// Leaves on the stack what looks like pointers into the heap.
    [MethodImpl(NoInlining)]
    static void Litter()
    {
        Span<long> words = stackalloc long[600];
        fixed (int* inside = &Fresh(0).Value) words.Fill((long)inside + 1);
    }

    [MethodImpl(NoInlining)]
    static int AroundALoop(Node varying, Node invariant)
    {
        int total = 0;
        for (int round = 0; round < 3; round++, varying = Fresh(1))
        {
            Move();
            total += varying.Value + invariant.Value;
        }
        return total;
    }

    static class Late
    {
        public static readonly long One;
        static Late() { Move(); One = 1; }
    }

    /// The class's constructor collects, out of line, while a wide product has its fixed registers.
    [MethodImpl(NoInlining)]
    static long InColdCode(Node node, long large) => large * 7 / Id(7L) * Late.One + node.Value;

    [MethodImpl(NoInlining)]
    static bool IsKeptAlive()
    {
        var node = Fresh(0);
        var weak = new WeakReference(node);
        Move();
        bool isAlive = weak.IsAlive;
        GC.KeepAlive(node);
        return isAlive;
    }
}
