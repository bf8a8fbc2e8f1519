//! The order of a branch's merge queue, which is that of the labels. The first has the turn, and keeps it only while it gets on.

use std::time::Duration;

use super::record::{BranchRecord, Delay, DelayState, QueueTurn};
use super::situation::{BranchEffect, BranchSituation, Errand};
use crate::model::{AsideReason, PullNumber, Timestamp, between, later};
use crate::policy::asks::{QueueEntry, Readiness};
use crate::policy::batch::{self, Turn};
use crate::policy::verdict::{retest_stuck_at, verdict_at};

/// How long the first in the queue may take over any step but the jobs of its retest.
const ANSWER_WITHIN: Duration = Duration::from_secs(5 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

/// Notes one more try of an entry that came to nothing, and gives its delay.
pub(super) fn delay<'a>(
    record: &'a mut BranchRecord,
    number: PullNumber,
    entry: &QueueEntry,
    now: Timestamp,
) -> &'a mut Delay {
    let new = Delay { entry: entry.clone(), since: now, tries: 0, state: DelayState::Trying };
    let delay = record.delays.entry(number).or_insert_with(|| new.clone());
    if delay.entry != *entry {
        *delay = new;
    }
    delay.tries = delay.tries.saturating_add(1);
    delay
}

/// It comes back at the next sweep at first, and more slowly the longer it has been in trouble.
pub(super) fn step_aside(delay: &mut Delay, reason: AsideReason, now: Timestamp) {
    let pause = (between(delay.since, now) / 4).min(LONGEST_PAUSE);
    delay.state = DelayState::Aside(reason, later(now, pause));
}

/// Brings the order up to date, and returns when time alone will change it.
pub(super) fn advance(
    situation: &BranchSituation,
    record: &mut BranchRecord,
    effects: &mut Vec<BranchEffect>,
) -> Option<Timestamp> {
    let mut entries =
        Vec::from_iter(situation.asks.iter().filter_map(|(number, it)| Some((*number, it.queue.as_ref()?))));
    entries.sort_by_key(|(number, entry)| (entry.bid.label, entry.joined_at, *number));
    let entry_of = |number| situation.entry_of(number);
    let before = record.clone();
    record.delays.retain(|number, delay| entry_of(*number) == Some(&delay.entry));

    let is_unchanged = |turn: &QueueTurn| entry_of(turn.number).is_some_and(|entry| entry.readiness == turn.readiness);
    record.turn = record.turn.take().filter(is_unchanged);
    let is_late = |turn: &mut QueueTurn| deadline(situation, turn).is_some_and(|at| at <= situation.now);
    if let Some(QueueTurn { number, .. }) = record.turn.take_if(is_late)
        && let Some(entry) = entry_of(number)
        && is_in_line(record, number, entry)
    {
        step_aside(delay(record, number, entry, situation.now), AsideReason::NoAnswer, situation.now);
    }

    let in_line = entries.iter().filter(|(number, entry)| is_in_line(record, *number, entry));
    let mut order = Vec::from_iter(in_line.map(|(number, _)| *number));
    // Whoever has the turn keeps it, since a merge ahead of it would waste its retest.
    order.sort_by_key(|number| Some(*number) != before.holder());
    if order.is_empty() {
        order.extend(bring_one_back(situation, record));
    }
    let line = Vec::from_iter(order.iter().filter_map(|number| Some((*number, entry_of(*number)?))));
    let is_taken = before.holder().is_some() && before.holder() == order.first().copied();
    let (turn, batch_time) = batch::advance(situation, record, &line, is_taken, effects);
    order.sort_by_key(|number| record.batching.members_with(*number).is_empty());
    let holder = match turn {
        Turn::First => order.first().copied(),
        Turn::Member(number) => Some(number),
        Turn::Nobody => None,
    };
    record.order = order;

    let since = record.turn.as_ref().filter(|turn| Some(turn.number) == holder).map(|turn| turn.since);
    let holder = holder.and_then(|number| Some((number, entry_of(number)?)));
    record.turn = holder.map(|(number, entry)| QueueTurn {
        number,
        readiness: entry.readiness.clone(),
        since: since.unwrap_or(situation.now),
    });
    if let Some((_, QueueEntry { readiness: Readiness::Ready(_), .. })) = holder {
        effects.push(BranchEffect::Run(Errand::Merge));
    }
    for (number, entry) in &entries {
        let view = |it: &BranchRecord| {
            let place = (it.ahead_of(*number), it.holder() == Some(*number), it.holder().is_none());
            let in_batch = (it.batching.members_with(*number), it.batching.pass_of(*number));
            (place, in_batch, it.aside_reason(*number, entry).cloned())
        };
        if view(&before) != view(record) || record.refusal_of(*number).is_some() {
            effects.push(BranchEffect::Wake(*number));
        }
    }
    let own_time = match &record.turn {
        // Nothing tells the branch how a retest gets on, so it looks again now and then.
        Some(turn) => deadline(situation, turn).into_iter().chain([later(situation.now, ANSWER_WITHIN)]).min(),
        None => record.delays.values().filter_map(back_at).min(),
    };
    own_time.into_iter().chain(batch_time).min()
}

pub(super) fn is_in_line(record: &BranchRecord, number: PullNumber, entry: &QueueEntry) -> bool {
    let is_out =
        |delay: &Delay| delay.entry == *entry && matches!(delay.state, DelayState::Aside(..) | DelayState::Refused(_));
    entry.readiness != Readiness::Aside && !record.delays.get(&number).is_some_and(is_out)
}

fn back_at(delay: &Delay) -> Option<Timestamp> {
    match delay.state {
        DelayState::Aside(_, until) => Some(until),
        DelayState::Trying | DelayState::Back(_) | DelayState::Refused(_) => None,
    }
}

/// Gives the turn to the entry that has been due for another try the longest.
fn bring_one_back(situation: &BranchSituation, record: &mut BranchRecord) -> Option<PullNumber> {
    let due = record.delays.iter_mut().filter(|(_, delay)| back_at(delay).is_some_and(|at| at < situation.swept_at));
    let (number, delay) = due.min_by_key(|(_, delay)| back_at(delay))?;
    if let DelayState::Aside(reason, _) = &delay.state {
        delay.state = DelayState::Back(reason.clone());
    }
    Some(*number)
}

/// Absent while a job of its retest runs. The pull request itself says when that is stuck, unless it cannot be read.
fn deadline(situation: &BranchSituation, turn: &QueueTurn) -> Option<Timestamp> {
    let from = match turn.readiness {
        Readiness::Retesting(id) => {
            let retest = situation.retest.filter(|round| round.id == id)?;
            verdict_at(retest).or_else(|| retest_stuck_at(retest))?.max(turn.since)
        }
        Readiness::Ready(_) | Readiness::Preparing | Readiness::Aside => turn.since,
    };
    Some(later(from, ANSWER_WITHIN))
}
