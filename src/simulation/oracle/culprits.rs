//! Whether a search names the commit that really brought a fault, and what it may spend on that.

use super::books::{Oracle, Promise};
use super::runs::TrueRound;
use crate::model::Purpose;
use crate::policy::Breakage;
use crate::simulation::code::Commit;
use crate::simulation::harness::KERNEL;
use crate::simulation::history::Flavour;
use crate::simulation::world::World;

impl Oracle {
    /// A fault that always fails is in the culprit, and not in its parent.
    pub fn bot_reports_breakages(&mut self, world: &World, breakages: &[Breakage]) {
        for breakage in breakages {
            let Some(culprit) = breakage.trace().and_then(|trace| trace.culprit().cloned()) else { continue };
            let has_fault = |commit: Commit| {
                let content = world.objects.content(commit);
                match (breakage.cause().message.as_str(), &culprit.dependency) {
                    ("in the target", None) => Some(content.breaks_build),
                    ("in the kernel" | KERNEL, None) => Some(content.breaks_board),
                    ("in the library", Some(_)) => Some(content.flavour == Flavour::Broken),
                    ("in the target" | "in the library", _) => Some(false),
                    _ => None,
                }
            };
            let commit = Commit::of(&culprit.commit);
            let Some(is_broken) = has_fault(commit) else { continue };
            let is_first = world.objects.parent(commit).is_some_and(|parent| has_fault(parent) == Some(false));
            self.require(is_broken && is_first, Promise::TheCulpritIsTheTrueOne);
        }
    }

    /// A search runs only where it is turned on and something has failed, and never without end on one commit. A commit
    /// of the library that no other round has had runs as an outsider's.
    pub(super) fn search_round_opens(&mut self, round: &TrueRound) {
        let conditions = |round: &TrueRound| round.checkout.map(|checkout| checkout.conditions);
        let is_same = |other: &&TrueRound| other.purpose == Purpose::Control && conditions(other) == conditions(round);
        let failures = self.runs.iter().filter(|run| run.state.is_red()).count();
        let is_useful = self.setup.bisects && self.rounds.iter().filter(is_same).count() <= failures + 1;
        self.require(is_useful && failures > 0, Promise::NoControlIsWasted);
        let library = conditions(round).and_then(|it| it.library);
        let has_had_it = |other: &TrueRound| other.checkout.is_some_and(|it| it.base.library == library);
        let is_known =
            library.is_none() || self.rounds.iter().filter(|it| it.purpose != Purpose::Control).any(has_had_it);
        self.require(!round.is_trusted || is_known, Promise::SecretsOnlyForTheTrusted);
    }
}
