//! Which of an inquiry's findings speak for a cause, and what they come to together.

use super::causes::{MOST_CAUSES, excused_attempts, excused_groups};
use crate::model::{
    Attempt, Blame, BlamedCause, CaseFinding, Cause, CauseKind, Certainty, Conclusion, Doubt, ExcuseBar, Flakiness,
    Inquiry, RerunEvidence, Round, RoundJob,
};

/// What the reruns of a failed attempt showed of one of its causes. Absent if they did not bear on it.
pub(super) fn rerun_evidence(job: &RoundJob, attempt: &Attempt, cause: &Cause) -> Option<RerunEvidence> {
    let inquiry = attempt.inquiry.as_ref()?;
    let findings = inquiry.findings()?;
    let bar = if let Inquiry::Failed { bar, .. } = inquiry { *bar } else { None };
    let those = |is_one: &dyn Fn(&CaseFinding) -> bool| {
        Some(Vec::from_iter(findings.iter().filter(|it| is_one(it)).cloned())).filter(|cases| !cases.is_empty())
    };
    // The log may word a case's failure otherwise than the result file does.
    let is_of_tests = !matches!(cause.kind, CauseKind::Configure | CauseKind::Compile | CauseKind::Link);
    let may_be_an_echo = is_of_tests && bar.is_none_or(|bar| bar == ExcuseBar::TurnedOff);
    let is_unclaimed = |finding: &CaseFinding| !attempt.has_cause(&finding.signature);
    let cases = those(&|it| it.signature == cause.signature)
        .or_else(|| those(&|it| is_of_tests && names(&cause.message, &it.case.name)))
        .or_else(|| those(&|it| may_be_an_echo && is_unclaimed(it)))
        .or_else(|| those(&|_| may_be_an_echo))?;
    Some(RerunEvidence { job: job.card.name.clone(), cases, bar })
}

/// Whether the message has the name, and not merely as a part of a longer one.
fn names(message: &str, name: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |(at, _): (usize, _)| {
        !message[..at].ends_with(is_in_name) && !message[at + name.len()..].starts_with(is_in_name)
    };
    message.match_indices(name).any(stands_alone)
}

/// A cause is the change's if any of its cases is, and flaky only if all are.
pub(super) fn conclusion(evidence: &RerunEvidence) -> Option<Conclusion> {
    evidence.cases.iter().map(|finding| finding.conclusion).min_by_key(|conclusion| match conclusion {
        Conclusion::Change => 0,
        Conclusion::LikelyChange => 1,
        Conclusion::Unknown(_) => 2,
        Conclusion::Target => 3,
        Conclusion::Flaky => 4,
    })
}

/// Of the jobs that have a cause, the one whose reruns say the most speaks for it.
pub(super) fn firmness(job: &RoundJob, cause: &Cause) -> u8 {
    match job.latest().and_then(|attempt| conclusion(&rerun_evidence(job, attempt, cause)?)) {
        Some(Conclusion::Change) => 5,
        Some(Conclusion::Target) => 4,
        Some(Conclusion::Flaky) => 3,
        Some(Conclusion::LikelyChange) => 2,
        Some(Conclusion::Unknown(Doubt::Counts | Doubt::RerunFailed)) => 1,
        Some(Conclusion::Unknown(Doubt::NoTarget)) | None => 0,
    }
}

/// The causes that failed no job. Those that only repeat another's cases are left out.
pub(super) fn excused_causes(round: &Round) -> Vec<BlamedCause> {
    let mut excused = Vec::<BlamedCause>::new();
    for mut group in excused_groups(round) {
        group.jobs.dedup_by_key(|job| &job.card.name);
        let Some(job) = group.jobs.first() else { continue };
        let mut attempts = excused_attempts(job).filter(|attempt| attempt.has_cause(&group.cause.signature));
        let reruns = attempts.find_map(|attempt| rerun_evidence(job, attempt, &group.cause));
        if reruns.is_some() && excused.len() < MOST_CAUSES && excused.iter().all(|known| known.reruns != reruns) {
            excused.push(BlamedCause {
                cause: group.cause,
                jobs: group.jobs.iter().map(|job| job.card.name.clone()).collect(),
                shared: Vec::new(),
                blame: Blame::Flaky { evidence: Flakiness::Counted },
                drift: Vec::new(),
                flaky_cases: Vec::new(),
                certainty: Certainty::Shown,
                reruns,
                trace: None,
            });
        }
    }
    excused
}

/// Whether the job failed through nothing but flakes, which `excuse: false` keeps it from passing with.
pub(super) fn has_only_flaked(job: &RoundJob) -> bool {
    let inquiry = job.latest().and_then(|attempt| attempt.inquiry.as_ref());
    matches!(inquiry, Some(Inquiry::Failed { bar: Some(ExcuseBar::TurnedOff), .. }))
}
