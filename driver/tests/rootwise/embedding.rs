//! Hosts other than the reference one, with rustc as the judge of the C convention.

use std::cell::RefCell;

use rootwise::ir::host::{Access, Allocation, Barrier, ContextField, Host, Moment, Polls, Word};
use rootwise::ir::{Callee, Layout, Signature, Symbol, Trap, Type};
use rootwise::jit::{Data, Image, LoadError};
use rootwise::{CompileError, Compiler};

use crate::support::{checked_options, compile_modes, parse};

/// No context register: it allocates by a call, and has a call for each barrier.
struct Calling;

impl Host for Calling {
    fn trap(&self, _: Trap) -> Callee {
        Callee::new("abort", Signature::new([], []).c().no_gc().no_return())
    }

    fn allocation(&self, _: &Layout) -> Result<Allocation, String> {
        let routine = Callee::new("allocate", Signature::new([Type::I64], [Type::Ref]).c());
        Ok(Allocation::new(Word::Address("descriptor".into()), routine))
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        let name = match access.moment {
            Moment::BeforeLoad => return None,
            Moment::AfterLoad => "after_load",
            Moment::BeforeStore => "before_store",
            Moment::AfterStore => "after_store",
        };
        let signature = Signature::new([Type::Byref, Type::Ref], []).c().no_gc();
        Some(Barrier::Call { routine: Callee::new(name, signature), when: None })
    }
}

static DESCRIPTOR: u8 = 77;

thread_local!(static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

extern "C" fn abort() -> ! {
    std::process::abort()
}

extern "C" fn allocate(descriptor: &u8) -> &'static mut [usize; 2] {
    LOG.with_borrow_mut(|log| log.push(format!("allocate {descriptor}")));
    Box::leak(Box::new([0; 2]))
}

extern "C" fn barrier<const NAME: char>(word: &usize, value: usize) {
    LOG.with_borrow_mut(|log| log.push(format!("{NAME} {}", *word == value)));
}

#[repr(C)]
struct Mixed(f64, i64);

type Many = extern "C" fn(
    i32,
    f64,
    i64,
    f32,
    i64,
    i64,
    i64,
    i64,
    i32,
    f64,
    f64,
    f64,
    f64,
    f64,
    f64,
    f32,
    i64,
) -> Mixed;

#[rustfmt::skip]
extern "C" fn many(
    a: i32, b: f64, c: i64, d: f32, e: i64, f: i64, g: i64, h: i64, i: i32,
    j: f64, k: f64, l: f64, m: f64, n: f64, o: f64, p: f32, q: i64,
) -> Mixed {
    let floats = [b, d.into(), j, k, l, m, n, o, p.into()].into_iter().fold(0.0, |sum, x| sum * 10.0 + x);
    Mixed(floats, [a.into(), c, e, f, g, h, i.into(), q].into_iter().fold(0, |sum, x| sum * 10 + x))
}

fn load(source: &str, options: rootwise::Options) -> Result<Image, LoadError> {
    let code = Compiler::new(options).compile_module(&parse(source), &Calling).unwrap();
    let loaded = "loaded".into();
    let data = [Data::read_only(&loaded, &[5])];
    let import = |symbol: &Symbol| {
        let address = match symbol.as_str() {
            "abort" => abort as *const (),
            "allocate" => allocate as *const (),
            "after_load" => barrier::<'L'> as *const (),
            "before_store" => barrier::<'B'> as *const (),
            "after_store" => barrier::<'S'> as *const (),
            "descriptor" => (&raw const DESCRIPTOR).cast(),
            "many" => many as *const (),
            _ => return None,
        };
        Some(address as u64)
    };
    Image::load(&code, &data, &import)
}

#[test]
fn barriers_run_on_the_right_side_of_their_access() {
    let source = "layout Link { value: i64, next: ref }
        c func link() -> i64 {
            first = new Link
            second = new Link
            store.i64 [second + Link.value], 5
            store.ref [first + Link.next], second
            fence seq_cst   # so that the load is made
            return (load.i64 [(load.ref [first + Link.next]) + Link.value])
        }";
    for options in compile_modes() {
        let image = load(source, options).unwrap();
        // SAFETY: this is its signature.
        let link: extern "C" fn() -> i64 =
            unsafe { std::mem::transmute(image.address("link").unwrap()) };
        assert_eq!(link(), 5);
        assert_eq!(LOG.take(), ["allocate 77", "allocate 77", "B false", "S true", "L true"]);
    }
}

