//! How the model's values go into columns and come back.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Error, Result, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{
    AttemptId, AttemptState, Branch, CaseOutcome, CauseKind, Definition, ExecutorName, Inputs, JobName, Pull,
    PullNumber, Purpose, RepoId, RoundId, Sha, Signature, Timestamp,
};

pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        serde_json::to_string(&self.0).map(Into::into).map_err(|error| Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

pub struct Millis(pub Timestamp);

impl ToSql for Millis {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.0.as_millisecond().into())
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Millis).map_err(FromSqlError::other)
    }
}

pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    Ok(row.get::<_, Json<T>>(column)?.0)
}

pub fn optional_json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<Option<T>> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|json| json.0))
}

/// The pull request in the column `snapshot`. The rest of the snapshot is skipped.
pub fn snapshot_pull(row: &Row) -> Result<Option<Pull>> {
    #[derive(Deserialize)]
    struct PartOfSnapshot {
        pull: Pull,
    }
    Ok(optional_json(row, "snapshot")?.map(|part: PartOfSnapshot| part.pull))
}

pub fn time(row: &Row, column: &str) -> Result<Timestamp> {
    Ok(row.get::<_, Millis>(column)?.0)
}

pub fn optional_time(row: &Row, column: &str) -> Result<Option<Timestamp>> {
    Ok(row.get::<_, Option<Millis>>(column)?.map(|millis| millis.0))
}

macro_rules! integer_columns {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok(self.0.cast_signed().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Ok(Self(value.as_i64()?.cast_unsigned()))
            }
        }
    )*};
}

macro_rules! text_columns {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok(self.as_str().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::try_from(value.as_str()?.to_owned()).map_err(FromSqlError::other)
            }
        }
    )*};
}

/// Stores each variant of an enum as a word. The words belong to the format: they stay as they are when a variant is
/// renamed or shown differently, and queries may spell them out.
macro_rules! word_column {
    ($name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        impl ToSql for $name {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok(match self { $(Self::$variant => $word),* }.into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                match value.as_str()? {
                    $($word => Ok(Self::$variant),)*
                    other => Err(FromSqlError::Other(format!("{other:?} is no {}", stringify!($name)).into())),
                }
            }
        }
    };
}

integer_columns!(RepoId, PullNumber, RoundId, AttemptId);
text_columns!(Sha, Branch, JobName, Inputs, Definition, ExecutorName);

word_column!(AttemptState {
    Waiting = "waiting",
    Submitting = "submitting",
    Queued = "queued",
    Running = "running",
    Passed = "passed",
    Failed = "failed",
    Error = "error",
    Cancelled = "cancelled",
    Skipped = "skipped",
    Blocked = "blocked",
});

word_column!(Purpose {
    PullRequest = "pull_request",
    Control = "control",
    Merged = "merged",
    Schedule = "schedule",
    Command = "command",
    Local = "local",
});

word_column!(CauseKind {
    Configure = "configure",
    Compile = "compile",
    Link = "link",
    Test = "test",
    Assertion = "assertion",
    Sanitizer = "sanitizer",
    Crash = "crash",
    Timeout = "timeout",
    Resource = "resource",
    Device = "device",
    Network = "network",
    Other = "other",
});

/// From the columns `outcome` and `signature`. Queries spell these numbers out, so they belong to the format.
pub fn read_outcome(row: &Row) -> Result<CaseOutcome> {
    Ok(match row.get("outcome")? {
        0 => CaseOutcome::Passed,
        1 => CaseOutcome::Failed(row.get::<_, Option<String>>("signature")?.map(Signature)),
        2 => CaseOutcome::Skipped,
        3 => CaseOutcome::PassedUnlisted,
        4 => CaseOutcome::FailedInside,
        other => return Err(Error::IntegralValueOutOfRange(0, other)),
    })
}

pub fn outcome_columns(outcome: &CaseOutcome) -> (u8, Option<&str>) {
    match outcome {
        CaseOutcome::Passed => (0, None),
        CaseOutcome::Failed(signature) => (1, signature.as_ref().map(|signature| signature.0.as_str())),
        CaseOutcome::Skipped => (2, None),
        CaseOutcome::PassedUnlisted => (3, None),
        CaseOutcome::FailedInside => (4, None),
    }
}
