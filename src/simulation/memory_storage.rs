//! The store's tables as plain values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::storage::Storage;
use super::world::REPO;
use crate::config::Job;
use crate::engine::{Ledger, PullRow, SavedWith};
use crate::model::{
    Attempt, AttemptId, AttemptState, Branch, ButtonPress, CancelReason, CaseId, CaseResult, CaseRun, Definition,
    Diagnosis, Environment, Inputs, JobCard, JobName, JobOutcome, MergeGroup, Plan, Pull, PullNumber, PullState,
    Purpose, QueueBranch, Round, RoundId, RoundJob, Run, Sha, Side, Snapshot, Subject, SuiteChange, Tally, Timestamp,
};
use crate::policy::{
    Asks, BRANCH_ROUNDS_FOR_ORDER, BranchRecord, ControlResult, Disposition, OWN_ROUNDS_FOR_ORDER, PastRun, PlannedJob,
    Record, Sharer, TipCauses,
};

#[derive(Default)]
pub struct MemoryStorage(Mutex<Tables>);

struct StoredPull {
    row: PullRow,
    is_open: bool,
    head: Sha,
    target: Branch,
    is_unpublished: bool,
}

#[derive(Default)]
struct Tables {
    pulls: BTreeMap<PullNumber, StoredPull>,
    presses: Vec<(PullNumber, ButtonPress)>,
    asks: BTreeMap<PullNumber, (Branch, Asks)>,
    branches: BTreeMap<Branch, BranchRecord>,
    /// In the order in which they were last stored.
    groups: Vec<MergeGroup>,
    /// The first has the id 1.
    rounds: Vec<Round>,
    attempts: u64,
    definitions: BTreeMap<Definition, Job>,
    diagnoses: BTreeMap<RoundId, Diagnosis>,
    cases: BTreeMap<AttemptId, Vec<CaseResult>>,
}

impl Tables {
    fn round(&mut self, id: RoundId) -> &mut Round {
        &mut self.rounds[id.0 as usize - 1]
    }

    fn save_pull(&mut self, row: &PullRow) {
        let Some(Snapshot { pull, .. }) = &row.snapshot else { return };
        let is_open = pull.state == PullState::Open;
        let stored = StoredPull {
            row: row.clone(),
            is_open,
            head: pull.head.clone(),
            target: pull.target.clone(),
            is_unpublished: true,
        };
        self.pulls.insert(row.number, stored);
        self.presses.retain(|(_, press)| row.record.consumed_deliveries().all(|delivery| delivery != press.delivery));
    }

    fn number(&mut self, attempt: Attempt) -> Attempt {
        self.attempts += 1;
        Attempt { id: AttemptId(self.attempts), ..attempt }
    }

    fn on_target<'a>(&'a self, branch: &'a Branch) -> impl DoubleEndedIterator<Item = &'a Round> {
        self.rounds.iter().filter(move |round| round.plan.subject.is_target() && round.plan.target == *branch)
    }

    /// The job's own attempts, newest first, each with its round and card.
    fn attempts_of(&self, job: &JobName) -> Vec<(&Round, &JobCard, &Attempt)> {
        let jobs = self.rounds.iter().filter_map(|round| Some((round, round.job(job)?)));
        let all = jobs.flat_map(|(round, job)| job.attempts.iter().map(move |attempt| (round, &job.card, attempt)));
        let mut own = Vec::from_iter(all.filter(|(round, _, attempt)| attempt.round == round.id));
        own.sort_by_key(|(_, _, attempt)| std::cmp::Reverse(attempt.id));
        own
    }

    fn samples(&self) -> impl Iterator<Item = &Attempt> {
        self.rounds.iter().flat_map(|round| &round.jobs).flat_map(|job| &job.samples)
    }

    fn cases_of(&self, attempt: AttemptId) -> &[CaseResult] {
        self.cases.get(&attempt).map_or(&[], Vec::as_slice)
    }
}

impl Storage for MemoryStorage {
    fn ledger(self: Arc<Self>) -> Arc<dyn Ledger> {
        self
    }

