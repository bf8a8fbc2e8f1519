//! Makes a long history out of a short one, for the benchmarks and for tests of long lists.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::Job;
use crate::engine::{PullRow, SavedWith};
use crate::model::{
    Attempt, AttemptTag, CaseResult, Diagnosis, JobCard, Plan, PullNumber, Round, Subject, Timestamp, digest,
};
use crate::policy::{Disposition, PlannedJob};
use crate::store::{Ownership, Store};

/// The copies' pull requests are numbered from here on, which leaves the lower numbers to real ones.
const FIRST_NUMBER: u64 = 1000;

static COMMIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([0-9a-f]{32})([0-9a-f]{8})""#).expect("it is fixed"));

/// A stored round, with all that is copied with it.
struct Original {
    round: Round,
    jobs: Vec<OriginalJob>,
    pull: Option<PullRow>,
    diagnosis: Diagnosis,
}

struct OriginalJob {
    definition: Job,
    card: JobCard,
    /// Without reruns, which refer to other attempts.
    attempts: Vec<(Attempt, Vec<CaseResult>)>,
}

/// One telling of the whole story, with commits, inputs and pull requests of its own.
struct Repetition {
    index: u32,
    first_number: u64,
    age: Duration,
}

/// Repeats the state folder's rounds so many times, `interval` apart and up to the originals' time. They must have
/// ended, and their pull requests be closed. Every row is written by the code that writes the bot's.
pub fn repeat_history(state_dir: &Path, times: u32, interval: Duration) -> Result<()> {
    let ownership = Ownership::take(state_dir)?;
    let story = read_story(&Store::open(&ownership)?)?;
    let highest_number = story.iter().filter_map(|original| original.round.plan.subject.pull()).max();
    let store = Store::open(&ownership)?;
    store.forgo_durability()?;
    for index in 0..times {
        let first_number = FIRST_NUMBER + u64::from(index) * highest_number.map_or(0, |number| number.0);
        let repetition = Repetition { index, first_number, age: interval * (times - index) };
        story.iter().try_for_each(|original| repetition.add_round(&store, original))?;
    }
    Ok(())
}

/// Oldest first.
fn read_story(store: &Store) -> Result<Vec<Original>> {
    let repos = Vec::from_iter(store.repos()?.iter().map(|watched| watched.repo.id));
    let mut story = Vec::new();
    for listed in store.rounds_before(&repos, None, u32::MAX)?.into_iter().rev() {
        let round = store.round(listed.id)?.context("a round has gone")?;
        let mut jobs = Vec::new();
        for job in &round.jobs {
            let whole_runs = job.attempts.iter().filter(|attempt| attempt.rerun.is_none());
            let attempts = whole_runs.map(|attempt| Ok((attempt.clone(), store.cases_of(attempt.id)?)));
            let attempts = attempts.collect::<Result<_>>()?;
            jobs.push(OriginalJob {
                definition: store.definition(&job.card.definition)?,
                card: job.card.clone(),
                attempts,
            });
        }
        let pull = round.plan.repo.zip(round.plan.subject.pull()).map(|(repo, number)| store.pull(repo, number));
        story.push(Original { jobs, pull: pull.transpose()?.flatten(), diagnosis: store.diagnosis(round.id)?, round });
    }
    Ok(story)
}

impl Repetition {
    fn add_round(&self, store: &Store, Original { round, jobs, pull, diagnosis }: &Original) -> Result<()> {
        let subject = match &round.plan.subject {
            Subject::Pull(number) => Subject::Pull(self.number(*number)),
            Subject::Merged(number) => Subject::Merged(self.number(*number)),
            other => other.clone(),
        };
        let plan = Plan { subject, ..self.with_own_commits(&round.plan)? };
        let planned = jobs.iter().map(|OriginalJob { definition, card, .. }| PlannedJob {
            job: definition,
            card: JobCard { inputs: digest(&(self.index, &card.inputs)).into(), ..card.clone() },
            disposition: Disposition::Run,
        });
        let id = store.create_round(&plan, &Vec::from_iter(planned), SavedWith::None, self.time(round.started_at))?;
        for OriginalJob { card, attempts, .. } in jobs {
            for (attempt, cases) in attempts {
                let added = store.add_attempt(&card.name, Attempt { round: id, ..self.attempt(attempt) })?;
                store.save_ended_attempt(&added, None, cases)?;
            }
        }
        let ended_at = self.time(round.ended_at.context("a round has not ended")?);
        store.end_round(&Round { id, plan, ..round.clone() }, ended_at)?;
        store.save_diagnosis(id, diagnosis)?;
        pull.iter().try_for_each(|row| self.add_pull(store, row))
    }

    fn add_pull(&self, store: &Store, row: &PullRow) -> Result<()> {
        let number = self.number(row.number);
        let mut snapshot = self.with_own_commits(&row.snapshot)?;
        if let Some(snapshot) = &mut snapshot {
            snapshot.pull.number = number;
        }
        store.save_pull(&PullRow { number, snapshot, ..row.clone() })?;
        store.finish_pull(row.repo, number)
    }

    fn attempt(&self, original: &Attempt) -> Attempt {
        let time = |time: Option<Timestamp>| time.map(|time| self.time(time));
        Attempt {
            tag: AttemptTag::random(),
            created_at: self.time(original.created_at),
            placed_at: time(original.placed_at),
            started_at: time(original.started_at),
            ended_at: time(original.ended_at),
            kept_bytes: None,
            ..original.clone()
        }
    }

    fn number(&self, original: PullNumber) -> PullNumber {
        PullNumber(self.first_number + original.0)
    }

    fn time(&self, original: Timestamp) -> Timestamp {
        original - self.age
    }

    fn with_own_commits<T: Serialize + DeserializeOwned>(&self, original: &T) -> Result<T> {
        let own = |commit: &Captures| format!(r#""{}{}""#, digest(&(self.index, &commit[1])), &commit[2]);
        Ok(serde_json::from_str(&COMMIT.replace_all(&serde_json::to_string(original)?, own))?)
    }
}
