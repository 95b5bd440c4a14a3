// Renders shiny balls on a chequered floor, with shadows and reflections.
namespace Programs.RayTracer;

readonly record struct Vector(double X, double Y, double Z)
{
    public static Vector operator +(Vector a, Vector b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
    public static Vector operator -(Vector a, Vector b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
    public static Vector operator *(Vector a, Vector b) => new(a.X * b.X, a.Y * b.Y, a.Z * b.Z);
    public static Vector operator *(Vector a, double scale) => new(a.X * scale, a.Y * scale, a.Z * scale);

    public double Length => Math.Sqrt(Dot(this));
    public double Dot(Vector other) => X * other.X + Y * other.Y + Z * other.Z;
    public Vector Normalized() => this * (1 / Length);
    public Vector Reflected(Vector normal) => this - normal * (2 * Dot(normal));
}

readonly record struct Ray(Vector Origin, Vector Direction)
{
    public Vector At(double distance) => Origin + Direction * distance;
}

record Material(Func<Vector, Vector> ColorAt, double Shine);
record Light(Vector Position, Vector Color);
readonly record struct Hit(IShape Shape, double Distance);

interface IShape
{
    Material Material { get; }
    double? Intersect(Ray ray);
    Vector NormalAt(Vector point);
}

record Sphere(Vector Center, double Radius, Material Material) : IShape
{
    public double? Intersect(Ray ray)
    {
        var toCenter = Center - ray.Origin;
        double along = toCenter.Dot(ray.Direction);
        double discriminant = Radius * Radius - toCenter.Dot(toCenter) + along * along;
        return discriminant < 0 ? null : along - Math.Sqrt(discriminant);
    }

    public Vector NormalAt(Vector point) => (point - Center).Normalized();
}

record Floor(Material Material) : IShape
{
    public double? Intersect(Ray ray) => ray.Direction.Y < 0 ? -ray.Origin.Y / ray.Direction.Y : null;

    public Vector NormalAt(Vector point) => new(0, 1, 0);
}

class Scene(List<IShape> shapes, List<Light> lights)
{
    const double Epsilon = 1e-6;
    static readonly Vector Sky = new(0.5, 0.7, 1.0);

    public Vector Trace(Ray ray, int bounces)
    {
        if (Nearest(ray) is not var (shape, distance)) return Sky;
        var point = ray.At(distance);
        var normal = shape.NormalAt(point);
        var brightness = Sky * 0.1;
        foreach (var light in lights)
        {
            var toLight = light.Position - point;
            var shadowRay = new Ray(point, toLight.Normalized());
            if (Nearest(shadowRay)?.Distance < toLight.Length) continue;
            brightness += light.Color * Math.Max(0, normal.Dot(shadowRay.Direction));
        }

        var color = shape.Material.ColorAt(point) * brightness;
        if (bounces == 0) return color;
        return color + Trace(new Ray(point, ray.Direction.Reflected(normal)), bounces - 1) * shape.Material.Shine;
    }

    Hit? Nearest(Ray ray)
    {
        Hit? nearest = null;
        foreach (var shape in shapes)
            if (shape.Intersect(ray) is > Epsilon and var distance && (nearest is null || distance < nearest.Value.Distance))
                nearest = new Hit(shape, distance);
        return nearest;
    }
}

static class Program
{
    const int Width = 48, Height = 32;

    public static Checksum Run(int size)
    {
        var tiles = new Material(p => (Math.Floor(p.X) + Math.Floor(p.Z)) % 2 == 0 ? new(1, 1, 1) : new(0.1, 0.1, 0.1), 0.2);
        var balls = Enumerable.Range(0, 7).Select(i =>
            new Sphere(new(i - 3, 0.6, 5 + i % 3), 0.6, new Material(_ => new(i / 7.0, 0.4, 1 - i / 7.0), 0.5)));
        var scene = new Scene([new Floor(tiles), .. balls], [new(new(-4, 6, 0), new(0.7, 0.6, 0.5)), new(new(5, 4, 2), new(0.3, 0.3, 0.5))]);

        var checksum = new Checksum();
        for (int frame = 0; frame < size; frame++)
        {
            var eye = new Vector(Math.Sin(frame * 0.1), 1.5, 0);
            for (int y = 0; y < Height; y++)
            {
                for (int x = 0; x < Width; x++)
                {
                    var direction = new Vector(x - Width / 2, Height / 4 - y, Width).Normalized();
                    var (red, green, blue) = scene.Trace(new Ray(eye, direction), bounces: 3);
                    checksum.Add(ToByte(red) << 16 | ToByte(green) << 8 | ToByte(blue));
                }
            }
        }
        return checksum;
    }

    static byte ToByte(double level) => (byte)(Math.Clamp(level, 0, 1) * 255);
}
