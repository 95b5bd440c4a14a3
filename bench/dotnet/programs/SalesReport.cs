// Answers a manager's questions about a year of orders, with LINQ.
namespace Programs.SalesReport;

enum Region { North, South, East, West }

record Customer(int Id, string Name, Region Region);
record Product(string Name, string Category, decimal Price);

record Line(Product Product, int Quantity)
{
    public decimal Amount => Product.Price * Quantity;
}

record Order(int CustomerId, DateOnly Date, List<Line> Lines)
{
    public decimal Total => Lines.Sum(line => line.Amount);
}

class Shop
{
    static readonly string[] Categories = ["Books", "Garden", "Kitchen", "Music", "Tools", "Toys"];

    readonly List<Customer> customers;
    readonly List<Order> orders;

    public Shop(Random random, Prose prose)
    {
        List<T> Many<T>(int count, Func<int, T> make) => [.. Enumerable.Range(0, count).Select(make)];
        var products = Many(80, i => new Product(prose.Word(), Categories[i % Categories.Length], random.Next(99, 9999) / 100m));
        customers = Many(150, id => new Customer(id, prose.Word(), (Region)random.Next(4)));
        orders = Many(1500, _ => new Order(
            random.Next(customers.Count),
            new DateOnly(2024, 1, 1).AddDays(random.Next(366)),
            Many(random.Next(1, 6), _ => new Line(products[random.Next(products.Count)], random.Next(1, 5)))));
    }

    public IEnumerable<string> Report(int quarter)
    {
        var recent = orders.Where(order => (order.Date.Month - 1) / 3 == quarter).ToList();
        return [.. RevenueByRegion(recent), .. BestSellers(recent), .. LoyalCustomers(recent)];
    }

    IEnumerable<string> RevenueByRegion(List<Order> recent) =>
        from order in recent
        join customer in customers on order.CustomerId equals customer.Id
        group order.Total by (customer.Region, order.Date.Month) into totals
        orderby totals.Key
        select $"{totals.Key.Region,-6}{totals.Key.Month,3}{totals.Sum(),12:N2}{totals.Average(),10:N2}";

    static IEnumerable<string> BestSellers(List<Order> recent) =>
        from line in recent.SelectMany(order => order.Lines)
        group line by line.Product.Category into category
        let best = category.GroupBy(line => line.Product).MaxBy(lines => lines.Sum(line => line.Quantity))
        orderby category.Key
        select $"{category.Key}: {best.Key.Name}, in {best.Count()} of {category.Count()} lines";

    IEnumerable<string> LoyalCustomers(List<Order> recent)
    {
        var byCustomer = recent.ToLookup(order => order.CustomerId);
        return customers
            .Select(customer => new { customer.Name, Orders = byCustomer[customer.Id] })
            .Where(entry => entry.Orders.Select(order => order.Date.Month).Distinct().Count() == 3)
            .OrderByDescending(entry => entry.Orders.Sum(order => order.Total))
            .Take(10)
            .Select((entry, rank) => $"{rank + 1}. {entry.Name}, last seen {entry.Orders.Max(order => order.Date):O}");
    }
}

static class Program
{
    static readonly Shop Shop = new(new Random(6), new Prose(6));

    public static Checksum Run(int size)
    {
        var checksum = new Checksum();
        for (int i = 0; i < size; i++)
            foreach (string row in Shop.Report(quarter: i % 4))
                checksum.Add(row);
        return checksum;
    }
}
