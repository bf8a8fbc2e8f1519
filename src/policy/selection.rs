//! Seats the jobs of a new round: which run, which keep an earlier result, and which may not run.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::round::is_final;
use crate::config::{Job, name_glob};
use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedJob<'a> {
    pub job: &'a Job,
    pub card: JobCard,
    pub disposition: Disposition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disposition {
    Run,
    /// The attempts that gave its result in an earlier round.
    Keep(Vec<Attempt>),
    Skip,
    Block(String),
}

/// All that decides the seats.
pub struct JobSelection<'a> {
    pub plan: &'a Plan,
    /// Absent where path filters do not apply.
    pub changed: Option<&'a [String]>,
    /// The subject's earlier rounds, oldest first.
    pub earlier: &'a [Round],
    /// How long a pass stays fresh; absent for ever.
    pub fresh_for: Option<Duration>,
    pub now: Timestamp,
}

/// The digest of a job's definition together with the code and labels that it sees.
pub fn inputs(card: &JobCard, tree: &Sha, dependencies: &[DependencyPin], labels: &[Label]) -> Inputs {
    let used = dependencies.iter().filter(|dependency| card.dependencies.contains(&dependency.alias));
    let commits: BTreeSet<_> = used.map(|dependency| (&dependency.alias, &dependency.pin.sha)).collect();
    digest(&(&card.definition, tree, commits, BTreeSet::from_iter(labels))).into()
}

/// The `chosen` jobs and all that they need, directly or not, in the file's order.
/// Needs that `matters` rejects are left out.
pub fn with_needs(jobs: &[Job], chosen: impl Fn(&Job) -> bool, matters: impl Fn(&Job) -> bool) -> Vec<&Job> {
    let by_name: HashMap<_, _> = jobs.iter().map(|job| (&job.name, job)).collect();
    let mut open: Vec<_> = jobs.iter().filter(|job| chosen(job)).collect();
    let mut taken: BTreeSet<_> = open.iter().map(|job| &job.name).collect();
    while let Some(job) = open.pop() {
        let needs = job.needs.iter().filter_map(|name| by_name.get(name).copied());
        open.extend(needs.filter(|need| matters(need) && taken.insert(&need.name)));
    }
    jobs.iter().filter(|job| taken.contains(&job.name)).collect()
}

fn card(job: &Job, code: &Code) -> JobCard {
    let mut card = JobCard {
        name: job.name.clone(),
        matrix: job.matrix.clone(),
        definition: digest(job).into(),
        inputs: "".into(),
        required: job.required,
        needs: job.needs.clone(),
        executor: job.executor.clone(),
        devices: job.device.as_ref().map(|device| (device.pool.clone(), device.count)),
        dependencies: job.dependencies.iter().map(|dependency| dependency.alias.clone()).collect(),
        retry_after: job.retry.after,
        retry_times: job.retry.times,
        controls: job.controls,
        unpinned: job.jenkins.as_ref().is_some_and(|jenkins| !jenkins.pinned),
    };
    card.inputs = inputs(&card, &code.sources.tree, &code.dependencies, &code.sources.labels);
    card
}

impl<'a> JobSelection<'a> {
    /// For a round in which every job runs.
    pub fn plain(plan: &'a Plan, now: Timestamp) -> Self {
        Self { plan, changed: None, earlier: &[], fresh_for: None, now }
    }

