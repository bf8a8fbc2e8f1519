//! Where a pull request stands in GitHub's merge queue, and why its group failed.

use super::facts::PullFacts;
use super::prose::{Piece, Prose, code, listed, prose, strong, text};
use crate::model::{PullNumber, QueuePlace, clip};

const MOST_NAMED: usize = 10;

pub(super) fn pulls(numbers: &[PullNumber]) -> Prose {
    listed(numbers, MOST_NAMED, |number| Piece::Pull(*number).into())
}

pub(super) fn queue_note(place: &QueuePlace, facts: PullFacts) -> Prose {
    let queue = prose!["the queue of ", code(&facts.snapshot.pull.target)];
    let again = prose!["remove ", code(&facts.names.automerge), " and add it again"];
    let words = match place {
        QueuePlace::Entering => prose!["it is being added to ", queue, "."],
        QueuePlace::Delayed(reason) => {
            prose!["it cannot join ", queue, " yet: ", code(clip(reason, 500)), ". That is tried again by itself."]
        }
        QueuePlace::Entered => prose![
            "it was added to ",
            queue,
            ", which has made no group of it yet. If GitHub has taken it out again, ",
            again,
            "."
        ],
        QueuePlace::Grouped { ahead, verdict } => {
            let place = if ahead.is_empty() { prose!["first"] } else { prose!["behind ", pulls(ahead)] };
            prose![place, " in ", queue, ". Its group: ", text(verdict.description()), "."]
        }
        QueuePlace::Dropped(verdict) => {
            let what = if verdict.is_red() {
                prose!["its group failed, and has left ", queue, ". ", text(verdict.description()), "."]
            } else {
                prose!["its group has left ", queue, " unmerged."]
            };
            prose![what, " Unless GitHub makes another, ", again, " to have it queued once more."]
        }
    };
    prose![strong("GitHub's merge queue:"), " ", words]
}
