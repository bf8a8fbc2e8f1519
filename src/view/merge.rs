//! How far an automatic merge has come, or what stops it.

use super::facts::PullFacts;
use super::group::queue_note;
use super::prose::{Prose, code, prose, strong, text};
use crate::model::{AsideReason, MergeBar, MergeState, clip, numbers};

/// It is absent where nobody has asked for an automatic merge, and once the pull request is closed.
pub fn merge_note(facts: PullFacts) -> Option<Prose> {
    let has_twins = !facts.standing.twins.is_empty();
    let target = code(&facts.snapshot.pull.target);
    let (label, words) = match &facts.standing.merge {
        MergeState::ByHand | MergeState::Offered | MergeState::Merged(_) | MergeState::Closed => return None,
        MergeState::Asked | MergeState::Queued { .. } | MergeState::Aside(_) if has_twins => {
            ("Automerge:", prose!["it waits until GitHub shows all three statuses green."])
        }
        MergeState::Asked => ("Automerge:", prose!["it joins the queue once it has passed and is approved."]),
        MergeState::Queued { batch, .. } if !batch.is_empty() => (
            "Automerge:",
            prose!["it is tested and merged into ", target, " in the batch of ", text(numbers(batch)), "."],
        ),
        MergeState::Queued { ahead: 0, .. } => ("Automerge:", prose!["first in the queue of ", target, "."]),
        MergeState::Queued { ahead, .. } => {
            ("Automerge:", prose![*ahead, " ahead of it in the queue of ", target, "."])
        }
        MergeState::Aside(reason) => {
            ("Automerge:", prose!["it lets others in the queue of ", target, " go first, since ", why_aside(reason)])
        }
        MergeState::Refused(message) => (
            "GitHub refused the merge:",
            prose![quoted(message), ". Remove ", code(&facts.names.automerge), " and add it again to try once more."],
        ),
        MergeState::GitHubQueue(place) => return Some(queue_note(place, facts)),
        MergeState::Barred(bar) => ("No automerge:", why_barred(bar, facts)),
    };
    Some(prose![strong(label), " ", words])
}

fn quoted(message: &str) -> Prose {
    code(clip(message, 500))
}

fn why_aside(reason: &AsideReason) -> Prose {
    const TELL: &str = ". If this lasts, tell whoever runs the tester.";
    match reason {
        AsideReason::CannotStart(error) => prose!["the retest that it needs cannot start: ", quoted(error), TELL],
        AsideReason::RetestStuck => {
            prose!["a job of its retest waits for a device that is out, or for a machine that does not start it", TELL]
        }
        AsideReason::NoAnswer => prose!["it had the turn, and did not get on for five minutes", TELL],
        AsideReason::StatusesNotShown => prose!["GitHub does not show its three statuses green", TELL],
        AsideReason::MergeFailed(error) => prose!["the request to merge it keeps failing: ", quoted(error), TELL],
        AsideReason::AwaitsCheck(message) => {
            prose!["GitHub does not allow the merge yet: ", quoted(message), ". The merge is tried again by itself."]
        }
    }
}

fn why_barred(bar: &MergeBar, facts: PullFacts) -> Prose {
    let automerge = code(&facts.names.automerge);
    match bar {
        MergeBar::UntrustedLabel => prose!["whoever added ", automerge, " may not ask for a merge."],
        MergeBar::LabelBeforeRetarget => {
            prose![automerge, " was added before the target branch changed; remove it and add it again."]
        }
        MergeBar::Stacked => prose!["this is stacked on another pull request."],
        MergeBar::UnpinnedJob(job) => {
            prose!["the Jenkins job ", code(job), " is not pinned, so it may have tested something else."]
        }
        MergeBar::DependsOn(url) => prose!["it waits until ", code(clip(url, 200)), " has merged."],
        MergeBar::Exhausted => prose![
            "the target has moved and this head has had all its automatic rounds; add ",
            code(&facts.names.retest),
            "."
        ],
    }
}