    fn create_round(&self, plan: &Plan, planned: &[PlannedJob], with: SavedWith, now: Timestamp) -> RoundId {
        let mut tables = self.0.lock();
        let id = RoundId(tables.rounds.len() as u64 + 1);
        let mut jobs = Vec::new();
        for PlannedJob { job, card, disposition } in planned {
            tables.definitions.entry(card.definition.clone()).or_insert_with(|| (*job).clone());
            let mut attempts = if let Disposition::Keep(kept) = disposition { kept.clone() } else { Vec::new() };
            attempts
                .extend(disposition.ending().map(|(state, note)| tables.number(Attempt::new(id, state, note, now))));
            jobs.push(RoundJob::new(card.clone(), attempts));
        }
        let tally = Tally::default();
        tables.rounds.push(Round {
            id,
            plan: plan.clone(),
            started_at: now,
            ended_at: None,
            cancelled: None,
            tally,
            jobs,
        });
        match with {
            SavedWith::None => {}
            SavedWith::Pull(row) => tables.save_pull(row),
            SavedWith::Branch(record) => drop(tables.branches.insert(plan.target.clone(), record.clone())),
        }
        id
    }

    fn cancel_round(&self, id: RoundId, reason: &CancelReason) {
        let mut tables = self.0.lock();
        let round = tables.round(id);
        if round.is_live() {
            round.cancelled = Some(reason.clone());
        }
    }

    fn end_round(&self, round: &Round, now: Timestamp) {
        let mut tables = self.0.lock();
        tables.round(round.id).ended_at = Some(now);
        tables.round(round.id).tally = Tally::of(&round.jobs);
        if let Some(pull) = round.plan.subject.pull().and_then(|number| tables.pulls.get_mut(&number)) {
            pull.is_unpublished = true;
        }
    }

    fn add_attempt(&self, job: &JobName, attempt: Attempt) -> Attempt {
        let mut tables = self.0.lock();
        let attempt = tables.number(attempt);
        let its = tables.round(attempt.round).jobs.iter_mut().find(|its| its.card.name == *job).unwrap();
        if attempt.is_sample() { &mut its.samples } else { &mut its.attempts }.push(attempt.clone());
        attempt
    }

    fn save_attempt(&self, attempt: &Attempt) {
        let mut tables = self.0.lock();
        let mut all =
            tables.round(attempt.round).jobs.iter_mut().flat_map(|job| job.attempts.iter_mut().chain(&mut job.samples));
        all.find(|stored| stored.id == attempt.id).unwrap().clone_from(attempt);
    }

    fn save_ended_attempt(&self, attempt: &Attempt, cases: &[CaseResult]) {
        self.save_attempt(attempt);
        self.0.lock().cases.insert(attempt.id, cases.to_vec());
    }

    fn rounds_that_ran(&self, inputs: &Inputs) -> Vec<Round> {
        let has_run = |round: &&Round| {
            let mut jobs = round.jobs.iter().filter(|job| job.card.inputs == *inputs);
            jobs.any(|job| job.latest().is_some_and(|attempt| attempt.round == round.id))
        };
        self.0.lock().rounds.iter().filter(has_run).cloned().collect()
    }

    fn keep_result(&self, round: RoundId, job: &RoundJob) {
        let mut tables = self.0.lock();
        tables.round(round).jobs.iter_mut().find(|its| its.card.name == job.card.name).unwrap().clone_from(job);
    }

    fn finish_pull(&self, number: PullNumber) {
        self.0.lock().pulls.entry(number).and_modify(|pull| pull.is_unpublished = false);
    }

    fn press_button(&self, number: PullNumber, press: &ButtonPress) {
        self.0.lock().presses.push((number, press.clone()));
    }
}

impl Ledger for MemoryStorage {
    fn enrol(&self, pulls: &[(&Pull, Record)]) -> Result<()> {
        for (pull, record) in pulls {
            let row = PullRow { record: record.clone(), ..PullRow::new(REPO, pull.number) };
            let new = StoredPull {
                row,
                is_open: true,
                head: pull.head.clone(),
                target: pull.target.clone(),
                is_unpublished: false,
            };
            self.0.lock().pulls.entry(pull.number).or_insert(new);
        }
        Ok(())
    }

    fn pull(&self, number: PullNumber) -> Result<Option<PullRow>> {
        Ok(self.0.lock().pulls.get(&number).map(|pull| pull.row.clone()))
    }

    fn save_pull(&self, row: &PullRow) -> Result<()> {
        self.0.lock().save_pull(row);
        Ok(())
    }

    fn open_pulls(&self) -> Result<Vec<PullRow>> {
        Ok(self.0.lock().pulls.values().filter(|pull| pull.is_open).map(|pull| pull.row.clone()).collect())
    }

    fn unfinished_pulls(&self) -> Result<Vec<PullNumber>> {
        let tables = self.0.lock();
        let runs =
            |number| tables.rounds.iter().any(|it| it.ended_at.is_none() && it.plan.subject.pull() == Some(number));
        let closed = tables.pulls.values().filter(|pull| !pull.is_open);
        Ok(closed.filter(|pull| pull.is_unpublished || runs(pull.row.number)).map(|pull| pull.row.number).collect())
    }

