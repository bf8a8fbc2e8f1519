//! Waiting for an executor that does not answer, when to stop waiting, and keeping its trouble on record.

use std::time::Duration;

use anyhow::anyhow;

use super::attempt_driver::{Assignment, AttemptDriver};
use super::stop::Stop;
use crate::executor::{ExecutorError, ExecutorResult};
use crate::model::{AttemptState, ExecutorTrouble, TroubleKind, Work};
use crate::policy::{self, Silence};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl AttemptDriver {
    /// Asks until the executor answers. For calls that are safe to repeat.
    pub(super) async fn persist<T, F: Future<Output = ExecutorResult<T>>>(
        &mut self,
        assignment: &Assignment,
        call: impl Fn() -> F,
    ) -> Result<T, Stop> {
        loop {
            match call().await {
                Ok(answer) => {
                    self.hold(Work::Active);
                    return Ok(answer);
                }
                Err(ExecutorError::Refused(reason)) => return Err(anyhow!(reason).into()),
                Err(error) => self.wait_out(assignment, &error).await?,
            }
        }
    }

    /// Pauses, for longer after each failure in a row. Past a deadline the attempt ends, after a last few tries.
    pub(super) async fn wait_out(&mut self, assignment: &Assignment, error: &ExecutorError) -> Result<(), Stop> {
        let (silence, trouble) = match error {
            ExecutorError::Unreachable(_) => (Silence::OutOfReach, "is out of reach"),
            ExecutorError::Refused(_) => (Silence::Refusal, "refuses to answer"),
        };
        let note = self.site.masker.mask(&format!("{} {trouble}: {error}", self.card.executor));
        self.is_answered = Some(false);
        self.begin_trouble(TroubleKind::Silence, Some(note.clone()));
        let pause = self.backoff.fail().min(LONGEST_PAUSE);
        let last_straw = self.reason_to_give_up(assignment, silence);
        if let Some(reason) = last_straw.as_ref().filter(|_| !self.backoff.is_worth_waiting_for()) {
            return Err(anyhow!("{reason}; {note}").into());
        }
        tracing::warn!("{note}");
        self.update(|attempt| attempt.note = Some(note))?;
        // A job that is out there is worth waiting for. One that never left need not keep `poll` alive.
        let is_awaited = self.backoff.is_worth_waiting_for() || self.attempt.handle.is_some();
        let work = if last_straw.is_some() { Some(Work::Active) } else { is_awaited.then_some(Work::Awaited) };
        self.guard = work.map(|work| self.shared.context.in_flight.begin(work));
        tokio::time::sleep(pause).await;
        Ok(())
    }

    pub(super) fn note_answer(&mut self) {
        if self.is_answered.replace(true) != Some(true) {
            self.end_trouble(TroubleKind::Silence);
        }
    }

    /// An attempt that was given up for its executor's silence leaves that on record.
    pub(super) fn note_outcome(&mut self) {
        match self.attempt.state {
            AttemptState::Error if self.is_answered != Some(false) => {
                self.begin_trouble(TroubleKind::Loss, self.attempt.note.clone());
            }
            AttemptState::Passed | AttemptState::Failed => {
                self.note_answer();
                self.end_trouble(TroubleKind::Loss);
            }
            _ => {}
        }
    }

    /// No job depends on this record, so a full disk must not stop the driver here.
    fn begin_trouble(&self, kind: TroubleKind, note: Option<String>) {
        let trouble = ExecutorTrouble { kind, attempt: self.attempt.id, at: self.now(), note };
        if let Err(error) = self.shared.context.store.begin_trouble(&self.card.executor, &trouble) {
            tracing::warn!("cannot note its executor's trouble: {error:#}");
        }
    }

    pub(super) fn end_trouble(&self, kind: TroubleKind) {
        if let Err(error) = self.shared.context.store.end_trouble(&self.card.executor, kind) {
            tracing::warn!("cannot note that its executor's trouble is over: {error:#}");
        }
    }

    fn reason_to_give_up(&self, assignment: &Assignment, silence: Silence) -> Option<String> {
        let now = self.now();
        if self.attempt.handle.is_some() {
            let is_past_hope = policy::is_past_hope(&self.attempt, assignment.launch.job.timeout, silence, now);
            return is_past_hope.then(|| "its timeout has passed, and its result cannot be had".to_owned());
        }
        if !assignment.equipment.is_on_a_present_machine(&self.site.settings) {
            return Some("it was sent to a machine that the settings no longer have".to_owned());
        }
        policy::overdue_in_queue(&self.attempt, assignment.queue_timeout, now)
    }
}
