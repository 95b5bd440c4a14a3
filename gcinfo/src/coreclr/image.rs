//! Finding the blobs in a ReadyToRun image: a .NET assembly that also holds machine code.
//!
//! The image is a PE file. Its CLI header leads to a ReadyToRun header, and that to a table of
//! *runtime functions*, sorted by address. Each has an unwind record, and a method's first one has
//! its blob just after that. The functions that start inside the method are its funclets.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

use object::read::pe::{ImageNtHeaders, PeFile, SectionTable};
use object::{FileKind, LittleEndian as LE, pe};

use super::Blob;
use crate::{Arch, DecodeError};

/// A precompiled method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Method<'a> {
    /// The architecture of its code.
    pub arch: Arch,
    /// Where its code starts, from the image's base address.
    pub rva: u32,
    /// Its blob and whatever follows: only decoding tells where a blob ends.
    pub gc_info: &'a [u8],
}

/// Why the methods of a file cannot be listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is no PE file, or has no CLI header.
    #[error("it is not a .NET assembly")]
    Foreign,
    /// The file is shorter than its headers say.
    #[error("it is truncated")]
    Truncated,
    /// The part with this name is impossible, or lies outside the file.
    #[error("its {0} is damaged or cut short")]
    Corrupt(&'static str),
    /// The code is for the machine with this number in the PE header.
    #[error("its code is for machine {0:#06x}, which is none of x64, arm64 and riscv64")]
    UnknownMachine(u16),
    /// The image has this major version, and so another version of GC info.
    #[error("it has ReadyToRun version {0}, but only {VERSIONS:?} (.NET 10) can be read")]
    UnknownVersion(u16),
    /// The image is of a kind that cannot be read.
    #[error("{0}, which is not supported")]
    Unsupported(&'static str),
    /// The blob of the method at this address has no header that can be read.
    #[error("in the method at {0:#x}: {1}")]
    InMethod(u32, DecodeError),
}

/// The major versions whose blobs are version 4, as .NET 10 reads it.
const VERSIONS: RangeInclusive<u16> = 13..=16;

const SIGNATURE: u32 = u32::from_le_bytes(*b"RTR\0");
/// Where the CLI header has the address of the ReadyToRun header.
const NATIVE_HEADER: usize = 64;
const FLAG_COMPONENT: u32 = 0x20;
const SECTION_RUNTIME_FUNCTIONS: u32 = 102;
const SECTION_HOT_COLD_MAP: u32 = 120;

const MACHINES: [(u16, Arch); 3] = [
    (pe::IMAGE_FILE_MACHINE_AMD64, Arch::X64),
    (pe::IMAGE_FILE_MACHINE_ARM64, Arch::Arm64),
    (pe::IMAGE_FILE_MACHINE_RISCV64, Arch::Riscv64),
];

/// What the machine's number is XORed with on Windows, Linux and Apple's systems.
const SYSTEMS: [u16; 3] = [0, 0x7b79, 0x4644];

/// The precompiled methods of the assembly in `file`, by address. One that has only IL has none.
pub fn methods(file: &[u8]) -> Result<Vec<Method<'_>>, Error> {
    let image = match FileKind::parse(file) {
        Ok(FileKind::Pe32) => Image::parse::<pe::ImageNtHeaders32>(file)?,
        Ok(FileKind::Pe64) => Image::parse::<pe::ImageNtHeaders64>(file)?,
        _ if file.starts_with(b"MZ") => return Err(Error::Corrupt("PE header")),
        _ => return Err(Error::Foreign),
    };
    let native = image.at(image.cli_header).and_then(|header| word(header, NATIVE_HEADER / 4));
    match native.ok_or(Error::Corrupt("CLI header"))? {
        0 => Ok(Vec::new()),
        header => image.methods(image.runtime_functions(header)?),
    }
}

struct Image<'a> {
    file: &'a [u8],
    sections: SectionTable<'a>,
    machine: u16,
    cli_header: u32,
}

