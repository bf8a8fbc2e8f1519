//! An overrider's word that some jobs of one head are not to block it.

use serde::{Deserialize, Serialize};

use super::clock::{TimeSchema, Timestamp};
use super::ids::{JobName, Login, RoundId, Sha};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Override {
    pub by: Login,
    pub reason: String,
    #[schemars(with = "TimeSchema")]
    pub at: Timestamp,
    pub head: Sha,
    /// The round whose results the person had before them.
    pub round: RoundId,
    /// Those that matched and had not passed then. A job that fails only later is not covered.
    pub jobs: Vec<JobName>,
}

/// "alice: the GPU is away", newest first. GitHub refuses a status with a character of four bytes, such as an emoji.
pub fn overrides_line(overrides: &[Override]) -> String {
    let parts = Vec::from_iter(overrides.iter().rev().map(|it| format!("{}: {}", it.by, it.reason)));
    parts.join("; ").replace(|c: char| c.len_utf8() == 4, "\u{fffd}")
}
