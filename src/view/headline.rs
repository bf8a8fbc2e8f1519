//! Where a pull request stands, as the top of its comment and its line of statuses say it.

use super::facts::PullFacts;
use super::job_file::tried_by;
use super::prose::{Prose, block, code, listed, prose, text};
use crate::model::{
    CancelReason, Diagnosis, Flood, MergeOutcome, MergeState, PullState, StaleReason, StatusState, Tally, Upstream,
    Verdict, clip,
};
use crate::policy::bars_a_required_job;

/// What a pull request is told whose repository has left the settings in the middle of its round.
pub const NO_LONGER_TESTED: &str = "Cancelled: this repository is no longer tested";
pub const NO_LONGER_TESTED_DETAIL: &str = "It was removed from the tester's settings, so this head gets no result.";

pub struct Headline {
    /// It starts with an icon.
    pub title: Prose,
    /// What the title has no room for.
    pub explanation: Option<Prose>,
}

impl Headline {
    pub fn new(facts: PullFacts) -> Self {
        match &facts.standing.merge {
            MergeState::Merged(Some(MergeOutcome::NotAsTested)) => Self {
                title: prose!["⚠️ Merged, but not as tested"],
                explanation: Some(prose![
                    code(&facts.snapshot.pull.target),
                    " moved in the instant before the merge, so the merged tree is not the one that passed. \
                     Check the branch."
                ]),
            },
            MergeState::Merged(None | Some(MergeOutcome::ByHand | MergeOutcome::AsTested)) => {
                Self::of(prose!["🟣 Merged"])
            }
            MergeState::Closed => Self::of(prose!["⚪ Closed"]),
            MergeState::ByHand
            | MergeState::Offered
            | MergeState::Barred(_)
            | MergeState::Asked
            | MergeState::Queued { .. }
            | MergeState::GitHubQueue(_)
            | MergeState::Aside(_)
            | MergeState::Refused(_) => Self::of_verdict(facts),
        }
    }

    fn of(title: Prose) -> Self {
        Self { title, explanation: None }
    }

    fn of_verdict(facts: PullFacts) -> Self {
        let standing = facts.standing;
        let target = code(&facts.snapshot.pull.target);
        let mut explanation = None;
        let title = match &standing.verdict {
            Verdict::Uninspected => prose!["🔒 Waiting for inspection"],
            Verdict::Draft => prose!["⏸️ Waiting: this is a draft"],
            Verdict::Wip => prose!["⏸️ Waiting: work in progress"],
            Verdict::Unwatched => prose!["⏸️ Pull requests into ", target, " are not tested"],
            Verdict::Flooded(flood) => {
                explanation = Some(prose![text(flood_text(*flood))]);
                prose!["⏸️ The conversation is too long to read"]
            }
            Verdict::Troubled(trouble) => {
                explanation = Some(block(clip(trouble, 2000)));
                prose!["⚠️ Testing cannot start"]
            }
            Verdict::Exhausted => prose!["⏸️ This head has had all its automatic rounds"],
            Verdict::Starting | Verdict::Running => match standing.tally.failed {
                0 => prose!["🔄 Testing"],
                failed => prose!["🔄 Testing: ", failed, " failed so far"],
            },
            Verdict::Cancelled(CancelReason::Asked(by)) => prose!["🚫 Cancelled by ", text(by)],
            Verdict::Cancelled(
                CancelReason::Superseded
                | CancelReason::Closed
                | CancelReason::Held
                | CancelReason::Distrusted
                | CancelReason::Unwanted
                | CancelReason::Overdue,
            ) => prose!["🚫 Cancelled"],
            Verdict::Conflict => prose!["❌ Conflicts with ", target],
            Verdict::BadJobFile => prose!["⚠️ The job file on ", target, " is broken"],
            Verdict::BadJobChange => prose!["❌ This pull request breaks the job file"],
            Verdict::Unusable => prose!["❌ This commit cannot be checked out"],
            Verdict::Failed => prose!["❌ ", failed(standing.tally), own_job_file(facts), unfinished(standing.tally)],
            Verdict::Errored => prose!["⚠️ The test machines failed, so there is no result"],
            Verdict::Blocked if facts.gating_round().is_some_and(bars_a_required_job) => {
                prose!["⛔ Some required jobs may not run on this head"]
            }
            Verdict::Blocked => prose!["⛔ Some required jobs have not run"],
            Verdict::Passed => green(passed(standing.tally), facts),
            Verdict::NothingToTest => green(prose!["Nothing to test"], facts),
            Verdict::Overridden => green(prose!["Overridden, though not every required job has passed"], facts),
            Verdict::Stale(StaleReason::Age) => prose!["🕰️ Stale: passed, but too long ago"],
            Verdict::Stale(StaleReason::TargetMoved) => prose!["🕰️ Stale: passed, but ", target, " has moved since"],
            Verdict::Stale(StaleReason::Labels) => prose!["🕰️ Stale: passed, but with other labels than it has now"],
            Verdict::Stale(StaleReason::NewJob) => {
                let jobs = &standing.missing_jobs;
                let names = listed(jobs, 10, |job| code(job));
                explanation = (!jobs.is_empty()).then(|| prose!["Required now, and without a pass: ", names, "."]);
                if jobs.len() > 1 {
                    prose!["🕰️ Stale: ", jobs.len(), " required jobs have not run"]
                } else {
                    prose!["🕰️ Stale: a required job has not run"]
                }
            }
        };
        Self { title, explanation }
    }
}

