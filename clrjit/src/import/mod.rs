//! From a method's CIL to a function of the IR.
//!
//! Blocks are imported as they are reached, each once, so what a known condition rules out is never
//! looked at. The evaluation stack exists only here: it holds [`Item`]s, most of which are SSA values.
//! Locals are the builder's variables, or slots if they are structs or have their address taken.
//!
//! Nothing here mentions a root. An object is a `ref` and a managed pointer a `byref`; a native
//! pointer is an `i64`, which becomes a `byref` to be followed.

mod arithmetic;
mod arrays;
mod boxes;
mod calls;
mod fields;
mod flow;
mod generics;
mod intrinsics;
mod locals;
mod memory;
mod objects;
mod stack;

use rootwise::ir::{Block, Builder, Function, Symbol, Type, Value};

use self::flow::Flow;
use self::locals::Locals;
use self::stack::{Item, Temporaries};
use crate::cil::{self, Instruction, Op, Regions};
use crate::host::{self, Compilation};
use crate::outcome::{Refusal, Result, decline, invalid};
use crate::runtime::{
    ClassFlags, Context, Helper, MethodFlags, MethodInfo, Resolved, Runtime, Token, TokenUse,
};
use crate::types::{Prototype, Ty};

/// Imports the method that the runtime has offered, or else one to be inlined in this context.
pub(crate) fn method(
    host: &Compilation<'_>,
    name: Symbol,
    info: &MethodInfo,
    context: Context,
) -> Result<Function> {
    let runtime = host.runtime;
    if context == Context::OF_ROOT
        && runtime.method_flags(info.method)?.has(MethodFlags::SYNCHRONIZED)
    {
        return decline("a synchronized method");
    }
    let (code, prototype) = (cil::decode(info.cil())?, host.types.prototype(&info.signature)?);
    let regions = Regions::new(&runtime.clauses(info)?);
    let is_of_value_type =
        || Ok(runtime.class_flags(runtime.class_of(info.method)?)?.has(ClassFlags::VALUE_TYPE));
    let this = (prototype.has_this.then(is_of_value_type).transpose()?)
        .map(|is_of_value_type| if is_of_value_type { Type::Byref } else { Type::Ref });

    let mut flow = Flow::default();
    loop {
        let b = Builder::new(name.clone(), prototype.signature(this, []));
        let mut importer = Importer {
            host,
            runtime,
            info,
            context,
            code: &code,
            regions: &regions,
            prototype: &prototype,
            current: b.entry(),
            b,
            next: 0,
            stack: Vec::new(),
            locals: Locals::default(),
            temporaries: Temporaries::default(),
            uses_context: false,
            flow,
        };
        importer.body(this)?;
        match importer.flow.again() {
            Some(wiser) => flow = wiser,
            None => return importer.b.finish().map_err(|error| beyond_the_ir(&error)),
        }
    }
}

fn beyond_the_ir(error: &rootwise::ir::Error) -> Refusal {
    Refusal::Declined(format!("the IR forbids it: {}", error.cause()).into())
}

struct Importer<'a> {
    host: &'a Compilation<'a>,
    runtime: Runtime<'a>,
    info: &'a MethodInfo,
    context: Context,
    code: &'a [Instruction],
    regions: &'a Regions,
    prototype: &'a Prototype,
    b: Builder,
    current: Block,
    /// The index of the instruction after the one that is being imported.
    next: usize,
    stack: Vec<Item>,
    locals: Locals,
    temporaries: Temporaries,
    uses_context: bool,
    flow: Flow,
}

