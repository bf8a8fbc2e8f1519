//! Recognises credentials that no setting names, by their shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// The group `sure` is a credential whatever it holds. The group `likely` may also be a name in a program.
static TOKEN_SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?-u)\b(?:(?P<sure>ghs_[0-9]+_eyJ[A-Za-z0-9._-]{10,}",
        r"|AKIA[0-9A-Z]{16}\b",
        r"|eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})",
        r"|(?P<likely>gh[pousr]_[A-Za-z0-9][A-Za-z0-9._-]{19,}",
        r"|github_pat_[A-Za-z0-9._]{20,}",
        r"|glpat-[A-Za-z0-9._-]{20,}",
        r"|xox[abprs]-[A-Za-z0-9.-]{10,}",
        r"|sk-[A-Za-z0-9._-]{32,}))",
        r"|://[^/:@\s]+:(?P<password>[^/@\s]+)@",
        r"|(?i:authorization): ?(?i:basic|bearer|token) (?P<header>[A-Za-z0-9._~+/=-]{8,})",
    ))
    .expect("the pattern is fixed")
});

/// A name that is made of words, as `ghs_solver2d_main.c` and `ghs_SimplexSolver` are, and no random text is.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(?:(?:(?:[A-Z]{0,4}[a-z]{2,18}|[A-Z]{1,12})?[0-9]{0,4}[a-zA-Z]?|(?:[A-Z][a-z]{2,15}(?:[0-9]{1,2}[A-Z]?)?)+)(?:[._-]+|$))+$")
        .expect("the pattern is fixed")
});

pub fn find_tokens(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    TOKEN_SHAPES.captures_iter(bytes).filter_map(|found| credential(&found))
}

fn credential(found: &Captures) -> Option<Range<usize>> {
    let likely = found.name("likely").filter(|text| !WORDS.is_match(text.as_bytes()));
    let sure = ["sure", "password", "header"].iter().find_map(|group| found.name(group));
    sure.or(likely).map(|text| text.range())
}
