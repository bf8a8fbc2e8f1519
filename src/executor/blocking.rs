//! Keeps file work off the async threads, which a slow or shared file system would stall.

use std::io;

/// Runs `work` on Tokio's threads for blocking calls. Once begun, it ends even if nobody waits for it any more.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
