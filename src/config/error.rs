//! What is wrong with a file, and where.

use std::fmt;

use serde::de;

/// A fault in a settings or job file. It shows as `file:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    pub file: String,
    /// Absent when the file could not be read at all.
    pub line: Option<usize>,
    pub cause: String,
}

/// The number of a node, counted through its file. Only an error needs it turned into a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeNumber(pub usize);

/// An error on its way up to the file that can say its line.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    pub place: Option<NodeNumber>,
    pub cause: String,
}

impl Fault {
    pub fn at(place: NodeNumber, cause: impl fmt::Display) -> Self {
        Self { place: Some(place), cause: cause.to_string() }
    }

    /// The innermost place wins.
    pub fn or_at(self, place: NodeNumber) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self { place: None, cause: cause.to_string() }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::custom(unknown("key", key, known.iter().copied()))
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("`{value}` is not one of {}", known.join(", ")))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("the key `{key}` is missing"))
    }
}

/// Says that `name` is no known `what`, and which comes nearest.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let name = shortened(name);
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &shortened(other).to_lowercase());
    match known.into_iter().map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("unknown {what} `{name}`; the nearest valid one is `{nearest}`"),
        None => format!("unknown {what} `{name}`; none is defined"),
    }
}

/// As much of a value as a message can bear.
pub fn shortened(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(100).collect()
}
