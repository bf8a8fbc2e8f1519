//! A round in words: what it is of, why it ran, and what it came to.

use super::group::pulls;
use super::prose::{Piece, Prose, block, code, prose, text};
use crate::model::{
    Basis, CancelReason, Plan, Purpose, RepoName, Request, RequestKind, Round, Subject, Tally, Trigger, Verdict, clip,
    moment, numbers,
};
use crate::policy::outcome;

/// A round's outcome at a glance. The order is that of importance to a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// It has come to something other than a pass.
    Red,
    Running,
    Green,
}

impl Progress {
    pub fn of(round: &Round) -> Self {
        match outcome(round) {
            Verdict::Passed | Verdict::NothingToTest | Verdict::Overridden => Self::Green,
            Verdict::Starting | Verdict::Running => Self::Running,
            Verdict::Uninspected
            | Verdict::Draft
            | Verdict::Wip
            | Verdict::Unwatched
            | Verdict::Flooded(_)
            | Verdict::Troubled(_)
            | Verdict::Exhausted
            | Verdict::Cancelled(_)
            | Verdict::Conflict
            | Verdict::BadJobFile
            | Verdict::BadJobChange
            | Verdict::Unusable
            | Verdict::Failed
            | Verdict::Errored
            | Verdict::Blocked
            | Verdict::Stale(_) => Self::Red,
        }
    }

    fn icon(self) -> &'static str {
        match self {
            Self::Red => "❌",
            Self::Running => "🔄",
            Self::Green => "✅",
        }
    }
}

/// What a round is of, for a list of rounds of all kinds.
pub fn topic(plan: &Plan, repository: Option<&RepoName>) -> Prose {
    let repository = repository.map(text);
    let pull = plan.subject.pull().map(|number| Prose::from(Piece::Pull(number)));
    match plan.purpose() {
        Purpose::PullRequest => match &plan.subject {
            Subject::Batch(members) => prose![repository, ", batch of ", pulls(members)],
            Subject::Group(members) => prose![repository, ", merge group of ", pulls(members)],
            _ => prose![repository, pull],
        },
        Purpose::Command => prose![repository, pull, ", by command"],
        Purpose::Merged => prose!["Merge of ", repository, pull],
        Purpose::Control if plan.is_search() => {
            prose!["Search on ", repository, " ", text(&plan.target), ", at ", code(plan.head.short())]
        }
        Purpose::Control => prose!["Control on ", repository, " ", text(&plan.target)],
        Purpose::Schedule => prose!["Schedule of ", repository, " ", text(&plan.target)],
        Purpose::Local => prose!["Local run"],
    }
}

/// What a round is for. An ordinary one of a pull request needs no such word.
pub fn round_about(plan: &Plan) -> Option<Prose> {
    let target = code(&plan.target);
    let words = match (&plan.subject, &plan.trigger) {
        (Subject::Pull(_), Trigger::Batch(_)) => {
            prose!["It was ", trigger_text(&plan.trigger), ", and this round keeps what that run showed."]
        }
        (Subject::Pull(_), _) if plan.purpose() == Purpose::Command => {
            prose!["This round runs only what a command asked for."]
        }
        (Subject::Pull(_) | Subject::Local, _) => return None,
        (Subject::Merged(_), _) => prose!["This round tests ", target, " after the pull request was merged."],
        (Subject::Schedule(_), _) => prose!["This round runs the scheduled jobs of ", target, "."],
        (Subject::Control, Trigger::Search) => {
            prose!["This is one step in the search for the commit that broke ", target, "."]
        }
        (Subject::Control, Trigger::Confirmation(_)) => {
            prose![
                "This round runs failed tests again on the parent of the commit that seems to have broken ",
                target,
                "."
            ]
        }
        (Subject::Control, _) => prose![
            "A control runs jobs on ",
            target,
            " by itself. It shows whether another round's failure is there too, or has been mended."
        ],
        (Subject::Batch(_), _) => {
            prose!["This batch tests its pull requests together on ", target, ", so that one pass can merge them all."]
        }
        (Subject::Group(_), _) => {
            prose![
                "This round tests the commit that GitHub's merge queue has made of ",
                target,
                " and its pull requests."
            ]
        }
    };
    Some(words)
}

