// usage: programs.dll          lists the programs
//        programs.dll NAME     prints one's checksum, and the CPU seconds that it takes once it is compiled
//        programs.dll --tiny   prints the checksum of each at its smallest size
global using System;
global using System.Collections.Generic;
global using System.Linq;
global using System.Text;

namespace Programs;

static class Harness
{
    const int TimedPasses = 5;

    /// The sizes make the timed passes take about 0.3 s with the runtime's own compiler.
    static readonly (string Name, Func<int, Checksum> Run, int Size)[] All =
    [
        ("compressor", Compressor.Program.Run, 55),
        ("diff", Diff.Program.Run, 400),
        ("interpreter", Interpreter.Program.Run, 300),
        ("json", Json.Program.Run, 55),
        ("order-book", OrderBook.Program.Run, 190),
        ("ray-tracer", RayTracer.Program.Run, 130),
        ("routes", Routes.Program.Run, 80),
        ("sales-report", SalesReport.Program.Run, 150),
        ("simulation", Simulation.Program.Run, 120),
        ("spreadsheet", Spreadsheet.Program.Run, 90),
        ("word-count", WordCount.Program.Run, 35),
    ];

    static void Main(string[] args)
    {
        foreach (var (name, run, size) in All)
        {
            if (args is []) Console.WriteLine(name);
            else if (args is ["--tiny"]) Console.WriteLine($"{name} {run(1)}");
            else if (args[0] == name) Time(() => run(size));
        }
    }

    /// The first pass does the same work as the rest, so it leaves nothing for them to compile.
    static void Time(Func<Checksum> pass)
    {
        var checksum = pass();
        var start = Environment.CpuUsage.TotalTime;
        for (int i = 0; i < TimedPasses; i++)
            if (pass() != checksum) throw new InvalidOperationException("two passes disagree");
        var time = Environment.CpuUsage.TotalTime - start;
        Console.WriteLine($"{checksum} {time.TotalSeconds:F6}");
    }
}

/// A digest of a program's results, in order.
record Checksum
{
    long hash = 17;

    public void Add(long value) => hash = (hash ^ value) * 1_099_511_628_211 + (hash >>> 32);

    public void Add(double value) => Add(BitConverter.DoubleToInt64Bits(value));

    public void Add(string text)
    {
        foreach (char letter in text) Add(letter);
    }

    public override string ToString() => hash.ToString("x16");
}

/// Made-up text in which, as in a real language, a few words are common and most are rare.
class Prose(int seed)
{
    static readonly string[] Syllables = ["an", "ber", "co", "den", "el", "fi", "gor", "is", "lu", "ment", "or", "pre", "st", "ti"];
    static readonly string[] Vocabulary =
        [.. from first in Syllables from second in Syllables from third in Syllables.Prepend("") select first + second + third];

    readonly Random random = new(seed);

    public string Word()
    {
        double rank = random.NextDouble();
        return Vocabulary[(int)(rank * rank * rank * Vocabulary.Length)];
    }

    public string Sentence()
    {
        var words = string.Join(' ', Enumerable.Range(0, random.Next(4, 14)).Select(_ => Word()));
        return $"{char.ToUpperInvariant(words[0])}{words[1..]}.";
    }

    public string[] Sentences(int count) => [.. Enumerable.Range(0, count).Select(_ => Sentence())];
}