    fn head_of(&self, number: PullNumber) -> Result<Option<Sha>> {
        Ok(self.0.lock().pulls.get(&number).map(|pull| pull.head.clone()))
    }

    fn sharers(&self, head: &Sha) -> Result<Vec<Sharer>> {
        let sharer = |it: &StoredPull| Sharer {
            number: it.row.number,
            target: it.target.clone(),
            standing: it.row.standing.clone(),
        };
        Ok(self.0.lock().pulls.values().filter(|pull| pull.is_open && pull.head == *head).map(sharer).collect())
    }

    fn button_presses(&self, number: PullNumber) -> Result<Vec<ButtonPress>> {
        Ok(self.0.lock().presses.iter().filter(|(its, _)| *its == number).map(|(_, press)| press.clone()).collect())
    }

    fn asks_of(&self, number: PullNumber) -> Result<Option<(Branch, Asks)>> {
        Ok(self.0.lock().asks.get(&number).cloned())
    }

    fn save_asks(&self, number: PullNumber, asks: Option<&(Branch, Asks)>) -> Result<()> {
        let mut tables = self.0.lock();
        tables.asks.remove(&number);
        tables.asks.extend(asks.map(|asks| (number, asks.clone())));
        Ok(())
    }

    fn asks_on(&self, branch: &Branch) -> Result<Vec<(PullNumber, Asks)>> {
        let tables = self.0.lock();
        Ok(tables
            .asks
            .iter()
            .filter(|(_, (its, _))| its == branch)
            .map(|(number, (_, asks))| (*number, asks.clone()))
            .collect())
    }

    fn branch(&self, branch: &Branch) -> Result<BranchRecord> {
        Ok(self.0.lock().branches.get(branch).cloned().unwrap_or_default())
    }

    fn save_branch(&self, branch: &Branch, record: &BranchRecord) -> Result<()> {
        self.0.lock().branches.insert(branch.clone(), record.clone());
        Ok(())
    }

    fn busy_branches(&self) -> Result<Vec<Branch>> {
        let tables = self.0.lock();
        let open = tables.rounds.iter().filter(|round| round.ended_at.is_none() && round.plan.subject.is_target());
        let branches = tables.asks.values().map(|(branch, _)| branch).chain(open.map(|round| &round.plan.target));
        let broken = tables.branches.iter().filter(|(_, record)| !record.health.is_empty());
        let branches = branches.chain(broken.map(|(branch, _)| branch));
        Ok(BTreeSet::from_iter(branches).into_iter().cloned().collect())
    }

    fn group(&self, commit: &Sha) -> Result<Option<MergeGroup>> {
        Ok(self.0.lock().groups.iter().find(|group| group.branch.commit == *commit).cloned())
    }

    fn save_group(&self, group: &MergeGroup) -> Result<()> {
        let groups = &mut self.0.lock().groups;
        groups.retain(|other| other.branch.commit != group.branch.commit);
        groups.push(group.clone());
        Ok(())
    }

    fn live_groups(&self) -> Result<Vec<QueueBranch>> {
        Ok(self.0.lock().groups.iter().filter(|group| !group.is_gone).map(|group| group.branch.clone()).collect())
    }

    fn latest_group_of(&self, number: PullNumber) -> Result<Option<MergeGroup>> {
        Ok(self.0.lock().groups.iter().filter(|it| it.pull() == Some(number)).max_by_key(|it| !it.is_gone).cloned())
    }

    fn rounds_of_group(&self, commit: &Sha) -> Result<Vec<Round>> {
        let is_its = |round: &&Round| matches!(round.plan.subject, Subject::Group(_)) && round.plan.head == *commit;
        Ok(self.0.lock().rounds.iter().filter(is_its).cloned().collect())
    }

    fn round(&self, id: RoundId) -> Result<Option<Round>> {
        Ok(self.0.lock().rounds.iter().find(|round| round.id == id).cloned())
    }

    fn rounds_of_pull(&self, number: PullNumber, head: &Sha) -> Result<Vec<Round>> {
        let read = |round: &Round| {
            let has_jobs = round.plan.head == *head || round.ended_at.is_none() || round.plan.subject.is_target();
            let jobs = if has_jobs { round.jobs.clone() } else { Vec::new() };
            Round { plan: round.plan.clone(), cancelled: round.cancelled.clone(), jobs, ..*round }
        };
        Ok(self.0.lock().rounds.iter().filter(|round| round.plan.subject.pull() == Some(number)).map(read).collect())
    }

