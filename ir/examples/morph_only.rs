//! Uses the IR and morph as the front half of some other back end, with no other crate of Rootwise.
//!
//! The function is written with a struct, an allocation and a checked store. Morph turns those into
//! scalars, calls and plain accesses, which the loop at the end reads as an instruction selector would.
//!
//! Run it with `cargo run -p rootwise-ir --example morph_only`.

use std::error::Error;

use rootwise_ir::host::{Access, Allocation, Barrier, Host, Moment, NoRuntime, Word};
use rootwise_ir::{
    Callee, Flattened, Layout, Morph, MorphOptions, Op, Param, Piece, Platform, Signature, Trap,
    Type, text,
};

const SOURCE: &str = "
layout Entry { key: i64, value: ref }
layout Table { first: ref }

func insert(table: ref, entry: Entry) {
    boxed = new Entry
    copy Entry, (addr [boxed]), &entry
    store.ref [table + Table.first], boxed
    return
}";

/// A runtime that allocates by a call, and is told of every pointer that is stored.
struct Runtime;

impl Host for Runtime {
    fn trap(&self, trap: Trap) -> Callee {
        NoRuntime.trap(trap)
    }

    fn allocation(&self, layout: &Layout) -> Result<Allocation, String> {
        let routine = Callee::new("allocate", Signature::new([Type::I64], [Type::Ref]).c());
        Ok(Allocation::new(Word::Address(layout.name().clone()), routine))
    }

    fn barrier(&self, access: Access) -> Option<Barrier> {
        let routine = Callee::new("stored", Signature::new([Type::Byref], []).c().no_gc());
        (access.moment == Moment::AfterStore).then_some(Barrier::Call { routine, when: None })
    }
}

/// A machine on which every struct argument travels as the address of a copy.
struct ByAddress;

impl Platform for ByAddress {
    fn flatten(&self, signature: &Signature) -> Result<Flattened, String> {
        let has_vectors =
            signature.param_types().chain(signature.result_types()).any(|ty| ty == Type::V128);
        if has_vectors || signature.struct_result().is_some() {
            return Err("this machine has no vectors, and returns no structs".to_owned());
        }
        let piece = |(index, param): (usize, &Param)| match param.layout {
            Some(_) => Piece::Copy(index),
            None => Piece::Whole(index),
        };
        let mut flat = signature.clone();
        flat.params.iter_mut().for_each(|param| param.layout = None);
        Ok(Flattened::new(
            flat,
            signature.params.iter().enumerate().map(piece).collect(),
            (0..signature.results.len()).map(Piece::Whole).collect(),
        ))
    }

    fn has_vectors(&self) -> bool {
        false
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut function = text::parse(SOURCE)?.functions.remove(0);
    let mut options = MorphOptions::default();
    options.promote = true;
    Morph::default().run(&mut function, &Runtime, &ByAddress, options)?;
    println!("{function}");

    for &block in function.blocks() {
        for &inst in function.insts(block) {
            if let Op::Call(call) = function.op(inst) {
                let may_collect = function[call.signature].collects;
                println!(
                    "{inst} is a call that {}",
                    if may_collect { "may collect" } else { "needs no map" }
                );
            }
        }
    }
    Ok(())
}
