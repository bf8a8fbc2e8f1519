//! Which run shows that a breakage is mended.

use std::collections::BTreeMap;

use super::breakage::Breakage;
use super::listing::PastRun;
use crate::model::{Code, DependencyMove, JobName, Purpose, Round, RoundId, Sha};

/// `runs` are those of the watched jobs, and `open_rounds` those on the branch's own code.
///
/// A pass counts if it is of the tip's very tree, or if a schedule or a pull request had it later. A pull request may
/// carry the mend itself, so its pass does not count where the branch has the cause, or is being tried by itself.
pub(super) fn mending_round(
    breakage: &Breakage,
    runs: &BTreeMap<JobName, Vec<PastRun>>,
    open_rounds: &[Round],
) -> Option<RoundId> {
    let Breakage { complaint, pursuit, watched, .. } = breakage;
    let since = |(job, failure)| runs.get(job).into_iter().flatten().filter(move |past| past.run.attempt > failure);
    let runs = Vec::from_iter(watched.iter().map(|(job, failure)| (job, *failure)).flat_map(since));
    let tip = pursuit.tip.as_ref()?;
    let has_any = |code: &Code, end: fn(&DependencyMove) -> &Sha| {
        complaint.moved.iter().any(|moved| code.dependencies.iter().any(|it| it.pin.sha == *end(moved)))
    };
    let is_of_tip = |PastRun { plan, .. }: &PastRun, code: &Code| {
        // Another failure's control or search may have gone back to a dependency's old commit.
        let has_other_pins = code.dependencies.iter().any(|it| !complaint.dependencies.contains(&it.pin.sha));
        let has_old_dependency = code.dependencies != code.base.dependencies
            || has_any(code, |moved| &moved.good)
            || plan.is_search() && (complaint.is_of_dependency() || has_other_pins);
        code.sources.tree == tip.tree && !has_old_dependency
    };
    let is_base_sound = |PastRun { plan, .. }: &PastRun, code: &Code| {
        let has_moved =
            plan.tip != pursuit.commit || complaint.is_of_dependency() && !has_any(code, |moved| &moved.bad);
        let denies = |other: &&PastRun| {
            let mut its = other.plan.code().into_iter().flat_map(|code| &code.dependencies);
            other.plan.subject.is_target()
                && other.plan.tip == plan.tip
                && other.run.causes.contains(&complaint.cause.signature)
                && its.all(|pin| code.dependencies.contains(pin))
        };
        has_moved && !runs.iter().any(denies) && open_rounds.iter().all(|round| round.plan.tip != plan.tip)
    };
    let mends = |past: &PastRun, code: &Code| match past.plan.purpose() {
        _ if is_of_tip(past, code) => true,
        _ if past.round < complaint.round => false,
        Purpose::Schedule => true,
        Purpose::PullRequest => is_base_sound(past, code),
        Purpose::Control | Purpose::Merged | Purpose::Command | Purpose::Local => false,
    };
    let passes = runs.iter().filter(|past| past.run.passed);
    let mending = passes.filter(|past| past.plan.code().is_some_and(|code| mends(past, code)));
    mending.map(|past| past.round.max(complaint.round)).min()
}
