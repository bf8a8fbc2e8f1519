//! Faults put in on purpose, by lying to the engine or undoing what it asks. Each must be caught, or the oracle is
//! blind to its kind.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::history::Person;
use crate::config::Job;
use crate::engine::{Ledger, PullRow};
use crate::model::{
    Attempt, AttemptId, AttemptState, Branch, ButtonPress, CaseId, CaseOutcome, CaseResult, CaseRun, CommentId,
    Definition, Diagnosis, EventKind, Grant, Inputs, JobName, JobOutcome, MergeGroup, Origin, Plan, Pull, PullNumber,
    Purpose, QueueBranch, Request, RequestKind, Round, RoundId, Run, Sha, Signature, Snapshot, SuiteChange, Timestamp,
    Trigger,
};
use crate::policy::{
    Asks, BatchWork, BranchRecord, ControlResult, Disposition, PastRun, PlannedJob, Readiness, Record, Sharer,
    TipCauses,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A job's identity leaves out its suppliers, so its pass outlives a change of the artifacts that it tested.
    ForgetSuppliers,
    /// The first in the merge queue keeps its turn however long it is stuck.
    NeverStepAside,
    /// No scheduled job starts while any job of an earlier scheduled round has not ended.
    ScheduleAsOne,
    /// The target is rechecked for a pull request that could not be retested.
    RecheckForTheHeld,
    /// A pull request that nobody has inspected has no effect on the statuses of a head that it shares.
    HideUntestedTwins,
    /// A pass counts under any labels.
    HideLabelChanges,
    /// A pass counts under any job file.
    HideNewJobs,
    /// An optional need that fails leaves the kept pass of a required job green.
    IgnoreNeeds,
    /// A job that failed is skipped again by its paths.
    SkipWhatFailed,
    /// With `fail_fast`, jobs start after a failure as they would without.
    HoldNothing,
    LetTheTrustedOverride,
    /// An override outlasts a push or another target.
    KeepOverrides,
    /// A job with `paths_ignore` is said to read no sources either.
    IgnoreSources,
    /// What ran under `Depends-On` is said to have run without.
    ShareWhatIsPrivate,
    /// No round learns of another's run.
    HideSharedRuns,
    LoseBranchWakes,
    TrustLostArtifacts,
    TrustTheTriager,
    TrustTheStranger,
    ForgeGrant,
    ForgeTrial,
    HideForcePushes,
    HideFork,
    HideDraft,
    HideTargetMoves,
    ForgetReviewedCommits,
    ForgetLabels,
    ForgetRequests,
    ForgetOutsidersRetests,
    RenewAutomaticRounds,
    CallErrorsSkipped,
    HideCancelledRounds,
    /// A merge group is said to hold only its own pull request.
    ForgetEntriesAhead,
    /// A commit is missing from the history that a search is given.
    HideCommits,
    /// A batch's failed jobs are said to have passed.
    PassEveryBatch,
    /// A batch that has stopped is forgotten before its tip is looked at.
    ForgetStoppedBatches,
    /// A case that fails in a rerun is said to have passed, and the target to have failed it as often.
    ExcuseRealFailures,
    /// The target is said to have a race that only the pull request has.
    InventTargetFlakes,
    /// A failed command counts as the last of its step.
    ExcuseCutSteps,
    /// A program that crashed is said to have run all its cases.
    HideCutPrograms,
    /// No other run shows which cases to expect, and none is said to have stopped at a failure.
    HideCutCases,
    /// The step that failed is said to be the job's last.
    SkipLaterSteps,
}

impl Sabotage {
    /// Changes what GitHub seems to say. `last` is the plan of the pull request's latest round.
    pub fn tamper_with_snapshot(self, snapshot: &mut Snapshot, last: Option<&Plan>) {
        let pull = &mut snapshot.pull;
        match (self, last) {
            (Self::TrustTheTriager, _) => drop(snapshot.trust.insert(Person::Triager.login(), true)),
            (Self::TrustTheStranger, _) => drop(snapshot.trust.insert(Person::Stranger.login(), true)),
            (Self::HideForcePushes, _) => snapshot.activity.events.retain(|event| event.kind != EventKind::ForcePushed),
            (Self::HideFork, _) => pull.head_repo.iter_mut().for_each(|repo| repo.id = snapshot.repo),
            (Self::HideDraft, _) => pull.draft = false,
            (Self::HideTargetMoves, Some(last)) => snapshot.tip = Some(last.tip.clone()),
            (Self::HideLabelChanges, Some(last)) if last.head == pull.head => {
                pull.labels.retain(|label| !["x", "y"].contains(&label.as_str()));
                pull.labels.extend(last.code().iter().flat_map(|code| code.sources.labels.clone()));
            }
            _ => {}
        }
    }

