//! Answers that say what is wrong with a request.

use axum::http::StatusCode;

/// An answer other than 200, with words for the visitor.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub StatusCode, pub String);

impl Refused {
    pub fn for_lack_of_github() -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            "GitHub cannot tell just now what you may see or do. Try again soon.".into(),
        )
    }
}

pub fn not_found(what: &str) -> anyhow::Error {
    Refused(StatusCode::NOT_FOUND, format!("There is no such {what}.")).into()
}
