//! From how a job exited and what it left to its attempt's state and report. Pure.

use std::collections::BTreeSet;

use super::case_report;
use super::gathered::Gathered;
use super::site::Installation;
use crate::config::Job;
use crate::executor::{Collected, Exit};
use crate::model::{
    Attempt, AttemptReport, AttemptState, AttemptTag, Case, CaseId, CaseResult, Cause, CauseKind, DisabledTest,
    Environment, FailedCase, FailedStep, Finding, Fingerprint, Reach, Signature, Timestamp, Totals, Transcript, clip,
};
use crate::{policy, triage};

/// How many causes, cases, findings or files a report names.
const MOST_ITEMS: usize = AttemptReport::MOST_ITEMS;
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

/// What is stored beside an ended attempt.
#[derive(Default)]
pub(super) struct Judged {
    /// For one that did not pass.
    pub transcript: Option<Transcript>,
    pub cases: Vec<CaseResult>,
}

/// Fills in the attempt. The report that it has already, as one that goes on after an excuse does, is added to.
pub(super) fn judge(
    attempt: &mut Attempt,
    job: &Job,
    exit: &Exit,
    mut gathered: Gathered,
    collected: &Collected,
    site: &Installation,
) -> Judged {
    let text = |text: &str| clip(&site.masker.mask(text), LONGEST_TEXT);
    let failed = &gathered.results.failed;
    let case_causes: Vec<_> = failed.iter().map(|case| triage::of_case(case, &site.rules, &site.masker)).collect();
    let signatures =
        failed.iter().zip(&case_causes).map(|(case, cause)| (case.id(), cause.signature.clone())).collect();
    let cases = case_report::history(std::mem::take(&mut gathered.results.all), signatures, text);
    let earlier = std::mem::take(&mut attempt.report);
    attempt.report = AttemptReport {
        failed_step: failed_step(job, exit, collected),
        environment: environment(&collected.environment, text),
        ..report_of(&gathered, &case_causes, &attempt.workspace().tag, text)
    };
    let now = attempt.ended_at.unwrap_or(attempt.created_at);
    match exit {
        Exit::Lost(reason) => lose(attempt, &text(reason), now),
        Exit::UnhealthyNode { node, .. } => lose(attempt, &format!("node {node} failed its health check"), now),
        _ if is_failure(job, exit, &gathered) => fail(attempt, job, exit, &gathered, case_causes.clone(), site),
        _ => {
            attempt.state = AttemptState::Passed;
            attempt.note = None;
        }
    }
    attempt.report.reach = reach(attempt, job, exit, &gathered, &case_causes, text);
    attempt.report.passed_cases = case_report::watched_passes(attempt, &cases);
    if attempt.rerun.is_some() && !attempt.is_sample() {
        go_on_from(earlier, &mut attempt.report);
    }
    let transcript = Transcript { excerpt: gathered.excerpt, tail: gathered.tail, ..Default::default() };
    Judged {
        transcript: (attempt.state != AttemptState::Passed).then_some(transcript),
        cases: if attempt.state == AttemptState::Error { Vec::new() } else { cases },
    }
}

fn go_on_from(earlier: AttemptReport, report: &mut AttemptReport) {
    report.totals = earlier.totals.map(|totals| report.totals.into_iter().chain([totals]).sum()).or(report.totals);
    report.excused.extend(earlier.excused);
    report.revived.extend(earlier.revived);
    report.findings.extend(earlier.findings);
    report.environment = earlier.environment;
}

