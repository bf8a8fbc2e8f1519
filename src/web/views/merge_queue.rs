//! What waits to be merged into a branch: automerge's queue with its batch, or the groups of GitHub's.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::PullBrief;
use super::parts::JobCounts;
use crate::model::{Branch, PullNumber, Repo, RoundId, Sha, Tally};
use crate::store::Store;
use crate::view::{self, BranchRecord, MergeQueue};

#[derive(Serialize, JsonSchema)]
pub(super) struct MergeQueueJson {
    /// Automerge's queue in its order, and then those who have stepped aside.
    queue: Vec<EntryJson>,
    batch: Option<BatchJson>,
    /// The groups of GitHub's merge queue, the smallest first.
    groups: Vec<GroupJson>,
}

#[derive(Serialize, JsonSchema)]
struct EntryJson {
    /// Counted from 1. It is null for one that has stepped aside.
    position: Option<usize>,
    #[serde(flatten)]
    pull: PullBrief,
    is_in_batch: bool,
    /// For people.
    waits_for: String,
    /// Its latest round.
    round: Option<RoundId>,
}

/// The pull requests that are tested and merged together.
#[derive(Serialize, JsonSchema)]
struct BatchJson {
    members: Vec<PullNumber>,
    /// Its pass while it is being merged, and else its latest round.
    round: RoundId,
    counts: JobCounts,
    /// What is being done with it, for people.
    note: String,
}

#[derive(Serialize, JsonSchema)]
struct GroupJson {
    commit: Sha,
    /// In the order of the queue. It is empty while they are not known.
    members: Vec<PullNumber>,
    round: Option<RoundId>,
    /// What its status says.
    note: String,
}

impl MergeQueueJson {
    pub fn read(store: &Store, repo: &Repo, branch: &Branch, record: &BranchRecord) -> Result<Self> {
        let queue = MergeQueue::of(record);
        Ok(Self {
            queue: entries(store, repo, branch, &queue)?,
            batch: batch(store, repo, branch, record, queue.batch)?,
            groups: groups(store, repo, branch)?,
        })
    }
}

fn entries(store: &Store, repo: &Repo, branch: &Branch, queue: &MergeQueue) -> Result<Vec<EntryJson>> {
    let mut entries = Vec::new();
    for (number, _) in store.asks_on(repo.id, branch)?.into_iter().filter(|(_, asks)| asks.queue.is_some()) {
        let row = store.pull(repo.id, number)?;
        let Some((snapshot, standing)) = row.and_then(|row| row.snapshot.zip(row.standing)) else { continue };
        entries.push(EntryJson {
            position: queue.order.iter().position(|other| *other == number).map(|ahead| ahead + 1),
            pull: snapshot.pull.into(),
            is_in_batch: queue.batch.contains(&number),
            waits_for: standing.waits_for(),
            round: standing.round,
        });
    }
    entries.sort_by_key(|entry| entry.position.unwrap_or(usize::MAX));
    Ok(entries)
}

fn batch(
    store: &Store,
    repo: &Repo,
    branch: &Branch,
    record: &BranchRecord,
    members: Vec<PullNumber>,
) -> Result<Option<BatchJson>> {
    let Some(first) = members.first() else { return Ok(None) };
    let round = match record.batching.pass_of(*first) {
        Some(pass) => store.round(pass)?,
        None => store.latest_batch_round(repo.id, branch)?,
    };
    Ok(round.map(|round| BatchJson {
        members,
        round: round.id,
        counts: Tally::of(&round.jobs).into(),
        note: view::batch_note(record, &round),
    }))
}

fn groups(store: &Store, repo: &Repo, branch: &Branch) -> Result<Vec<GroupJson>> {
    let mut groups = Vec::new();
    for live in store.live_groups(repo.id)?.into_iter().filter(|live| live.target == *branch) {
        groups.extend(store.group(repo.id, &live.commit)?.map(|group| GroupJson {
            members: group.members(),
            round: group.standing.round,
            note: group.standing.verdict.description(),
            commit: group.branch.commit,
        }));
    }
    groups.sort_by_key(|group| group.members.len());
    Ok(groups)
}
