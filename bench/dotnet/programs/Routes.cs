// Finds the cheapest ways across rough country, by A* search.
namespace Programs.Routes;

interface IGraph<TNode>
{
    IEnumerable<(TNode Node, int Cost)> Neighbors(TNode node);
    int Estimate(TNode from, TNode to);
}

readonly record struct Point(int X, int Y)
{
    public static Point operator +(Point a, Point b) => new(a.X + b.X, a.Y + b.Y);
}

enum Terrain { Road, Field, Forest, Water }

class Map(int side, Random random) : IGraph<Point>
{
    static readonly Point[] Directions = [new(1, 0), new(0, 1), new(-1, 0), new(0, -1)];

    readonly Terrain[] cells = [.. Enumerable.Range(0, side * side).Select(_ => (Terrain)random.Next(4))];

    Terrain this[Point point] => cells[point.Y * side + point.X];

    bool Contains(Point point) => point.X >= 0 && point.X < side && point.Y >= 0 && point.Y < side;

    public Point AnyPoint() => new(random.Next(side), random.Next(side));

    public int Estimate(Point from, Point to) => Math.Abs(from.X - to.X) + Math.Abs(from.Y - to.Y);

    public IEnumerable<(Point Node, int Cost)> Neighbors(Point point)
    {
        foreach (var direction in Directions)
        {
            var next = point + direction;
            if (Contains(next) && this[next] != Terrain.Water)
                yield return (next, this[next] switch { Terrain.Road => 1, Terrain.Field => 2, _ => 5 });
        }
    }
}

static class Search
{
    /// The nodes from start to goal, or none if there is no way.
    public static List<TNode> FindRoute<TNode>(this IGraph<TNode> graph, TNode start, TNode goal) where TNode : IEquatable<TNode>
    {
        var best = new Dictionary<TNode, (int Cost, TNode Previous)> { [start] = (0, start) };
        var settled = new HashSet<TNode>();
        var frontier = new PriorityQueue<TNode, int>([(start, 0)]);
        while (frontier.TryDequeue(out var node, out _) && !node.Equals(goal))
        {
            if (!settled.Add(node)) continue;
            foreach (var (next, step) in graph.Neighbors(node))
            {
                int cost = best[node].Cost + step;
                if (best.TryGetValue(next, out var known) && known.Cost <= cost) continue;
                best[next] = (cost, node);
                frontier.Enqueue(next, cost + graph.Estimate(next, goal));
            }
        }
        if (!best.ContainsKey(goal)) return [];

        List<TNode> route = [goal];
        while (!route[^1].Equals(start)) route.Add(best[route[^1]].Previous);
        route.Reverse();
        return route;
    }
}

static class Program
{
    public static Checksum Run(int size)
    {
        var (checksum, map) = (new Checksum(), new Map(48, new Random(5)));
        for (int trip = 0; trip < size * 4; trip++)
            foreach (var (x, y) in map.FindRoute(map.AnyPoint(), map.AnyPoint()))
                checksum.Add(x * 100 + y);
        return checksum;
    }
}
