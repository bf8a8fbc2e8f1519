//! One repository's part of the store, as the engine sees it.

use anyhow::Result;

use super::database::Store;
use super::pulls::WatchedRepo;
use crate::config::Job;
use crate::engine::{Ledger, PullRow};
use crate::model::{
    Attempt, AttemptId, Branch, ButtonPress, CaseId, CaseResult, CaseRun, Definition, Diagnosis, Inputs, JobName,
    JobOutcome, MergeGroup, Plan, Pull, PullNumber, QueueBranch, RepoId, Round, RoundId, Run, Sha, SuiteChange,
    Timestamp,
};
use crate::policy::{Asks, BranchRecord, ControlResult, PastRun, Record, Sharer, TipCauses};

pub struct RepoLedger {
    store: Store,
    watched: WatchedRepo,
    repo: RepoId,
}

impl RepoLedger {
    pub fn new(store: Store, watched: WatchedRepo) -> Self {
        Self { store, repo: watched.repo.id, watched }
    }
}

impl Ledger for RepoLedger {
    fn enrol(&self, pulls: &[(&Pull, Record)]) -> Result<()> {
        self.store.watch_repo(&self.watched, pulls)
    }

    fn pull(&self, number: PullNumber) -> Result<Option<PullRow>> {
        self.store.pull(self.repo, number)
    }

    fn save_pull(&self, row: &PullRow) -> Result<()> {
        self.store.save_pull(row)
    }

    fn open_pulls(&self) -> Result<Vec<PullRow>> {
        self.store.open_pulls(self.repo)
    }

    fn unfinished_pulls(&self) -> Result<Vec<PullNumber>> {
        self.store.unfinished_pulls(self.repo)
    }

    fn head_of(&self, number: PullNumber) -> Result<Option<Sha>> {
        self.store.head_of(self.repo, number)
    }

    fn sharers(&self, head: &Sha) -> Result<Vec<Sharer>> {
        self.store.sharers(self.repo, head)
    }

    fn button_presses(&self, number: PullNumber) -> Result<Vec<ButtonPress>> {
        self.store.button_presses(self.repo, number)
    }

    fn asks_of(&self, number: PullNumber) -> Result<Option<(Branch, Asks)>> {
        self.store.asks_of(self.repo, number)
    }

    fn save_asks(&self, number: PullNumber, asks: Option<&(Branch, Asks)>) -> Result<()> {
        self.store.save_asks(self.repo, number, asks)
    }

    fn asks_on(&self, branch: &Branch) -> Result<Vec<(PullNumber, Asks)>> {
        self.store.asks_on(self.repo, branch)
    }

    fn branch(&self, branch: &Branch) -> Result<BranchRecord> {
        self.store.branch(self.repo, branch)
    }

    fn save_branch(&self, branch: &Branch, record: &BranchRecord) -> Result<()> {
        self.store.save_branch(self.repo, branch, record)
    }

    fn busy_branches(&self) -> Result<Vec<Branch>> {
        self.store.busy_branches(self.repo)
    }

    fn group(&self, commit: &Sha) -> Result<Option<MergeGroup>> {
        self.store.group(self.repo, commit)
    }

    fn save_group(&self, group: &MergeGroup) -> Result<()> {
        self.store.save_group(self.repo, group)
    }

    fn live_groups(&self) -> Result<Vec<QueueBranch>> {
        self.store.live_groups(self.repo)
    }

    fn latest_group_of(&self, number: PullNumber) -> Result<Option<MergeGroup>> {
        self.store.latest_group_of(self.repo, number)
    }

    fn rounds_of_group(&self, commit: &Sha) -> Result<Vec<Round>> {
        self.store.rounds_of_group(self.repo, commit)
    }

    fn round(&self, id: RoundId) -> Result<Option<Round>> {
        self.store.round(id)
    }

    fn rounds_of_pull(&self, number: PullNumber, head: &Sha) -> Result<Vec<Round>> {
        self.store.rounds_of_pull(self.repo, number, head)
    }

    fn open_rounds_on(&self, branch: &Branch) -> Result<Vec<Round>> {
        self.store.open_rounds_on(self.repo, branch)
    }

    fn scheduled_rounds(&self, branch: &Branch) -> Result<Vec<Round>> {
        self.store.scheduled_rounds(self.repo, branch)
    }

    fn latest_batch_round(&self, branch: &Branch) -> Result<Option<Round>> {
        self.store.latest_batch_round(self.repo, branch)
    }

    fn definition(&self, digest: &Definition) -> Result<Job> {
        self.store.definition(digest)
    }

    fn diagnosis(&self, round: RoundId) -> Result<Diagnosis> {
        self.store.diagnosis(round)
    }

    fn save_diagnosis(&self, round: RoundId, diagnosis: &Diagnosis) -> Result<()> {
        self.store.save_diagnosis(round, diagnosis)
    }

    fn runs(&self, job: &JobName, pull: Option<PullNumber>) -> Result<Vec<Run>> {
        self.store.runs(self.repo, job, pull)
    }

    fn job_outcomes(&self, target: &Branch, pull: Option<PullNumber>) -> Result<Vec<JobOutcome>> {
        self.store.job_outcomes(self.repo, target, pull)
    }

    fn last_pass(&self, job: &JobName, target: &Branch, before: AttemptId) -> Result<Option<(Attempt, Plan)>> {
        self.store.last_pass(self.repo, job, target, before)
    }

    fn past_runs(&self, job: &JobName, target: &Branch, after: AttemptId) -> Result<Vec<PastRun>> {
        self.store.past_runs(self.repo, job, target, after)
    }

    fn control_results(&self, branch: &Branch, inputs: &Inputs, since: Timestamp) -> Result<Vec<ControlResult>> {
        self.store.control_results(self.repo, branch, inputs, since)
    }

    fn tip_causes(&self, branch: &Branch, commit: &Sha, since: Timestamp) -> Result<TipCauses> {
        self.store.tip_causes(self.repo, branch, commit, since)
    }

    fn case_runs(&self, job: &JobName, target: &Branch, case: &CaseId, since: Timestamp) -> Result<Vec<CaseRun>> {
        self.store.case_runs(self.repo, job, target, case, since)
    }

    fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>> {
        self.store.cases_of(attempt)
    }

    fn last_passing_cases(&self, job: &JobName, target: &Branch) -> Result<Option<Vec<CaseResult>>> {
        self.store.last_passing_cases(self.repo, job, target)
    }

    fn suite_changes(&self, round: &Round) -> Result<Vec<SuiteChange>> {
        self.store.suite_changes(round)
    }

    fn is_workspace_busy(&self, workspace: AttemptId) -> Result<bool> {
        self.store.is_workspace_busy(workspace)
    }
}
