//! What GitHub is to show on a commit. Statuses belong to the commit, so all pull requests with that head share them.

use super::reading::is_watched;
use crate::config::Repository;
use crate::model::{Branch, Gate, PullNumber, Standing, StatusState, Twin};

/// An open pull request that has the commit as its head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sharer {
    pub number: PullNumber,
    pub target: Branch,
    /// Absent for one that has not been read, or that gets no writes.
    pub standing: Option<Standing>,
}

/// One that has a round was inspected, even if that is in doubt now.
fn has_a_say(standing: &Standing) -> bool {
    standing.inspection.is_cleared() || standing.round.is_some()
}

impl Sharer {
    /// Whether its own statuses count on the commit. A stranger must not be able to turn them red.
    pub(super) fn has_a_say(&self) -> bool {
        self.standing.as_ref().is_some_and(has_a_say)
    }

    /// Whether it proposes the commit to a tested branch for which nobody has had it tested.
    fn is_untested(&self, rules: &Repository, mut tested_for: impl Iterator<Item = impl AsRef<str>>) -> bool {
        !self.has_a_say()
            && is_watched(rules, &self.target)
            && tested_for.all(|target| target.as_ref() != self.target.as_str())
    }
}

/// The state and description of one status, or nothing if no pull request has anything to say.
///
/// The worst state among the inspected pull requests shows. The tests are never green while the commit is also
/// proposed to another tested branch and has not been tested for it.
pub fn shown_status(rules: &Repository, sharers: &[Sharer], gate: Gate) -> Option<(StatusState, String)> {
    let anyone_has_a_say = sharers.iter().any(Sharer::has_a_say);
    let speakers = sharers.iter().filter(|sharer| sharer.has_a_say() || !anyone_has_a_say);
    let standings = speakers.clone().filter_map(|sharer| Some((sharer.number, sharer.standing.as_ref()?)));
    let (_, worst) = standings.max_by_key(|(number, standing)| (standing.states()[gate], *number))?;
    let state = worst.states()[gate];
    let is_untested = |sharer: &&Sharer| sharer.is_untested(rules, speakers.clone().map(|it| it.target.as_str()));
    match sharers.iter().filter(is_untested).min_by_key(|sharer| sharer.number) {
        Some(Sharer { number, target, .. }) if gate == Gate::Tests && state == StatusState::Success => {
            Some((StatusState::Pending, format!("Waiting: #{number} proposes this commit to {target}, untested")))
        }
        _ => Some((state, worst.descriptions()[gate].clone())),
    }
}

/// Those of `others` that keep a status from being green which `own`, a pull request to `target`, has earned.
pub(super) fn holding_twins(rules: &Repository, own: &Standing, target: &Branch, others: &[Sharer]) -> Vec<Twin> {
    let is_earned = |gate: Gate| has_a_say(own) && own.states()[gate] == StatusState::Success;
    let tested_for = || others.iter().filter(|other| other.has_a_say()).map(|other| &other.target).chain([target]);
    let holds = |other: &&Sharer| match other.standing.as_ref().filter(|standing| has_a_say(standing)) {
        Some(its) => its.states().iter().any(|(gate, state)| is_earned(gate) && *state != StatusState::Success),
        None => is_earned(Gate::Tests) && other.is_untested(rules, tested_for().map(Branch::as_str)),
    };
    others.iter().filter(holds).map(|other| Twin { number: other.number, target: other.target.clone() }).collect()
}