/// Absent where no inquiry could go by the attempt.
fn reach(
    attempt: &Attempt,
    job: &Job,
    exit: &Exit,
    gathered: &Gathered,
    case_causes: &[Cause],
    text: impl Fn(&str) -> String,
) -> Option<Reach> {
    let report = &attempt.report;
    let results = &gathered.results;
    let has_ended_by_itself = matches!(exit, Exit::Success | Exit::Failure { detail: None, .. });
    let names_every_failure = results.failed_count == report.failed_cases.len();
    let is_of_a_step = report.failed_step.as_ref().is_none_or(|step| step.position > 0);
    let has_cases_to_weigh = attempt.is_sample() || is_of_a_step && !results.failed.is_empty();
    (job.rerun.is_some() && has_ended_by_itself && names_every_failure && has_cases_to_weigh).then(|| Reach {
        is_step_done: policy::is_step_done(job, gathered.ending, report, case_causes),
        cut_programs: results.cut_programs.iter().take(MOST_ITEMS).map(|name| text(name)).collect(),
        ends_on_failure: results.ends_on_failure,
        unread_results: gathered.result_files.unread.clone(),
        fails_otherwise: results.findings.iter().any(|finding| fails(job, finding))
            || *exit == Exit::Success && !gathered.faults.is_empty(),
    })
}

/// What the attempt's results and artifacts show.
fn report_of(
    gathered: &Gathered,
    case_causes: &[Cause],
    tag: &AttemptTag,
    text: impl Fn(&str) -> String + Copy,
) -> AttemptReport {
    let results = &gathered.results;
    let failed_cases = results.failed.iter().zip(case_causes).take(MOST_ITEMS).map(|(case, cause)| {
        let CaseId { name, nesting } = case_report::shown_id(case.id(), text);
        let case = Case { name, nesting, message: case.message.as_deref().map(text), ..*case };
        FailedCase { case, signature: cause.signature.clone() }
    });
    let findings = results.findings.iter().take(MOST_ITEMS).map(|finding| Finding {
        title: text(&finding.title),
        body: text(&finding.body),
        file: finding.file.as_deref().map(|file| text(within_checkout(file, tag))),
        ..finding.clone()
    });
    let excused = results.excused.iter().take(MOST_ITEMS);
    AttemptReport {
        totals: Some(results.totals).filter(|totals| *totals != Totals::default()),
        failed_cases: failed_cases.collect(),
        all_failed_cases: (results.failed_count > results.failed.len().min(MOST_ITEMS)).then_some(results.failed_count),
        failed_target: gathered.failed_target.as_deref().map(text),
        excused: excused
            .map(|(case, reason)| DisabledTest { name: text(&case.name), reason: reason.as_deref().map(text) })
            .collect(),
        revived: results.revived().take(MOST_ITEMS).map(text).collect(),
        findings: findings.collect(),
        notes: results.notes.iter().take(MOST_ITEMS).map(|note| text(note)).collect(),
        artifacts: gathered.artifacts.iter().take(MOST_ITEMS).map(|path| path.display().to_string()).collect(),
        all_artifacts: Some(gathered.artifacts.len()).filter(|count| *count > MOST_ITEMS),
        ..AttemptReport::default()
    }
}

fn environment(found: &Environment, text: impl Fn(&str) -> String + Copy) -> Environment {
    let print = |print: &Fingerprint| Fingerprint { command: text(&print.command), output: text(&print.output) };
    Environment {
        host: found.host.as_deref().map(text),
        modules: found.modules.iter().map(|module| text(module)).collect(),
        fingerprint: found.fingerprint.iter().map(print).collect(),
    }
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
    gathered: &Gathered,
    case_causes: Vec<Cause>,
    site: &Installation,
) {
    let faults = Vec::from_iter(gathered.faults.iter().map(|fault| clip(&site.masker.mask(fault), LONGEST_TEXT)));
    // The log may name only the CTest test, where the results name the case inside it.
    let echoes = gathered.results.failed.iter().filter_map(|case| triage::echo_of_case(case, &site.masker));
    let echoes = BTreeSet::from_iter(echoes);
    let log_causes = gathered.log_causes.iter().filter(|cause| !echoes.contains(&cause.signature)).cloned().collect();
    let explanations = explanations(log_causes, &gathered.explained, case_causes, exit);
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
            let cause = gathered.running.as_ref().map_or(note.clone(), |case| format!("{case} hung: {note}"));
            (note, vec![own_cause(CauseKind::Timeout, clip(&cause, LONGEST_TEXT))])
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
