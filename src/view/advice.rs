//! The next step in words, and what else the reader must know to take it.

use super::answer::retests_spent_text;
use super::facts::PullFacts;
use super::job_file::{has_untried_changes, try_jobs_command};
use super::prose::{Piece, Prose, block, code, joined, listed, prose, strong, text};
use crate::model::{COMMAND_PREFIX, Certainty, LabelRefusal, Twin, Verdict, moment};
use crate::policy::{NextStep, Parked};

const MOST_TWINS_NAMED: usize = 10;

/// What follows "Next:". It is absent when there is nothing to do.
pub fn advice(facts: PullFacts) -> Option<Prose> {
    let step = &facts.next_step();
    let PullFacts { standing, names, .. } = facts;
    let pull = &facts.snapshot.pull;
    let target = || code(&pull.target);
    let retest = || code(&names.retest);
    let retry_at = standing.retry_at.map(|at| text(moment(at)));
    let retry = retry_at.clone().map(|at| prose![" The failed jobs are retried at ", at, "."]);
    let words = match step {
        NextStep::Nothing => return None,
        NextStep::Inspect(commits) => {
            let commands = Vec::from_iter(commits.iter().map(|sha| format!("{COMMAND_PREFIX} inspect {sha}")));
            prose![
                "a maintainer reads the changes and, if they are safe to run on the test machines, comments:",
                block(commands.join("\n"))
            ]
        }
        NextStep::AwaitTrustLookup => {
            prose!["nothing yet. GitHub did not say who is trusted here, and is being asked again."]
        }
        NextStep::MarkReady => prose!["mark the pull request as ready for review to have it tested."],
        NextStep::RemoveWipLabel => prose!["remove ", code(&names.wip), " to have it tested."],
        NextStep::ChooseAnotherTarget => prose!["choose another target branch to have it tested."],
        NextStep::OpenAnother => prose!["close it, and open a new pull request from the same branch."],
        NextStep::AwaitQuota => prose!["wait; it is read when there is quota again, which GitHub renews each hour."],
        NextStep::AwaitStart => prose!["it is tried again by itself. If this lasts, tell whoever runs the tester."],
        NextStep::AwaitRound => prose!["wait; this comment is kept up to date."],
        NextStep::ResolveConflict => {
            prose!["merge ", target(), " into the branch, or rebase it, and push. Nothing was run."]
        }
        NextStep::MendTargetJobFile(parked) => prose![
            "a maintainer mends the file on ",
            target(),
            match parked {
                None => prose!["; testing then starts by itself."],
                Some(parked) => prose![". Then ", restart(*parked, facts)],
            },
            " This pull request is not at fault. One that mends the file can be tested with its own copy: \
             if this is it, a maintainer reads the file and comments ",
            try_jobs_command(&pull.head),
            "."
        ],
        NextStep::MendOwnJobFile => prose!["push a fix for the error below. Nothing was run."],
        NextStep::MendCheckout => {
            prose!["mend what is named below, and then push or add ", retest(), ". Nothing was run."]
        }
        NextStep::ReopenFromOwnBranch => {
            prose![
                "a maintainer pushes these commits to a branch of this repository and opens a pull request from there."
            ]
        }
        NextStep::RetestBlockedJobs => prose!["add ", retest(), " to run the jobs that were blocked."],
        NextStep::PushFix(Certainty::Shown) => prose!["push a fix. Each cause has a reproducer below.", retry],
        NextStep::PushFix(Certainty::Likely) => prose![
            "push a fix; each cause has a reproducer below. If you suspect a flaky test, add ",
            retest(),
            " instead.",
            retry
        ],
        NextStep::AwaitTargetFix => {
            prose!["nothing for the author: this is retested by itself when ", target(), " is mended.", retry]
        }
        NextStep::AwaitDependencyFix => {
            prose![
                "nothing for the author: this is retested by itself when the dependency or ",
                target(),
                " is mended.",
                retry
            ]
        }
        NextStep::RetestOnceMended(parked) => {
            prose!["this pull request is not at fault. Once the cause is mended, ", restart(*parked, facts)]
        }
        NextStep::RetestFlaky => prose!["add ", retest(), " to run the failed jobs again.", retry],
        NextStep::FixOrRetest => prose!["push a fix, or add ", retest(), " to run the failed jobs again.", retry],
        NextStep::TellOperator => prose![
            "tell whoever runs the tester, then add ",
            retest(),
            ".",
            retry_at.map(|at| prose![" It is retried by itself at ", at, "."])
        ],
        NextStep::AwaitQueueRetest => prose!["wait; it is retested when its turn to merge comes."],
        NextStep::Retest => prose!["add ", retest(), " to test it again."],
        NextStep::AddressReview => {
            prose!["address the changes that ", joined(standing.review.objectors.iter().map(text), ", "), " asked for."]
        }
        NextStep::GetApprovals => match standing.review.needed {
            1 => prose!["a maintainer reviews and approves this head."],
            needed => prose![needed, " maintainers review and approve this head."],
        },
        NextStep::SettleTwins => prose![
            "have ",
            listed(&standing.twins, MOST_TWINS_NAMED, |twin| Piece::Pull(twin.number).into()),
            " inspected, tested and approved too, or closed. Until then this one cannot be merged."
        ],
        NextStep::MergeByHand => prose!["it is ready, and the team merges it by hand."],
        NextStep::MergeOrAskForIt => {
            prose!["it is ready. A maintainer merges it by hand, or adds ", code(&names.automerge), "."]
        }
        NextStep::AwaitMerge => prose!["wait; it is merged when its turn comes."],
        NextStep::AwaitReturnToQueue => prose!["wait; it returns to the merge queue by itself."],
        NextStep::ClearMergeObstacle => {
            prose!["the team merges it by hand, or clears what stops the automatic merge."]
        }
    };
    let spent = standing.retests_are_spent.then(|| prose![" ", retests_spent_text()]);
    let has_round =
        *step == NextStep::AwaitRound || standing.verdict == Verdict::Failed && standing.inspection.is_cleared();
    let follows =
        (standing.retest_waits && has_round).then(|| prose![" The retest that was asked for follows this round."]);
    Some(prose![words, follows, hint_at_own_job_file(step, facts), spent])
}

