//! Why an executor failed, sorted by whether asking again can help.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExecutorError {
    /// Asking again later may work, and the call may have taken effect. It never means a lost job.
    #[error("{0}")]
    Unreachable(String),
    /// Asking again will not help until the operator acts.
    #[error("{0}")]
    Refused(String),
}

/// Trouble with the bot's own disk or processes, which may pass.
impl From<std::io::Error> for ExecutorError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

pub type ExecutorResult<T> = Result<T, ExecutorError>;
