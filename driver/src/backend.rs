//! The code generators that this build has: one for each target whose feature is on.

use rootwise_codegen::{Backend, Code, Options, Phase};
use rootwise_ir::host::Host;
use rootwise_ir::{Error, Function, Platform};

use crate::Target;

#[cfg(not(any(feature = "x64", feature = "arm64", feature = "riscv64")))]
compile_error!("turn on at least one of the features `x64`, `arm64` and `riscv64`");

macro_rules! backends {
    ($($feature:literal => $target:ident in $krate:ident,)*) => {
        pub(crate) enum AnyBackend {
            $(#[cfg(feature = $feature)] $target(Backend<$krate::$target>),)*
        }

        impl AnyBackend {
            pub(crate) fn new(target: Target) -> Option<Self> {
                match target {
                    $(
                        #[cfg(feature = $feature)]
                        Target::$target => Some(Self::$target(Backend::default())),
                        #[cfg(not(feature = $feature))]
                        Target::$target => None,
                    )*
                }
            }

            pub(crate) fn compile(
                &mut self,
                function: &Function,
                host: &dyn Host,
                options: &Options,
                done: &mut dyn FnMut(Phase),
            ) -> Result<Code, Error> {
                match self {
                    $(
                        #[cfg(feature = $feature)]
                        Self::$target(backend) => backend.compile_in_phases(function, host, options, done),
                    )*
                }
            }
        }

        impl Target {
            /// Every target that this build can compile for.
            pub const ALL: &'static [Self] = &[$(#[cfg(feature = $feature)] Self::$target,)*];

            /// How it passes structs and vectors, for running [`Morph`](rootwise_ir::Morph) by
            /// itself; `None` if its feature is off.
            pub fn platform(self) -> Option<&'static dyn Platform> {
                match self {
                    $(
                        #[cfg(feature = $feature)]
                        Self::$target => Some(Backend::<$krate::$target>::PLATFORM),
                        #[cfg(not(feature = $feature))]
                        Self::$target => None,
                    )*
                }
            }
        }
    };
}

backends! {
    "x64" => X64 in rootwise_codegen_x64,
    "arm64" => Arm64 in rootwise_codegen_arm64,
    "riscv64" => Riscv64 in rootwise_codegen_riscv64,
}