#[test]
fn code_reaches_the_hosts_data_and_its_own() {
    let source = "extern descriptor\nextern loaded
        c func sum() -> i32 { return (add (load.u8 [@descriptor]), (load.u8 [@loaded])) }";
    let image = load(source, checked_options()).unwrap();
    // SAFETY: this is its signature.
    let sum: extern "C" fn() -> i32 = unsafe { std::mem::transmute(image.address("sum").unwrap()) };
    assert_eq!(sum(), 82);
}

#[test]
fn c_calls_agree_with_rustc_in_both_directions() {
    // Each class of argument is rotated, so that values cross between registers and the stack.
    let source = "
        extern c func many(i32, f64, i64, f32, i64, i64, i64, i64, i32,
                           f64, f64, f64, f64, f64, f64, f32, i64) -> f64, i64
        c func rotate(a: i32, b: f64, c: i64, d: f32, e: i64, f: i64, g: i64, h: i64, i: i32,
                      j: f64, k: f64, l: f64, m: f64, n: f64, o: f64, p: f32, q: i64) -> f64, i64 {
            x, y = call @many(i, j, e, p, f, g, h, q, a, k, l, m, n, o, b, d, c)
            return x, y
        }";
    for options in compile_modes() {
        let image = load(source, options).unwrap();
        // SAFETY: this is its signature.
        let rotate: Many = unsafe { std::mem::transmute(image.address("rotate").unwrap()) };
        let Mixed(x, y) = rotate(1, 1., 2, 2., 3, 4, 5, 6, 7, 3., 4., 5., 6., 7., 8., 9., 8);
        assert_eq!((x, y), (394_567_812.0, 73_456_812));
    }
}

#[test]
fn code_is_never_writable_and_data_never_executable() {
    let image = load("func f() { return }", checked_options()).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let permissions = |symbol| {
        let address = image.address(symbol).unwrap() as usize;
        maps.lines().find_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
            (start..end).contains(&address).then(|| &rest[..3])
        })
    };
    assert_eq!([permissions("f"), permissions("loaded")], [Some("r-x"), Some("r--")]);
}

#[test]
fn the_loader_names_an_undefined_symbol() {
    let error =
        load("extern func g()\nfunc f() {\ncall @g()\nreturn\n}", checked_options()).unwrap_err();
    assert_eq!(error.to_string(), "`f` refers to `g`, which is not defined");
}

/// It asks for polls, but reserves no register to find the flag through.
struct Forgetful;

impl Host for Forgetful {
    fn trap(&self, _: Trap) -> Callee {
        Callee::new("warn", Signature::new([], []))
    }

    fn polls(&self) -> Option<Polls> {
        let routine = Callee::new("poll", Signature::new([], []));
        Some(Polls::new(ContextField(0), routine))
    }
}

#[test]
fn a_host_that_contradicts_itself_is_told_so() {
    let cases = [
        ("poll\nreturn", "it needs a context register, but the host reserves none"),
        ("trap assertion", "the host's `warn` must take nothing and never return"),
        ("new L\nreturn", "the host describes no way to allocate `L`"),
    ];
    // One compiler, to show that a failure leaves nothing behind.
    let mut compiler = Compiler::new(checked_options());
    for (body, cause) in cases {
        let module =
            parse(&format!("layout L {{ }}\nfunc f() {{\n{body}\n}}\nfunc g() {{ return }}"));
        match compiler.compile(&module.functions[0], &Forgetful) {
            Err(CompileError::Refused(error)) => assert_eq!(error.cause(), cause),
            other => panic!("{other:?}"),
        }
        assert_eq!(compiler.compile(&module.functions[1], &Forgetful).unwrap().bytes, [0xc3]);
    }
}
