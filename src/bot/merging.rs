//! Merges a pull request whose turn has come, and follows up on any merge.

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::OwnedMutexGuard;

use super::prepare::{RoundBuilder, chosen};
use super::reconcile::Reconcile;
use crate::config::{Job, Occasion};
use crate::github::MergeAnswer;
use crate::model::*;
use crate::policy::JobSelection;
use crate::store::SavedWith;
use crate::workspace::{Merge, Mirrors};

/// The sole right to merge into a branch, with the tip that the bot's last merge there replaced.
pub(super) struct MergeTurn(Branch, OwnedMutexGuard<Option<Sha>>);

/// The first call takes the branch's turn and reads everything again; the merge happens only if the
/// policy then still asks for it.
pub(super) async fn merge(reconcile: &mut Reconcile<'_>, bid: &MergeBid, tree: &Sha) -> Result<()> {
    let (core, watched) = (reconcile.core, reconcile.watched);
    let Snapshot { pull, tip, .. } = reconcile.snapshot()?.clone();
    // Branch protection goes by what GitHub shows, and so does a head that another pull request shares.
    ensure!(
        core.publisher.shows_green(&watched.repo_target, &pull.head).await?,
        "the merge waits until GitHub shows all three statuses green"
    );
    let Some(MergeTurn(_, mut replaced)) = reconcile.turn.take().filter(|turn| turn.0 == pull.target) else {
        let lock = watched.memory.lock().merges.entry(pull.target.clone()).or_default().clone();
        reconcile.turn = Some(MergeTurn(pull.target, lock.lock_owned().await));
        return reconcile.read().await;
    };
    if *replaced == tip {
        // Once is enough: someone may have put the branch back.
        *replaced = None;
        bail!("GitHub still shows the tip from before the last merge");
    }
    reconcile.row.record.merging = Some(tree.clone());
    reconcile.save()?;
    match watched.client().merge(pull.number, &pull.head, watched.rules.automerge.context("automerge is off")?).await {
        Ok(MergeAnswer::Merged(commit)) => {
            tracing::info!(commit = commit.short(), "merged");
            *replaced = tip;
        }
        Ok(MergeAnswer::HeadMoved) => {
            reconcile.row.record.merging = None;
            reconcile.read().await?;
            ensure!(
                reconcile.snapshot()?.pull.head != pull.head,
                "GitHub says that the head has moved, but does not show it yet"
            );
            return Ok(());
        }
        // GitHub's answer when it notices a push to the target during the merge. No rule stands in the way.
        Ok(MergeAnswer::Refused(message)) if message.contains("Base branch was modified") => {
            reconcile.row.record.merging = None;
            reconcile.read().await?;
            ensure!(
                reconcile.snapshot()?.tip != tip,
                "GitHub says that the target has moved, but does not show it yet"
            );
            return Ok(());
        }
        Ok(MergeAnswer::Refused(message)) => {
            reconcile.row.record.merging = None;
            reconcile.row.record.merge_refusal = Some(MergeRefusal { bid: bid.clone(), message });
            return Ok(());
        }
        Err(error) => return Err(error).context("cannot merge"),
    }
    reconcile.read().await
}

pub(super) async fn follow(reconcile: &mut Reconcile<'_>, commit: &Sha, rounds: &[Round]) -> Result<()> {
    let (core, watched) = (reconcile.core, reconcile.watched);
    let (pull, mut row) = (reconcile.snapshot()?.pull.clone(), reconcile.row.clone());
    let is_after_merge = |job: &Job| job.on.contains(&Occasion::Merged);
    if row.record.merging.is_none() && !watched.rules.jobs.may_have(is_after_merge) {
        reconcile.row.record.aftermath = Some(MergeOutcome::ByHand);
        return Ok(());
    }
    let builder = RoundBuilder::new(core, watched).await?;
    builder.fetch_branch(&pull.target).await?;
    builder.fetch_commit(watched.url(), commit).await?;
    let mut draft = builder.target_draft(Some(&pull), &pull.target, commit, commit).await?;
    row.record.aftermath = Some(match &row.record.merging {
        None => MergeOutcome::ByHand,
        Some(tree) if *tree == draft.tree => MergeOutcome::AsTested,
        Some(_) => MergeOutcome::NotAsTested,
    });
    let (basis, jobs, changed) = match builder.jobs(commit).await?.map(|all| chosen(&all, is_after_merge)) {
        Ok(jobs) if jobs.is_empty() => {
            reconcile.row = row;
            return Ok(());
        }
        Ok(jobs) => {
            let is_same = |round: &&Round| round.plan.code().is_some_and(|code| code.sources.tree == draft.tree);
            draft.base = match rounds.iter().rfind(is_same) {
                Some(tested) => tested.plan.tip.clone(),
                None => {
                    builder.fetch_commit(watched.url(), &pull.head).await?;
                    tip_before(&core.mirrors, watched.url(), &pull.head, commit, &draft.tree).await?
                }
            };
            let (code, changed) = builder.finish(draft, &jobs).await?;
            (Basis::Ready(Box::new(code)), jobs, changed)
        }
        Err(message) => (Basis::BadJobFile(message), Vec::new(), None),
    };
    let plan = builder.target_plan(Subject::Merged(pull.number), &pull.target, commit, basis);
    let entries = JobSelection { changed: changed.as_deref(), ..JobSelection::plain(&plan, core.clock.now()) }
        .select(&Vec::from_iter(&jobs));
    let round = core.runner.open_round(&plan, &entries, SavedWith::Pull(&row))?;
    tracing::info!(%round, commit = commit.short(), "starting {} jobs after the merge", entries.len());
    reconcile.row = row;
    Ok(())
}

/// The target's tip before `head` was merged as `commit`. After a rebase that is not the first parent, but
/// the earliest ancestor which gives `tree` when `head` is merged into it.
async fn tip_before(mirrors: &Mirrors, url: &str, head: &Sha, commit: &Sha, tree: &Sha) -> Result<Sha> {
    /// GitHub rebases no more.
    const MOST_COMMITS: usize = 100;
    let (mut ancestor, mut tip) = (commit.clone(), None);
    for _ in 0..MOST_COMMITS {
        let Some(parent) = mirrors.first_parent(url, &ancestor).await? else { break };
        ancestor = parent;
        tip.get_or_insert_with(|| ancestor.clone());
        match mirrors.merge(url, head, &ancestor).await? {
            Merge::Clean { tree: merged, .. } if merged != *tree => break,
            // The branch began here.
            Merge::Clean { commit, .. } if commit == *head => return Ok(ancestor),
            Merge::Clean { .. } => tip = Some(ancestor.clone()),
            // A commit of the pull request's own may clash with its later ones.
            Merge::Conflict(_) => {}
        }
    }
    Ok(tip.unwrap_or(ancestor))
}
