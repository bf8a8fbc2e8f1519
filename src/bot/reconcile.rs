//! Brings one pull request up to date: observe, decide, record, act, report.

use anyhow::{Context, Result};

use super::dispatch::Freshness;
use super::merging::{self, MergeTurn};
use super::observe::observe;
use super::prepare::{Prepared, RoundBuilder};
use super::watched::Watched;
use super::{Core, annotations, controls};
use crate::github::GitHubError;
use crate::model::*;
use crate::policy::{self, Action, Decision, JobSelection, Situation, Start};
use crate::publish::Publication;
use crate::render::{PullFacts, RoundFacts};
use crate::store::{PullRow, SavedWith, Store};

/// Idle pull requests are not read with less than this left of the hour's quota.
const QUOTA_RESERVE: u64 = 1000;

/// Each step changes what the next decides, so a few always suffice.
const MOST_STEPS: usize = 30;

pub(super) struct Reconcile<'a> {
    pub core: &'a Core,
    pub watched: &'a Watched,
    /// As it is being changed, and as the store has it.
    pub row: PullRow,
    stored: PullRow,
    /// When the snapshot's reading began, if that was in this reconcile and nothing has outdated it.
    pub read_at: Option<Timestamp>,
    pub turn: Option<MergeTurn>,
    /// What could not be done. The rest is reported first, and this is tried again later.
    pub setback: Option<anyhow::Error>,
}

pub(super) async fn reconcile(core: &Core, watched: &Watched, number: PullNumber, freshness: Freshness) -> Result<()> {
    let row = core.store.pull(watched.id(), number)?.unwrap_or_else(|| PullRow::new(watched.id(), number));
    let has_spare_quota = watched.client().quota_left().is_none_or(|left| left > QUOTA_RESERVE);
    let mut reconcile = Reconcile { core, watched, stored: row.clone(), row, read_at: None, turn: None, setback: None };
    if freshness == Freshness::Reread || freshness == Freshness::Spare && has_spare_quota {
        reconcile.read().await?;
    }
    if reconcile.row.snapshot.is_some() { reconcile.run().await } else { Ok(()) }
}

/// What the policy makes of a stored pull request, with the rounds that it went by.
pub(super) fn decide(
    store: &Store,
    watched: &Watched,
    row: &PullRow,
    now: Timestamp,
) -> Result<(Decision, Vec<Round>)> {
    let snapshot = row.snapshot.as_ref().context("the pull request has not been read")?;
    let rounds = store.rounds_of_pull(row.repo, row.number, &snapshot.pull.head)?;
    let mut queue = store.merge_queue(row.repo, &snapshot.pull.target)?;
    queue.retain(|(_, other)| *other != row.number);
    let situation = Situation {
        rules: &watched.rules,
        now,
        bot: &watched.repo_target.login,
        watched_since: watched.since,
        snapshot,
        buttons: &store.button_presses(row.repo, row.number)?,
        rounds: &rounds,
        queue: &queue,
        is_stacked: watched.is_stacked(&snapshot.pull),
        is_mended: controls::is_mended(store, row.repo, row.record.probe.as_ref())?,
    };
    Ok((policy::decide(&situation, &row.record), rounds))
}

