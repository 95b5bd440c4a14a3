//! The phrases that reports are made of.

use rootwise_gcinfo::Kind;
use rootwise_gcinfo::facts::Conversion;

use super::Role;
use crate::HoleKind;
use crate::claims::Claim;
use crate::subject::{Place, Subject};
use crate::value::{Value, Was};

pub(crate) fn a_kind(kind: Option<Kind>) -> &'static str {
    match kind {
        None => "a scalar",
        Some(Kind::Ref) => "a ref",
        Some(Kind::Interior) => "an interior pointer",
        Some(Kind::Tagged) => "a tagged word",
    }
}

impl Value {
    /// What a location holds. A stale value is described as what it was.
    pub(super) fn describe(self, subject: &Subject<'_>) -> String {
        let phrase = match self {
            Self::Unwritten => "nothing yet, on some path",
            Self::Junk | Self::Excused => "junk",
            Self::Zero => "zero",
            Self::NullBased | Self::Loaded | Self::Scalar => a_kind(None),
            Self::Resume => "the address of a resume",
            Self::Ref => a_kind(Some(Kind::Ref)),
            Self::Interior => a_kind(Some(Kind::Interior)),
            Self::Tagged => a_kind(Some(Kind::Tagged)),
            Self::Stale(Was::Pointer(kind)) => a_kind(Some(kind)),
            Self::Frame(_) | Self::InFrame => "an address in the frame",
            Self::Parent(_) => "an address in the main part's frame",
            Self::Anywhere => "an interior pointer that may be in the frame",
            Self::Derived | Self::Stale(Was::Derived) => "an integer derived from a pointer",
            Self::Stale(Was::Saved) => "one of the caller's values",
            Self::Saved(reg) => return Claim::Saved(reg).describe(subject),
            Self::SavedFloat(reg) => return Claim::SavedFloat(reg).describe(subject),
            Self::ReturnAddress => return Claim::ReturnAddress.describe(subject),
        };
        phrase.to_owned()
    }
}

impl Claim {
    pub(crate) fn describe(self, subject: &Subject<'_>) -> String {
        match self {
            Self::Nothing => "nothing".to_owned(),
            Self::Root(kind) => a_kind(Some(kind)).to_owned(),
            Self::Saved(reg) => format!("the caller's {}", subject.name(Place::Reg(reg))),
            Self::SavedFloat(reg) => format!("the caller's {}", subject.float_name(reg)),
            Self::ReturnAddress => "the return address".to_owned(),
        }
    }

    /// What it is called when the claim is made of a place that cannot meet it.
    pub(crate) fn hole_kind(self) -> HoleKind {
        match self {
            Self::Nothing | Self::Root(_) => HoleKind::JunkReported,
            Self::Saved(_) | Self::SavedFloat(_) => HoleKind::SavedRegister,
            Self::ReturnAddress => HoleKind::ReturnAddress,
        }
    }
}

impl Role {
    /// What is done with the value: "it is ...".
    pub(super) fn describe(self, subject: &Subject<'_>) -> String {
        match self {
            Self::Operand => "computed with".to_owned(),
            Self::Address => "used as an address".to_owned(),
            Self::Compared => "compared".to_owned(),
            Self::Bits => "used as a scalar".to_owned(),
            Self::Stored(kind) => format!("stored as {}", a_kind(kind)),
            Self::Passed(kind) => format!("passed as {}", a_kind(kind)),
            Self::PassedBeyondFrame => "passed in a tail call".to_owned(),
            Self::KeptAlive => "kept alive".to_owned(),
            Self::Returned(kind) => format!("returned as {}", a_kind(kind)),
            Self::Resumed => "returned as one of this catch's resumes".to_owned(),
            Self::Converted(Conversion::Allocated) => "made a new object".to_owned(),
            Self::Converted(Conversion::ToRaw) => "made a raw address".to_owned(),
            Self::Converted(Conversion::ToPinned) => "made a pinned address".to_owned(),
            Self::Converted(Conversion::FromRaw) => "taken for a raw address".to_owned(),
            Self::Converted(Conversion::WrapRef) => "tagged as a ref".to_owned(),
            Self::Converted(Conversion::WrapBits) => "tagged as a scalar".to_owned(),
            Self::Converted(Conversion::UnwrapRef | Conversion::UnwrapBits) => {
                "untagged".to_owned()
            }
            Self::Converted(conversion) => format!("converted by `{conversion:?}`"),
            Self::Restored(claim) => format!("taken for {}", claim.describe(subject)),
            Self::Claimed(Claim::Root(kind), _) => format!("reported as {}", a_kind(Some(kind))),
            Self::Claimed(claim, _) => format!("described as {}", claim.describe(subject)),
        }
    }
}
