//! Follows a job that its executor has, until nothing of it runs any more.

use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::attempt_driver::{Assignment, AttemptDriver};
use super::stop::Stop;
use crate::executor::{ExecutorError, Exit, Placed, Progress, Sighting};
use crate::model::{AttemptState, Backoff, TroubleKind, Work};
use crate::policy;

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(30);

const EVICTED: &str = "it was ended, because it had left no space on the disk of the bot's state folder";

impl AttemptDriver {
    pub(super) async fn await_exit(&mut self, assignment: &Assignment, placed: &mut Placed) -> Result<Exit, Stop> {
        let watch = &assignment.watch;
        let orders = self.orders.clone();
        let mut tell_at = Some(Instant::now());
        // Why the driver itself has the job ended.
        let mut verdict: Option<String> = None;
        loop {
            let is_cancelled = orders.cancel.is_cancelled();
            if (is_cancelled || verdict.is_some()) && tell_at.is_some_and(|at| at <= Instant::now()) {
                tell_at = self.tell_to_end(assignment, placed).await?;
            }
            let sighting = tokio::select! {
                biased;
                () = orders.cancel.cancelled(), if !is_cancelled => continue,
                () = orders.evict.cancelled(), if verdict.is_none() => {
                    verdict = Some(EVICTED.to_owned());
                    continue;
                }
                sighting = watch.sight(placed) => sighting,
            };
            let mut sighting = match sighting {
                Ok(sighting) => sighting,
                Err(error) => {
                    self.wait_out(assignment, &error).await?;
                    continue;
                }
            };
            self.backoff = Backoff::default();
            self.note_answer();
            if let Some(handle) = sighting.handle.take().filter(|handle| *handle != placed.handle) {
                // A cancel that was meant for the queue item may have missed the build.
                tell_at = Some(Instant::now());
                placed.handle = handle;
            }
            let noted = self.note(placed, &sighting);
            match (sighting.progress, &verdict) {
                (Progress::Ended(exit), Some(reason)) if exit != Exit::Success && !orders.cancel.is_cancelled() => {
                    return Err(anyhow!(reason.clone()).into());
                }
                // Its end is recorded soon, which makes room on a full disk.
                (Progress::Ended(exit), _) => return Ok(exit),
                (Progress::Queued { .. }, None) if orders.withdraw.is_cancelled() && !is_cancelled => {
                    orders.cancel.cancel();
                    continue;
                }
                (Progress::Queued { reason }, None) => {
                    let overdue = policy::overdue_in_queue(&self.attempt, assignment.queue_timeout, self.now());
                    verdict = overdue.map(|overdue| reason.map_or(overdue.clone(), |why| format!("{overdue}: {why}")));
                }
                _ => {}
            }
            // An evicted job must be followed to its end although the store has no room.
            if verdict.is_none() {
                noted?;
            }
            if verdict.is_none() || tell_at.is_none_or(|at| at > Instant::now()) {
                self.hold(Work::Awaited);
            }
        }
    }

    /// Gives the time to ask again, if the executor has refused. The job keeps its slot and its devices meanwhile.
    async fn tell_to_end(&mut self, assignment: &Assignment, placed: &Placed) -> Result<Option<Instant>, Stop> {
        loop {
            self.hold(Work::Active);
            match assignment.watch.executor.cancel(placed).await {
                Ok(()) => return Ok(None),
                Err(ExecutorError::Refused(reason)) => {
                    tracing::warn!("{} refuses to end the job: {}", self.card.executor, self.site.masker.mask(&reason));
                    return Ok(Some(Instant::now() + ASK_AGAIN_AFTER));
                }
                Err(error) => self.wait_out(assignment, &error).await?,
            }
        }
    }

    fn note(&mut self, placed: &Placed, sighting: &Sighting) -> Result<(), Stop> {
        let now = self.now();
        if self.attempt.started_at.is_none() && matches!(sighting.progress, Progress::Running) {
            self.end_trouble(TroubleKind::Loss);
        }
        self.update(|attempt| {
            attempt.handle = Some(placed.handle.clone());
            attempt.label = sighting.label.clone().or(attempt.label.take());
            attempt.url = sighting.url.clone().or(attempt.url.take());
            if let Progress::Queued { reason } = &sighting.progress {
                attempt.state = AttemptState::Queued;
                attempt.note = reason.clone();
            } else {
                attempt.state = AttemptState::Running;
                attempt.note = None;
                attempt.started_at.get_or_insert(now);
            }
        })
    }
}
