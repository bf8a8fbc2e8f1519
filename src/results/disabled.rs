//! Lists of tests that are known to fail: hip-tests' `DisabledTests` JSON, and plain text.
//!
//! `script/disabled_filters.sh` reads the same lists inside jobs, and must find the same names.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::error::ResultsError;
use super::input::{document, pattern};
use super::limits::{MAX_LIST, MAX_WILDCARDS};
use crate::model::{DisabledTest, Masker, clip};

/// Names and prose share one JSON array. A name is one word, or starts with an identifier, or has ` - ` and a type.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^ ]*([_*./<]|$| - )"));
/// Prose whatever follows: a banner, or a ticket such as SWDEV-396963.
static BANNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([=#]|\*\*|[A-Z]+-[0-9]+([ :,]|$))"));
static PREPROCESSOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*#\s*(if|define|include|[0-9])"));
static REASON: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[ \t])#"));

/// How many sections after a case's name are looked past.
const MAX_NESTING: usize = 16;
/// Of a name or a reason, in bytes.
const LONGEST_SHOWN: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct DisabledList {
    entries: Vec<DisabledTest>,
    by_name: HashMap<String, usize>,
    with_wildcards: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `DisabledTests`")]
struct HipConfig {
    #[serde(rename = "DisabledTests")]
    disabled: Vec<String>,
}

impl DisabledList {
    pub fn parse(bytes: &[u8]) -> Result<Self, ResultsError> {
        if bytes.len() > MAX_LIST {
            return Err(ResultsError::Malformed(format!("over the limit of {} MiB", MAX_LIST >> 20)));
        }
        // Names that were copied from a web page come with no-break spaces.
        let text = document(bytes)?.replace('\u{a0}', " ");
        let start = text.trim_start();
        let is_array = start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('"'));
        let is_json = start.starts_with('{') || is_array || text.contains("\"DisabledTests\"");
        let list = if is_json { Self::from_json(&text)? } else { Self::from_plain(&text) };
        if list.with_wildcards.len() > MAX_WILDCARDS {
            return Err(ResultsError::Malformed(format!("over the limit of {MAX_WILDCARDS} entries with `*`")));
        }
        Ok(list)
    }

    fn from_json(text: &str) -> Result<Self, ResultsError> {
        if PREPROCESSOR.is_match(text) {
            let advice = "it needs the C preprocessor first: run `cpp -P` on it in a step, and name the output instead";
            return Err(ResultsError::Malformed(advice.into()));
        }
        let mut list = Self::default();
        let mut reason = "";
        let config: HipConfig = serde_json::from_str(text)?;
        for entry in config.disabled.iter().map(|entry| entry.trim_ascii()) {
            if NAME.is_match(entry) && !BANNER.is_match(entry) {
                list.add(entry, reason);
            } else {
                reason = entry;
            }
        }
        Ok(list)
    }

    /// A reason follows its name, or stands on a line of its own and holds until the next blank line.
    fn from_plain(text: &str) -> Self {
        let mut list = Self::default();
        let mut heading = "";
        for line in text.lines().flat_map(|line| line.split('\r')).map(str::trim_ascii) {
            match REASON.find(line).map_or((line, ""), |mark| line.split_at(mark.start())) {
                ("", reason) => heading = reason,
                (name, "") => list.add(name, heading),
                (name, reason) => list.add(name.trim_ascii(), reason),
            }
        }
        list
    }

    /// A name that repeats keeps its first reason. A row of stars is decoration, though it would match every test.
    fn add(&mut self, name: &str, reason: &str) {
        let reason = Some(reason.trim_matches(['=', '#', '*', ' ', '\t'])).filter(|reason| !reason.is_empty());
        if let Some(&known) = self.by_name.get(name) {
            let known = &mut self.entries[known].reason;
            *known = known.take().or(reason.map(str::to_owned));
        } else if !name.is_empty() && !name.starts_with("**") {
            self.by_name.insert(name.to_owned(), self.entries.len());
            self.with_wildcards.extend(name.contains('*').then_some(self.entries.len()));
            self.entries.push(DisabledTest { name: name.to_owned(), reason: reason.map(str::to_owned) });
        }
    }

    pub fn extend(&mut self, other: Self) {
        for entry in other.entries {
            self.add(&entry.name, entry.reason.as_deref().unwrap_or(""));
        }
    }

    pub fn entries(&self) -> &[DisabledTest] {
        &self.entries
    }

    /// The entries as people may be shown them.
    pub fn shown(&self, masker: &Masker) -> Vec<DisabledTest> {
        let text = |text: &str| clip(&masker.mask(text), LONGEST_SHOWN);
        let shown =
            |test: &DisabledTest| DisabledTest { name: text(&test.name), reason: test.reason.as_deref().map(text) };
        self.entries().iter().map(shown).collect()
    }

    /// The entry for a case's whole name. Behind a JUnit class, it may also be for the rest, or for that without
    /// Catch2's sections.
    pub fn find(&self, case_name: &str, class_length: usize) -> Option<&DisabledTest> {
        let after_class = case_name.get(class_length..).filter(|_| class_length > 0);
        let bare = after_class.into_iter().flat_map(|name| {
            [name].into_iter().chain(name.match_indices('/').take(MAX_NESTING).map(|(slash, _)| &name[..slash]))
        });
        [case_name].into_iter().chain(bare).find_map(|name| {
            let wildcard = || self.with_wildcards.iter().find(|at| matches(&self.entries[**at].name, name));
            self.by_name.get(name).or_else(wildcard).map(|at| &self.entries[*at])
        })
    }
}

/// Only `*` is special: test names are full of what a glob library would read as syntax.
fn matches(wildcard: &str, name: &str) -> bool {
    let mut parts = wildcard.split('*');
    let first = parts.next().unwrap_or("");
    let last = parts.next_back().unwrap_or("");
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
