//! Patterns over paths, branches and job names.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::error::Fault;
use super::pattern::Pattern;
use super::yaml::Node;
use crate::model::PathPatterns;

/// A pattern over job names, where `*` crosses `/`.
pub fn name_glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).literal_separator(false).build()?.compile_matcher())
}

/// Patterns over paths or branches, where `*` stays within one component and `**` does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
    /// The folders that a pattern spells out on the way to its matches, before any `**`.
    named_folders: GlobSet,
    /// The folders that a pattern reaches only through `**`.
    crossed_folders: GlobSet,
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// The patterns as globs in which `**` is always a whole component, as a shell needs them.
    pub fn globs(&self) -> impl Iterator<Item = String> {
        self.patterns.iter().map(|pattern| Pattern::new(pattern).glob())
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.set.is_match(path)
    }

    /// False only if nothing below the folder can match.
    pub fn may_match_within(&self, folder: impl AsRef<Path>) -> bool {
        self.names_folder(&folder) || self.crossed_folders.is_match(folder)
    }

    /// Whether a pattern leads into the folder without the help of `**`.
    pub fn names_folder(&self, folder: impl AsRef<Path>) -> bool {
        self.named_folders.is_match(folder)
    }

    /// True only if everything below the folder matches.
    pub fn matches_all_within(&self, folder: &str) -> bool {
        let matching = self.set.matches(format!("{folder}/"));
        matching.into_iter().any(|index| Pattern::new(&self.patterns[index]).is_open_ended())
    }

    /// The patterns that can match only the one path that they spell.
    pub fn plain_paths(&self) -> impl Iterator<Item = &Path> {
        self.patterns.iter().filter(|pattern| !pattern.contains(['*', '?', '[', '{', '\\'])).map(Path::new)
    }
}

impl PathPatterns for Globs {
    fn matches(&self, path: &Path) -> bool {
        Self::matches(self, path)
    }

    fn may_match_within(&self, folder: &Path) -> bool {
        Self::may_match_within(self, folder)
    }

    fn names_folder(&self, folder: &Path) -> bool {
        Self::names_folder(self, folder)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        for pattern in &patterns {
            // An error is to quote the pattern as it was written.
            Glob::new(pattern)?;
        }
        let parsed = Vec::from_iter(patterns.iter().map(|pattern| Pattern::new(pattern)));
        Ok(Self {
            set: set_of(parsed.iter().map(Pattern::glob))?,
            named_folders: set_of(parsed.iter().flat_map(Pattern::named_folders))?,
            crossed_folders: set_of(parsed.iter().filter_map(Pattern::crossed_folders))?,
            patterns,
        })
    }
}

fn set_of(globs: impl Iterator<Item = String>) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build()?);
    }
    set.build()
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for Globs {}

/// The patterns that are written at `node`.
pub fn compile(patterns: Vec<String>, node: &Node) -> Result<Globs, Fault> {
    refuse_negation(&patterns, node)?;
    Globs::try_from(patterns).map_err(|error| node.fault(error))
}

pub fn refuse_negation(patterns: &[String], node: &Node) -> Result<(), Fault> {
    match patterns.iter().find(|pattern| pattern.starts_with('!')) {
        Some(pattern) => Err(node.fault(format_args!("`{pattern}`: a pattern cannot be negated with `!`"))),
        None => Ok(()),
    }
}
