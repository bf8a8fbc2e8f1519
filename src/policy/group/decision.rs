//! From all that is known of a merge group to what is to be done about it.

use super::jobs::cannot_run;
use crate::config::Repository;
use crate::model::{
    Admission, AttemptState, CancelReason, GroupEntry, GroupStanding, GroupVerdict, Inspection, JobsStamp, Label,
    MergeGroup, Pull, PullState, Round, RoundId, Snapshot, Standing, StatusState, Verdict,
};
use crate::policy::batch::admission_of;
use crate::policy::identity::labels_seen;
use crate::policy::reading::labels_for_jobs;
use crate::policy::situation::is_distrusted;
use crate::policy::verdict::{of_jobs, required_tally};

/// A pull request of a group, as one reading and the decision on that reading have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub pull: Pull,
    inspection: Inspection,
    is_approved: bool,
    is_flooded: bool,
}

impl GroupMember {
    /// A pull request that gets no writes has no standing, and nothing is known in its favour.
    pub fn new(snapshot: &Snapshot, standing: Option<&Standing>) -> Self {
        Self {
            pull: snapshot.pull.clone(),
            inspection: standing.map_or(Inspection::Unknown, |standing| standing.inspection.clone()),
            is_approved: standing.is_some_and(|standing| standing.review.is_satisfied()),
            is_flooded: snapshot.activity.flood.is_some(),
        }
    }

    fn may_run(&self, rules: &Repository) -> bool {
        self.inspection.is_cleared() && !self.pull.draft && !self.pull.has(&rules.labels.wip) && !self.is_flooded
    }
}

pub struct GroupSituation<'a> {
    pub rules: &'a Repository,
    pub group: &'a MergeGroup,
    /// Those of its entries that GitHub has, in their order.
    pub members: &'a [GroupMember],
    /// The members were read within the last minute.
    pub is_fresh: bool,
    /// Of the job definitions at the target's tip.
    pub stamp: &'a JobsStamp,
    /// The rounds on its commit, oldest first.
    pub rounds: &'a [Round],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDecision {
    pub standing: GroupStanding,
    pub cancels: Vec<(RoundId, CancelReason)>,
    pub start: Option<GroupStart>,
    /// Its rounds may start further jobs, in a bot that has taken them over from another.
    pub may_go_on: bool,
}

/// Leave to run a group under one member's labels. Only `decide_group` can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupStart {
    admission: Admission,
    labels: Vec<Label>,
}

impl GroupStart {
    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    pub fn labels(&self) -> &[Label] {
        &self.labels
    }
}

/// Decides all that is to be done about a group, by state alone. Absent if the members must be read again first.
///
/// It guarantees that:
/// - a round starts only while every member has the head that the commit holds, and that head is admitted and not held;
/// - a round is trusted only if every member is;
/// - the tests are green only if the gating jobs, as the target's tip defines them, have passed on the commit under
///   each member's labels. Those rounds follow one another, so that each keeps the passes that it can;
/// - nothing starts, and no status turns green, on a stored reading.
pub fn decide_group(situation: &GroupSituation) -> Option<GroupDecision> {
    let live = situation.rounds.iter().filter(|round| round.is_live());
    let cancels = Vec::from_iter(live.filter_map(|round| Some((round.id, situation.reason_to_cancel(round)?))));
    let mut decision = GroupDecision { standing: GroupStanding::default(), cancels, start: None, may_go_on: false };
    if situation.is_identified() {
        situation.judge(&mut decision);
    }
    let before = situation.group.standing.statuses();
    let after = decision.standing.statuses();
    let turns_green = after.iter().any(|(gate, now)| now.0 == StatusState::Success && before[gate].0 != now.0);
    (situation.is_fresh || !turns_green && decision.start.is_none()).then_some(decision)
}

