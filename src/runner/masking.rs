//! Takes the secrets out of an ended job's stored log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use crate::model::Masker;

pub(super) fn mask_log(log: &Path, masker: &Masker) -> io::Result<()> {
    const LONGEST_LINE: u64 = 16 << 20;
    let mut input = match File::open(log) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        input => BufReader::new(input?),
    };
    let masked = log.with_extension("masked");
    let mut output = BufWriter::new(File::create(&masked)?);
    let mut line = Vec::new();
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        output.write_all(&masker.mask_bytes(&line))?;
        line.clear();
    }
    output.flush()?;
    std::fs::rename(masked, log)
}
