//! An emulated thread: calls into compiled code, its calls to routines, and its single steps.
//!
//! It is as hostile as the calling convention allows. Whatever a callee, a veneer or a signal may
//! destroy is filled with junk, and whatever compiled code must keep is checked.

use std::cell::Cell;
use std::ops::Range;
use std::slice;

use memmap2::{MmapOptions, MmapRaw};
use rootwise::gcinfo::{Activation, Arch, Reg};
use rootwise::reference::{Program, Returned};
use rootwise::runtime::reference::{Caller, Cause, Routine, RunError, Runtime};
use rootwise::runtime::vm::{self, Fault, FuncletCall, Resumption, Segment, Stack, Vm};
use unicorn_engine::Prot;

use super::processor::{Processor, Stop};

/// As much as the `rootwise` command has.
const STACK_BYTES: usize = 64 << 20;

/// What lies below the stack limit, for frames too small to check it.
const STACK_RESERVE: u64 = 256 << 10;

/// With less than this left of the host's own stack, nested calls get no more of the emulated one.
const SCARCE_BYTES: u64 = 512 << 10;

/// How many words start as junk at the top of the stack, and how many a signal or a routine
/// overwrites below the stack pointer.
const USED_WORDS: usize = 4096;
const TRAMPLED_WORDS: usize = 16;

/// Neither null nor an address, so that using it or reporting it as a root fails.
pub(super) const JUNK: u64 = 0xbad0_bad0_bad0_bad1;

/// Where a call from outside returns to. The routines follow, on a page that is never granted.
const RETURN: u64 = 0x8000;

pub(super) fn address_of(routine: Routine) -> u64 {
    let index = Routine::ALL.iter().position(|&other| other == routine).expect("`ALL` has all");
    RETURN + 16 * (1 + index as u64)
}

/// The general registers, by hardware number, where a collector can update them.
type Registers = [Cell<u64>; Reg::COUNT];

pub(super) struct Thread<'a> {
    processor: Processor,
    program: &'a Program<'a>,
    stack: MmapRaw,
    context: u64,
    /// The source of junk flags.
    dice: Cell<u64>,
}

/// One call from outside, in progress.
#[derive(Clone, Copy)]
struct Entry<'a> {
    /// Its frames and stack arguments lie below this.
    top: u64,
    beneath: &'a Stack<'a>,
    /// What a funclet finds in the platform's frame pointer.
    frame_pointer: Option<u64>,
}

impl<'a> Thread<'a> {
    /// Calls `main`.
    ///
    /// # Safety
    /// The program must be loaded as it says, and `runtime` must be its own.
    pub(super) unsafe fn run(
        processor: Processor,
        program: &'a Program<'a>,
        arguments: &[u64],
        runtime: &mut Runtime<'_>,
    ) -> Result<Returned, RunError> {
        let stack = MmapOptions::new().len(STACK_BYTES).no_reserve_swap().map_anon();
        let stack = MmapRaw::from(stack.map_err(Cause::OutOfMemory)?);
        runtime.drive(stack.as_ptr() as u64 + STACK_RESERVE, |runtime, context| {
            let thread = Self { processor, program, stack, context, dice: Cell::new(0) };
            let top = thread.stack().end;
            thread.trample(top, USED_WORDS);
            let entry = Entry { top, beneath: &Stack::EMPTY, frame_pointer: None };
            thread.enter(runtime, program.main, arguments, entry)
        })
    }

    fn enter(
        &self,
        runtime: &mut Runtime<'_>,
        function: u64,
        arguments: &[u64],
        entry: Entry<'_>,
    ) -> Result<Returned, RunError> {
        let sp = self.pass(arguments, entry.top);
        if let Some(value) = entry.frame_pointer {
            self.processor.set_general(self.processor.isa.arch.frame_pointer().index(), value);
        }
        let (before, mut pc) = (self.kept(), function);
        loop {
            let mut failure = None;
            self.grant(runtime);
            let stop = self.processor.resume(pc, &mut |pc| {
                failure = self.step(runtime, pc, entry).err();
                failure.is_none()
            });
            pc = match stop {
                Stop::Left(RETURN) => break,
                Stop::Left(target) => self.serve(runtime, target, entry)?,
                Stop::Refused { page, pc } => (self.program.code.null_stub(pc, page))
                    .ok_or_else(|| runtime.fault(Fault::Memory(page), pc))?,
                Stop::Fault(fault, pc) => return Err(runtime.fault(fault, pc)),
                Stop::Asked => return Err(failure.expect("only a failure stops it")),
            };
        }

        let (cpu, isa) = (&self.processor, &self.processor.isa);
        // Whether the stack arguments are popped depends on the function's convention.
        if ![sp, entry.top].contains(&cpu.general(isa.sp)) {
            return Err(self.breach("the stack pointer is not restored", function));
        } else if self.kept() != before {
            return Err(self.breach("a callee-saved register is not restored", function));
        }
        let floats = std::array::from_fn(|n| cpu.float(isa.float_arguments + n)[0]);
        Ok(Returned { integers: isa.results.map(|reg| cpu.general(reg)), floats })
    }

