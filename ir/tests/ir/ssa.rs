//! Dominance and SSA construction, against naive models and on large shapes.

use fastrand::Rng;
use rootwise_ir::{Binary, Block, Builder, Condition, Module, Signature, Type, Unary, Value};

use crate::{parse, run};

/// The successors of each block. Block 0 is the entry, and no edge leads to it.
struct Graph(Vec<Vec<usize>>);

impl Graph {
    fn random(random: &mut Rng) -> Self {
        let count = random.usize(2..14);
        // Favouring the next block gives deep trees; the other edges make loops of every kind.
        let successors = |block: usize| {
            let next = (block + 1 < count && random.u8(..4) > 0).then_some(block + 1);
            next.into_iter().chain((0..random.usize(..3)).map(|_| random.usize(1..count))).collect()
        };
        Self((0..count).map(successors).collect())
    }

    /// Whether a path from the entry gets to `goal` without passing through a barred block.
    fn reaches(&self, goal: usize, is_barred: impl Fn(usize) -> bool) -> bool {
        let (mut seen, mut pending) = (vec![false; self.0.len()], vec![0]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut seen[block], true) && !is_barred(block) {
                pending.extend(&self.0[block]);
            }
        }
        seen[goal]
    }

    fn start(&self) -> (Builder, Vec<Block>) {
        let mut b = Builder::new("f", Signature::new([Type::I64], [Type::I64]));
        let blocks =
            (0..self.0.len()).map(|n| if n == 0 { b.entry() } else { b.block() }).collect();
        (b, blocks)
    }

    /// Ends `block` by going to the successor that `choice` numbers, or else to `exit`.
    fn end(&self, b: &mut Builder, blocks: &[Block], block: usize, choice: Value, exit: Block) {
        b.switch(choice, (0..).zip(self.0[block].iter().map(|&next| blocks[next].into())), exit);
    }
}

