//! The inquiry into a job's failed cases: which are run again and where, what the counts say, and when they are excused.

mod chance;
mod confirming;
mod excuse;
mod own_runs;
mod reach;
mod step;
mod target_runs;
mod weighing;

pub(super) use confirming::{Confirmation, confirm, shows_a_flake};
pub use confirming::{next_confirming, plan_samples};
pub use excuse::{Expected, excuse, later_steps};
pub use own_runs::{closed, suspect_cases};
pub use reach::{RunEnding, is_step_done};
pub use step::{InquiryStep, TargetFacts, is_awaiting_evidence, next_inquiry_step};
pub(super) use target_runs::TargetRuns;
pub use target_runs::earliest_case_run;
pub(super) use weighing::ALWAYS;
