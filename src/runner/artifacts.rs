//! Tells whether a pass can still supply the jobs that need it.

use tokio::task::spawn_blocking;

use super::Runner;
use super::kept_artifacts::KeptArtifacts;
use crate::model::Attempt;

impl Runner {
    /// Whether every artifact that the attempt left is still on disk, at its full size. It is true of one that left none.
    #[expect(dead_code, reason = "job selection does not ask yet")]
    pub fn has_artifacts(&self, attempt: &Attempt) -> impl Future<Output = bool> + Send + use<> {
        let kept = KeptArtifacts::of(attempt, self.shared.context.folder(&attempt.tag));
        async move {
            let Some(kept) = kept else { return true };
            spawn_blocking(move || kept.verify().is_ok()).await.unwrap_or(false)
        }
    }
}
