//! Where a signature's arguments and results go.

mod structs;

use rootwise_ir::{Clobbers, Convention, Param, Role, Signature, Type};
use rootwise_lsra::{Reg, RegClass, RegSet};

pub use structs::StructRules;

use crate::kinds;

/// A target's registers and their jobs. Both conventions share them, and differ only in who pops
/// stack arguments and in how many results there may be.
#[derive(Debug)]
pub struct Abi {
    /// The argument registers: integer, then float.
    pub arguments: [&'static [Reg]; 2],
    /// The result registers: integer, then float.
    pub results: [&'static [Reg]; 2],
    /// The scratch registers that carry no ordinary argument.
    pub hidden: [Reg; 2],
    /// Where C passes the address of a return buffer.
    pub buffer: Reg,
    /// A volatile register that carries no argument, for the target of an indirect tail call.
    pub tail_target: Reg,
    /// The allocatable registers that a call may overwrite.
    pub volatile: RegSet,
    /// What every call overwrites, whatever its callee promises: the link register, and those that
    /// a linker's veneer may use.
    pub linkage: RegSet,
    /// What the ELF sequence for a thread-local's address may overwrite, in any form that a linker
    /// gives it. Its result is the first integer result.
    pub thread_local_clobbers: RegSet,
    /// The registers that a call preserves, less the frame and stack pointers.
    pub callee_saved: RegSet,
    /// The callee-saved register that holds the host's context, if it has one.
    pub context: Reg,
    /// A register that the prolog may overwrite, so no parameter may arrive in it.
    pub prolog_scratch: Reg,
    /// The order in which to pick among equally good registers.
    pub preference: &'static [Reg],
    /// A funclet's frame pointer. The platform's holds that of the main part throughout.
    pub funclet_pointer: Reg,
    /// The caller's stack pointer minus the frame pointer.
    pub frame_pointer_depth: i32,
    /// Whether a float argument that finds no float register travels as an integer would.
    pub spare_floats_as_integers: bool,
    /// Beside a result of one of these types, C returns a float in an integer register.
    pub float_displacers: &'static [Type],
    /// How structs travel.
    pub structs: StructRules,
}

/// The `N` registers of one class from `first` up.
pub const fn consecutive<const N: usize>(first: Reg) -> [Reg; N] {
    let (mut regs, mut index) = ([first; N], 0);
    while index < N {
        regs[index] = match first.class() {
            RegClass::Int => Reg::int(first.number() + index as u8),
            RegClass::Float => Reg::float(first.number() + index as u8),
        };
        index += 1;
    }
    regs
}

/// The same as a set.
pub const fn range<const N: usize>(first: Reg) -> RegSet {
    RegSet::of(&consecutive::<N>(first))
}

/// Where one argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Reg(Reg),
    /// In this word of the stack arguments.
    Stack(u16),
}

/// A signature, on one target.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    pub(crate) params: Vec<Passing>,
    pub(crate) results: Vec<Reg>,
    /// What the callee may overwrite, its results included.
    pub(crate) clobbers: RegSet,
    /// The words of stack arguments, and their size, which is a multiple of 16.
    pub(crate) stack_words: u32,
    pub(crate) stack_bytes: u32,
    /// How many of those bytes the callee pops.
    pub(crate) popped: u32,
}

const NOT_MORPHED: &str = "the signature has not been morphed";

