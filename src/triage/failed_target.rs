//! Finds what to ask make or ninja for, to meet a build's first failure again.

use std::sync::LazyLock;

use regex::Regex;

use super::text::fixed_text;

/// A make that another has called names its targets from its own folder, so only the outermost one counts, and
/// the one that CMake calls for each of its targets.
static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(concat!(
        r"^FAILED: (?:\[code=\d+\] )?(\w[\w./+@-]*)(?: |$)",
        r"|^\S*make\[[23]\]: \*\*\* \[\S*CMakeFiles/(\w[\w.+-]*)\.dir/",
        r"|^\S*make: \*\*\* \[(?:\S+: )?(\w[\w./+@-]*)\] Error \d+$",
    ))
});

/// Every line that names a target holds one of these.
pub const WORDS: [&str; 2] = ["FAILED:", "] Error"];

pub fn named_in(line: &str) -> Option<String> {
    Some(FAILED.captures(line)?.extract::<1>().1[0].to_owned())
}
