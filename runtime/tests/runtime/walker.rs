//! The walker on made-up stacks, driven as an emulator would drive it.

use std::cell::Cell;

use rootwise_gcinfo::{
    Activation, Arch, Base, Change, FramePointer, GcMap, Kind, Reg, RegSet, ReturnAddress, Root,
    Safepoint,
};
use rootwise_runtime::vm::{CodeMap, CodeMapError, Segment, Stack, WalkError};

use crate::encode;

const ENTRY: u64 = 0xe000;
const SCRATCH: Reg = Reg::new(10);

/// Three frames of four words: `inner`, called by `middle`, called by `outer`. Each function is 16
/// bytes long, and ends in its call.
struct Machine {
    arch: Arch,
    maps: [GcMap; 3],
    registers: Vec<Cell<u64>>,
    memory: Vec<Cell<u64>>,
}

impl Machine {
    fn new(arch: Arch) -> Self {
        let mut map = GcMap::new(arch);
        map.code_len = 16;
        map.frame.size = 32;
        map.frame.return_address = ReturnAddress::Stack(-8);
        map.safepoints.push(Safepoint { offset: 16, results: RegSet::EMPTY });
        let words = |values: std::ops::Range<u64>| values.map(Cell::new).collect::<Vec<_>>();
        let (registers, memory) = (words(100..132), words(200..214));
        [(3, 0x2010), (7, 0x3010), (11, ENTRY)].into_iter().for_each(|(at, pc)| memory[at].set(pc));
        Self { arch, maps: [map.clone(), map.clone(), map], registers, memory }
    }

    fn report(&mut self, function: usize, root: Root) {
        self.maps[function].changes.push(Change { offset: 0, root, live: true });
    }

    fn code(&self) -> CodeMap {
        let code = CodeMap::new();
        for (index, name) in [(2, "outer"), (0, "inner"), (1, "middle")] {
            code.add(name, 0x1000 * (index as u64 + 1), &encode(&self.maps[index])).unwrap();
        }
        code
    }

    fn segment(&self) -> Segment<'_> {
        Segment {
            arch: self.arch,
            registers: &self.registers,
            pc: 0x1010,
            sp: self.memory.as_ptr() as u64,
            activation: Activation::Caller,
            memory: &self.memory,
            entry: ENTRY,
        }
    }

    /// The value of each root: 100 + n for register n, 200 + n for stack word n.
    fn roots_of(&self, segment: Segment<'_>) -> Result<Vec<u64>, WalkError> {
        let mut values = Vec::new();
        let stack = Stack::EMPTY.with_segment(segment);
        stack.for_each_root(&self.code(), |slot| values.push(slot.word.get()))?;
        values.sort_unstable();
        Ok(values)
    }

    fn roots(&self) -> Result<Vec<u64>, WalkError> {
        self.roots_of(self.segment())
    }

    fn error(&self) -> String {
        self.roots().unwrap_err().to_string()
    }
}

#[test]
fn a_callee_saved_register_is_found_where_the_nearest_callee_put_it() {
    for (arch, number) in [(Arch::X64, 3), (Arch::Arm64, 19), (Arch::Riscv64, 27)] {
        let (mut machine, reg) = (Machine::new(arch), Reg::new(number));
        machine.report(2, Root::reg(reg, Kind::Ref));
        assert_eq!(machine.roots(), Ok(vec![100 + u64::from(number)]));
        machine.maps[0].frame.saved.insert(reg, -24);
        assert_eq!(machine.roots(), Ok(vec![201]));
        machine.maps[1].frame.saved.insert(reg, -32);
        assert_eq!(machine.roots(), Ok(vec![204]));
    }
}

#[test]
fn only_the_innermost_frame_has_scratch_registers() {
    for (arch, name) in [(Arch::X64, "r10"), (Arch::Arm64, "x10"), (Arch::Riscv64, "x10")] {
        let mut machine = Machine::new(arch);
        machine.report(0, Root::reg(SCRATCH, Kind::Ref));
        assert_eq!(machine.roots(), Ok(vec![110]));
        machine.report(1, Root::reg(SCRATCH, Kind::Ref));
        let expected =
            format!("the GC info of `middle` at offset 0x10 names {name}, which is out of reach");
        assert_eq!(machine.error(), expected);
    }
}

#[test]
fn stack_roots_count_from_each_base() {
    let mut machine = Machine::new(Arch::Arm64);
    let reg = Arch::Arm64.frame_pointer();
    machine.maps[1].frame.frame_pointer = Some(FramePointer { reg, to_caller_sp: 16 });
    machine.maps[1].frame.saved.insert(reg, -16);
    machine.registers[reg.index()].set(machine.memory[6].as_ptr() as u64);
    machine.report(1, Root::stack(Base::FramePointer, -8, Kind::Ref));
    machine.report(1, Root::stack(Base::StackPointer, 0, Kind::Ref));
    machine.report(2, Root::stack(Base::CallerSp, 8, Kind::Ref));
    assert_eq!(machine.roots(), Ok(vec![204, 205, 213]));
}

