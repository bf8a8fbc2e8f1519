//! From how a job exited and what it left to its attempt's state and report. Pure.

use std::collections::BTreeSet;

use super::gathered::Gathered;
use super::site::Installation;
use crate::config::Job;
use crate::executor::{Collected, Exit};
use crate::model::{
    Attempt, AttemptReport, AttemptState, AttemptTag, Case, Cause, CauseKind, DisabledTest, Environment, FailedCase,
    FailedStep, Finding, Fingerprint, Signature, Timestamp, Totals, Transcript, clip,
};
use crate::triage;

/// How many causes, cases, findings or files a report names.
const MOST_ITEMS: usize = 200;
const LONGEST_TEXT: usize = 2000;

/// Whether the job itself failed, as against passing or being lost.
pub(super) fn is_failure(job: &Job, exit: &Exit, gathered: &Gathered) -> bool {
    match exit {
        Exit::Failure { .. } | Exit::TimedOut => true,
        Exit::Lost(_) | Exit::UnhealthyNode { .. } => false,
        Exit::Success => {
            !gathered.faults.is_empty()
                || gathered.results.totals.failed > 0
                || gathered.results.findings.iter().any(|finding| fails(job, finding))
        }
    }
}

/// Whether the attempt ended for lack of room on a disk, here or on its executor's host.
pub(super) fn ran_out_of_disk(attempt: &Attempt) -> bool {
    let is_about_disk = |cause: &Cause| {
        let message = cause.message.to_lowercase();
        ["no space", "quota exceeded", "disk is full", "disk full"].iter().any(|words| message.contains(words))
    };
    let is_of_machine = |cause: &&Cause| cause.kind == CauseKind::Resource || attempt.state == AttemptState::Error;
    attempt.report.causes.iter().filter(is_of_machine).any(is_about_disk)
}

fn fails(job: &Job, finding: &Finding) -> bool {
    job.fail_on.is_some_and(|least| finding.severity <= least)
}

fn own_cause(kind: CauseKind, message: String) -> Cause {
    Cause {
        kind,
        signature: Signature(format!("autotester: {message}")),
        message,
        count: 1,
        file: None,
        line: None,
        log_line: None,
    }
}

/// Ends an attempt as the machinery's failure.
pub(super) fn lose(attempt: &mut Attempt, reason: &str, now: Timestamp) {
    attempt.state = AttemptState::Error;
    attempt.ended_at.get_or_insert(now);
    attempt.note = Some(clip(reason, LONGEST_TEXT));
    attempt.report.causes = vec![own_cause(CauseKind::Other, clip(reason, LONGEST_TEXT))];
}

/// Two accounts of one run: a cause in both counts once.
pub(super) fn unite(mut first: Vec<Cause>, second: Vec<Cause>) -> Vec<Cause> {
    for cause in second.into_iter().take(MOST_ITEMS) {
        match first.iter_mut().find(|known| known.signature == cause.signature) {
            Some(known) => known.count = known.count.max(cause.count),
            None => first.push(cause),
        }
    }
    triage::merge(first)
}

/// Fills in the attempt, and returns the transcript of one that did not pass.
pub(super) fn judge(
    attempt: &mut Attempt,
    job: &Job,
    exit: &Exit,
    gathered: Gathered,
    collected: &Collected,
    site: &Installation,
) -> Option<Transcript> {
    let has_failed = is_failure(job, exit, &gathered);
    let text = |text: &str| clip(&site.masker.mask(text), LONGEST_TEXT);
    let results = &gathered.results;
    let totals = Some(results.totals).filter(|totals| *totals != Totals::default());
    let failed = &results.failed;
    let case_causes: Vec<_> = failed.iter().map(|case| triage::of_case(case, &site.rules, &site.masker)).collect();
    let failed_cases = failed.iter().zip(&case_causes).take(MOST_ITEMS).map(|(case, cause)| FailedCase {
        case: Case { name: text(&case.name), message: case.message.as_deref().map(text), ..case.clone() },
        signature: cause.signature.clone(),
    });
    let findings = results.findings.iter().take(MOST_ITEMS).map(|finding| Finding {
        title: text(&finding.title),
        body: text(&finding.body),
        file: finding.file.as_deref().map(|file| text(within_checkout(file, &attempt.tag))),
        ..finding.clone()
    });
    let excused = results.excused.iter().take(MOST_ITEMS);
    let environment = &collected.environment;
    let prints = environment
        .fingerprint
        .iter()
        .map(|print| Fingerprint { command: text(&print.command), output: text(&print.output) });
    attempt.report = AttemptReport {
        failed_step: failed_step(job, exit, collected),
        causes: Vec::new(),
        failed_target: None,
        totals,
        failed_cases: failed_cases.collect(),
        excused: excused
            .map(|(case, reason)| DisabledTest { name: text(&case.name), reason: reason.as_deref().map(text) })
            .collect(),
        revived: results.revived().take(MOST_ITEMS).map(text).collect(),
        findings: findings.collect(),
        notes: results.notes.iter().take(MOST_ITEMS).map(|note| text(note)).collect(),
        environment: Environment {
            host: environment.host.as_deref().map(text),
            modules: environment.modules.iter().map(|module| text(module)).collect(),
            fingerprint: prints.collect(),
        },
        artifacts: gathered.artifacts.iter().take(MOST_ITEMS).map(|path| path.display().to_string()).collect(),
        reach: None,
        passed_cases: Vec::new(),
    };
    let now = attempt.ended_at.unwrap_or(attempt.created_at);
    match exit {
        Exit::Lost(reason) => lose(attempt, &text(reason), now),
        Exit::UnhealthyNode { node, .. } => lose(attempt, &format!("node {node} failed its health check"), now),
        _ if !has_failed => {
            attempt.state = AttemptState::Passed;
            attempt.note = None;
            return None;
        }
        _ => {
            let faults = gathered.faults.iter().map(|fault| text(fault)).collect();
            fail(
                attempt,
                job,
                exit,
                faults,
                explanations(gathered.log_causes, &gathered.explained, case_causes, exit),
                site,
            );
        }
    }
    Some(Transcript { excerpt: gathered.excerpt, tail: gathered.tail, ..Default::default() })
}

