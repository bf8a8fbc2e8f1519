//! All the breakages of one branch, and what is to be done about them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::breakage::{Breakage, BreakageId, Progress, Pursuit};
use super::complaint::Complaint;
use super::listing::PastRun;
use super::mending::mending_round;
use crate::config::Job;
use crate::model::{AttemptId, BlamedCause, JobName, Round, RoundId, SearchOutcome, Sha, Timestamp, Trace, between};
use crate::policy::round::is_final;
use crate::policy::verdict::of_jobs;

/// How long a breakage is remembered of which nobody complains: while its issue is open, and otherwise.
const TRACKED_FOR: Duration = Duration::from_secs(30 * 86400);
const KEPT_FOR: Duration = Duration::from_secs(86400);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BranchHealth {
    /// Oldest first.
    breakages: Vec<Breakage>,
}

/// What the health goes by, beside the asks of the pull requests.
#[derive(Default)]
pub struct HealthFacts {
    /// Those of the branch's scheduled runs.
    pub complaints: Vec<Complaint>,
    /// What `BranchHealth::watched_jobs` asks for.
    pub runs: BTreeMap<JobName, Vec<PastRun>>,
}

impl BranchHealth {
    pub fn is_empty(&self) -> bool {
        self.breakages.is_empty()
    }

    pub fn breakages(&self) -> &[Breakage] {
        &self.breakages
    }

    /// Whether a move of the tip, or a pass, can change it.
    pub fn is_watchful(&self) -> bool {
        self.breakages.iter().any(is_open)
    }

    /// The jobs whose passes could show a mend, each with the attempt after which its runs matter.
    pub fn watched_jobs(&self) -> BTreeMap<&JobName, AttemptId> {
        let mut jobs = BTreeMap::<_, AttemptId>::new();
        for (job, failure) in self.breakages.iter().filter(|it| !it.is_mended()).flat_map(|it| &it.watched) {
            let after = jobs.entry(job).or_insert(*failure);
            *after = AttemptId::min(*after, *failure);
        }
        jobs
    }

    fn answer_to(&self, complaint: &Complaint) -> Option<&Breakage> {
        self.breakages.iter().find(|breakage| breakage.answers(complaint))
    }

    pub(in crate::policy) fn trace_for(&self, complaint: &Complaint) -> Option<Trace> {
        self.answer_to(complaint)?.trace()
    }

    /// Notes in each of a round's causes what the search for its commit has found.
    pub fn add_traces(&self, round: &Round, causes: &mut [BlamedCause]) {
        for blamed in causes {
            blamed.trace = Complaint::of(round, blamed).and_then(|complaint| self.trace_for(&complaint));
        }
    }

    /// Whether a scheduled round is red, and no later run has shown all of its causes mended.
    pub fn is_still_red(&self, round: &Round, causes: &[BlamedCause]) -> bool {
        let is_mended = |blamed| {
            Complaint::of(round, blamed).is_some_and(|it| self.answer_to(&it).is_some_and(Breakage::is_mended))
        };
        !of_jobs(round).is_green() && (causes.is_empty() || !causes.iter().all(is_mended))
    }

    pub(in crate::policy) fn note_pursuit(&mut self, id: &BreakageId, pursuit: &Pursuit) {
        for breakage in self.breakages.iter_mut().filter(|breakage| breakage.id() == *id) {
            breakage.pursuit.clone_from(pursuit);
        }
    }

    /// Forgets the breakages that no longer matter, and gives each complaint one. `jobs` are all, where they are known.
    pub(in crate::policy) fn hear(&mut self, complaints: &[&Complaint], jobs: Option<&[Job]>, now: Timestamp) {
        let exists = |name: &JobName| jobs.is_none_or(|jobs| jobs.iter().any(|job| job.name == *name));
        self.breakages.retain(|breakage| {
            let kept_for = if breakage.is_tracked && !breakage.is_mended() { TRACKED_FOR } else { KEPT_FOR };
            let is_recent = between(breakage.since, now) < kept_for || !breakage.pursuit.is_over();
            is_recent && breakage.watched.keys().any(exists) || complaints.iter().any(|it| breakage.answers(it))
        });
        for complaint in complaints {
            match self.breakages.iter_mut().find(|breakage| breakage.answers(complaint)) {
                Some(breakage) => breakage.hear(complaint),
                None => self.breakages.push(Breakage::new(complaint, now)),
            }
        }
    }

    /// Notes which breakages are mended, and which the issue tracks: those whose search has ended with something
    /// for a person to look into.
    pub(in crate::policy) fn review(&mut self, facts: &HealthFacts, open_rounds: &[Round], now: Timestamp) {
        for breakage in self.breakages.iter_mut().filter(|it| !it.is_mended()) {
            breakage.mended_by = mending_round(breakage, &facts.runs, open_rounds);
            if breakage.is_mended() {
                breakage.since = now;
            } else if let Progress::Over(Trace { outcome, .. }) = &breakage.pursuit.progress {
                let is_idle = [SearchOutcome::NotSearched, SearchOutcome::Flaky, SearchOutcome::NotReproduced];
                breakage.is_tracked |= !is_idle.contains(outcome);
            }
        }
    }

    /// The rounds that the searches wait for, each with its search's deadline.
    pub(in crate::policy) fn awaited(&self) -> impl Iterator<Item = (RoundId, Timestamp)> {
        self.breakages.iter().filter_map(|breakage| match &breakage.pursuit.progress {
            Progress::Searching(search) => Some((search.awaited_round()?, search.deadline())),
            Progress::Unlisted | Progress::Over(_) => None,
        })
    }

    /// The breakages whose errand has something to do.
    pub(in crate::policy) fn due(&self, tip: Option<&Sha>, open_rounds: &[Round], now: Timestamp) -> Vec<BreakageId> {
        let is_due = |breakage: &&Breakage| match &breakage.pursuit.progress {
            _ if is_open(breakage) && tip.is_some_and(|tip| !breakage.pursuit.has_seen(tip)) => true,
            Progress::Unlisted => true,
            Progress::Searching(search) => {
                let round =
                    open_rounds.iter().find(|round| Some(round.id) == search.awaited_round() && round.is_live());
                search.deadline() <= now || round.and_then(|round| round.job(search.job())).is_none_or(is_final)
            }
            Progress::Over(_) => false,
        };
        self.breakages.iter().filter(is_due).map(Breakage::id).collect()
    }
}

fn is_open(breakage: &Breakage) -> bool {
    !breakage.is_mended() || !breakage.pursuit.is_over()
}
