// Keeps a sheet of formulas up to date as its inputs change, and refuses those that make a cycle.
namespace Programs.Spreadsheet;

readonly record struct Address(char Column, int Row)
{
    public static Address Parse(ReadOnlySpan<char> text) => new(text[0], int.Parse(text[1..]));

    public IEnumerable<Address> Through(Address last)
    {
        for (char column = Column; column <= last.Column; column++)
            for (int row = Row; row <= last.Row; row++)
                yield return new Address(column, row);
    }
}

delegate double Formula(Func<Address, double> read);

class CycleException(Address address) : Exception($"{address.Column}{address.Row} depends on itself");

static class Formulas
{
    public static Formula Parse(ReadOnlySpan<char> text)
    {
        text = text.Trim();
        int split = text.LastIndexOfAny('+', '-');
        if (split < 0) split = text.LastIndexOfAny('*', '/');
        if (split >= 0) return Combine(text[split], Parse(text[..split]), Parse(text[(split + 1)..]));
        if (text.StartsWith("SUM(")) return Sum(text[4..^1]);
        if (double.TryParse(text, out double number)) return _ => number;
        var address = Address.Parse(text);
        return read => read(address);
    }

    static Formula Combine(char symbol, Formula left, Formula right) => symbol switch
    {
        '+' => read => left(read) + right(read),
        '-' => read => left(read) - right(read),
        '*' => read => left(read) * right(read),
        _ => read => left(read) / right(read),
    };

    static Formula Sum(ReadOnlySpan<char> range)
    {
        int colon = range.IndexOf(':');
        var cells = Address.Parse(range[..colon]).Through(Address.Parse(range[(colon + 1)..]));
        return read => cells.Sum(read);
    }
}

class Sheet
{
    class Cell
    {
        public Formula Formula { get; set; } = _ => 0;
        public double? Value { get; set; }
        public bool IsBusy { get; set; }
        public HashSet<Cell> Readers { get; } = [];
    }

    readonly Dictionary<Address, Cell> cells = [];

    public double this[string address] => Evaluate(Address.Parse(address), reader: null);

    public void Set(string address, string formula)
    {
        var cell = CellAt(Address.Parse(address));
        cell.Formula = Formulas.Parse(formula);
        Invalidate(cell);
    }

    Cell CellAt(Address address) => cells.TryGetValue(address, out var cell) ? cell : cells[address] = new Cell();

    static void Invalidate(Cell cell)
    {
        cell.Value = null;
        foreach (var reader in cell.Readers)
            if (reader.Value.HasValue) Invalidate(reader);
        cell.Readers.Clear();
    }

    double Evaluate(Address address, Cell? reader)
    {
        var cell = CellAt(address);
        if (reader is not null) cell.Readers.Add(reader);
        if (cell.IsBusy) throw new CycleException(address);
        cell.IsBusy = true;
        try { return cell.Value ??= cell.Formula(other => Evaluate(other, cell)); }
        finally { cell.IsBusy = false; }
    }
}

static class Program
{
    const int Months = 120;

    public static Checksum Run(int size)
    {
        var (checksum, random, loan) = (new Checksum(), new Random(7), new Sheet());
        loan.Set("C0", "250000");
        loan.Set("E1", "0.045");
        loan.Set("E2", $"SUM(B1:B{Months}) / SUM(A1:A{Months})");
        for (int month = 1; month <= Months; month++)
        {
            loan.Set($"A{month}", "2500");
            loan.Set($"B{month}", $"C{month - 1} * E1 / 12");
            loan.Set($"C{month}", $"C{month - 1} + B{month} - A{month}");
        }

        for (int edit = 0; edit < size * 20; edit++)
        {
            loan.Set($"A{random.Next(1, Months + 1)}", $"{random.Next(2000, 3000)}");
            loan.Set("E3", edit % 100 == 10 ? "E2 + E3" : "E2 * 100");
            try { checksum.Add(loan["E3"]); }
            catch (CycleException error) { checksum.Add(error.Message); }
        }
        return checksum;
    }
}
