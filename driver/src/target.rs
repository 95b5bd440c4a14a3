//! The machines that can be compiled for.

use std::fmt;
use std::str::FromStr;

use rootwise_gcinfo::Arch;

/// The machine to compile for. Any host compiles for any target whose Cargo feature is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// x86-64-v2, under the System V ABI.
    X64,
    /// ARMv8.0-A, under AAPCS64.
    Arm64,
    /// RV64GC, under LP64D.
    Riscv64,
}

impl Target {
    /// The target whose code can be run in this process, if there is one.
    pub const HOST: Option<Self> = if cfg!(target_os = "linux") { Self::PROCESSOR } else { None };

    const PROCESSOR: Option<Self> = cfg_select! {
        target_arch = "x86_64" => Some(Self::X64),
        target_arch = "aarch64" => Some(Self::Arm64),
        target_arch = "riscv64" => Some(Self::Riscv64),
        _ => None,
    };

    /// Its name: `x64`, `arm64` or `riscv64`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::X64 => "x64",
            Self::Arm64 => "arm64",
            Self::Riscv64 => "riscv64",
        }
    }

    /// Its architecture, as GC info names it.
    pub const fn arch(self) -> Arch {
        match self {
            Self::X64 => Arch::X64,
            Self::Arm64 => Arch::Arm64,
            Self::Riscv64 => Arch::Riscv64,
        }
    }
}

/// The target for this machine's processor, or else x64.
// Not one of those that are built: any other crate in a program could then change it by a feature.
impl Default for Target {
    fn default() -> Self {
        Self::PROCESSOR.unwrap_or(Self::X64)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no [`Target`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a target; they are x64, arm64 and riscv64")]
pub struct UnknownTarget(String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let found =
            [Self::X64, Self::Arm64, Self::Riscv64].into_iter().find(|it| it.name() == name);
        found.ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}
