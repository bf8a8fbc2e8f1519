//! The results of a head's `run` commands as the templates see them.

use std::cmp::Reverse;

use serde::Serialize;

use super::few::Few;
use super::markdown::Markdown;
use super::round::RoundView;
use crate::model::{Round, RoundId};
use crate::view::{self, Progress, RoundFacts};

const MOST_SECTIONS: usize = 10;
const MOST_LINES: usize = 30;

/// Where not all fit, failures have the first claim to a section and then to a line, and passes the last.
#[derive(Clone, Debug, Serialize)]
pub(super) struct CommandsView {
    /// Those that are shown in full, newest first.
    pub sections: Vec<RoundView>,
    /// The titles of the others, the most important first.
    lines: Few<Markdown>,
}

/// The least is the most important.
fn rank(progress: Progress, id: RoundId) -> impl Ord {
    (progress, Reverse(id))
}

impl CommandsView {
    pub fn new(commands: &[RoundFacts], history: &[Round]) -> Self {
        let mut ranked: Vec<_> = commands.iter().map(|facts| (Progress::of(facts.round), *facts)).collect();
        ranked.sort_by_key(|(progress, facts)| rank(*progress, facts.round.id));
        let rest = ranked.split_off(ranked.len().min(MOST_SECTIONS));
        ranked.sort_by_key(|(_, facts)| Reverse(facts.round.id));
        let lines = rest.into_iter().map(|(progress, facts)| view::round_title(facts.round, progress).into());
        Self {
            sections: ranked.into_iter().map(|(_, facts)| RoundView::among(facts, history)).collect(),
            lines: Few::new(lines, MOST_LINES),
        }
    }

    /// Turns the least important section into a line, and tells whether there was one. The last section stays, and
    /// so do those that are more important than `up_to`.
    pub fn fold_one(&mut self, up_to: Progress) -> bool {
        let least = self.sections.iter().enumerate().max_by_key(|(_, round)| rank(round.progress, round.id));
        let Some((index, round)) = least else { return false };
        if round.progress < up_to || self.sections.len() == 1 {
            return false;
        }
        self.lines.shown.insert(0, self.sections.remove(index).title);
        true
    }
}
