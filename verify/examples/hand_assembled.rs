//! Verifies a function that no compiler made: first with a root missing, then with it added.
//!
//!     cargo run -p rootwise-verify --example hand_assembled

use rootwise_gcinfo::facts::{Convention, Fact, Facts, Passing};
use rootwise_gcinfo::{Arch, Change, Encoder, GcMap, Kind, Reg, RegSet, Root, Safepoint};
use rootwise_verify::Verifier;

const RAX: Reg = Reg::new(0);
const RBX: Reg = Reg::new(3);
const RDI: Reg = Reg::new(7);

/// Takes a list node, lets the collector run, and returns the next node.
#[rustfmt::skip]
const CODE: [u8; 15] = [
    0x53,                   // 0x0  push rbx
    0x48, 0x89, 0xfb,       // 0x1  mov rbx, rdi
    0xe8, 0, 0, 0, 0,       // 0x4  call collect
    0x48, 0x8b, 0x43, 0x08, // 0x9  mov rax, [rbx+8]
    0x5b,                   // 0xd  pop rbx
    0xc3,                   // 0xe  ret
];

/// A System V function that may collect.
fn system_v() -> Convention {
    let mut convention = Convention::default();
    convention.clobbers = [0, 1, 2, 6, 7, 8, 9, 10, 11].into_iter().map(Reg::new).collect();
    (convention.collects, convention.returns) = (true, true);
    convention
}

/// What the bytes do not say.
fn facts() -> Facts {
    let mut facts = Facts::default();
    facts.convention = system_v();
    facts.convention.params.push((Passing::Reg(RDI), Some(Kind::Ref)));
    facts.convention.results.push((RAX, Some(Kind::Ref)));
    facts.callees.push(system_v());
    facts.notes = vec![(0x4, Fact::Call(0)), (0x9, Fact::Access(Some(Kind::Ref)))];
    facts
}

fn check(map: &GcMap) -> Result<(), Box<dyn std::error::Error>> {
    let mut gc_info = Vec::new();
    Encoder::new().encode(map, &mut gc_info)?;
    let names = |inst: std::ops::Range<u32>| (inst.start == 0x4).then(|| "collect".to_owned());
    let holes = Verifier::new().verify_with_names(&CODE, &gc_info, &facts(), &names)?;
    holes.iter().for_each(|hole| println!("{hole}"));
    println!("holes: {}", holes.len());
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut map = GcMap::new(Arch::X64);
    map.code_len = CODE.len() as u32;
    map.frame.size = 16;
    map.frame.saved.insert(RBX, -16);
    map.safepoints.push(Safepoint { offset: 0x9, results: RegSet::EMPTY });
    println!("With no roots:");
    check(&map)?;

    map.changes.push(Change { offset: 0x4, root: Root::reg(RBX, Kind::Ref), live: true });
    println!("\nWith rbx reported:");
    check(&map)
}
