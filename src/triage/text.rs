//! Turns a raw line into what a person would have seen on a terminal, less its timestamp.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memchr2};
use regex::bytes::Regex;

use crate::model::{Masker, clip};

const ESCAPE: u8 = 0x1b;
/// Rules see this much of each end of a longer line.
const MATCHED_END_BYTES: usize = 1024;
const SHOWN_BYTES: usize = 500;

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

pub fn fixed_text(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is fixed")
}

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?";
    // `gh run view --log` puts the job and the step first.
    fixed(&format!(
        r"(?-u)^(?:[^\t]+\t[^\t]+\t(?:\xEF\xBB\xBF)?{time} |(?:\xEF\xBB\xBF)?(?:\[{time}\] ?|{time}(?: |$))?)"
    ))
});

/// What `ctest -V`, `srun -l`, MPI launchers, BuildKit, mock and GitHub Actions put before a program's output.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"(?-u)^(?: {0,3}\d+: |\[\d+,\d+\]<std(?:out|err)>: ?|#\d+ \d+\.\d+ |DEBUG util\.py:\d+:  ?|##\[error\])+")
});

static CHECKOUT: LazyLock<regex::Regex> = LazyLock::new(|| fixed_text(r"(?-u)/(?:[\w.@+~-]+/)*[0-9a-f]{32}/work/src/"));

/// Not yet masked, unless it had to be cut: only [`shown`] or masked text may leave the module.
pub fn clean<'a>(raw: &'a [u8], masker: &Masker) -> Cow<'a, [u8]> {
    let raw = raw.trim_ascii_end();
    let mut line = if memchr2(ESCAPE, b'\r', raw).is_some() { Cow::Owned(as_displayed(raw)) } else { raw.into() };
    if (matches!(line.first(), Some(b'0'..=b'9' | b'[' | 0xEF)) || memchr(b'\t', &line).is_some())
        && let Some(end) = TIMESTAMP.find(&line).map(|stamp| stamp.end())
    {
        match &mut line {
            Cow::Borrowed(line) => *line = &line[end..],
            Cow::Owned(line) => drop(line.drain(..end)),
        }
    }
    if line.len() > 2 * MATCHED_END_BYTES {
        let mut masked = masker.mask_bytes(&line).into_owned();
        if masked.len() > 2 * MATCHED_END_BYTES {
            masked.splice(MATCHED_END_BYTES..masked.len() - MATCHED_END_BYTES, " … ".bytes());
        }
        return masked.into();
    }
    line
}

/// Without escape sequences, and without the states of a progress bar that a CR has overwritten.
fn as_displayed(raw: &[u8]) -> Vec<u8> {
    let mut states = raw.rsplit(|&byte| byte == b'\r').map(|state| anstream::adapter::strip_bytes(state).into_vec());
    let mut last = states.find(|state| !state.trim_ascii_end().is_empty()).unwrap_or_default();
    last.truncate(last.trim_ascii_end().len());
    last
}

/// A clean line as the program itself wrote it.
pub fn unlabelled(line: &[u8]) -> &[u8] {
    LABEL.find(line).map_or(line, |label| &line[label.end()..])
}

/// The number that `ctest -V` has put before a clean line.
pub fn test_number(line: &[u8]) -> Option<u32> {
    str::from_utf8(&line[..memchr(b':', line)?]).ok()?.parse().ok()
}

/// A raw line, ready for people.
pub fn shown(raw: &[u8], masker: &Masker) -> String {
    shorten(&readable(&clean(raw, masker), masker))
}

/// Clean bytes as masked text.
pub fn readable(clean: &[u8], masker: &Masker) -> String {
    let mut text = String::from_utf8_lossy(&masker.mask_bytes(clean)).into_owned();
    let is_hidden = |c: char| c.is_control() && !matches!(c, '\t' | '\n');
    if text.contains(is_hidden) {
        // Taking them out may join the halves of a secret.
        text = masker.mask(&text.replace(is_hidden, ""));
    }
    without_checkout(&text).into_owned()
}

/// Paths in an attempt's checkout become paths in the repository.
pub fn without_checkout(text: &str) -> Cow<'_, str> {
    if text.contains("/work/src/") { CHECKOUT.replace_all(text, "") } else { text.into() }
}

pub fn shorten(text: &str) -> String {
    clip(text, SHOWN_BYTES)
}