impl Placement {
    /// Places `signature`, or says why this target cannot.
    pub(crate) fn compute(&mut self, abi: &Abi, signature: &Signature) -> Result<(), String> {
        self.params.clear();
        self.results.clear();

        let mut registers = Handout::new(abi, abi.arguments, &signature.params)?;
        let mut words = 0;
        for param in &signature.params {
            self.params.push(match registers.argument(param) {
                Some(reg) if param.layout.is_none() => Passing::Reg(reg),
                None if param.layout.is_none() && param.ty != Type::V128 => {
                    words += 1;
                    Passing::Stack(words - 1)
                }
                _ => return Err(NOT_MORPHED.to_owned()),
            });
        }
        if signature.struct_result().is_some() {
            return Err(NOT_MORPHED.to_owned());
        }
        self.stack_words = words.into();
        self.stack_bytes = (self.stack_words * 8).next_multiple_of(16);
        self.popped = match signature.convention {
            Convention::Rootwise => self.stack_bytes,
            Convention::C => 0,
            other => return Err(format!("this target has no `{other}` convention")),
        };

        let mut registers = Handout::new(abi, abi.results, &signature.results)?;
        let as_integers = signature.convention == Convention::C
            && signature.result_types().any(|ty| abi.float_displacers.contains(&ty));
        for &Param { ty, register, .. } in &signature.results {
            let class = if as_integers { RegClass::Int } else { kinds::class(ty) };
            let reg = registers.next(class, register);
            self.results.push(reg.ok_or("the signature has too many results")?);
        }
        self.clobbers = registers.taken | abi.linkage;
        match &signature.clobbers {
            Clobbers::Volatile => self.clobbers |= abi.volatile,
            Clobbers::Only(roles) => {
                for &role in roles {
                    self.clobbers = self.clobbers.with(abi.register(role)?);
                }
            }
        }
        Ok(())
    }
}

impl Abi {
    /// The type as which a value of type `ty` travels.
    #[inline]
    pub(crate) fn carrier(&self, ty: Type, passing: Passing) -> Type {
        let as_integer = match passing {
            Passing::Reg(reg) => reg.class() == RegClass::Int,
            Passing::Stack(_) => self.spare_floats_as_integers,
        };
        match ty {
            Type::F32 if as_integer => Type::I32,
            Type::F64 if as_integer => Type::I64,
            _ => ty,
        }
    }

    fn register(&self, role: Role) -> Result<Reg, String> {
        let (list, index) = match role {
            Role::Argument(n) => (self.arguments[RegClass::Int as usize], n),
            Role::Result(n) => (self.results[RegClass::Int as usize], n),
            Role::Hidden(n) => (&self.hidden[..], n),
            Role::Buffer => return Ok(self.buffer),
            Role::Float(n) => (self.arguments[RegClass::Float as usize], n),
            _ => (&[][..], 0),
        };
        list.get(usize::from(index)).copied().ok_or_else(|| format!("this target has no {role}"))
    }
}

/// Hands out the registers of the arguments, or of the results, in order. It passes over those that
/// the signature fixes.
struct Handout<'a> {
    abi: &'a Abi,
    remaining: [&'static [Reg]; 2],
    taken: RegSet,
}

impl<'a> Handout<'a> {
    fn new<'p>(
        abi: &'a Abi,
        registers: [&'static [Reg]; 2],
        params: impl IntoIterator<Item = &'p Param>,
    ) -> Result<Self, String> {
        let mut taken = RegSet::EMPTY;
        let roles = params.into_iter().filter_map(|param| param.register);
        for role in roles.filter(|&role| role != Role::Stack) {
            let reg = abi.register(role)?;
            if taken.contains(reg) {
                let is_buffers = abi.register(Role::Buffer) == Ok(reg);
                let other = if is_buffers {
                    "another value, or of a return buffer,"
                } else {
                    "another value"
                };
                return Err(format!("on this target, {role} is the register of {other} too"));
            }
            taken = taken.with(reg);
        }
        Ok(Self { abi, remaining: registers, taken })
    }

    /// The register of the next argument, unless it goes on the stack.
    fn argument(&mut self, &Param { ty, register, .. }: &Param) -> Option<Reg> {
        let as_integer = self.abi.spare_floats_as_integers;
        (self.next(kinds::class(ty), register))
            .or_else(|| as_integer.then(|| self.next(RegClass::Int, register))?)
    }

    /// How many registers of `class` are left.
    fn left(&self, class: RegClass) -> usize {
        self.remaining[class as usize].iter().filter(|&&reg| !self.taken.contains(reg)).count()
    }

    fn next(&mut self, class: RegClass, fixed: Option<Role>) -> Option<Reg> {
        if let Some(role) = fixed {
            return self.abi.register(role).ok();
        }
        let remaining = &mut self.remaining[class as usize];
        let mut candidates = std::iter::from_fn(|| remaining.split_off_first().copied());
        let reg = candidates.find(|&reg| !self.taken.contains(reg))?;
        self.taken = self.taken.with(reg);
        Some(reg)
    }
}
