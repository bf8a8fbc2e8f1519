//! An operator's files that replace built-in templates, one by one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::read_text;

pub struct Overrides(Vec<PathBuf>);

impl Overrides {
    /// A file that looks like a template and has none of the `known` names is pointed out, since it changes nothing.
    pub fn find(folder: Option<&Path>, known: &[String]) -> Result<Self> {
        let Some(folder) = folder else { return Ok(Self(Vec::new())) };
        let list = || std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
        let files = list().with_context(|| format!("cannot read templates_dir {}", folder.display()))?;
        for file in files.iter().filter(|file| !known.iter().any(|name| file.ends_with(name))) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if let Some(meant) = known.iter().find(|known| known.split('.').next() == name.split('.').next()) {
                tracing::warn!("{} is not used; to replace a template, name it {meant}", file.display());
            }
        }
        Ok(Self(files))
    }

    /// The text of the operator's file of this name, or else `built_in`.
    pub fn read(&self, name: &str, built_in: &str) -> Result<String> {
        match self.0.iter().find(|file| file.ends_with(name)) {
            Some(file) => Ok(read_text(file)?.replace("\r\n", "\n").replace('\r', "\n")),
            None => Ok(built_in.to_owned()),
        }
    }
}
