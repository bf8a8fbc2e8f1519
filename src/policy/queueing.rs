//! A pull request's part in its branch's merge queue: whether it is ready, and its retest when its turn comes.

use super::asks::{BatchTerms, QueueEntry, Readiness};
use super::pull::{Effect, Life};
use super::reading::labels_for_jobs;
use super::situation::Situation;
use super::statuses::Sharer;
use super::{merge, verdict};
use crate::model::{Admission, AsideReason, Inspection, MergeBar, MergeState, Sha, Trigger, Verdict};

impl Life<'_> {
    /// States the pull request's eligibility, and starts its retest when the branch has given it the turn.
    pub(super) fn queue_for_merge(&mut self) {
        let situation = self.situation;
        let joined_at = self.record.merge.queued_at.take().unwrap_or(situation.now);
        let bid = match merge::bid(situation, &self.record, &self.standing) {
            Ok(bid) => bid,
            Err(state) => {
                self.standing.merge = state;
                return;
            }
        };
        let number = situation.snapshot.pull.number;
        let batch = situation.branch.batching.members_with(number);
        self.standing.merge = MergeState::Queued { ahead: situation.branch.ahead_of(number), batch };
        let Some(readiness) = self.prepare_for_merge() else {
            self.standing.merge = MergeState::Barred(MergeBar::Exhausted);
            return;
        };
        let entry = QueueEntry { joined_at, bid, readiness, terms: self.batch_terms() };
        if let Some(reason) = situation.branch.aside_reason(number, &entry) {
            self.standing.merge = MergeState::Aside(reason.clone());
        }
        self.record.merge.queued_at = Some(joined_at);
        self.queue_entry = Some(entry);
    }

    /// One with an override goes alone, and so does one that changes the job file, which those behind it would lack.
    /// So does one that shares its statuses: a batch's pass would leave its twin stale, and that would stop the batch.
    fn batch_terms(&self) -> Option<BatchTerms> {
        let Situation { rules, snapshot, settings_digest, twins, .. } = *self.situation;
        let job_file = self.round.as_ref()?.plan.job_file.as_ref();
        let goes_alone = self.standing.has_override()
            || job_file.is_some_and(|used| used.changes.is_some())
            || twins.iter().any(Sharer::has_a_say);
        (rules.merge_batch > 1 && !goes_alone).then(|| BatchTerms {
            labels: labels_for_jobs(rules, &snapshot.pull),
            is_trusted: self.standing.inspection == Inspection::Cleared(Admission::Trusted),
            settings: settings_digest.into(),
        })
    }

    /// The tree that its merge is to leave, while a batch that has passed with it is being merged. That pass stands
    /// in for its own, so the batch's merges do not make it stale.
    pub(super) fn tree_in_passed_batch(&self) -> Option<Sha> {
        let pull = &self.situation.snapshot.pull;
        let member = self.situation.branch.batching.passed_member(pull.number)?;
        (member.head == pull.head && self.batch_terms().as_ref() == Some(&member.terms)).then(|| member.tree.clone())
    }

    /// Absent where it needs a retest that it cannot have.
    fn prepare_for_merge(&mut self) -> Option<Readiness> {
        let Situation { snapshot, branch, now, .. } = *self.situation;
        let round = self.round.as_ref()?;
        if self.standing.verdict == Verdict::Running {
            self.wake_at = verdict::retest_stuck_at(round);
            if self.wake_at.take_if(|at| *at <= now).is_none() {
                return Some(Readiness::Retesting(round.id));
            }
            return Some(self.step_aside(AsideReason::RetestStuck));
        }
        if let Some(tree) = self.tree_in_passed_batch() {
            return Some(Readiness::Ready(tree));
        }
        let is_outdated = self.situation.target_has_left(&round.plan.tip)
            || self.currency.is_outdated
            || matches!(self.standing.verdict, Verdict::Stale(_));
        if !is_outdated && self.action.is_none() {
            return Some(Readiness::Ready(round.plan.code()?.sources.tree.clone()));
        } else if is_outdated && !self.situation.has_automatic_rounds_left() {
            return None;
        }
        // After a failed start it tries again when nobody else wants the turn, and gets its place back at the next tip.
        let testing = &self.record.testing;
        let error = testing.start_error.clone().filter(|_| testing.start_error_at == snapshot.tip);
        let has_turn = branch.holder() == Some(snapshot.pull.number) || error.is_some() && branch.holder().is_none();
        let is_due = is_outdated && has_turn && !matches!(self.action, Some(Effect::Start(_)));
        let failure = branch.batching.failure_of(snapshot.pull.number, &snapshot.pull.head);
        let trigger = failure.cloned().map_or(Trigger::MergeQueue, Trigger::Batch);
        if is_due && error.is_some() {
            // Its verdict stands until a try works, so that the status does not flicker with each.
            self.action = self.may_start(trigger).ok().map(Effect::Start);
        } else if is_due {
            self.start(trigger);
        }
        Some(error.map_or(Readiness::Preparing, |error| self.step_aside(AsideReason::CannotStart(error))))
    }

    fn step_aside(&mut self, reason: AsideReason) -> Readiness {
        self.standing.merge = MergeState::Aside(reason);
        Readiness::Aside
    }
}
