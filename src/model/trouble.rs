//! What was last seen to be wrong with an executor.

use serde::{Deserialize, Serialize};

use super::{AttemptId, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecutorTrouble {
    pub kind: TroubleKind,
    /// The attempt that met it.
    pub attempt: AttemptId,
    pub at: Timestamp,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TroubleKind {
    /// The executor is out of reach, or refuses to answer. This ends when it answers.
    Silence,
    /// It has lost a job. This ends when another job starts or finishes there.
    Loss,
}
