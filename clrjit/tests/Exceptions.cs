// Handlers: their order, what they see of variables, and collections while they run.
using System.Diagnostics;

namespace Tests;

static class Exceptions
{
    static string trail;

    public static void Run()
    {
        Equal(Trail(TwoPasses), "filter1 filter2 inner fault catch outer ");
        Equal(Trail(EscapesACatch), "first finally outer ");
        Equal(Trail(EscapesAFinally), "finally replaced ");
        Equal(Trail(WithinHandlers), "catch nested finally again rethrown ");
        Equal(Trail(EscapesAFilter), "thrower second ");
        Equal(Trail(Leaves), "f0 after0 f1 f2 g ");
        Equal((Latest(0), Latest(1), Latest(2)), (1, 12, 123));
        Equal((Faults(null, 0), Faults(Fresh(1), 5), Faults(Fresh(1), 0)), ("null", "range", "zero"));
        Equal(Retries(), 3);
        Equal(LargeFrame(Fresh(7)), 7);
        try { Thrower(); }
        catch (Exception error) { Equal(new StackTrace(error).GetFrame(0).GetMethod().Name, "Thrower"); }
    }

    static string Trail(Action action)
    {
        trail = "";
        action();
        return trail;
    }

    static bool Mark(string step, bool result = true)
    {
        Move();
        trail += step + " ";
        return result;
    }

    [MethodImpl(NoInlining)]
    static void Thrower() => throw new InvalidOperationException();

    [MethodImpl(NoInlining)]
    static void Deeper(string name)
    {
        // Only the `finally` needs it, and an outer filter collects first.
        var kept = new string(name);
        try { Thrower(); }
        finally { Mark(kept); }
    }

    static void TwoPasses()
    {
        try
        {
            try { Deeper("inner"); }
            catch (ArgumentException) { Mark("wrong"); }
            catch when (Mark("filter1", false)) { Mark("wrong"); }
            finally { Mark("fault"); }
        }
        catch (InvalidOperationException) when (Mark("filter2")) { Mark("catch"); }
        finally { Mark("outer"); }
    }

    static void EscapesACatch()
    {
        try
        {
            try { Thrower(); }
            catch (InvalidOperationException) { Mark("first"); throw new ArgumentException(); }
            catch (ArgumentException) { Mark("sibling"); }
            finally { Mark("finally"); }
        }
        catch (ArgumentException) { Mark("outer"); }
    }

    static void EscapesAFinally()
    {
        try
        {
            try { Thrower(); }
            finally { if (Mark("finally")) throw new ArgumentException(); }
        }
        catch (InvalidOperationException) { Mark("original"); }
        catch (ArgumentException) { Mark("replaced"); }
    }

    static void WithinHandlers()
    {
        try
        {
            try { Thrower(); }
            catch (Exception first)
            {
                Mark("catch");
                try { throw new ArgumentException("nested"); }
                catch (ArgumentException second) { Mark(second.Message); }
                finally { Mark("finally"); }
                Mark(first is InvalidOperationException ? "again" : "wrong");
                throw;
            }
        }
        catch (InvalidOperationException) { Mark("rethrown"); }
    }

    static bool Throwing()
    {
        Mark("thrower");
        throw new ArgumentException();
    }

    static void EscapesAFilter()
    {
        try { Thrower(); }
        catch when (Throwing()) { Mark("wrong"); }
        catch (InvalidOperationException) { Mark("second"); }
    }

    static void Leaves()
    {
        try
        {
            for (int round = 0; ; round++)
            {
                try
                {
                    if (round == 1) continue;
                    if (round == 2) return;
                }
                finally { Mark("f" + round); }
                Mark("after" + round);
            }
        }
        finally { Mark("g"); }
    }

    [MethodImpl(NoInlining)]
    static int Latest(int failAt)
    {
        var node = Fresh(1);
        try
        {
            if (failAt == 0) Thrower();
            node = Fresh(12);
            if (failAt == 1) Thrower();
            node = Fresh(123);
            Thrower();
        }
        catch (InvalidOperationException) { Move(); }
        return node.Value;
    }

    /// Each check has its own handler, and their stubs lie side by side.
    [MethodImpl(NoInlining)]
    static string Faults(Node node, int index)
    {
        int[] items = [0];
        int value;
        try { value = node.Value; }
        catch (NullReferenceException) { return "null"; }
        try { index = items[index]; }
        catch (IndexOutOfRangeException) { return "range"; }
        try { return (value / index).ToString(); }
        catch (DivideByZeroException) { return "zero"; }
    }

    static int Retries()
    {
        for (var tries = Fresh(1); ; tries = Fresh(tries.Value + 1))
        {
            try
            {
                if (tries.Value == 3) return tries.Value;
                Thrower();
            }
            catch (InvalidOperationException) { Move(); }
        }
    }

    [InlineArray(1500)]
    struct Many { Node first; }

    [MethodImpl(NoInlining)]
    static int LargeFrame(Node node)
    {
        var many = new Many();
        many[Id(1499)] = node;
        try { Deeper("large"); }
        catch (InvalidOperationException) { Move(); }
        return many[Id(1499)].Value;
    }
}
