//! Names and numbers, each with a type of its own so that none is taken for another.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! text {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into().into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        text!($(#[$doc])* #[derive(PartialEq, Eq, PartialOrd, Ord, Hash)] $name);
    };
}

/// A name that GitHub compares without regard to case, but shows as it was typed.
macro_rules! caseless_name {
    ($(#[$doc:meta])* $name:ident) => {
        text!($(#[$doc])* $name);

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                caseless(&self.0).cmp(caseless(&other.0))
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $name {}
    };
}

fn caseless(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

number!(
    /// GitHub's id of a repository, which survives a rename.
    RepoId
);
number!(PullNumber);
number!(IssueNumber);
number!(CommentId);
number!(EventId);
number!(ReviewId);
number!(CheckRunId);
number!(RoundId);
number!(AttemptId);

name!(Branch);
name!(
    /// One cell of the matrix.
    JobName
);
name!(ExecutorName);
name!(PoolName);
name!(DeviceId);
name!(
    /// The prefix of a repository's variables, such as `KOKKOS` in `KOKKOS_SOURCE_SHA`.
    Alias
);
name!(
    /// The random id by which an attempt's folder and remote job are found again.
    AttemptTag
);
name!(
    /// An executor's own name for a job that it accepted: a process, a Slurm job, a queue item.
    Handle
);
name!(
    /// A job's identity: a digest of everything that can change its result.
    Inputs
);
name!(
    /// A digest of a job's expanded definition, under which the store keeps it.
    Definition
);

/// A digest of the part of a job's identity that its definition and its executor's settings give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Recipe(pub Arc<str>);

caseless_name!(Login);
caseless_name!(Label);
caseless_name!(
    /// `owner/name`.
    RepoName
);
caseless_name!(
    /// `organization/slug`.
    TeamName
);

impl AttemptTag {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string().into())
    }
}

/// The full id of a git object. It is plain hex, so it is safe in a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "The full id of a git commit.")]
pub struct Sha(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a full commit SHA")]
pub struct NotASha(String);

impl Sha {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl TryFrom<String> for Sha {
    type Error = NotASha;

    fn try_from(text: String) -> Result<Self, NotASha> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase().into()))
        } else {
            Err(NotASha(text))
        }
    }
}

impl FromStr for Sha {
    type Err = NotASha;

    fn from_str(text: &str) -> Result<Self, NotASha> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sha_is_whole_and_hex() {
        assert_eq!("A".repeat(40).parse::<Sha>().unwrap().as_str(), "a".repeat(40));
        for wrong in ["", "abc1234", &"g".repeat(40), &format!("--{}", "a".repeat(38))] {
            assert!(wrong.parse::<Sha>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn labels_ignore_case_and_branches_do_not() {
        assert_eq!(Label::from("at: retest"), Label::from("AT: RETEST"));
        assert_ne!(Branch::from("main"), Branch::from("Main"));
    }
}