impl Importer<'_> {
    fn body(&mut self, this: Option<Type>) -> Result<()> {
        self.declare_locals(this)?;
        self.find_blocks()?;
        // The entry is ended last, when it is known whether the generic context is used.
        let start = self.b.block();
        self.switch_to(start);
        self.initialize_own_class()?;
        let first = self.edge(0)?;
        self.b.jump(first);

        while let Some(first) = self.start_next_block() {
            self.next = first;
            while !self.b.is_ended() {
                let instruction =
                    self.code.get(self.next).ok_or_else(|| invalid("it runs past its end"))?;
                if self.next > first && self.flow.starts_block(self.next) {
                    self.jump(instruction.offset)?;
                } else {
                    self.next += 1;
                    self.temporaries.start_instruction();
                    self.instruction(instruction)?;
                }
                self.b.error().map_or(Ok(()), |error| Err(beyond_the_ir(error)))?;
            }
        }
        self.switch_to(self.b.entry());
        self.expose_context();
        self.b.jump(start);
        Ok(())
    }

    fn instruction(&mut self, &Instruction { ref op, prefixes, .. }: &Instruction) -> Result<()> {
        match *op {
            Op::Nothing => Ok(()),
            Op::Duplicate => self.push(self.stack.last().ok_or_else(stack::underflow)?.clone()),
            Op::Pop => self.stack.pop().map(drop).ok_or_else(stack::underflow),
            Op::Null => self.push_with(|b| b.zero(Type::Ref)),
            Op::I32(value) => self.push(Item::Int(Type::I32, value.into())),
            Op::I64(value) => self.push(Item::Int(Type::I64, value)),
            Op::F32(value) => self.push_with(|b| b.f32(value)),
            Op::F64(value) => self.push_with(|b| b.f64(value)),
            Op::String(token) => self.push_object(self.runtime.string(self.info.module, token)?),
            Op::Handle(token) => self.load_handle(token),
            Op::SizeOf(token) => {
                self.push(Item::Int(Type::I32, self.type_of(token)?.bytes().into()))
            }

            Op::Local(action, local) => self.local(action, local),
            Op::Field(action, token) => self.field(action, token, false, prefixes.is_volatile),
            Op::StaticField(action, token) => self.field(action, token, true, prefixes.is_volatile),
            Op::Element(action, ty) => self.element(action, ty, prefixes.is_read_only),
            Op::Length => self.length(),
            Op::LoadIndirect(ty) => self.load_indirect(&self.named(ty)?, prefixes.is_volatile),
            Op::StoreIndirect(ty) => self.store_indirect(&self.named(ty)?, prefixes.is_volatile),
            Op::CopyObject(token) => {
                let ty = self.type_of(token)?;
                self.load_indirect(&ty, false).and_then(|()| self.store_indirect(&ty, false))
            }
            Op::ClearObject(token) => self.clear_indirect(&self.type_of(token)?),
            Op::CopyBytes => self.on_bytes(Helper::COPY_MEMORY, Type::Byref),
            Op::FillBytes => self.on_bytes(Helper::FILL_MEMORY, Type::I32),
            Op::ReserveStack => self.reserve_stack(),

            Op::Arithmetic(op) => self.arithmetic(op),
            Op::Negate => self.unary(rootwise::ir::Unary::Neg),
            Op::Not => self.unary(rootwise::ir::Unary::Not),
            Op::Compare(comparison) => self.compare(comparison).and_then(|holds| self.push(holds)),
            Op::Convert(conversion) => self.convert(conversion),
            Op::CheckFinite => self.check_finite(),

            Op::Call(token) => self.call(token, false, prefixes),
            Op::VirtualCall(token) => self.call(token, true, prefixes),
            Op::IndirectCall(token) => self.call_indirect(token),
            Op::MethodAddress(token) => self.method_address(token, prefixes.constraint),
            Op::VirtualAddress(token) => self.virtual_address(token),
            Op::New(token) => self.new_object(token),
            Op::NewArray(token) => self.new_array(token),
            Op::Box(token) => self.box_value(token),
            Op::UnboxAddress(token) => self.unbox_address(token),
            Op::Unbox(token) => self.unbox(token),
            Op::Cast(token) => self.cast(&self.resolve_class(token, TokenUse::CAST)?, true),
            Op::IsInstance(token) => self.cast(&self.resolve_class(token, TokenUse::CAST)?, false),

            Op::Jump(target) => self.jump(target),
            Op::JumpIf(sense, target) => {
                self.truth().and_then(|holds| self.branch(holds, sense, target))
            }
            Op::JumpIfCompares(comparison, target) => {
                self.compare(comparison).and_then(|holds| self.branch(holds, true, target))
            }
            Op::Switch(ref targets) => self.switch(targets),
            Op::Return => self.ret(),
            Op::Leave(target) => self.leave(target),
            Op::EndFinally => self.end(Builder::end_finally),
            Op::EndFilter => {
                self.pop_as(Type::I32).and_then(|accepts| self.end(|b| b.end_filter(accepts)))
            }
            Op::Throw => self.pop_as(Type::Ref).and_then(|thrown| self.end(|b| b.throw(thrown))),
            Op::Rethrow => self.end(Builder::rethrow),

            Op::Unsupported(what) => decline(what),
        }
    }

    fn is_root(&self) -> bool {
        self.context == Context::OF_ROOT
    }

    fn optimises(&self) -> bool {
        self.host.opt != rootwise::Opt::Min
    }

    /// What comes next, unless something else leads there too.
    fn peek(&self) -> Option<&Op> {
        self.code.get(self.next).filter(|_| !self.flow.starts_block(self.next)).map(|next| &next.op)
    }

    fn resolve(&self, token: Token, purpose: TokenUse) -> Result<Resolved> {
        self.runtime.resolve(self.info.module, self.context, token, purpose)
    }

    /// Resolves a class that the method must be allowed to use.
    fn resolve_class(&self, token: Token, purpose: TokenUse) -> Result<Resolved> {
        let class = self.resolve(token, purpose)?;
        self.runtime.check_access(&class, self.info.method).map(|()| class)
    }

    fn type_of(&self, token: Token) -> Result<Ty> {
        self.host.types.of_class(self.resolve(token, TokenUse::CLASS)?.class())
    }

    fn named(&self, name: cil::TypeName) -> Result<Ty> {
        match name {
            cil::TypeName::Scalar(storage) => Ok(Ty::Scalar(storage)),
            cil::TypeName::Token(token) => self.type_of(token),
        }
    }

    /// Calls a helper that gives a value.
    fn ask(&mut self, helper: Helper, args: &[Value], result: Type) -> Value {
        self.call_helper(helper, args, Some(result))[0]
    }

    fn call_helper(&mut self, helper: Helper, args: &[Value], result: Option<Type>) -> Vec<Value> {
        let signature = rootwise::ir::Signature::new(args.iter().map(|&arg| self.ty(arg)), result);
        self.b.call(&host::helper(helper, signature), args)
    }

    fn ty(&self, value: Value) -> Type {
        self.b.ty(value).expect("it is this function's")
    }
}
