//! Faults that have lost roots in production compilers, planted in our output. Each test first checks
//! the code as it is compiled, and then that the verifier and GC stress each catch the fault.

use std::collections::BTreeSet;
use std::ops::Range;

use rootwise::gcinfo::{Change, Encoder, GcMap, Kind, Location, Reg, Root};
use rootwise::reference::{GcStress, ReferenceHost};
use rootwise::verify::{HoleKind, Verifier};
use rootwise::{Code, Features, Interruptible, RelocationKind, Target};
use rootwise_fuzz::chosen_targets;

use crate::support::{Built, options, parse, runtime};

fn holes(code: &Code) -> Vec<HoleKind> {
    let facts = code.facts.as_ref().expect("the verifier is on");
    let holes = Verifier::new().verify(&code.bytes, &code.gc_info, facts).unwrap();
    holes.iter().map(|hole| hole.kind).collect()
}

fn tamper(code: &mut Code, change: impl FnOnce(&mut GcMap)) {
    let mut map = GcMap::decode(&code.gc_info).unwrap();
    change(&mut map);
    map.changes.sort_by_key(|change| change.offset);
    code.gc_info.clear();
    Encoder::new().encode(&map, &mut code.gc_info).unwrap();
}

/// The tracked roots at `offset`.
fn live_at(map: &GcMap, offset: u32) -> BTreeSet<Root> {
    let mut live = BTreeSet::new();
    for change in map.changes.iter().take_while(|change| change.offset <= offset) {
        _ = if change.live { live.insert(change.root) } else { live.remove(&change.root) };
    }
    live
}

#[track_caller]
fn assert_stress_fails(built: &Built<'_>, mention: &str) {
    let output = built.run(&[]);
    let target = built.options.target;
    assert!(output.starts_with("error") && output.contains(mention), "{target}: {output}");
}

/// The leave hook takes its argument in the result's register, so the result waits in another. That
/// one is not overwritten, but the map treats it as if it were.
#[test]
fn a_result_that_is_parked_during_the_leave_hook() {
    for (result, value, receive) in [
        ("ref", "object", "object = call @give(object)"),
        ("byref", "(addr [object])", "inner = call @give(object)\nobject = load.ref [inner + 8]"),
        ("Two", "(addr [object])", "call @give(object) into &two\nobject = load.ref [&two + 8]"),
        ("Big", "(addr [(new Big)])", "call @give(object) into (addr [(new Big)])"),
    ] {
        let module = parse(&format!(
            "layout Two {{ value: i64, next: ref }}
             layout Big {{ words: [i64; 3] }}
             func give(object: ref) -> {result} {{ return {value} }}
             func main() -> i64 {{
                 slot two: Two
                 object = new Two
                 store.i64 [object], 42
                 store.ref [object + Two.next], object
                 {receive}
                 return (load.i64 [object])
             }}"
        ));
        for &target in chosen_targets() {
            let mut options = options(target);
            options.profiler_hooks = true;
            let mut built = Built::new(&module, options, runtime(Some(GcStress::Instruction)));
            assert_eq!(built.run(&[]), "42\n");

            // Only x64 gives back the address of a return buffer.
            if result == "Big" && target != Target::X64 {
                continue;
            }
            let give = &mut built.code[0];
            let hook = give.relocations.iter().find(|it| it.symbol.as_str() == "rootwise_leave");
            let returned = hook.map(|hook| hook.offset + hook.kind.bytes()).unwrap();
            let first_result = Reg::new(if target == Target::Riscv64 { 10 } else { 0 });
            tamper(give, |map| {
                let [parked] = Vec::from_iter(live_at(map, returned))[..] else {
                    panic!("{map:?}")
                };
                assert!(matches!(parked.location, Location::Reg(reg) if reg != first_result));
                map.changes.push(Change { offset: returned, root: parked, live: false });
            });
            let found = holes(give);
            let is_lost = matches!(found[..], [HoleKind::StaleReported | HoleKind::Unreported]);
            assert!(is_lost, "{target}, {result}: {found:?}");
            assert_stress_fails(&built, "");
        }
    }
}

/// Does what a linker does for a variable of another library. The emulator's thread pointer is zero,
/// so the variable's offset is its address.
fn relax_to_initial_exec(code: &mut Code) -> u32 {
    let sequence =
        code.relocations.iter_mut().find(|it| it.kind == RelocationKind::Arm64ThreadLocal);
    let sequence = sequence.unwrap();
    let start = sequence.offset;
    // ldr x0, [x0]; nop; nop
    let words = [0xf940_0000_u32, 0xd503_201f, 0xd503_201f].map(u32::to_le_bytes);
    code.bytes[start as usize + 8..][..12].copy_from_slice(words.as_flattened());
    (sequence.kind, sequence.offset) = (RelocationKind::Arm64Cell, start + 4);
    start
}

