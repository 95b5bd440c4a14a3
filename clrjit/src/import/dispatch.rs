//! Virtual calls whose object is of a known class.

use std::rc::Rc;

use super::Importer;
use super::calls::Site;
use super::stack::Item;
use crate::knowledge::Callee;
use crate::outcome::Result;
use crate::runtime::{CallKind, Class, ClassFlags, MethodFlags};

impl Importer<'_> {
    /// Says that the object on top of the stack is of just this class, if that is known.
    pub(super) fn know_class(&mut self, class: Option<Class>) {
        if let (Some(&Item::Value(object)), Some(class)) = (self.stack.last(), class) {
            self.output.classes.insert(object, class);
            self.vouch_for(object);
        }
    }

    /// The method that a call is sure to run, if that is known.
    pub(super) fn direct_callee(
        &self,
        site: &Site,
        this: Option<&Item>,
    ) -> Result<Option<Rc<Callee>>> {
        let info = &site.info;
        let class = match (info.kind, this) {
            _ if info.flags.has(MethodFlags::INVOKES_DELEGATE) => None,
            (CallKind::DIRECT, _) => return Ok(Some(site.callee.clone())),
            (CallKind::BY_TABLE | CallKind::BY_STUB, Some(Item::Value(object))) => {
                self.output.classes.get(object)
            }
            _ => None,
        };
        let Some(&class) = class.filter(|_| !info.context_is_shared()) else { return Ok(None) };
        // A struct's method, an array's, a generic one or an interface's own would take other arguments.
        let is_unusual = |class| {
            let unusual = ClassFlags::VALUE_TYPE | ClassFlags::ARRAY | ClassFlags::INTERFACE;
            self.runtime.class_flags(class).map(|flags| flags.has(unusual))
        };
        if is_unusual(class)? || !info.signature.method_arguments().is_empty() {
            return Ok(None);
        }
        Ok(match self.runtime.override_in(class, info, &site.token)? {
            Some((method, context)) if !is_unusual(self.runtime.class_of(method)?)? => {
                Some(self.host.knowledge.callee(method, context))
            }
            _ => None,
        })
    }

    /// The class of what a call gives, if it is that of a `Default` comparer.
    pub(super) fn class_of_result(&self, site: &Site) -> Result<Option<Class>> {
        let info = &site.info;
        let (&[compared], 0, false) =
            (info.signature.class_arguments(), info.signature.count(), info.context_is_shared())
        else {
            return Ok(None);
        };
        let name = self.runtime.method_name(info.method())?;
        match (name.namespace, name.class, name.member) {
            ("System.Collections.Generic", "Comparer`1", "get_Default") => {
                self.runtime.default_comparer(compared)
            }
            ("System.Collections.Generic", "EqualityComparer`1", "get_Default") => {
                self.runtime.default_equality_comparer(compared)
            }
            _ => Ok(None),
        }
    }
}
