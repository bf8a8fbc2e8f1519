//! Takes the secrets out of an ended job's stored log.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::model::{MaskedChunks, Masker};

/// A log that cannot be masked is not kept.
pub(super) fn mask_log(log: &Path, masker: &Masker) -> io::Result<()> {
    let input = match File::open(log) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        input => input?,
    };
    let masked = log.with_extension("masked");
    let rewrite = || {
        let mut output = File::create(&masked)?;
        for chunk in MaskedChunks::of_whole(input, masker.clone()) {
            output.write_all(&chunk?)?;
        }
        fs::rename(&masked, log)
    };
    rewrite().inspect_err(|_| {
        let _ = fs::remove_file(log);
        let _ = fs::remove_file(&masked);
    })
}
