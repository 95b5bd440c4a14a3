// Indexes a set of documents: its commonest words and phrases, and the best matches for a search.
namespace Programs.WordCount;

class Tally<T> where T : notnull
{
    readonly Dictionary<T, int> counts = [];

    public int this[T item] => counts.GetValueOrDefault(item);

    public void Add(T item) => counts[item] = this[item] + 1;

    public IEnumerable<KeyValuePair<T, int>> Commonest(int count) => counts.OrderByDescending(entry => entry.Value).Take(count);
}

class Concordance
{
    readonly Dictionary<string, Tally<int>> documentsByWord = [];

    public Tally<string> Words { get; } = new();
    public Tally<(string First, string Second)> Phrases { get; } = new();

    public void Add(int document, string text)
    {
        string? previous = null;
        foreach (string word in Split(text))
        {
            Words.Add(word);
            if (previous is not null) Phrases.Add((previous, word));
            if (!documentsByWord.TryGetValue(word, out var documents)) documentsByWord[word] = documents = new();
            documents.Add(document);
            previous = word;
        }
    }

    /// Rare words count for more.
    public IEnumerable<int> Search(string query)
    {
        var scores = new Dictionary<int, double>();
        foreach (string word in Split(query).Where(documentsByWord.ContainsKey))
            foreach (var (document, count) in documentsByWord[word].Commonest(10))
                scores[document] = scores.GetValueOrDefault(document) + count / Math.Sqrt(Words[word]);
        return scores.Keys.OrderByDescending(document => scores[document]);
    }

    static IEnumerable<string> Split(string text)
    {
        for (int start = 0, end = 0; start < text.Length; start = ++end)
        {
            while (end < text.Length && char.IsLetter(text[end])) end++;
            if (end > start) yield return text[start..end].ToLowerInvariant();
        }
    }
}

static class Program
{
    static readonly string[] Documents = [.. new Prose(8).Sentences(600).Chunk(20).Select(sentences => string.Join(' ', sentences))];

    public static Checksum Run(int size)
    {
        var (checksum, queries) = (new Checksum(), new Prose(9));
        for (int i = 0; i < size; i++)
        {
            var concordance = new Concordance();
            foreach (var (number, text) in Documents.Index()) concordance.Add(number, text);
            foreach (var (word, count) in concordance.Words.Commonest(20)) checksum.Add($"{word} {count}");
            foreach (var (phrase, count) in concordance.Phrases.Commonest(20)) checksum.Add($"{phrase} {count}");
            foreach (string query in queries.Sentences(20)) checksum.Add(concordance.Search(query).FirstOrDefault(-1));
        }
        return checksum;
    }
}