/// Review tools often give absolute paths.
fn within_checkout<'a>(path: &'a str, tag: &AttemptTag) -> &'a str {
    path.split_once(&format!("{tag}/work/src/")).map_or(path, |(_, within)| within)
}

fn failed_step(job: &Job, exit: &Exit, collected: &Collected) -> Option<FailedStep> {
    if !matches!(exit, Exit::Failure { .. } | Exit::TimedOut) {
        return None;
    }
    let name =
        collected.last_step.clone().unwrap_or_else(|| if job.jenkins.is_some() { "jenkins" } else { "setup" }.into());
    let position = job.steps.iter().position(|step| step.name == name).map_or(0, |index| index + 1);
    Some(FailedStep { name, position })
}

/// The causes that the log and the failed cases give together.
fn explanations(log: Vec<Cause>, explained: &BTreeSet<Signature>, mut cases: Vec<Cause>, exit: &Exit) -> Vec<Cause> {
    if *exit == Exit::Success && cases.is_empty() {
        // Every step passed and no case failed, so whatever the log shows did no harm.
        return Vec::new();
    }
    cases.retain(|cause| !explained.contains(&cause.signature));
    unite(log, triage::merge(cases))
}

fn fail(
    attempt: &mut Attempt,
    job: &Job,
    exit: &Exit,
    faults: Vec<String>,
    explanations: Vec<Cause>,
    site: &Installation,
) {
    let report = &mut attempt.report;
    let step = report.failed_step.as_ref().map_or("", |step| &step.name);
    let failing = report.findings.iter().filter(|finding| fails(job, finding));
    let findings = triage::merge(failing.map(|finding| Cause {
        file: finding.file.clone(),
        line: finding.line,
        signature: Signature(format!("finding: {:?} {}", finding.file, finding.title)),
        ..own_cause(CauseKind::Other, format!("{:?}: {}", finding.severity, finding.title))
    }));
    let (note, mut causes) = match exit {
        Exit::TimedOut => {
            let note = format!("step {step} ran past the job's timeout of {}", humantime::format_duration(job.timeout));
            (note.clone(), vec![own_cause(CauseKind::Timeout, note)])
        }
        Exit::Failure { detail: Some(detail), .. } => {
            let detail = site.masker.mask(detail);
            let known = triage::read(detail.as_bytes(), &site.rules, &site.masker)
                .ok()
                .and_then(|triage| triage.causes.first().map(|cause| cause.kind));
            // Jenkins' detail is only the build's result, which the log explains better.
            let leads = job.jenkins.is_none() || explanations.is_empty();
            (detail.clone(), Vec::from_iter(leads.then(|| own_cause(known.unwrap_or(CauseKind::Other), detail))))
        }
        Exit::Failure { code, .. } => {
            let note = code.map_or(format!("step {step} failed"), |code| format!("step {step} exited with {code}"));
            let is_unexplained = explanations.is_empty() && findings.is_empty();
            (note.clone(), Vec::from_iter(is_unexplained.then(|| own_cause(CauseKind::Other, note))))
        }
        _ => {
            let note = match (faults.first(), report.totals.map_or(0, |totals| totals.failed)) {
                (Some(fault), _) => fault.clone(),
                (None, 0) => "its findings fail it".into(),
                (None, 1) => "1 test failed".into(),
                (None, failed) => format!("{failed} tests failed"),
            };
            (note, faults.into_iter().map(|fault| own_cause(CauseKind::Other, fault)).collect())
        }
    };
    causes.extend(findings.into_iter().chain(explanations));
    causes.truncate(MOST_ITEMS);
    report.causes = causes;
    attempt.state = AttemptState::Failed;
    attempt.note = Some(note);
}
