//! Types, layouts and signatures.

use std::sync::Arc;

use super::{Reader, Stored, Unreadable, Writer, invalid};
use crate::{
    Callee, Clobbers, Convention, Element, Field, Layout, Param, Role, Signature, Storage, Symbol,
    Tail, Type, limits,
};

spelled!(Type, Storage, Convention);

fields! {
    Field { name, offset, element, count }
    Tail { name, element, length_offset }
    Param { ty, register, layout }
    Signature { params, results, convention, clobbers, collects, returns }
    Callee { symbol, signature }
}

variants! {
    Element {
        0 => Value(storage),
        1 => Struct(layout),
    }
    Role {
        0 => Argument(index),
        1 => Result(index),
        2 => Hidden(index),
        3 => Buffer,
        4 => Float(index),
        5 => Stack,
    }
    Clobbers {
        0 => Volatile,
        1 => Only(roles),
    }
}

impl Stored for Arc<Signature> {
    fn put(&self, to: &mut Writer) {
        to.put_once(self, |to| &mut to.signatures, |to| to.put(&**self));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_once(|from| &mut from.signatures, |from| from.get().map(Self::new))
    }
}

impl Stored for Layout {
    fn put(&self, to: &mut Writer) {
        let contents = |to: &mut Writer| {
            to.put(self.name());
            to.put_all(self.fields().iter());
            to.put(&self.tail().cloned());
        };
        to.put_once(self, |to| &mut to.layouts, contents);
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_once(|from| &mut from.layouts, build_layout)
    }
}

fn build_layout(from: &mut Reader<'_>) -> Result<Layout, Unreadable> {
    if from.depth > limits::NESTING {
        return invalid("its layouts nest too deep");
    }
    from.depth += 1;
    let (name, fields, tail): (Symbol, Vec<Field>, Option<Tail>) = from.get()?;
    from.depth -= 1;

    let mut layout = Layout::builder(name);
    if let Some(Tail { name, element, length_offset }) = tail {
        let Some(length) = fields.iter().find(|field| field.offset == length_offset) else {
            return invalid("a tail has no length");
        };
        layout = layout.tail(name, element, &length.name);
    }
    for Field { name, offset, element, count } in fields {
        layout = layout.array_at(name, element, count, offset);
    }
    layout.finish().or_else(invalid)
}