impl<'a> Image<'a> {
    fn parse<Headers: ImageNtHeaders>(file: &'a [u8]) -> Result<Self, Error> {
        let image = PeFile::<Headers>::parse(file).or(Err(Error::Corrupt("PE header")))?;
        let directory = |index| image.data_directory(index).map(|it| it.address_range());
        let (cli_header, _) =
            directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).ok_or(Error::Foreign)?;
        let sections = image.section_table();
        // The signature comes last, and is placed by its offset in the file.
        let mut pieces = (sections.iter())
            .map(|it| (it.pointer_to_raw_data.get(LE), it.size_of_raw_data.get(LE)))
            .chain(directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY));
        if pieces.any(|(start, len)| u64::from(start) + u64::from(len) > file.len() as u64) {
            return Err(Error::Truncated);
        }
        let machine = image.nt_headers().file_header().machine.get(LE);
        Ok(Self { file, sections, machine, cli_header })
    }

    /// The bytes from an address to the end of its section.
    fn at(&self, rva: u32) -> Option<&'a [u8]> {
        self.sections.pe_data_at(self.file, rva)
    }

    fn runtime_functions(&self, header: u32) -> Result<&'a [u8], Error> {
        let bad = Error::Corrupt("ReadyToRun header");
        let header = self.at(header).ok_or(bad)?;
        let field = |index| word(header, index).ok_or(bad);
        if field(0)? != SIGNATURE {
            return Err(bad);
        }
        let major = field(1)? as u16;
        if !VERSIONS.contains(&major) {
            return Err(Error::UnknownVersion(major));
        }
        if field(2)? & FLAG_COMPONENT != 0 {
            return Err(Error::Unsupported("its code is in a composite image"));
        }
        let mut table = &[][..];
        for first in (4..).step_by(3).take(field(3)? as usize) {
            match field(first)? {
                SECTION_RUNTIME_FUNCTIONS => {
                    let (rva, len) = (field(first + 1)?, field(first + 2)? as usize);
                    table = self.at(rva).and_then(|rest| rest.get(..len)).ok_or(bad)?;
                }
                SECTION_HOT_COLD_MAP => {
                    return Err(Error::Unsupported("its methods are split into hot and cold code"));
                }
                _ => {}
            }
        }
        Ok(table)
    }

    fn methods(&self, table: &[u8]) -> Result<Vec<Method<'a>>, Error> {
        let machine =
            MACHINES.iter().find(|(number, _)| SYSTEMS.contains(&(number ^ self.machine)));
        let &(_, arch) = machine.ok_or(Error::UnknownMachine(self.machine))?;
        // The start, on x64 the end, and the unwind record.
        let words = if arch == Arch::X64 { 3 } else { 2 };
        let bad = Error::Corrupt("table of runtime functions");
        let (mut methods, mut earliest, mut method_end) = (Vec::new(), 0, 0);
        for entry in table.chunks(4 * words) {
            let (rva, record) = word(entry, 0).zip(word(entry, words - 1)).ok_or(bad)?;
            if rva < core::mem::replace(&mut earliest, rva) {
                return Err(bad);
            }
            if u64::from(rva) >= method_end {
                let record = self.at(record).ok_or(bad)?;
                let gc_info = unwind_record_len(arch, record).and_then(|len| record.get(len..));
                let gc_info = gc_info.ok_or(Error::Corrupt("unwind data"))?;
                let blob = Blob::parse(arch, gc_info).map_err(|it| Error::InMethod(rva, it))?;
                method_end = u64::from(rva) + u64::from(blob.code_len());
                methods.push(Method { arch, rva, gc_info });
            }
        }
        Ok(methods)
    }
}

/// The length of an unwind record, with the address of the personality routine that ends it.
fn unwind_record_len(arch: Arch, record: &[u8]) -> Option<usize> {
    let first = word(record, 0)?;
    let words = if arch == Arch::X64 {
        1 + (first >> 16 & 0xff).div_ceil(2)
    } else {
        let (mut header, mut epilogs, mut codes) = (1, first >> 22 & 0x1f, first >> 27);
        if codes == 0 && (epilogs == 0 || arch == Arch::Riscv64) {
            let second = word(record, 1)?;
            (header, epilogs, codes) = (2, second & 0xffff, second >> 16 & 0xff);
        }
        let has_epilog_list = first >> 21 & 1 == 0;
        header + epilogs * u32::from(has_epilog_list) + codes
    };
    Some(4 * (words as usize + 1))
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}
