//! Answers that say what is wrong with a request.

use axum::http::StatusCode;

/// An answer other than 200 that is the visitor's doing.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub StatusCode, pub String);

pub fn not_found(what: &str) -> anyhow::Error {
    Refused(StatusCode::NOT_FOUND, format!("There is no such {what}.")).into()
}
