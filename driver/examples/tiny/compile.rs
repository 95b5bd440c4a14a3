//! From expressions to IR. Nothing here thinks about the collector: the types say it all.

use std::sync::Arc;

use rootwise::ir::{
    Address, Binary, Builder, Callee, Checked, Condition, Conversion, Division, Function, Scale,
    Signature, Storage, TagOp, Destination, Trap, Type, Value,
};

use crate::Result;
use crate::host::{CODE, KIND, LENGTH, Layouts};
use crate::syntax::Expr::{self, Atom, List};

/// The functions of a program. The last is `main`.
pub(crate) fn program(body: &[Expr<'_>]) -> Result<Vec<Function>> {
    let mut program = Program { layouts: Layouts::new()?, functions: Vec::new(), closures: 0 };
    let b = Builder::new("main", Signature::new([], [Type::Tagged]));
    Translator { b, scope: Vec::new(), program: &mut program }.finish(body)?;
    Ok(program.functions)
}

/// A function takes its own closure, and then its arguments.
fn signature(params: usize) -> Arc<Signature> {
    Signature::new(vec![Type::Tagged; 1 + params], [Type::Tagged]).into()
}

struct Program {
    layouts: Layouts,
    functions: Vec<Function>,
    closures: usize,
}

/// Translates one function.
struct Translator<'a, 'p> {
    b: Builder,
    scope: Vec<(&'a str, Value)>,
    program: &'p mut Program,
}

impl<'a> Translator<'a, '_> {
    fn finish(mut self, body: &[Expr<'a>]) -> Result<()> {
        let result = self.sequence(body, true)?;
        self.b.ret(&[result]);
        self.program.functions.push(self.b.finish()?);
        Ok(())
    }

    fn sequence(&mut self, body: &[Expr<'a>], is_tail: bool) -> Result<Value> {
        let (last, others) = body.split_last().ok_or("an expression is missing")?;
        others.iter().try_for_each(|other| self.expr(other, false).map(drop))?;
        self.expr(last, is_tail)
    }

    fn expr(&mut self, expr: &Expr<'a>, is_tail: bool) -> Result<Value> {
        let items = match expr {
            List(items) => items.as_slice(),
            Atom(atom) => {
                if let Ok(number) = atom.parse::<i32>() {
                    return Ok(self.b.bits(Type::Tagged, (2 * i64::from(number)) as u64));
                }
                let found = self.scope.iter().rfind(|(name, _)| name == atom);
                return Ok(found.ok_or(format!("`{atom}` is not defined"))?.1);
            }
        };
        match items {
            [Atom("let"), Atom(name), value, body @ ..] => {
                let value = self.expr(value, false)?;
                self.scope.push((name, value));
                self.sequence(body, is_tail).inspect(|_| _ = self.scope.pop())
            }
            [Atom("do"), body @ ..] => self.sequence(body, is_tail),
            [Atom("if"), test, then, otherwise] => self.choose(test, [then, otherwise], is_tail),
            [Atom("fn"), Atom(name), List(params), body @ ..] => self.closure(name, params, body),
            [Atom(name), operands @ ..] if self.scope.iter().all(|(bound, _)| bound != name) => {
                let operands = self.each(operands)?;
                self.primitive(name, &operands)
            }
            _ => self.each(items).and_then(|operands| self.call(&operands, is_tail)),
        }
    }

    fn each(&mut self, exprs: &[Expr<'a>]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.expr(expr, false)).collect()
    }

    fn choose(&mut self, test: &Expr<'a>, arms: [&Expr<'a>; 2], is_tail: bool) -> Result<Value> {
        let (test, zero) = (self.expr(test, false)?, self.b.zero(Type::Tagged));
        let holds = self.b.compare(Condition::Ne, test, zero);
        let [then, otherwise, join] = [(); 3].map(|()| self.b.block());
        let result = self.b.block_param(join, Type::Tagged);
        self.b.branch(holds, then, otherwise);
        for (block, arm) in [then, otherwise].into_iter().zip(arms) {
            self.b.switch_to(block);
            let value = self.expr(arm, is_tail)?;
            self.b.jump(Destination(join, &[value]));
        }
        self.b.switch_to(join);
        Ok(result)
    }

    fn closure(&mut self, name: &'a str, params: &[Expr<'a>], body: &[Expr<'a>]) -> Result<Value> {
        let mut captured = self.scope.clone();
        captured.retain(|(name, _)| body.iter().any(|expr| expr.mentions(name)));
        let items = (self.program.layouts.closure.size() as i32..).step_by(8);
        self.program.closures += 1;
        let symbol = format!("{name}.{}", self.program.closures);
        let mut b = Builder::new(symbol.as_str(), signature(params.len()));

        let this = b.param(0);
        let (object, mut scope) = (b.tag(TagOp::UnwrapRef, this), Vec::new());
        for (&(name, _), offset) in captured.iter().zip(items.clone()) {
            scope.push((name, b.load(Storage::Tagged, Address::new(object, offset).unchecked())));
        }
        scope.push((name, this));
        for (index, param) in params.iter().enumerate() {
            let Atom(param) = param else { return Err("a parameter must be a name".into()) };
            scope.push((param, b.param(1 + index)));
        }
        Translator { b, scope, program: self.program }.finish(body)?;

        let b = &mut self.b;
        let (length, kind) = (b.i64(captured.len() as i64), b.i64(1 + params.len() as i64));
        let (closure, code) =
            (b.new_object(&self.program.layouts.closure, Some(length)), b.symbol(symbol));
        b.store(Storage::I64, Address::new(closure, KIND), kind);
        b.store(Storage::I64, Address::new(closure, CODE), code);
        for (&(_, value), offset) in captured.iter().zip(items) {
            b.store(Storage::Tagged, Address::new(closure, offset), value);
        }
        Ok(b.tag(TagOp::WrapRef, closure))
    }

    fn call(&mut self, operands: &[Value], is_tail: bool) -> Result<Value> {
        let (&callee, args) = operands.split_first().ok_or("`()` calls nothing")?;
        let closure = self.object(callee, 1 + args.len() as i64);
        let code = self.b.load(Storage::I64, Address::new(closure, CODE).unchecked());
        if !is_tail {
            return Ok(self.b.call_indirect(code, &signature(args.len()), operands)[0]);
        }
        self.b.tail_call_indirect(code, &signature(args.len()), operands);
        // What follows cannot be reached, and the builder will drop it.
        let unreachable = self.b.block();
        self.b.switch_to(unreachable);
        Ok(callee)
    }

    fn primitive(&mut self, name: &str, operands: &[Value]) -> Result<Value> {
        let doubled = match (name, operands) {
            ("+" | "-" | "*" | "%" | "<", &[x, y]) => {
                let (x, y) = (self.doubled(x), self.doubled(y));
                match name {
                    "+" => self.b.checked(Checked::Add, x, y),
                    "-" => self.b.checked(Checked::Sub, x, y),
                    "%" => self.b.divide(Division::Rem, x, y),
                    "*" => {
                        let x = self.shift(Binary::Sar, x);
                        self.b.checked(Checked::Mul, x, y)
                    }
                    _ => self.truth(Condition::Lt, x, y),
                }
            }
            ("=", &[x, y]) => self.truth(Condition::Eq, x, y),
            ("array", &[length]) => {
                let length = self.integer(length);
                let array = self.b.new_object(&self.program.layouts.array, Some(length));
                return Ok(self.b.tag(TagOp::WrapRef, array));
            }
            ("length", &[array]) => {
                let array = self.object(array, 0);
                let length = self.b.load(Storage::I64, Address::new(array, LENGTH).unchecked());
                self.shift(Binary::Shl, length)
            }
            ("get", &[array, index]) => {
                let item = self.item(array, index);
                return Ok(self.b.load(Storage::Tagged, item));
            }
            ("set", &[array, index, value]) => {
                let item = self.item(array, index);
                self.b.store(Storage::Tagged, item, value);
                return Ok(value);
            }
            ("print", &[value]) => {
                let print = Callee::new("print", Signature::new([Type::I64], []).c().no_gc());
                let number = self.integer(value);
                self.b.call(&print, &[number]);
                return Ok(value);
            }
            _ => return Err(format!("no `{name}` takes {} operands", operands.len()).into()),
        };
        Ok(self.b.tag(TagOp::WrapBits, doubled))
    }

    fn item(&mut self, array: Value, index: Value) -> Address {
        let (array, index) = (self.object(array, 0), self.integer(index));
        let length = self.b.load(Storage::I64, Address::new(array, LENGTH).unchecked());
        self.b.check_bounds(index, length);
        Address::new(array, self.program.layouts.array.size() as i32)
            .indexed(index, Scale::Eight)
            .unchecked()
    }

    /// Checks that a value is an object of this kind, and gives its `ref`.
    fn object(&mut self, value: Value, kind: i64) -> Value {
        let b = &mut self.b;
        let (is_ref, no) = (b.tag(TagOp::IsRef, value), b.i32(0));
        let is_integer = b.compare(Condition::Eq, is_ref, no);
        b.trap_if(is_integer, Trap::Assertion);
        let (object, kind) = (b.tag(TagOp::UnwrapRef, value), b.i64(kind));
        let found = b.load(Storage::I64, Address::new(object, KIND).unchecked());
        let differs = b.compare(Condition::Ne, found, kind);
        b.trap_if(differs, Trap::Assertion);
        object
    }

    /// Checks that a value is an integer, and gives its bits.
    fn doubled(&mut self, value: Value) -> Value {
        let is_ref = self.b.tag(TagOp::IsRef, value);
        self.b.trap_if(is_ref, Trap::Assertion);
        self.b.tag(TagOp::UnwrapBits, value)
    }

    fn integer(&mut self, value: Value) -> Value {
        let doubled = self.doubled(value);
        self.shift(Binary::Sar, doubled)
    }

    fn truth(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        let holds = self.b.compare(condition, x, y);
        let holds = self.b.convert(Conversion::ZeroExtend, Type::I64, holds);
        self.shift(Binary::Shl, holds)
    }

    fn shift(&mut self, way: Binary, bits: Value) -> Value {
        let one = self.b.i64(1);
        self.b.binary(way, bits, one)
    }
}
