//! The precompiled methods of .NET's shared framework, from the installation on this machine.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rootwise::gcinfo::coreclr::{self, Decoded, image};

/// The folder of the newest .NET 10 that `DOTNET_ROOT`, or else `PATH`, leads to.
pub fn find() -> Option<PathBuf> {
    let on_path = || Some(which::which("dotnet").ok()?.canonicalize().ok()?.parent()?.to_owned());
    let root = env::var_os("DOTNET_ROOT").map(PathBuf::from).or_else(on_path)?;
    let versions = fs::read_dir(root.join("shared/Microsoft.NETCore.App")).ok()?.flatten();
    let patch = |name: &str| name.strip_prefix("10.0.")?.parse::<u32>().ok();
    let found = versions.filter_map(|it| Some((patch(it.file_name().to_str()?)?, it.path())));
    found.max().map(|(_, folder)| folder)
}

/// Visits each method's blob, as it is stored and as it decodes.
pub fn for_each(folder: &Path, mut visit: impl FnMut(&[u8], Decoded) -> Result<()>) -> Result<()> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "dll"));
    paths.sort();
    for path in paths {
        let mut read = || -> Result<()> {
            for method in image::methods(&fs::read(&path)?)? {
                let decoded = coreclr::decode(method.arch, method.gc_info)?;
                visit(&method.gc_info[..decoded.len], decoded)?;
            }
            Ok(())
        };
        read().with_context(|| path.display().to_string())?;
    }
    Ok(())
}
