//! Damaged input gets a verdict or an error, never a panic, and leaves the verifier fit for reuse.

use fastrand::Rng;
use rootwise_gcinfo::facts::{Convention, Conversion, Fact, Facts, Passing};
use rootwise_gcinfo::{
    Arch, Base, Change, Encoder, FramePointer, GcMap, HandlerKind, Location, Reg, RegSet,
    ReturnAddress, Root,
};
use rootwise_verify::{MAX_HOLES, Verifier};

use crate::asm::x64::*;
use crate::asm::{portable, risc};
use crate::slots::large_frame;

const ROUNDS: u64 = 60_000;

/// Functions with some of everything.
fn samples() -> Vec<Assembled> {
    let busy = assemble(|f| {
        let [again, left, right] = f.labels();
        let mut callee =
            signature(&[SCALAR, SCALAR, SCALAR, SCALAR, SCALAR, SCALAR, Some(Ref)], Some(Ref));
        callee.params.drain(..6);
        callee.popped = 16;
        asm!(f:
            takes &[Some(Ref)];
            returns Tagged;
            prolog &[rbx], 40;
            slot -32, 1, Some(Ref);
            untracked -32, 1, Ref;
            mov qword_ptr(rbp - 32), 0;
            mov rbx, rdi;
            allow_stops;
            root rbx, Ref;
            label again;
            mov qword_ptr(rbp - 16), rbx;
            root -16, Ref;
            switch r15, &[left, right];
            label left;
            access Ref;
            mov rbx, qword_ptr(rbx + 8);
            mov qword_ptr(rsp), rbx;
            root -48, Ref;
            invoke callee;
            root -48, UNREPORTED;
            root rax, Ref;
            sub rsp, 16;
            access Ref;
            mov qword_ptr(rbp - 32), rax;
            root rax, UNREPORTED;
            cmp rbx, qword_ptr(rbp - 16);
            root -16, UNREPORTED;
            jne again;
            label right;
            lea rax, ptr(rbx + 1);
            convert rax, Conversion::WrapRef;
            forbid_stops;
            epilog;
        );
    });
    let large = assemble(|f| {
        large_frame(f, 1000, 512_000);
        asm!(f: poll; epilog;);
    });
    let leaving = assemble(|f| {
        asm!(f: pops 2, Some(Ref); prolog &[], 48; slot -16, 2, Some(Ref); untracked -16, 2, Ref;);
        (f.facts.slots[0].pinned, f.map.untracked[0].pinned) = (true, true);
        asm!(f:
            mov qword_ptr(rbp - 16), 0;
            mov qword_ptr(rbp - 8), 0;
            fact Fact::ThreadLocal;
            db crate::linking::X64[0];
            movq xmm0, rax;
            movups xmmword_ptr(rsp), xmm0;
            movups xmmword_ptr(rsp + 16), xmm0;
            root 16, Ref;
            poll;
            mov rax, qword_ptr(rbp + 16);
            keep_alive rax;
            nop;
        );
        crate::tail_calls::move_arguments(f, 4, false);
        let callee = f.popping(4, SCALAR);
        asm!(f: tail_call callee; db &JUMP;);
    });
    [busy, large, leaving]
        .into_iter()
        .chain(risc::ARCHES.into_iter().flat_map(risc_samples))
        .chain(portable::ARCHES.map(crate::exceptions::everything))
        .collect()
}

fn risc_samples(arch: Arch) -> [Assembled; 2] {
    use risc::Role::*;

    let busy = risc::assemble(arch, |f| {
        asm!(f:
            takes &[Some(Ref)];
            returns Tagged;
            prolog 100_000;
            slot -8, 1, Some(Ref);
            untracked -8, 1, Ref;
            constant Scratch, 100_000 - 8;
            add Scratch, Sp, Scratch;
            store Zero, Scratch, 0;
            store A0, Sp, 0;
            root -100_000, Ref;
            allow_stops;
        );
        let (again, callee) = (f.label(), f.signature(&[Some(Ref)], Some(Ref)));
        let past_the_exit = f.pick(32, 30);
        asm!(f:
            load A0, Sp, 0;
            root A0, Ref;
            invoke callee;
            access Ref;
            load A0, A0, 8;
            bnez_by A0, past_the_exit;
        );
        let exit = f.label();
        asm!(f:
            addi A0, A0, 1;
            convert A0, Conversion::WrapRef;
            forbid_stops;
            mov A0, A0;
            epilog;
            switch Context, &[again, exit];
        );
    });
    let large = risc::assemble(arch, |f| {
        crate::risc::large_frame(f, 1000, 512_000);
        asm!(f: poll; epilog;);
    });
    [busy, large]
}

