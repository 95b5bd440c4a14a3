// Compresses text with a Huffman code, and expands it again.
namespace Programs.Compressor;

class BitWriter
{
    readonly List<byte> bytes = [];
    ulong pending;
    int pendingBits;

    public void Write(Code code)
    {
        pending |= (ulong)code.Bits << pendingBits;
        for (pendingBits += code.Length; pendingBits >= 8; pendingBits -= 8)
        {
            bytes.Add((byte)pending);
            pending >>= 8;
        }
    }

    public byte[] ToArray() => [.. bytes, (byte)pending];
}

ref struct BitReader(ReadOnlySpan<byte> bytes)
{
    readonly ReadOnlySpan<byte> bytes = bytes;
    int position;

    public bool Read()
    {
        var (index, bit) = Math.DivRem(position++, 8);
        return (bytes[index] >> bit & 1) != 0;
    }
}

readonly record struct Code(uint Bits, int Length)
{
    public Code Append(uint bit) => new(Bits | bit << Length, Length + 1);
}

class Huffman
{
    record Node(int Weight, byte Symbol = 0, Node? Zero = null, Node? One = null);

    readonly Node root;
    readonly Code[] codes = new Code[256];

    public Huffman(ReadOnlySpan<byte> sample)
    {
        Span<int> counts = stackalloc int[256];
        foreach (byte symbol in sample) counts[symbol]++;

        var lightest = new PriorityQueue<Node, int>();
        for (int symbol = 0; symbol < counts.Length; symbol++)
            if (counts[symbol] > 0) lightest.Enqueue(new Node(counts[symbol], (byte)symbol), counts[symbol]);
        while (lightest.Count > 1)
        {
            var (zero, one) = (lightest.Dequeue(), lightest.Dequeue());
            var parent = new Node(zero.Weight + one.Weight, Zero: zero, One: one);
            lightest.Enqueue(parent, parent.Weight);
        }
        root = lightest.Dequeue();
        AssignCodes(root, default);
    }

    void AssignCodes(Node node, Code prefix)
    {
        if (node is { Zero: { } zero, One: { } one })
        {
            AssignCodes(zero, prefix.Append(0));
            AssignCodes(one, prefix.Append(1));
        }
        else codes[node.Symbol] = prefix;
    }

    public byte[] Compress(ReadOnlySpan<byte> data)
    {
        var writer = new BitWriter();
        foreach (byte symbol in data) writer.Write(codes[symbol]);
        return writer.ToArray();
    }

    public void Expand(ReadOnlySpan<byte> packed, Span<byte> output)
    {
        var reader = new BitReader(packed);
        for (int i = 0; i < output.Length; i++)
        {
            var node = root;
            while (node.Zero is not null) node = reader.Read() ? node.One! : node.Zero;
            output[i] = node.Symbol;
        }
    }
}

static class Program
{
    const int BlockSize = 16 * 1024;
    static readonly byte[] Text = Encoding.UTF8.GetBytes(string.Join('\n', new Prose(1).Sentences(1000)));

    public static Checksum Run(int size)
    {
        var checksum = new Checksum();
        var expanded = new byte[BlockSize];
        for (int i = 0; i < size; i++)
        {
            foreach (var block in Text.Chunk(BlockSize))
            {
                var huffman = new Huffman(block);
                var packed = huffman.Compress(block);
                var output = expanded.AsSpan(0, block.Length);
                huffman.Expand(packed, output);
                if (!output.SequenceEqual(block)) throw new InvalidOperationException("the text has changed");
                checksum.Add(packed.Length);
                checksum.Add(packed[packed.Length / 2]);
            }
        }
        return checksum;
    }
}
