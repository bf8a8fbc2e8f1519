//! The gate through which a pull request's rounds start, and what a start uses up.

use super::reading::open_upstream;
use super::record::Record;
use super::situation::Situation;
use crate::model::{
    Admission, Answer, Basis, Branch, Inspection, Login, Plan, Pull, PullNumber, Purpose, Refusal, RepoId, Request,
    RequestKind, Round, Sha, Subject, Trigger, UpstreamPull, Verdict,
};

/// Leave to run a head. Only the gate can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Start {
    trigger: Trigger,
    admission: Admission,
    head: Sha,
    target: Branch,
    upstream: Vec<UpstreamPull>,
    tried_by: Option<Login>,
    fail_fast: bool,
}

impl Start {
    /// The gate. Every round of a pull request passes here, or is told what it waits for.
    pub(super) fn ask(
        situation: &Situation,
        record: &Record,
        inspection: &Inspection,
        trigger: Trigger,
    ) -> Result<Self, Verdict> {
        if let Some(hold) = situation.hold() {
            return Err(hold);
        }
        let Inspection::Cleared(admission) = inspection.clone() else { return Err(Verdict::Uninspected) };
        if trigger.is_automatic() && !situation.has_automatic_rounds_left() {
            return Err(Verdict::Exhausted);
        }
        let Pull { head, target, .. } = &situation.snapshot.pull;
        // Whoever asks for jobs by name, or for all, wants their results whatever else fails. So does an overrider.
        let names_jobs =
            trigger.request().is_some_and(|it| it.kind == RequestKind::RetestAll || !it.kind.patterns().is_empty());
        Ok(Self {
            fail_fast: situation.rules.fail_fast && !names_jobs && record.overrides.is_empty(),
            trigger,
            admission,
            head: head.clone(),
            target: target.clone(),
            upstream: open_upstream(situation.snapshot).cloned().collect(),
            tried_by: record.inspection.tried_by.clone(),
        })
    }

    pub fn trigger(&self) -> &Trigger {
        &self.trigger
    }

    /// Whether its round gives the verdict, as that of a `run` command does not.
    pub(super) fn gates(&self) -> bool {
        !matches!(&self.trigger, Trigger::Requested(request) if request.kind.is_run())
    }

    pub fn upstream(&self) -> &[UpstreamPull] {
        &self.upstream
    }

    /// Who has allowed the head's own job file to be run.
    pub fn tried_by(&self) -> Option<&Login> {
        self.tried_by.as_ref()
    }

    pub fn plan(&self, repo: RepoId, number: PullNumber, tip: Sha, basis: Basis, log_tail: usize) -> Plan {
        Plan {
            repo: Some(repo),
            subject: Subject::Pull(number),
            trigger: self.trigger.clone(),
            admission: self.admission.clone(),
            head: self.head.clone(),
            target: self.target.clone(),
            upstream: self.upstream.iter().map(|upstream| upstream.pull.head.clone()).collect(),
            tip,
            basis,
            log_tail,
            job_file: None,
            fail_fast: self.fail_fast,
        }
    }
}

/// Updates the record for a prepared round, and tells whether the round is worth creating.
/// Both are stored in one transaction, so no request is lost or served twice.
pub fn note_start(record: &mut Record, plan: &Plan, job_count: usize, earlier: &[Round]) -> bool {
    record.testing.start_error = None;
    let requests = &mut record.requests;
    if let Trigger::Requested(request @ Request { kind: RequestKind::Run { jobs, .. }, origin, .. }) = &plan.trigger {
        if let Some(position) = requests.waiting.iter().position(|waiting| waiting == request) {
            requests.waiting.remove(position);
        }
        let reply = requests.replies.iter_mut().find(|reply| reply.to.origin() == *origin);
        if let (0, Some(reply)) = (job_count, reply) {
            let refusal = if plan.code().is_some() { Refusal::NoSuchJob(jobs.clone()) } else { Refusal::CannotRun };
            reply.answer = Answer::Refused(refusal);
        }
        return job_count > 0;
    }
    let last = earlier.iter().rfind(|round| round.plan.purpose() == Purpose::PullRequest);
    if plan.trigger == Trigger::TargetMoved && last.is_some_and(|last| last.plan.basis == plan.basis) {
        record.testing.obstructed_at = Some(plan.tip.clone());
        return false;
    }
    requests.waiting.retain(|request| request.kind.is_run());
    record.testing = Default::default();
    true
}

/// Notes why a round could not be prepared, or its definitions compared, while the target was at `tip`.
pub fn note_start_failed(record: &mut Record, tip: Option<&Sha>, message: String) {
    record.testing.start_error = Some(message);
    record.testing.start_error_at = tip.cloned();
}
