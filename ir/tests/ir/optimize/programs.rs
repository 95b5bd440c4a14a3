//! Random functions that tempt the optimiser to prove what is not so: few variables and places, many
//! comparisons between them, counted loops, and numbers at which something wraps.

use std::fmt::Write;

use fastrand::Rng;

const VARIABLES: &[&str] = &["a", "b", "c", "d"];
const CONDITIONS: &[&str] = &["lt", "lt", "le", "gt", "ge", "ult", "ule", "ugt", "uge", "eq", "ne"];
const OPERATIONS: &[&str] = &[
    "add",
    "add",
    "sub",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "shr",
    "sar",
    "rotl",
    "div",
    "rem",
    "udiv",
    "urem",
    "mulhi",
    "umulhi",
    "add.checked",
    "sub.checked",
    "mul.checked",
    "uadd.checked",
    "usub.checked",
    "umul.checked",
];

/// `f(a, b, c, alias)` runs the function, on two arrays that may be one or null, and returns a checksum
/// of its result or its trap, and of memory.
const FRAME: &str = "
    layout Ints { length: i64, x: i64, next: ref, items: [i64; length] }
    global g: i64
    func digest(sum: i64, p: ref) -> i64 {
        i = -2
        jump word
    word:
        sum = add (mul sum, 1000003), (select (eq i, -1), 0, (load.i64 [p + (select (eq i, -1), 0, i)*8 + 24]))
        i = add i, 1
        branch (lt i, (load.i64 [p])), word, done
    done:
        return sum
    }
    func touch(p: ref) {
        store.i64 [p + 8], (add (load.i64 [p + 8]), 1)
        store.i64 [@g], (add (load.i64 [@g]), 3)
        return
    }
    func f(a: i64, b: i64, c: i64, alias: i64) -> i64 {
        p = new Ints, 5
        q = new Ints, 3
        store.ref [p + 16], (select (eq alias, 1), p, q)
        store.ref [q + 16], p
        store.i64 [@g], 0
        try body, catch failed
    body:
        leave done((call @subject(a, b, c, p, (select (lt alias, 2), p, (select (eq alias, 2), null, q)))))
    failed:
        leave done((load.i64 [exception]))
    done(result: i64):
        return (call @digest((call @digest((add result, (load.i64 [@g])), p)), q))
    }
";

pub(super) fn number(rng: &mut Rng, bits: u32) -> i64 {
    let most = i64::MAX >> (64 - bits);
    match rng.u8(..12) {
        0 => most - rng.i64(0..3),
        1 => -most - 1 + rng.i64(0..3),
        2 => (1 << rng.u32(..bits - 1)) - rng.i64(0..2),
        3 => rng.i64(..) >> rng.u32(64 - bits..64),
        _ => rng.i64(-2..7),
    }
}

struct Writer {
    rng: Rng,
    bits: u32,
    /// Whether it does little but load and store a few places, which then often meet.
    is_about_memory: bool,
    text: String,
    labels: u32,
    /// The blocks that leave or continue the loops around.
    exits: Vec<String>,
}

macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($writer.text, "{line}").unwrap()
    }};
}

pub(super) fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let bits = if rng.bool() { 64 } else { 32 };
    let is_about_memory = seed.is_multiple_of(3);
    let mut w =
        Writer { rng, bits, is_about_memory, text: FRAME.to_owned(), labels: 0, exits: Vec::new() };
    line!(w, "func subject(a0: i64, b0: i64, c0: i64, p: ref, q: ref) -> i64 {{");
    for (variable, first) in VARIABLES.iter().zip(["a0", "b0", "c0", "(load.i64 [p])"]) {
        line!(w, "{variable} = {}", w.narrowed(first));
    }
    line!(w, "fuel = 12\nsum = 0");
    w.statements(0);
    w.statements(0);
    VARIABLES.iter().for_each(|variable| w.observe(variable));
    line!(w, "return sum\n}}");
    w.text
}