    pub fn select<'j>(&self, jobs: &[&'j Job]) -> Vec<PlannedJob<'j>> {
        let Some(code) = self.plan.code() else { return Vec::new() };
        let results = self.earlier_results();
        let pattern = match &self.plan.trigger {
            Trigger::Requested(Request {
                kind: RequestKind::RetestMatching(jobs) | RequestKind::Run { jobs, .. },
                ..
            }) => name_glob(jobs).ok(),
            _ => None,
        };
        let mut entries: Vec<_> = jobs
            .iter()
            .map(|&job| {
                let card = card(job, code);
                let is_named = pattern.as_ref().is_some_and(|glob| glob.is_match(job.name.as_str()));
                let disposition = match results.get(&card.inputs) {
                    _ if is_named => Disposition::Run,
                    _ if !self.is_touched(job) => Disposition::Skip,
                    Some(result) if self.keeps(job, result) => Disposition::Keep(result.attempts.clone()),
                    _ => Disposition::Run,
                };
                PlannedJob { job, card, disposition }
            })
            .collect();
        let is_retest = matches!(self.plan.trigger, Trigger::Requested(Request { kind: RequestKind::Retest, .. }));
        if is_retest
            && !entries.iter().any(|entry| entry.disposition == Disposition::Run && self.bar(entry.job).is_none())
        {
            entries
                .iter_mut()
                .filter(|entry| entry.disposition != Disposition::Skip)
                .for_each(|entry| entry.disposition = Disposition::Run);
        }
        supply_artifacts(&mut entries);
        for entry in entries.iter_mut().filter(|entry| entry.disposition != Disposition::Skip) {
            if let Some(reason) = self.bar(entry.job) {
                entry.disposition = Disposition::Block(reason.into());
            }
        }
        entries
    }

    /// The latest result of each whole job on this head and target. Attempts that still run or were
    /// cancelled have none, and hide what came before them: someone wanted that result replaced.
    fn earlier_results(&self) -> HashMap<&Inputs, &RoundJob> {
        let same = |round: &&Round| {
            let is_partial = round.plan.commanded_cases().is_some_and(|cases| !cases.is_empty());
            round.plan.head == self.plan.head && round.plan.target == self.plan.target && !is_partial
        };
        let mut jobs: Vec<_> = self.earlier.iter().filter(same).flat_map(|round| &round.jobs).collect();
        let has_run = |attempt: &Attempt| !matches!(attempt.state, AttemptState::Blocked | AttemptState::Skipped);
        jobs.retain(|job| job.attempts.iter().any(has_run));
        jobs.sort_by_key(|job| job.latest().map(|attempt| attempt.id));
        jobs.into_iter().map(|job| (&job.card.inputs, job)).collect()
    }

    fn keeps(&self, job: &Job, result: &RoundJob) -> bool {
        let age = result.latest().and_then(|attempt| attempt.ended_at).map(|ended| between(ended, self.now));
        let is_fresh = age.is_some_and(|age| self.fresh_for.is_none_or(|limit| age < limit));
        let is_red = is_final(result) && result.state().is_red();
        match &self.plan.trigger {
            Trigger::First | Trigger::Requested(Request { kind: RequestKind::RetestAll, .. }) => false,
            _ if result.state() == AttemptState::Passed => is_fresh,
            Trigger::Requested(Request { kind: RequestKind::RetestMatching(_), .. }) => is_red,
            Trigger::Retry => is_red && job.retry.times as usize <= retries_used(self.earlier, &self.plan.head),
            _ => false,
        }
    }

    fn is_touched(&self, job: &Job) -> bool {
        let counts = |path: &String| match path.strip_suffix('/') {
            // Anything in this folder may have changed, as in a submodule that was not fetched.
            Some(folder) => {
                (job.paths.is_empty() || job.paths.may_match_within(folder))
                    && !job.paths_ignore.matches_all_within(folder)
            }
            None => (job.paths.is_empty() || job.paths.matches(path)) && !job.paths_ignore.matches(path),
        };
        let is_filtered = !job.paths.is_empty() || !job.paths_ignore.is_empty();
        !is_filtered || self.changed.is_none_or(|changed| changed.iter().any(counts))
    }

    /// Why the job may not run on code that a person had to inspect.
    fn bar(&self, job: &Job) -> Option<&'static str> {
        match (&self.plan.admission, &job.jenkins) {
            (Admission::Trusted, _) => None,
            _ if !job.secrets.is_empty() => Some("it uses secrets, which only heads from trusted people get"),
            (_, Some(jenkins)) if !jenkins.pinned => {
                Some("its Jenkins job is not pinned, so it could build a head that nobody inspected")
            }
            _ => None,
        }
    }
}

pub(super) fn retries_used(rounds: &[Round], head: &Sha) -> usize {
    rounds.iter().filter(|round| round.plan.head == *head && round.plan.trigger == Trigger::Retry).count()
}

/// A job that runs needs its needs' artifacts, so a need that has none to give runs too.
fn supply_artifacts(entries: &mut [PlannedJob]) {
    let index: HashMap<_, _> = entries.iter().enumerate().map(|(index, entry)| (&entry.job.name, index)).collect();
    let mut open: Vec<_> =
        entries.iter().filter(|entry| entry.disposition == Disposition::Run).map(|entry| entry.job).collect();
    while let Some(job) = open.pop() {
        for need in job.needs.iter().filter_map(|name| index.get(name)) {
            let need = &mut entries[*need];
            let has_files = match &need.disposition {
                Disposition::Keep(attempts) => attempts.last().is_some_and(|attempt| attempt.kept_bytes.is_some()),
                disposition => *disposition == Disposition::Run,
            };
            if !has_files && !need.job.artifacts.is_empty() {
                need.disposition = Disposition::Run;
                open.push(need.job);
            }
        }
    }
}