#[test]
fn a_frame_with_no_pointer_is_found_above_what_a_tail_call_has_put_below_it() {
    let mut machine = Machine::new(Arch::Riscv64);
    // `middle` called something that passed `inner` two words of arguments.
    (machine.maps[0].frame.popped, machine.maps[1].frame.size) = (16, 16);
    machine.report(1, Root::stack(Base::StackPointer, 0, Kind::Ref));
    machine.report(2, Root::stack(Base::StackPointer, 0, Kind::Ref));
    assert_eq!(machine.roots(), Ok(vec![206, 208]));
}

#[test]
fn a_slot_has_its_kind_pin_and_owner_and_can_be_set() {
    let mut machine = Machine::new(Arch::X64);
    machine.report(1, Root::stack(Base::StackPointer, 8, Kind::Interior).pin());
    let (code, kept) = (machine.code(), [Cell::new(0)]);
    let beneath = Stack::EMPTY.keeping(&kept, Kind::Tagged);
    let stack = beneath.with_segment(machine.segment());
    let mut seen = Vec::new();
    let walked = stack.for_each_root(&code, |slot| {
        seen.push(format!("{:?} {} {}", slot.kind, slot.pinned, slot.owner));
        slot.word.set(7);
    });
    assert_eq!(walked, Ok(()));
    assert_eq!(
        seen,
        [
            "Interior true [sp+8] of `middle` at offset 0x10",
            "Tagged false a cell that the VM holds"
        ]
    );
    assert_eq!((machine.memory[5].get(), kept[0].get()), (7, 7));
    let names: Vec<_> = stack.frames(&code).map(|frame| frame.unwrap().function().name()).collect();
    assert_eq!(names, ["inner", "middle", "outer"]);
}

#[test]
fn an_interrupted_leaf_returns_through_its_link_register() {
    for arch in [Arch::Arm64, Arch::Riscv64] {
        let mut machine = Machine::new(arch);
        machine.maps[0] = GcMap::new(arch);
        machine.maps[0].code_len = 16;
        machine.maps[0].interruptible.push(0..16);
        machine.report(0, Root::reg(SCRATCH, Kind::Ref));
        machine.report(1, Root::stack(Base::StackPointer, 0, Kind::Ref));
        machine.registers[arch.link_register().unwrap().index()].set(0x2010);
        let sp = machine.memory[4].as_ptr() as u64;
        let segment =
            Segment { pc: 0x1000, sp, activation: Activation::Active, ..machine.segment() };
        assert_eq!(machine.roots_of(segment), Ok(vec![110, 204]));
    }
}

#[test]
fn a_missing_map_is_an_error() {
    let machine = Machine::new(Arch::X64);
    machine.memory[7].set(0x300f);
    assert_eq!(machine.error(), "no GC map for `outer` at offset 0xf");
    machine.memory[7].set(0x3011);
    assert_eq!(machine.error(), "no GC info for the code at 0x3011");
}

#[test]
fn wrong_gc_info_cannot_lead_the_walk_astray() {
    let mut machine = Machine::new(Arch::X64);
    machine.report(2, Root::stack(Base::CallerSp, 16, Kind::Ref));
    assert!(machine.error().contains("names [caller_sp+16], which is out of reach"));

    let reg = Arch::X64.frame_pointer();
    machine.maps[1].frame.frame_pointer = Some(FramePointer { reg, to_caller_sp: 16 });
    machine.registers[reg.index()].set(machine.memory[2].as_ptr() as u64);
    assert_eq!(machine.error(), "the frame of `middle` at offset 0x10 does not lead to a caller");
}

#[test]
fn the_code_map_refuses_what_it_could_not_look_up() {
    let machine = Machine::new(Arch::X64);
    let (code, info) = (machine.code(), encode(&machine.maps[0]));
    let overlap = Err(CodeMapError::Overlap("f".into(), "middle".into()));
    assert_eq!(code.add("f", 0x2000, &info), overlap);
    let mut longer = machine.maps[0].clone();
    longer.code_len = 17;
    assert_eq!(code.add("f", 0x1ff0, &encode(&longer)), overlap);
    assert_eq!(code.add("f", 0x2018, &info), Err(CodeMapError::Misaligned("f".into())));
    assert_eq!(code.add("f", u64::MAX, &info), Err(CodeMapError::Range("f".into())));
    assert!(matches!(code.add("f", 0x2010, &[]), Err(CodeMapError::GcInfo(..))));
    code.add("f", 0x2010, &info).unwrap();
    assert_eq!(code.find(0x2010).unwrap().name(), "f");
    assert_eq!(code.find_caller(0x2010).unwrap().name(), "middle");

    // SAFETY: nothing that was found is in use.
    assert_eq!(unsafe { [code.remove(0x2010), code.remove(0x2010)] }, [true, false]);
    assert!(code.find(0x2010).is_none() && code.find(0x200f).is_some());
    code.add("g", 0x2010, &info).unwrap();
    assert_eq!(code.find(0x2010).unwrap().name(), "g");
}
