//! Merging in batches: who is tested together, what a result means, and how a pass lands.

mod life;
mod members;
mod record;
mod search;

pub(super) use life::{Turn, advance};
pub use members::{Stacking, admission_of, can_batch, jobs_of_batch, may_join};
pub use record::{Batch, BatchWork, Batching, Member};
