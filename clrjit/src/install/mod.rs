//! From compiled code to what the runtime takes: its GC info, unwind data, clauses and addresses.

mod clauses;
mod unwind;

use rootwise::gcinfo::coreclr::{self, ContextKind, GenericsContext, Header};
use rootwise::gcinfo::facts::Facts;
use rootwise::gcinfo::{Encoder, GcMap};
use rootwise::verify::Verifier;
use rootwise::{Code, Reach, Relocation};

use crate::host::Compilation;
use crate::outcome::{Result, decline, failed};
use crate::runtime::{
    BodyFlags, Helper, Installed, Location, MethodInfo, Named, Package, Patch, Runtime,
};

/// Keeps its buffers between methods.
#[derive(Default)]
pub(crate) struct Installer {
    package: Package,
    encoder: coreclr::Encoder,
    verifier: Verifier,
}

impl Installer {
    pub(crate) fn install(
        &mut self,
        host: &Compilation<'_>,
        info: &MethodInfo,
        code: &Code,
    ) -> Result<Installed> {
        let (map, package) = (code.gc_map.as_deref().expect("it is asked for"), &mut self.package);
        unwind::describe(code, map, &mut package.parts)?;
        clauses::describe(map, &mut package.clauses);
        package.gc_info.clear();
        self.encoder.encode(map, &header(info, code, map), &mut package.gc_info).map_err(failed)?;
        if let Some(facts) = &code.facts {
            verify(&mut self.verifier, code, facts, map, &package.gc_info)?;
        }
        link(host.runtime, code, package)?;
        host.runtime.install(package)
    }
}

/// The only exposed slot is the one for the generic context.
fn header(info: &MethodInfo, code: &Code, map: &GcMap) -> Header {
    let mut header = Header::default();
    if let (Some(offset), Some(pointer)) = (code.exposed_slots.first(), map.frame.frame_pointer) {
        let kind = match info.flags {
            flags if flags.has(BodyFlags::CONTEXT_IS_METHOD) => ContextKind::MethodDesc,
            flags if flags.has(BodyFlags::CONTEXT_IS_CLASS) => ContextKind::MethodTable,
            _ => ContextKind::This,
        };
        header.generics_context =
            Some(GenericsContext { kind, offset: offset + pointer.to_caller_sp });
        // Wherever a thread can stop, the slot has the context or else null, which the runtime skips.
        header.prolog_size = 1;
    }
    header
}

/// Proves the very bytes that the runtime's collector will read.
fn verify(
    verifier: &mut Verifier,
    code: &Code,
    facts: &Facts,
    shape: &GcMap,
    blob: &[u8],
) -> Result<()> {
    let seen =
        coreclr::decode(code.arch, blob).map_err(failed)?.in_shape_of(shape).map_err(failed)?;
    let mut gc_info = Vec::new();
    Encoder::new().encode(&seen, &mut gc_info).map_err(failed)?;
    match verifier.verify(&code.bytes, &gc_info, facts).map_err(failed)?.first() {
        Some(hole) => Err(failed(format!("in the runtime's GC info: {hole}"))),
        None => Ok(()),
    }
}

/// Puts after the code the words that it reads, and lists what only the runtime can fill in.
fn link(runtime: Runtime<'_>, code: &Code, package: &mut Package) -> Result<()> {
    let Package { bytes, patches, .. } = package;
    bytes.clone_from(&code.bytes);
    patches.clear();
    let mut holders = hashbrown::HashMap::new();
    for &Relocation { offset, kind, ref symbol, addend } in &code.relocations {
        let target = match (Named::of(symbol), kind.reach()) {
            (Named::Holder(word), Reach::Direct) | (Named::Data(word), Reach::Cell) => {
                let holder = *holders.entry(word).or_insert_with(|| {
                    bytes.resize(bytes.len().next_multiple_of(8), 0);
                    bytes.extend(word.to_le_bytes());
                    bytes.len() as u64 - 8
                });
                let holder = holder.wrapping_add_signed(addend.into());
                kind.apply(&mut bytes[offset as usize..], offset.into(), holder)
                    .expect("it is near");
                continue;
            }
            (Named::Data(address), Reach::Direct) => Location::At(address),
            (Named::Method(method, _), Reach::Call) => runtime.entry_point(method)?,
            // The optimiser leaves this trap where it finds a slot misused. No front end of CIL can
            // promise that such a place is never reached.
            (Named::Helper(Helper::FAIL_FAST), _) => {
                return decline(
                    "a pointer that leaves its local, or takes a reference for a number",
                );
            }
            (Named::Helper(helper), Reach::Call) => runtime.fixed_helper(helper)?,
            (named, reach) => {
                return Err(failed(format!("{named:?} cannot be reached as {reach:?}")));
            }
        };
        // Another thread may have changed the runtime's mind.
        let Location::At(address) = target else {
            return decline("a callee that has moved behind a cell");
        };
        patches.push(Patch { offset, target: address.wrapping_add_signed(i64::from(addend) + 4) });
    }
    Ok(())
}
