// Reads JSON into a tree and writes it out again. A few of the documents are cut short.
namespace Programs.Json;

abstract record Value;
record Literal(string Name) : Value;
record Number(double Amount) : Value;
record Text(string Content) : Value;
record Sequence(List<Value> Items) : Value;
record Mapping(Dictionary<string, Value> Members) : Value;

ref struct Reader(ReadOnlySpan<char> source)
{
    ReadOnlySpan<char> rest = source;

    public Value Read()
    {
        if (Accept('{')) return ReadMapping();
        if (Accept('[')) return ReadSequence();
        if (rest.StartsWith('"')) return new Text(ReadString());

        int length = 0;
        while (length < rest.Length && (char.IsAsciiLetterOrDigit(rest[length]) || rest[length] is '.' or '-' or '+')) length++;
        var word = rest[..length];
        rest = rest[length..];
        return word is "true" or "false" or "null" ? new Literal(word.ToString()) : new Number(double.Parse(word));
    }

    Mapping ReadMapping()
    {
        var members = new Dictionary<string, Value>();
        while (!Accept('}'))
        {
            if (members.Count > 0) Expect(',');
            string key = ReadString();
            Expect(':');
            members[key] = Read();
        }
        return new Mapping(members);
    }

    Sequence ReadSequence()
    {
        var items = new List<Value>();
        while (!Accept(']'))
        {
            if (items.Count > 0) Expect(',');
            items.Add(Read());
        }
        return new Sequence(items);
    }

    string ReadString()
    {
        Expect('"');
        var text = new StringBuilder();
        for (char next = Take(); next != '"'; next = Take())
            text.Append(next != '\\' ? next : Take() switch { 'n' => '\n', 't' => '\t', var other => other });
        return text.ToString();
    }

    char Take()
    {
        if (rest is not [var first, .. var others]) throw new FormatException("the text ends too soon");
        rest = others;
        return first;
    }

    bool Accept(char wanted)
    {
        rest = rest.TrimStart();
        if (!rest.StartsWith(wanted)) return false;
        rest = rest[1..];
        return true;
    }

    void Expect(char wanted)
    {
        if (!Accept(wanted)) throw new FormatException($"expected {wanted}");
    }
}

static class Program
{
    static readonly Prose Prose = new(3);
    static readonly string[] Documents = [.. Enumerable.Range(1, 100).Select(Invoice)];

    static string Invoice(int id)
    {
        var lines = Enumerable.Range(1, 3 + id % 8).Select(line =>
            $$"""{ "item": "{{Prose.Word()}}", "count": {{line}}, "price": {{id * line / 4.0}}, "tags": ["new", null] }""");
        var json = $$"""{ "id": {{id}}, "paid": true, "note": "{{Prose.Sentence()}}\n", "lines": [{{string.Join(", ", lines)}}] }""";
        return id == 50 ? json[..^20] : json;
    }

    static string Write(Value value) => value switch
    {
        Literal(var name) => name,
        Number(var amount) => amount.ToString(),
        Text(var content) => $"\"{content.Replace("\n", "\\n")}\"",
        Sequence(var items) => $"[{string.Join(',', items.Select(Write))}]",
        Mapping(var members) => $"{{{string.Join(',', members.Select(member => $"\"{member.Key}\":{Write(member.Value)}"))}}}",
        _ => throw new ArgumentOutOfRangeException(nameof(value)),
    };

    public static Checksum Run(int size)
    {
        var checksum = new Checksum();
        for (int i = 0; i < size; i++)
        {
            foreach (string document in Documents)
            {
                try { checksum.Add(Write(new Reader(document).Read())); }
                catch (FormatException error) { checksum.Add(error.Message); }
            }
        }
        return checksum;
    }
}
