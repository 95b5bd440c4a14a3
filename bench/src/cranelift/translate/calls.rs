//! Signatures and calls.

use cranelift_codegen::ir::{
    self as clif, AbiParam, ExtFuncData, ExternalName, InstBuilder, UserExternalName,
};
use cranelift_codegen::isa::CallConv;
use rootwise::ir::{Call, Clobbers, Convention, Signature, Symbol, Type, Value};

use super::values::{parts, word_type};
use super::{Translator, Unsupported};

/// Fixed registers are dropped, since Cranelift has none. C functions take a byref as an address.
fn signature(ours: &Signature) -> Result<clif::Signature, Unsupported> {
    let preserves_all = matches!(&ours.clobbers, Clobbers::Only(some) if some.is_empty());
    let mut theirs = clif::Signature::new(match ours.convention {
        // `preserve_all` allows no results.
        _ if preserves_all && ours.results.is_empty() => CallConv::PreserveAll,
        Convention::Rootwise => CallConv::Tail,
        Convention::C => CallConv::SystemV,
    });
    theirs.returns = ours.result_types().flat_map(parts).map(AbiParam::new).collect();
    theirs.params = match ours.convention {
        Convention::Rootwise => ours.param_types().flat_map(parts).map(AbiParam::new).collect(),
        Convention::C if ours.result_types().any(|ty| ty == Type::Byref) => {
            return Err(Unsupported::ByrefFromC);
        }
        Convention::C => ours.param_types().map(word_type).map(AbiParam::new).collect(),
    };
    Ok(theirs)
}

pub(super) fn own_signature(ours: &Signature) -> Result<clif::Signature, Unsupported> {
    if ours.convention == Convention::C && ours.param_types().any(|ty| ty == Type::Byref) {
        return Err(Unsupported::ByrefFromC);
    }
    signature(ours)
}

impl<'a> Translator<'a, '_> {
    /// Makes a call, and gives the parts of its results.
    pub(super) fn call(&mut self, call: Call) -> Result<Vec<clif::Value>, Unsupported> {
        let source = self.source;
        let (ours, args) = (&source[call.signature], source.list(call.args));
        if !self.signatures.contains_key(&call.signature) {
            self.signatures.insert(call.signature, self.b.import_signature(signature(ours)?));
        }
        let signature = self.signatures[&call.signature];
        let args = match ours.convention {
            Convention::Rootwise => self.parts_of(args),
            Convention::C => args.iter().map(|&arg| self.word(arg)).collect(),
        };
        let inst = if let Some(symbol) = source.symbol_of(call.target) {
            let name = self.name(symbol);
            let data = ExtFuncData { name, signature, colocated: true, patchable: false };
            let import = || self.b.import_function(data);
            let callee = *self.callees.entry((symbol, call.signature)).or_insert_with(import);
            self.b.ins().call(callee, &args)
        } else {
            let target = self.word(call.target);
            self.b.ins().call_indirect(signature, target, &args)
        };
        self.constants.clear();
        Ok(self.b.inst_results(inst).to_vec())
    }

    pub(super) fn call_if(&mut self, condition: Value, call: Call) -> Result<(), Unsupported> {
        let [rare, done] = [(); 2].map(|()| self.b.create_block());
        self.b.set_cold_block(rare);
        let condition = self.condition(condition);
        self.b.ins().brif(condition, rare, &[], done, &[]);
        self.enter(rare);
        self.call(call)?;
        self.b.ins().jump(done, &[]);
        self.enter(done);
        Ok(())
    }

    pub(super) fn name(&mut self, symbol: &'a Symbol) -> ExternalName {
        let next = UserExternalName::new(0, self.names.len() as u32);
        let declare = || ExternalName::user(self.b.func.declare_imported_user_function(next));
        self.names.entry(symbol).or_insert_with(declare).clone()
    }
}
