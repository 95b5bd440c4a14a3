//! Faults, single steps and interrupts in compiled code.
//!
//! Handlers belong to the process, but each signal is served by the entry of the thread that
//! receives it. A fault or a step is caused by that thread's own instruction. An interrupt may find
//! it anywhere, and does nothing that is unsafe in a handler until it knows the code to be compiled.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{array, mem, ptr};

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, mcontext_t, siginfo_t, ucontext_t};
use rootwise_gcinfo::Activation;

use super::arch::{self, ARCH, INTEGERS, SP, saved_pc, saved_register};
use super::{Entry, RUNNING, Vm, thread};
use crate::vm::{CodeMap, Fault, Stack};

const SIGNALS: [c_int; 5] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP];

/// The action that each of [`SIGNALS`] had before.
static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

/// [`on_signal`], for some VM.
pub(super) type Handler = unsafe fn(Event, &mut mcontext_t) -> bool;

#[derive(Clone, Copy)]
pub(super) enum Event {
    Step,
    Interrupt,
    /// An access to this address, at which no page allows it.
    Refused(u64),
    Fault(Fault),
}

/// Installs the handlers, once.
pub(super) fn install() {
    static INSTALL: Once = Once::new();
    // SAFETY: zero is a valid `sigaction`, the pointers are valid or null as the call allows, and
    // `handle` has the signature that `SA_SIGINFO` asks for.
    INSTALL.call_once(|| unsafe {
        PREVIOUS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut previous = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut previous);
                previous
            })
        });
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    });
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`. The address is used only if it is one.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as u64) };
    let sent = code <= 0;
    let event = match signal {
        _ if sent => None,
        SIGTRAP if code == libc::TRAP_BRKPT => Some(Event::Fault(Fault::Instruction)),
        SIGTRAP => (code == libc::TRAP_TRACE).then_some(Event::Step),
        SIGILL => Some(Event::Fault(Fault::Instruction)),
        SIGFPE => Some(Event::Fault(Fault::Arithmetic)),
        // For a pointer that is no address at all, x64 gives zero. That is no null check.
        SIGSEGV if code != libc::SI_KERNEL => Some(Event::Refused(address)),
        _ => Some(Event::Fault(Fault::Memory(address))),
    };
    // SAFETY: `RUNNING` is null or this thread's live entry, whose handler is the one for its VM.
    // The kernel passes a valid `ucontext_t`, which is ours until we return.
    unsafe {
        if let (Some(event), Some(head)) = (event, RUNNING.get().as_ref())
            && (head.on_signal)(event, &mut (*context.cast::<ucontext_t>()).uc_mcontext)
        {
            return;
        }
        chain(signal, sent, info, context);
    }
}

/// Does what would have been done without our handler.
///
/// # Safety
/// The arguments must be those that [`handle`] was given.
unsafe fn chain(signal: c_int, sent: bool, info: *mut siginfo_t, context: *mut c_void) {
    let mut actions = SIGNALS.iter().zip(PREVIOUS.get().into_iter().flatten());
    let Some((_, previous)) = actions.find(|&(&other, _)| other == signal) else { return };
    // SAFETY: the calls take only numbers, or what the kernel gave.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                // A fault repeats by itself, and so keeps its address in a core dump.
                if sent || signal == SIGTRAP {
                    libc::raise(signal);
                }
            }
            _ => call_handler(previous, signal, info, context),
        }
    }
}

/// # Safety
/// The action must have a handler, and the rest must be what the kernel gave to ours.
pub(in crate::vm) unsafe fn call_handler(
    action: &libc::sigaction,
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the flags of an action give the signature of its handler.
    unsafe {
        match action.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<usize, Plain>(action.sa_sigaction)(signal),
            _ => mem::transmute::<usize, WithInfo>(action.sa_sigaction)(signal, info, context),
        }
    }
}

/// Runs [`Vm::interrupt`], if the thread was in an interruptible range.
///
/// # Safety
/// `thread` must be the registers that the present signal has saved.
pub(in crate::vm) unsafe fn interrupt(thread: &mut mcontext_t) {
    // SAFETY: `RUNNING` is null or this thread's live entry, whose handler is the one for its VM.
    unsafe {
        if let Some(head) = RUNNING.get().as_ref() {
            (head.on_signal)(Event::Interrupt, thread);
        }
    }
}

/// Serves a signal, unless it is not the business of the running entry.
///
/// # Safety
/// The running entry must be one for `V`, and `thread` its interrupted registers.
pub(super) unsafe fn on_signal<V: Vm>(event: Event, thread: &mut mcontext_t) -> bool {
    // SAFETY: as the caller promises.
    let entry = unsafe { Entry::<V>::running() };
    let served = entry.in_vm(|vm| match event {
        // SAFETY: likewise.
        Event::Step if entry.call.single_step => unsafe { step(entry, vm, thread) }.map(|()| true),
        Event::Step => Ok(false),
        Event::Interrupt if is_interruptible(vm.code(), *saved_pc(thread)) => {
            // SAFETY: likewise.
            unsafe { with_stack(entry, thread, |stack| vm.interrupt(stack)) }.map(|()| true)
        }
        Event::Interrupt => Ok(false),
        Event::Refused(address) => match vm.code().null_stub(*saved_pc(thread), address) {
            Some(stub) => {
                *saved_pc(thread) = stub;
                // SAFETY: likewise. The next trap comes only after the stub's first instruction.
                let stepped = entry.call.single_step.then(|| unsafe { step(entry, vm, thread) });
                stepped.transpose().map(|_| true)
            }
            None => blame(vm, Fault::Memory(address), thread),
        },
        Event::Fault(fault) => blame(vm, fault, thread),
    });
    served.unwrap_or_else(|| {
        abandon(thread, entry.landing.frame.get());
        true
    })
}

/// Fails, if a fault is that of compiled code.
fn blame<V: Vm>(vm: &mut V, fault: Fault, thread: &mut mcontext_t) -> Result<bool, V::Error> {
    culprit(vm.code(), fault, thread).map_or(Ok(false), |pc| Err(vm.fault(fault, pc)))
}

/// Makes the thread continue by returning from the entry trampoline whose frame is `frame`.
fn abandon(thread: &mut mcontext_t, frame: u64) {
    arch::stop_stepping(thread);
    *saved_pc(thread) = arch::leave as *const () as u64;
    *saved_register(thread, ARCH.frame_pointer().index()) = frame;
    *saved_register(thread, SP) = frame;
}

/// Shows the VM the instruction that is about to run.
///
/// # Safety
/// `thread` must be the interrupted registers of the entry's code.
unsafe fn step<V: Vm>(
    entry: &Entry<'_, V>,
    vm: &mut V,
    thread: &mut mcontext_t,
) -> Result<(), V::Error> {
    let pc = *saved_pc(thread);
    let Some(function) = vm.code().find(pc) else {
        arch::stop_stepping(thread);
        return Ok(());
    };
    // GC info that does not decode is left for the walk to report.
    if let Ok(None) = function.roots(pc, Activation::Active) {
        return vm.step(pc, None);
    }
    // SAFETY: as the caller promises.
    unsafe { with_stack(entry, thread, |stack| vm.step(pc, Some(stack))) }
}

fn is_interruptible(code: &CodeMap, pc: u64) -> bool {
    let roots = code.find(pc).map(|function| function.roots(pc, Activation::Active));
    // GC info that does not decode is left for the walk to report.
    matches!(roots, Some(Err(_))) || matches!(roots, Some(Ok(Some(it))) if it.is_interruptible())
}

/// Lends the stack of interrupted code, and writes back every register as `visit` has left it.
///
/// # Safety
/// `thread` must be the interrupted registers of the entry's code.
unsafe fn with_stack<V: Vm>(
    entry: &Entry<'_, V>,
    thread: &mut mcontext_t,
    visit: impl FnOnce(&Stack<'_>) -> Result<(), V::Error>,
) -> Result<(), V::Error> {
    let pc = *saved_pc(thread);
    let registers: [_; INTEGERS] = array::from_fn(|reg| Cell::new(*saved_register(thread, reg)));
    // SAFETY: the code stays stopped until the handler returns.
    let segment = unsafe { entry.segment(&registers, pc, Activation::Active) };
    visit(&entry.call.beneath.with_segment(segment))?;
    for (reg, value) in registers.iter().enumerate() {
        *saved_register(thread, reg) = value.get();
    }
    Ok(())
}

/// An address in the compiled instruction that is to blame for a fault, if one is.
fn culprit(code: &CodeMap, fault: Fault, thread: &mut mcontext_t) -> Option<u64> {
    let pc = *saved_pc(thread);
    if code.find(pc).is_some() {
        return Some(pc);
    }
    // A call through a bad pointer faults at its target, with the return address still in place.
    if fault != Fault::Memory(pc) {
        return None;
    }
    let return_address = match (ARCH.link_register(), *saved_register(thread, SP)) {
        (Some(link), _) => *saved_register(thread, link.index()),
        // SAFETY: the word is aligned and on this thread's stack.
        (None, sp) if thread::bounds().contains(&sp) && sp % 8 == 0 => unsafe {
            *(sp as *const u64)
        },
        (None, _) => return None,
    };
    code.find_caller(return_address).map(|_| return_address - 1)
}
