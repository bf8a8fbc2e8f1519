//! What the comment, the dashboard, the API and the command line say, in no format yet.
//!
//! All wording is chosen here, by `match`es without a wildcard arm, so a new state does not compile until it has its
//! words. `render` turns them into Markdown, and `web` into JSON and pages.

mod advice;
mod answer;
mod blame;
mod branch;
mod case_history;
mod cases;
mod commits;
mod facts;
mod grid;
mod group;
mod headline;
mod job;
mod job_file;
mod machine_time;
mod merge;
mod notice;
mod overrides;
mod place;
mod prose;
mod round;
mod trace;
mod waiting;
mod words;

pub use advice::{advice, label_refusal_note, twins_note};
pub use answer::{answer_text, button_text, drain_reason, press_text, review_salutation};
pub use blame::{BlameText, cause_remarks, cause_title, comparison_url, short_range};
pub use branch::{MergeQueue, batch_note, health_line, search_note};
pub use case_history::{TestHistory, history_path};
pub use cases::{counts_text, suite_note};
pub use commits::{CommitMark, CommitResult, commit_marks, commit_results, occasion, suspects};
pub use facts::{Names, PullFacts, RoundFacts};
pub use grid::{Grid, JobCell, families};
pub use headline::{
    Headline, NO_LONGER_TESTED, NO_LONGER_TESTED_DETAIL, flood_text, reservations, status_lines, upstream_note,
};
pub use job::{
    RerunSide, has_lost_its_files, is_excused, job_note, rerun_findings, rerun_title, run_time, telling_attempt, tries,
};
pub use job_file::job_file_notes;
pub use machine_time::time_use_title;
pub use merge::merge_note;
pub use notice::{red_group_notice, red_merge_notice, untested_merge_notice, verdict_notice};
pub use overrides::override_notes;
pub use place::{commit_url, place_url};
pub use prose::{Piece, Prose};
pub use round::{
    Progress, obstacle, overdue_note, round_about, round_note, round_result, round_title, tally, topic, trigger_text,
};
pub use trace::{culprit_notice, trace_text};
pub use waiting::waits_for;
pub use words::{
    OriginWord, TriggerWord, VerdictWord, WorkWord, certainty_word, job_icon, origin_word, rerun_word,
    round_state_word, trigger_word, verdict_word,
};

pub use crate::policy::{
    BranchRecord, Breakage, Fault, is_blame_unfinished, is_explained_by_branch, is_explained_by_pull,
    is_explained_in_group, is_watched, last_word, outcome, round_to_report,
};
