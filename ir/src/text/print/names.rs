//! Making names unique.

use std::hash::Hash;

use hashbrown::HashMap;

use crate::Symbol;

/// A distinct name for each of some things.
pub(super) struct Names<K>(HashMap<K, Symbol>);

impl<K: Copy + Eq + Hash> Names<K> {
    /// The first thing to ask for a name keeps it, and the others get `name.1` and so on. A thing
    /// with no name of its own starts from `fallback`, and never displaces one that has.
    pub(super) fn new<'a>(
        things: impl Iterator<Item = (K, Option<&'a Symbol>)>,
        fallback: impl Fn(K) -> String,
    ) -> Self {
        // Each name in use, and the last suffix tried on it.
        let mut taken = HashMap::<Symbol, u32>::new();
        let (mut names, mut waiting) = (HashMap::new(), Vec::new());
        for (thing, wish) in things {
            match wish {
                Some(wish) if taken.insert(wish.clone(), 0).is_none() => {
                    names.insert(thing, wish.clone());
                }
                Some(wish) => waiting.push((thing, wish.clone())),
                None => waiting.push((thing, fallback(thing).into())),
            }
        }
        for (thing, stem) in waiting {
            let (mut name, mut suffix) = (stem.clone(), taken.get(&stem).copied().unwrap_or(0));
            while taken.contains_key(&name) {
                suffix += 1;
                name = format!("{}.{suffix}", stem.as_str()).into();
            }
            taken.insert(name.clone(), 0);
            taken.insert(stem, suffix);
            names.insert(thing, name);
        }
        Self(names)
    }

    /// A faulty pass may mention what the function does not define, and its dump must still print.
    pub(super) fn get(&self, thing: K) -> &str {
        self.0.get(&thing).map_or("<undefined>", Symbol::as_str)
    }
}
