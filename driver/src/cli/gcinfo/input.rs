//! Finding the GC info that the command line names.

use std::error::Error;
use std::fs;
use std::path::Path;

use object::{Object, ObjectKind, ObjectSection};
use rootwise::Target;
use rootwise::gcinfo::coreclr::image;
use rootwise::gcinfo::{GcInfo, section};

use super::{Arguments, Format, Item};
use crate::exit::Exit;
use crate::source::shown;

type Cause = Box<dyn Error>;

/// Visits each function. A file is read through before any of its functions is visited.
pub(super) fn for_each(
    arguments: &Arguments,
    mut visit: impl FnMut(&Item<'_>) -> Result<(), Exit>,
) -> Result<(), Exit> {
    if let Some(digits) = &arguments.hex {
        let refuse = |cause: Cause| Exit::bad_input(format!("cannot read --hex: {cause}"));
        let digits: String =
            digits.split_whitespace().map(|it| it.trim_start_matches("0x")).collect();
        let bytes = &hex::decode(digits).map_err(|cause| refuse(cause.into()))?;
        let arch = arguments.target.unwrap_or(Target::X64).arch();
        let coreclr = (arguments.format == Some(Format::Coreclr)).then_some(arch);
        let item = Item { file: None, name: None, address: None, coreclr, bytes };
        check_expected(arguments, &item).map_err(refuse)?;
        visit(&item)?;
    }
    for path in &arguments.files {
        let name = path.display().to_string();
        let refuse = |cause| Exit::bad_input(format!("cannot read {}: {cause}", shown(path)));
        let bytes = read(path).map_err(refuse)?;
        let items = items(&name, &bytes).map_err(refuse)?;
        items.iter().try_for_each(|item| check_expected(arguments, item)).map_err(refuse)?;
        items.iter().try_for_each(&mut visit)?;
    }
    Ok(())
}

/// A device might never end.
fn read(path: &Path) -> Result<Vec<u8>, Cause> {
    if fs::metadata(path)?.is_file() { Ok(fs::read(path)?) } else { Err("it is no file".into()) }
}

fn items<'a>(file: &'a str, bytes: &'a [u8]) -> Result<Vec<Item<'a>>, Cause> {
    let file = Some(file);
    if bytes.starts_with(b"MZ") {
        let item = |method: image::Method<'a>| {
            let (address, coreclr) = (Some(method.rva.into()), Some(method.arch));
            Item { file, name: None, address, coreclr, bytes: method.gc_info }
        };
        return Ok(image::methods(bytes)?.into_iter().map(item).collect());
    }
    if !bytes.starts_with(&object::elf::ELFMAG) {
        return Err("it is neither an ELF file nor a .NET assembly".into());
    }
    let damaged = |cause| format!("it is damaged or cut short ({cause})");
    let elf = object::File::parse(bytes).map_err(damaged)?;
    let found = elf.section_by_name(section::NAME);
    let found = found.ok_or_else(|| format!("it has no section `{}`", section::NAME))?;
    let is_linked = elf.kind() != ObjectKind::Relocatable;
    let item = |function: section::Function<'a>| {
        let (name, address) = (Some(function.name), is_linked.then_some(function.address));
        Item { file, name, address, coreclr: None, bytes: function.gc_info }
    };
    let functions = section::functions(found.data().map_err(damaged)?, found.address());
    Ok(functions.map(|function| function.map(item)).collect::<Result<_, _>>()?)
}

/// Refuses input that contradicts `--format` or `--target`.
fn check_expected(arguments: &Arguments, item: &Item<'_>) -> Result<(), Cause> {
    let format = if item.coreclr.is_some() { Format::Coreclr } else { Format::Rootwise };
    if arguments.format.is_some_and(|expected| expected != format) {
        return Err("its GC info is not in the format that --format names".into());
    }
    let arch = item.coreclr.or_else(|| GcInfo::parse(item.bytes).ok().map(|info| info.arch()));
    match arguments.target.zip(arch) {
        Some((target, arch)) if target.arch() != arch => {
            Err(format!("it is not for {target}").into())
        }
        _ => Ok(()),
    }
}
