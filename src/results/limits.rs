//! How much of a result file is read and kept.

/// The most bytes of a JUnit, findings or SARIF document. The other formats stream, and keep at most this much.
pub const MAX_FILE: u64 = 128 << 20;
pub(super) const MAX_CASES: usize = 1_000_000;
/// Of the cases inside one file's CTest tests. Beyond it, a CTest test stands for its inner cases.
pub(super) const MAX_INNER_BYTES: usize = 32 << 20;
pub(super) const MAX_OBJECTS: usize = 500_000;
/// Of a list of disabled tests. Every case is held against each wildcard.
pub(super) const MAX_LIST: usize = 4 << 20;
pub(super) const MAX_WILDCARDS: usize = 5000;
/// A message stops at the last whole line within this size, so that no secret is cut before it is masked.
pub(super) const MAX_MESSAGE: usize = 64 << 10;

/// A message of bearable length, or nothing for a blank one.
pub(super) fn bounded(text: &str) -> Option<String> {
    let mut text = text.trim();
    if text.len() > MAX_MESSAGE {
        let fits = (0..=MAX_MESSAGE).rev().find_map(|end| text.get(..end))?;
        text = fits.rsplit_once('\n').map_or(fits, |(lines, _)| lines);
    }
    (!text.is_empty()).then(|| text.to_owned())
}

/// Adds a line to a message. False if there is no room for it.
pub(super) fn append(message: &mut String, line: &str) -> bool {
    let fits = message.len() + line.len() < MAX_MESSAGE;
    if fits && !line.trim().is_empty() {
        message.extend([line, "\n"]);
    }
    fits
}
