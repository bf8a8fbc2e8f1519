//! The result of one of the doctor's checks.

use crate::github::GitHubError;

pub type Finding = Result<Note, Fault>;

pub enum Note {
    Works(String),
    /// With the reason.
    NotChecked(&'static str),
    /// The jobs that could not be tried, and why.
    NotTried(String),
    /// No fault, but perhaps not what the operator expects.
    Remark(String),
}

pub fn works(what: impl Into<String>) -> Finding {
    Ok(Note::Works(what.into()))
}

pub struct Fault {
    pub what: String,
    /// Absent where `what` says it.
    pub remedy: Option<String>,
}

impl Fault {
    pub fn new(what: impl std::fmt::Display, remedy: impl Into<String>) -> Self {
        Self { what: format!("{what:#}"), remedy: Some(remedy.into()) }
    }

    pub fn plain(what: impl std::fmt::Display) -> Self {
        Self { what: format!("{what:#}"), remedy: None }
    }
}

impl From<GitHubError> for Fault {
    fn from(error: GitHubError) -> Self {
        let remedy = match error {
            GitHubError::Refused { status: 401, .. } => {
                "check that the key belongs to github.app_id and that this machine's clock is right, \
                 or that the token has not expired"
            }
            GitHubError::Refused { status: 404, .. } => return Self::plain(error),
            GitHubError::Refused { .. } => "give the App or the account the access that GitHub asks for",
            GitHubError::RateLimited { .. } => "try again then",
            GitHubError::NotFound => "check github.api_url, which is https://HOST/api/v3 for Enterprise Server",
            GitHubError::Unavailable(_) => "check github.api_url, and HTTPS_PROXY if this machine needs a proxy",
        };
        Self::new(error, remedy)
    }
}
