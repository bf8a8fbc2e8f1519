//! Why a result file does not count.

use super::limits::{MAX_CASES, MAX_FILE};

/// Each reads well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum ResultsError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("over the limit of {} MiB or {MAX_CASES} cases", MAX_FILE >> 20)]
    TooLarge,
    #[error("{0}")]
    Malformed(String),
    #[error("truncated: {0}")]
    Truncated(String),
    /// The file itself says that the run does not count.
    #[error("{0}")]
    Void(String),
}

impl From<serde_json::Error> for ResultsError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Truncated(error.to_string()) } else { Self::Malformed(error.to_string()) }
    }
}
