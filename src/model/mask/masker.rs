//! Finds what must be hidden in a text, however it is coloured or escaped.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind, packed};

use super::escapes::{Escaping, lines_with_escapes};
use super::prints::{PrintSearch, SecretPrint};
use super::token_shapes::find_tokens;

const HIDDEN: &[u8] = b"***";

/// Shorter values would blank out ordinary words, and give themselves away by doing so.
const SHORTEST_SECRET: usize = 4;

/// How many layers of escaping are taken off, as for JSON inside XML.
const MOST_LAYERS: usize = 2;

/// Logs are read line by line, so each line of a longer secret is a secret too.
pub fn secret_lines(secret: &str) -> impl Iterator<Item = &str> {
    secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET)
}

/// The default knows no secret, and hides token shapes only.
#[derive(Clone, Debug, Default)]
pub struct Masker {
    secrets: Option<AhoCorasick>,
    /// It tells much faster whether a text has any of the `secrets`. Absent if they are too many for it.
    sieve: Option<packed::Searcher>,
    former_secrets: Arc<PrintSearch>,
}

impl Masker {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = Vec::from_iter(secrets.into_iter().flat_map(secret_lines));
        let sieve = packed::Config::new().heuristic_pattern_limits(false).builder().extend(&lines).build();
        // Left to choose, it would spend most of a MiB on the lines of the App's key alone.
        let compact = Some(AhoCorasickKind::ContiguousNFA);
        let secrets = AhoCorasick::builder().kind(compact).match_kind(MatchKind::Standard).build(lines);
        let secrets = secrets.expect("secrets are far smaller than the automaton's limit");
        Self { secrets: Some(secrets), sieve, former_secrets: Arc::default() }
    }

    /// It also hides the secrets of which only these prints are left.
    pub fn with_former_secrets(self, prints: impl IntoIterator<Item = SecretPrint>) -> Self {
        Self { former_secrets: Arc::new(PrintSearch::new(prints)), ..self }
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    /// Every byte that is not part of a secret stays as it is.
    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        hide(bytes, &self.places(bytes))
    }

    /// Where each thing that masking would hide begins, in order. The text must end with a line feed. Where few of its
    /// lines have an escape, this is many times faster than masking it.
    pub fn hidden_starts(&self, text: &[u8]) -> Vec<usize> {
        let mut starts = Vec::from_iter(self.find_plain(text).into_iter().map(|place| place.start));
        for run in lines_with_escapes(text) {
            starts.extend(self.places(&text[run.clone()]).into_iter().map(|place| run.start + place.start));
        }
        starts.sort_unstable();
        starts
    }

    /// Where the secrets are, in order and without overlaps.
    pub(super) fn places(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        joined(self.find_escaped(bytes, MOST_LAYERS))
    }

    fn find_escaped(&self, bytes: &[u8], layers: usize) -> Vec<Range<usize>> {
        let mut places = self.find_plain(bytes);
        if let Some(uncoloured) = Escaping::Terminal.undo(bytes) {
            places.extend(self.find_plain(&uncoloured.bytes).into_iter().map(|place| uncoloured.origin(place)));
        }
        if layers > 0 {
            for decoded in Escaping::OF_FORMATS.iter().filter_map(|escaping| escaping.undo(bytes)) {
                let inner = self.find_escaped(&decoded.bytes, layers - 1);
                places =
                    joined(places.into_iter().chain(inner.into_iter().map(|place| decoded.origin(place))).collect());
            }
        }
        places
    }

    fn find_plain(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let present = self.secrets.iter().filter(|secrets| match &self.sieve {
            Some(sieve) => sieve.find(bytes).is_some(),
            None => secrets.is_match(bytes),
        });
        let present = present.flat_map(|secrets| secrets.find_overlapping_iter(bytes)).map(|found| found.range());
        present.chain(self.former_secrets.find(bytes)).chain(find_tokens(bytes)).collect()
    }
}

fn joined(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_unstable_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    places
}

pub(super) fn hide<'a>(bytes: &'a [u8], places: &[Range<usize>]) -> Cow<'a, [u8]> {
    if places.is_empty() {
        return bytes.into();
    }
    let mut masked = Vec::with_capacity(bytes.len());
    let mut shown_from = 0;
    for place in places {
        masked.extend_from_slice(&bytes[shown_from..place.start]);
        masked.extend_from_slice(HIDDEN);
        shown_from = place.end;
    }
    masked.extend_from_slice(&bytes[shown_from..]);
    masked.into()
}
