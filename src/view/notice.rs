//! The one line by which people are told that a verdict has turned.

use indexmap::IndexSet;

use super::blame::BlameText;
use super::facts::RoundFacts;
use super::group::pulls;
use super::headline::unfinished;
use super::job_file::tried_by;
use super::prose::{Prose, code, joined, prose, text};
use super::round::obstacle;
use crate::model::{GroupVerdict, Sha, Tally, Verdict, clip};
use crate::policy::outcome;

impl RoundFacts<'_> {
    /// The most important cause, or what kept the round from having jobs, cut to fit a line.
    pub fn first_cause(&self) -> Option<String> {
        let cause = self.diagnosis.causes.first().map(|first| first.cause.message.as_str());
        cause.or(obstacle(&self.round.plan.basis)).map(|message| clip(message, 160))
    }
}

fn with_cause(facts: RoundFacts) -> Option<Prose> {
    facts.first_cause().map(|cause| prose![", with ", code(cause)])
}

/// The notice may be all that an innocent author reads, so it has the first cause's blame, and any other that differs.
fn blame(facts: RoundFacts) -> Option<Prose> {
    let mut texts = facts.diagnosis.causes.iter().map(|blamed| BlameText::new(blamed, &facts.round.plan));
    let first = texts.next()?;
    let others: IndexSet<_> = texts.map(|text| text.fault()).filter(|fault| *fault != first.fault()).collect();
    let others = (!others.is_empty()).then(|| prose![" Fault for the other causes: ", joined(others, "; "), "."]);
    Some(prose![" ", first.paragraph(), others])
}

pub fn verdict_notice(verdict: &Verdict, facts: RoundFacts) -> Prose {
    let round = facts.round;
    let head = code(round.plan.head.short());
    let error = facts.first_cause().map_or(prose!["."], |error| prose![": ", code(error)]);
    match verdict {
        Verdict::Failed => {
            let tally = Tally::of(&round.jobs);
            prose![
                "❌ ",
                head,
                ": ",
                tally.failed,
                " of ",
                round.jobs.len(),
                " jobs failed",
                unfinished(tally),
                with_cause(facts),
                ".",
                blame(facts)
            ]
        }
        Verdict::Errored => prose!["⚠️ ", head, " could not be tested, through no fault of its own."],
        Verdict::Conflict => prose!["❌ ", head, " conflicts with the target branch."],
        Verdict::BadJobFile => prose!["⚠️ ", head, " cannot be tested: the target branch's job file is broken."],
        Verdict::BadJobChange => prose!["❌ ", head, " breaks the job file", error],
        Verdict::Unusable => prose!["❌ ", head, " cannot be checked out", error],
        Verdict::Passed | Verdict::NothingToTest => {
            prose!["✅ ", head, " passes now", tried_by(round).map(|_| prose![", with its own job file"]), "."]
        }
        Verdict::Overridden => {
            prose!["✅ ", head, " is green now by an override, though not every required job passes."]
        }
        Verdict::Uninspected
        | Verdict::Draft
        | Verdict::Wip
        | Verdict::Unwatched
        | Verdict::Starting
        | Verdict::Flooded(_)
        | Verdict::Troubled(_)
        | Verdict::Exhausted
        | Verdict::Running
        | Verdict::Cancelled(_)
        | Verdict::Blocked
        | Verdict::Stale(_) => prose!["⏳ ", head, " has no result that counts."],
    }
}

pub fn red_merge_notice(facts: RoundFacts) -> Prose {
    let commit = code(facts.round.plan.head.short());
    if matches!(outcome(facts.round), Verdict::Cancelled(_)) {
        prose!["⚠️ The jobs that run after the merge were cancelled on ", commit, " before they had a result."]
    } else {
        prose!["❌ The jobs that run after the merge failed on ", commit, with_cause(facts), ".", blame(facts)]
    }
}

pub fn red_group_notice(verdict: &GroupVerdict, facts: RoundFacts) -> Prose {
    let plan = &facts.round.plan;
    let why = match verdict {
        GroupVerdict::CannotRun(..) => prose![". ", text(verdict.description()), "."],
        _ => prose![with_cause(facts), ".", blame(facts)],
    };
    prose!["❌ The merge group of ", pulls(plan.subject.members()), " failed on ", code(plan.head.short()), why]
}

pub fn untested_merge_notice(commit: &Sha) -> Prose {
    prose![
        "⚠️ The target moved in the instant before the merge, so ",
        code(commit.short()),
        " is not the tree that was tested."
    ]
}