    /// Sets every register as a call would. Gives the stack pointer just before that call.
    fn pass(&self, arguments: &[u64], top: u64) -> u64 {
        let (cpu, isa) = (&self.processor, &self.processor.isa);
        // Each has junk of its own, so that restoring one from another's place shows.
        (0..isa.general.len()).for_each(|reg| cpu.set_general(reg, JUNK + 16 * reg as u64));
        (0..isa.floats.len()).for_each(|reg| cpu.set_float(reg, [JUNK - 16 * reg as u64, JUNK]));
        cpu.set_general(isa.context, self.context);
        isa.arguments.iter().zip(arguments).for_each(|(&reg, &value)| cpu.set_general(reg, value));

        let spilled = arguments.get(isa.arguments.len()..).unwrap_or_default();
        let sp = top - 8 * spilled.len().next_multiple_of(2) as u64;
        self.words(sp..top).iter().zip(spilled).for_each(|(word, &value)| word.set(value));
        if let Some(link) = isa.link() {
            cpu.set_general(link, RETURN);
            cpu.set_general(isa.sp, sp);
        } else {
            self.words(sp - 8..sp)[0].set(RETURN);
            cpu.set_general(isa.sp, sp - 8);
        }
        sp
    }

    /// What every function must preserve.
    fn kept(&self) -> Vec<u64> {
        let (cpu, isa) = (&self.processor, &self.processor.isa);
        let floats = isa.kept_floats.iter().map(|reg| cpu.float(reg.index())[0]);
        isa.kept.iter().map(|reg| cpu.general(reg.index())).chain(floats).collect()
    }

    /// Shows the runtime the instruction that is about to run.
    fn step(&self, runtime: &mut Runtime<'_>, pc: u64, entry: Entry<'_>) -> Result<(), RunError> {
        let (cpu, isa) = (&self.processor, &self.processor.isa);
        // A veneer is no function's.
        let Some(function) = self.program.code.find(pc) else { return Ok(()) };
        let (offset, sp) = ((pc - function.code().start) as u32, cpu.general(isa.sp));
        if isa.arch != Arch::X64 && sp % 16 != 0 {
            return Err(self.breach("the stack pointer is misaligned", pc));
        } else if offset == 0 {
            isa.veneer_scratch.iter().for_each(|&reg| cpu.set_general(reg, JUNK));
        }
        let lowest = sp.wrapping_sub(isa.red_zone);
        self.trample(lowest, TRAMPLED_WORDS);

        // GC info that does not decode is left for the walk to report.
        if let Ok(None) = function.info().and_then(|info| info.lookup(offset, Activation::Active)) {
            return runtime.step(pc, None);
        }
        let registers = self.registers();
        let before = registers.each_ref().map(Cell::get);
        let segment = self.segment(&registers, pc, Activation::Active, lowest..entry.top);
        runtime.step(pc, Some(&entry.beneath.with_segment(segment)))?;
        for (reg, value) in registers.iter().enumerate().filter(|it| it.1.get() != before[it.0]) {
            cpu.set_general(reg, value.get());
        }
        self.grant(runtime);
        Ok(())
    }

