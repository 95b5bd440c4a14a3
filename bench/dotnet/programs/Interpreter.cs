// Parses a small functional language, and runs it by walking the tree.
namespace Programs.Interpreter;

class Scope(string name, object? value, Scope? parent)
{
    public object? Value { get; set; } = value;

    public object Find(string wanted) =>
        wanted == name ? Value! : parent?.Find(wanted) ?? throw new KeyNotFoundException($"{wanted} is not defined");
}

abstract record Expression
{
    public abstract object Evaluate(Scope scope);
}

record Constant(object Value) : Expression
{
    public override object Evaluate(Scope scope) => Value;
}

record Variable(string Name) : Expression
{
    public override object Evaluate(Scope scope) => scope.Find(Name);
}

record Binary(string Operator, Expression Left, Expression Right) : Expression
{
    public override object Evaluate(Scope scope) => (Operator, Left.Evaluate(scope), Right.Evaluate(scope)) switch
    {
        ("+", long a, long b) => a + b,
        ("-", long a, long b) => a - b,
        ("*", long a, long b) => a * b,
        ("%", long a, long b) => a % b,
        ("<", long a, long b) => a < b,
        ("==", var a, var b) => a.Equals(b),
        _ => throw new InvalidOperationException($"{Operator} needs numbers"),
    };
}

record Conditional(Expression Test, Expression Then, Expression Else) : Expression
{
    public override object Evaluate(Scope scope) => (Test.Evaluate(scope) is true ? Then : Else).Evaluate(scope);
}

record Lambda(string Parameter, Expression Body) : Expression
{
    public override object Evaluate(Scope scope) => (object argument) => Body.Evaluate(new Scope(Parameter, argument, scope));
}

record Call(Expression Function, Expression Argument) : Expression
{
    public override object Evaluate(Scope scope) => ((Func<object, object>)Function.Evaluate(scope))(Argument.Evaluate(scope));
}

record Let(string Name, Expression Definition, Expression Body) : Expression
{
    public override object Evaluate(Scope scope)
    {
        var inner = new Scope(Name, null, scope);
        inner.Value = Definition.Evaluate(inner);
        return Body.Evaluate(inner);
    }
}

class Parser(string source)
{
    static readonly string[][] Precedence = [["<", "=="], ["+", "-"], ["*", "%"]];

    readonly Queue<string> tokens =
        new(source.Replace("(", " ( ").Replace(")", " ) ").Split([' ', '\r', '\n'], StringSplitOptions.RemoveEmptyEntries));

    public Expression Parse()
    {
        if (Accept("let")) return new Let(tokens.Dequeue(), After("="), After("in"));
        if (Accept("fun")) return new Lambda(tokens.Dequeue(), After("->"));
        if (Accept("if")) return new Conditional(Parse(), After("then"), After("else"));
        return ParseBinary(0);
    }

    Expression ParseBinary(int level)
    {
        if (level == Precedence.Length) return ParseCall();
        var left = ParseBinary(level + 1);
        while (tokens.TryPeek(out var next) && Precedence[level].Contains(next))
            left = new Binary(tokens.Dequeue(), left, ParseBinary(level + 1));
        return left;
    }

    Expression ParseCall()
    {
        string token = tokens.Dequeue();
        Expression result = long.TryParse(token, out long number) ? new Constant(number) : new Variable(token);
        for (; Accept("("); Expect(")")) result = new Call(result, Parse());
        return result;
    }

    Expression After(string keyword)
    {
        Expect(keyword);
        return Parse();
    }

    void Expect(string token)
    {
        if (!Accept(token)) throw new FormatException($"expected {token}");
    }

    bool Accept(string token) => tokens.TryPeek(out var next) && next == token && tokens.TryDequeue(out _);
}

static class Program
{
    const string Source = """
        let fib = fun n -> if n < 2 then n else fib(n - 1) + fib(n - 2) in
        let gcd = fun a -> fun b -> if b == 0 then a else gcd(b)(a % b) in
        let sum = fun f -> fun n -> if n == 0 then 0 else f(n) + sum(f)(n - 1) in
        fib(12 + input % 4) + sum(fun k -> gcd(k * k + input)(360))(100)
        """;

    public static Checksum Run(int size)
    {
        var checksum = new Checksum();
        for (long input = 0; input < size; input++)
            checksum.Add((long)new Parser(Source).Parse().Evaluate(new Scope("input", input, null)));
        return checksum;
    }
}