/// Why a pull request's round ran.
pub fn trigger_text(trigger: &Trigger) -> Prose {
    match trigger {
        Trigger::First => prose!["new head"],
        Trigger::Resumed => prose!["resumed"],
        Trigger::Retry => prose!["timed retry"],
        Trigger::TargetMoved => prose!["the target moved"],
        Trigger::TargetMended => prose!["the target was mended"],
        Trigger::MergeQueue => prose!["retest for the merge queue"],
        Trigger::Batch(run) if run.ahead.is_empty() => prose!["tested as the first of a batch"],
        Trigger::Batch(run) => prose!["tested in a batch, behind ", text(numbers(&run.ahead))],
        Trigger::Search => prose!["search for a culprit"],
        Trigger::Confirmation(_) => prose!["reruns on a culprit's parent"],
        Trigger::Unblocked => prose!["a job that blocked others has passed"],
        Trigger::Requested(request) => {
            let what = match &request.kind {
                RequestKind::Retest
                | RequestKind::RetestAll
                | RequestKind::RetestMatching(_)
                | RequestKind::RetestAny(_) => prose!["retest"],
                RequestKind::TryJobs(_) => code("try-jobs"),
                RequestKind::Run { .. } => Piece::Cell(command(request)).into(),
            };
            prose![what, request.by.as_ref().map(|by| prose![" for ", text(by)])]
        }
    }
}

fn command(request: &Request) -> String {
    clip(&request.kind.to_string(), 200)
}

/// A round that was read without its jobs has the tally with which it ended.
pub fn tally(round: &Round) -> Tally {
    if round.jobs.is_empty() { round.tally } else { Tally::of(&round.jobs) }
}

/// For the list of earlier rounds.
pub fn round_result(round: &Round) -> Prose {
    match round.plan.basis {
        Basis::Ready(_) => text(tally(round)),
        Basis::Conflict(_) => prose!["conflict"],
        Basis::BadJobFile(_) => prose!["broken job file"],
        Basis::BadJobChange(_) => prose!["broke the job file"],
        Basis::Unusable(_) => prose!["could not be checked out"],
    }
}

/// The heading of a round that has a section to itself, beside the one that gives the verdict.
pub fn round_title(round: &Round, progress: Progress) -> Prose {
    let plan = &round.plan;
    let head = code(plan.head.short());
    let what = match (plan.purpose(), &plan.trigger) {
        (Purpose::Command, Trigger::Requested(request)) => {
            prose![code(command(request)), request.by.as_ref().map(|by| prose![", for ", text(by)])]
        }
        _ if matches!(plan.subject, Subject::Group(_)) => {
            prose!["The merge group of ", pulls(plan.subject.members()), ", on ", head]
        }
        (Purpose::Merged, _) => prose!["After the merge, on ", head],
        (Purpose::Command | Purpose::PullRequest | Purpose::Schedule | Purpose::Control | Purpose::Local, _) => {
            prose![head, ", ", text(moment(round.started_at))]
        }
    };
    let result = match plan.basis {
        Basis::Ready(_) | Basis::Conflict(_) => round_result(round),
        Basis::BadJobFile(_) | Basis::BadJobChange(_) => prose!["the job file is broken"],
        Basis::Unusable(_) => prose!["it cannot be checked out"],
    };
    prose![progress.icon(), " ", what, ": ", result]
}

/// The error that kept a round from having jobs.
pub fn obstacle(basis: &Basis) -> Option<&str> {
    match basis {
        Basis::Ready(_) | Basis::Conflict(_) => None,
        Basis::BadJobFile(error) | Basis::BadJobChange(error) | Basis::Unusable(error) => Some(error),
    }
}

/// Why a round has no result of its jobs, or only a part of one.
pub fn round_note(round: &Round) -> Option<Prose> {
    match &round.plan.basis {
        Basis::Ready(_) | Basis::Conflict(_) => round.cancelled.as_ref().map(cancellation),
        Basis::BadJobFile(error) | Basis::Unusable(error) => Some(text(error)),
        Basis::BadJobChange(error) => Some(prose!["This pull request breaks the job file:", block(error)]),
    }
}

fn cancellation(reason: &CancelReason) -> Prose {
    match reason {
        CancelReason::Superseded => prose!["Cancelled by a push, a retest, or a change of target or of Depends-On."],
        CancelReason::Closed => prose!["Cancelled when the pull request was closed."],
        CancelReason::Held => prose!["Cancelled when the pull request was labelled as work in progress."],
        CancelReason::Distrusted => prose!["Cancelled: the person who let it run is no longer trusted."],
        CancelReason::Asked(by) => prose!["Cancelled by ", text(by), "."],
        CancelReason::Unwanted => prose!["Cancelled: nobody waits for it any more."],
        CancelReason::Overdue => {
            prose!["Cancelled: none of its jobs has run for two days. Tell whoever runs the tester."]
        }
    }
}

/// Every other cancellation follows from something that the reader can see on the pull request.
pub fn overdue_note(round: &Round) -> Option<Prose> {
    round.cancelled.as_ref().filter(|reason| **reason == CancelReason::Overdue).map(cancellation)
}
