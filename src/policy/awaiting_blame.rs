//! What a red round's blame holds back or calls off: its notice and its timed retry.

use std::time::Duration;

use super::blame::is_repeatable;
use super::causes::{MOST_CAUSES, groups};
use super::verdict::{failed_at, gating_jobs, verdict_at};
use crate::model::{Blame, BlamedCause, CauseKind, Certainty, Diagnosis, Round, Timestamp, Unsettled, later};

const NOTICE_PATIENCE: Duration = Duration::from_secs(10 * 60);
const RETRY_PATIENCE: Duration = Duration::from_secs(3600);

/// Whether `diagnosis` is from before the round's latest failure, or awaits a control for a cause that `matters`.
pub(super) fn is_open(round: &Round, diagnosis: &Diagnosis, matters: fn(CauseKind) -> bool) -> bool {
    groups(round).into_iter().take(MOST_CAUSES).any(|group| {
        let is_its =
            |it: &&BlamedCause| it.cause.signature == group.cause.signature && it.jobs.len() >= group.jobs.len();
        let is_pending = |it: &BlamedCause| it.blame == Blame::Unknown { why: Unsettled::ControlPending };
        diagnosis.causes.iter().find(is_its).is_none_or(|blamed| is_pending(blamed) && matters(blamed.cause.kind))
    })
}

/// Until when the notice of a red round waits for the blame. Absent if it need not wait.
pub(super) fn notice_at(round: &Round, diagnosis: &Diagnosis) -> Option<Timestamp> {
    let red_at = failed_at(round).or_else(|| verdict_at(round));
    red_at.filter(|_| is_open(round, diagnosis, |_| true)).map(|at| later(at, NOTICE_PATIENCE))
}

/// When a retry that is `due` starts. There is none if the change is proven to fail, and it waits for such a proof.
pub(super) fn retry_at(round: &Round, diagnosis: &Diagnosis, due: Timestamp) -> Option<Timestamp> {
    let gating = gating_jobs(round);
    let is_proven = |blamed: &BlamedCause| {
        matches!((&blamed.blame, blamed.certainty), (Blame::Change { .. }, Certainty::Shown))
            && gating.iter().any(|job| job.state().is_red() && blamed.jobs.contains(&job.card.name))
    };
    if diagnosis.causes.iter().any(is_proven) {
        return None;
    }
    let may_be_proven = is_open(round, diagnosis, is_repeatable);
    Some(if may_be_proven { due.max(later(verdict_at(round)?, RETRY_PATIENCE)) } else { due })
}