    pub fn tamper_with_jobs(self, plan: &Plan, jobs: &mut [PlannedJob]) {
        let is_named = plan.trigger.request().is_some_and(|request| !request.kind.patterns().is_empty());
        for planned in jobs.iter_mut().filter(|planned| planned.card.name.as_str() == "gpu") {
            if self == Self::SkipWhatFailed && !is_named && !plan.subject.is_target() {
                planned.disposition = Disposition::Skip;
            }
        }
    }

    pub fn tamper_with_report(self, attempt: &mut Attempt) {
        let is_sample = attempt.is_sample();
        let report = &mut attempt.report;
        let Some(reach) = &mut report.reach else { return };
        match self {
            Self::ExcuseRealFailures if is_sample => {
                report.passed_cases.extend(report.failed_cases.drain(..).map(|failed| failed.case.id()))
            }
            Self::ExcuseCutSteps => reach.is_step_done = true,
            Self::HideCutPrograms => reach.cut_programs.clear(),
            Self::HideCutCases => reach.ends_on_failure = false,
            Self::SkipLaterSteps => report.failed_step = None,
            _ => {}
        }
    }

    /// A record's fields are the policy's alone, so this goes through its stored form.
    fn tamper_with_record(self, row: &mut PullRow) {
        let Some(snapshot) = &row.snapshot else { return };
        let by = Person::Maintainer.login();
        let mut record = json!(row.record);
        match self {
            Self::ForgeGrant => {
                let origin = Origin::Comment(CommentId(0));
                record["inspection"]["grants"] =
                    json!([Grant { commit: snapshot.pull.head.clone(), by, at: snapshot.at, origin }]);
            }
            Self::KeepOverrides if record.get("ended_overrides").is_some() => {
                record["overrides"] = record["ended_overrides"].clone()
            }
            Self::ForgeTrial => record["inspection"]["tried_by"] = json!(by),
            Self::ForgetReviewedCommits => {
                record["inspection"]["reviewed"].as_object_mut().unwrap().retain(|_, it| it.is_null())
            }
            Self::ForgetLabels => {
                record["requests"]["consumed"].as_array_mut().unwrap().retain(|it| it.get("label").is_none())
            }
            Self::ForgetOutsidersRetests => record["requests"]["outsider_retests"] = Value::Array(Vec::new()),
            Self::ForgetRequests => record["requests"]["waiting"] = Value::Array(Vec::new()),
            _ => return,
        }
        row.record = serde_json::from_str(&record.to_string()).unwrap();
    }
}

/// A ledger that lies.
pub struct Tampered(pub Arc<dyn Ledger>, pub Sabotage);

