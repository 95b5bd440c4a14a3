//! The sections and symbols of an object.

use std::collections::{HashMap, HashSet};

use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};
use rootwise_gcinfo::section::{self, Unit};
use rootwise_ir::Symbol;

use super::relocations::{self, Against, Part};
use super::{Data, Linkage, Object, ObjectError, Section, eh_frame, mapping};
use crate::{Code, Reach, Target};

pub(super) fn write(source: &Object<'_>) -> Result<Vec<u8>, ObjectError> {
    let sizes = (source.functions.iter().map(|code| code.bytes.len()))
        .chain(source.data.iter().map(|data| data.bytes.len()));
    i32::try_from(sizes.sum::<usize>()).or(Err(ObjectError::TooLarge))?;

    let mut writer = Writer::new(source);
    source.functions.iter().try_for_each(|code| writer.place_function(code))?;
    source.data.iter().try_for_each(|data| writer.place_data(data))?;
    source.functions.iter().try_for_each(|code| writer.relocate_function(code))?;
    source.data.iter().try_for_each(|data| writer.relocate_data(data))?;
    writer.add_gc_info()?;
    writer.add_eh_frame();
    // This says that the stack need not be executable.
    writer.file.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    Ok(writer.file.write().expect("every symbol and relocation is given in ELF's own terms"))
}

struct Writer<'a> {
    source: &'a Object<'a>,
    file: write::Object<'static>,
    symbols: HashMap<&'a Symbol, Entry>,
    exported: HashSet<&'a Symbol>,
}

#[derive(Clone, Copy)]
struct Entry {
    id: SymbolId,
    is_thread_local: bool,
    /// Where it is, if the object defines it.
    place: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    section: SectionId,
    offset: u64,
}

impl Place {
    fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u64, ..self }
    }
}

/// A symbol of the file, and an addend.
type Address = (SymbolId, i64);

