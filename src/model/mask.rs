//! Hides known secrets, and text shaped like a token, in anything that people may read.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use regex::bytes::Regex;

const HIDDEN: &[u8] = b"***";

/// Shorter values would blank out ordinary words, and give themselves away by doing so.
const SHORTEST_SECRET: usize = 4;

static TOKEN_SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?-u)gh[pousr]_[A-Za-z0-9][A-Za-z0-9._-]{19,}",
        r"|github_pat_[A-Za-z0-9_]{20,}",
        r"|glpat-[A-Za-z0-9_-]{20,}",
        r"|\bAKIA[0-9A-Z]{16}\b",
        r"|\bxox[abprs]-[A-Za-z0-9-]{10,}",
        r"|\bsk-[A-Za-z0-9_-]{32,}",
        r"|\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
        r"|(?P<before>://[^/:@\s]+:)[^/@\s]+(?P<after>@)",
        r"|(?P<header>(?i:authorization): ?(?i:basic|bearer|token) )[A-Za-z0-9._~+/=-]{8,}",
    ))
    .expect("the pattern is fixed")
});

/// The default knows no secret, and hides token shapes only.
#[derive(Clone, Debug, Default)]
pub struct Masker {
    secrets: Option<AhoCorasick>,
}

impl Masker {
    /// Logs are read line by line, so each line of a longer secret is a secret too.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = secrets.into_iter().flat_map(str::lines).map(str::trim);
        let lines = lines.filter(|line| line.len() >= SHORTEST_SECRET);
        // Left to choose, it would spend most of a MiB on the lines of the App's key alone.
        let compact = Some(AhoCorasickKind::ContiguousNFA);
        let secrets = AhoCorasick::builder().kind(compact).match_kind(MatchKind::LeftmostLongest).build(lines);
        Self { secrets: Some(secrets.expect("secrets are far smaller than the automaton's limit")) }
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let shapes = &b"${before}${header}***${after}"[..];
        match &self.secrets {
            Some(secrets) if secrets.is_match(bytes) => {
                let known = secrets.replace_all_bytes(bytes, &vec![HIDDEN; secrets.patterns_len()]);
                Cow::Owned(TOKEN_SHAPES.replace_all(&known, shapes).into_owned())
            }
            _ => TOKEN_SHAPES.replace_all(bytes, shapes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_line_by_line() {
        let masker = Masker::new(["first line\nsecond line\n", "no"]);
        assert_eq!(masker.mask("a second line, no more"), "a ***, no more");
    }

    #[test]
    fn hides_token_shapes() {
        let token = format!("ghs_{}", "12345_eyJh.bG-ci".repeat(30));
        let masker = Masker::default();
        assert_eq!(masker.mask(&format!("using {token} now")), "using *** now");
        assert_eq!(masker.mask("https://bot:hunter2@example.org/x"), "https://bot:***@example.org/x");
        assert_eq!(masker.mask("Authorization: Bearer abcdefgh123"), "Authorization: Bearer ***");
        assert_eq!(masker.mask("http://localhost:8080/a@b"), "http://localhost:8080/a@b");
    }
}