pub fn flood_text(flood: Flood) -> String {
    let when = match flood {
        Flood::TooLong => "",
        Flood::TooLongForNow => " while its quota of requests to GitHub is low",
    };
    format!(
        "This pull request has more than {} comments, reviews or events, which is the most that the tester reads{when}. \
         So no command, label or review counts, and nothing starts.",
        flood.limit()
    )
}

fn failed(required: Tally) -> Prose {
    match (required.failed, required.unskipped()) {
        (0, _) => prose!["A job that required jobs need has failed"],
        (_, 1) => prose!["The required job failed"],
        (failed, all) => prose![failed, " of ", all, " required jobs failed"],
    }
}

/// What follows a count of failures, in a round that is red before its end.
pub(super) fn unfinished(tally: Tally) -> Option<Prose> {
    match (tally.running, tally.waiting) {
        (0, 0) => None,
        (running, 0) => Some(prose![" (", running, " still running)"]),
        (0, waiting) => Some(prose![" (", waiting, " still waiting)"]),
        (running, waiting) => Some(prose![" (", running, " still running, ", waiting, " waiting)"]),
    }
}

fn passed(required: Tally) -> Prose {
    match required.unskipped() {
        0 => prose!["No required job applies"],
        1 => prose!["The required job passed"],
        all => prose!["All ", all, " required jobs passed"],
    }
}

fn green(result: Prose, facts: PullFacts) -> Prose {
    if facts.standing.twins.is_empty() {
        prose!["✅ ", result, own_job_file(facts)]
    } else {
        prose!["⏳ ", result, own_job_file(facts), ", but a status is still pending"]
    }
}

fn own_job_file(facts: PullFacts) -> Option<Prose> {
    tried_by(facts.gating_round()?).map(|_| prose![" with this pull request's own job file"])
}

/// What a line about the tests must add, in brackets, for a pass not to say too much. It is empty if there is nothing.
pub fn reservations(facts: PullFacts) -> String {
    let Some(Diagnosis { excused, suites, .. }) = facts.round.map(|facts| facts.diagnosis) else {
        return String::new();
    };
    let all = [
        (!excused.is_empty(), "flaky tests excused"),
        (suites.iter().any(|change| change.dropped.count > 0), "tests dropped"),
        (suites.iter().any(|change| change.newly_skipped.count > 0), "tests newly skipped"),
    ];
    let applying = Vec::from_iter(all.into_iter().filter_map(|(applies, words)| applies.then_some(words)));
    if applying.is_empty() { String::new() } else { format!(" ({})", applying.join(", ")) }
}

pub struct StatusLine {
    pub state: StatusState,
    pub icon: &'static str,
    pub description: String,
}

/// The three statuses as this pull request has earned them, and then what keeps GitHub from showing them so.
pub fn status_lines(facts: PullFacts) -> Vec<StatusLine> {
    let standing = facts.standing;
    let mut descriptions = standing.descriptions();
    if let Some(by) = facts.gating_round().and_then(tried_by) {
        descriptions.tests = format!("{} (with this pull request's own job file, for {by})", descriptions.tests);
    }
    descriptions.tests.push_str(&reservations(facts));
    let states = standing.states();
    let own = descriptions.iter().map(|(gate, description)| (states[gate], description.clone()));
    let twins = standing.twins_line().map(|line| (StatusState::Pending, line));
    let line = |(state, description)| {
        let icon = match state {
            StatusState::Success => "✅",
            StatusState::Pending => "⏳",
            StatusState::Error | StatusState::Failure => "❌",
        };
        StatusLine { state, icon, description }
    };
    own.chain(twins).map(line).collect()
}

/// What became of a `Depends-On` line.
pub fn upstream_note(upstream: &Upstream) -> Prose {
    let fate = match upstream.found.as_ref().map(|found| (&found.pull.state, &found.pull.head)) {
        Some((PullState::Open, head)) => prose!["tested at ", code(head.short())],
        Some((PullState::Merged { .. }, _)) => prose!["which has merged"],
        Some((PullState::Closed, _)) => prose!["which was closed unmerged and is not tested"],
        None => prose!["which is no pull request of a listed dependency and is not tested"],
    };
    prose!["Depends on ", code(clip(&upstream.url, 200)), ", ", fate, "."]
}
