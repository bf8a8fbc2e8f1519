//! A batch from its forming to its last merge, and who has the queue's turn meanwhile.

use std::time::Duration;

use super::record::{Alone, Batch, BatchWork, Batching, Member, Stage};
use crate::model::{BatchRun, CancelReason, PullNumber, Round, Timestamp, Verdict, later};
use crate::policy::asks::QueueEntry;
use crate::policy::branch::{BranchEffect, BranchRecord, BranchSituation, Errand, is_tip_lagging};
use crate::policy::verdict::{of_jobs, retest_stuck_at};

/// How long the errand may take over a step. After that the entries go one by one, each with its own deadline.
const WORK_WITHIN: Duration = Duration::from_secs(5 * 60);

/// Who may be retested and merged now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    First,
    Member(PullNumber),
    Nobody,
}

/// The entries that have not stepped aside, in their order.
type Line<'a> = [(PullNumber, &'a QueueEntry)];

/// Brings the branch's batch up to date. Gives the turn, and when time alone will change something.
/// `is_taken` says that the first in `line` has had the turn, which it keeps.
pub fn advance(
    situation: &BranchSituation,
    record: &mut BranchRecord,
    line: &Line,
    is_taken: bool,
    effects: &mut Vec<BranchEffect>,
) -> (Turn, Option<Timestamp>) {
    let now = situation.now;
    let mut batching = record.batching.clone();
    let is_queued = |number, alone: &Alone| situation.entry_of(number).is_some_and(|it| it.bid.head == alone.head);
    batching.alone.retain(|number, alone| is_queued(*number, alone));
    let overdue = batching.due.clone().filter(|(_, since)| later(*since, WORK_WITHIN) <= now).map(|(work, _)| work);
    overdue.iter().for_each(|work| give_up(&mut batching, work, line));
    drop_if_outdated(situation, record, &mut batching, line);
    let stuck_at = take_in_result(situation, &mut batching);

    let stage = batching.batch.as_ref().map(|batch| batch.stage);
    let unwanted = situation.batch_round.filter(|round| round.is_live() && !matches!(stage, Some(Stage::Testing(_))));
    effects.extend(unwanted.map(|round| BranchEffect::Cancel(round.id, CancelReason::Unwanted)));
    let (turn, work) = match &batching.batch {
        None if is_taken => (Turn::First, None),
        None if situation.arrivals_until.is_some_and(|until| until > now) => (Turn::Nobody, None),
        None => match candidates(situation, &batching, line) {
            several @ [_, _, ..] => (Turn::Nobody, Some(BatchWork::Form(several.iter().map(|it| it.0).collect()))),
            _ => (Turn::First, None),
        },
        Some(batch) => match batch.stage {
            Stage::Searching => (Turn::Nobody, batch.known.next(batch.members.len()).map(BatchWork::Test)),
            Stage::Testing(_) => (Turn::Nobody, None),
            Stage::Landing(merged) => {
                (batch.members.get(merged).map_or(Turn::Nobody, |it| Turn::Member(it.number)), None)
            }
            Stage::Ended => (if overdue.is_some() { Turn::First } else { Turn::Nobody }, Some(BatchWork::CheckTip)),
        },
    };
    let since = batching.due.as_ref().map_or(now, |(_, since)| *since);
    batching.due = work.map(|work| (work, since));
    effects.extend(batching.due.is_some().then_some(BranchEffect::Run(Errand::Batch)));
    let deadline = batching.due.as_ref().map(|(_, since)| later(*since, WORK_WITHIN));
    record.batching = batching;
    (turn, [deadline, stuck_at, situation.arrivals_until].into_iter().flatten().filter(|at| *at > now).min())
}

/// The first in line, up to one that must go alone. A later one does not overtake that, so the labels' order holds.
fn candidates<'a, 'e>(situation: &BranchSituation, batching: &Batching, line: &'a Line<'e>) -> &'a Line<'e> {
    let may_share =
        |(number, entry): &&(PullNumber, &QueueEntry)| entry.terms.is_some() && !batching.alone.contains_key(number);
    &line[..line.iter().take_while(may_share).count().min(batching.rate.size(situation.merge_batch))]
}