impl GroupSituation<'_> {
    fn is_identified(&self) -> bool {
        let entries = self.group.entries();
        let is_as_entered = |(entry, GroupMember { pull, .. }): (&GroupEntry, &GroupMember)| {
            pull.head == entry.head && pull.target == self.group.branch.target && pull.state != PullState::Closed
        };
        !entries.is_empty()
            && entries.len() == self.members.len()
            && entries.iter().zip(self.members).all(is_as_entered)
    }

    /// The code of a member that has been merged is the target's own.
    fn unmerged(&self) -> impl Iterator<Item = &GroupMember> {
        self.members.iter().filter(|member| member.pull.state == PullState::Open)
    }

    /// Those of the group's own pull request come first.
    fn label_sets(&self) -> impl Iterator<Item = Vec<Label>> {
        self.members.iter().rev().map(|member| labels_for_jobs(self.rules, &member.pull))
    }

    /// Whether the round has the present definitions, and each of its jobs sees what it would of these labels.
    fn serves(&self, round: &Round, labels: &[Label]) -> bool {
        let its_labels = round.plan.code().map_or(labels, |code| &code.sources.labels);
        let mut jobs = round.jobs.iter().filter(|job| job.state() != AttemptState::Skipped);
        round.plan.target == self.group.branch.target
            && round.plan.job_file.as_ref().is_some_and(|used| used.stamp == *self.stamp)
            && jobs.all(|job| labels_seen(&job.card, its_labels) == labels_seen(&job.card, labels))
    }

    fn reason_to_cancel(&self, round: &Round) -> Option<CancelReason> {
        if !self.is_identified() || !self.label_sets().any(|labels| self.serves(round, &labels)) {
            Some(CancelReason::Superseded)
        } else if self.unmerged().any(|member| is_distrusted(round, &member.inspection)) {
            Some(CancelReason::Distrusted)
        } else {
            self.unmerged().any(|member| member.pull.has(&self.rules.labels.wip)).then_some(CancelReason::Held)
        }
    }

    /// The latest round under these labels, unless it was cut short or is about to be.
    fn result(&self, labels: &[Label]) -> Option<(RoundId, GroupVerdict)> {
        let round = self.rounds.iter().rfind(|round| self.serves(round, labels))?;
        let verdict = match (of_jobs(round), cannot_run(round)) {
            (Verdict::Cancelled(_), _) => return None,
            (Verdict::Running | Verdict::Blocked, Some(verdict)) => verdict,
            (Verdict::Running, None) if self.reason_to_cancel(round).is_some() => return None,
            (Verdict::Running, None) => GroupVerdict::Testing,
            (verdict, _) => GroupVerdict::Tested(verdict, required_tally(round)),
        };
        Some((round.id, verdict))
    }

    fn judge(&self, decision: &mut GroupDecision) {
        let first =
            |lacks: &dyn Fn(&GroupMember) -> bool| self.unmerged().find(|it| lacks(it)).map(|it| it.pull.number);
        let standing = &mut decision.standing;
        standing.uninspected = first(&|member| !member.inspection.is_cleared());
        standing.unapproved = first(&|member| !member.is_approved);
        decision.may_go_on = standing.uninspected.is_none();

        let worst = self.label_sets().filter_map(|labels| self.result(&labels)).max_by_key(|(_, it)| it.state());
        let untested = self.label_sets().find(|labels| self.result(labels).is_none());
        standing.round = worst.as_ref().map(|(round, _)| *round);
        standing.verdict = match (worst, first(&|member| !member.may_run(self.rules))) {
            (Some((_, verdict)), _) if verdict.is_red() => verdict,
            (_, Some(number)) => GroupVerdict::Awaits(number),
            (Some((_, verdict)), None) if untested.is_none() || verdict.state() == StatusState::Pending => verdict,
            (_, None) => {
                let is_needed = self.unmerged().next().is_some();
                let labels = untested.filter(|_| is_needed);
                decision.start = labels.map(|labels| GroupStart { admission: self.admission(), labels });
                GroupVerdict::Testing
            }
        };
    }

    /// That of the least trusted member.
    fn admission(&self) -> Admission {
        admission_of(self.unmerged().filter_map(|member| match &member.inspection {
            Inspection::Cleared(admission) => Some(admission),
            Inspection::Awaited(_) | Inspection::Unknown => None,
        }))
    }
}