    fn open_rounds_on(&self, branch: &Branch) -> Result<Vec<Round>> {
        Ok(self.0.lock().on_target(branch).filter(|round| round.ended_at.is_none()).cloned().collect())
    }

    fn scheduled_rounds(&self, branch: &Branch) -> Result<Vec<Round>> {
        let tables = self.0.lock();
        let mut seen = BTreeSet::new();
        let mut rounds = Vec::new();
        for round in tables.on_target(branch).rev().filter(|round| round.plan.purpose() == Purpose::Schedule) {
            if round.ended_at.is_none() || round.jobs.iter().filter(|job| seen.insert(&job.card.name)).count() > 0 {
                rounds.insert(0, round.clone());
            }
        }
        Ok(rounds)
    }

    fn latest_batch_round(&self, branch: &Branch) -> Result<Option<Round>> {
        let is_it = |round: &&Round| round.plan.target == *branch && matches!(round.plan.subject, Subject::Batch(_));
        Ok(self.0.lock().rounds.iter().rfind(is_it).cloned())
    }

    fn definition(&self, digest: &Definition) -> Result<Job> {
        Ok(self.0.lock().definitions[digest].clone())
    }

    fn diagnosis(&self, round: RoundId) -> Result<Diagnosis> {
        Ok(self.0.lock().diagnoses.get(&round).cloned().unwrap_or_default())
    }

    fn save_diagnosis(&self, round: RoundId, diagnosis: &Diagnosis) -> Result<()> {
        self.0.lock().diagnoses.insert(round, diagnosis.clone());
        Ok(())
    }

    fn runs(&self, job: &JobName, pull: Option<PullNumber>) -> Result<Vec<Run>> {
        let tables = self.0.lock();
        let counts = |(round, _, attempt): &(&Round, _, &Attempt)| {
            let is_own =
                round.plan.purpose() == Purpose::PullRequest && pull.is_some() && round.plan.subject.pull() == pull;
            (round.plan.subject.is_target() || is_own)
                && matches!(attempt.state, AttemptState::Passed | AttemptState::Failed)
        };
        Ok(tables
            .attempts_of(job)
            .into_iter()
            .filter(counts)
            .map(|(_, card, attempt)| Run::of(card, attempt))
            .collect())
    }

    fn job_outcomes(&self, target: &Branch, pull: Option<PullNumber>) -> Result<Vec<JobOutcome>> {
        let tables = self.0.lock();
        let latest = || tables.rounds.iter().rev().filter(|round| round.plan.purpose() == Purpose::PullRequest);
        let of_branch = latest().filter(|round| round.plan.target == *target).take(BRANCH_ROUNDS_FOR_ORDER);
        let own = latest().filter(|it| pull.is_some() && it.plan.subject.pull() == pull).take(OWN_ROUNDS_FOR_ORDER);
        let mut outcomes = BTreeMap::new();
        for (round, job) in of_branch.chain(own).flat_map(|round| round.jobs.iter().map(move |job| (round, job))) {
            let has_result = |it: &&Attempt| matches!(it.state, AttemptState::Passed | AttemptState::Failed);
            let results = job.attempts.iter().filter(|it| it.round == round.id).filter(has_result);
            let Some(last) = results.clone().next_back() else { continue };
            let outcome = JobOutcome {
                job: job.card.name.clone(),
                pull: round.plan.subject.pull(),
                has_failed: last.state == AttemptState::Failed,
                took: results.filter_map(Attempt::run_time).sum(),
            };
            outcomes.insert(last.id, outcome);
        }
        Ok(outcomes.into_values().collect())
    }

    fn last_pass(&self, job: &JobName, target: &Branch, before: AttemptId) -> Result<Option<(Attempt, Plan)>> {
        let tables = self.0.lock();
        let counts = |(Round { plan, .. }, _, attempt): &(&Round, _, &Attempt)| {
            matches!(plan.purpose(), Purpose::PullRequest | Purpose::Merged | Purpose::Schedule)
                && plan.target == *target
                && plan.upstream.is_empty()
                && attempt.state == AttemptState::Passed
                && attempt.id < before
        };
        Ok(tables
            .attempts_of(job)
            .into_iter()
            .find(counts)
            .map(|(round, _, attempt)| (attempt.clone(), round.plan.clone())))
    }

    fn past_runs(&self, job: &JobName, target: &Branch, after: AttemptId) -> Result<Vec<PastRun>> {
        let counts = |(Round { plan, .. }, _, attempt): &(&Round, _, &Attempt)| {
            plan.target == *target
                && plan.purpose() != Purpose::Command
                && plan.upstream.is_empty()
                && !plan.is_tried()
                && matches!(attempt.state, AttemptState::Passed | AttemptState::Failed)
                && attempt.id > after
        };
        let past = |(round, card, attempt): (&Round, &JobCard, &Attempt)| PastRun {
            round: round.id,
            plan: round.plan.clone(),
            recipe: card.recipe.clone(),
            run: Run::of(card, attempt),
        };
        Ok(self.0.lock().attempts_of(job).into_iter().filter(counts).map(past).collect())
    }

