//! The errand that merges the first in a branch's queue. It is the only code that asks GitHub for a merge.

use anyhow::{Context, Result};

use super::agenda::Ending;
use super::context::Engine;
use super::images::outdated_round;
use super::locked_branch::LockedBranch;
use super::task::{Freshness, Task};
use crate::model::{Branch, PullNumber};
use crate::policy::{self, MergeAttempt, QueueEntry, Readiness};

/// What the pull request has stored only makes it a candidate. It is merged if GitHub shows its statuses green and,
/// read once more right before the merge, the policy still finds it ready with the same head and tree.
pub(super) async fn merge_first(engine: &Engine, branch: &Branch) -> Result<Ending> {
    let Some((number, entry)) = candidate(engine, branch)? else { return Ok(Ending::Done) };
    let attempt = try_merge(engine, branch, number, &entry).await;
    let noted = match &attempt {
        Ok(noted) => noted.clone(),
        Err(error) => Some(MergeAttempt::Failed(engine.host.public_message(error))),
    };
    if let Some(noted) = &noted {
        let mut locked = LockedBranch::read(engine, branch)?;
        policy::note_merge_attempt(&mut locked.record, number, &entry, noted, engine.host.now());
        locked.save()?;
    }
    engine.wake(Task::Pull(number), Freshness::Reread);
    if matches!(noted, Some(MergeAttempt::Merged(_))) {
        // The branch is woken when the pull request leaves the queue.
        return Ok(Ending::Done);
    }
    engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
    attempt.map(|_| Ending::Again).with_context(|| format!("cannot merge pull request {number}"))
}

fn candidate(engine: &Engine, branch: &Branch) -> Result<Option<(PullNumber, QueueEntry)>> {
    let record = engine.ledger.branch(branch)?;
    let Some(number) = record.holder() else { return Ok(None) };
    let asks = engine.ledger.asks_of(number)?.filter(|(target, _)| target == branch);
    let entry = asks.and_then(|(_, asks)| asks.queue).filter(|entry| policy::may_merge(&record, number, entry));
    Ok(entry.map(|entry| (number, entry)))
}

/// Absent if nothing was tried, since the pull request or the branch is not as the entry says.
async fn try_merge(
    engine: &Engine,
    branch: &Branch,
    number: PullNumber,
    entry: &QueueEntry,
) -> Result<Option<MergeAttempt>> {
    let host = &engine.host;
    let head = &entry.bid.head;
    // Branch protection goes by what GitHub shows.
    let shows_green = host.shows_green(head).await?;
    let row = engine.ledger.pull(number)?.context("the pull request is not known")?;
    let batching = engine.ledger.branch(branch)?.batching;
    let mut batch_tip = None;
    if let Some(expected) = batching.tree_before(number) {
        // Git is asked, since the API may still show the tip from before the last member's merge.
        let tip = host.fetch_branch(branch).await?.context("the branch is gone")?;
        let tree = host.tree(&tip).await?;
        if entry.readiness == Readiness::Ready(tree.clone()) && tree != *expected {
            // Its merge has taken effect, which its next reading will show.
            return Ok(None);
        } else if tree != *expected || outdated_round(engine, batching.pass_of(number)).await?.is_some() {
            return Ok(Some(MergeAttempt::BatchIsOutdated));
        }
        batch_tip = Some(tip);
    } else if outdated_round(engine, row.standing.as_ref().and_then(|standing| standing.round)).await?.is_some() {
        // The pull request finds that too when it is woken, and is tested again.
        return Ok(None);
    }
    let Some(snapshot) = engine.observe(&row).await? else { return Ok(None) };
    let Some(tip) = snapshot.tip.clone().filter(|_| snapshot.pull.target == *branch) else { return Ok(None) };
    if batch_tip.is_some_and(|fetched| fetched != tip) {
        return Ok(None);
    }
    // The pull request's own reconcile may have stored more during the reading.
    let mut row = engine.ledger.pull(number)?.context("the pull request is not known")?;
    row.snapshot = Some(snapshot);
    let (decision, _) = engine.decide(&row, Some(host.now()))?;
    if decision.queue_entry.as_ref() != Some(entry) {
        return Ok(None);
    } else if !shows_green {
        return Ok(Some(MergeAttempt::StatusesNotShown));
    }
    {
        let mut locked = LockedBranch::read(engine, branch)?;
        let is_same_batch = locked.record.batching.tree_before(number) == batching.tree_before(number);
        if !policy::may_merge(&locked.record, number, entry)
            || !is_same_batch
            || policy::is_tip_lagging(&locked.record, &tip, host.now())
        {
            return Ok(None);
        }
        policy::note_merge_sent(&mut locked.record, number, entry);
        locked.save()?;
    }
    host.merge_pull(number, head, &tip).await.map(Some)
}