#[test]
fn a_value_is_available_exactly_where_it_dominates() {
    for seed in 0..500 {
        let graph = Graph::random(&mut Rng::with_seed(seed));
        let all = || 0..graph.0.len();
        for (definer, user) in all().flat_map(|a| all().map(move |b| (a, b))) {
            let (mut b, blocks) = graph.start();
            let (param, exit) = (b.param(0), b.block());
            b.switch_to(blocks[definer]);
            let value = b.unary(Unary::Neg, param);
            for block in all() {
                b.switch_to(blocks[block]);
                graph.end(&mut b, &blocks, block, if block == user { value } else { param }, exit);
            }
            b.switch_to(exit);
            b.ret(&[param]);
            let dominates = definer == user || !graph.reaches(user, |block| block == definer);
            match b.finish() {
                Ok(_) => assert!(dominates, "seed {seed}: {definer}, {user}"),
                Err(error) => assert!(!dominates && error.cause().contains("every path"), "{seed}"),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Mixes a variable into the checksum.
    Read(usize),
    /// Sets a variable to the checksum.
    Write(usize),
}

/// Builds a walk of `graph` that takes two bits of its argument for each choice of successor.
fn build_walk(graph: &Graph, steps: &[Vec<Step>], order: &[usize]) -> Result<Module, String> {
    let (mut b, blocks) = graph.start();
    let [path, sum, variables @ ..] = ["path", "sum", "x", "y"].map(|n| b.variable(n, Type::I64));
    let (param, exit, [two, three]) = (b.param(0), b.block(), [2, 3].map(|n| b.i64(n)));
    b.set(path, param);
    b.set(sum, param);
    for &block in order {
        b.switch_to(blocks[block]);
        for &step in &steps[block] {
            let old = b.get(sum);
            let tripled = b.binary(Binary::Mul, old, three);
            let read = if let Step::Read(index) = step { b.get(variables[index]) } else { two };
            let new = b.binary(Binary::Add, tripled, read);
            b.set(sum, new);
            if let Step::Write(index) = step {
                b.set(variables[index], old);
            }
        }
        let bits = b.get(path);
        let (choice, rest) = (b.binary(Binary::And, bits, three), b.binary(Binary::Sar, bits, two));
        b.set(path, rest);
        let has_bits = b.compare(Condition::Ge, bits, two);
        let choice = b.select(has_bits, choice, three);
        graph.end(&mut b, &blocks, block, choice, exit);
    }
    b.switch_to(exit);
    let result = b.get(sum);
    b.ret(&[result]);
    let mut module = Module::default();
    module.functions.push(b.finish().map_err(|error| error.to_string())?);
    Ok(module)
}

/// A long walk: its argument for [`build_walk`], and its checksum.
fn simulate_walk(graph: &Graph, steps: &[Vec<Step>], random: &mut Rng) -> (i64, i64) {
    let (mut visited, mut path) = (vec![0], 0);
    while let successors @ [_, ..] = &graph.0[visited[visited.len() - 1]][..]
        && visited.len() < 30
    {
        let choice = random.usize(..successors.len());
        path |= (choice as i64) << (2 * (visited.len() - 1));
        visited.push(successors[choice]);
    }
    path |= 3 << (2 * (visited.len() - 1));
    let (mut sum, mut variables) = (path, [0; 2]);
    for &step in visited.iter().flat_map(|&block| &steps[block]) {
        let read = if let Step::Read(index) = step { variables[index] } else { 2 };
        if let Step::Write(index) = step {
            variables[index] = sum;
        }
        sum = sum.wrapping_mul(3).wrapping_add(read);
    }
    (path, sum)
}

#[test]
fn variables_behave_as_memory_would_on_any_graph() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..20_000 {
        let random = &mut Rng::with_seed(seed);
        let graph = Graph::random(random);
        let mut order: Vec<_> = (0..graph.0.len()).collect();
        random.shuffle(&mut order);
        let choices = [Step::Read(0), Step::Read(1), Step::Write(0), Step::Write(1)];
        let steps = |block| {
            let first = if block < 3 { 2 } else { 0 };
            (0..random.usize(..3)).map(|_| choices[random.usize(first..4)]).collect()
        };
        let steps: Vec<Vec<_>> = (0..graph.0.len()).map(steps).collect();

        let reads_unassigned = |block: usize, index| {
            let (read, write) = (Step::Read(index), Step::Write(index));
            steps[block].iter().find(|&&step| step == read || step == write) == Some(&read)
                && graph.reaches(block, |other| steps[other].contains(&write))
        };
        let is_wrong = order.iter().any(|&b| reads_unassigned(b, 0) || reads_unassigned(b, 1));
        match build_walk(&graph, &steps, &order) {
            Ok(module) => {
                assert!(!is_wrong, "seed {seed}");
                for _ in 0..4 {
                    let (path, sum) = simulate_walk(&graph, &steps, random);
                    assert_eq!(run(&module, &[path]), sum, "seed {seed}:\n{module}");
                }
                accepted += 1;
            }
            Err(error) => {
                assert!(is_wrong && error.contains("before it is assigned"), "{seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!(accepted > 2000 && refused > 2000, "{accepted} {refused}");
}

#[test]
fn only_variables_that_change_and_are_read_become_parameters() {
    insta::assert_snapshot!(parse(
        "func irreducible(n: i64, start: i32) -> i64 {
            step = neg n
            scratch = 0
            branch start, ping, pong
        ping:
            scratch = add n, step
            n = scratch
            jump pong
        pong:
            scratch = shr n, 1
            branch (gt scratch, 0), ping, done
        done:
            return n
        }"
    ));
}

const LARGE: usize = 10_000;

fn lines(order: impl Iterator<Item = usize>, line: impl Fn(usize, usize) -> String) -> String {
    order.map(|n| line(n, n + 1).replace(" ; ", "\n") + "\n").collect()
}

/// Checks what a large body returns for 1 and how many block parameters it needs, before and
/// after printing.
#[track_caller]
fn check_large(body: &str, result: usize, params: usize) {
    let module = parse(&format!("func f(n: i64) -> i64 {{\n{body}return n\n}}"));
    for module in [parse(&module.to_string()), module] {
        assert_eq!(run(&module, &[1]), result as i64);
        let f = &module.functions[0];
        assert_eq!(f.blocks()[1..].iter().map(|&b| f.params(b).len()).sum::<usize>(), params);
    }
}

#[test]
fn a_hundred_thousand_instructions() {
    check_large(&"n = add n, 1\n".repeat(10 * LARGE), 10 * LARGE + 1, 0);
}

#[test]
fn many_variables_live_across_many_blocks() {
    let writes = lines(0..LARGE, |k, _| format!("x{k} = neg n ; jump b{k} ; b{k}:"));
    check_large(&(writes + &lines(0..LARGE, |k, _| format!("n = sub n, x{k}"))), LARGE + 1, 0);
}

#[test]
fn deeply_nested_loops_that_test_at_the_top() {
    let enter = lines(0..LARGE, |k, _| {
        format!("i{k} = 0 ; jump head{k} ; head{k}: ; branch (lt i{k}, 1), in{k}, out{k} ; in{k}:")
    });
    let leave =
        lines((0..LARGE).rev(), |k, _| format!("i{k} = add i{k}, 1 ; jump head{k} ; out{k}:"));
    check_large(&format!("{enter}n = add n, 1\n{leave}"), 2, 2 * LARGE);
}

#[test]
fn deeply_nested_loops_that_test_at_the_bottom() {
    let enter = lines(0..LARGE, |k, _| format!("i{k} = 0 ; jump head{k} ; head{k}:"));
    let leave = lines((0..LARGE).rev(), |k, _| {
        format!("i{k} = add i{k}, 1 ; branch (lt i{k}, 1), head{k}, out{k} ; out{k}:")
    });
    check_large(&format!("{enter}n = add n, 1\n{leave}"), 2, 2 * LARGE);
}

#[test]
fn a_ladder_of_cleanups() {
    let tries = lines(0..LARGE, |k, _| format!("branch (eq n, 0), undo{k}, ok{k} ; ok{k}:"));
    let undo = lines((0..LARGE).rev(), |k, _| format!("jump undo{k} ; undo{k}: ; n = add n, 1"));
    check_large(&(tries + &undo), LARGE + 1, LARGE - 1);
}

#[test]
fn a_wide_switch() {
    let cases = lines(0..LARGE, |k, _| format!("{k}: case{k},"));
    let arms = lines(0..LARGE, |k, next| format!("case{k}: ; n = {next} ; jump done"));
    check_large(&format!("switch n, done, [{cases}]\n{arms}done:\n"), 2, 1);
}

#[test]
fn a_wide_layout_used_often() {
    let fields = lines(0..10 * LARGE, |k, _| format!("f{k}: i64"));
    let uses = lines(0..10 * LARGE, |k, _| format!("load.i64 [(new Wide) + Wide.f{k}]"));
    let module = parse(&format!("layout Wide {{\n{fields}}}\nfunc f() {{\n{uses}return\n}}"));
    assert_eq!(parse(&module.to_string()).functions[0].inst_count(), 20 * LARGE + 1);
}

#[test]
fn too_many_joins_are_refused() {
    let first = lines(0..LARGE, |k, _| format!("x{k} = 0"));
    let cases = lines(0..LARGE, |k, _| format!("{k}: case{k},"));
    let arms = lines(0..LARGE, |k, _| format!("case{k}: ; x{k} = neg x{k} ; jump top"));
    let source =
        format!("func ^f(n: i64) {{\n{first}jump top\ntop:\nswitch n, top, [{cases}]\n{arms}}}");
    crate::refused(&source, "meet in too many places");
}
