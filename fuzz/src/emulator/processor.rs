//! One Unicorn engine, as a processor that runs until it needs help.
//!
//! Guest addresses are host addresses: the whole of the process is mapped once, as physical memory,
//! and the engine asks before its first use of each page. So the collector works on emulated code's
//! objects as they are, moving the heap costs one TLB flush, and any page that was not granted
//! faults. Routines lie on such a page, so that calling one ends [`Processor::resume`], and nothing
//! is nested within the engine but the step hook.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;

use rootwise::gcinfo::Arch;
use rootwise::runtime::vm::Fault;
use rootwise::{Feature, Features};
use unicorn_engine::{
    Arm64CpuModel, MemType, Prot, TlbEntry, TlbType, Unicorn, uc_error, uc_reg_read, uc_reg_write,
    uc_version,
};

use super::bitmanip;
use super::isa::Isa;

/// Every address that Linux gives a process unasked.
const PROCESS: Range<u64> = 1 << 16..1 << 48;

/// Sees the address of the instruction that is about to run, and says whether it may.
pub(super) type Step<'a> = dyn FnMut(u64) -> bool + 'a;

/// Why the processor stopped.
pub(super) enum Stop {
    /// It was sent to this address, at which there is no code.
    Left(u64),
    /// The instruction at `pc` touched a page that is not granted.
    Refused { page: u64, pc: u64 },
    /// It refused the instruction at this address.
    Fault(Fault, u64),
    /// The step hook said so.
    Asked,
}

/// What the hooks share with [`Processor`].
#[derive(Default)]
struct Shared {
    grants: RefCell<Vec<(Range<u64>, Prot)>>,
    /// Set only within [`Processor::resume`], whose argument it is.
    step: Cell<Option<NonNull<Step<'static>>>>,
    event: Cell<Option<Event>>,
}

enum Event {
    Refused(MemType, u64),
    Exception(u32),
    Asked,
    /// A panic cannot unwind through the engine.
    Panic(Box<dyn Any + Send>),
}

pub(super) struct Processor {
    pub(super) isa: Isa,
    engine: Unicorn<'static, Shared>,
}

impl Processor {
    /// A hook before each instruction slows everything, so there is one only if it `steps`.
    pub(super) fn new(arch: Arch, features: Features, steps: bool) -> Result<Self, uc_error> {
        // SAFETY: the call accepts null for the parts that are not wanted.
        let version = unsafe { uc_version(std::ptr::null_mut(), std::ptr::null_mut()) } >> 8;
        assert!(version >= 0x02_01_03, "this Unicorn is too old; run scripts/unicorn");

        let isa = Isa::of(arch);
        let mut engine = Unicorn::new_with_data(isa.engine.0, isa.engine.1, Shared::default())?;
        if arch == Arch::Arm64 && features.has(Feature::Lse) {
            engine.ctl_set_cpu_model(Arm64CpuModel::MAX as i32)?;
        }
        engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
        engine.ctl_exits_enable()?;
        if let Some((register, value)) = isa.float_switch {
            engine.reg_write(register, value)?;
        }
        let Range { start, end } = PROCESS;
        // SAFETY: the engine reaches this memory only through `translate`, which gives it the pages
        // that `grant` was promised are there.
        unsafe { engine.mem_map_ptr(start, end - start, Prot::ALL, start as *mut _) }?;

        // A range that ends before it starts means every address.
        engine.add_tlb_hook(1, 0, translate)?;
        let (pc, x0) = (isa.pc, isa.general[0]);
        engine.add_intr_hook(move |engine, number| {
            if arch != Arch::Riscv64 || run_bitmanip(engine, features, pc, x0).is_none() {
                stop(engine, Event::Exception(number));
            }
        })?;
        if steps {
            engine.add_code_hook(1, 0, |engine, pc, _| step(engine, pc))?;
        }
        Ok(Self { isa, engine })
    }

    /// Lets code use these pages, and no others.
    ///
    /// # Safety
    /// Whenever code runs until the next grant, they must be mapped for such use, and Rust must
    /// reach the writable ones only as cells.
    pub(super) unsafe fn grant(&self, pages: impl Iterator<Item = (Range<u64>, Prot)>) {
        let (mut grants, mut is_same) = (self.engine.get_data().grants.borrow_mut(), true);
        let mut count = 0;
        for grant in pages {
            if grants.get(count) != Some(&grant) {
                grants.truncate(count);
                grants.push(grant);
                is_same = false;
            }
            count += 1;
        }
        if !is_same || count < grants.len() {
            grants.truncate(count);
            self.engine.clone().ctl_flush_tlb().expect("a flush cannot fail");
        }
    }

    pub(super) fn can_read(&self, bytes: Range<u64>) -> bool {
        let grants = self.engine.get_data().grants.borrow();
        grants.iter().any(|(pages, _)| pages.start <= bytes.start && bytes.end <= pages.end)
    }

