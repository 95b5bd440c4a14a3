//! Giving the runtime a compiled method.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use super::questions::virtual_methods;
use super::{Clause, Runtime};
use crate::outcome::Result;

pub(super) const RELATIVE_32: u16 = 0x10;
const ALIGNED_TO_16: u32 = 1;

/// A method, as the runtime wants it.
#[derive(Default)]
pub(crate) struct Package {
    pub(crate) bytes: Vec<u8>,
    pub(crate) parts: Vec<Part>,
    pub(crate) patches: Vec<Patch>,
    pub(crate) clauses: Vec<Clause>,
    pub(crate) gc_info: Vec<u8>,
}

/// The main part of a method, or a funclet.
pub(crate) struct Part {
    pub(crate) kind: PartKind,
    pub(crate) code: Range<u32>,
    pub(crate) unwind_info: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum PartKind {
    Main,
    Handler,
    Filter,
}

/// Four bytes that are to hold the distance from their end to `target`.
pub(crate) struct Patch {
    pub(crate) offset: u32,
    pub(crate) target: u64,
}

/// A method that is ready to run.
#[derive(Clone, Copy)]
pub(crate) struct Installed {
    entry: u64,
    bytes: usize,
}

impl Installed {
    pub(super) fn entry(self) -> u64 {
        self.entry
    }

    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }
}

#[repr(C)]
struct Request {
    code_bytes: u32,
    _cold_code_and_data_bytes: [u32; 2],
    clause_count: u32,
    flags: u32,
    /// Where the code will run, and where to write it.
    executable: u64,
    writable: *mut u8,
    _cold_code_and_data: [u64; 4],
}

virtual_methods! {
    0xa0 => fn allocate_code(request: &mut Request);
    0xa1 => fn reserve_unwind_info(is_funclet: bool, is_cold: bool, bytes: u32);
    0xa2 => fn add_unwind_info(code: u64, cold_code: u64, start: u32, end: u32, bytes: u32, info: *const u8, kind: PartKind);
    0xa3 => fn allocate_gc_info(bytes: usize) -> *mut u8;
    0xa4 => fn set_clause_count(count: u32);
    0xa5 => fn set_clause(index: u32, clause: &Clause);
    0xac => fn relocate(place: u64, writable: *mut u8, target: u64, kind: u16, addend: i32);
}

impl Runtime<'_> {
    /// The runtime wants the pieces in just this order.
    pub(crate) fn install(
        self,
        Package { bytes, parts, patches, clauses, gc_info }: &Package,
    ) -> Result<Installed> {
        for part in parts {
            self.reserve_unwind_info(
                part.kind != PartKind::Main,
                false,
                part.unwind_info.len() as u32,
            )?;
        }
        let mut request = Request {
            code_bytes: bytes.len() as u32,
            _cold_code_and_data_bytes: [0; 2],
            clause_count: clauses.len() as u32,
            flags: ALIGNED_TO_16,
            executable: 0,
            writable: ptr::null_mut(),
            _cold_code_and_data: [0; 4],
        };
        self.allocate_code(&mut request)?;
        // SAFETY: the runtime has given us so many bytes, or else thrown.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), request.writable, bytes.len()) };
        for &Patch { offset, target } in patches {
            assert!(offset as usize + 4 <= bytes.len());
            let writable = request.writable.wrapping_add(offset as usize);
            self.relocate(
                request.executable + u64::from(offset),
                writable,
                target,
                RELATIVE_32,
                0,
            )?;
        }
        for Part { kind, code, unwind_info: info } in parts {
            self.add_unwind_info(
                request.executable,
                0,
                code.start,
                code.end,
                info.len() as u32,
                info.as_ptr(),
                *kind,
            )?;
        }
        if !clauses.is_empty() {
            self.set_clause_count(clauses.len() as u32)?;
            (0..).zip(clauses).try_for_each(|(index, clause)| self.set_clause(index, clause))?;
        }
        let room = self.allocate_gc_info(gc_info.len())?;
        // SAFETY: likewise.
        unsafe { ptr::copy_nonoverlapping(gc_info.as_ptr(), room, gc_info.len()) };
        Ok(Installed { entry: request.executable, bytes: bytes.len() })
    }
}