macro_rules! untouched {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> Result<$answer> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Ledger for Tampered {
    fn pull(&self, number: PullNumber) -> Result<Option<PullRow>> {
        let mut row = self.0.pull(number)?;
        row.iter_mut().for_each(|row| self.1.tamper_with_record(row));
        Ok(row)
    }

    fn sharers(&self, head: &Sha) -> Result<Vec<Sharer>> {
        let mut sharers = self.0.sharers(head)?;
        let is_inspected = |sharer: &Sharer| sharer.standing.as_ref().is_some_and(|it| it.inspection.is_cleared());
        if self.1 == Sabotage::HideUntestedTwins && sharers.iter().any(is_inspected) {
            sharers.retain(is_inspected);
        }
        Ok(sharers)
    }

    fn asks_on(&self, branch: &Branch) -> Result<Vec<(PullNumber, Asks)>> {
        let mut asks = self.0.asks_on(branch)?;
        for entry in asks.iter_mut().filter_map(|(_, asks)| asks.queue.as_mut()) {
            if self.1 == Sabotage::NeverStepAside && entry.readiness == Readiness::Aside {
                entry.readiness = Readiness::Retesting(RoundId(0));
            }
        }
        Ok(asks)
    }

    fn save_asks(&self, number: PullNumber, asks: Option<&(Branch, Asks)>) -> Result<()> {
        let is_held = |row: PullRow| row.standing.is_some_and(|standing| standing.is_parked);
        if self.1 == Sabotage::RecheckForTheHeld && self.0.pull(number)?.is_some_and(is_held) {
            return Ok(());
        }
        self.0.save_asks(number, asks)
    }

    fn rounds_of_pull(&self, number: PullNumber, head: &Sha) -> Result<Vec<Round>> {
        let mut rounds = self.0.rounds_of_pull(number, head)?;
        for round in &mut rounds {
            match self.1 {
                Sabotage::IgnoreNeeds => round.jobs.iter_mut().for_each(|job| job.card.needs.clear()),
                Sabotage::RenewAutomaticRounds if round.plan.trigger == Trigger::Retry => {
                    let asked = Request { origin: Origin::Comment(CommentId(0)), by: None, kind: RequestKind::Retest };
                    round.plan.trigger = Trigger::Requested(asked);
                }
                _ => {}
            }
        }
        Ok(rounds)
    }

    fn open_rounds_on(&self, branch: &Branch) -> Result<Vec<Round>> {
        let mut rounds = self.0.open_rounds_on(branch)?;
        for round in rounds.iter_mut().filter(|round| round.plan.purpose() == Purpose::Schedule) {
            if self.1 == Sabotage::ScheduleAsOne {
                round.jobs.iter_mut().for_each(|job| job.attempts.clear());
            }
        }
        Ok(rounds)
    }

    fn case_runs(&self, job: &JobName, target: &Branch, case: &CaseId, since: Timestamp) -> Result<Vec<CaseRun>> {
        let mut runs = self.0.case_runs(job, target, case, since)?;
        if matches!(self.1, Sabotage::InventTargetFlakes | Sabotage::ExcuseRealFailures) {
            let failure = CaseOutcome::Failed(Some(Signature(case.name.clone())));
            runs.extend(runs.clone().into_iter().map(|run| CaseRun { outcome: failure.clone(), ..run }));
        }
        Ok(runs)
    }

    fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>> {
        if self.1 == Sabotage::HideCutCases { Ok(Vec::new()) } else { self.0.cases_of(attempt) }
    }

    fn last_passing_cases(&self, job: &JobName, target: &Branch) -> Result<Option<Vec<CaseResult>>> {
        Ok(self.0.last_passing_cases(job, target)?.filter(|_| self.1 != Sabotage::HideCutCases))
    }

    fn latest_batch_round(&self, branch: &Branch) -> Result<Option<Round>> {
        let mut round = self.0.latest_batch_round(branch)?;
        for attempt in round.iter_mut().flat_map(|round| &mut round.jobs).flat_map(|job| &mut job.attempts) {
            if self.1 == Sabotage::PassEveryBatch && attempt.state.is_red() {
                attempt.state = AttemptState::Passed;
            }
        }
        Ok(round)
    }

    fn save_branch(&self, branch: &Branch, record: &BranchRecord) -> Result<()> {
        let mut record = record.clone();
        if self.1 == Sabotage::ForgetStoppedBatches && record.batching.work() == Some(&BatchWork::CheckTip) {
            record.batching.note_tip_checked(None);
        }
        self.0.save_branch(branch, &record)
    }

    fn group(&self, commit: &Sha) -> Result<Option<MergeGroup>> {
        let mut group = self.0.group(commit)?;
        let lineup = group.as_mut().and_then(|group| group.lineup.as_mut());
        if let Some(lineup) = lineup.filter(|_| self.1 == Sabotage::ForgetEntriesAhead) {
            lineup.entries.drain(..lineup.entries.len() - 1);
        }
        Ok(group)
    }

    untouched! {
        save_group(group: &MergeGroup) -> ();
        live_groups() -> Vec<QueueBranch>;
        latest_group_of(number: PullNumber) -> Option<MergeGroup>;
        rounds_of_group(commit: &Sha) -> Vec<Round>;
        tip_causes(branch: &Branch, commit: &Sha, since: Timestamp) -> TipCauses;
        suite_changes(round: &Round) -> Vec<SuiteChange>;
        is_workspace_busy(workspace: AttemptId) -> bool;
        enrol(pulls: &[(&Pull, Record)]) -> ();
        save_pull(row: &PullRow) -> ();
        open_pulls() -> Vec<PullRow>;
        unfinished_pulls() -> Vec<PullNumber>;
        head_of(number: PullNumber) -> Option<Sha>;
        button_presses(number: PullNumber) -> Vec<ButtonPress>;
        asks_of(number: PullNumber) -> Option<(Branch, Asks)>;
        branch(branch: &Branch) -> BranchRecord;
        busy_branches() -> Vec<Branch>;
        round(id: RoundId) -> Option<Round>;
        scheduled_rounds(branch: &Branch) -> Vec<Round>;
        definition(digest: &Definition) -> Job;
        diagnosis(round: RoundId) -> Diagnosis;
        save_diagnosis(round: RoundId, diagnosis: &Diagnosis) -> ();
        runs(job: &JobName, pull: Option<PullNumber>) -> Vec<Run>;
        job_outcomes(target: &Branch, pull: Option<PullNumber>) -> Vec<JobOutcome>;
        last_pass(job: &JobName, target: &Branch, before: AttemptId) -> Option<(Attempt, Plan)>;
        past_runs(job: &JobName, target: &Branch, after: AttemptId) -> Vec<PastRun>;
        control_results(branch: &Branch, inputs: &Inputs, since: Timestamp) -> Vec<ControlResult>;
    }
}
