//! All the SQL. One SQLite file in the state folder holds everything but logs, workspaces and mirrors.
//!
//! Every call is synchronous. Most touch a few rows, and are made straight from async code. Those that search the
//! history or may wait for the disk move off the async threads by themselves, and search on a connection of their own.

mod attempts;
mod backup;
mod baselines;
mod batches;
mod blocking;
mod branch_commits;
mod branches;
mod case_history;
mod case_list;
mod case_names;
#[cfg(test)]
mod case_tests;
mod case_totals;
mod cases;
mod columns;
mod control_passes;
mod dashboard;
mod database;
mod disabled;
mod doubts;
mod folder;
mod groups;
mod history;
mod identities;
mod job_outcomes;
mod ledger;
mod machine_time;
mod migrations;
mod opening;
mod outages;
mod published;
mod pulls;
mod reserve;
mod retention;
mod round_list;
mod rounds;
#[cfg(test)]
pub mod samples;
mod served;
mod shared_runs;
mod target_rounds;
#[cfg(test)]
mod tests;
mod tip_causes;
mod troubles;

pub use backup::back_up;
pub use case_list::CaseQuery;
pub use dashboard::JobDay;
pub use database::Store;
pub use disabled::{DisabledEntry, ListOrigin};
pub use folder::{Ownership, make_state_dir};
pub use ledger::RepoLedger;
pub use opening::{begin_outage_in, end_outage_in};
pub use pulls::WatchedRepo;
