//! Adding, replacing and freeing functions.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rootwise::gcinfo::Kind;
use rootwise::jit::{LoadError, Loader, LoaderOptions};
use rootwise::runtime::vm::{Fault, Stack};
use rootwise::{Code, Opt};

use crate::{call, call_with, compile, loader};

fn adder(name: &str, addend: u64) -> Vec<Code> {
    compile(&format!("func {name}(n: i64) -> i64 {{ return (add n, {addend}) }}"), Opt::Min)
}

/// Sweeps when no thread is in the loader's code.
fn sweep_idle(loader: &Loader) -> usize {
    // SAFETY: no thread is running any, and the tests keep nothing from the code map.
    unsafe { loader.sweep([]) }.unwrap()
}

#[test]
fn functions_call_each_other_and_those_before_them() {
    let loader = loader(|_| {});
    loader.add(&adder("base", 100)).unwrap();
    let source = "extern func base(i64) -> i64
        func even(n: i64) -> i64 {
            branch (eq n, 0), done, more
        done:
            return (call @base(1))
        more:
            tail_call @odd((sub n, 1))
        }
        func odd(n: i64) -> i64 { return (add 2, (call @even((sub n, 1)))) }
        func address(n: i64) -> i64 { return @base }";
    loader.add(&compile(source, Opt::Full)).unwrap();
    assert_eq!(call(&loader, "even", 6), 107);

    let address = loader.address("base").unwrap();
    loader.add(&adder("base", 200)).unwrap();
    assert_eq!(call(&loader, "even", 6), 207);
    assert_eq!([call(&loader, "address", 0), loader.address("base").unwrap()], [address; 2]);
}

#[test]
fn a_function_is_replaced_while_it_is_on_the_stack() {
    // Each level keeps a tagged word across its calls, and adds its version's mark.
    let version = |mark: u64, opt| {
        let source = format!(
            "func descend(n: i64) -> i64 {{
                root = wrap_bits (shl n, 3)
                call @hook()
                below = 0
                branch (eq n, 0), done, deeper
            deeper:
                below = call @descend((sub n, 1))
                jump done
            done:
                keep_alive root
                return (add (add below, {mark}), (shr (unwrap_bits root), 3))
            }}"
        );
        compile(&source, opt)
    };
    let loader = loader(|_| {});
    loader.add(&version(1_000, Opt::Min)).unwrap();
    let mut seen = Vec::new();
    let result = call_with(&loader, "descend", 4, &mut |stack| {
        if seen.len() == 1 {
            loader.add(&version(100_000, Opt::Full)).unwrap();
        }
        // SAFETY: this is the only thread, and no frame is kept.
        assert_eq!(unsafe { loader.sweep([stack]) }, Ok(0));
        let mut roots = Vec::new();
        let note = |slot: rootwise::runtime::vm::Slot<'_>| {
            assert_eq!(slot.kind, Kind::Tagged);
            roots.push(Cell::get(slot.word) >> 3);
        };
        stack.for_each_root(loader.code_map(), note).unwrap();
        roots.dedup();
        seen.push(roots);
    });
    assert_eq!(result, Ok(302_010), "two levels ran the old version, and three the new");
    assert_eq!(seen[4], [0, 1, 2, 3, 4]);
    assert_eq!([sweep_idle(&loader), sweep_idle(&loader)], [1, 0]);
    assert_eq!(call(&loader, "descend", 1), 200_001);
}

#[test]
fn threads_add_code_to_the_pages_that_others_run_in() {
    let (loader, done) = (&loader(|_| {}), &AtomicBool::new(false));
    let source = "extern func step(i64) -> i64
        func spin(n: i64) -> i64 {
            last = 0
            jump again
        again:
            this = call @step(0)
            branch (lt this, last), stop, next
        next:
            last = this
            n = sub n, 1
            branch (ne n, 0), again, stop
        stop:
            call @hook()
            return n
        }";
    loader.add(&adder("step", 0)).unwrap();
    loader.add(&compile(source, Opt::Full)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let walk = &mut |stack: &Stack<'_>| {
                let names = stack.frames(loader.code_map()).map(|it| it.unwrap().function().name());
                assert_eq!(names.collect::<Vec<_>>(), ["spin"]);
            };
            while !done.load(Ordering::Relaxed) {
                assert_eq!(call_with(loader, "spin", 1000, walk), Ok(0), "a version came back");
            }
        });
        let replacing =
            scope.spawn(|| (1..300).for_each(|n| loader.add(&adder("step", n)).unwrap()));
        let adding = scope.spawn(|| {
            for n in 0..300 {
                loader.add(&adder(&format!("f{n}"), n)).unwrap();
                assert_eq!(call(loader, &format!("f{n}"), 1), n + 1);
            }
        });
        let outcomes = [replacing.join(), adding.join()];
        done.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!(sweep_idle(loader), 299);
    assert_eq!([call(loader, "step", 0), call(loader, "f7", 0)], [299, 7]);
}