impl Reconcile<'_> {
    pub fn snapshot(&self) -> Result<&Snapshot> {
        self.row.snapshot.as_ref().context("the pull request has not been read")
    }

    pub async fn read(&mut self) -> Result<()> {
        let (row, began) = (&mut self.row, self.core.clock.now());
        let buttons = self.core.store.button_presses(row.repo, row.number)?;
        match (observe(self.watched, row.number, &row.record, &buttons).await, &mut row.snapshot) {
            (Ok(read), snapshot) => {
                let was_read_lately = snapshot.as_ref().is_some_and(|old| self.watched.is_recent(old.at, read.at));
                if !was_read_lately
                    && let Err(error) = self.core.publisher.verify(&self.watched.repo_target, &read.pull).await
                {
                    tracing::warn!("cannot compare the statuses with what was written: {error:#}");
                }
                *snapshot = Some(read);
            }
            (Err(error), _) if error.downcast_ref() != Some(&GitHubError::NotFound) => return Err(error),
            // GitHub deletes a spammer's pull requests outright.
            (Err(_), Some(Snapshot { pull, .. })) if pull.state == PullState::Open => pull.state = PullState::Closed,
            (Err(_), _) => drop(self.watched.memory.lock().pulls.remove(&row.number)),
        }
        self.read_at = Some(began);
        Ok(())
    }

    /// Stores the row, and wakes the pull requests whose statuses or place in the queue depend on it.
    pub fn save(&mut self) -> Result<()> {
        if self.row == self.stored {
            return Ok(());
        }
        let (store, repo) = (&self.core.store, self.row.repo);
        store.save_pull(&self.row)?;
        let before = std::mem::replace(&mut self.stored, self.row.clone());
        // One that was ahead may have left between the decision and now, and found nobody to wake.
        if before.record.queued_at.is_none() && self.row.record.queued_at.is_some() {
            self.core.wake(repo, Subject::Pull(self.row.number), Freshness::Stored);
        }
        let (Some(Snapshot { pull: was, .. }), now) = (&before.snapshot, &self.snapshot()?.pull) else { return Ok(()) };
        let wake = |number, freshness| self.core.wake(repo, Subject::Pull(number), freshness);
        if (&was.head, &was.state) != (&now.head, &now.state) {
            store.standings_on(repo, &was.head)?.into_iter().for_each(|(number, _)| wake(number, Freshness::Stored));
        }
        if before.record.queued_at.is_some() && self.row.record.queued_at.is_none() {
            store.merge_queue(repo, &was.target)?.into_iter().for_each(|(_, number)| wake(number, Freshness::Stored));
        }
        Ok(())
    }

    async fn run(&mut self) -> Result<()> {
        let mut may_act = true;
        for _ in 0..MOST_STEPS {
            let (decision, rounds) = decide(&self.core.store, self.watched, &self.row, self.core.clock.now())?;
            let is_green =
                |standing: &Option<Standing>| standing.as_ref().is_some_and(|standing| standing.verdict.is_green());
            let turns_green = is_green(&decision.standing) && !is_green(&self.stored.standing);
            if may_act && self.read_at.is_none() && (decision.action.is_some() || turns_green) {
                self.read().await?;
                continue;
            }
            for (round, reason) in &decision.cancel {
                tracing::info!(%round, ?reason, "cancelling");
                self.core.runner.cancel(*round, reason)?;
            }
            (self.row.record, self.row.standing) = (decision.record.clone(), decision.standing.clone());
            self.row.watches_target = decision.watches_target;
            self.save()?;
            // What follows may be slow or fail, and an outdated green must not wait for it.
            self.core.publisher.withdraw(&self.watched.repo_target, &self.snapshot()?.pull)?;
            let acted = match decision.action.as_ref().filter(|_| may_act) {
                Some(Action::Start(start)) => self.start(start, &rounds).await,
                Some(Action::Merge { bid, tree }) => {
                    self.report(&decision, &rounds).await?;
                    merging::merge(self, bid, tree).await.map(|()| true)
                }
                Some(Action::FollowMerge(commit)) => merging::follow(self, commit, &rounds).await.map(|()| true),
                // The report is of the rounds as they are after the cancels.
                None if !decision.cancel.is_empty() => continue,
                None => {
                    self.turn = None;
                    if self.report(&decision, &rounds).await? == controls::Probing::Begun {
                        continue;
                    }
                    self.watched.remember(&self.row, decision.wake_at);
                    return self.setback.take().map_or(Ok(()), Err);
                }
            };
            may_act = matches!(acted, Ok(true));
            self.setback = acted.err();
        }
        anyhow::bail!("it did not settle in {MOST_STEPS} steps")
    }

    /// False when the target branch is gone, which only its return can mend.
    async fn start(&mut self, start: &Start, earlier: &[Round]) -> Result<bool> {
        let (core, watched) = (self.core, self.watched);
        let pull = self.snapshot()?.pull.clone();
        let prepared = async { RoundBuilder::new(core, watched).await?.pull_round(&pull, start).await };
        let Prepared { plan, jobs, changed } = match prepared.await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => {
                self.row.record.trouble = Some(format!("The target branch {} does not exist.", pull.target));
                return Ok(false);
            }
            Err(error) => {
                let message = format!("{error:#}").replace(&*core.settings.state_dir.to_string_lossy(), "…");
                self.row.record.trouble = Some(core.runner.masker().mask(&message));
                return Err(error);
            }
        };
        let selection = JobSelection {
            plan: &plan,
            changed: changed.as_deref(),
            earlier,
            fresh_for: watched.rules.stale_after,
            now: core.clock.now(),
        };
        let entries = selection.select(&Vec::from_iter(&jobs));
        let mut row = self.row.clone();
        if let Some(snapshot) = &mut row.snapshot {
            snapshot.tip = Some(plan.tip.clone());
        }
        if policy::note_start(&mut row.record, &plan, entries.len(), earlier) {
            let round = core.runner.open_round(&plan, &entries, SavedWith::Pull(&row))?;
            tracing::info!(%round, head = plan.head.short(), trigger = ?plan.trigger, admission = ?plan.admission, "starting {} jobs", entries.len());
            self.stored = row.clone();
        }
        self.row = row;
        Ok(true)
    }

    /// Finds the blame for what has failed, and hands the publisher all that GitHub should show.
    async fn report(&mut self, decision: &Decision, rounds: &[Round]) -> Result<controls::Probing> {
        let (core, watched) = (self.core, self.watched);
        let (context, repo_target) = (core.publisher.context(), &watched.repo_target);
        let snapshot = self.snapshot()?.clone();
        let gating = rounds
            .iter()
            .find(|round| Some(round.id) == decision.standing.as_ref().and_then(|standing| standing.round));
        let gating = gating.map(|round| policy::counted_round(round, rounds));
        let of_this_head =
            |round: &&Round| round.plan.head == snapshot.pull.head && round.plan.target == snapshot.pull.target;
        let command = rounds.iter().filter(of_this_head).rfind(|round| round.plan.purpose() == Purpose::Command);
        let after_merge = rounds.iter().rfind(|round| round.plan.purpose() == Purpose::Merged);
        let shown = [gating.as_ref(), command, after_merge];
        let (diagnoses, probing) = controls::explain_pull(self, shown).await?;
        self.save()?;
        let annotations = match (shown[0], &repo_target.check_name) {
            (Some(round), Some(_)) if !core.publisher.has_annotated(watched.id(), snapshot.pull.number, round)? => {
                annotations::of_round(&core.mirrors, round).await
            }
            _ => Vec::new(),
        };
        let transcript = |attempt| core.transcript(attempt);
        let [round, command, after_merge] = std::array::from_fn(|index| {
            Some(RoundFacts {
                round: shown[index]?,
                diagnosis: &diagnoses[index],
                transcript: &transcript,
                dashboard: repo_target.dashboard.as_deref(),
            })
        });
        let record = &self.row.record;
        let mut report = match &decision.standing {
            Some(standing) => {
                let (names, is_advisory) = (&repo_target.names, repo_target.is_advisory);
                let facts = PullFacts {
                    snapshot: &snapshot,
                    record,
                    label_refusal: record.label_refusal,
                    standing,
                    names,
                    is_advisory,
                    round,
                    commands: command.as_slice(),
                    after_merge,
                    rounds,
                };
                let mut report = Publication::of_pull(repo_target, context, facts, self.read_at);
                report.add_check(context, facts, annotations);
                report
            }
            None => Publication::of_statuses(repo_target, &snapshot.pull, None),
        };
        report.add_labels(&snapshot, decision.standing.as_ref(), &decision.spent_labels);
        report.add_replies(context, &snapshot.pull, &record.replies);
        core.publisher.want(report)?;
        Ok(probing)
    }
}