    /// Runs from `pc`.
    pub(super) fn resume(&self, pc: u64, step: &mut Step<'_>) -> Stop {
        let shared = self.engine.get_data();
        // SAFETY: only the lifetime changes, and the pointer is withdrawn before that ends.
        let step: NonNull<Step<'static>> = unsafe { std::mem::transmute(NonNull::from(step)) };
        shared.step.set(Some(step));
        let result = self.engine.clone().emu_start(pc, 0, 0, 0);
        shared.step.set(None);

        let pc = self.read(self.isa.pc)[0];
        match (shared.event.take(), self.isa.arch) {
            (Some(Event::Asked), _) => Stop::Asked,
            (Some(Event::Panic(payload)), _) => panic::resume_unwind(payload),
            (Some(Event::Refused(MemType::FETCH, page)), _) => match pc.checked_sub(page) {
                Some(..4096) => Stop::Left(pc),
                // Unicorn gives `c.unimp` no length, so its last byte may lie on the page before.
                _ => Stop::Fault(Fault::Instruction, pc),
            },
            (Some(Event::Refused(_, page)), _) => Stop::Refused { page, pc },
            (Some(Event::Exception(0)), Arch::X64) => Stop::Fault(Fault::Arithmetic, pc),
            (Some(Event::Exception(13)), Arch::X64) => Stop::Fault(Fault::Memory(0), pc),
            // Unicorn has already moved on, by four bytes whatever the instruction.
            (Some(Event::Exception(_)), Arch::Riscv64) => Stop::Fault(Fault::Instruction, pc - 4),
            (Some(Event::Exception(_)), _) => Stop::Fault(Fault::Instruction, pc),
            (None, _) => match result {
                Err(uc_error::INSN_INVALID) => Stop::Fault(Fault::Instruction, pc),
                _ => panic!("Unicorn stopped at {pc:#x} for no known reason: {result:?}"),
            },
        }
    }

    pub(super) fn general(&self, number: usize) -> u64 {
        self.read(self.isa.general[number])[0]
    }

    pub(super) fn set_general(&self, number: usize, value: u64) {
        // Unicorn would let riscv64's zero register be written.
        if number != 0 || self.isa.arch != Arch::Riscv64 {
            self.write(self.isa.general[number], [value, 0]);
        }
    }

    /// The low word comes first.
    pub(super) fn float(&self, number: usize) -> [u64; 2] {
        self.read(self.isa.floats.start + number as i32)
    }

    pub(super) fn set_float(&self, number: usize, value: [u64; 2]) {
        self.write(self.isa.floats.start + number as i32, value);
    }

    /// Sets the condition flags from `bits`. On x64, a step hook that did this would corrupt them.
    pub(super) fn set_flags(&self, bits: u64) {
        if let Some((register, mask)) = self.isa.flags {
            self.write(register, [self.read(register)[0] & !mask | bits & mask, 0]);
        }
    }

    fn read(&self, register: i32) -> [u64; 2] {
        let mut value = [0; 2];
        // SAFETY: the engine is open, and no register that `Isa` names is wider than the value.
        let status =
            unsafe { uc_reg_read(self.engine.get_handle(), register, value.as_mut_ptr().cast()) };
        assert_eq!(status, uc_error::OK);
        value
    }

    fn write(&self, register: i32, value: [u64; 2]) {
        // SAFETY: as for `read`.
        let status =
            unsafe { uc_reg_write(self.engine.get_handle(), register, value.as_ptr().cast()) };
        assert_eq!(status, uc_error::OK);
    }
}

fn translate(engine: &mut Unicorn<'_, Shared>, page: u64, access: MemType) -> Option<TlbEntry> {
    let needed = match access {
        MemType::FETCH => Prot::EXEC,
        MemType::WRITE => Prot::WRITE,
        _ => Prot::READ,
    };
    let shared = engine.get_data();
    let grants = shared.grants.borrow();
    let grant =
        grants.iter().find(|(pages, use_)| pages.contains(&page) && *use_ & needed == needed);
    if grant.is_none() {
        shared.event.set(Some(Event::Refused(access, page)));
    }
    grant.map(|&(_, perms)| TlbEntry { paddr: page, perms })
}

fn step(engine: &mut Unicorn<'_, Shared>, pc: u64) {
    let Some(mut step) = engine.get_data().step.get() else { return };
    // SAFETY: `resume` has lent its own exclusive reference, and is waiting for the engine.
    match panic::catch_unwind(AssertUnwindSafe(|| unsafe { step.as_mut() }(pc))) {
        Ok(true) => {}
        Ok(false) => stop(engine, Event::Asked),
        Err(payload) => stop(engine, Event::Panic(payload)),
    }
}

fn stop(engine: &mut Unicorn<'_, Shared>, event: Event) {
    engine.get_data().event.set(Some(event));
    _ = engine.emu_stop();
}

/// Executes the instruction that has just been refused, if it is one of [`bitmanip`]'s.
fn run_bitmanip(
    engine: &mut Unicorn<'_, Shared>,
    features: Features,
    pc: i32,
    x0: i32,
) -> Option<()> {
    let (address, mut word) = (engine.reg_read(pc).ok()? - 4, [0; 4]);
    let (low, high) = word.split_at_mut(2);
    // A compressed instruction may be the last of its page.
    engine.mem_read(address, low).ok().filter(|()| low[0] & 0b11 == 0b11)?;
    engine.mem_read(address + 2, high).ok()?;
    let read = |number| engine.reg_read(x0 + number as i32).unwrap_or_default();
    let (rd, value) = bitmanip::execute(u32::from_le_bytes(word), features, read)?;
    if rd == 0 { Some(()) } else { engine.reg_write(x0 + rd as i32, value).ok() }
}
