//! Automerge as a pull request sees it: whether it is eligible for its branch's queue, and what came of its merge.

use super::branch::is_passing_refusal;
use super::reading::{is_trusted, is_watched, last_labelling};
use super::record::{MergeRefusal, Record};
use super::situation::Situation;
use super::verdict::gating_jobs;
use crate::model::{
    AttemptState, Event, MergeBar, MergeBid, MergeOutcome, MergeState, Origin, PullState, Round, Sha, Standing,
    Trigger, UpstreamPull, Verdict,
};

/// Takes over what the branch has learned from asking GitHub for this pull request's merge.
pub(super) fn hear_from_branch(situation: &Situation, record: &mut Record) {
    let pull = &situation.snapshot.pull;
    if let Some((bid, message)) = situation.branch.refusal_of(pull.number) {
        record.merge.refusal = Some(MergeRefusal { bid: bid.clone(), message: message.into() });
    }
    if let (PullState::Merged { .. }, Some(tree)) = (&pull.state, situation.branch.sent_tree(pull.number, &pull.head)) {
        record.merge.sent_tree = Some(tree.clone());
    }
}

/// The bid of a pull request that is eligible for the queue, or why it is not.
pub(super) fn bid(situation: &Situation, record: &Record, standing: &Standing) -> Result<MergeBid, MergeState> {
    let Situation { rules, snapshot, .. } = situation;
    let pull = &snapshot.pull;
    match pull.state {
        PullState::Merged { .. } => return Err(MergeState::Merged(record.merge.outcome)),
        PullState::Closed => return Err(MergeState::Closed),
        PullState::Open if rules.automerge.is_none() || rules.advisory => return Err(MergeState::ByHand),
        PullState::Open => {}
    }
    let label =
        last_labelling(&snapshot.activity, &rules.labels.automerge).filter(|_| pull.has(&rules.labels.automerge));
    let label = label.ok_or(MergeState::Offered)?;
    let round = situation.current_round(record);
    if let Some(bar) = bar(situation, record, label, round) {
        return Err(MergeState::Barred(bar));
    }
    let bid = MergeBid { head: pull.head.clone(), label: label.id, approvals: standing.review.approvers.len() };
    let stands = |refusal: &&MergeRefusal| refusal.bid == bid && !is_passing_refusal(&refusal.message);
    if let Some(refusal) = record.merge.refusal.as_ref().filter(stands) {
        return Err(MergeState::Refused(refusal.message.clone()));
    }
    // A first round may take hours, and must not hold up those who are ready. The queue's own retest keeps its place.
    let has_passed = match standing.verdict {
        Verdict::Running => {
            round.is_some_and(|round| matches!(round.plan.trigger, Trigger::MergeQueue | Trigger::Batch(_)))
        }
        Verdict::Stale(_) => true,
        ref verdict => verdict.is_green(),
    };
    let is_eligible = has_passed
        && standing.inspection.is_cleared()
        && standing.review.is_satisfied()
        && standing.twins.is_empty()
        && situation.hold().is_none();
    if is_eligible { Ok(bid) } else { Err(MergeState::Asked) }
}

fn bar(situation: &Situation, record: &Record, label: &Event, round: Option<&Round>) -> Option<MergeBar> {
    let snapshot = situation.snapshot;
    let has_merged = |found: &UpstreamPull| matches!(found.pull.state, PullState::Merged { .. });
    let unmerged = snapshot.upstream.iter().find(|upstream| !upstream.found.as_ref().is_some_and(has_merged));
    let mut jobs = round.into_iter().flat_map(gating_jobs);
    let unpinned = jobs.find(|job| job.card.unpinned && job.state() != AttemptState::Skipped);
    if is_trusted(snapshot, label.actor.as_ref()) != Some(true) {
        Some(MergeBar::UntrustedLabel)
    } else if record.predates_target(&Origin::Label(label.id), label.at) {
        Some(MergeBar::LabelBeforeRetarget)
    } else if situation.is_stacked {
        Some(MergeBar::Stacked)
    } else if let Some(upstream) = unmerged {
        Some(MergeBar::DependsOn(upstream.url.clone()))
    } else {
        unpinned.map(|job| MergeBar::UnpinnedJob(job.card.name.clone()))
    }
}

/// The commit of a merge that has not been followed up yet.
pub(super) fn merge_to_follow<'a>(situation: &Situation<'a>, record: &Record) -> Option<&'a Sha> {
    let pull = &situation.snapshot.pull;
    let PullState::Merged { commit, at } = &pull.state else { return None };
    let is_news = *at > situation.watched_since || record.was_seen_open;
    (is_news && record.merge.outcome.is_none() && is_watched(situation.rules, &pull.target)).then_some(commit)
}

/// Whether the bot asked for the merge, so that the merged tree must be compared with the tested one.
pub fn was_merged_by_bot(record: &Record) -> bool {
    record.merge.sent_tree.is_some()
}

/// Notes what a merge came to. `tree` is the merged commit's, which is needed only if the bot asked for the merge.
pub fn note_merged(record: &mut Record, tree: Option<&Sha>) {
    record.merge.outcome = Some(match &record.merge.sent_tree {
        None => MergeOutcome::ByHand,
        Some(tested) if Some(tested) == tree => MergeOutcome::AsTested,
        Some(_) => MergeOutcome::NotAsTested,
    });
}
