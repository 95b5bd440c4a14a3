//! Extensions of an instruction set that code may use.

/// An extension that not every processor of its target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// arm64: the atomic instructions of ARMv8.1.
    Lse,
    /// riscv64: address generation.
    Zba,
    /// riscv64: basic bit manipulation.
    Zbb,
}

impl Feature {
    /// Every feature.
    pub const ALL: &'static [Self] = &[Self::Lse, Self::Zba, Self::Zbb];

    /// Its name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lse => "lse",
            Self::Zba => "zba",
            Self::Zbb => "zbb",
        }
    }
}

/// A set of [`Feature`]s. A target ignores those of other targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(u32);

impl Features {
    /// Only what every processor of the target has.
    pub const NONE: Self = Self(0);

    /// Every feature.
    pub const ALL: Self = Self((1 << Feature::ALL.len()) - 1);

    /// Those that this machine's processor has. Code that uses them may not run on another.
    pub fn host() -> Self {
        cfg_select! {
            target_arch = "aarch64" => {
                std::arch::is_aarch64_feature_detected!("lse").then_some(Feature::Lse).into_iter().collect()
            }
            target_arch = "riscv64" => {
                use std::arch::is_riscv_feature_detected as has;
                let found = [has!("zba").then_some(Feature::Zba), has!("zbb").then_some(Feature::Zbb)];
                found.into_iter().flatten().collect()
            }
            _ => Self::NONE,
        }
    }

    /// This set and `feature`.
    #[must_use]
    pub const fn with(self, feature: Feature) -> Self {
        Self(self.0 | 1 << feature as u32)
    }

    /// The members of either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `feature` is a member.
    #[inline]
    pub const fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 != 0
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::NONE, Self::with)
    }
}
