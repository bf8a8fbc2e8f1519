//! The jobs of a new round: which run, which keep an earlier result, and which may not run.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use globset::GlobMatcher;

use super::identity::{cards, identities_by_whole_tree};
use super::round::is_final;
use crate::config::{Job, Occasion, Settings, name_glob};
use crate::model::{
    Admission, Attempt, AttemptId, AttemptState, Inputs, JobCard, JobName, Plan, Reads, Request, RequestKind, Round,
    RoundId, RoundJob, Sha, Timestamp, Trigger, between,
};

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

impl Disposition {
    /// The round whose attempts the job keeps, in place of having its own.
    pub fn kept_from(&self) -> Option<RoundId> {
        let Self::Keep(attempts) = self else { return None };
        attempts.first().map(|attempt| attempt.round)
    }

    /// How a job ends that does not run, and why.
    pub fn ending(&self) -> Option<(AttemptState, Option<String>)> {
        match self {
            Self::Run | Self::Keep(_) => None,
            Self::Skip => Some((AttemptState::Skipped, Some("none of its paths changed".into()))),
            Self::Block(reason) => Some((AttemptState::Blocked, Some(reason.clone()))),
        }
    }
}

/// All that decides what becomes of each job.
pub struct JobSelection<'a> {
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    /// Absent where path filters do not apply.
    pub changed: Option<&'a [String]>,
    /// The pull request's earlier rounds, oldest first. Those whose results may count have their jobs.
    pub earlier: &'a [Round],
    /// The passes whose artifacts are no longer there.
    pub lost_artifacts: &'a [AttemptId],
    /// How long a pass stays fresh; absent for ever.
    pub fresh_for: Option<Duration>,
    pub now: Timestamp,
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

/// The jobs that run on this occasion, and all that they need.
pub fn jobs_for(all: &[Job], occasion: Occasion) -> Vec<&Job> {
    with_needs(all, |job| job.on.contains(&occasion), |_| true)
}

/// The jobs of a pull request's round.
pub fn jobs_of_round<'j>(all: &'j [Job], trigger: &Trigger) -> Vec<&'j Job> {
    let Trigger::Requested(Request { kind: RequestKind::Run { jobs: pattern, .. }, .. }) = trigger else {
        return jobs_for(all, Occasion::PullRequest);
    };
    let Ok(glob) = name_glob(pattern) else { return Vec::new() };
    let may_run = |job: &Job| job.on.contains(&Occasion::Command) || job.on.contains(&Occasion::PullRequest);
    with_needs(all, |job| may_run(job) && glob.is_match(job.name.as_str()), |_| true)
}

/// A job and those whose artifacts it needs.
pub fn with_suppliers<'j>(all: &'j [Job], name: &JobName) -> Vec<&'j Job> {
    with_needs(all, |job| job.name == *name, |need| !need.artifacts.is_empty())
}

pub fn has_path_filter(job: &Job) -> bool {
    !job.paths.is_empty() || !job.paths_ignore.is_empty()
}

/// Whether a change of these paths starts the job. Any does where they are not known.
pub(super) fn is_touched(job: &Job, changed: Option<&[String]>) -> bool {
    let counts = |path: &String| match path.strip_suffix('/') {
        // Anything in this folder may have changed, as in a submodule that was not fetched.
        Some(folder) => {
            (job.paths.is_empty() || job.paths.may_match_within(folder)) && !job.paths_ignore.matches_all_within(folder)
        }
        None => (job.paths.is_empty() || job.paths.matches(path)) && !job.paths_ignore.matches(path),
    };
    !has_path_filter(job) || changed.is_none_or(|changed| changed.iter().any(counts))
}

/// The patterns of the jobs that a person has asked to be run.
pub(super) fn named_jobs(plan: &Plan) -> Vec<GlobMatcher> {
    let patterns = plan.trigger.request().map(|request| request.kind.patterns()).unwrap_or_default();
    patterns.iter().filter_map(|pattern| name_glob(pattern).ok()).collect()
}

pub(super) fn is_fresh_result(job: &RoundJob, fresh_for: Option<Duration>, now: Timestamp) -> bool {
    let age = job.latest().and_then(|attempt| attempt.ended_at).map(|ended| between(ended, now));
    age.is_some_and(|age| fresh_for.is_none_or(|limit| age < limit))
}

impl<'a> JobSelection<'a> {
    /// For a round in which every job runs.
    pub fn plain(plan: &'a Plan, settings: &'a Settings, now: Timestamp) -> Self {
        Self { plan, settings, changed: None, earlier: &[], lost_artifacts: &[], fresh_for: None, now }
    }

