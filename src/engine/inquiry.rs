//! Takes the inquiries into a round's failed cases as far as they can go without a machine.

use anyhow::{Context, Result};

use super::blame;
use super::ledger::Ledger;
use super::sink::AttemptSink;
use crate::model::{Attempt, AttemptState, Inquiry, Rerun, Round, RoundJob, Timestamp, Trigger};
use crate::policy::{self, Expected, InquiryStep, TargetFacts};

/// Takes one step for each job that awaits evidence, and tells whether any has changed. Besides when a round
/// advances, it is to be called when another round has changed, and as time passes.
pub fn step_inquiries(round: &mut Round, sink: &mut impl AttemptSink, now: Timestamp) -> Result<bool> {
    if let Trigger::Confirmation(rerun) = round.plan.trigger.clone() {
        return step_confirmation(round, &rerun, sink, now);
    }
    let mut has_changed = false;
    for index in 0..round.jobs.len() {
        if round.cancelled.is_some() || !policy::is_awaiting_evidence(&round.jobs[index]) {
            continue;
        }
        if let Some(attempt) = policy::later_steps(&round.jobs[index], now) {
            let job = &mut round.jobs[index];
            job.attempts.push(sink.add(&job.card.name, attempt)?);
            has_changed = true;
            continue;
        }
        let ledger = sink.ledger(&round.plan)?;
        let step = next_step(ledger.as_deref(), round, &round.jobs[index], now)?;
        has_changed |= take(step, &mut round.jobs[index], sink, now)?;
    }
    Ok(has_changed)
}

/// For a round that only takes samples in a control's workspace, which it shares with others.
fn step_confirmation(round: &mut Round, rerun: &Rerun, sink: &mut impl AttemptSink, now: Timestamp) -> Result<bool> {
    let ledger = sink.ledger(&round.plan)?.context("a search has no repository")?;
    let Some(job) = round.jobs.first_mut().filter(|job| job.attempts.is_empty()) else { return Ok(false) };
    if round.cancelled.is_some() || ledger.is_workspace_busy(rerun.workspace.attempt)? {
        return Ok(false);
    }
    let attempt = sink.add(&job.card.name, policy::next_confirming(rerun, job, round.id, now))?;
    if attempt.is_sample() { &mut job.samples } else { &mut job.attempts }.push(attempt);
    Ok(true)
}

fn next_step(ledger: Option<&dyn Ledger>, round: &Round, job: &RoundJob, now: Timestamp) -> Result<InquiryStep> {
    let facts = ledger.map(|ledger| target_facts(ledger, round, job)).transpose()?.flatten();
    match (policy::next_inquiry_step(round, job, facts.as_ref(), now), ledger.zip(facts)) {
        (InquiryStep::Excusable(findings), Some((ledger, facts))) => {
            Ok(policy::excuse(job, findings, &expected(ledger, round, job, &facts)?))
        }
        (step, _) => Ok(step),
    }
}

fn target_facts(ledger: &dyn Ledger, round: &Round, job: &RoundJob) -> Result<Option<TargetFacts>> {
    let Some(evidence) = blame::evidence(ledger, round, job)? else { return Ok(None) };
    let workspace = evidence.plain_result().and_then(|control| control.job.latest()).map(Attempt::workspace);
    let is_busy = workspace.map(|it| ledger.is_workspace_busy(it.attempt)).transpose()?.unwrap_or(false);
    Ok(Some(TargetFacts { evidence, is_busy }))
}

fn expected(ledger: &dyn Ledger, round: &Round, job: &RoundJob, facts: &TargetFacts) -> Result<Expected> {
    let cases_of = |attempts: Vec<&Attempt>| {
        let lists = attempts.into_iter().map(|attempt| ledger.cases_of(attempt.id));
        lists.collect::<Result<Vec<_>>>().map(|lists| lists.concat())
    };
    let control = facts.evidence.plain_result().filter(|control| control.round != round.id).map(|it| &it.job);
    let mut elsewhere = cases_of(control.iter().flat_map(|it| it.attempts.iter().chain(&it.samples)).collect())?;
    elsewhere.extend(ledger.last_passing_cases(&job.card.name, &round.plan.target)?.unwrap_or_default());
    let workspace = job.latest().map(Attempt::workspace);
    Ok(Expected {
        own: cases_of(job.attempts.iter().filter(|it| Some(it.workspace()) == workspace).collect())?,
        elsewhere,
        has_tip_passed: control.is_some_and(|control| control.state() == AttemptState::Passed),
    })
}

/// False if there was nothing to change.
fn take(step: InquiryStep, job: &mut RoundJob, sink: &mut impl AttemptSink, now: Timestamp) -> Result<bool> {
    let failed = job.latest().context("an inquiry has no attempt")?;
    let (noted, sample) = match step {
        InquiryStep::Wait | InquiryStep::Excusable(_) => return Ok(false),
        InquiryStep::Sample(rerun) => {
            let sample = Attempt { rerun: Some(rerun), ..Attempt::new(failed.round, AttemptState::Waiting, None, now) };
            (Attempt { inquiry: None, ..failed.clone() }, Some(sample))
        }
        InquiryStep::Note(waits @ Inquiry::AwaitsControl { .. }) => {
            (Attempt { inquiry: Some(waits), ..failed.clone() }, None)
        }
        InquiryStep::Note(end) => (policy::closed(job, end).context("an inquiry has no attempt")?, None),
    };
    let has_changed = noted != *failed || sample.is_some();
    if noted != *failed {
        sink.save(&noted)?;
        job.attempts.pop();
        job.attempts.push(noted);
    }
    if let Some(sample) = sample {
        job.samples.push(sink.add(&job.card.name, sample)?);
    }
    Ok(has_changed)
}
