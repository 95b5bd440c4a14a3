//! Each form that a linker can give the sequence for a thread-local, proved against the maps that
//! were made before it.

use rootwise::gcinfo::{Activation, GcInfo, Kind, Reg, Root};
use rootwise::ir::Symbol;
use rootwise::object::{Data, Linkage, Object, Section};
use rootwise::verify::Verifier;
use rootwise::{Code, Interruptible, Reach, Target};

use crate::embedding::compile;
use crate::support::{Bench, Ended, linked_functions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Model {
    /// General-dynamic, or a descriptor.
    Dynamic,
    InitialExec,
    LocalExec,
}

/// More than any target has registers.
const REFS: usize = 32;

fn source() -> String {
    let each = |line: fn(usize) -> String| (0..REFS).map(line).collect::<String>();
    format!(
        "thread_local variable: i64
        c func hold(from: i64, to: i64) -> i64 {{
            {}address = thread_address @variable
            {}return address
        }}",
        each(|n| format!("r{n} = load.ref [from + {}]\n", 8 * n)),
        each(|n| format!("store.ref [to + {}], r{n}\n", 8 * n)),
    )
}

/// Checks on two threads that `hold` finds what C does, and loses nothing meanwhile.
const C: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    #include <string.h>
    extern __thread long variable;
    long *hold(long *from, long *to);
    static void *check(void *unused) {
        long from[32], to[32];
        for (int i = 0; i < 32; i++) from[i] = 1000 + i;
        long *found = hold(from, to);
        printf("%d %d %ld\n", found == &variable, !memcmp(from, to, sizeof to), (*found)++);
        return NULL;
    }
    int main(void) {
        pthread_t other;
        check(NULL);
        return pthread_create(&other, NULL, check, NULL) || pthread_join(other, NULL);
    }"#;

#[test]
fn maps_hold_for_every_form_that_the_linker_makes() {
    let bench = Bench::new();
    bench.write("main.c", C);
    bench.write("variable.c", "__thread long variable = 42;");
    let cc = |words: &str| Ended::of(&mut bench.cc(words)).output();
    cc("-c main.c");
    cc("-shared variable.c -o variable.so");

    for interruptible in [Interruptible::Partial, Interruptible::Full] {
        let code = &compile(&source(), bench.target, interruptible)[0];
        let sequence = code.relocations.iter().find(|it| it.kind.reach() == Reach::ThreadLocal);
        let start = sequence.unwrap().offset;
        if interruptible == Interruptible::Full {
            assert_every_saved_register_is_a_root(code, bench.target, start);
        }
        bench.write("defines.o", object(code, bench.target, true));
        bench.write("imports.o", object(code, bench.target, false));
        cc("-shared defines.o -o hold.so");

        for (inputs, file, model) in [
            ("./hold.so", "hold.so", Model::Dynamic),
            ("imports.o ./variable.so", "main", Model::InitialExec),
            ("defines.o -pie", "main", Model::LocalExec),
            ("defines.o -static", "main", Model::LocalExec),
        ] {
            cc(&format!("main.o {inputs} -pthread -o main"));
            assert_eq!(bench.run("main").output(), "1 1 42\n1 1 42\n", "{inputs}");

            let file = bench.read(file);
            let linked = &linked_functions(&file)[0];
            let bytes = &linked.onwards[..code.bytes.len()];
            // The linker leaves riscv64's as it is.
            let model = if bench.target == Target::Riscv64 { Model::Dynamic } else { model };
            assert_eq!(model_of(bench.target, &bytes[start as usize..]), Some(model), "{inputs}");
            let holes = Verifier::new().verify(bytes, linked.gc_info, code.facts.as_ref().unwrap());
            assert!(holes.as_ref().is_ok_and(Vec::is_empty), "{inputs}: {holes:?}");
        }
    }
}

fn object(code: &Code, target: Target, defines: bool) -> Vec<u8> {
    let (before, variable) = (Symbol::from("before"), Symbol::from("variable"));
    let initial = 42i64.to_le_bytes();
    let mut object = Object::new(target);
    object.add_function(code);
    object.add_data(Data::new(&before, &[1; 24], Section::ThreadLocal));
    if defines {
        object.add_data(Data::new(&variable, &initial, Section::ThreadLocal));
    }
    object.link("hold", "hold", Linkage::Public);
    object.link("variable", "variable", Linkage::Public);
    object.write().unwrap()
}

fn assert_every_saved_register_is_a_root(code: &Code, target: Target, offset: u32) {
    let saved: Vec<u8> = match target {
        Target::X64 => vec![3, 12, 13, 14, 15],
        Target::Arm64 => (19..=28).collect(),
        _ => [9].into_iter().chain(18..=27).collect(),
    };
    let (info, mut roots) = (GcInfo::parse(&code.gc_info).unwrap(), Vec::new());
    let live = info.lookup(offset, Activation::Active).unwrap().expect("a stopping place");
    live.for_each(|root| roots.push(root)).unwrap();
    for number in saved {
        assert!(roots.contains(&Root::reg(Reg::new(number), Kind::Ref)), "r{number}: {roots:?}");
    }
}

fn model_of(target: Target, bytes: &[u8]) -> Option<Model> {
    const ADRP_X0: (u32, u32) = (0x9f00_001f, 0x9000_0000);
    const MOVZ_X0: (u32, u32) = (0xff80_001f, 0xd280_0000);
    const BLR_X2: (u32, u32) = (!0, 0xd63f_0040);
    const NOP: (u32, u32) = (!0, 0xd503_201f);
    const AUIPC_RA: (u32, u32) = (0xfff, 0x097);
    const JALR_RA: (u32, u32) = (0xf_ffff, 0x80e7);
    const MOV_RAX_FS: &[u8] = b"\x64\x48\x8b\x04\x25\0\0\0\0";
    let is = |n: usize, (mask, bits)| u32::from_le_bytes(bytes.as_chunks().0[n]) & mask == bits;
    match (target, bytes.strip_prefix(MOV_RAX_FS)) {
        (Target::X64, None) if bytes[8..].starts_with(b"\x66\x66\x48\xe8") => Some(Model::Dynamic),
        (Target::X64, Some([0x48, 0x03, 0x05, ..])) => Some(Model::InitialExec),
        (Target::X64, Some([0x48, 0x8d, 0x80, ..])) => Some(Model::LocalExec),
        (Target::Arm64, _) if is(1, ADRP_X0) && is(4, BLR_X2) => Some(Model::Dynamic),
        (Target::Arm64, _) if is(1, ADRP_X0) && is(4, NOP) => Some(Model::InitialExec),
        (Target::Arm64, _) if is(1, MOVZ_X0) && is(4, NOP) => Some(Model::LocalExec),
        (Target::Riscv64, _) if is(2, AUIPC_RA) && is(3, JALR_RA) => Some(Model::Dynamic),
        _ => None,
    }
}
