//! The rules, as pure functions: state and time in, what to do out.

mod blame;
mod causes;
mod command;
mod evidence;
mod flakiness;
mod inspection;
mod intake;
mod merge;
mod next_step;
mod outcome;
mod pull;
mod review;
mod round;
mod selection;
#[cfg(test)]
mod simulation;
mod situation;
mod slots;
mod start;
#[cfg(test)]
mod tests;
mod verdict;

pub use blame::{blocked_jobs, diagnose};
pub use causes::{grouped_causes, suspects};
pub use evidence::{ControlResult, ControlSpec, Evidence, is_mended, still_speaks, usable_result};
pub use flakiness::flaky_cases;
pub use inspection::{see_head, whose_trust_matters};
pub use next_step::{Fault, NextStep, NextStepFacts, Parked, bars_a_required_job, next_step};
pub use outcome::{outcome, round_to_report};
pub use pull::{Action, Decision, decide};
pub use round::{is_final, next_steps};
pub use selection::{Disposition, JobSelection, PlannedJob, with_needs};
pub use situation::{Situation, is_asleep, is_watched, main_branches};
pub use slots::{Candidate, Placement, place};
pub use start::{Start, note_start};
pub use verdict::{counted_round, of_jobs};
