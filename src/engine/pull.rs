//! Brings one pull request up to date: observe, decide, record, act, report.

use anyhow::{Context, Result, bail};

use super::context::Engine;
use super::decide::group_of;
use super::host::PullReport;
use super::ledger::PullRow;
use super::memory::AUDIT_AFTER;
use super::task::{Freshness, Task};
use super::{blame, images, prepare};
use crate::model::{
    Branch, EnqueueAnswer, Gate, Handover, MergeGroup, Pull, PullNumber, PullState, Round, Snapshot, Timestamp,
    UpstreamPull, between,
};
use crate::policy::{self, Announcement, Asks, ComplaintAsk, Decision, Effect, Explained, Readiness, Shown, Start};

/// Each step changes what the next decides, so a few always suffice.
const MOST_STEPS: usize = 30;

/// When a snapshot's reading began and ended, by the bot's clock.
#[derive(Clone, Copy)]
struct Reading {
    began: Timestamp,
    ended: Timestamp,
}

struct Reconcile<'a> {
    engine: &'a Engine,
    /// As it is being changed.
    row: PullRow,
    /// As the ledger has them.
    stored: PullRow,
    stored_asks: Option<(Branch, Asks)>,
    /// Absent while the snapshot is the stored one.
    reading: Option<Reading>,
}

enum Acted {
    Done,
    /// Only a change on GitHub can make it possible.
    Impossible,
}

pub(super) async fn reconcile(engine: &Engine, number: PullNumber, freshness: Freshness) -> Result<()> {
    let row = engine.ledger.pull(number)?.unwrap_or_else(|| PullRow::new(engine.setting.repo.id, number));
    let stored_asks = engine.ledger.asks_of(number)?;
    let mut reconcile = Reconcile { engine, stored: row.clone(), row, stored_asks, reading: None };
    let needs_reading = match freshness {
        Freshness::Reread => true,
        Freshness::Spare if engine.host.has_spare_quota() => true,
        Freshness::Spare | Freshness::IfUpstreamMoved => reconcile.has_upstream_moved().await?,
        Freshness::Stored => false,
    };
    if needs_reading {
        reconcile.read().await?;
    }
    if reconcile.row.snapshot.is_some() { reconcile.run().await } else { Ok(()) }
}