impl Writer {
    fn pick(&mut self, all: &[&'static str]) -> &'static str {
        all[self.rng.usize(..all.len())]
    }

    fn narrowed(&self, word: &str) -> String {
        if self.bits == 32 { format!("(narrow {word})") } else { word.to_owned() }
    }

    fn widened(&mut self, value: &str) -> String {
        if self.bits == 32 {
            format!("({} {value})", self.pick(&["sext", "zext"]))
        } else {
            value.to_owned()
        }
    }

    fn observe(&mut self, value: &str) {
        line!(self, "sum = add (mul sum, 1000003), {}", self.widened(value));
    }

    fn operand(&mut self) -> String {
        match self.rng.u8(..10) {
            0..=2 => format!("{}:i{}", number(&mut self.rng, self.bits), self.bits),
            3 => format!("(add {}, {})", self.pick(VARIABLES), self.rng.i8(-2..3)),
            4 if self.rng.bool() => {
                let length = format!("(load.i64 [{}])", self.pick(&["p", "q"]));
                self.narrowed(&length)
            }
            _ => self.pick(VARIABLES).to_owned(),
        }
    }

    fn test(&mut self) -> String {
        match self.rng.u8(..12) {
            0 => format!(
                "({} {}, {})",
                self.pick(&["eq", "ne"]),
                self.pick(&["p", "q"]),
                self.pick(&["p", "q", "null"])
            ),
            1 => format!("({} {}, {})", self.pick(&["eq", "ne"]), self.test(), self.rng.u8(..2)),
            _ => format!("({} {}, {})", self.pick(CONDITIONS), self.operand(), self.operand()),
        }
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("l{}", self.labels)
    }

    /// A type, and a scalar's address. An index is checked first.
    fn place(&mut self) -> (&'static str, String) {
        let (base, storage) =
            (self.pick(&["p", "p", "q"]), self.pick(&["i64", "i64", "i64", "i32", "i8", "u16"]));
        if self.is_about_memory && self.rng.u8(..8) > 0 {
            return ("i64", format!("[{base} + 8]"));
        }
        let address = match self.rng.u8(..8) {
            0 => return ("i64", "[@g]".to_owned()),
            1 => format!("[{base} + 8]"),
            2 => format!("[{base} + {}]", self.pick(&["24", "25", "28", "32"])),
            3 => format!("[(addr [{base} + 32]) - {}]", self.pick(&["0", "8", "24"])),
            4 => format!("[(select {}, (addr [p + 8]), (addr [{base} + 24]))]", self.test()),
            5 => {
                let index = self.operand();
                format!("[{base} + (sub (and {}, 2), 2)*8 + 24]", self.widened(&index))
            }
            _ => {
                let index = self.pick(VARIABLES);
                line!(
                    self,
                    "check_bounds {index}, {}",
                    self.narrowed(&format!("(load.i64 [{base}])"))
                );
                format!("[{base} + {}*8 + 24]", self.widened(index))
            }
        };
        (storage, address)
    }

    fn statements(&mut self, depth: u32) {
        (0..self.rng.u8(1..5)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        let variable = self.pick(VARIABLES);
        let (first, end) =
            (if self.is_about_memory { 9 } else { 0 }, if depth < 3 { 24 } else { 16 });
        match self.rng.u8(first..end) {
            0..=2 => line!(
                self,
                "{variable} = {} {}, {}",
                self.pick(OPERATIONS),
                self.operand(),
                self.operand()
            ),
            3 => line!(
                self,
                "{variable} = select {}, {}, {}",
                self.test(),
                self.operand(),
                self.operand()
            ),
            4 if self.rng.bool() => line!(
                self,
                "{variable} = {} {}",
                self.pick(&["neg", "not", "sext8", "clz"]),
                self.operand()
            ),
            4 => line!(self, "check_bounds {}, {}", self.operand(), self.operand()),
            5..=8 => line!(self, "sum = add (mul sum, 3), (zext {})", self.test()),
            9..=11 => {
                let (storage, address) = self.place();
                let value = self.operand();
                line!(self, "store.{storage} {address}, {}", self.widened(&value));
            }
            12..=14 => {
                let (storage, address) = self.place();
                let load = format!("(load.{storage} {address})");
                let word = if storage == "i64" { load } else { format!("(sext {load})") };
                line!(self, "sum = add (mul sum, 7), {word}");
                if self.rng.u8(..4) == 0 {
                    line!(self, "{variable} = {}", self.narrowed(&word));
                }
            }
            15 => line!(
                self,
                "{}",
                self.pick(&[
                    "call @touch(q)",
                    "q = load.ref [q + 16]",
                    "store.ref [p + 16], q",
                    "q = new Ints, 2",
                    "poll",
                ])
            ),
            16 if let Some(exit) = self.rng.choice(self.exits.clone()) => {
                let onward = self.label();
                line!(self, "branch {}, {exit}, {onward}\n{onward}:", self.test());
            }
            16..=19 => {
                let [yes, no, done] = [(); 3].map(|()| self.label());
                line!(self, "branch {}, {yes}, {no}", self.test());
                for label in [yes, no] {
                    line!(self, "{label}:");
                    self.statements(depth + 1);
                    line!(self, "jump {done}");
                }
                line!(self, "{done}:");
            }
            20 if self.rng.bool() => self.protected(depth),
            _ => self.counted_loop(variable, depth),
        }
    }

    fn protected(&mut self, depth: u32) {
        let (outside, [body, handler, done]) =
            (std::mem::take(&mut self.exits), [(); 3].map(|()| self.label()));
        line!(self, "try {body}, catch {handler}");
        for label in [body, handler] {
            line!(self, "{label}:");
            self.statements(depth + 1);
            line!(self, "leave {done}");
        }
        line!(self, "{done}:");
        self.exits = outside;
    }

    /// Every round burns fuel, so a counter may run off its end.
    fn counted_loop(&mut self, counter: &'static str, depth: u32) {
        let [head, body, work, step, done] = [(); 5].map(|()| self.label());
        let (rises, limit) = (self.rng.bool(), self.operand());
        let usual = if rises { ["lt", "lt", "le"] } else { ["gt", "ge", "ge"] };
        let condition =
            if self.rng.u8(..4) == 0 { self.pick(CONDITIONS) } else { self.pick(&usual) };
        let test = format!("branch ({condition} {counter}, {limit}), {body}, {done}");
        let shape = self.rng.u8(..5);
        if self.rng.bool() {
            line!(self, "{counter} = {}", self.operand());
        }
        match shape {
            0 | 1 => line!(self, "jump {head}\n{head}:\n{test}"),
            2 => line!(self, "{test}"),
            3 => line!(self, "jump {body}"),
            _ => line!(self, "branch {}, {body}, {step}", self.test()),
        }
        line!(self, "{body}:");
        self.exits.extend([step.clone(), done.clone()]);
        self.statements(depth + 1);
        self.exits.truncate(self.exits.len() - 2);
        line!(
            self,
            "sum = add (mul sum, 3), (zext ({} {counter}, {}))",
            self.pick(CONDITIONS),
            self.operand()
        );
        line!(
            self,
            "jump {step}\n{step}:\nfuel = sub fuel, 1\nbranch (gt fuel, 0), {work}, {done}\n{work}:"
        );
        line!(
            self,
            "{counter} = {} {counter}, {}",
            if rises { "add" } else { "sub" },
            self.pick(&["1", "1", "1", "2", "3"])
        );
        line!(self, "{}\n{done}:", if shape < 2 { format!("jump {head}") } else { test });
    }
}
