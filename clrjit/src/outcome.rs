//! Why a method is left to the runtime's own compiler.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It needs something that is not supported.
    Declined(Cow<'static, str>),
    /// We have a bug.
    Failed(String),
}

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

pub(crate) fn decline<T>(reason: impl Into<Cow<'static, str>>) -> Result<T> {
    Err(Refusal::Declined(reason.into()))
}

/// The runtime's own compiler will raise the exception that such a method deserves.
pub(crate) fn invalid(what: &str) -> Refusal {
    Refusal::Declined(format!("invalid CIL: {what}").into())
}

pub(crate) fn failed(cause: impl ToString) -> Refusal {
    Refusal::Failed(cause.to_string())
}
