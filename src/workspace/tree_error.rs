//! Why a commit's files cannot be had, by who can do something about it.

#[derive(Debug, thiserror::Error)]
pub(super) enum TreeError {
    /// The change's author can mend it, and these sentences say how.
    #[error("{0}")]
    Unusable(String),
    /// It may pass by itself, or it is not the change's doing.
    #[error(transparent)]
    Trouble(#[from] anyhow::Error),
}
