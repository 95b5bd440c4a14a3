//! Signatures and calls.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self as clif, AbiParam, ExtFuncData, ExternalName, InstBuilder, UserExternalName,
};
use cranelift_codegen::isa::CallConv;
use rootwise::ir::{Call, Clobbers, Convention, Signature, Symbol, Value};

use super::Translator;
use super::regions::Region;
use super::values::word_type;

fn preserves_all(ours: &Signature) -> bool {
    matches!(&ours.clobbers, Clobbers::Only(some) if some.is_empty())
}

/// Whether it is that of an allocation routine. Those preserve every register too, but
/// `preserve_all` allows no results. So they first take an address to store theirs at.
fn has_result_in_memory(ours: &Signature) -> bool {
    preserves_all(ours) && !ours.results.is_empty()
}

/// Fixed registers are dropped, since Cranelift has none.
pub(super) fn signature(ours: &Signature) -> clif::Signature {
    let mut theirs = clif::Signature::new(match ours.convention {
        _ if preserves_all(ours) => CallConv::PreserveAll,
        Convention::Rootwise => CallConv::Tail,
        _ => CallConv::SystemV,
    });
    theirs.params = ours.param_types().map(word_type).map(AbiParam::new).collect();
    if has_result_in_memory(ours) {
        theirs.params.insert(0, AbiParam::new(I64));
    } else {
        theirs.returns = ours.result_types().map(word_type).map(AbiParam::new).collect();
    }
    theirs
}

enum Callee {
    Direct(clif::FuncRef),
    Indirect(clif::SigRef, clif::Value),
}

impl<'a> Translator<'a, '_> {
    /// Makes a call, and gives its results.
    pub(super) fn call(&mut self, call: Call) -> Vec<clif::Value> {
        let mut args = self.words(self.source.list(call.args));
        let result_slot = has_result_in_memory(&self.source[call.signature])
            .then(|| *self.result_slot.get_or_insert_with(|| super::new_slot(self.b, 8)));
        if let Some(slot) = result_slot {
            args.insert(0, self.b.ins().stack_addr(I64, slot, 0));
        }
        let inst = match self.callee(call) {
            Callee::Direct(callee) => self.b.ins().call(callee, &args),
            Callee::Indirect(signature, at) => self.b.ins().call_indirect(signature, at, &args),
        };
        self.constants.clear();
        if result_slot.is_none() {
            return self.b.inst_results(inst).to_vec();
        }
        let flags = self.flags(Region::Allocation);
        vec![self.b.ins().load(I64, flags, args[0], 0)]
    }

    pub(super) fn tail_call(&mut self, call: Call) {
        let args = self.words(self.source.list(call.args));
        match self.callee(call) {
            Callee::Direct(callee) => self.b.ins().return_call(callee, &args),
            Callee::Indirect(signature, at) => {
                self.b.ins().return_call_indirect(signature, at, &args)
            }
        };
    }

    pub(super) fn call_if(&mut self, condition: Value, call: Call) {
        let [rare, done] = [(); 2].map(|()| self.b.create_block());
        self.b.set_cold_block(rare);
        let condition = self.condition(condition);
        self.b.ins().brif(condition, rare, &[], done, &[]);
        self.enter(rare);
        self.call(call);
        self.b.ins().jump(done, &[]);
        self.enter(done);
    }

    fn callee(&mut self, call: Call) -> Callee {
        let source = self.source;
        let import = || self.b.import_signature(signature(&source[call.signature]));
        let signature = *self.signatures.entry(call.signature).or_insert_with(import);
        let Some(symbol) = source.symbol_of(call.target) else {
            return Callee::Indirect(signature, self.word(call.target));
        };
        let name = self.name(symbol);
        let data = ExtFuncData { name, signature, colocated: true, patchable: false };
        let import = || self.b.import_function(data);
        Callee::Direct(*self.callees.entry((symbol, call.signature)).or_insert_with(import))
    }

    pub(super) fn name(&mut self, symbol: &'a Symbol) -> ExternalName {
        let next = UserExternalName::new(0, self.names.len() as u32);
        let declare = || self.b.func.declare_imported_user_function(next);
        ExternalName::user(*self.names.entry(symbol).or_insert_with(declare))
    }
}
