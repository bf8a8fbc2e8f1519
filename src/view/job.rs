//! A job as its readers see it: one result, though reruns may have split it over several attempts.

use std::time::Duration;

use crate::model::{Attempt, AttemptState, CaseFinding, Inquiry, Rerun, RerunWork, RoundJob, words};

words! {
    /// Whose workspace a rerun is in.
    RerunSide {
        /// That of the failed attempt.
        Own = "own",
        /// That of a build of the target.
        Target = "target",
    }
}

impl RerunSide {
    pub fn of(attempt: &Attempt) -> Self {
        if attempt.workspace().round == attempt.round { Self::Own } else { Self::Target }
    }
}

/// Whether the job's latest attempt goes on from a failure that was excused.
pub fn is_excused(job: &RoundJob) -> bool {
    job.latest().is_some_and(|attempt| attempt.rerun.is_some())
}

/// The attempts that started from the first step. The later steps after an excuse are no new try.
pub fn tries(job: &RoundJob) -> impl DoubleEndedIterator<Item = &Attempt> {
    job.attempts.iter().filter(|attempt| attempt.rerun.is_none())
}

/// The attempt whose log a reader wants. Once an excused job has passed, that is the one with the build and the tests.
pub fn telling_attempt(job: &RoundJob) -> Option<&Attempt> {
    let excused = tries(job).next_back().filter(|_| job.state() == AttemptState::Passed);
    excused.or(job.latest())
}

/// Of the latest try with its later steps, and without the samples. Absent until the job has a result.
pub fn run_time(job: &RoundJob) -> Option<Duration> {
    let latest = job.latest().filter(|_| job.state().has_ended())?;
    let excused = tries(job).next_back().filter(|_| is_excused(job));
    [Some(latest), excused].into_iter().flatten().filter_map(Attempt::run_time).reduce(|sum, time| sum + time)
}

/// Whether retention has removed its log and its artifacts.
pub fn has_lost_its_files(attempt: &Attempt) -> bool {
    attempt.started_at.is_some() && attempt.state.has_ended() && attempt.kept_bytes.is_none()
}

/// What the reruns of the latest try have found.
pub fn rerun_findings(job: &RoundJob) -> &[CaseFinding] {
    tries(job).next_back().and_then(|attempt| attempt.inquiry.as_ref()?.findings()).unwrap_or_default()
}

/// Why the job waits, what it is doing about its failed cases, or why it ended as it did.
pub fn job_note(job: &RoundJob) -> Option<String> {
    let latest = job.latest()?;
    if job.is_held() {
        return Some("held by fail_fast, until it is known whose fault the failure is".into());
    } else if !job.is_under_inquiry() {
        return latest.note.clone();
    }
    let sample = job.samples.last().filter(|sample| !sample.state.has_ended());
    let awaits_control = matches!(latest.inquiry, Some(Inquiry::AwaitsControl { .. }));
    let doing = match sample.map(RerunSide::of) {
        None if awaits_control => "waiting for a build of the target, to run its failed cases there",
        Some(RerunSide::Target) => "running its failed cases on the target",
        Some(RerunSide::Own) | None => "running its failed cases again",
    };
    let obstacle = sample.and_then(|sample| sample.note.as_ref());
    Some(obstacle.map_or(doing.into(), |note| format!("{doing}; {note}")))
}

/// What an attempt in another's workspace runs.
pub fn rerun_title(rerun: &Rerun, side: RerunSide) -> &'static str {
    match (&rerun.work, side) {
        (RerunWork::Cases(_), RerunSide::Own) => "rerun of the cases",
        (RerunWork::Cases(_), RerunSide::Target) => "rerun of the cases on the target",
        (RerunWork::Step, RerunSide::Own) => "rerun of the step",
        (RerunWork::Step, RerunSide::Target) => "rerun of the step on the target",
        (RerunWork::LaterSteps { .. }, _) => "rest of the job, after the excuse",
    }
}
