//! Reading s-expressions.

use crate::Result;

pub(crate) enum Expr<'a> {
    Atom(&'a str),
    List(Vec<Expr<'a>>),
}

/// The whole program, as the list of its expressions. `;` starts a comment.
pub(crate) fn parse(source: &str) -> Result<Vec<Expr<'_>>> {
    let lines = source.trim_start_matches('\u{feff}').lines();
    let words = lines.flat_map(|line| line.split(';').next()).flat_map(str::split_whitespace);
    let (mut current, mut outer) = (Vec::new(), Vec::new());
    for piece in words.flat_map(|word| word.split_inclusive(['(', ')'])) {
        let atom = piece.trim_end_matches(['(', ')']);
        current.extend((!atom.is_empty()).then_some(Expr::Atom(atom)));
        if piece.ends_with('(') {
            outer.push(std::mem::take(&mut current));
        } else if piece.ends_with(')') {
            let list = std::mem::replace(&mut current, outer.pop().ok_or("a `)` has no `(`")?);
            current.push(Expr::List(list));
        }
        if outer.len() > 200 {
            return Err("lists nest more than 200 deep".into());
        }
    }
    if outer.is_empty() { Ok(current) } else { Err("a `(` has no `)`".into()) }
}

impl Expr<'_> {
    pub(crate) fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Atom(atom) => *atom == name,
            Self::List(items) => items.iter().any(|item| item.mentions(name)),
        }
    }
}