/// Every callee-saved register is full across arm64's descriptor call. The number of its branch
/// register, 2, is then read as the mask of those among x19 to x23 that hold refs.
#[test]
fn a_register_number_that_is_read_as_the_roots_of_a_thread_local_access() {
    if !chosen_targets().contains(&Target::Arm64) {
        return eprintln!("ROOTWISE_TARGET leaves out arm64, whose fault this is");
    }
    let saved = |numbers: Range<u8>| numbers.map(|number| Root::reg(Reg::new(number), Kind::Ref));
    for (ty, make, read, hole) in [
        ("ref", "(call @box(N))", "(load.i64 [vN])", HoleKind::StaleReported),
        ("i64", "(call @same(N))", "vN", HoleKind::ScalarReported),
    ] {
        let each =
            |line: &str| String::from_iter((1..=9).map(|n| line.replace('N', &n.to_string())));
        let source = format!(
            "layout Box {{ value: i64 }}
             thread_local base: i64 = 1000
             func main() -> i64 {{
                 {}sum = call @same((load.i64 [(thread_address @base)]))
                 {}return sum
             }}
             func box(n: i64) -> ref {{ \n b = new Box \n store.i64 [b], n \n return b }}
             func same(n: i64) -> i64 {{ return n }}",
            each(&format!("vN: {ty} = {make}\n")),
            each(&format!("sum = add sum, {read}\n")),
        );
        let module = parse(&source);
        // To the loader, the variable of the one thread is a global.
        let loaded = parse(
            &source.replace("thread_local", "global").replace("(thread_address @base)", "@base"),
        );
        let host = ReferenceHost::new(&module, &runtime(Some(GcStress::Instruction))).unwrap();
        let mut options = options(Target::Arm64);
        options.interruptible = Interruptible::Full;
        let mut built = Built::for_host(&module, options, host.linked());
        built.module = &loaded;
        let end = relax_to_initial_exec(&mut built.code[0]) + 24;
        assert_eq!((holes(&built.code[0]), built.run(&[])), (vec![], "1045\n".to_owned()));

        tamper(&mut built.code[0], |map| {
            let live = live_at(map, end);
            let held = saved(19..28).filter(|root| live.contains(root)).count();
            assert_eq!(held, if ty == "ref" { 9 } else { 0 }, "{live:?}");
            for (bit, root) in saved(19..24).enumerate() {
                map.changes.push(Change { offset: end, root, live: 2 >> bit & 1 != 0 });
                map.changes.push(Change { offset: end + 4, root, live: live.contains(&root) });
            }
        });
        assert!(holes(&built.code[0]).contains(&hole), "{:?}", holes(&built.code[0]));
        assert_stress_fails(&built, "`main`");
    }
}

/// The old object's only root is the result of an exchange, and the map learns of it only at the
/// next call.
#[test]
fn an_atomic_result_that_is_reported_late() {
    let module = parse(
        "extern c func collect()
         layout Box { value: i64 }
         global cell: ref
         func take(n: i64) -> i64 {
             old = exchange.ref [@cell], null
             n = mul (mul n, n), n
             call @collect()
             return (add n, (load.i64 [old]))
         }
         func main() -> i64 {
             object = new Box
             store.i64 [object], 34
             store.ref [@cell], object
             return (call @take(2))
         }",
    );
    for &target in chosen_targets() {
        for features in [Features::NONE, Features::ALL] {
            let mut options = options(target);
            options.features = features;
            let mut built = Built::new(&module, options, runtime(Some(GcStress::Instruction)));
            assert_eq!(built.run(&[]), "42\n");

            let take = &mut built.code[0];
            tamper(take, |map| {
                let call = map.safepoints[0].offset;
                map.changes.iter_mut().for_each(|change| change.offset = change.offset.max(call));
            });
            assert_eq!(holes(take), [HoleKind::StaleReported], "{target}");
            assert_stress_fails(&built, "`take`");
        }
    }
}

/// A heap field is taken for a local, and passed as the return buffer. Every root is right, so the
/// verifier has nothing to say, but the callee's stores have no barrier. The other half of this
/// fault is in the driver's `same_bytes` test.
#[test]
fn a_return_buffer_in_the_heap() {
    let program = |call: &str| {
        parse(&format!(
            "extern c func collect()
             layout Big {{ object: ref, b: i64, c: i64 }}
             func big() -> Big {{
                 object = new Big
                 store.ref [object], object
                 store.i64 [object + Big.b], 42
                 return (addr [object])
             }}
             func main() -> i64 {{
                 old = new Big
                 call @collect()
                 {call}
                 call @collect()
                 return (load.i64 [(load.ref [old]) + Big.b])
             }}"
        ))
    };
    let right = program("call @big() into (addr [old])");
    let wrong = program("code = add @big, 0\ncall code((addr [old])) as func(byref in buffer)");
    for &target in chosen_targets() {
        let built = |module| Built::new(module, options(target), runtime(Some(GcStress::Alloc)));
        assert_eq!(built(&right).run(&[]), "42\n");
        assert_stress_fails(&built(&wrong), "missed write barrier");
    }
}
