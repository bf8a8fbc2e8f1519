//! Automerge where GitHub has the queue: an eligible pull request is handed over, once for each labelling and head.

use std::time::Duration;

use crate::model::{EnqueueAnswer, Handover, MergeBid, MergeGroup, MergeState, QueuePlace, Timestamp, later};
use crate::policy::branch::is_passing_refusal;
use crate::policy::merge;
use crate::policy::pull::{Effect, Life};
use crate::policy::record::{HandoverDelay, MergeRefusal, Record};

/// After a refusal that passes, GitHub is asked again at the pull request's next reading, or else after this long.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5 * 60);

impl Life<'_> {
    /// Says where the pull request stands in GitHub's queue, whoever put it there, and hands it over if that is due.
    pub(in crate::policy) fn queue_on_github(&mut self) {
        let situation = self.situation;
        self.standing.merge = match merge::bid(situation, &self.record, &self.standing) {
            Ok(bid) if self.standing.verdict.is_green() => MergeState::GitHubQueue(self.hand_over(bid)),
            // GitHub takes no stale pass, and the bot has no retest of its own here.
            Ok(_) => MergeState::Asked,
            Err(state) => state,
        };
        if let Some(group) = situation.group.filter(|group| !group.is_gone && situation.is_open()) {
            let mut ahead = group.members();
            ahead.pop();
            let verdict = group.standing.verdict.clone();
            self.standing.merge = MergeState::GitHubQueue(QueuePlace::Grouped { ahead, verdict });
        }
    }

    fn hand_over(&mut self, bid: MergeBid) -> QueuePlace {
        let situation = self.situation;
        let gone = situation.group.filter(|group| group.is_gone);
        let earlier_group = gone.map(|group| group.branch.commit.clone());
        let is_the_same = |handover: &&Handover| handover.bid.label == bid.label && handover.bid.head == bid.head;
        if let Some(handover) = self.record.merge.handover.as_ref().filter(is_the_same) {
            let dropped = gone.filter(|_| handover.earlier_group != earlier_group);
            return dropped.map_or(QueuePlace::Entered, |group| QueuePlace::Dropped(group.standing.verdict.clone()));
        }
        let delay = self.record.merge.handover_delay.as_ref().filter(|delay| is_the_same(&&delay.handover));
        let place = delay.map_or(QueuePlace::Entering, |delay| QueuePlace::Delayed(delay.reason.clone()));
        let paused = delay.filter(|delay| situation.read_at <= Some(delay.at));
        let paused_until = paused.map(|delay| later(delay.at, ASK_AGAIN_AFTER)).filter(|until| *until > situation.now);
        // GitHub would answer that it has the pull request already, and then throw it out.
        let is_leaving = |group: &MergeGroup| !group.is_gone && group.standing.verdict.is_red();
        if paused_until.is_none() && self.action.is_none() && !situation.group.is_some_and(is_leaving) {
            self.action = Some(Effect::Enqueue(Handover { bid, earlier_group }));
        }
        self.wake_at = self.wake_at.into_iter().chain(paused_until).min();
        place
    }
}

pub fn note_enqueue_answer(record: &mut Record, handover: &Handover, answer: EnqueueAnswer, now: Timestamp) {
    let delay = |reason| Some(HandoverDelay { handover: handover.clone(), reason, at: now });
    let merge = &mut record.merge;
    merge.handover_delay = None;
    match answer {
        EnqueueAnswer::Taken => merge.handover = Some(handover.clone()),
        EnqueueAnswer::StatusesNotShown => merge.handover_delay = delay("its statuses do not show green".into()),
        EnqueueAnswer::Refused(message) if is_passing_refusal(&message) => merge.handover_delay = delay(message),
        EnqueueAnswer::Refused(message) => merge.refusal = Some(MergeRefusal { bid: handover.bid.clone(), message }),
    }
}