impl<'a> Writer<'a> {
    fn new(source: &'a Object<'a>) -> Self {
        let (architecture, e_flags) = match source.target {
            Target::X64 => (Architecture::X86_64, 0),
            Target::Arm64 => (Architecture::Aarch64, 0),
            Target::Riscv64 => {
                (Architecture::Riscv64, elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE)
            }
        };
        let mut file = write::Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        // GNU ld heeds `SHF_GNU_RETAIN` only under this ABI.
        file.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_GNU, abi_version: 0, e_flags };
        Self { source, file, symbols: HashMap::new(), exported: HashSet::new() }
    }

    fn place_function(&mut self, code: &'a Code) -> Result<(), ObjectError> {
        let refuse = |cause| ObjectError::Refused(code.symbol.clone(), cause);
        if code.arch != self.source.target.arch() {
            return Err(refuse("it was compiled for another target"));
        } else if code.unwind.is_none() {
            return Err(refuse("it was compiled without `Options::unwind`"));
        }
        let text = mapping::instructions(code).or(Err(refuse("its GC info cannot be read")))?;
        let section = self.file.section_id(write::StandardSection::Text);
        let offset = self.file.append_section_data(section, &code.bytes, Code::ALIGNMENT as u64);
        let start = Place { section, offset };
        self.add_symbol(&code.symbol, elf::STT_FUNC, Some((start, code.bytes.len())))?;

        if self.source.target != Target::X64 {
            for (offset, name) in mapping::symbols(&text, code.bytes.len()) {
                self.label(name, start.plus(offset));
            }
        }
        Ok(())
    }

    fn place_data(&mut self, data: &Data<'a>) -> Result<(), ObjectError> {
        let (section, kind) = match data.section {
            Section::ReadOnly => (write::StandardSection::ReadOnlyData, elf::STT_OBJECT),
            Section::Writable => (write::StandardSection::Data, elf::STT_OBJECT),
            Section::ThreadLocal => (write::StandardSection::Tls, elf::STT_TLS),
        };
        let section = self.file.section_id(section);
        let offset = self.file.append_section_data(section, data.bytes, 8);
        self.add_symbol(data.symbol, kind, Some((Place { section, offset }, data.bytes.len())))
    }

    fn relocate_function(&mut self, code: &'a Code) -> Result<(), ObjectError> {
        let start = self.place(&code.symbol);
        for relocation in &code.relocations {
            let (symbol, addend) = self.address(&relocation.symbol, relocation.kind.reach())?;
            let offset = relocation.offset as usize;
            let place = start.plus(offset);
            for Part { at, r_type, against } in
                relocations::parts(relocation.kind, &code.bytes[offset..])
            {
                let address = match against {
                    Against::Symbol(extra) => {
                        (symbol, addend + i64::from(relocation.addend) + extra)
                    }
                    Against::FirstPart => (self.label(".Lpcrel_hi", place), 0),
                    Against::TlsGetAddr(addend) => (self.tls_get_addr(), addend),
                };
                self.relocate(place.plus(at), r_type, address);
            }
        }
        Ok(())
    }

    fn relocate_data(&mut self, data: &Data<'a>) -> Result<(), ObjectError> {
        for (offset, symbol) in data.distances {
            if data.bytes.len().saturating_sub(*offset) < 4 || data.section == Section::ThreadLocal
            {
                let cause = "a distance must lie within the data, which no thread may copy";
                return Err(ObjectError::Refused(data.symbol.clone(), cause));
            }
            let address = self.address(symbol, Reach::Direct)?;
            self.distance(self.place(data.symbol).plus(*offset), address);
        }
        Ok(())
    }

    fn add_gc_info(&mut self) -> Result<(), ObjectError> {
        let functions = &self.source.functions;
        let names: Vec<_> =
            functions.iter().map(|code| self.name(&code.symbol).to_string()).collect();
        let entries = names.iter().zip(functions).map(|(name, code)| (&**name, &*code.gc_info));
        let unit = Unit::new(entries).ok_or(ObjectError::TooLarge)?;
        let start = self.add_table(section::NAME, &unit.bytes, section::ALIGNMENT);
        // Nothing refers to the section but its bounds, which not every linker counts.
        let sh_flags = (elf::SHF_ALLOC | elf::SHF_GNU_RETAIN).into();
        self.file.section_mut(start.section).flags = SectionFlags::Elf { sh_flags };
        self.refer_to_functions(start, &unit.distances);
        Ok(())
    }

    fn add_eh_frame(&mut self) {
        let (bytes, distances) = eh_frame::write(self.source.target, &self.source.functions);
        let start = self.add_table(".eh_frame", &bytes, 8);
        for eh_frame::Distance { field, function, offset } in distances {
            let part = self.place(&self.source.functions[function].symbol).plus(offset as usize);
            let part = self.in_section(part);
            self.distance(start.plus(field), part);
        }
    }

    fn add_table(&mut self, name: &str, bytes: &[u8], alignment: usize) -> Place {
        let section = self.file.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        Place { section, offset: self.file.append_section_data(section, bytes, alignment as u64) }
    }

    /// Fills in a table that has one distance for each function.
    fn refer_to_functions(&mut self, table: Place, distances: &[usize]) {
        for (code, &offset) in self.source.functions.iter().zip(distances) {
            let function = self.in_section(self.place(&code.symbol));
            self.distance(table.plus(offset), function);
        }
    }

    /// What a relocation names to reach a symbol. One that is not defined here becomes an import.
    fn address(&mut self, symbol: &'a Symbol, reach: Reach) -> Result<Address, ObjectError> {
        let wants_thread_local = reach == Reach::ThreadLocal;
        if !self.symbols.contains_key(symbol) {
            let kind = if wants_thread_local { elf::STT_TLS } else { elf::STT_NOTYPE };
            self.add_symbol(symbol, kind, None)?;
        }
        let Entry { id, is_thread_local, place } = self.symbols[symbol];
        if is_thread_local != wants_thread_local {
            let cause = "it is used both as a thread-local and as something else";
            return Err(ObjectError::Refused(symbol.clone(), cause));
        }
        let is_direct = matches!(reach, Reach::Direct | Reach::Call);
        Ok(match place.filter(|_| is_direct && !self.file.symbol(id).is_local()) {
            Some(place) => self.in_section(place),
            None => (id, 0),
        })
    }

    /// A place, by a symbol that no other definition can replace.
    fn in_section(&mut self, place: Place) -> Address {
        (self.file.section_symbol(place.section), place.offset as i64)
    }

    fn name(&self, symbol: &'a Symbol) -> &'a Symbol {
        self.source.links.get(symbol).map_or(symbol, |(name, _)| name)
    }

    fn place(&self, symbol: &Symbol) -> Place {
        self.symbols[symbol].place.expect("functions and data are placed first")
    }

    fn add_symbol(
        &mut self,
        symbol: &'a Symbol,
        kind: u8,
        definition: Option<(Place, usize)>,
    ) -> Result<(), ObjectError> {
        let (name, linkage) = match (self.source.links.get(symbol), definition) {
            (Some((name, linkage)), _) => (name, *linkage),
            (None, Some(_)) => (symbol, Linkage::Local),
            (None, None) => (symbol, Linkage::Hidden),
        };
        let (text, is_local) = (name.as_str(), linkage == Linkage::Local);
        let refuse = |cause| Err(ObjectError::Refused(symbol.clone(), cause));
        if text.contains('\0') {
            return refuse("a name in an object cannot hold a NUL");
        } else if !is_local && (text.is_empty() || text.contains('@')) {
            return refuse("a name that the linker resolves cannot be empty or hold an `@`");
        } else if is_local && definition.is_none() {
            return refuse("it is local, but the object does not define it");
        } else if self.symbols.contains_key(symbol) {
            return Err(ObjectError::Duplicate(symbol.clone()));
        } else if !is_local && definition.is_some() && !self.exported.insert(name) {
            return Err(ObjectError::Duplicate(name.clone()));
        }
        let is_ambiguous =
            is_local && self.source.target != Target::X64 && mapping::is_reserved(text);
        let escape = if is_ambiguous { "\\" } else { "" };
        let id = self.raw_symbol(&format!("{escape}{text}"), linkage, kind, definition);
        let place = definition.map(|(place, _)| place);
        self.symbols.insert(symbol, Entry { id, is_thread_local: kind == elf::STT_TLS, place });
        Ok(())
    }

    fn label(&mut self, name: &str, place: Place) -> SymbolId {
        self.raw_symbol(name, Linkage::Local, elf::STT_NOTYPE, Some((place, 0)))
    }

    /// The C library's, whatever the object itself has under that name.
    fn tls_get_addr(&mut self) -> SymbolId {
        const NAME: &str = "__tls_get_addr";
        let known = self.file.symbol_id(NAME.as_bytes());
        known
            .filter(|&id| !self.file.symbol(id).is_local())
            .unwrap_or_else(|| self.raw_symbol(NAME, Linkage::Public, elf::STT_NOTYPE, None))
    }

    fn raw_symbol(
        &mut self,
        name: &str,
        linkage: Linkage,
        kind: u8,
        definition: Option<(Place, usize)>,
    ) -> SymbolId {
        let (scope, binding, st_other) = match linkage {
            Linkage::Local => (SymbolScope::Compilation, elf::STB_LOCAL, elf::STV_DEFAULT),
            Linkage::Hidden => (SymbolScope::Linkage, elf::STB_GLOBAL, elf::STV_HIDDEN),
            Linkage::Public => (SymbolScope::Dynamic, elf::STB_GLOBAL, elf::STV_DEFAULT),
            Linkage::Weak => (SymbolScope::Dynamic, elf::STB_WEAK, elf::STV_DEFAULT),
        };
        let (section, value, size) = match definition {
            Some((place, size)) => (SymbolSection::Section(place.section), place.offset, size),
            None => (SymbolSection::Undefined, 0, 0),
        };
        self.file.add_symbol(write::Symbol {
            name: name.into(),
            value,
            size: size as u64,
            // The flags have the last word.
            kind: SymbolKind::Data,
            scope,
            weak: linkage == Linkage::Weak,
            section,
            flags: SymbolFlags::Elf { st_info: binding << 4 | kind, st_other },
        })
    }

    fn distance(&mut self, place: Place, address: Address) {
        self.relocate(place, relocations::distance(self.source.target), address);
    }

    fn relocate(&mut self, Place { section, offset }: Place, r_type: u32, address: Address) {
        let ((symbol, addend), flags) = (address, RelocationFlags::Elf { r_type });
        let relocation = write::Relocation { offset, symbol, addend, flags };
        self.file.add_relocation(section, relocation).expect("it is in ELF's own terms");
    }
}
