//! Sweeps over what the shape of a struct or a call decides, with a collection at every instruction.

use rootwise::reference::GcStress;

use crate::support::{agreed_output, parse};

const STEPPED: &[Option<GcStress>] = &[Some(GcStress::Instruction)];

const BOX: &str = "layout Box { value: i64 }
    func box(n: i64) -> ref { \n b = new Box \n store.i64 [b], n \n return b }";

/// Scalars before, between and after two runs of refs, on both sides of each size at which a copy
/// or a promotion changes its plan. The struct goes from the heap to a slot, to another, to the heap
/// again and within that, with an object before and after it that must not change.
#[test]
fn copies_of_every_size_between_stack_and_heap() {
    for (before, refs, after) in [
        (1, 1, 1),
        (8, 2, 3),
        (15, 7, 7),
        (16, 8, 15),
        (17, 9, 31),
        (64, 1, 65),
        (128, 16, 129),
        (144, 17, 73),
    ] {
        let (last_ref, last_byte) = (8 * (refs - 1), after - 1);
        let module = parse(&format!(
            "{BOX}
             layout S {{ before: [u8; {before}], refs: [ref; {refs}], n: i32, word: tagged, after: [u8; {after}] }}
             layout Two {{ head: ref, first: S, second: S, foot: ref }}
             func main() -> i64, i64, i32, i32, i64, i64 {{
                 slot a: S
                 slot b: Two
                 from = new S
                 store.u8 [from + {before} - 1], 1
                 store.ref [from + S.refs + {last_ref}], (call @box(2))
                 store.tagged [from + S.word], (wrap_ref (call @box(3)))
                 store.u8 [from + S.after + {last_byte}], 4
                 copy S, &a, (addr [from])
                 clear S, (addr [from])
                 copy S, (addr [&b + Two.second]), &a
                 clear S, &a
                 to = new Two
                 store.ref [to + Two.head], (call @box(5))
                 store.ref [to + Two.foot], (call @box(6))
                 copy S, (addr [to + Two.second]), (addr [&b + Two.second])
                 s = addr [to + Two.first]
                 copy S, s, (addr [to + Two.second])
                 clear S, (addr [to + Two.second])
                 held = load.i64 [(load.ref [s + S.refs + {last_ref}])]
                 word = load.i64 [(unwrap_ref (load.tagged [s + S.word]))]
                 first = load.u8 [s + {before} - 1]
                 last = load.u8 [s + S.after + {last_byte}]
                 head = load.i64 [(load.ref [to + Two.head])]
                 return held, word, first, last, head, (load.i64 [(load.ref [to + Two.foot])])
             }}"
        ));
        assert_eq!(agreed_output(&module, &[], STEPPED), "2\n3\n1\n4\n5\n6\n");
    }
}

/// Half of the modes have hooks, which come between each result or argument and its exit.
#[test]
fn every_shape_of_result_passes_through_returns_and_tail_calls() {
    let shapes = [
        "p: ref",
        "p: ref, q: ref",
        "x: f64, p: ref",
        "p: ref, x: f32, y: f32",
        "t: tagged, x: f64",
        "n: i32, m: u8, p: ref",
        "x: f32, y: f32, z: f32",
        "x: [f64; 4]",
        "x: v128",
        "x: v128, p: ref",
        "p: ref, q: ref, r: ref",
    ];
    for (fields, convention) in shapes.iter().flat_map(|it| [(it, "rootwise"), (it, "c")]) {
        let (fill, read) = match fields.contains("p: ref") {
            true => ("store.ref [s + S.p], (call @box(42))", "load.i64 [(load.ref [&s + S.p])]"),
            false => ("store.u8 [s + S.x], 42", "zext (load.u8 [&s + S.x])"),
        };
        let module = parse(&format!(
            "{BOX}
             layout S {{ {fields} }}
             {convention} func make() -> S {{
                 s = addr [(new S)]
                 {fill}
                 return s
             }}
             {convention} func direct() -> S {{ tail_call @make() }}
             {convention} func indirect(code: i64) -> S {{ tail_call code() as {convention} func() -> S }}
             {convention} func same(s: S) -> S {{ return &s }}
             func main() -> i64 {{
                 slot s: S
                 object = addr [(new S)]
                 call @indirect(@direct) into object
                 call @same(object) into &s
                 return ({read})
             }}"
        ));
        assert_eq!(agreed_output(&module, &[], STEPPED), "42\n", "{convention}: {fields}");
    }
}

/// The stack arguments move up by more and by less than their own size, from near and far.
#[test]
fn tail_calls_between_any_two_numbers_of_arguments() {
    for (room, own, callee) in [
        (1, 1, 9),
        (1, 9, 1),
        (1, 9, 10),
        (1, 10, 11),
        (3, 12, 12),
        (1, 7, 40),
        (1, 40, 12),
        (300, 9, 14),
        (9000, 14, 9),
    ] {
        let list = |count, item: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(item));
        let params = |count| list(count, &|n| format!("p{n}: ref")).join(", ");
        let module = parse(&format!(
            "{BOX}
             layout Room {{ words: [i64; {room}] }}
             func last({}) -> i64 {{ \n sum = 0 \n {} \n return sum }}
             func middle({}) -> i64 {{
                 slot room: Room
                 store.i64 [&room + (load.i64 [p0])*8], 0
                 extra = call @box(1000)
                 tail_call @last({})
             }}
             func main() -> i64 {{
                 kept = call @box(7)
                 return (add (call @middle({})), (load.i64 [kept]))
             }}",
            params(callee),
            list(callee, &|n| format!("sum = add (mul sum, 3), (load.i64 [p{n}])")).join("\n"),
            params(own),
            list(callee, &|n| if n % 4 == 3 {
                "extra".into()
            } else {
                format!("p{}", (callee - n) % own)
            })
            .join(", "),
            list(own, &|n| format!("(call @box({n}))")).join(", "),
        ));
        assert!(agreed_output(&module, &[], STEPPED).trim().parse::<i64>().is_ok());
    }
}
