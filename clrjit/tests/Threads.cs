// Threads that are stopped by a signal, or as a call returns, while another collects.
namespace Tests;

static class Threads
{
    static volatile bool isOver;
    static int arrived;
    static long sum;

    record struct Pair(Node A, Node B);

    public static void Run()
    {
        Func<Node, bool>[] workers = [Spins, SpinsOnceInlined, Returns, Copies, ThrowsAndCatches];
        var (threads, results) = (new List<Thread>(), new bool[workers.Length]);
        for (int index = 0; index < workers.Length; index++)
        {
            int own = index;
            threads.Add(new Thread(() => results[own] = workers[own](Ring())));
            threads[own].Start();
        }
        while (Volatile.Read(ref arrived) < workers.Length) Thread.Yield();
        for (int round = 0; round < 25; round++)
        {
            Thread.Sleep(1);
            Move();
        }
        isOver = true;
        threads.ForEach(thread => thread.Join());
        Equal(Array.IndexOf(results, false), -1);
        Equal((Interlocked.CompareExchange(ref sum, 9, 1), Interlocked.CompareExchange(ref sum, 7, 50), Interlocked.Exchange(ref sum, 0)), (50L, 50L, 7L));
    }

    /// Two objects that lead to each other, whose values add up to 3.
    static Node Ring()
    {
        var (first, second) = (Fresh(1), Fresh(2));
        (first.Next, second.Next) = (second, first);
        Interlocked.Add(ref sum, 10);
        Interlocked.Increment(ref arrived);
        return first;
    }

    static bool IsWhole(Node node) => node.Value + node.Next.Value == 3 && node.Next.Next == node;

    [MethodImpl(NoInlining)]
    static bool Spins(Node node)
    {
        ref int inside = ref node.Value;
        while (!isOver && inside + node.Next.Value == 3)
        {
            node = node.Next;
            inside = ref node.Value;
        }
        return isOver && IsWhole(node);
    }

    static void Wait()
    {
        while (!isOver) { }
    }

    /// It has no loop of its own.
    [MethodImpl(NoInlining)]
    static bool SpinsOnceInlined(Node node)
    {
        Wait();
        return IsWhole(node);
    }

    [MethodImpl(NoInlining)]
    static Pair Both(Node node) => new(node.Next, node);

    [MethodImpl(NoInlining)]
    static Node Step(Node node) => Both(Both(Both(node).A).A) is var (a, b) && a.Next == b ? a : null;

    [MethodImpl(NoInlining)]
    static bool Returns(Node node)
    {
        while (!isOver && node != null) node = Step(node);
        return node != null && IsWhole(node);
    }

    [InlineArray(40)]
    struct Block { Pair first; }

    [MethodImpl(NoInlining)]
    static bool Copies(Node node)
    {
        var blocks = new Block[2];
        ((Span<Pair>)blocks[0]).Fill(Both(node));
        for (int from = 0; !isOver; from ^= 1)
        {
            var copy = blocks[from];
            blocks[from] = default;
            blocks[from ^ 1] = copy;
            if (!IsWhole(copy[39].A)) return false;
        }
        return true;
    }

    [MethodImpl(NoInlining)]
    static bool ThrowsAndCatches(Node node)
    {
        while (!isOver)
        {
            try
            {
                try { node = Id<Node>(null).Next; }
                finally { node = node.Next; }
            }
            catch (NullReferenceException) when (IsWhole(node)) { node = node.Next; }
        }
        return IsWhole(node);
    }
}
