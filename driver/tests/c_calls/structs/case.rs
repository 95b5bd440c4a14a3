//! A random signature with structs, and its caller and callee in both languages.

use fastrand::Rng;
use rootwise::ir::{
    Address, Builder, Callee, Conversion, Element, Function, Param, Signature, Storage, Type, Value,
};

use super::shape::{Shapes, type_name, values};

pub(super) struct Case {
    pub(super) seed: u64,
    declarations: String,
    params: Vec<Item>,
    result: Option<Item>,
}

/// A parameter or the result.
pub(super) struct Item {
    pub(super) element: Element,
    /// Its place in `given_bytes` and `seen_bytes`. Other bytes follow it, which must not change.
    pub(super) offset: u32,
    /// Whether compiled code takes it a field at a time, through a slot that can be promoted.
    by_field: bool,
}

impl Case {
    pub(super) fn new(seed: u64) -> Self {
        use Storage::*;
        let mut rng = Rng::with_seed(seed);
        let fillers: [&[Storage]; 3] = [&[I64, I32, Ref], &[F32, F64], &[I64, F64, V128]];
        let (fillers, one_in) = (fillers[rng.usize(..3)], rng.u8(1..=4));
        let (count, has_result) = (rng.usize(1..=14), rng.u8(..8) > 0);
        let mut shapes = Shapes { rng: &mut rng, seed, count: 0, in_c: String::new() };
        let mut end = 0u32;
        let mut item = |one_in| {
            let element = match shapes.rng.u8(..one_in) {
                0 => Element::Struct(shapes.any()),
                _ => fillers[shapes.rng.usize(..fillers.len())].into(),
            };
            let offset = end.next_multiple_of(16);
            end = offset + element.bytes() + 1;
            Item { element, offset, by_field: shapes.rng.bool() }
        };
        // The last is always a struct, and meets whatever registers are left.
        let params =
            (0..count).rev().map(|left| item(if left == 0 { 1 } else { one_in })).collect();
        let result = has_result.then(|| item(if seed.is_multiple_of(16) { 2 } else { 1 }));
        Self { seed, declarations: shapes.in_c, params, result }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.params.iter().chain(&self.result)
    }

    /// `c_callee` and `c_caller`.
    pub(super) fn in_c(&self) -> String {
        let Self { seed, declarations, params, result } = self;
        let list = |text: &dyn Fn(&Item) -> String, between| {
            params.iter().map(text).collect::<Vec<_>>().join(between)
        };
        let name = |item: &Item| type_name(&item.element).to_owned();
        let given = |item: &Item| format!("GIVEN({}, {})", name(item), item.offset);
        let returns = result.as_ref().map_or("void".to_owned(), name);
        let call =
            format!("(({returns} (*)({}))callee)({})", list(&name, ", "), list(&given, ", "));
        format!(
            "{declarations}
            {returns} c_callee_{seed}({}) {{ {} DISTURB(); return {}; }}
            void c_caller_{seed}(void *callee) {{ {} }}\n",
            list(&|item| format!("{} p{}", name(item), item.offset), ", "),
            list(&|item| format!("SEE({0}, p{0});", item.offset), " "),
            result.as_ref().map_or(String::new(), given),
            result.as_ref().map_or(format!("{call};"), |item| {
                format!("{returns} r = {call}; SEE({}, r);", item.offset)
            }),
        )
    }

    /// `callee`, and `caller`, which calls the address that it is given.
    pub(super) fn in_ir(&self) -> [Function; 2] {
        let signature =
            Signature::of(self.params.iter().map(Item::param), self.result.iter().map(Item::param))
                .c();
        let mut b = Builder::new("callee", signature.clone());
        if !self.seed.is_multiple_of(3) {
            b.call(&Callee::new("disturb", Signature::new([], []).c()), &[]);
        }
        for (index, item) in self.params.iter().enumerate() {
            let param = b.param(index);
            item.record(&mut b, param);
        }
        let results = Vec::from_iter(self.result.as_ref().map(|item| item.make(&mut b)));
        b.ret(&results);
        let callee = b.finish().unwrap();

        let mut b = Builder::new("caller", Signature::new([Type::I64], []).c());
        let mut args: Vec<_> = self.params.iter().map(|item| item.make(&mut b)).collect();
        let mut received = None;
        if let Some(item @ Item { element: Element::Struct(layout), .. }) = &self.result {
            let slot = item.by_field.then(|| b.slot(layout));
            received = slot.map(|slot| b.slot_address(slot));
            args.push(received.unwrap_or_else(|| item.place(&mut b, "seen_bytes")));
        }
        let target = b.param(0);
        let results = b.call_indirect(target, &signature.into(), &args);
        if let Some((item, value)) = self.result.as_ref().zip(received.or(results.first().copied()))
        {
            item.record(&mut b, value);
        }
        b.ret(&[]);
        [callee, b.finish().unwrap()]
    }
}

impl Item {
    fn param(&self) -> Param {
        match &self.element {
            Element::Value(storage) => storage.ty().into(),
            Element::Struct(layout) => layout.into(),
        }
    }

    fn place(&self, b: &mut Builder, array: &str) -> Value {
        let start = b.symbol(array);
        let start = b.convert(Conversion::FromRaw, Type::Byref, start);
        b.address_of(Address::new(start, self.offset as i32))
    }

    fn make(&self, b: &mut Builder) -> Value {
        let given = self.place(b, "given_bytes");
        match &self.element {
            Element::Value(storage) => b.load(*storage, given),
            Element::Struct(layout) if self.by_field => {
                let slot = b.slot(layout);
                let slot = b.slot_address(slot);
                self.move_fields(b, slot, given);
                slot
            }
            Element::Struct(_) => given,
        }
    }

    fn record(&self, b: &mut Builder, value: Value) {
        let seen = self.place(b, "seen_bytes");
        match &self.element {
            Element::Value(storage) => b.store(*storage, seen, value),
            Element::Struct(_) if self.by_field => self.move_fields(b, seen, value),
            Element::Struct(layout) => b.copy(layout, seen, value),
        }
    }

    fn move_fields(&self, b: &mut Builder, to: Value, from: Value) {
        for (offset, storage) in values(&self.element) {
            let value = b.load(storage, Address::new(from, offset as i32));
            b.store(storage, Address::new(to, offset as i32), value);
        }
    }
}
