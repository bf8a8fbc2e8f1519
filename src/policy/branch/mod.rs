//! The rules of a target branch: its merge queue, the controls that run on it, its health and its schedules.

mod controls;
mod decision;
mod health;
mod merge_answer;
mod queue;
mod record;
mod schedule;
mod situation;

pub use controls::note_recheck;
pub use decision::{BranchDecision, decide_branch};
pub use health::note_pursuit;
pub use merge_answer::{MergeAttempt, is_passing_refusal, may_merge, note_merge_attempt, note_merge_sent};
pub use record::{BranchRecord, is_tip_lagging};
pub use schedule::{note_scheduled, schedule_results};
pub use situation::{BranchEffect, BranchSituation, Errand};
