//! The jobs that cannot run on a group.

use crate::model::{AttemptState, GroupVerdict, Round, RoundJob};
use crate::policy::round::is_stuck;
use crate::policy::selection::{Disposition, PlannedJob};
use crate::policy::verdict::gating_jobs;

/// Blocks the Jenkins jobs that would build something else. Where a required job is blocked the group cannot pass, so
/// no other is left to run.
pub fn fit_to_group(planned: &mut Vec<PlannedJob>) {
    for unpinned in planned.iter_mut().filter(|it| it.card.unpinned && it.disposition != Disposition::Skip) {
        let reason = "its Jenkins job is not pinned, so it would not build the group's commit";
        unpinned.disposition = Disposition::Block(reason.into());
    }
    let is_blocked = |it: &PlannedJob| matches!(it.disposition, Disposition::Block(_));
    if planned.iter().any(|it| it.card.required && is_blocked(it)) {
        planned.retain(is_blocked);
    }
}

/// Present if a gating job may not run, or has no healthy device. The whole queue would wait for it in vain.
pub(super) fn cannot_run(round: &Round) -> Option<GroupVerdict> {
    let gating = gating_jobs(round);
    let is_blocked_by_a_need =
        |job: &RoundJob| job.card.needs.iter().filter_map(|need| round.job(need)).any(|need| !need.state().is_green());
    let is_barred = |job: &&RoundJob| job.state() == AttemptState::Blocked && !is_blocked_by_a_need(job);
    let lacks_devices = |job: &&RoundJob| job.card.devices.is_some() && is_stuck(job) && !job.is_under_inquiry();
    let job = gating.into_iter().find(|job| is_barred(job) || lacks_devices(job))?;
    Some(GroupVerdict::CannotRun(job.card.name.clone(), job.latest()?.note.clone().unwrap_or_default()))
}
