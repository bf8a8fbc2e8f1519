//! The one task that holds the open rounds: it makes attempts, gives out slots, and ends rounds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::devices::Rechecks;
use super::driver::{AttemptDriver, Orders, Provenance};
use super::judge;
use super::probes::Probes;
use super::queue_limits::QueueLimits;
use super::retention::Retention;
use super::shared::{Message, RoundChange, Shared};
use super::sink::Sink;
use crate::engine::{self, Milestones, RoundNews};
use crate::model::{
    Attempt, AttemptId, AttemptState, InFlightGuard, Outage, Round, RoundId, Tally, Timestamp, Work, between,
};
use crate::policy::{self, Candidate, Placement};

/// Another process may drain or resume a device at any time, and the store may come back to life.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// How often the inquiries that wait are looked at while nothing else happens.
const INQUIRE_EVERY: Duration = Duration::from_secs(60);

struct Scheduler {
    shared: Arc<Shared>,
    changes: mpsc::UnboundedSender<RoundChange>,
    /// As the store has them. Absent at first, and after a write has failed.
    rounds: Option<BTreeMap<RoundId, Round>>,
    /// The rounds whose jobs may have a next step.
    touched: BTreeSet<RoundId>,
    /// The rounds that start no job until they are released. Absent until the store has been asked.
    held: Option<BTreeSet<RoundId>>,
    milestones: Milestones,
    inquired_at: Option<Timestamp>,
    driven: HashMap<AttemptId, Orders>,
    tasks: JoinSet<()>,
    rechecks: Rechecks,
    probes: Probes,
    retention: Retention,
    queue_limits: QueueLimits,
}

pub(super) async fn run(
    shared: Arc<Shared>,
    mut messages: mpsc::UnboundedReceiver<(Message, InFlightGuard)>,
    changes: mpsc::UnboundedSender<RoundChange>,
) {
    let mut scheduler = Scheduler {
        shared,
        changes,
        rounds: None,
        touched: BTreeSet::new(),
        held: None,
        milestones: Milestones::default(),
        inquired_at: None,
        driven: HashMap::new(),
        tasks: JoinSet::new(),
        rechecks: Rechecks::default(),
        probes: Probes::default(),
        retention: Retention::default(),
        queue_limits: QueueLimits::default(),
    };
    loop {
        let mut batch = Vec::new();
        let _ = tokio::time::timeout(LOOK_EVERY, messages.recv_many(&mut batch, usize::MAX)).await;
        let (batch, _guards): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        if let Err(error) = scheduler.pass(batch).await {
            tracing::error!("cannot move the jobs along, and will try again: {error:#}");
        }
        // A pass that has failed for lack of room needs this most.
        scheduler.retention.start_if_due(&scheduler.shared, &mut scheduler.tasks);
        while scheduler.tasks.try_join_next().is_some() {}
    }
}

impl Scheduler {
    async fn pass(&mut self, batch: Vec<Message>) -> Result<()> {
        for message in &batch {
            match message {
                Message::Saved { attempt, .. } if !attempt.state.holds_a_slot() => {
                    self.driven.remove(&attempt.id);
                    self.retention.note_attempt_end(attempt.id);
                }
                Message::Dropped(id) => _ = self.driven.remove(id),
                Message::Evict(id) => _ = self.driven.get(id).inspect(|orders| orders.evict.cancel()),
                Message::Cleaned(total) => self.retention.note_cleaned(*total),
                _ => {}
            }
        }
        // Before the rounds are read, so that one which is cancelled in between is seen as held or as cancelled.
        let held = match &mut self.held {
            Some(held) => held,
            none => none.insert(self.shared.context.store.rounds_in_doubt(&self.shared.site.settings)?),
        };
        let mut has_released = false;
        for message in &batch {
            if let Message::Release(id) = message
                && held.remove(id)
            {
                self.touched.insert(*id);
                has_released = true;
            }
        }
        let is_reliable = !batch.iter().any(|message| matches!(message, Message::Dropped(_)));
        // Most messages free no slot and settle no job, and a large matrix is not gone through for them.
        let changes_nothing = |message: &Message| match message {
            Message::Saved { attempt, .. } => attempt.state.holds_a_slot(),
            Message::Release(_) => !has_released,
            other => matches!(other, Message::Cleaned(_)),
        };
        let is_only_progress = self.rounds.is_some() && !batch.is_empty() && batch.iter().all(changes_nothing);
        let mut rounds = match self.rounds.take().filter(|_| is_reliable) {
            Some(rounds) => rounds,
            None => {
                let rounds = self.shared.context.store.open_rounds()?;
                self.touched.extend(rounds.iter().map(|round| round.id));
                rounds.into_iter().map(|round| (round.id, round)).collect()
            }
        };
        batch.into_iter().try_for_each(|message| self.receive(message, &mut rounds))?;
        if is_only_progress {
            std::mem::take(&mut self.touched)
                .iter()
                .filter_map(|id| rounds.get(id))
                .for_each(|round| self.tell(RoundNews::progress(round)));
        } else {
            self.move_along(&mut rounds).await?;
        }
        self.rounds = Some(rounds);
        Ok(())
    }

    async fn move_along(&mut self, rounds: &mut BTreeMap<RoundId, Round>) -> Result<()> {
        let outages = self.shared.context.store.outages()?;
        let now = self.shared.context.clock.now();
        loop {
            let is_time = self.inquired_at.is_none_or(|at| between(at, now) >= INQUIRE_EVERY);
            let may_have_evidence = is_time || !self.touched.is_empty();
            while let Some(id) = self.touched.pop_first() {
                self.advance(id, rounds)?;
            }
            if may_have_evidence {
                self.inquired_at = Some(now);
                self.resume_waiting(rounds)?;
            }
            self.place(rounds, &outages).await?;
            if self.touched.is_empty() {
                self.probes.start_due(&self.shared, rounds, &mut self.tasks)?;
                return self.rechecks.start_due(&self.shared, &outages, &mut self.tasks);
            }
        }
    }

