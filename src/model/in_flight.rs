//! Counts the work in hand, so that `poll` and `run` know when to stop.
//!
//! Whoever hands work on takes the next guard before dropping its own, so the count never touches
//! zero in between.

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// The process itself is doing something.
    Active,
    /// It is waiting for something that will come, such as a job's end.
    Awaited,
}

#[derive(Clone, Debug, Default)]
pub struct InFlight(watch::Sender<[usize; 2]>);

/// Counts until it is dropped.
#[derive(Debug)]
pub struct InFlightGuard(InFlight, Work);

impl InFlight {
    pub fn begin(&self, work: Work) -> InFlightGuard {
        self.0.send_modify(|counts| counts[work as usize] += 1);
        InFlightGuard(self.clone(), work)
    }

    /// Returns when there is no work of the given kinds.
    pub async fn until_free_of(&self, kinds: &[Work]) {
        let is_free = |counts: &[usize; 2]| kinds.iter().all(|&kind| counts[kind as usize] == 0);
        // The sender is ours, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(is_free).await;
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|counts| counts[self.1 as usize] -= 1);
    }
}
