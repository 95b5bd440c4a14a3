// Runs the suites that its arguments name, or all of them. `scripts/dotnet-tests` also reads the log: every
// method in the namespace `Tests` must be compiled by Rootwise, but for those of classes named `Declined`.
global using System;
global using System.Collections.Generic;
global using System.Runtime.CompilerServices;
global using System.Runtime.InteropServices;
global using System.Threading;
global using static System.Runtime.CompilerServices.MethodImplOptions;
global using static Tests.Harness;

namespace Tests;

static class Harness
{
    static int checks, failures;
    static volatile bool isDone;

    static int Main(string[] args)
    {
        (string Name, Action Run)[] suites =
        [
            ("arithmetic", Arithmetic.Run), ("objects", Objects.Run), ("structs", Structs.Run),
            ("generics", Generics.Run), ("exceptions", Exceptions.Run), ("roots", Roots.Run),
            ("threads", Threads.Run), ("emitted", Emitted.Run), ("inlining", Inlining.Run),
            ("loopholes", Loopholes.Run),
        ];
        var collector = new Thread(() =>
        {
            for (; !isDone; Thread.Sleep(1)) Move();
        });
        if (Environment.GetEnvironmentVariable("SECOND_THREAD") == "1") collector.Start();
        foreach (var (name, run) in suites)
            if (args.Length == 0 || Array.IndexOf(args, name) >= 0) run();
        isDone = true;
        Console.WriteLine($"{checks} checks, {failures} failed");
        return failures > 0 || checks == 0 ? 1 : 0;
    }

    [MethodImpl(NoInlining)]
    public static void Equal<T>(T found, T expected, [CallerArgumentExpression(nameof(found))] string what = "")
    {
        Interlocked.Increment(ref checks);
        if (EqualityComparer<T>.Default.Equals(found, expected)) return;
        Interlocked.Increment(ref failures);
        Console.WriteLine($"FAILED: {what} is {found}, not {expected}");
    }

    public static void Throws<T>(Action action, [CallerArgumentExpression(nameof(action))] string what = "")
    {
        Type thrown = null;
        try { action(); }
        catch (Exception error) { thrown = error.GetType(); }
        Equal(thrown, typeof(T), what);
    }

    /// Hides a value from the optimiser.
    [MethodImpl(NoInlining)]
    public static T Id<T>(T value) => value;

    /// A compacting collection. New objects then overwrite what it has left behind.
    [MethodImpl(NoInlining)]
    public static void Move()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        Array.Fill(new long[512], -1L);
    }

    /// A young object with garbage before it, so that a collection moves it.
    [MethodImpl(NoInlining)]
    public static Node Fresh(int value)
    {
        Id(new byte[200]);
        return new Node { Value = value };
    }
}

sealed class Node
{
    public int Value;
    public Node Next;
}
