//! When a cleanup runs, and how much it looks at. Only one runs at a time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::cleanup::{Chores, clean_up};
use crate::model::{AttemptId, Round, Timestamp, Work, between};
use crate::runner::shared::{Message, Shared};

const LOOK_EVERY: Duration = Duration::from_secs(600);

/// While the disk is full.
const MAKE_ROOM_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Retention {
    /// When the last of the timed looks began.
    looked_at: Option<Timestamp>,
    made_room_at: Option<Instant>,
    /// What has come up since the last cleanup began.
    chores: Option<Chores>,
    is_cleaning: bool,
    /// The size of all that attempts keep, which spares most cleanups from reading them all. Absent when not known.
    total: Option<u64>,
}

impl Retention {
    pub fn note_attempt_end(&mut self, attempt: AttemptId) {
        self.chores.get_or_insert_default().ended.push(attempt);
    }

    /// Its attempts' files and caches are no longer in use.
    pub fn note_round_end(&mut self, round: &Round) {
        let executors = BTreeSet::from_iter(round.jobs.iter().map(|job| &job.card.executor));
        self.chores.get_or_insert_default().used_executors.extend(executors.into_iter().cloned());
    }

    pub fn note_cleaned(&mut self, total: Option<u64>) {
        self.is_cleaning = false;
        self.total = total;
    }

    pub fn start_if_due(&mut self, shared: &Arc<Shared>, tasks: &mut JoinSet<()>) {
        if self.is_cleaning {
            return;
        }
        let now = shared.context.clock.now();
        let pace = LOOK_EVERY.min(shared.site.settings.retention.age).max(Duration::from_secs(1));
        let is_time = self.looked_at.is_none_or(|at| between(at, now) >= pace);
        let may_make_room = self.made_room_at.is_none_or(|at| at.elapsed() >= MAKE_ROOM_EVERY);
        let makes_room = may_make_room && shared.context.store.was_disk_full();
        if !is_time && !makes_room && self.chores.is_none() {
            return;
        }
        if is_time {
            self.looked_at = Some(now);
        }
        if makes_room {
            self.made_room_at = Some(Instant::now());
        }
        self.is_cleaning = true;
        let known_total = self.total.filter(|_| !is_time);
        let chores = Chores { known_total, makes_room, ..self.chores.take().unwrap_or_default() };
        let shared = shared.clone();
        let guard = shared.context.in_flight.begin(Work::Active);
        tasks.spawn(async move {
            let cleaned = clean_up(&shared, chores, now).await;
            let total = cleaned.inspect_err(|error| tracing::warn!("cannot remove old attempts: {error:#}")).ok();
            shared.send(Message::Cleaned(total));
            if makes_room {
                shared.send(Message::Look);
            }
            drop(guard);
        });
    }
}