    fn control_results(&self, branch: &Branch, inputs: &Inputs, since: Timestamp) -> Result<Vec<ControlResult>> {
        let tables = self.0.lock();
        let is_batch = |round: &Round| matches!(round.plan.subject, Subject::Batch(_));
        let rounds = tables.rounds.iter().filter(|round| round.plan.subject.is_target() || is_batch(round));
        let rounds = rounds.filter(|it| it.plan.target == *branch && it.started_at >= since && it.cancelled.is_none());
        let result = |round: &Round| {
            let job = round.jobs.iter().find(|job| job.card.inputs == *inputs)?;
            let is_batch = is_batch(round);
            let result = ControlResult { round: round.id, started_at: round.started_at, job: job.clone(), is_batch };
            (!is_batch || job.state() == AttemptState::Passed).then_some(result)
        };
        Ok(rounds.filter_map(result).collect())
    }

    fn tip_causes(&self, branch: &Branch, commit: &Sha, since: Timestamp) -> Result<TipCauses> {
        let tables = self.0.lock();
        let mut found = TipCauses::new();
        for round in tables.on_target(branch).filter(|round| round.started_at >= since && round.plan.head == *commit) {
            for job in &round.jobs {
                let failed = job.attempts.iter().filter(|attempt| attempt.state == AttemptState::Failed);
                let causes = failed.flat_map(|attempt| &attempt.report.causes);
                found.extend(causes.map(|cause| (cause.signature.clone(), job.card.name.clone())));
            }
        }
        Ok(found)
    }

    fn case_runs(&self, job: &JobName, target: &Branch, case: &CaseId, since: Timestamp) -> Result<Vec<CaseRun>> {
        let tables = self.0.lock();
        let attempts = tables.attempts_of(job);
        let run = |attempt: &Attempt| {
            let result = tables.cases_of(attempt.id).iter().find(|result| result.case == *case)?;
            let workspace = attempt.workspace().attempt;
            let (Round { plan, .. }, card, _) = attempts.iter().find(|(.., its)| its.id == workspace)?;
            let is_whole = plan.commanded_cases().is_none_or(<[_]>::is_empty);
            let pull = plan.subject.pull().filter(|_| !plan.subject.is_target());
            Some(CaseRun {
                attempt: attempt.id,
                workspace,
                ended_at: attempt.ended_at.filter(|end| *end >= since && plan.target == *target && is_whole)?,
                side: pull.or(plan.subject.members().last().copied()).map_or(Side::Target, Side::Pull),
                inputs: card.inputs.clone(),
                environment: Environment::default(),
                outcome: result.outcome.clone(),
            })
        };
        let mut runs = Vec::from_iter(attempts.iter().map(|(.., it)| *it).chain(tables.samples()).filter_map(run));
        runs.sort_by_key(|run| run.attempt);
        Ok(runs)
    }

    fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>> {
        Ok(self.0.lock().cases_of(attempt).to_vec())
    }

    fn last_passing_cases(&self, job: &JobName, target: &Branch) -> Result<Option<Vec<CaseResult>>> {
        let tables = self.0.lock();
        let attempts = tables.attempts_of(job);
        let passes = attempts.iter().filter(|(Round { plan, .. }, _, attempt)| {
            let is_whole = plan.commanded_cases().is_none_or(<[_]>::is_empty);
            plan.target == *target && is_whole && attempt.state == AttemptState::Passed
        });
        let Some((round, _, pass)) = passes.min_by_key(|(round, ..)| !round.plan.subject.is_target()) else {
            return Ok(None);
        };
        let runs = round.job(job).into_iter().flat_map(|job| job.attempts.iter().chain(&job.samples));
        let own = runs.filter(|run| run.workspace() == pass.workspace());
        Ok(Some(own.flat_map(|run| tables.cases_of(run.id)).cloned().collect()))
    }

    /// No rule goes by them.
    fn suite_changes(&self, _: &Round) -> Result<Vec<SuiteChange>> {
        Ok(Vec::new())
    }

    fn is_workspace_busy(&self, workspace: AttemptId) -> Result<bool> {
        Ok(self.0.lock().samples().any(|sample| sample.workspace().attempt == workspace && !sample.state.has_ended()))
    }
}
