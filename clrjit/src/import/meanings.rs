//! What tokens have lately been found to mean. The methods of a class tend to be compiled together, and
//! to name the same members.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::body::Scope;
use super::calls::Site;
use crate::runtime::{FieldUse, MethodUse, Token};
use crate::types::Ty;

/// Few enough to stay in the processor's cache.
const MOST_CALLS: usize = 3500;

/// With the token of its constraint, if it has one.
pub(super) type CallKey = (Scope, Token, MethodUse, Option<Token>);

type FieldKey = (Scope, Token, FieldUse);

#[derive(Default)]
pub(crate) struct Meanings {
    pub(super) calls: RefCell<HashMap<CallKey, Rc<Site>>>,
    /// The offset of each instance field, and its type unless only its address is wanted.
    pub(super) fields: RefCell<HashMap<FieldKey, (i32, Option<Ty>)>>,
}

impl Meanings {
    pub(crate) fn trim(&mut self) {
        if self.calls.get_mut().len().max(self.fields.get_mut().len()) > MOST_CALLS {
            self.calls.get_mut().clear();
            self.fields.get_mut().clear();
        }
    }
}