    /// A pass is kept only under the same identity and while it is fresh. A failure is replaced only by running
    /// that job again, whatever its paths say.
    pub fn select<'j>(&self, jobs: &[&'j Job]) -> Vec<PlannedJob<'j>> {
        let Some(code) = self.plan.code() else { return Vec::new() };
        let earlier = self.earlier_runs();
        let results: HashMap<_, _> = earlier.iter().map(|(_, job)| (&job.card.inputs, *job)).collect();
        let red = self.red_results(&earlier);
        let globs = named_jobs(self.plan);
        let cards = cards(jobs, self.settings, code);
        let formerly = identities_by_whole_tree(&cards, code);
        let plan = |(&job, card): (&&'j Job, JobCard)| {
            let is_named = globs.iter().any(|glob| glob.is_match(job.name.as_str()));
            let has_failed = red.names.contains(&job.name) || red.identities.contains(&card.inputs);
            let disposition = match results.get(&card.inputs).or_else(|| results.get(formerly.get(&card.inputs)?)) {
                _ if is_named => Disposition::Run,
                _ if !is_touched(job, self.changed) && !has_failed => Disposition::Skip,
                Some(result) if self.keeps(job, result, has_failed) => Disposition::Keep(result.attempts.clone()),
                _ => Disposition::Run,
            };
            PlannedJob { job, card, disposition }
        };
        let mut planned = Vec::from_iter(jobs.iter().zip(cards).map(plan));
        let is_retest = self.plan.trigger.request().is_some_and(|request| request.kind == RequestKind::Retest);
        let is_same_tree = |round: &Round| round.plan.code().is_some_and(|then| then.sources.tree == code.sources.tree);
        let is_repeat = is_retest && self.earlier.iter().any(is_same_tree);
        let is_own = |it: &PlannedJob| it.job.checkout || !self.plan.is_sharing();
        if is_repeat && !planned.iter().any(|it| it.disposition == Disposition::Run && self.bar(it.job).is_none()) {
            // Everything has a fresh pass, so whoever asked wants all of the pull request's own jobs run again.
            for planned in planned.iter_mut().filter(|it| it.disposition != Disposition::Skip && is_own(it)) {
                planned.disposition = Disposition::Run;
            }
        }
        self.withhold_barred_supplies(&mut planned);
        self.supply_artifacts(&mut planned);
        for planned in planned.iter_mut().filter(|it| it.disposition != Disposition::Skip) {
            if let Some(reason) = self.bar(planned.job) {
                planned.disposition = Disposition::Block(reason.into());
            }
        }
        self.forbid_controls_of_tried_jobs(&mut planned);
        planned
    }

    /// Every run of a whole job for this target, with its head, oldest first. Attempts that still run or were
    /// cancelled are among them, and hide what came before them: someone wanted that result replaced.
    fn earlier_runs(&self) -> Vec<(&Sha, &RoundJob)> {
        let counts = |round: &&Round| {
            let is_partial = round.plan.commanded_cases().is_some_and(|cases| !cases.is_empty());
            round.plan.target == self.plan.target && !is_partial
        };
        let has_run = |attempt: &Attempt| !matches!(attempt.state, AttemptState::Blocked | AttemptState::Skipped);
        let rounds = self.earlier.iter().filter(counts);
        let mut runs = Vec::new();
        for round in rounds {
            // What was shared stays out of a round that shares nothing, and the other way round.
            let may_count =
                |job: &&RoundJob| job.card.reads != Reads::Nothing || round.shares(job) == self.plan.is_sharing();
            runs.extend(round.jobs.iter().filter(may_count).map(|job| (&round.plan.head, job)));
        }
        runs.retain(|(_, job)| job.attempts.iter().any(has_run));
        runs.sort_by_key(|(_, job)| job.latest().map(|attempt| attempt.id));
        runs
    }

    fn red_results<'r>(&self, earlier: &[(&Sha, &'r RoundJob)]) -> RedResults<'r> {
        let mut red = RedResults::default();
        for (head, job) in earlier {
            let ended = job.attempts.iter().rfind(|it| it.state == AttemptState::Passed || it.state.is_red());
            let is_of_this_head = **head == self.plan.head;
            match ended.map(|attempt| attempt.state) {
                Some(AttemptState::Passed) => {
                    red.identities.remove(&job.card.inputs);
                    red.names.retain(|name| !is_of_this_head || **name != job.card.name);
                }
                Some(_) => {
                    red.identities.insert(&job.card.inputs);
                    red.names.extend(is_of_this_head.then_some(&job.card.name));
                }
                None => {}
            }
        }
        red
    }

    fn keeps(&self, job: &Job, result: &RoundJob, has_failed: bool) -> bool {
        let is_fresh = is_fresh_result(result, self.fresh_for, self.now);
        let is_red = is_final(result) && result.state().is_red();
        match (&self.plan.trigger, self.plan.trigger.request().map(|request| &request.kind)) {
            (_, Some(RequestKind::RetestAll)) => false,
            _ if result.state() == AttemptState::Passed => is_fresh && !has_failed,
            (Trigger::Unblocked | Trigger::Batch(_), _)
            | (_, Some(RequestKind::RetestMatching(_) | RequestKind::RetestAny(_))) => is_red,
            (Trigger::Retry, _) => is_red && job.retry.times as usize <= retries_used(self.earlier, &self.plan.head),
            _ => false,
        }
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

    /// No pass is kept that rests on a job which may not run now, since its artifacts may hold what secrets gave it.
    fn withhold_barred_supplies(&self, planned: &mut [PlannedJob]) {
        let barred = planned.iter().filter(|it| self.bar(it.job).is_some());
        let withheld = with_supplied(planned, barred.map(|it| it.card.name.clone()).collect());
        for planned in planned.iter_mut().filter(|it| withheld.contains(&it.card.name)) {
            if matches!(planned.disposition, Disposition::Keep(_)) {
                planned.disposition = Disposition::Run;
            }
        }
    }

    /// A job that runs needs its suppliers' artifacts, so a supplier that has none to give runs too.
    fn supply_artifacts(&self, planned: &mut [PlannedJob]) {
        let index: HashMap<_, _> = planned.iter().enumerate().map(|(index, it)| (&it.job.name, index)).collect();
        let running = planned.iter().filter(|it| it.disposition == Disposition::Run);
        let mut open = Vec::from_iter(running.map(|it| it.job));
        while let Some(job) = open.pop() {
            for need in job.needs.iter().filter_map(|name| index.get(name)) {
                let need = &mut planned[*need];
                let is_there = |it: &Attempt| it.kept_bytes.is_some() && !self.lost_artifacts.contains(&it.id);
                let has_files = match &need.disposition {
                    Disposition::Keep(attempts) => attempts.last().is_some_and(is_there),
                    disposition => *disposition == Disposition::Run,
                };
                if !has_files && !need.job.artifacts.is_empty() {
                    need.disposition = Disposition::Run;
                    open.push(need.job);
                }
            }
        }
    }

    /// A control runs as the target's own code, with its secrets and caches. So it never runs a definition that
    /// came from a pull request, nor a job that such a one supplies.
    fn forbid_controls_of_tried_jobs(&self, planned: &mut [PlannedJob]) {
        let tried = self.plan.job_file.as_ref().filter(|_| self.plan.is_tried());
        let Some(changes) = tried.and_then(|used| used.changes.as_ref()) else { return };
        let foreign = with_supplied(planned, changes.added.iter().chain(&changes.changed).cloned().collect());
        for planned in planned.iter_mut().filter(|it| foreign.contains(&it.card.name)) {
            planned.card.controls = false;
        }
    }
}

