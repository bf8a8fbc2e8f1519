//! Small files that an operator wrote.

use std::path::Path;

use anyhow::{Context, Result};

/// UTF-8, or whatever a byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        tracing::warn!("{} is not UTF-8 text, so some of its characters are lost; save it as UTF-8", path.display());
    }
    Ok(text.into_owned())
}
