//! What a debugger needs of a function that is already in memory: an ELF file with its name, its
//! addresses and how to unwind it, but none of its bytes.

use gimli::write::{Address, DebugFrame, EndianVec};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::eh_frame;
use crate::{Code, Target};

pub(crate) fn symbol_file(target: Target, code: &Code, address: u64) -> Vec<u8> {
    let frames = code.unwind.as_ref().map(|_| debug_frame(target, code, address));
    let (frames, name) = (frames.unwrap_or_default(), code.symbol.to_string());
    let (e_machine, e_flags) = match target {
        Target::X64 => (elf::EM_X86_64, 0),
        Target::Arm64 => (elf::EM_AARCH64, 0),
        Target::Riscv64 => (elf::EM_RISCV, elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE),
    };

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let [text_name, frames_name] =
        [&b".text"[..], b".debug_frame"].map(|it| writer.add_section_name(it));
    let [text, _] = [(); 2].map(|()| writer.reserve_section_index());
    let name = writer.add_string(name.as_bytes());
    writer.reserve_symbol_index(Some(text));
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    let frames_offset = writer.reserve(frames.len(), 8);
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let header = FileHeader {
        os_abi: 0,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine,
        e_entry: 0,
        e_flags,
    };
    writer.write_file_header(&header).expect("the file is small");
    writer.write_align(8);
    writer.write(&frames);
    writer.write_null_symbol();
    writer.write_symbol(&Sym {
        name: Some(name),
        section: Some(text),
        st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
        st_other: elf::STV_DEFAULT,
        st_shndx: 0,
        st_value: address,
        st_size: code.bytes.len() as u64,
    });
    writer.write_strtab();
    writer.write_shstrtab();

    let frames_header = SectionHeader {
        name: Some(frames_name),
        sh_type: elf::SHT_PROGBITS,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: frames_offset as u64,
        sh_size: frames.len() as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 8,
        sh_entsize: 0,
    };
    writer.write_null_section_header();
    writer.write_section_header(&SectionHeader {
        name: Some(text_name),
        sh_type: elf::SHT_NOBITS,
        sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into(),
        sh_addr: address,
        sh_size: code.bytes.len() as u64,
        ..frames_header
    });
    writer.write_section_header(&frames_header);
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}

fn debug_frame(target: Target, code: &Code, address: u64) -> Vec<u8> {
    let address = |_, offset| Address::Constant(address + u64::from(offset));
    let mut section = DebugFrame(EndianVec::new(gimli::LittleEndian));
    let table = eh_frame::table(target, &[code], gimli::DW_EH_PE_absptr, address);
    table.write_debug_frame(&mut section).expect("frames are made of words");
    section.0.into_vec()
}