/// The rest of a sentence that says how a parked pull request gets a round.
fn restart(parked: Parked, facts: PullFacts) -> Prose {
    let retest = code(&facts.names.retest);
    match parked {
        Parked::Wip => {
            prose!["remove ", code(&facts.names.wip), " and add ", retest, "; nothing runs on work in progress."]
        }
        Parked::Draft => {
            prose!["mark the pull request as ready for review and add ", retest, "; nothing runs on a draft."]
        }
        Parked::Otherwise => prose!["add ", retest, "; this head gets no more automatic rounds."],
    }
}

/// The jobs may have failed just because they were defined for the code without this change.
fn hint_at_own_job_file(step: &NextStep, facts: PullFacts) -> Option<Prose> {
    let jobs_are_red = matches!(facts.standing.verdict, Verdict::Failed | Verdict::Errored);
    let may_run = !matches!(step, NextStep::Inspect(_) | NextStep::AwaitTrustLookup);
    (jobs_are_red && may_run && facts.gating_round().is_some_and(has_untried_changes)).then(|| {
        let command = try_jobs_command(&facts.snapshot.pull.head);
        prose![" If it needs its changed job file to pass, a maintainer comments ", command, " instead."]
    })
}

/// Names the other pull requests that keep a status from being green, and says what ends that.
pub fn twins_note(twins: &[Twin]) -> Option<Prose> {
    let names = listed(twins, MOST_TWINS_NAMED, |twin| prose![Piece::Pull(twin.number), " into ", code(&twin.target)]);
    let effect = match twins {
        [] => return None,
        [_] => "so it keeps the status pending here too. That ends when it has",
        [_, _, ..] => "so they keep the status pending here too. That ends when each has",
    };
    Some(prose![
        strong("Same head:"),
        " ",
        names,
        ". GitHub shows one set of statuses for a commit, ",
        effect,
        " earned all three statuses or is closed, or when a push makes the heads differ."
    ])
}

pub fn label_refusal_note(refusal: LabelRefusal) -> Prose {
    let why = match refusal {
        LabelRefusal::TurnedOff => "this repository takes only the command.",
        LabelRefusal::Untrusted => "whoever added it may not grant an inspection.",
        LabelRefusal::HeadNotSeenBefore => {
            "it was added before this commit was seen here, so it may have been meant for another."
        }
        LabelRefusal::ForcePushed => {
            "the branch was force-pushed after this commit was first seen, so it may have been meant for another."
        }
        LabelRefusal::TooSoon => {
            "this commit had only just replaced an uninspected one, so it may have been meant for that."
        }
        LabelRefusal::Retargeted => "it was added before the target branch changed.",
    };
    prose![strong("The inspection label did not count:"), " ", why]
}
