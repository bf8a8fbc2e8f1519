//! Patterns over a pull request's labels.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::error::Fault;
use super::globs::refuse_negation;
use super::yaml::Node;
use crate::model::Label;

/// Letter case does not count, as on GitHub, and `*` crosses `/`. A label's exact name always matches it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct LabelGlobs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl LabelGlobs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn matches(&self, label: &Label) -> bool {
        let is_named = self.patterns.iter().any(|pattern| Label::from(pattern) == *label);
        is_named || self.set.is_match(label.as_str().to_lowercase())
    }
}

impl TryFrom<Vec<String>> for LabelGlobs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            set.add(GlobBuilder::new(&pattern.to_lowercase()).literal_separator(false).build()?);
        }
        Ok(Self { set: set.build()?, patterns })
    }
}

impl From<LabelGlobs> for Vec<String> {
    fn from(globs: LabelGlobs) -> Self {
        globs.patterns
    }
}

impl PartialEq for LabelGlobs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for LabelGlobs {}

/// The patterns that are written at `node`.
pub fn compile(patterns: Vec<String>, node: &Node) -> Result<LabelGlobs, Fault> {
    refuse_negation(&patterns, node)?;
    LabelGlobs::try_from(patterns).map_err(|error| node.fault(error))
}