    /// Runs the routine at `target`, which has just been called. Gives where to go on.
    fn serve(
        &self,
        runtime: &mut Runtime<'_>,
        target: u64,
        entry: Entry<'_>,
    ) -> Result<u64, RunError> {
        let (cpu, isa, registers) = (&self.processor, &self.processor.isa, self.registers());
        let return_address = match isa.link() {
            Some(link) => registers[link].replace(JUNK),
            None => {
                let sp = registers[isa.sp].replace(registers[isa.sp].get().wrapping_add(8));
                self.words(sp..entry.top).first().map_or(0, Cell::get)
            }
        };
        let (call, sp) = (return_address.wrapping_sub(1), registers[isa.sp].get());
        let Some(&routine) = Routine::ALL.iter().find(|&&it| address_of(it) == target) else {
            return Err(runtime.fault(Fault::Memory(target), call));
        };
        let is_special = matches!(
            routine,
            Routine::Allocate
                | Routine::AllocateTail
                | Routine::Poll
                | Routine::Enter
                | Routine::Leave
                | Routine::Trap(_)
        );
        // On x64, only C functions need an aligned stack.
        if sp % 16 != 0 && !(isa.arch == Arch::X64 && is_special) {
            return Err(self.breach("the stack pointer is misaligned", call));
        }
        let first = registers[isa.arguments[0]].get();
        if isa.arch == Arch::Riscv64
            && matches!(routine, Routine::PrintChar | Routine::PrintF64)
            && first != first as i32 as u64
        {
            return Err(self.breach("an i32 argument is not sign-extended", call));
        }

        isa.veneer_scratch.iter().for_each(|&reg| registers[reg].set(JUNK));
        self.trample(sp, TRAMPLED_WORDS);
        let segment = self.segment(&registers, return_address, Activation::Caller, sp..entry.top);
        let stack = entry.beneath.with_segment(segment);
        let pc = Cell::new(return_address);
        let caller = Stopped { thread: self, registers: &registers, pc, stack };
        // SAFETY: `Stopped` lets a routine read only granted memory, and runs code only emulated.
        unsafe { runtime.serve(routine, &caller) }?;

        (0..isa.general.len()).for_each(|reg| cpu.set_general(reg, registers[reg].get()));
        self.dice.set(self.dice.get().wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1));
        cpu.set_flags(self.dice.get() >> 32);
        Ok(caller.pc.get())
    }

    fn grant(&self, runtime: &Runtime<'_>) {
        let writable = [self.stack(), self.program.writable.clone()].into_iter();
        let data = writable.chain(runtime.memory()).map(|pages| (pages, Prot::READ | Prot::WRITE));
        let code = (self.program.read_only.clone(), Prot::READ | Prot::EXEC);
        // SAFETY: the stack and the program outlive the processor's work, and this is called again
        // whenever the runtime has run, before any more code does.
        unsafe { self.processor.grant(data.chain([code])) };
    }

    fn registers(&self) -> Registers {
        let count = self.processor.isa.general.len();
        std::array::from_fn(|n| Cell::new(if n < count { self.processor.general(n) } else { 0 }))
    }

    fn segment<'s>(
        &'s self,
        registers: &'s Registers,
        pc: u64,
        activation: Activation,
        frames: Range<u64>,
    ) -> Segment<'s> {
        let isa = &self.processor.isa;
        let (sp, registers) = (registers[isa.sp].get(), &registers[..isa.general.len()]);
        let memory = self.words(frames);
        Segment { arch: isa.arch, registers, pc, sp, activation, memory, entry: RETURN }
    }

    fn stack(&self) -> Range<u64> {
        let start = self.stack.as_ptr() as u64;
        start..start + STACK_BYTES as u64
    }

    /// Some words of the stack; none, unless it has them all.
    fn words(&self, addresses: Range<u64>) -> &[Cell<u64>] {
        // SAFETY: the mapping is aligned, initialised and ours for as long as `self`. Only cells and
        // the processor reach it.
        let all = unsafe { slice::from_raw_parts(self.stack.as_mut_ptr().cast(), STACK_BYTES / 8) };
        let index = |address: u64| (address.wrapping_sub(self.stack().start) / 8) as usize;
        all.get(index(addresses.start)..index(addresses.end)).unwrap_or_default()
    }

    fn trample(&self, below: u64, words: usize) {
        self.words(below.wrapping_sub(8 * words as u64)..below).iter().for_each(|it| it.set(JUNK));
    }

    fn breach(&self, what: &str, pc: u64) -> RunError {
        let mut error = RunError::from(Cause::Convention(what.into()));
        error.function = self.program.code.find(pc).map(|function| function.name().into());
        error
    }
}

