// What `Unsafe` allows. Only the results count: whether a method is declined depends on what is inlined.
// The class is in no namespace, so that its first method has the first token.
static class Loopholes
{
    [MethodImpl(NoInlining)] static int First(int n) => n + 41;
    static int Second(int n) => First(2 * n);

    /// The runtime writes its body, in which the first token stands for `Second`.
    [UnsafeAccessor(UnsafeAccessorKind.StaticMethod, Name = nameof(Second))]
    static extern int Accessor([UnsafeAccessorType("Loopholes")] object owner, int n);

    struct Pair { public int A, B; }
    struct Named { public string Name; public long Number; }

    readonly ref struct Pointer<T>(ref T target)
    {
        public readonly ref T Target = ref target;
        public Pointer<T> Moved(int bytes) => new(ref Unsafe.AddByteOffset(ref Target, bytes));
    }

    static int CountedFromOne(ref Pair pair, int index) => Unsafe.Add(ref Unsafe.Add(ref pair.A, -1), index);

    [MethodImpl(NoInlining)]
    static int StartsBeforeALocal(int count)
    {
        var (pair, sum) = (new Pair { A = 1, B = 2 }, 0);
        for (int index = 1; index <= count; index++) sum += CountedFromOne(ref pair, index);
        return sum;
    }

    [MethodImpl(NoInlining)]
    static long EndsBeforeALocal(long only)
    {
        ref long next = ref MemoryMarshal.GetReference(MemoryMarshal.CreateSpan(ref only, 1));
        ref long end = ref Unsafe.Add(ref next, -1);
        long sum = 0;
        for (; !Unsafe.AreSame(ref next, ref end); next = ref Unsafe.Add(ref next, -1)) sum += next;
        return sum;
    }

    [MethodImpl(NoInlining)]
    static bool ReadsAReferenceAsANumber()
    {
        var named = new Named { Name = "a", Number = 0 };
        return new Pointer<long>(ref named.Number).Moved(-8).Target != 0;
    }

    public static void Run()
    {
        Equal(((Delegate)First).Method.MetadataToken, 0x06000001);
        Equal(Accessor(null, 1), 43);
        Equal((StartsBeforeALocal(2), EndsBeforeALocal(5), ReadsAReferenceAsANumber()), (3, 5L, true));
    }
}
