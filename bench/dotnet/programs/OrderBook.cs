// Matches buyers with sellers by price and then by time, as an exchange does.
namespace Programs.OrderBook;

enum Side { Buy, Sell }

class Order(int id, int trader, Side side, int price, int quantity)
{
    public int Id { get; } = id;
    public int Trader { get; } = trader;
    public Side Side { get; } = side;
    public int Price { get; } = price;
    public int Remaining { get; set; } = quantity;

    public bool Accepts(int offered) => Side == Side.Buy ? offered <= Price : offered >= Price;
}

readonly record struct Trade(int Buyer, int Seller, int Price, int Quantity);

class Book
{
    readonly SortedDictionary<int, LinkedList<Order>> bids = new(Comparer<int>.Create((a, b) => b.CompareTo(a)));
    readonly SortedDictionary<int, LinkedList<Order>> asks = [];
    readonly Dictionary<int, LinkedListNode<Order>> resting = [];

    public event Action<Trade>? Traded;

    public void Submit(Order order)
    {
        var opposite = order.Side == Side.Buy ? asks : bids;
        while (order.Remaining > 0 && opposite.Count > 0)
        {
            var (price, queue) = opposite.First();
            if (!order.Accepts(price)) break;
            Match(order, queue.First!.Value);
        }
        if (order.Remaining == 0) return;

        var levels = LevelsOf(order);
        if (!levels.TryGetValue(order.Price, out var level)) levels[order.Price] = level = [];
        resting[order.Id] = level.AddLast(order);
    }

    public void Cancel(int id)
    {
        if (!resting.Remove(id, out var node)) return;
        var level = node.List!;
        level.Remove(node);
        if (level.Count == 0) LevelsOf(node.Value).Remove(node.Value.Price);
    }

    void Match(Order taker, Order maker)
    {
        int quantity = Math.Min(taker.Remaining, maker.Remaining);
        taker.Remaining -= quantity;
        maker.Remaining -= quantity;
        if (maker.Remaining == 0) Cancel(maker.Id);
        var (buyer, seller) = taker.Side == Side.Buy ? (taker, maker) : (maker, taker);
        Traded?.Invoke(new Trade(buyer.Trader, seller.Trader, maker.Price, quantity));
    }

    SortedDictionary<int, LinkedList<Order>> LevelsOf(Order order) => order.Side == Side.Buy ? bids : asks;
}

static class Program
{
    public static Checksum Run(int size)
    {
        var (checksum, random, book) = (new Checksum(), new Random(4), new Book());
        var balances = new long[50];
        int lastPrice = 10_000;
        book.Traded += trade => lastPrice = trade.Price;
        book.Traded += trade =>
        {
            balances[trade.Buyer] -= trade.Price * trade.Quantity;
            balances[trade.Seller] += trade.Price * trade.Quantity;
        };

        for (int id = 0; id < size * 1000; id++)
        {
            var side = random.Next(2) == 0 ? Side.Buy : Side.Sell;
            int price = lastPrice + random.Next(-20, 8) * (side == Side.Buy ? 1 : -1);
            book.Submit(new Order(id, random.Next(balances.Length), side, price, random.Next(1, 100)));
            book.Cancel(id - random.Next(200));
        }
        foreach (long balance in balances) checksum.Add(balance);
        return checksum;
    }
}
