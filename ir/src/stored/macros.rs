//! Tables of fields and variants. Each must be complete, or it does not compile.

/// A struct is its fields, in this order.
macro_rules! fields {
    ($($name:ident { $($field:tt: $own:ident),* $(,)? })*) => {$(
        impl Stored for $name {
            fn put(&self, to: &mut Writer) {
                let Self { $($field: $own),* } = self;
                $(to.put($own);)*
            }

            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                Ok(Self { $($field: from.get()?),* })
            }
        }
    )*};
    ($($name:ident { $($field:ident),* $(,)? })*) => {
        fields! { $($name { $($field: $field),* })* }
    };
}

/// An enum is the tag of its variant, and then that variant's fields.
macro_rules! variants {
    ($($name:ident {
        $($tag:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?,)*
    })*) => {$(
        impl Stored for $name {
            fn put(&self, to: &mut Writer) {
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        to.put(&($tag as u32));
                        $($(to.put($item);)*)?
                        $($(to.put($field);)*)?
                    })*
                }
            }

            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                match from.get::<u32>()? {
                    $($tag => {
                        $($(let $item = from.get()?;)*)?
                        $($(let $field = from.get()?;)*)?
                        Ok(Self::$variant $(($($item),*))? $({ $($field),* })?)
                    })*
                    tag => Err(Unreadable::Unknown(format!("`{}` {tag}", stringify!($name)))),
                }
            }
        }
    )*};
}

/// An enum of the text form is its spelling there.
macro_rules! spelled {
    ($($name:ident),*) => {$(
        impl Stored for $name {
            fn put(&self, to: &mut Writer) {
                to.put_name(self.name());
            }

            fn get(from: &mut Reader<'_>) -> Result<Self, Unreadable> {
                let name: crate::Symbol = from.get()?;
                Self::from_name(name.as_str()).ok_or_else(|| Unreadable::Unknown(format!("`{name}`")))
            }
        }
    )*};
}
