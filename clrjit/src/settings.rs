//! The environment variables, which are read once.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    let text = |name| set(name).map(|value| value.to_string_lossy().into_owned());
    Settings {
        verify: set("ROOTWISE_VERIFY").is_some_and(|value| value != "0"),
        log: set("ROOTWISE_LOG").map(PathBuf::from),
        record: set("ROOTWISE_RECORD").map(PathBuf::from),
        enrich: set("ROOTWISE_ENRICH").is_none_or(|value| value != "0"),
        only: text("ROOTWISE_ONLY").map(Names),
        dump: text("ROOTWISE_DUMP").map(Names),
    }
});

pub(crate) struct Settings {
    pub(crate) verify: bool,
    pub(crate) log: Option<PathBuf>,
    pub(crate) record: Option<PathBuf>,
    pub(crate) enrich: bool,
    pub(crate) only: Option<Names>,
    pub(crate) dump: Option<Names>,
}

impl Settings {
    /// Asking for a name takes time.
    pub(crate) fn needs_names(&self) -> bool {
        self.verify
            || self.log.is_some()
            || self.record.is_some()
            || self.only.is_some()
            || self.dump.is_some()
    }
}

/// Parts of the names of methods, with commas between.
pub(crate) struct Names(String);

impl Names {
    pub(crate) fn include(&self, name: &str) -> bool {
        self.0.split(',').any(|part| !part.is_empty() && name.contains(part))
    }
}