fn give_up(batching: &mut Batching, work: &BatchWork, line: &Line) {
    match work {
        BatchWork::Form(numbers) => {
            let those = line.iter().filter(|(number, _)| numbers.contains(number));
            those.for_each(|(number, entry)| batching.note_alone(*number, &entry.bid.head));
        }
        BatchWork::Test(_) => dissolve(batching),
        // That stays due, and only the queue no longer waits for it.
        BatchWork::CheckTip => {}
    }
}

/// For a batch that could not be tested.
fn dissolve(batching: &mut Batching) {
    let members = batching.batch.take().map(|batch| batch.members).unwrap_or_default();
    members.iter().for_each(|member| batching.note_alone(member.number, &member.head));
}

/// Counts the members that have been merged, and stops the batch if any other has changed or the tip has moved.
fn drop_if_outdated(situation: &BranchSituation, record: &BranchRecord, batching: &mut Batching, line: &Line) {
    let Some(batch) = batching.batch.as_mut().filter(|batch| batch.stage != Stage::Ended) else { return };
    let stands = |member: &Member| line.iter().any(|(number, entry)| *number == member.number && member.is(entry));
    // Whether the merge really took place shows in the tip's tree, which is compared before the next.
    let is_merged = |member: &&Member| {
        situation.entry_of(member.number).is_none()
            && record.sent_tree(member.number, &member.head) == Some(&member.tree)
    };
    let can_go_on = match &mut batch.stage {
        Stage::Landing(merged) => {
            *merged += batch.members[*merged..].iter().take_while(is_merged).count();
            *merged < batch.members.len() && batch.members[*merged..].iter().all(stands)
        }
        _ => {
            let has_moved =
                situation.tip.is_some_and(|tip| *tip != batch.tip && !is_tip_lagging(record, tip, situation.now));
            let in_question = batch.known.shortest_failing.unwrap_or(batch.members.len());
            batch.members.truncate(in_question);
            !has_moved && batch.members.iter().all(stands)
        }
    };
    if !can_go_on {
        // One that has stepped aside, as after a refused merge, would stop the next batch in the same way.
        let is_aside = |member: &&Member| {
            !stands(member) && situation.entry_of(member.number).is_some_and(|entry| member.is(entry))
        };
        let aside = Vec::from_iter(batch.members.iter().filter(is_aside).cloned());
        aside.iter().for_each(|member| batching.note_alone(member.number, &member.head));
        batching.note_stopped();
    }
}

/// Gives the time from which a round that has no result counts as stuck.
fn take_in_result(situation: &BranchSituation, batching: &mut Batching) -> Option<Timestamp> {
    let batch = batching.batch.as_mut()?;
    let Stage::Testing(length) = batch.stage else { return None };
    let round = situation.batch_round?;
    let stuck_at = retest_stuck_at(round);
    match of_jobs(round) {
        // Nothing tells the branch how a round gets on, so it looks again now and then.
        Verdict::Running if stuck_at.is_none_or(|at| at > situation.now) => {
            return stuck_at.into_iter().chain([later(situation.now, WORK_WITHIN)]).min();
        }
        Verdict::Passed | Verdict::NothingToTest => note_pass(batch, length, round),
        Verdict::Failed => note_failure(batch, length, round),
        _ => {
            dissolve(batching);
            return None;
        }
    }
    if batch.known.next(batch.members.len()).is_none() {
        land(batching);
    }
    None
}

fn note_pass(batch: &mut Batch, length: usize, round: &Round) {
    batch.known.longest_passing = length;
    batch.pass = Some(round.id);
    batch.stage = Stage::Searching;
}

fn note_failure(batch: &mut Batch, length: usize, round: &Round) {
    batch.known.shortest_failing = Some(length);
    batch.failure = Some(round.id);
    batch.stage = Stage::Searching;
}

/// Ends the search. The bad entry takes its turn after those ahead of it, and then gets the failed run as its verdict.
fn land(batching: &mut Batching) {
    let Some(mut batch) = batching.batch.take() else { return };
    let behind = batch.members.split_off(batch.known.longest_passing);
    if let Some((bad, round)) = behind.first().zip(batch.failure) {
        let failure = Some(BatchRun { round, ahead: batch.numbers() });
        batching.alone.insert(bad.number, Alone { head: bad.head.clone(), failure });
        batching.rate.note_failure();
    }
    match (&batch.members[..], batch.pass) {
        ([only], None) => batching.note_alone(only.number, &only.head),
        (_, None) => {}
        (_, Some(_)) => batching.batch = Some(Batch { stage: Stage::Landing(0), ..batch }),
    }
}
