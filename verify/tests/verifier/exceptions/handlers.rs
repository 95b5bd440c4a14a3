//! The handlers and the protected ranges, against the facts.

use rootwise_gcinfo::Handler;
use rootwise_gcinfo::facts::Fact;
use rootwise_verify::Error;

use super::*;

#[test]
fn a_range_covers_the_last_byte_of_each_protected_call() {
    for (start, end) in [(1, 1), (0, -1)] {
        catches(HoleKind::WrongHandler, |arch, fault| {
            let mut function = caught(one_try(arch));
            let (range, unit) = (&mut function.map.protected[0].range, arch.code_unit() as i32);
            let last = range.end - unit as u32;
            let moved = |offset: u32, by: i32| offset.wrapping_add_signed(by * unit);
            *range = fault.pick(last..range.end, moved(last, start)..moved(range.end, end));
            function
        });
    }
}

#[test]
fn a_call_outside_every_try_is_not_protected() {
    catches(HoleKind::WrongHandler, |arch, fault| {
        caught(assemble(arch, |f| {
            asm!(f: prolog 0; guard 0; poll; resume 0;);
            if fault.0 {
                asm!(f: protect 0;);
            }
            asm!(f: poll; epilog;);
        }))
    });
}

#[test]
fn a_range_names_the_innermost_handler() {
    let holes = catches(HoleKind::WrongHandler, |arch, fault| {
        let mut function = everything(arch);
        function.map.protected[1].handler = fault.pick(0, 1);
        function
    });
    assert!(holes[0].to_string().contains("handler 1, but the program gives it handler 0"));
}

#[test]
fn the_handlers_are_the_programs() {
    let changes: [fn(&mut Vec<Handler>); 7] = [
        |handlers| handlers[0].next = None,
        |handlers| handlers[0].outer = None,
        |handlers| handlers[0].funclet = 3,
        |handlers| handlers[0].kind = HandlerKind::Filter { filter: 3 },
        |handlers| handlers[2].kind = HandlerKind::Catch { class: Some(-2) },
        |handlers| handlers[2].kind = CATCH_ALL,
        |handlers| handlers.push(handlers[1]),
    ];
    for change in changes {
        catches(HoleKind::WrongHandler, |arch, fault| {
            let mut function = everything(arch);
            if fault.0 {
                change(&mut function.map.handlers);
            }
            function
        });
    }
}

#[test]
fn a_funclets_chain_does_not_lead_to_another_frames_catch() {
    catches(HoleKind::WrongHandler, |arch, fault| {
        catching(arch, |f| {
            if fault.0 {
                asm!(f: guard 0;);
            }
            asm!(f: poll;);
        })
    });
}

#[test]
fn a_catch_resumes_only_the_part_that_it_protects() {
    catches(HoleKind::WrongHandler, |arch, fault| {
        catching(arch, |f| {
            if fault.0 {
                asm!(f: resume 0;);
            }
        })
    });
}

#[test]
fn facts_that_fit_nothing_are_errors() {
    for arch in ARCHES {
        let refusal = |change: &dyn Fn(&mut Assembled)| {
            let mut function = everything(arch);
            change(&mut function);
            function.verify().unwrap_err().to_string()
        };
        let malformed = |why| Error::MalformedFacts(why).to_string();
        assert_eq!(
            refusal(&|f| f.facts.funclets.truncate(3)),
            malformed("they and the GC info have different funclets"),
        );
        assert_eq!(
            refusal(&|f| f.facts.resumes[0].handler = 1),
            malformed("a resume names no catch")
        );
        assert_eq!(
            refusal(&|f| f.facts.resumes[0].offset = 1),
            Error::MisplacedFact { offset: 1 }.to_string(),
        );
        for fact in [Fact::Throws(0), Fact::MayFault] {
            assert_eq!(
                refusal(&|f| f.facts.funclets[2].notes.insert(0, (0, fact))),
                "in funclet 2, the fact at 0x0 fits no instruction there",
            );
        }
        assert_eq!(
            refusal(&|f| f.code.truncate(f.map.funclets[3].offset as usize)),
            "in funclet 3, the code is cut short at 0x0",
        );
    }
}