impl Reconcile<'_> {
    fn snapshot(&self) -> Result<&Snapshot> {
        self.row.snapshot.as_ref().context("the pull request has not been read")
    }

    fn read_at(&self) -> Option<Timestamp> {
        self.reading.map(|reading| reading.ended)
    }

    async fn has_upstream_moved(&self) -> Result<bool> {
        let Some(snapshot) = &self.row.snapshot else { return Ok(false) };
        let place = |found: &UpstreamPull| (found.pull.head.clone(), found.pull.state.clone());
        for upstream in policy::watched_upstream(snapshot, self.row.standing.as_ref()) {
            let now = self.engine.host.upstream_pull(&upstream.url).await?;
            if now.as_ref().map(place) != upstream.found.as_ref().map(place) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Decides and acts until nothing is left to do, and then reports.
    ///
    /// Each decision is stored before anything slow is done, and a green that it ends is withdrawn at once. An effect
    /// that fails is not tried again here: the rest is reported, and the error has the task run again later.
    async fn run(&mut self) -> Result<()> {
        let engine = self.engine;
        let mut may_act = true;
        let mut deferred_error = None;
        for _ in 0..MOST_STEPS {
            let (decision, rounds) = engine.decide(&self.row, self.read_at())?;
            if decision.effects == [Effect::Read] {
                self.read().await?;
                continue;
            }
            if decision.queue_entry.as_ref().is_some_and(|entry| matches!(entry.readiness, Readiness::Ready(_)))
                && let Some(round) =
                    images::outdated_round(engine, decision.standing.as_ref().and_then(|it| it.round)).await?
                && policy::note_changed_image(&mut self.row.record, &round)
            {
                continue;
            }
            self.row.record.clone_from(&decision.record);
            self.row.standing.clone_from(&decision.standing);
            self.row.watches_target = decision.watches_target;
            self.row.watched_job_file.clone_from(&decision.watched_job_file);
            if let Some(snapshot) = &mut self.row.snapshot {
                policy::trim_activity(engine.rules(), &engine.setting.bot, &decision.record, snapshot);
            }
            let mut has_acted = false;
            for effect in &decision.effects {
                if let Effect::Cancel(round, reason) = effect {
                    engine.host.cancel(*round, reason)?;
                    has_acted = true;
                }
            }
            self.save()?;
            engine.host.withdraw(&self.snapshot()?.pull)?;
            if let Some(effect) = decision.effects.last().filter(|it| may_act && !matches!(it, Effect::Cancel(..))) {
                // Meanwhile the branch must not go by what no longer holds.
                let asked = self.stored_asks.as_ref().map(|(_, asks)| asks);
                self.save_asks(policy::asks_meanwhile(&decision, self.group()?.as_ref(), asked))?;
                // GitHub takes only what it shows as green.
                if matches!(effect, Effect::Enqueue(_))
                    && let Some(shown) = self.explain(&decision, &rounds)?
                {
                    self.report(&decision, &rounds, shown).await?;
                }
                let acted = self.act(effect, &rounds).await;
                may_act = matches!(acted, Ok(Acted::Done));
                deferred_error = acted.err();
            } else if !has_acted && let Some(shown) = self.explain(&decision, &rounds)? {
                self.report(&decision, &rounds, shown).await?;
                return deferred_error.map_or(Ok(()), Err);
            }
        }
        bail!("it did not settle in {MOST_STEPS} steps")
    }

    async fn read(&mut self) -> Result<()> {
        let engine = self.engine;
        let began = engine.host.now();
        match (engine.observe(&self.row).await?, &mut self.row.snapshot) {
            (Some(read), snapshot) => {
                let is_recent =
                    |old: &Snapshot| old.at > engine.setting.taken_up_at && between(old.at, read.at) <= AUDIT_AFTER;
                if !snapshot.as_ref().is_some_and(is_recent) {
                    engine.host.verify(&read.pull).await;
                }
                *snapshot = Some(read);
            }
            // GitHub deletes a spammer's pull requests outright.
            (None, Some(Snapshot { pull, .. })) if pull.state == PullState::Open => pull.state = PullState::Closed,
            (None, _) => {
                engine.memory.lock().pulls.remove(&self.row.number);
            }
        }
        self.reading = Some(Reading { began, ended: engine.host.now() });
        Ok(())
    }

    /// Stores the row, and wakes the merge groups, and the pull requests that share statuses with it if need be.
    fn save(&mut self) -> Result<()> {
        if self.row == self.stored {
            return Ok(());
        }
        let ledger = &self.engine.ledger;
        let shared = |row: &PullRow| {
            let pull =
                row.snapshot.as_ref().map(|it| (it.pull.head.clone(), it.pull.target.clone(), it.pull.state.clone()));
            (pull, row.standing.as_ref().map(|standing| (standing.states(), standing.round.is_some())))
        };
        let mut heads = Vec::new();
        if shared(&self.row) != shared(&self.stored) {
            heads.extend(ledger.head_of(self.row.number)?);
            heads.push(self.snapshot()?.pull.head.clone());
            heads.dedup();
        }
        ledger.save_pull(&self.row)?;
        self.stored.clone_from(&self.row);
        self.engine.wake_groups();
        for head in heads {
            for twin in ledger.sharers(&head)?.iter().filter(|twin| twin.number != self.row.number) {
                self.engine.wake(Task::Pull(twin.number), Freshness::Stored);
            }
        }
        Ok(())
    }

    /// Stores what the pull request asks of its branch, and wakes the branches that are concerned.
    fn save_asks(&mut self, asks: Asks) -> Result<()> {
        let target = &self.snapshot()?.pull.target;
        let asks = (asks != Asks::default()).then(|| (target.clone(), asks));
        if asks == self.stored_asks {
            return Ok(());
        }
        self.engine.ledger.save_asks(self.row.number, asks.as_ref())?;
        for (branch, _) in self.stored_asks.iter().chain(&asks) {
            self.engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
        }
        self.stored_asks = asks;
        Ok(())
    }

    async fn act(&mut self, effect: &Effect, rounds: &[Round]) -> Result<Acted> {
        let engine = self.engine;
        let pull = self.snapshot()?.pull.clone();
        let acted = match effect {
            Effect::Read | Effect::Cancel(..) => Ok(Acted::Done),
            Effect::Start(start) => self.start(&pull, start).await,
            Effect::CheckJobs(round, tip) => {
                let round = rounds.iter().find(|it| it.id == *round).context("the round is gone")?;
                prepare::check_jobs(engine, &mut self.row.record, round, tip).await.map(|()| Acted::Done)
            }
            Effect::Enqueue(handover) => return self.enqueue(handover).await.map(|()| Acted::Done),
            Effect::FollowMerge(commit) => {
                self.row = prepare::follow_merge(engine, &self.row, &pull, commit, rounds).await?;
                engine.wake(Task::Branch(pull.target), Freshness::Stored);
                return Ok(Acted::Done);
            }
        };
        let message = match &acted {
            Ok(Acted::Done) => return acted,
            Ok(Acted::Impossible) => format!("The target branch {} does not exist.", pull.target),
            Err(error) => engine.host.public_message(error),
        };
        let tip = self.snapshot()?.tip.clone();
        policy::note_start_failed(&mut self.row.record, tip.as_ref(), message);
        acted
    }

    /// An effect may have waited so long that the leave for it has been taken back.
    async fn is_still_due(&mut self, effect: Effect) -> Result<bool> {
        if policy::is_fresh(self.read_at(), self.engine.host.now()) {
            return Ok(true);
        }
        self.read().await?;
        let (decision, _) = self.engine.decide(&self.row, self.read_at())?;
        Ok(decision.record == self.row.record && decision.effects == [effect])
    }

    async fn enqueue(&mut self, handover: &Handover) -> Result<()> {
        let host = &self.engine.host;
        let head = &handover.bid.head;
        let shows_green = host.shows_green(head).await?;
        if self.is_still_due(Effect::Enqueue(handover.clone())).await? {
            let answer =
                if shows_green { host.enqueue(self.row.number, head).await? } else { EnqueueAnswer::StatusesNotShown };
            policy::note_enqueue_answer(&mut self.row.record, handover, answer, host.now());
        }
        Ok(())
    }

    fn group(&self) -> Result<Option<MergeGroup>> {
        group_of(&self.engine.setting, &*self.engine.ledger, &self.snapshot()?.pull)
    }

    fn group_round(&self) -> Result<Option<Round>> {
        let Some(group) = self.group()? else { return Ok(None) };
        let round = group.standing.round.map(|round| self.engine.ledger.round(round)).transpose()?.flatten();
        Ok(round.and_then(|round| policy::group_round_to_explain(&group, round)))
    }

    async fn start(&mut self, pull: &Pull, start: &Start) -> Result<Acted> {
        let engine = self.engine;
        let Some(prepared) = prepare::pull_round(engine, pull, start).await? else { return Ok(Acted::Impossible) };
        if !self.is_still_due(Effect::Start(start.clone())).await? {
            return Ok(Acted::Done);
        }
        let rounds = engine.ledger.rounds_of_pull(pull.number, &pull.head)?;
        self.row = prepare::open_pull_round(engine, &prepared, &self.row, &rounds).await?;
        Ok(Acted::Done)
    }

    /// Finds the blame for what has failed. Absent if that is news for a red verdict, whose decision went by the old.
    fn explain(&self, decision: &Decision, rounds: &[Round]) -> Result<Option<Shown<Explained>>> {
        let engine = self.engine;
        let pull = &self.snapshot()?.pull;
        let standing = decision.standing.as_ref();
        let red_round = standing.filter(|standing| standing.verdict.is_red()).and_then(|standing| standing.round);
        let before = red_round.map(|round| engine.ledger.diagnosis(round)).transpose()?;
        let shown = Shown { group: self.group_round()?, ..policy::shown_rounds(pull, standing, rounds) };
        let shown = shown.try_map(|round| {
            if policy::is_worth_controls(pull, &round) {
                blame::explain(&*engine.ledger, round)
            } else {
                blame::recall(&*engine.ledger, round)
            }
        })?;
        let is_news = before.zip(shown.gating.as_ref()).is_some_and(|(before, now)| before != now.diagnosis);
        Ok((!is_news).then_some(shown))
    }

    /// Hands the publisher all that GitHub should show, and then tells the branch what it asks. In that order, the
    /// statuses are on their way before the branch looks for them.
    async fn report(&mut self, decision: &Decision, rounds: &[Round], shown: Shown<Explained>) -> Result<()> {
        let engine = self.engine;
        let rules = engine.rules();
        let snapshot = self.snapshot()?;
        let pull = &snapshot.pull;
        let standing = decision.standing.as_ref();
        if policy::may_go_on(rules, snapshot, standing) {
            rounds.iter().filter(|round| round.is_live()).for_each(|round| engine.host.release(round.id));
        }
        let tests_shown = policy::shown_status(rules, &engine.ledger.sharers(&pull.head)?, Gate::Tests);
        let red_group = self.group()?.zip(shown.group.as_ref());
        let red_group = red_group.and_then(|(group, round)| policy::red_group(&group, round, engine.host.now()));
        let group_notice_at = red_group.as_ref().and_then(|red| red.notice_at);
        let mut announcements = policy::announcements(rules, pull, decision, rounds);
        let due = red_group.filter(|red| rules.notify && red.notice_at.is_none());
        announcements.extend(due.map(|red| Announcement::RedGroup(red.verdict)));
        let report = PullReport {
            snapshot,
            record: &decision.record,
            standing,
            tests_shown: tests_shown.map(|(state, _)| state),
            rounds,
            shown: &shown,
            announcements,
            labels: policy::label_changes(rules, snapshot, decision),
            read_at: self.reading.map(|reading| reading.began),
        };
        engine.host.show_pull(report).await?;
        let asks = Asks {
            queue: decision.queue_entry.clone(),
            controls: shown.iter().flat_map(|explained| explained.asks.clone()).collect(),
            recheck: standing
                .zip(shown.gating.as_ref())
                .and_then(|(standing, it)| policy::recheck_ask(pull, standing, it)),
            complaints: shown.iter().flat_map(Explained::complaints).filter(ComplaintAsk::is_worth_asking).collect(),
        };
        // Its passes may show the branch mended. The branch wakes none that asks nothing, so this cannot go round.
        let has_ended = shown.gating.as_ref().is_some_and(|explained| explained.round.ended_at.is_some());
        if has_ended && asks == Asks::default() && engine.ledger.branch(&pull.target)?.health.is_watchful() {
            engine.remind(Task::Branch(pull.target.clone()), Freshness::Stored, pull.updated_at);
        }
        let is_following = shown.after_merge.as_ref().is_some_and(|explained| explained.round.is_live());
        let updated_at = pull.updated_at;
        self.save_asks(asks)?;
        let mut memory = engine.memory.lock();
        memory.remember(rules, &self.row, decision.wake_at.into_iter().chain(group_notice_at).min());
        memory.following.remove(&self.row.number);
        memory.following.extend(is_following.then_some((self.row.number, updated_at)));
        Ok(())
    }
}
