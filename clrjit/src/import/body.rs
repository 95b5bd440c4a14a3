//! A method's CIL, decoded, with the types of its arguments and variables.

use std::borrow::Cow;
use std::rc::Rc;

use rootwise::ir::Type;

use crate::cil::{self, Instruction, Mentions, Op, Regions};
use crate::host::Compilation;
use crate::outcome::Result;
use crate::runtime::{BodyFlags, Class, ClassFlags, Context, Method, MethodInfo, Module};
use crate::types::{Prototype, Ty};

/// The most bytes of CIL in an accessor, and in one that makes more than one call.
const ACCESSOR_BYTES: usize = 32;
const TRIVIAL_BYTES: usize = 16;

pub(crate) struct Body {
    pub(super) method: Method,
    pub(super) module: Module,
    pub(super) context: Context,
    pub(super) flags: BodyFlags,
    pub(super) cil_bytes: usize,
    pub(super) code: Vec<Instruction>,
    pub(super) regions: Regions,
    pub(super) this: Option<Type>,
    pub(super) prototype: Rc<Prototype>,
    /// The type of each variable, and whether it is pinned.
    pub(super) variables: Vec<(Ty, bool)>,
    pub(super) mentions: Vec<Mentions>,
    /// Whatever else has this scope gives a token the same meaning.
    pub(super) scope: Scope,
}

/// A token's meaning depends on its method only if that is generic, or has CIL that the runtime wrote,
/// with tokens of its own. Otherwise the class settles what it may use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Class(Class),
    Method(Method, Context),
}

impl Body {
    /// That of the method that the runtime has offered.
    pub(crate) fn of_root(host: &Compilation<'_>, info: &MethodInfo) -> Result<Self> {
        Self::new(host, info, Context::OF_ROOT, Rc::new(host.types.prototype(&info.signature)?))
    }

    pub(crate) fn new(
        host: &Compilation<'_>,
        info: &MethodInfo,
        context: Context,
        prototype: Rc<Prototype>,
    ) -> Result<Self> {
        let &MethodInfo { method, module, flags, .. } = info;
        let (runtime, cil_bytes) = (host.runtime, info.cil().len());
        let code = cil::decode(info.cil())?;
        let class = runtime.class_of(method)?;
        let this = match prototype.has_this() {
            true if runtime.class_flags(class)?.has(ClassFlags::VALUE_TYPE) => Some(Type::Byref),
            true => Some(Type::Ref),
            false => None,
        };
        let scope = match (info.signature.class_arguments(), info.signature.method_arguments()) {
            ([], []) if !module.is_dynamic() => Scope::Class(class),
            _ => Scope::Method(method, context),
        };
        let variable = |(kind, is_pinned): (_, bool)| {
            let ty = host.types.of_kind(kind)?;
            let is_pinned = is_pinned && ty.has_pointers();
            Ok((ty, is_pinned))
        };
        let variables: Vec<_> =
            runtime.kinds(&info.locals).map(|it| variable(it?)).collect::<Result<_>>()?;
        let mentions = cil::mentions(&code, prototype.arguments(), variables.len());
        let regions = Regions::new(&runtime.clauses(info)?);
        Ok(Self {
            method,
            module,
            context,
            flags,
            cil_bytes,
            code,
            regions,
            this,
            prototype,
            variables,
            mentions,
            scope,
        })
    }

    /// With that of `this` first, if it has one.
    pub(super) fn argument_types(&self) -> impl Iterator<Item = Cow<'_, Ty>> {
        let this = self.this.map(|ty| Cow::Owned(Ty::Scalar(ty.into())));
        this.into_iter().chain(self.prototype.params.iter().map(|it| Cow::Borrowed(&it.ty)))
    }

    /// Whether it is short, and runs straight from its first instruction to its last.
    pub(crate) fn may_be_accessor(cil: &[u8]) -> bool {
        if cil.len() > ACCESSOR_BYTES {
            return false;
        }
        let code = cil::decode(cil).unwrap_or_default();
        let Some((Instruction { op: Op::Return, .. }, rest)) = code.split_last() else {
            return false;
        };
        rest.iter().all(|it| !it.op.ends_block() && !matches!(it.op, Op::ReserveStack))
            && (cil.len() <= TRIVIAL_BYTES || rest.iter().filter(|it| it.op.calls()).count() <= 1)
    }

    /// Whether any slot that it needs is likely to become variables.
    pub(super) fn has_light_locals(&self) -> bool {
        let mut params = self.prototype.params.iter().zip(&self.mentions[self.this.iter().len()..]);
        self.variables.iter().all(|(ty, is_pinned)| ty.is_small() && !is_pinned)
            && params.all(|(param, own)| param.ty.is_small() || own.is_only_read())
    }
}
