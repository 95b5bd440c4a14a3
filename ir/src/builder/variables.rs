//! Variables, which `finish` turns into SSA values.

use cranelift_entity::EntityRef;

use super::{Builder, Part};
use crate::{Symbol, Type, Value, Variable};

/// Variables.
impl Builder {
    /// Declares a variable. Its name is for listings and errors, and need not be unique.
    pub fn variable(&mut self, name: impl Into<Symbol>, ty: Type) -> Variable {
        self.grow(Part::Variable, 1);
        self.variables.declared.push((ty, Some(name.into())))
    }

    /// Declares a variable with no name, which is quicker to use.
    pub fn unnamed_variable(&mut self, ty: Type) -> Variable {
        self.grow(Part::Variable, 1);
        self.variables.declared.push((ty, None))
    }

    /// What a variable holds here. It must have been assigned on every path.
    pub fn get(&mut self, variable: Variable) -> Value {
        if !self.knows_variable(variable) {
            return self.zero(Type::I64);
        }
        let known = self.function.value_bound();
        let value = self.variables.read(&mut self.function, variable, self.current, self.position);
        if value.index() == known
            && let Some(name) = &self.variables.declared[variable].1
        {
            self.names.values.set(value, name);
        }
        value
    }

    /// Assigns a variable.
    pub fn set(&mut self, variable: Variable, value: Value) {
        if !self.knows_variable(variable)
            || !self.knows_value(value)
            || !self.is_open()
            || !self.grow(Part::Assignment, 1)
        {
            return;
        }
        let (ty, name) = self.variables.declared[variable].clone();
        let found = self.function.ty(value);
        if found != ty {
            let name = name.unwrap_or("_".into());
            self.fail(format!("`{name}` has type {ty}, but is assigned a value of type {found}"));
            return;
        }
        if let Some(name) = name.filter(|_| self.names.values.get(value).is_none()) {
            self.name_value(value, name);
        }
        let index = self.contents[self.current].insts.len() as u32;
        self.variables.write(variable, value, (self.current, index), self.position);
    }

    fn knows_variable(&mut self, variable: Variable) -> bool {
        self.knows(self.variables.declared.is_valid(variable), variable)
    }
}
