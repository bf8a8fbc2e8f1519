//! What a rule is.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::model::CauseKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Cause(CauseKind),
    /// Looks like a cause and is none.
    Ignore,
    /// A test passed, so what it printed is no cause.
    Passed,
    /// A step failed, and clean-up may follow.
    Failed,
    /// A step starts.
    Step,
    /// Draws the excerpt towards the line.
    Hint,
    /// Never worth a line of the excerpt.
    Noise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rank {
    /// Reported if the log has nothing else: `make: *** Error 2`.
    Echo,
    /// Reported if the log has no cause: `ERROR: something`.
    Vague,
    /// A cause, unless it closely follows one: `Aborted`.
    Symptom,
    #[default]
    Cause,
}

/// Compiled when first needed: most logs wake few rules.
pub struct Pattern {
    source: String,
    regex: OnceLock<Regex>,
}

impl Pattern {
    pub fn unchecked(source: &str) -> Self {
        Self { source: source.to_owned(), regex: OnceLock::new() }
    }

    pub fn checked(source: &str) -> Result<Self, regex::Error> {
        Ok(Self { source: source.to_owned(), regex: compile(source)?.into() })
    }

    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| compile(&self.source).expect("a test compiles every built-in pattern"))
    }
}

fn compile(source: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(source).unicode(false).build()
}

/// docs/triage.md describes the fields.
pub struct Rule {
    pub role: Role,
    pub rank: Rank,
    pub words: Vec<String>,
    pub matches: Vec<Pattern>,
    pub above: Option<Pattern>,
    pub below: Vec<Pattern>,
    pub frame_above: Option<Pattern>,
    pub frame_below: Option<Pattern>,
    pub from: Option<Pattern>,
    pub until: Option<Pattern>,
    pub lines: usize,
    pub message: Option<String>,
    pub group: Option<String>,
    pub weight: Option<u8>,
}

impl Rule {
    pub fn new(role: Role) -> Self {
        Self {
            role,
            rank: Rank::default(),
            words: Vec::new(),
            matches: Vec::new(),
            above: None,
            below: Vec::new(),
            frame_above: None,
            frame_below: None,
            from: None,
            until: None,
            lines: 8,
            message: None,
            group: None,
            weight: None,
        }
    }

    /// Which of its patterns is the first to match.
    pub fn matching(&self, line: &[u8]) -> Option<usize> {
        self.matches.iter().position(|pattern| pattern.regex().is_match(line))
    }

    pub fn reads_neighbours(&self) -> bool {
        let patterns = [&self.above, &self.frame_above, &self.frame_below, &self.from, &self.until];
        !self.below.is_empty() || patterns.iter().any(|pattern| pattern.is_some())
    }
}
