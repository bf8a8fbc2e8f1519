//! Makes GitHub show what the bot wants it to: compares each report with what was last published, and
//! writes the difference, the most urgent first and within the write budget.

mod backlog;
mod budget;
mod item;
mod lane;
mod report;
mod shown;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::JoinSet;

pub use report::{Audience, Report};

use self::lane::Lane;
use self::shown::{CheckShown, IssueShown, StatusShown, check_slot, issue_slot, status_slot};
use crate::github::RepoClient;
use crate::model::*;
use crate::render::Templates;
use crate::store::Store;

/// What every lane works with.
pub struct Press {
    pub store: Store,
    pub templates: Templates,
    pub clock: Clock,
    pub load: Load,
    pub write_interval: Duration,
}

/// Dropping it stops the writing.
pub struct Publisher {
    press: Arc<Press>,
    /// GitHub limits each installation by itself, so each has a lane, and none waits for another.
    lanes: Mutex<HashMap<u64, Arc<Lane>>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Publisher {
    pub fn new(press: Press) -> Self {
        Self { press: Arc::new(press), lanes: Mutex::default(), tasks: Mutex::default() }
    }

    pub fn press(&self) -> &Press {
        &self.press
    }

    fn lane(&self, client: &RepoClient) -> Arc<Lane> {
        let account = client.installation().unwrap_or(0);
        let start = || {
            let lane = Arc::new(Lane::new(account, self.press.clone()));
            self.tasks.lock().spawn(lane.clone().run());
            lane
        };
        self.lanes.lock().entry(account).or_insert_with(start).clone()
    }

    /// Replaces the subject's report. It returns at once, and never delays a job.
    pub fn want(&self, report: Report) -> Result<()> {
        self.lane(&report.audience.client).want(report)
    }

    /// Has the head's statuses written ahead of the rest of the report, if they show a green that no longer holds.
    pub fn withdraw(&self, audience: &Arc<Audience>, pull: &Pull) -> Result<()> {
        let report = Report { is_last: false, ..Report::of_statuses(audience, pull, None) };
        for item in &report.items {
            if item.due(&self.press.store, report.repo())?.is_some_and(|due| due.urgency == item::Urgency::Withdrawal) {
                return self.want(report);
            }
        }
        Ok(())
    }

    /// Looks again at what waits for its time, since the clock may have jumped.
    pub fn look(&self) {
        self.lanes.lock().values().for_each(|lane| lane.look());
    }

    /// Whether GitHub shows all three statuses green on `head`, after giving them a while to get there.
    pub async fn shows_green(&self, audience: &Audience, head: &Sha) -> Result<bool> {
        let repo = audience.client.repo().id;
        let is_green = || anyhow::Ok(self.states_on_record(audience, head)? == [Some(StatusState::Success); 3]);
        let lane = self.lane(&audience.client);
        let mut writes = lane.writes();
        while !is_green()? && lane.is_busy_with(repo, head) {
            let _ = tokio::time::timeout(Duration::from_secs(1), writes.changed()).await;
        }
        is_green()
    }

    /// Forgets what is on record of the statuses that GitHub shows otherwise, so that the next report writes them.
    /// The record falls behind when the database is restored or loses its last writes, or someone else sets a status.
    pub async fn verify(&self, audience: &Audience, pull: &Pull) -> Result<()> {
        let before = self.states_on_record(audience, &pull.head)?;
        if audience.is_advisory || before == [None; 3] {
            return Ok(());
        }
        let shown = audience.client.statuses(&pull.head).await?;
        if self.states_on_record(audience, &pull.head)? != before {
            // A write of ours came in between, which the answer may or may not show.
            return Ok(());
        }
        let differs = |(context, on_record): &(&String, Option<StatusState>)| {
            let its = shown.iter().find(|(its, _)| its.eq_ignore_ascii_case(context));
            its.zip(*on_record).is_some_and(|((_, shown), on_record)| *shown != on_record)
        };
        let behind = Vec::from_iter(audience.contexts.iter().zip(before).filter(differs));
        if behind.is_empty() {
            return Ok(());
        }
        // The check run cannot be compared for free, and falls behind when the statuses do. It goes first,
        // since a forgotten status no longer differs.
        let (store, repo, slot) = (&self.press.store, audience.client.repo().id, check_slot(pull.number, &pull.head));
        if let Some(check) = store.published::<CheckShown>(repo, &slot)? {
            store.set_published(repo, &slot, Some(pull.number), &check.in_doubt())?;
        }
        for (context, _) in behind {
            tracing::warn!("GitHub shows another state of {context} than was last written; writing it again");
            store.set_published(repo, &status_slot(&pull.head, context), Some(pull.number), &StatusShown::default())?;
        }
        Ok(())
    }

    fn states_on_record(&self, audience: &Audience, head: &Sha) -> Result<[Option<StatusState>; 3]> {
        let mut states = [None; 3];
        for (state, context) in states.iter_mut().zip(&audience.contexts) {
            let shown =
                self.press.store.published::<StatusShown>(audience.client.repo().id, &status_slot(head, context))?;
            *state = shown.and_then(|shown| shown.status).map(|(state, _)| state);
        }
        Ok(states)
    }

    /// Whether the check run on `head` has the annotations of this round already.
    pub fn has_annotated(&self, repo: RepoId, number: PullNumber, round: &Round) -> Result<bool> {
        let shown: Option<CheckShown> = self.press.store.published(repo, &check_slot(number, &round.plan.head))?;
        Ok(shown.is_some_and(|shown| shown.annotated == Some(round.id)))
    }

    pub fn has_open_issue(&self, repo: RepoId, branch: &Branch) -> Result<bool> {
        Ok(self
            .press
            .store
            .published::<IssueShown>(repo, &issue_slot(branch))?
            .is_some_and(|shown| shown.may_be_open()))
    }

    /// The writes that are failing, each with its last error.
    pub fn failures(&self) -> Vec<String> {
        self.lanes.lock().values().flat_map(|lane| lane.failures()).collect()
    }
}
