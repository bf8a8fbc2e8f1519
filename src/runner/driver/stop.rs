//! Why an attempt leaves its driver without a result of its job's.

pub(super) enum Stop {
    Cancelled,
    /// Its device failed the check, and it waits for another.
    GiveBack,
    Lost(anyhow::Error),
    /// The store does not take writes, so nothing can be recorded now.
    Unrecorded(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Lost(error)
    }
}