/// Emulated code, in a call to a routine.
struct Stopped<'a> {
    thread: &'a Thread<'a>,
    registers: &'a Registers,
    pc: Cell<u64>,
    stack: Stack<'a>,
}

impl Caller for Stopped<'_> {
    fn stack(&self) -> &Stack<'_> {
        &self.stack
    }

    fn return_address(&self) -> u64 {
        self.pc.get()
    }

    fn integer_argument(&self, n: usize) -> u64 {
        self.registers[self.thread.processor.isa.arguments[n]].get()
    }

    fn float_argument(&self, n: usize) -> u64 {
        let cpu = &self.thread.processor;
        cpu.float(cpu.isa.float_arguments + n)[0]
    }

    fn hidden_argument(&self, n: usize) -> u64 {
        self.registers[self.thread.processor.isa.hidden[n]].get()
    }

    fn result_argument(&self) -> u64 {
        self.registers[self.thread.processor.isa.results[0]].get()
    }

    fn set_hidden_argument(&self, n: usize, value: u64) {
        self.registers[self.thread.processor.isa.hidden[n]].set(value);
    }

    fn set_result(&self, value: u64) {
        self.registers[self.thread.processor.isa.results[0]].set(value);
    }

    fn clobber_scratch(&self) {
        let (cpu, isa) = (&self.thread.processor, &self.thread.processor.isa);
        let named = |number: usize| Reg::new(number as u8);
        for reg in (0..isa.general.len()).filter(|&n| n != isa.sp && !isa.kept.contains(named(n))) {
            self.registers[reg].set(JUNK);
        }
        for reg in 0..isa.floats.len() {
            let low = if isa.kept_floats.contains(named(reg)) { cpu.float(reg)[0] } else { JUNK };
            cpu.set_float(reg, [low, JUNK]);
        }
    }

    fn can_read(&self, bytes: Range<u64>) -> bool {
        self.thread.processor.can_read(bytes)
    }

    unsafe fn call_back(
        &self,
        runtime: &mut Runtime<'_>,
        function: u64,
        argument: u64,
        beneath: &Stack<'_>,
    ) -> Result<u64, RunError> {
        self.enter(runtime, function, argument, beneath, None)
    }

    unsafe fn call_funclet(
        &self,
        runtime: &mut Runtime<'_>,
        funclet: FuncletCall<'_>,
    ) -> Result<u64, RunError> {
        let FuncletCall { address, exception, beneath, frame_pointer, .. } = funclet;
        self.enter(runtime, address, exception.get(), beneath, Some(frame_pointer))
    }

    fn resume(&self, resumption: &Resumption) {
        let cpu = &self.thread.processor;
        self.clobber_scratch();
        for (word, value) in self.registers.iter().zip(resumption.integers) {
            word.set(value.unwrap_or(word.get()));
        }
        for (reg, value) in resumption.floats.into_iter().enumerate() {
            value.inspect(|&low| cpu.set_float(reg, [low, JUNK]));
        }
        self.registers[cpu.isa.sp].set(resumption.sp);
        self.thread.trample(resumption.sp, TRAMPLED_WORDS);
        self.pc.set(resumption.pc);
    }
}

impl Stopped<'_> {
    /// Calls more code on top of this, and keeps the float registers however that ends.
    fn enter(
        &self,
        runtime: &mut Runtime<'_>,
        function: u64,
        argument: u64,
        beneath: &Stack<'_>,
        frame_pointer: Option<u64>,
    ) -> Result<u64, RunError> {
        let cpu = &self.thread.processor;
        let mut top = self.registers[cpu.isa.sp].get() & !15;
        // Each such call nests on the host's stack too. This lets compiled code find that one's end.
        let left = (&raw const top as u64).saturating_sub(vm::stack_limit()) & !15;
        if left < SCARCE_BYTES {
            top = top.min(self.thread.stack().start + STACK_RESERVE + left);
        }
        if self.thread.words(top.wrapping_sub(16)..top).is_empty() {
            return Err(Cause::Fault(Fault::Memory(top)).into());
        }
        let floats: Vec<_> = (0..cpu.isa.floats.len()).map(|reg| cpu.float(reg)).collect();
        let entry = Entry { top, beneath, frame_pointer };
        let returned = self.thread.enter(runtime, function, &[argument], entry);
        floats.into_iter().enumerate().for_each(|(reg, value)| cpu.set_float(reg, value));
        Ok(returned?.integers[0])
    }
}
