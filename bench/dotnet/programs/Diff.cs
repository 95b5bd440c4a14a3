// Compares revisions of a document by line, and prints the changes with their context.
namespace Programs.Diff;

enum Change { Kept, Removed, Added }

readonly record struct Edit<T>(Change Change, T Item);

static class Differ
{
    /// The edits that keep a longest common subsequence.
    public static IEnumerable<Edit<T>> Compare<T>(IReadOnlyList<T> before, IReadOnlyList<T> after)
    {
        var common = CommonLengths(before, after, EqualityComparer<T>.Default);
        int i = 0, j = 0;
        while (i < before.Count || j < after.Count)
        {
            if (i < before.Count && common[i, j] == common[i + 1, j]) yield return new(Change.Removed, before[i++]);
            else if (j < after.Count && common[i, j] == common[i, j + 1]) yield return new(Change.Added, after[j++]);
            else
            {
                yield return new(Change.Kept, before[i]);
                (i, j) = (i + 1, j + 1);
            }
        }
    }

    static int[,] CommonLengths<T>(IReadOnlyList<T> before, IReadOnlyList<T> after, IEqualityComparer<T> comparer)
    {
        var common = new int[before.Count + 1, after.Count + 1];
        for (int i = before.Count - 1; i >= 0; i--)
            for (int j = after.Count - 1; j >= 0; j--)
                common[i, j] = comparer.Equals(before[i], after[j])
                    ? common[i + 1, j + 1] + 1
                    : Math.Max(common[i + 1, j], common[i, j + 1]);
        return common;
    }

    public static string Format(List<Edit<string>> edits, int context)
    {
        var patch = new StringBuilder();
        bool isInHunk = false;
        for (int i = 0; i < edits.Count; i++)
        {
            var nearby = edits[Math.Max(i - context, 0)..Math.Min(i + context + 1, edits.Count)];
            bool isShown = nearby.Exists(edit => edit.Change != Change.Kept);
            if (isShown && !isInHunk) patch.AppendLine($"@@ {i + 1} @@");
            if (isShown) patch.Append(Sign(edits[i].Change)).AppendLine(edits[i].Item);
            isInHunk = isShown;
        }
        return patch.ToString();
    }

    static char Sign(Change change) => change switch { Change.Added => '+', Change.Removed => '-', _ => ' ' };
}

static class Program
{
    public static Checksum Run(int size)
    {
        var (checksum, random, prose) = (new Checksum(), new Random(2), new Prose(2));
        List<string> document = [.. prose.Sentences(120)];
        for (int revision = 0; revision < size; revision++)
        {
            List<string> revised = [.. document];
            for (int i = 0; i < 3; i++)
            {
                revised.RemoveAt(random.Next(revised.Count));
                revised.Insert(random.Next(revised.Count), prose.Sentence());
            }
            checksum.Add(Differ.Format([.. Differ.Compare(document, revised)], context: 2));
            document = revised;
        }
        return checksum;
    }
}
