//! Slow work in synchronous calls that async code makes.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Does `work` here and now, while another thread takes over the async tasks that would have waited for this one.
/// A runtime of one thread has nobody to hand them to.
///
/// It is for what is rare. Each thread that gets the tasks grows a heap of its own, so frequent use costs memory.
pub(super) fn off_async_threads<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
