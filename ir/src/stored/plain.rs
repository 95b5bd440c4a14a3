//! Numbers, text and collections.

use std::sync::Arc;

use super::{Reader, Stored, Unreadable, Writer, invalid};
use crate::Symbol;

/// Seven bits to a byte, the lowest first. The eighth says that more follow.
impl Stored for u64 {
    #[inline]
    fn put(&self, to: &mut Writer) {
        let mut rest = *self;
        while rest >= 0x80 {
            to.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        to.bytes.push(rest as u8);
    }

    #[inline]
    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        let mut number = 0;
        for shift in (0..Self::BITS).step_by(7) {
            let byte = from.take(1)?[0];
            number |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        invalid("a number is too long")
    }
}

/// The sign is the lowest bit.
impl Stored for i64 {
    #[inline]
    fn put(&self, to: &mut Writer) {
        to.put(&(((self << 1) ^ (self >> 63)) as u64));
    }

    #[inline]
    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get().map(|bits: u64| (bits >> 1) as Self ^ -((bits & 1) as Self))
    }
}

macro_rules! narrow {
    ($($narrow:ident as $wide:ident),*) => {$(
        impl Stored for $narrow {
            #[inline]
            fn put(&self, to: &mut Writer) {
                to.put(&(*self as $wide));
            }

            #[inline]
            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                from.get::<$wide>()?.try_into().or_else(|_| invalid("a number is too large"))
            }
        }
    )*};
}

narrow!(u8 as u64, u32 as u64, usize as u64, i32 as i64, bool as u64);

impl Stored for u128 {
    fn put(&self, to: &mut Writer) {
        to.put(&(*self as u64, (self >> 64) as u64));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get().map(|(low, high): (u64, u64)| Self::from(high) << 64 | Self::from(low))
    }
}

impl Stored for () {
    fn put(&self, to: &mut Writer) {
        to.put(&0u8);
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get::<u8>().map(drop)
    }
}

impl Writer {
    fn put_text(&mut self, text: &str) {
        self.put(&text.len());
        self.bytes.extend(text.as_bytes());
    }

    /// Writes what is read back as a [`Symbol`].
    pub(super) fn put_name(&mut self, name: &str) {
        match self.symbols.get(name) {
            Some(&number) => self.put(&number),
            None => self.put(&Symbol::from(name)),
        }
    }
}

impl<'a> Reader<'a> {
    fn get_text(&mut self) -> Result<&'a str, Unreadable> {
        let length = self.get()?;
        str::from_utf8(self.take(length)?).or_else(|_| invalid("some text is not UTF-8"))
    }
}

impl Stored for String {
    fn put(&self, to: &mut Writer) {
        to.put_text(self);
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_text().map(Self::from)
    }
}

impl Stored for Symbol {
    fn put(&self, to: &mut Writer) {
        to.put_once(self, |to| &mut to.symbols, |to| to.put_text(self.as_str()));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get_once(|from| &mut from.symbols, |from| from.get_text().map(Self::from))
    }
}

impl<T: Stored> Stored for Option<T> {
    fn put(&self, to: &mut Writer) {
        to.put(&self.is_some());
        self.iter().for_each(|item| to.put(item));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get::<bool>()?.then(|| from.get()).transpose()
    }
}

impl<T: Stored, E: Stored> Stored for Result<T, E> {
    fn put(&self, to: &mut Writer) {
        to.put(&self.is_ok());
        match self {
            Ok(item) => to.put(item),
            Err(error) => to.put(error),
        }
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        if from.get()? { from.get().map(Ok) } else { from.get().map(Err) }
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, to: &mut Writer) {
        to.put_all(self.iter());
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get().and_then(|count| from.get_many::<T, _>(count))
    }
}

impl<T: Stored> Stored for Arc<[T]> {
    fn put(&self, to: &mut Writer) {
        to.put_all(self.iter());
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        from.get::<Vec<T>>().map(Self::from)
    }
}

impl<T: Stored> Stored for [T; 2] {
    fn put(&self, to: &mut Writer) {
        self.iter().for_each(|item| to.put(item));
    }

    fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
        Ok([from.get()?, from.get()?])
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Stored),*> Stored for ($($part,)*) {
            fn put(&self, to: &mut Writer) {
                $(to.put(&self.$index);)*
            }

            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                Ok(($(from.get::<$part>()?,)*))
            }
        }
    )*};
}

tuples! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }
