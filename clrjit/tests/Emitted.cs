// CIL that C# does not write, CIL that is wrong, and code that can be unloaded.
using System.Reflection;
using System.Reflection.Emit;
using static System.Reflection.Emit.OpCodes;

namespace Tests;

static class Emitted
{
    public static void Run()
    {
        var module = NewModule(AssemblyBuilderAccess.Run);
        var type = module.DefineType("Tests.Odd", TypeAttributes.Public);
        var declined = module.DefineType("Tests.Odd.Declined", TypeAttributes.Public);
        static ILGenerator Define(TypeBuilder type, string name) =>
            type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static, typeof(long), [typeof(int)]).GetILGenerator();

        // Two paths meet with an int32 and a native int, the narrower first.
        var il = Define(type, "Widens");
        Label wide = il.DefineLabel(), join = il.DefineLabel();
        il.Emit(Ldarg_0); il.Emit(Brtrue, wide);
        il.Emit(Ldc_I4_M1); il.Emit(Br, join);
        il.MarkLabel(wide); il.Emit(Ldc_I8, 1L << 40); il.Emit(Conv_I);
        il.MarkLabel(join); il.Emit(Conv_I8); il.Emit(Ret);

        // A fault handler, which runs only for an exception; and `ckfinite`.
        il = Define(type, "Faults");
        var result = il.DeclareLocal(typeof(long));
        il.BeginExceptionBlock(); il.BeginExceptionBlock();
        il.Emit(Ldc_R8, 1.0); il.Emit(Ldarg_0); il.Emit(Conv_R8); il.Emit(Div); il.Emit(Ckfinite); il.Emit(Pop);
        il.BeginFaultBlock(); il.Emit(Ldc_I8, 5L); il.Emit(Stloc, result);
        il.EndExceptionBlock();
        il.BeginCatchBlock(typeof(ArithmeticException)); il.Emit(Pop);
        il.EndExceptionBlock();
        il.Emit(Ldloc, result); il.Emit(Ret);

        // A store to a small local cuts the value short; `cpobj` copies it.
        il = Define(type, "Truncates");
        LocalBuilder small = il.DeclareLocal(typeof(sbyte)), copy = il.DeclareLocal(typeof(sbyte));
        il.Emit(Ldarg_0); il.Emit(Stloc, small);
        il.Emit(Ldloca, copy); il.Emit(Ldloca, small); il.Emit(Cpobj, typeof(sbyte));
        il.Emit(Ldloc, copy); il.Emit(Conv_I8); il.Emit(Ret);

        // A local's one store can be jumped over, from before it and from after its last use.
        il = Define(type, "Skips");
        LocalBuilder early = il.DeclareLocal(typeof(long)), late = il.DeclareLocal(typeof(long));
        Label first = il.DefineLabel(), second = il.DefineLabel(), back = il.DefineLabel();
        il.Emit(Ldarg_0); il.Emit(Brtrue, first);
        il.Emit(Ldc_I8, 1L); il.Emit(Stloc, early);
        il.MarkLabel(first); il.Emit(Ldarg_0); il.Emit(Brtrue, back);
        il.Emit(Ldc_I8, 2L); il.Emit(Stloc, late);
        il.MarkLabel(second); il.Emit(Ldloc, early); il.Emit(Ldloc, late); il.Emit(Add); il.Emit(Ret);
        il.MarkLabel(back); il.Emit(Br, second);

        il = Define(declined, "Underflows");
        il.Emit(Add); il.Emit(Ret);

        // The runtime throws as it is asked about this token.
        il = Define(declined, "NamesNothing");
        il.Emit(Ldsfld, 0x04ffffff); il.Emit(Ret);

        Type odd = type.CreateType(), wrong = declined.CreateType();
        static long Call(Type type, string name, int n) => type.GetMethod(name).CreateDelegate<Func<int, long>>()(n);
        Equal((Call(odd, "Widens", 0), Call(odd, "Widens", 1)), (-1L, 1L << 40));
        Equal((Call(odd, "Faults", 1), Call(odd, "Faults", 0), Call(odd, "Truncates", 0x180)), (0L, 5L, -128L));
        Equal((Call(odd, "Skips", 0), Call(odd, "Skips", 1)), (3L, 0L));
        Throws<InvalidProgramException>(() => Call(wrong, "Underflows", 0));
        Throws<MissingFieldException>(() => Call(wrong, "NamesNothing", 0));
        Equal(RunsOverAnUnloadableType(), "Unloadable[] True");
    }

    static ModuleBuilder NewModule(AssemblyBuilderAccess access) =>
        AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted"), access).DefineDynamicModule("Emitted");

    static WeakReference unloadable;

    /// Only a function pointer leads there, so only the frame's generic context keeps the type loaded.
    static unsafe string RunsOverAnUnloadableType() => ((delegate*<string>)Instantiate())();

    [MethodImpl(NoInlining)]
    static nint Instantiate()
    {
        var type = NewModule(AssemblyBuilderAccess.RunAndCollect).DefineType("Unloadable").CreateType();
        (unloadable, held) = (new WeakReference(type), type);
        return typeof(Emitted).GetMethod(nameof(Outlives)).MakeGenericMethod(type).MethodHandle.GetFunctionPointer();
    }

    static Type held;

    public static string Outlives<T>()
    {
        held = null;
        for (int round = 0; round < 4; round++)
        {
            Move();
            GC.WaitForPendingFinalizers();
        }
        bool isLoaded = unloadable.IsAlive;
        return $"{typeof(T[]).Name} {isLoaded}";
    }
}
