// Numbers: each conversion and comparison at its edges, and the intrinsics that become instructions.
using System.Buffers.Binary;
using System.Numerics;

namespace Tests;

static class Arithmetic
{
    public static void Run()
    {
        Integers();
        Conversions();
        CheckedConversions();
        Floats();
        Bits();
        Equal(string.Concat(Name(-1), Name(0), Name(2), Name(3), Name(900)), "?acd?");
    }

    static void Integers()
    {
        Equal((Id(-7) / Id(2), Id(-7) % Id(2), Id(7u) / Id(2u), Id(uint.MaxValue) % Id(10u)), (-3, -1, 3u, 5u));
        Equal((Id(-7L) / 4, Id(-7L) % 4, Id(ulong.MaxValue) / 10), (-1L, -3L, 1844674407370955161ul));
        Equal((Id(1) << Id(33), Id(-8) >> Id(1), Id(-8) >>> Id(28), Id(1L) << Id(40)), (2, -4, 15, 1L << 40));
        Equal((-Id(int.MinValue), ~Id(0L), Id(int.MaxValue) + Id(1)), (int.MinValue, -1L, int.MinValue));
        Equal((Id(-1) < Id(1), Id(uint.MaxValue) < Id(1u), Id((nint)(-1)) < Id(1)), (true, false, true));
        Equal(checked(Id(uint.MaxValue - 1) + Id(1u)), uint.MaxValue);
        Throws<DivideByZeroException>(() => Id(Id(1) / Id(0)));
        Throws<DivideByZeroException>(() => Id(Id(1ul) % Id(0ul)));
        Throws<OverflowException>(() => Id(Id(int.MinValue) / Id(-1)));
        Throws<OverflowException>(() => Id(Id(long.MinValue) % Id(-1L)));
        Throws<OverflowException>(() => Id(checked(Id(int.MaxValue) + Id(1))));
        Throws<OverflowException>(() => Id(checked(Id(0u) - Id(1u))));
        Throws<OverflowException>(() => Id(checked(Id(1L << 32) * Id(1L << 31))));
        Throws<OverflowException>(() => Id(checked(Id(1ul << 32) * Id(1ul << 32))));
    }

    [MethodImpl(NoInlining)]
    static sbyte Small(int value, short scale) => (sbyte)(value * scale);

    static void Conversions()
    {
        Equal(((sbyte)Id(200), (byte)Id(-1), (short)Id(40000L), (char)Id(-2)), ((sbyte)-56, (byte)255, (short)-25536, '\ufffe'));
        Equal(((long)Id(-1), (long)Id(uint.MaxValue), (ulong)Id(-1), (int)Id(1L << 32 | 5)), (-1L, 4294967295L, ulong.MaxValue, 5));
        Equal(((int)Id(1e20), (int)Id(double.NaN), (uint)Id(-5.0), (ulong)Id(1e19), (long)Id(-2.9f)), (int.MaxValue, 0, 0u, 10000000000000000000, -2L));
        Equal(((double)Id(ulong.MaxValue), (float)Id(uint.MaxValue), (float)Id(-3L)), (18446744073709551616.0, 4294967296f, -3f));
        Equal((float)Id(0x8000_0080_0000_0001ul), 9223373136366403584f);
        Equal(Small(100, 2) + 0, -56);
    }

    static void CheckedConversions()
    {
        Equal(checked(((byte)Id(255), (sbyte)Id(-128L), (uint)Id(4294967295L), (long)Id(5ul))), ((byte)255, (sbyte)-128, uint.MaxValue, 5L));
        Equal(checked(((int)Id(-2147483648.9), (byte)Id(255.5f), (ulong)Id(-0.5))), (int.MinValue, (byte)255, 0ul));
        Throws<OverflowException>(() => Id(checked((byte)Id(256))));
        Throws<OverflowException>(() => Id(checked((byte)Id(-1))));
        Throws<OverflowException>(() => Id(checked((sbyte)Id(128u))));
        Throws<OverflowException>(() => Id(checked((int)Id(uint.MaxValue))));
        Throws<OverflowException>(() => Id(checked((uint)Id(-1))));
        Throws<OverflowException>(() => Id(checked((ulong)Id(-1))));
        Throws<OverflowException>(() => Id(checked((uint)Id(1L << 32))));
        Throws<OverflowException>(() => Id(checked((long)Id(1ul << 63))));
        Throws<OverflowException>(() => Id(checked((int)Id(2147483648.0))));
        Throws<OverflowException>(() => Id(checked((uint)Id(-1.0))));
        Throws<OverflowException>(() => Id(checked((long)Id(double.NaN))));
        Throws<OverflowException>(() => Id(checked((ulong)Id(2e19))));
        Throws<OverflowException>(() => Id(checked((short)Id(32768f))));
    }

    static void Floats()
    {
        double nan = Id(double.NaN), one = Id(1.0);
        Equal((nan < one, nan >= one, !(nan > one), nan != Id(nan), nan == Id(nan)), (false, false, true, true, false));
        Equal((nan <= one ? 1 : 2) + (nan > one ? 10 : 20), 22);
        Equal((Id(7.5) % Id(2.0), Id(-7.5f) % Id(2f), Id(1f) / Id(3f), -Id(2.0)), (1.5, -1.5f, 1f / 3f, -2.0));
        Equal((Math.Sqrt(Id(2.25)), Math.Abs(Id(-0.5)), Math.Floor(Id(-1.5)), MathF.Ceiling(Id(1.25f))), (1.5, 0.5, -2.0, 2f));
        Equal((Math.Round(Id(2.5)), Math.Truncate(Id(-2.7)), Math.Pow(Id(2.0), 10), Math.Abs(Id(-3))), (2.0, -2.0, 1024.0, 3));
    }

    static void Bits()
    {
        Equal((BitOperations.PopCount(Id(0xf0f0u)), BitOperations.PopCount(Id(ulong.MaxValue))), (8, 64));
        Equal((BitOperations.LeadingZeroCount(Id(1ul)), BitOperations.TrailingZeroCount(Id(0)), BitOperations.TrailingZeroCount(Id(8L))), (63, 32, 3));
        Equal((BitOperations.Log2(Id(0u)), BitOperations.Log2(Id(1025u)), BitOperations.Log2(Id(1ul << 40))), (0, 10, 40));
        Equal((BitOperations.RotateLeft(Id(0x8000_0001u), 1), BitOperations.RotateRight(Id(1ul), Id(1))), (3u, 1ul << 63));
        Equal((BinaryPrimitives.ReverseEndianness(Id(0x01020304)), BinaryPrimitives.ReverseEndianness(Id((short)0x0180))), (0x04030201, (short)-32767));
        Equal((BitConverter.IsLittleEndian, BitConverter.DoubleToInt64Bits(Id(1.0)), IntPtr.Zero + Id(1)), (true, 0x3ffL << 52, (nint)1));
    }

    [MethodImpl(NoInlining)]
    static string Name(int n) => n switch { 0 => "a", 1 => "b", 2 => "c", 3 => "d", _ => "?" };
}
