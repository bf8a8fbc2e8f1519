//! Spares a shared service: what it said of a job stands for a while, and the longer, the older the job is.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::progress::{Progress, Sighting};
use crate::model::AttemptTag;

/// How long an answer stands, by the time for which the job had been watched when it came.
pub type Lifetime = fn(Duration) -> Duration;

/// Losing this only makes the next questions come sooner.
pub struct Pace {
    lifetime: Lifetime,
    answers: Mutex<HashMap<AttemptTag, Answer>>,
}

struct Answer {
    watched_since: Instant,
    stands_until: Instant,
    sighting: Sighting,
}

impl Pace {
    /// Under the operator's own interval every poll asks.
    pub fn new(interval: Option<Duration>, usual: Lifetime) -> Self {
        let lifetime: Lifetime = if interval.is_some() { |_| Duration::ZERO } else { usual };
        Self { lifetime, answers: Mutex::default() }
    }

    /// The last answer, unless it is time to ask again.
    pub fn standing(&self, tag: &AttemptTag, now: Instant) -> Option<Sighting> {
        let answers = self.answers.lock();
        answers.get(tag).filter(|answer| now < answer.stands_until).map(|answer| answer.sighting.clone())
    }

    /// An end or a failure is never repeated from memory.
    pub fn note(&self, tag: &AttemptTag, sighting: &Sighting, now: Instant) {
        if matches!(sighting.progress, Progress::Ended(_) | Progress::Unknown(_)) {
            return self.forget(tag);
        }
        let mut answers = self.answers.lock();
        let watched_since = answers.get(tag).map_or(now, |answer| answer.watched_since);
        let stands_until = now + (self.lifetime)(now - watched_since);
        answers.insert(tag.clone(), Answer { watched_since, stands_until, sighting: sighting.clone() });
    }

    /// Makes the next poll ask, and those after it follow as closely as for a new job.
    pub fn forget(&self, tag: &AttemptTag) {
        self.answers.lock().remove(tag);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::executor::Exit;

    fn seen(progress: Progress) -> Sighting {
        Sighting { progress, handle: None, label: None, url: None }
    }

    /// The seconds at which a poll in each of the first twenty would ask.
    fn questions(pace: &Pace, progress: &Progress) -> Vec<u64> {
        let (tag, start) = (AttemptTag::random(), Instant::now());
        let asks = |second: &u64| {
            let now = start + Duration::from_secs(*second);
            pace.standing(&tag, now).is_none().then(|| pace.note(&tag, &seen(progress.clone()), now)).is_some()
        };
        (0..20).filter(asks).collect()
    }

    #[test]
    fn questions_thin_out_unless_the_job_has_ended_or_the_interval_is_set() {
        let doubling: Lifetime = |age| age.max(Duration::from_secs(1));
        assert_eq!(questions(&Pace::new(None, doubling), &Progress::Running), [0, 1, 2, 4, 8, 16]);
        assert_eq!(questions(&Pace::new(None, doubling), &Progress::Ended(Exit::Success)).len(), 20);
        assert_eq!(questions(&Pace::new(Some(Duration::from_secs(1)), doubling), &Progress::Running).len(), 20);
    }
}