/// These jobs, and all that get their artifacts, also through one another.
fn with_supplied(planned: &[PlannedJob], mut names: BTreeSet<JobName>) -> BTreeSet<JobName> {
    let mut known = 0;
    while names.len() > known {
        known = names.len();
        for PlannedJob { card, .. } in planned {
            if card.suppliers.iter().any(|name| names.contains(name)) {
                names.insert(card.name.clone());
            }
        }
    }
    names
}

/// The jobs whose last result is a failure or an error: by name on this head, and by identity on any.
#[derive(Default)]
struct RedResults<'a> {
    names: BTreeSet<&'a JobName>,
    identities: BTreeSet<&'a Inputs>,
}

/// The passes of `planned` that are kept and whose artifacts another job may be given.
pub fn kept_supplies<'p>(planned: &'p [PlannedJob]) -> impl Iterator<Item = &'p Attempt> {
    planned.iter().filter(|it| !it.job.artifacts.is_empty()).filter_map(|it| match &it.disposition {
        Disposition::Keep(attempts) => attempts.last().filter(|attempt| attempt.state == AttemptState::Passed),
        _ => None,
    })
}

pub(super) fn retries_used(rounds: &[Round], head: &Sha) -> usize {
    rounds.iter().filter(|round| round.plan.head == *head && round.plan.trigger == Trigger::Retry).count()
}
