//! Patterns over paths, branches and job names.

use globset::{GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::error::Fault;
use super::yaml::Node;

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
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: impl AsRef<std::path::Path>) -> bool {
        self.set.is_match(path)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        }
        Ok(Self { set: set.build()?, patterns })
    }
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
