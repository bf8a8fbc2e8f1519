//! Gathers what a decision about a pull request goes by. Nothing is stored here.

use anyhow::{Context, Result};

use super::context::{Engine, Setting};
use super::ledger::{Ledger, PullRow};
use crate::model::{MergeGroup, Pull, Purpose, Round, Snapshot, Timestamp};
use crate::policy::{self, Decision, Situation};

/// What the ledger does not know.
pub struct Circumstances {
    pub now: Timestamp,
    /// When the reading of the row's snapshot ended. Absent for a stored one.
    pub read_at: Option<Timestamp>,
    pub is_stacked: bool,
}

/// What the policy makes of a pull request, with the rounds that it went by.
pub fn decide_pull(
    setting: &Setting,
    ledger: &dyn Ledger,
    row: &PullRow,
    circumstances: Circumstances,
) -> Result<(Decision, Vec<Round>)> {
    let snapshot = row.snapshot.as_ref().context("the pull request has not been read")?;
    let Pull { number, head, target, .. } = &snapshot.pull;
    let rounds = ledger.rounds_of_pull(*number, head)?;
    let mut twins = ledger.sharers(head)?;
    twins.retain(|twin| twin.number != *number);
    let asks = ledger.asks_of(*number)?;
    let gating = rounds.iter().rfind(|round| round.plan.purpose() == Purpose::PullRequest);
    let diagnosis = gating.map(|round| ledger.diagnosis(round.id)).transpose()?.unwrap_or_default();
    let group = group_of(setting, ledger, &snapshot.pull)?;
    let situation = Situation {
        rules: &setting.rules,
        settings_digest: &setting.settings_digest,
        now: circumstances.now,
        bot: &setting.bot,
        watched_since: setting.watched_since,
        snapshot,
        read_at: circumstances.read_at,
        buttons: &ledger.button_presses(*number)?,
        rounds: &rounds,
        diagnosis: &diagnosis,
        before: row.standing.as_ref(),
        twins: &twins,
        branch: &ledger.branch(target)?,
        recheck: asks.as_ref().and_then(|(_, asks)| asks.recheck.as_ref()),
        group: group.as_ref(),
        is_stacked: circumstances.is_stacked,
    };
    Ok((policy::decide(&situation, &row.record), rounds))
}

/// The latest group that GitHub's merge queue has made for the pull request as it is now.
pub(super) fn group_of(setting: &Setting, ledger: &dyn Ledger, pull: &Pull) -> Result<Option<MergeGroup>> {
    if !setting.rules.github_merge_queue {
        return Ok(None);
    }
    Ok(ledger.latest_group_of(pull.number)?.filter(|group| policy::is_group_of(pull, group)))
}

impl Engine {
    pub(super) fn decide(&self, row: &PullRow, read_at: Option<Timestamp>) -> Result<(Decision, Vec<Round>)> {
        let is_stacked =
            row.snapshot.as_ref().is_some_and(|it| self.memory.lock().stack_branches.contains(&it.pull.target));
        decide_pull(&self.setting, &*self.ledger, row, Circumstances { now: self.host.now(), read_at, is_stacked })
    }

    /// Reads a pull request from GitHub. Absent if it does not exist.
    pub(super) async fn observe(&self, row: &PullRow) -> Result<Option<Snapshot>> {
        let buttons = self.ledger.button_presses(row.number)?;
        self.host.observe(row, &buttons).await
    }
}
