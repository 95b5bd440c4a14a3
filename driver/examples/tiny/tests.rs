use rootwise::{Opt, Options};

/// The output and any error. It must be the same at both levels, under compiler stress, and with a
/// nursery so small that every allocation collects.
fn run(source: &str) -> String {
    let modes = [
        (Opt::Full, None, 1 << 17),
        (Opt::Full, None, 1),
        (Opt::Min, None, 40),
        (Opt::Full, Some(5), 9),
    ];
    let outputs = modes.map(|(opt, stress, nursery_words)| {
        let (mut options, mut output) = (Options::default(), Vec::new());
        (options.opt, options.stress, options.verify) = (opt, stress, true);
        let error = crate::machine::run(source, options, nursery_words, &mut output).err();
        String::from_utf8(output).unwrap() + &error.map(|it| it.to_string()).unwrap_or_default()
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:?}");
    outputs[0].clone()
}

#[test]
fn closures_and_arrays_survive_every_collection() {
    assert_eq!(run(&include_str!("primes.tiny").replace("200", "40")), "173\n29\n");
}

#[test]
fn arithmetic_is_that_of_integers() {
    let source =
        "(print (* -6 7)) (print (- (% 17 5) 3)) (print (< 1 2)) (print (length (array 5)))";
    assert_eq!(run(source), "-42\n-1\n1\n5\n");
}

#[test]
fn a_file_may_be_saved_on_windows() {
    assert_eq!(run("\u{feff}; one\r\n(print 1)\r\n"), "1\n");
}

#[test]
fn tail_calls_take_no_stack() {
    let source = "(print ((fn sum (n total) (if n (sum (- n 1) (+ total n)) total)) 3000000 0))";
    assert_eq!(run(source), "4500001500000\n");
}

#[test]
fn mistakes_end_the_run_with_their_cause() {
    for (source, error) in [
        ("(+ 1 (array 1))", "a value has the wrong type in `main`"),
        ("(let f 1 (f 2))", "a value has the wrong type in `main`"),
        ("((fn f (x) x))", "a value has the wrong type in `main`"),
        ("(length (fn f () 0))", "a value has the wrong type in `main`"),
        ("((fn f (a) (get a 2)) (array 2))", "an index is out of range in `f.1`"),
        ("(array -1)", "an array has a bad length in `main`"),
        ("((fn f (n) (f (* n n))) 2)", "an integer is too large in `f.1`"),
        ("(% 1 0)", "a divisor is zero in `main`"),
        ("((fn f () (+ 1 (f))))", "the stack is full in `f.1`"),
        ("x", "`x` is not defined"),
        ("(get 1)", "no `get` takes 1 operands"),
        ("(print 1", "a `(` has no `)`"),
    ] {
        assert_eq!(run(source), error, "{source}");
    }
}
