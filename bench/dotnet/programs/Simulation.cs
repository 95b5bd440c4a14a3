// Simulates a clinic, event by event. Each patient is a coroutine that queues for its staff.
namespace Programs.Simulation;

class Clock
{
    readonly PriorityQueue<Action, (double Time, long Order)> agenda = new();
    long scheduled;

    public double Now { get; private set; }

    public void After(double delay, Action action) => agenda.Enqueue(action, (Now + delay, scheduled++));

    public void Start(IEnumerable<IStep> process)
    {
        var steps = process.GetEnumerator();
        void Resume()
        {
            if (steps.MoveNext()) steps.Current.Begin(this, Resume);
            else steps.Dispose();
        }
        After(0, Resume);
    }

    public void Run()
    {
        while (agenda.TryDequeue(out var action, out var due))
        {
            Now = due.Time;
            action();
        }
    }
}

interface IStep
{
    void Begin(Clock clock, Action done);
}

record Delay(double Minutes) : IStep
{
    public void Begin(Clock clock, Action done) => clock.After(Minutes, done);
}

/// As a step, it waits until one of them is free.
class Staff(int count) : IStep
{
    readonly Queue<Action> waiting = [];
    int free = count;

    public void Begin(Clock clock, Action done)
    {
        if (free-- > 0) clock.After(0, done);
        else waiting.Enqueue(done);
    }

    public void Release(Clock clock)
    {
        free++;
        if (waiting.TryDequeue(out var next)) clock.After(0, next);
    }
}

class Clinic(Clock clock, Random random)
{
    readonly Staff reception = new(2), nurses = new(4), doctors = new(5);

    public List<double> Stays { get; } = [];

    public IEnumerable<IStep> Arrivals(int patients)
    {
        for (int i = 0; i < patients; i++)
        {
            clock.Start(Patient(needsDoctor: random.NextDouble() < 0.6));
            yield return About(3);
        }
    }

    IEnumerable<IStep> Patient(bool needsDoctor)
    {
        double arrived = clock.Now;
        var visits = See(reception, 4).Concat(See(nurses, 9));
        foreach (var step in needsDoctor ? visits.Concat(See(doctors, 20)) : visits) yield return step;
        Stays.Add(clock.Now - arrived);
    }

    IEnumerable<IStep> See(Staff staff, double minutes)
    {
        yield return staff;
        try { yield return About(minutes); }
        finally { staff.Release(clock); }
    }

    Delay About(double minutes) => new(-minutes * Math.Log(1 - random.NextDouble()));
}

static class Program
{
    public static Checksum Run(int size)
    {
        var checksum = new Checksum();
        for (int seed = 0; seed < size; seed++)
        {
            var clock = new Clock();
            var clinic = new Clinic(clock, new Random(seed));
            clock.Start(clinic.Arrivals(patients: 500));
            clock.Run();
            clinic.Stays.Sort();
            checksum.Add(clinic.Stays.Average());
            checksum.Add(clinic.Stays[clinic.Stays.Count * 95 / 100]);
        }
        return checksum;
    }
}
