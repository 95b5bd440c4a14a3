//! From a method's CIL to a function of the IR.
//!
//! Blocks are imported as they are reached, each once, so what a known condition rules out is never
//! looked at. The evaluation stack exists only here: it holds [`Item`]s, most of which are SSA values.
//! Locals are the builder's variables, or slots if they are structs or have their address taken.
//!
//! Nothing here mentions a root. An object is a `ref` and a managed pointer a `byref`; a native
//! pointer is an `i64`, which becomes a `byref` to be followed.

mod accessors;
mod arithmetic;
mod arrays;
mod body;
mod boxes;
mod calls;
mod dispatch;
mod fields;
mod flow;
mod generics;
mod intrinsics;
mod locals;
mod meanings;
mod memory;
mod objects;
mod stack;

use hashbrown::HashMap;
use rootwise::ir::{Block, Builder, Function, Symbol, Type, Value};

pub(crate) use self::body::Body;
use self::flow::Flow;
use self::generics::Frame;
use self::locals::Home;
pub(crate) use self::meanings::Meanings;
use self::stack::{Item, Temporaries};
use crate::cil::{self, Instruction, Op};
use crate::host::{self, Compilation};
use crate::outcome::{Refusal, Result, decline, invalid};
use crate::runtime::{Class, Context, Helper, Resolved, Runtime, Token, TokenUse};
use crate::types::{Ty, Use};

/// Imports the method that the runtime has offered, or else one to be inlined.
pub(crate) fn method(host: &Compilation<'_>, name: &Symbol, body: &Body) -> Result<Function> {
    let (mut flow, mut expands) = (Flow::default(), host.inlines);
    loop {
        let mut b = Builder::new(name, body.prototype.signature(Use::plain(body.this)));
        let (current, (temporaries, classes)) = (b.entry(), Default::default());
        let mut output = Output { current, temporaries, classes, expands, must_restart: false };
        let (frame, mut stack) = (Frame::outermost(body, &mut b), Vec::new());
        let mut importer =
            Importer { flow, ..Importer::new(host, &frame, &mut b, &mut stack, &mut output) };
        let outcome = importer.run();
        flow = importer.flow.again();
        if !output.must_restart {
            match outcome.map(|()| b.finish())? {
                Ok(function) => return Ok(function),
                // An accessor can show the IR what is done with a slot's address.
                Err(_) if expands => expands = false,
                Err(error) => return Err(beyond_the_ir(&error)),
            }
        }
    }
}

fn beyond_the_ir(error: &rootwise::ir::Error) -> Refusal {
    Refusal::Declined(format!("the IR forbids it: {}", error.cause()).into())
}

/// What goes with the function that is being built, whichever method's instructions are being imported.
struct Output {
    current: Block,
    temporaries: Temporaries,
    /// The exact class of each object for which that is known.
    classes: HashMap<Value, Class>,
    /// Whether [accessors] are expanded.
    expands: bool,
    /// Whether something has been learnt that calls for another attempt.
    must_restart: bool,
}

/// The state of importing one body: the function's own, or an accessor's.
struct Importer<'a> {
    host: &'a Compilation<'a>,
    runtime: Runtime<'a>,
    frame: &'a Frame<'a>,
    body: &'a Body,
    b: &'a mut Builder,
    stack: &'a mut Vec<Item>,
    output: &'a mut Output,
    /// The index of the instruction after the one that is being imported.
    next: usize,
    /// Those of the arguments, `this` included, and then those of the variables.
    homes: Vec<Home>,
    flow: Flow,
    /// Whether the current block ends with a throw.
    is_throwing: bool,
}

impl<'a> Importer<'a> {
    fn new(
        host: &'a Compilation<'a>,
        frame: &'a Frame<'a>,
        b: &'a mut Builder,
        stack: &'a mut Vec<Item>,
        output: &'a mut Output,
    ) -> Self {
        let (runtime, body, (next, homes, flow, is_throwing)) =
            (host.runtime, frame.body, Default::default());
        Self { host, runtime, frame, body, b, stack, output, next, homes, flow, is_throwing }
    }

    fn run(&mut self) -> Result<()> {
        self.declare_locals(None)?;
        self.find_blocks()?;
        // The entry is ended last, if it must wait to know whether the generic context is used.
        let start = self.may_expose_context().then(|| self.b.block());
        if let Some(start) = start {
            self.switch_to(start);
        }
        self.initialize_own_class()?;

        let mut block = Some(0);
        if self.flow.starts_block(0) {
            self.jump(0)?;
            block = self.start_next_block();
        }
        while let Some(first) = block {
            (self.next, self.is_throwing) = (first, self.ends_with_throw(first));
            while !self.b.is_ended() {
                match self
                    .body
                    .code
                    .get(self.next)
                    .ok_or_else(|| invalid("it runs past its end"))?
                {
                    later if self.next > first && self.flow.starts_block(self.next) => {
                        self.jump(later.offset)?
                    }
                    _ => self.step()?,
                }
            }
            block = self.start_next_block();
        }
        if let Some(start) = start {
            self.switch_to(self.b.entry());
            self.expose_context();
            self.b.jump(start);
        }
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        self.next += 1;
        self.output.temporaries.start_instruction();
        self.instruction(&self.body.code[self.next - 1])?;
        self.b.error().map_or(Ok(()), |error| Err(beyond_the_ir(error)))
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
            Op::String(token) => self.push_object(self.runtime.string(self.body.module, token)?),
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
            Op::MethodAddress(token) => self.method_address(token, prefixes),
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
        self.body.context == Context::OF_ROOT
    }

    fn optimises(&self) -> bool {
        self.host.optimises
    }

    /// What comes next, unless something else leads there too.
    fn peek(&self) -> Option<&Op> {
        self.body
            .code
            .get(self.next)
            .filter(|_| !self.flow.starts_block(self.next))
            .map(|next| &next.op)
    }

    fn resolve(&self, token: Token, purpose: TokenUse) -> Result<Resolved> {
        self.runtime.resolve(self.body.module, self.body.context, token, purpose)
    }

    /// Resolves a class that the method must be allowed to use.
    fn resolve_class(&self, token: Token, purpose: TokenUse) -> Result<Resolved> {
        let class = self.resolve(token, purpose)?;
        self.runtime.check_access(&class, self.body.method).map(|()| class)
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
