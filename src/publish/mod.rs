//! Makes GitHub show what the bot wants it to: compares each report with what was last published, and
//! writes the difference, the most urgent first and within the write budget.

mod backlog;
mod budget;
mod context;
mod group;
mod item;
mod report;
mod shown;
mod sign_off;
mod target;
mod write;
mod write_queue;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

pub use context::PublisherContext;
pub use report::Publication;
pub use sign_off::sign_off;
pub use target::RepoTarget;

use self::shown::{CheckShown, StatusShown, check_slot, status_slot};
use self::write_queue::WriteQueue;
use crate::github::RepoClient;
use crate::model::{Gate, Gates, Pull, PullNumber, RepoId, Round, Sha, StatusState};
use crate::system::Loops;

pub struct Publisher {
    context: Arc<PublisherContext>,
    /// GitHub limits each installation by itself, so each has a queue, and none waits for another.
    queues: Mutex<HashMap<u64, Arc<WriteQueue>>>,
    loops: Loops,
}

impl Publisher {
    pub fn new(context: PublisherContext, loops: Loops) -> Self {
        Self { context: Arc::new(context), queues: Mutex::default(), loops }
    }

    pub fn context(&self) -> &PublisherContext {
        &self.context
    }

    fn write_queue(&self, client: &RepoClient) -> Arc<WriteQueue> {
        let account = client.installation().unwrap_or(0);
        let start = || {
            let write_queue = Arc::new(WriteQueue::new(account, self.context.clone()));
            self.loops.spawn("the publisher", write_queue.clone().run());
            write_queue
        };
        self.queues.lock().entry(account).or_insert_with(start).clone()
    }

    /// Replaces the subject's report. It returns at once, and never delays a job.
    pub fn want(&self, report: Publication) -> Result<()> {
        self.write_queue(&report.repo_target.client).want(report)
    }

    /// Has the head's statuses written ahead of the rest of the report, if they show a green that no longer holds.
    pub fn withdraw(&self, repo_target: &Arc<RepoTarget>, pull: &Pull) -> Result<()> {
        let report = Publication { is_last: false, ..Publication::of_statuses(repo_target, pull, None) };
        let sharers = report.sharers(&self.context.store)?;
        for item in &report.items {
            if item
                .due(&self.context.store, repo_target, &sharers)?
                .is_some_and(|due| due.urgency == budget::Urgency::Withdrawal)
            {
                return self.want(report);
            }
        }
        Ok(())
    }

    /// Looks again at what waits for its time, since the clock may have jumped.
    pub fn look(&self) {
        self.queues.lock().values().for_each(|write_queue| write_queue.look());
    }

    /// Whether GitHub shows all three statuses green on `head`, after giving them a while to get there.
    pub async fn shows_green(&self, repo_target: &RepoTarget, head: &Sha) -> Result<bool> {
        let repo = repo_target.client.repo().id;
        let is_green =
            || anyhow::Ok(self.states_on_record(repo_target, head)? == Gates::from_fn(|_| Some(StatusState::Success)));
        let write_queue = self.write_queue(&repo_target.client);
        let mut writes = write_queue.writes();
        while !is_green()? && write_queue.is_busy_with(repo, head) {
            let _ = tokio::time::timeout(Duration::from_secs(1), writes.changed()).await;
        }
        is_green()
    }

    /// Forgets what is on record of the statuses that GitHub shows otherwise, so that the next report writes them.
    /// The record falls behind when the database is restored or loses its last writes, or someone else sets a status.
    pub async fn verify(&self, repo_target: &RepoTarget, pull: &Pull) -> Result<()> {
        let before = self.states_on_record(repo_target, &pull.head)?;
        if repo_target.rules.advisory || before == Gates::default() {
            return Ok(());
        }
        let shown = repo_target.client.statuses(&pull.head).await?;
        if self.states_on_record(repo_target, &pull.head)? != before {
            // A write of ours came in between, which the answer may or may not show.
            return Ok(());
        }
        let differs = |(context, on_record): &(&String, Option<StatusState>)| {
            let its = shown.iter().find(|(its, _)| its.eq_ignore_ascii_case(context));
            its.zip(*on_record).is_some_and(|((_, shown), on_record)| *shown != on_record)
        };
        let behind =
            Vec::from_iter(repo_target.contexts.iter().map(|(gate, context)| (context, before[gate])).filter(differs));
        if behind.is_empty() {
            return Ok(());
        }
        // The check run cannot be compared for free, and falls behind when the statuses do. It goes first,
        // since a forgotten status no longer differs.
        let store = &self.context.store;
        let repo = repo_target.client.repo().id;
        let slot = check_slot(pull.number, &pull.head);
        if let Some(check) = store.published::<CheckShown>(repo, &slot)? {
            store.set_published(repo, &slot, Some(pull.number), &check.in_doubt())?;
        }
        for (context, _) in behind {
            tracing::warn!("GitHub shows another state of {context} than was last written; writing it again");
            store.set_published(repo, &status_slot(&pull.head, context), Some(pull.number), &StatusShown::default())?;
        }
        Ok(())
    }

    fn states_on_record(&self, repo_target: &RepoTarget, head: &Sha) -> Result<Gates<Option<StatusState>>> {
        let state = |gate: Gate| {
            let slot = status_slot(head, &repo_target.contexts[gate]);
            let shown = self.context.store.published::<StatusShown>(repo_target.client.repo().id, &slot)?;
            anyhow::Ok(shown.and_then(|shown| shown.status).map(|(state, _)| state))
        };
        Ok(Gates { inspection: state(Gate::Inspection)?, tests: state(Gate::Tests)?, review: state(Gate::Review)? })
    }

    /// Whether the check run on `head` has the annotations of this round already.
    pub fn has_annotated(&self, repo: RepoId, number: PullNumber, round: &Round) -> Result<bool> {
        let shown: Option<CheckShown> = self.context.store.published(repo, &check_slot(number, &round.plan.head))?;
        Ok(shown.is_some_and(|shown| shown.annotated == Some(round.id)))
    }

    /// The writes that are failing, each with its last error.
    pub fn failures(&self) -> Vec<String> {
        self.queues.lock().values().flat_map(|write_queue| write_queue.failures()).collect()
    }
}
