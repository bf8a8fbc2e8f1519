//! The loops that carry out what `policy` decides: the sweep, the reconcilers, a branch's errands, and who wakes whom.
//!
//! It does no I/O of its own. The bot runs it on GitHub, git and SQLite, and the simulation on a world in memory.

mod advance;
mod agenda;
mod arrivals;
mod batches;
mod blame;
mod branch;
mod context;
mod decide;
mod errands;
mod fail_fast;
mod groups;
mod host;
mod images;
mod inquiry;
mod ledger;
mod lineup;
mod locked_branch;
mod memory;
mod merging;
mod prepare;
mod pull;
mod queue_host;
mod run;
mod search;
mod search_steps;
mod sharing;
mod sink;
mod sweep;
mod task;

pub use advance::{Milestones, RoundNews};
pub use agenda::{Agenda, Ending};
#[cfg(test)]
pub use blame::explain;
pub use context::{Engine, Setting};
pub use decide::{Circumstances, decide_pull};
pub use fail_fast::step_fail_fast;
pub use host::{Batches, Completed, Display, Draft, Forge, Git, History, Machines, Merged, PullReport, Waker};
pub use inquiry::step_inquiries;
pub use ledger::{Ledger, PullRow, SavedWith};
pub use queue_host::GitHubQueue;
pub use run::wakes_for;
pub use sharing::is_done_waiting;
pub use sink::AttemptSink;
pub use sweep::{Lifespan, Listing};
pub use task::{Freshness, Task, Wake};