    fn tell(&self, news: RoundNews) {
        let guard = news.is_milestone.then(|| self.shared.context.in_flight.begin(Work::Active));
        // Nobody listens when the process is on its way out.
        let _ = self.changes.send((news, guard));
    }

    fn receive(&mut self, message: Message, rounds: &mut BTreeMap<RoundId, Round>) -> Result<()> {
        match message {
            Message::Load(id) => {
                let Some(stored) = self.shared.context.store.round(id)?.filter(|round| round.ended_at.is_none()) else {
                    return Ok(());
                };
                let cancelled = stored.cancelled.clone();
                rounds.entry(id).or_insert(stored).cancelled = cancelled;
                self.touched.insert(id);
            }
            Message::Release(_) => {}
            Message::Saved { job, attempt } => {
                self.touched.insert(attempt.round);
                let job = rounds.get_mut(&attempt.round).and_then(|round| round.jobs.get_mut(job));
                // A reload from the store may have overtaken this message.
                let is_it = |known: &&mut Attempt| known.id == attempt.id && !known.state.has_ended();
                if let Some(known) = job.and_then(|job| job.newest_mut()).filter(is_it) {
                    *known = *attempt;
                }
            }
            Message::Dropped(_) | Message::Evict(_) | Message::Look | Message::Cleaned(_) => {}
        }
        Ok(())
    }

    fn advance(&mut self, id: RoundId, rounds: &mut BTreeMap<RoundId, Round>) -> Result<()> {
        let Some(round) = rounds.get_mut(&id) else { return Ok(()) };
        let is_held = round.is_live() && self.held.as_ref().is_some_and(|held| held.contains(&id));
        for index in 0..round.jobs.len() {
            let is_orphan = |attempt: &Attempt| attempt.state.holds_a_slot() && !self.driven.contains_key(&attempt.id);
            let newest = round.jobs[index].newest();
            // Its driver would start the job, if the last bot had not got that far.
            let must_wait = is_held && newest.is_some_and(|it| it.state == AttemptState::Submitting);
            if newest.is_some_and(is_orphan) && !must_wait {
                self.carry(round, index, Provenance::Adopted);
            }
        }
        let context = &self.shared.context;
        let mut sink = Sink::new(&self.shared, &self.driven);
        let news = self.milestones.advance(round, &mut sink, context.clock.now())?;
        self.tell(news);
        if round.ended_at.is_some() {
            tracing::info!(round = %id, "round ended: {}", Tally::of(&round.jobs));
            self.retention.note_round_end(round);
            rounds.remove(&id);
        }
        Ok(())
    }

    /// An inquiry or a held job may be waiting for another round's control or sample, or for a deadline. A shared
    /// job may be waiting for another round's run.
    fn resume_waiting(&mut self, rounds: &mut BTreeMap<RoundId, Round>) -> Result<()> {
        let context = &self.shared.context;
        let mut sink = Sink::new(&self.shared, &self.driven);
        for round in rounds.values_mut() {
            let now = context.clock.now();
            if engine::step_inquiries(round, &mut sink, now)?
                || engine::step_fail_fast(round, &mut sink, now)?
                || engine::is_done_waiting(round, &sink, now)?
            {
                self.touched.insert(round.id);
            }
        }
        Ok(())
    }

    async fn place(&mut self, rounds: &mut BTreeMap<RoundId, Round>, outages: &[Outage]) -> Result<()> {
        let shared = self.shared.clone();
        let now = shared.context.clock.now();
        let held = self.held.clone().unwrap_or_default();
        let mut placements = policy::place_except(rounds.values(), &held, &shared.site.settings, outages, now);
        let is_start = |placement: &Placement| matches!(placement, Placement::Start(_));
        if placements.iter().any(|(_, placement)| is_start(placement))
            && let Err(full) = shared.context.store.look_for_room().await
        {
            for (_, start) in placements.iter_mut().filter(|(_, placement)| is_start(placement)) {
                *start = Placement::Stuck(full.to_string());
            }
        }
        self.queue_limits.refuse_overdue(&shared, rounds, &mut placements, now)?;
        for (Candidate { round, job }, placement) in placements {
            let Some(round) = rounds.get_mut(&round) else { continue };
            let station = policy::station(&round.jobs[job].card, &shared.site.settings);
            let Some(attempt) = round.jobs[job].newest_mut() else { continue };
            // The store may have been read again before its driver's last word was heard.
            if self.driven.contains_key(&attempt.id) {
                continue;
            } else if let Placement::Impossible(reason) = &placement {
                judge::lose(attempt, reason, now);
            } else if !placement.apply(attempt, now) {
                continue;
            }
            if attempt.state == AttemptState::Submitting {
                attempt.station = station;
            }
            // Recorded before it is submitted, so that a crash cannot lose the job or its lease.
            shared.context.store.save_attempt(attempt, None)?;
            if attempt.state == AttemptState::Submitting {
                self.carry(round, job, Provenance::New);
            } else {
                self.touched.insert(round.id);
            }
        }
        Ok(())
    }

    fn carry(&mut self, round: &Round, job: usize, origin: Provenance) {
        let orders = Orders::default();
        let Some(driver) = AttemptDriver::new(self.shared.clone(), round, job, origin, orders.clone()) else { return };
        self.driven.insert(driver.attempt_id(), orders);
        self.tasks.spawn(driver.run());
    }
}
