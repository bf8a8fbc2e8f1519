//! The sequential test for one failed case: it concludes as soon as it can, and else says which side to sample.

use super::chance::fails_more;
use crate::model::{Conclusion, Counts, Doubt, OnTarget};

/// A case that fails one run in two fails this many in a row less than once in a hundred.
pub const ALWAYS: u32 = 7;

/// The target is not built before a case has passed once, or has failed this many reruns.
const FIRST_LOOK: u32 = 4;

/// How many more samples a side can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Budget {
    Left(u32),
    /// A rerun hung, could not run, or showed nothing.
    Broken,
}

impl Budget {
    pub fn left(self) -> u32 {
        if let Self::Left(left) = self { left } else { 0 }
    }
}

/// The case in the round's own workspace.
#[derive(Clone, Copy, Debug)]
pub(super) struct OwnSide {
    /// Without the first failure.
    pub reruns: Counts,
    pub budget: Budget,
}

/// The case on the commit that the round was tested against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tip {
    pub counts: Counts,
    /// How many of the failures have a cause that the round's have too.
    pub alike: u32,
    /// It has passed, and has failed with each cause that the round's failures have.
    pub is_flaky: bool,
    /// The target's passes in a row just before this commit.
    pub passes_before: u32,
}

impl Tip {
    /// A run that failed otherwise did not show the round's cause.
    fn of_this_cause(self) -> Counts {
        Counts { failures: self.alike, passes: self.counts.runs() - self.alike }
    }
}

/// The build of that commit, in which the case can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Build {
    /// There is none, and one can be had.
    Wanted,
    Impossible,
    LacksCase,
    Ready(Budget),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TargetSide {
    pub tip: Tip,
    /// Its recent counts, if they show a flake with the round's causes that no run of passes has put in doubt.
    pub known_flake: Option<Counts>,
    pub build: Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weighed {
    Found(Conclusion, OnTarget),
    SampleOwn,
    SampleTarget,
    BuildTarget,
}

/// It guarantees that a case is `Flaky` only if it has passed in the round's own workspace, and has both passed and
/// failed with the same causes under one identity of the target. It asks for a sample only of a side that has one left.
pub(super) fn weigh(own: OwnSide, target: TargetSide) -> Weighed {
    let TargetSide { tip, known_flake, build } = target;
    let on_tip = if tip.counts.runs() == 0 { OnTarget::NotRun } else { OnTarget::Tip(tip.counts) };
    let explains = |counts: &Counts| !fails_more(own.reruns, *counts);
    let flake = match known_flake.filter(explains) {
        Some(counts) if counts != tip.counts => Some(OnTarget::Lately(counts)),
        _ => Some(on_tip).filter(|_| tip.is_flaky && explains(&tip.of_this_cause())),
    };
    let has_passed = own.reruns.passes > 0;
    match (build, flake) {
        (Build::LacksCase, _) => return Weighed::Found(Conclusion::Change, OnTarget::LacksCase),
        (Build::Ready(_), _) if tip.counts.passes == 0 && tip.counts.failures >= ALWAYS => {
            return Weighed::Found(Conclusion::Target, on_tip);
        }
        (_, Some(flake)) if has_passed && !may_be_worse(own, target) => {
            return Weighed::Found(Conclusion::Flaky, flake);
        }
        _ => {}
    }
    if !has_passed && own.budget.left() > 0 && (own.reruns.failures < FIRST_LOOK || flake.is_some()) {
        return Weighed::SampleOwn;
    }
    match build {
        Build::Wanted => Weighed::BuildTarget,
        Build::Ready(budget) => compare(own, tip, budget, flake),
        Build::Impossible | Build::LacksCase => {
            Weighed::Found(Conclusion::Unknown(Doubt::NoTarget), flake.unwrap_or(on_tip))
        }
    }
}

/// A few runs of the target explain almost any counts, so a case that failed many reruns gets a closer look there.
fn may_be_worse(own: OwnSide, TargetSide { tip, build, .. }: TargetSide) -> bool {
    let Build::Ready(budget) = build else { return false };
    let at_best = Counts { passes: tip.of_this_cause().passes + budget.left(), ..tip.of_this_cause() };
    own.reruns.failures >= FIRST_LOOK && budget.left() > 0 && fails_more(own.reruns, at_best)
}

/// For a case that the target's history has not settled, once its tip is built.
fn compare(own: OwnSide, tip: Tip, budget: Budget, flake: Option<OnTarget>) -> Weighed {
    let on_tip = OnTarget::Tip(tip.counts);
    let mut there = tip.of_this_cause();
    if budget == Budget::Left(0) && tip.counts.failures == 0 {
        // Earlier commits speak for this one only after it has had every chance to fail.
        there.passes += tip.passes_before;
    }
    let is_sound_at_times = tip.counts.passes > 0;
    let at_worst = Counts { failures: own.reruns.failures + own.budget.left(), ..own.reruns };
    if is_sound_at_times && fails_more(own.reruns, there) {
        Weighed::Found(Conclusion::Change, on_tip)
    } else if budget.left() > 0 && own.reruns.runs() > 0 {
        Weighed::SampleTarget
    } else if is_sound_at_times && own.budget.left() > 0 && fails_more(at_worst, there) {
        Weighed::SampleOwn
    } else if tip.counts.runs() == 0 {
        Weighed::Found(Conclusion::Unknown(Doubt::NoTarget), OnTarget::NotRun)
    } else if !is_sound_at_times {
        Weighed::Found(Conclusion::Target, on_tip)
    } else if own.reruns.passes == 0 && tip.alike == 0 && flake.is_none() {
        Weighed::Found(Conclusion::LikelyChange, on_tip)
    } else {
        let is_broken = own.budget == Budget::Broken || budget == Budget::Broken;
        let doubt = if is_broken { Doubt::RerunFailed } else { Doubt::Counts };
        Weighed::Found(Conclusion::Unknown(doubt), flake.unwrap_or(on_tip))
    }
}

/// For a round on the target's own code, whose one side is the target: a failure and a pass there are a flake.
pub(super) fn weigh_alone(own: OwnSide) -> Weighed {
    let conclusion = match own.budget {
        _ if own.reruns.passes > 0 => Conclusion::Flaky,
        Budget::Left(1..) if own.reruns.failures + 1 < ALWAYS => return Weighed::SampleOwn,
        Budget::Broken if own.reruns.runs() == 0 => Conclusion::Unknown(Doubt::RerunFailed),
        _ => Conclusion::Target,
    };
    Weighed::Found(conclusion, OnTarget::NotRun)
}
