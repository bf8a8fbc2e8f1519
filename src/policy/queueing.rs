//! A pull request's part in its branch's merge queue: whether it is ready, and its retest when its turn comes.

use super::asks::{QueueEntry, Readiness};
use super::pull::{Effect, Life};
use super::situation::Situation;
use super::{merge, verdict};
use crate::model::{AsideReason, MergeBar, MergeState, Trigger, Verdict};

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
        self.standing.merge = MergeState::Queued { ahead: situation.branch.ahead_of(number) };
        let Some(readiness) = self.prepare_for_merge() else {
            self.standing.merge = MergeState::Barred(MergeBar::Exhausted);
            return;
        };
        let entry = QueueEntry { joined_at, bid, readiness };
        if let Some(reason) = situation.branch.aside_reason(number, &entry) {
            self.standing.merge = MergeState::Aside(reason.clone());
        }
        self.record.merge.queued_at = Some(joined_at);
        self.queue_entry = Some(entry);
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
        if is_due && error.is_some() {
            // Its verdict stands until a try works, so that the status does not flicker with each.
            self.action = self.may_start(Trigger::MergeQueue).ok().map(Effect::Start);
        } else if is_due {
            self.start(Trigger::MergeQueue);
        }
        Some(error.map_or(Readiness::Preparing, |error| self.step_aside(AsideReason::CannotStart(error))))
    }

    fn step_aside(&mut self, reason: AsideReason) -> Readiness {
        self.standing.merge = MergeState::Aside(reason);
        Readiness::Aside
    }
}
