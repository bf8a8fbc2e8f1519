//! The rules, as pure functions: state and time in, what to do out.

pub mod access;
mod asks;
mod awaiting_blame;
mod batch;
mod blame;
mod branch;
mod causes;
mod command;
mod controls;
mod counted_blame;
mod culprits;
mod evidence;
mod fail_fast;
mod flakiness;
mod floods;
mod group;
mod identity;
mod inquiry;
mod inspection;
mod intake;
mod job_file;
mod last_word;
mod merge;
mod next_step;
mod outcome;
mod overrides;
mod patience;
mod pull;
mod queueing;
mod reading;
mod record;
mod reporting;
mod review;
mod room;
mod round;
mod selection;
mod sharing;
mod situation;
mod slots;
mod start;
mod start_order;
mod stations;
mod statuses;
mod suites;
#[cfg(test)]
mod tests;
mod tree_parts;
mod trust;
mod verdict;

pub use asks::{Asks, ControlAsk, QueueEntry, Readiness, askers};
pub use batch::{Batch, BatchWork, Member, Stacking, admission_of, can_batch, jobs_of_batch, may_join};
pub use blame::{TipCauses, diagnose, suspects};
pub use branch::{
    BranchDecision, BranchEffect, BranchRecord, BranchSituation, Errand, MergeAttempt, decide_branch, is_tip_lagging,
    may_merge, note_merge_attempt, note_merge_sent, note_pursuit, note_recheck, note_scheduled, schedule_results,
};
pub use causes::grouped_causes;
pub use controls::{Explained, explain, is_worth_controls, plan_control, recheck_ask};
pub use culprits::{
    BranchTip, Breakage, BreakageId, Complaint, ComplaintAsk, HealthFacts, JobCost, LandedPull, PastRun, Progress,
    Pursuit, Search, SearchMove, Sides, cheapest_job, dependency_landings, landings, may_bisect, oldest_tip,
};
pub use evidence::{ControlResult, Evidence, earliest_control, usable_result};
pub use fail_fast::{Course, course, own_failures, unstarted_jobs};
pub use flakiness::{flake, is_unsteady};
pub use floods::{awaits_a_person, prolific_authors, trim_activity, watched_upstream};
pub use group::{
    GroupDecision, GroupMember, GroupSituation, GroupStart, claims, decide_group, fit_to_group, group_round_to_explain,
    is_group_of, note_enqueue_answer, red_group, shown_on_commit,
};
pub use identity::cards;
pub use inquiry::{
    Expected, InquiryStep, RunEnding, TargetFacts, closed, earliest_case_run, excuse, is_awaiting_evidence,
    is_step_done, later_steps, next_confirming, next_inquiry_step, plan_samples, suspect_cases,
};
pub use inspection::{Arrival, first_record, is_idle};
pub use job_file::{
    JobFile, JobFileError, PresentJobs, choose_job_file, note_changed_image, note_job_check, note_same_jobs,
    settings_digest,
};
pub use last_word::{
    is_blame_unfinished, is_explained_by_branch, is_explained_by_pull, is_explained_in_group, last_word,
};
pub use merge::{note_merged, was_merged_by_bot};
pub use next_step::{Fault, NextStep, NextStepFacts, Parked, bars_a_required_job, next_step};
pub use outcome::{outcome, round_to_report};
pub use overrides::possible_overriders;
pub use patience::{Silence, is_past_hope, overdue_in_queue};
pub use pull::{Decision, Effect, decide};
pub use reading::{is_asleep, is_watched, labels_for_jobs, main_branches, stack_branches};
pub use record::Record;
pub use reporting::{Announcement, LabelChange, Shown, announcements, asks_meanwhile, label_changes, shown_rounds};
pub use room::{expired_caches, fills_the_disk, keeps_workspace, share_of_disk};
pub use round::{Next, is_final, next_steps, with_supplier_cards};
#[cfg(any(test, feature = "demo"))]
pub use selection::Disposition;
pub use selection::{
    JobSelection, PlannedJob, has_path_filter, jobs_for, jobs_of_round, kept_supplies, with_needs, with_suppliers,
};
pub use sharing::{Share, may_take, outlasts_cancel, share};
pub use situation::{Situation, is_fresh};
pub use slots::{Candidate, Placement, place, place_except};
pub use start::{Start, note_start, note_start_failed};
pub use start_order::{BRANCH_ROUNDS_FOR_ORDER, OWN_ROUNDS_FOR_ORDER, prioritise};
pub use stations::{machine, station};
pub use statuses::{Sharer, shown_status};
pub use suites::{Completeness, grouped_suite_changes, suite_change};
pub use tree_parts::{ignore_lists, may_have_same_inputs, tree_part};
pub use trust::{inquiry, is_trust_current, may_go_on, trust_basis};
pub use verdict::{Milestone, gating_jobs, milestone, of_jobs};
