//! How a target branch stands, in words: its health, its searches and its merge queue.

use serde::Serialize;

use crate::model::{PullNumber, Round, SearchOutcome, Trace, clip, numbers};
use crate::policy::{BranchRecord, Breakage, Search};

/// In one line of plain text, with the search for a culprit if there is one.
pub fn health_line(record: &BranchRecord) -> String {
    let broken = Vec::from_iter(record.health.breakages().iter().filter(|it| !it.is_mended()));
    let Some(first) = broken.first() else { return "not known to be broken".into() };
    let cause = clip(first.cause().message.lines().next().unwrap_or_default(), 80);
    let more = if broken.len() > 1 { format!("; {} more causes", broken.len() - 1) } else { String::new() };
    format!("broken in {} ({cause}); {}{more}", first.complaint().witness, search_line(first))
}

fn search_line(breakage: &Breakage) -> String {
    let Some(Trace { ranges, outcome }) = breakage.trace() else { return "the search is starting".into() };
    match outcome {
        SearchOutcome::Culprit(landing, certainty) => {
            let likely = if certainty.is_likely() { "likely " } else { "" };
            format!("the culprit is {likely}{}", landing.commit.short())
        }
        SearchOutcome::Running => {
            let ranges = ranges.iter().map(|range| format!(" {}..{}", range.good.short(), range.bad.short()));
            format!("searching{}", String::from_iter(ranges))
        }
        SearchOutcome::NotSearched => "not searched".into(),
        SearchOutcome::OldPassFails(..) => "its old pass fails too".into(),
        SearchOutcome::Flaky => "it is flaky".into(),
        SearchOutcome::Narrowed(..) | SearchOutcome::Older(_) | SearchOutcome::NotReproduced => {
            "the search has named no commit".into()
        }
    }
}

/// How far a search has come, and what it runs now.
pub fn search_note(search: &Search) -> String {
    let left = match search.suspect_steps() {
        0 => "The oldest commit has the cause too.".into(),
        1 => "One suspect is left.".into(),
        steps => format!("{steps} suspects are left."),
    };
    match (search.trial(), search.sample_round()) {
        (Some(landing), _) => {
            let of_dependency = landing.dependency.as_ref().map(|alias| format!(" of {alias}")).unwrap_or_default();
            format!("{left} Trying {} at {}{of_dependency}.", search.job(), landing.commit.short())
        }
        (None, Some(_)) => format!("{left} Running the failed cases again on its parent."),
        (None, None) => left,
    }
}

/// Automerge's queue, without those who have stepped aside.
#[derive(Serialize)]
pub struct MergeQueue {
    #[serde(rename = "queue")]
    pub order: Vec<PullNumber>,
    /// The part of it that is tested or merged together.
    pub batch: Vec<PullNumber>,
}

impl MergeQueue {
    pub fn of(record: &BranchRecord) -> Self {
        let order = record.queue().to_vec();
        let batch = order.first().map(|first| record.batching.members_with(*first)).unwrap_or_default();
        Self { order, batch }
    }

    pub fn line(&self) -> String {
        match (&self.order[..], &self.batch[..]) {
            ([], _) => "no queue".into(),
            (order, []) => format!("queue: {}", numbers(order)),
            (order, batch) => format!("queue: {}, with the batch of {}", numbers(order), numbers(batch)),
        }
    }
}

/// What is being done with the batch. `round` is its pass while it is merged, and else its latest.
pub fn batch_note(record: &BranchRecord, round: &Round) -> String {
    let tested = round.plan.subject.members();
    let has_passed = tested.iter().any(|number| record.batching.pass_of(*number).is_some());
    let has_failed = record.batching.batch().is_some_and(|batch| batch.has_failed());
    match (has_passed, has_failed, round.is_live()) {
        (true, ..) => "It has passed, and is being merged one by one.".into(),
        (false, false, _) => "They are being tested together.".into(),
        (false, true, true) => {
            format!("It has failed. To find the bad entry, it is tested with only {}.", numbers(tested))
        }
        (false, true, false) => "It has failed, and the bad entry is being searched for.".into(),
    }
}
