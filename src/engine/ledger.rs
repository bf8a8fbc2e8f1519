//! What the engine stores of one repository and reads back. These are plain reads and writes, with no rules.

use anyhow::Result;

use crate::config::Job;
use crate::model::{
    Attempt, AttemptId, Branch, ButtonPress, CaseId, CaseResult, CaseRun, Definition, Diagnosis, Inputs, JobName,
    JobOutcome, MergeGroup, Plan, Pull, PullNumber, QueueBranch, RepoId, Round, RoundId, Run, Sha, Snapshot, Standing,
    SuiteChange, Timestamp,
};
use crate::policy::{Asks, BranchRecord, ControlResult, PastRun, Record, Sharer, TipCauses};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRow {
    pub repo: RepoId,
    pub number: PullNumber,
    pub record: Record,
    /// Absent while it sleeps.
    pub snapshot: Option<Snapshot>,
    /// Absent while it gets no writes.
    pub standing: Option<Standing>,
    /// As its last decision has them, so that a process's first sweep knows whom a move of a target concerns.
    pub watches_target: bool,
    pub watched_job_file: Option<String>,
}

impl PullRow {
    pub fn new(repo: RepoId, number: PullNumber) -> Self {
        Self {
            repo,
            number,
            record: Record::default(),
            snapshot: None,
            standing: None,
            watches_target: false,
            watched_job_file: None,
        }
    }
}

/// What must be stored with a new round or not at all.
#[derive(Clone, Copy)]
pub enum SavedWith<'a> {
    None,
    /// The record in which the round's requests are served.
    Pull(&'a PullRow),
    /// The record of the round's branch, in which its schedules are served or its recheck is noted.
    Branch(&'a BranchRecord),
}

pub trait Ledger: Send + Sync {
    /// Gives these open pull requests their first records, unless they have one.
    fn enrol(&self, pulls: &[(&Pull, Record)]) -> Result<()>;
    fn pull(&self, number: PullNumber) -> Result<Option<PullRow>>;
    fn save_pull(&self, row: &PullRow) -> Result<()>;
    fn open_pulls(&self) -> Result<Vec<PullRow>>;
    /// The closed pull requests that a process ended before it had finished with them.
    fn unfinished_pulls(&self) -> Result<Vec<PullNumber>>;
    /// The head that is stored for it, also if it has only been listed and never read.
    fn head_of(&self, number: PullNumber) -> Result<Option<Sha>>;
    /// The open pull requests with this head, in the order of their numbers.
    fn sharers(&self, head: &Sha) -> Result<Vec<Sharer>>;
    fn button_presses(&self, number: PullNumber) -> Result<Vec<ButtonPress>>;

    /// With the branch that it asks.
    fn asks_of(&self, number: PullNumber) -> Result<Option<(Branch, Asks)>>;
    fn save_asks(&self, number: PullNumber, asks: Option<&(Branch, Asks)>) -> Result<()>;
    /// In the order of their numbers.
    fn asks_on(&self, branch: &Branch) -> Result<Vec<(PullNumber, Asks)>>;
    fn branch(&self, branch: &Branch) -> Result<BranchRecord>;
    fn save_branch(&self, branch: &Branch, record: &BranchRecord) -> Result<()>;
    /// The branches that have asks, breakages, or open rounds on their own code.
    fn busy_branches(&self) -> Result<Vec<Branch>>;

    fn group(&self, commit: &Sha) -> Result<Option<MergeGroup>>;
    fn save_group(&self, group: &MergeGroup) -> Result<()>;
    /// The branches of the groups that are not known to be gone.
    fn live_groups(&self) -> Result<Vec<QueueBranch>>;
    /// Of the groups that were made for the pull request, one that is live, or else the one that was stored last.
    fn latest_group_of(&self, number: PullNumber) -> Result<Option<MergeGroup>>;
    /// Oldest first.
    fn rounds_of_group(&self, commit: &Sha) -> Result<Vec<Round>>;

    fn round(&self, id: RoundId) -> Result<Option<Round>>;
    /// Oldest first. Ended rounds of other heads than `head` come without their jobs, but for a merge's.
    fn rounds_of_pull(&self, number: PullNumber, head: &Sha) -> Result<Vec<Round>>;
    /// The open rounds on the branch's own code, oldest first.
    fn open_rounds_on(&self, branch: &Branch) -> Result<Vec<Round>>;
    /// The scheduled rounds that hold some job's latest attempt, or have not ended; oldest first.
    fn scheduled_rounds(&self, branch: &Branch) -> Result<Vec<Round>>;
    fn latest_batch_round(&self, branch: &Branch) -> Result<Option<Round>>;
    fn definition(&self, digest: &Definition) -> Result<Job>;
    fn diagnosis(&self, round: RoundId) -> Result<Diagnosis>;
    fn save_diagnosis(&self, round: RoundId, diagnosis: &Diagnosis) -> Result<()>;

    /// The job's latest passes and failures on targets' own code, and on `pull` if one is given.
    fn runs(&self, job: &JobName, pull: Option<PullNumber>) -> Result<Vec<Run>>;
    /// How each job ended in the latest rounds of pull requests to the branch, and of `pull`; oldest first.
    fn job_outcomes(&self, target: &Branch, pull: Option<PullNumber>) -> Result<Vec<JobOutcome>>;
    /// The job's last pass for a target before `before`, with its round's plan. Controls are left out, since they may
    /// go back in time, and so are rounds with a dependency's unmerged code.
    fn last_pass(&self, job: &JobName, target: &Branch, before: AttemptId) -> Result<Option<(Attempt, Plan)>>;
    /// The job's latest passes and failures after that attempt in rounds for the branch, newest first. Left out are
    /// commands, tried job files and a dependency's unmerged code.
    fn past_runs(&self, job: &JobName, target: &Branch, after: AttemptId) -> Result<Vec<PastRun>>;
    /// The jobs with this identity in rounds on the branch's own code that started since then and were not
    /// cancelled, oldest first. A batch's pass counts as one of those.
    fn control_results(&self, branch: &Branch, inputs: &Inputs, since: Timestamp) -> Result<Vec<ControlResult>>;
    /// The causes that rounds on this commit of the branch have shown since then.
    fn tip_causes(&self, branch: &Branch, commit: &Sha, since: Timestamp) -> Result<TipCauses>;

    /// The case's latest passes and failures in rounds for the target, on all sides, oldest first.
    fn case_runs(&self, job: &JobName, target: &Branch, case: &CaseId, since: Timestamp) -> Result<Vec<CaseRun>>;
    fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>>;
    /// Those of the job's latest pass on the target's own code, or else on anybody's.
    fn last_passing_cases(&self, job: &JobName, target: &Branch) -> Result<Option<Vec<CaseResult>>>;
    fn suite_changes(&self, round: &Round) -> Result<Vec<SuiteChange>>;
    /// Whether a rerun in the attempt's workspace has not ended.
    fn is_workspace_busy(&self, workspace: AttemptId) -> Result<bool>;
}
