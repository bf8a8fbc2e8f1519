//! What a log says went wrong, and whose fault it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Configure,
    Compile,
    Link,
    Test,
    Assertion,
    Sanitizer,
    Crash,
    Timeout,
    Resource,
    Device,
    Network,
    Other,
}

impl CauseKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Compile => "compile",
            Self::Link => "link",
            Self::Test => "test",
            Self::Assertion => "assertion",
            Self::Sanitizer => "sanitizer",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::Resource => "resource",
            Self::Device => "device",
            Self::Network => "network",
            Self::Other => "other",
        }
    }
}

/// A cause with its paths, ids and numbers normalised: equal across tests, compilers and checkouts
/// when the fault is the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Signature(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub message: String,
    /// How often it occurred.
    pub count: u64,
    /// Its place in the source.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub signature: Signature,
    /// The line of the log that first shows it, counted from 1.
    pub log_line: Option<u64>,
}

impl Cause {
    /// `file:line`, or as much of it as is known.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or(file.clone(), |line| format!("{file}:{line}")))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    /// Counted from 1, by LF.
    pub line: u64,
    pub text: String,
}