#[test]
fn freed_code_and_names_make_room_for_more() {
    let loader = loader(|options| options.capacity = 64 << 10);
    let [mut code] = adder("f", 5).try_into().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let (size, mut added) = (code.bytes.len(), 0);
    // Each round fills the loader, with large functions or with small ones.
    for most in [3000, 16, 500, 16, 20_000, 3000] {
        let first = added;
        let error = loop {
            code.symbol = format!("f{added}").into();
            code.bytes.resize(random.usize(size..=most), 0);
            match loader.add(std::slice::from_ref(&code)) {
                Ok(()) => added += 1,
                Err(error) => break error,
            }
        };
        assert!(matches!(error, LoadError::Full(_)) && added >= first + 2, "{error}");
        for name in (first..added).map(|n| format!("f{n}")) {
            assert_eq!(call(&loader, &name, 1), 6);
            assert!(loader.remove(&name) && loader.address(&name).is_none());
        }
        assert_eq!(sweep_idle(&loader), added - first);
    }
    code.bytes.resize(48 << 10, 0);
    loader.add(&[code]).expect("the free ranges have joined up again");
}

#[test]
fn every_capacity_works_alike() {
    let most = if cfg!(target_arch = "aarch64") { 128 << 20 } else { 1 << 30 };
    for capacity in [0, 70_001, most / 8 + 1, most - 70_001, most] {
        let loader = loader(|options| options.capacity = capacity);
        // More names than one write of veneers provides for, unless there is room for no more.
        let [code] = adder("f", 5).try_into().unwrap();
        let named = |n| {
            let mut code = code.clone();
            code.symbol = format!("f{n}").into();
            code
        };
        let count = if capacity == 0 { 500 } else { 1100 };
        loader.add(&(0..count).map(named).collect::<Vec<_>>()).unwrap();
        // A large neighbour comes and goes, and the pages that it shares must stay.
        let mut large = named(count);
        large.bytes.resize(capacity.clamp(20_000, 2 << 20) / 4, 0);
        loader.add(&[large, named(count + 1)]).unwrap();
        assert!(loader.remove(&format!("f{count}")) && sweep_idle(&loader) == 1);
        for n in [0, count - 1, count + 1] {
            assert_eq!(call(&loader, &format!("f{n}"), 1), 6, "{capacity}");
        }
    }
}

#[test]
fn a_function_is_compiled_on_its_first_call() {
    for opt in [Opt::Min, Opt::Full] {
        let (loader, mut compilations) = (loader(|_| {}), 0);
        let stub = "func f(n: i64) -> i64 {\ncall @hook()\ntail_call @f(n)\n}";
        loader.add(&compile(stub, opt)).unwrap();
        for freed in [1, 0] {
            let result = call_with(&loader, "f", 1, &mut |stack| {
                compilations += 1;
                assert_eq!(compilations, 1, "the stub has called itself");
                loader.add(&adder("f", 5)).unwrap();
                // SAFETY: this is the only thread, and no frame is kept.
                assert_eq!(unsafe { loader.sweep([stack]) }, Ok(0));
            });
            assert_eq!((result, sweep_idle(&loader)), (Ok(6), freed));
        }
    }
}

#[test]
fn only_a_sweep_frees_what_a_lookup_may_have_found() {
    let loader = loader(|options| options.capacity = 0);
    let [mut huge, mut damaged] = [(); 2].map(|()| adder("bad", 0));
    huge[0].bytes.resize(1 << 20, 0);
    damaged[0].gc_info.clear();
    for (bad, left) in [(huge, 0), (damaged, 1)] {
        loader.add(&[adder("good", 1), bad].concat()).unwrap_err();
        assert_eq!((loader.address("good"), sweep_idle(&loader)), (None, left));
    }
}

#[test]
fn a_call_of_a_removed_function_faults_until_it_is_back() {
    let loader = loader(|_| {});
    loader.add(&adder("callee", 1)).unwrap();
    let source = "extern func callee(i64) -> i64\nfunc caller(n: i64) -> i64 { return (add 1, (call @callee(n))) }";
    loader.add(&compile(source, Opt::Min)).unwrap();
    assert_eq!([loader.remove("callee"), loader.remove("callee")], [true, false]);
    assert_eq!(sweep_idle(&loader), 1);
    // Another function must not get the entry that `caller` still has.
    loader.add(&adder("other", 50)).unwrap();
    assert_eq!(call_with(&loader, "caller", 0, &mut |_| {}), Err(Fault::Memory(0)));
    loader.add(&adder("callee", 7)).unwrap();
    assert_eq!(call(&loader, "caller", 0), 8);
}

#[test]
fn an_error_loads_nothing() {
    let loader = loader(|_| {});
    loader.add(&adder("kept", 1)).unwrap();
    let mut damaged = adder("damaged", 0);
    damaged[0].gc_info.clear();
    let undefined = compile("extern func g()\nfunc f() {\ncall @g()\nreturn\n}", Opt::Min);
    let mut import = adder("f", 0);
    import[0].symbol = "hook".into();
    for (bad, message) in [
        (undefined, "`f` refers to `g`, which is not defined"),
        (adder("kept", 3), "`kept` is defined twice"),
        (import, "`hook` is defined twice"),
        (damaged, "bad GC info for `damaged`"),
    ] {
        let error = loader.add(&[adder("kept", 2), adder("new", 2), bad].concat()).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
        assert_eq!((call(&loader, "kept", 0), loader.address("new")), (1, None));
    }
    assert!(matches!(loader.import("kept", 8), Err(LoadError::Duplicate(_))));

    let mut options = LoaderOptions::default();
    options.capacity = usize::MAX;
    assert!(matches!(Loader::new(options), Err(LoadError::Capacity(_))));
}
