//! Gathers the questions of an executor's attempts into one poll a tick, however many they are.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::executor::{Executor, ExecutorError, ExecutorResult, Placed, Sighting};

type Question = (Placed, oneshot::Sender<ExecutorResult<Sighting>>);

/// Attempts that are adopted together ask within this of one another.
const GATHERING: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Watch {
    pub executor: Arc<dyn Executor>,
    questions: mpsc::UnboundedSender<Question>,
}

impl Watch {
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        let (questions, asked) = mpsc::unbounded_channel();
        tokio::spawn(answer(executor.clone(), asked));
        Self { executor, questions }
    }

    /// How the job is at the next tick, or why the executor could not say.
    pub async fn sight(&self, job: &Placed) -> ExecutorResult<Sighting> {
        let (reply, answer) = oneshot::channel();
        // A question that is dropped drops its reply too, which the next line reports.
        let _ = self.questions.send((job.clone(), reply));
        answer.await.unwrap_or_else(|_| Err(ExecutorError::Unreachable("the executor gave no answer".into())))
    }
}

async fn answer(executor: Arc<dyn Executor>, mut asked: mpsc::UnboundedReceiver<Question>) {
    let mut next_tick = Instant::now();
    while let Some(first) = asked.recv().await {
        sleep_until(next_tick.max(Instant::now() + GATHERING)).await;
        let rest = std::iter::from_fn(|| asked.try_recv().ok());
        let (jobs, replies): (Vec<_>, Vec<_>) = [first].into_iter().chain(rest).unzip();
        let answers: Vec<_> = match executor.poll(&jobs).await {
            Ok(sightings) => sightings.into_iter().map(Sighting::into_result).collect(),
            Err(error) => vec![Err(error); jobs.len()],
        };
        next_tick = Instant::now() + executor.tick();
        for (reply, answer) in replies.into_iter().zip(answers) {
            let _ = reply.send(answer);
        }
    }
}