/// Runs `damage` on many copies of the samples, with their encoded GC info.
fn survive(damage: impl Fn(&mut Rng, &mut Assembled, &mut Vec<u8>)) {
    let (samples, mut verifier) = (samples(), Verifier::new());
    let (mut refused, mut caught) = (0, 0);
    for seed in 0..ROUNDS {
        let (mut rng, sample) = (Rng::with_seed(seed), &samples[seed as usize % samples.len()]);
        let (mut function, mut gc_info) = (sample.clone(), sample.gc_info());
        if seed % 64 < 7 {
            assert_eq!(verifier.verify(&sample.code, &gc_info, &sample.facts), Ok(Vec::new()));
        }
        (0..rng.u32(1..4)).for_each(|_| damage(&mut rng, &mut function, &mut gc_info));
        match verifier.verify(&function.code, &gc_info, &function.facts) {
            Ok(holes) => {
                assert!(holes.len() <= MAX_HOLES);
                caught += u32::from(!holes.is_empty());
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0 && caught > 0, "{refused} refused, {caught} caught");
}

fn damage_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let Some(at) = rng.choice(0..bytes.len()) else { return };
    match rng.u32(..8) {
        0 => bytes.truncate(at),
        1..4 => bytes[at] = rng.u8(..),
        _ => bytes[at] ^= 1 << rng.u32(..8),
    }
}

/// A small multiple of 8 or an extreme one, or now and then anything.
fn number(rng: &mut Rng) -> u32 {
    match rng.u32(..8) {
        0 => rng.u32(..),
        1 => rng.choice([0x7fff_fff8, 0x8000_0000, 0xffff_fff8]).unwrap(),
        2 => rng.u32(..64),
        _ => (8 * rng.i32(-8..8)) as u32,
    }
}

fn register(rng: &mut Rng) -> Reg {
    Reg::new(rng.u8(..32))
}

fn damage_map(rng: &mut Rng, map: &mut GcMap) {
    let kind = rng.choice([Ref, Interior, Tagged]).unwrap();
    let base = rng.choice([Base::CallerSp, Base::FramePointer, Base::StackPointer]).unwrap();
    let (n, reg, offset) = (number(rng), register(rng), rng.u32(..=map.code_len));
    match rng.u32(..12) {
        0 => map.frame.size = n,
        1 => {
            map.frame.frame_pointer =
                rng.bool().then_some(FramePointer { reg, to_caller_sp: n as i32 })
        }
        2 => map.frame.saved.insert(reg, n as i32),
        3 => map.frame.return_address = ReturnAddress::Stack(n as i32),
        4 => map.frame.return_address = ReturnAddress::Reg(reg),
        5 => (map.untracked[0].base, map.untracked[0].offset) = (base, n as i32),
        6 => map.untracked[0].words = n,
        7 => map.safepoints[0].offset = offset,
        8 => map.interruptible = std::iter::once(offset..map.code_len).collect(),
        9 => map.code_len += rng.u32(..16),
        10 => map.changes.push(Change { offset, root: Root::reg(reg, kind), live: rng.bool() }),
        _ => {
            map.changes.push(Change { offset, root: Root::stack(base, n as i32, kind), live: true })
        }
    }
    map.changes.sort_by_key(|change| change.offset);
}

fn damage_convention(rng: &mut Rng, convention: &mut Convention) {
    let kind = rng.choice([SCALAR, Some(Ref), Some(Interior), Some(Tagged)]).unwrap();
    match rng.u32(..7) {
        0 => convention.params.push((Passing::Reg(register(rng)), kind)),
        1 => convention.params.push((Passing::Stack(number(rng)), kind)),
        2 => convention.results.push((register(rng), kind)),
        3 => convention.clobbers.0 ^= 1 << rng.u32(..32),
        4 => convention.popped = number(rng),
        5 => convention.collects ^= true,
        _ => convention.returns ^= true,
    }
}

fn damage_facts(rng: &mut Rng, facts: &mut Facts) {
    let (n, note) = (number(rng), rng.usize(..facts.notes.len()));
    match rng.u32(..17) {
        0 | 1 => damage_convention(rng, &mut facts.convention),
        2 | 3 => damage_convention(rng, facts.callees.last_mut().unwrap()),
        4 => facts.reserved = RegSet(facts.reserved.0 ^ 1 << rng.u32(..32)),
        5 => facts.slots[0].offset = n as i32,
        6 => facts.slots[0].size = n,
        7 => facts.slots[0].pointers[0].words = n,
        8 => facts.notes[note].0 = n,
        9 => facts.notes[note].1 = Fact::JumpTable { table: n, entries: number(rng) },
        10 => facts.notes[note].1 = Fact::Convert(register(rng), Conversion::Allocated),
        11 => facts.notes[note].1 = Fact::Call(n),
        12 => facts.notes[note].1 = Fact::TailCall(n % 2),
        13 => facts.notes[note].1 = Fact::ThreadLocal,
        14 => facts.notes[note].1 = Fact::Use(Location::Reg(register(rng))),
        15 => {
            let word = Location::Stack { base: Base::CallerSp, offset: n as i32 };
            facts.notes[note].1 = Fact::Use(word);
        }
        _ => facts.no_gc.push(n..number(rng)),
    }
}

/// Damages what one part says about exceptions, or what the main part says about them all.
fn damage_exceptions(rng: &mut Rng, function: &mut Assembled) {
    let Assembled { map, facts, .. } = function;
    let (n, index, at) = (number(rng), rng.u32(..5), rng.usize(..map.handlers.len()));
    if rng.u32(..4) == 0 {
        let link = rng.bool().then_some(index);
        let handler = &mut map.handlers[at];
        match rng.u32(..5) {
            0 => handler.funclet = index,
            1 => handler.next = link,
            2 => handler.outer = link,
            3 => handler.kind = HandlerKind::Filter { filter: index },
            _ => handler.kind = HandlerKind::Fault,
        }
        return facts.handlers[at] = *handler;
    }
    let (map, facts) = match rng.bool() {
        true => (map, facts),
        false => (&mut map.funclets[1].map, &mut facts.funclets[1]),
    };
    let (offset, note) = (rng.u32(..=map.code_len), rng.usize(..facts.notes.len()));
    match rng.u32(..11) {
        0 => map.protected[0].handler = index,
        1 => map.faults[0].offset = offset,
        2 => map.faults[0].stub = offset,
        3 => map.unfinished = rng.choice(&map.safepoints).map(|safepoint| safepoint.offset),
        4 => map.frame.saved_floats.insert(register(rng), n as i32),
        5 => map.frame.frame_pointer.iter_mut().for_each(|fp| fp.to_caller_sp = n as i32),
        6 => facts.resumes[0].offset = rng.choice([offset, n]).unwrap(),
        7 => facts.resumes[0].handler = index,
        8 => facts.notes[note].1 = Fact::Throws(n),
        9 => facts.notes[note].1 = Fact::MayFault,
        _ => damage_convention(rng, &mut facts.convention),
    }
}

#[test]
fn corrupt_code() {
    survive(|rng, function, _| damage_bytes(rng, &mut function.code));
}

/// Every compressed encoding, and words from all over both instruction sets.
#[test]
fn any_instruction() {
    let halves = (0..=0xffff).map(|half| (Arch::Riscv64, half));
    let (mut rng, mut verifier) = (Rng::with_seed(0), Verifier::new());
    let words = (0..200_000).map(|n| (risc::ARCHES[n % 2], rng.u32(..) | (3 * (n as u32 % 2))));
    let (mut refused, mut caught) = (0, 0);
    for (arch, bits) in halves.chain(words) {
        let function = risc::assemble(arch, |f| asm!(f: inst bits; ret;));
        match verifier.verify(&function.code, &function.gc_info(), &function.facts) {
            Ok(holes) => caught += u32::from(!holes.is_empty()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0 && caught > 0, "{refused} refused, {caught} caught");
}

#[test]
fn corrupt_gc_info() {
    survive(|rng, _, gc_info| damage_bytes(rng, gc_info));
}

#[test]
fn absurd_maps_and_facts() {
    survive(|rng, function, gc_info| {
        if !function.map.handlers.is_empty() && rng.u32(..4) > 0 {
            damage_exceptions(rng, function);
        } else if rng.bool() {
            return damage_facts(rng, &mut function.facts);
        } else {
            damage_map(rng, &mut function.map);
        }
        let mut bytes = Vec::new();
        if Encoder::new().encode(&function.map, &mut bytes).is_ok() {
            *gc_info = bytes;
        }
    });
}
