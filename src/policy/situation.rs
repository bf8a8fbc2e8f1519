//! All that a decision about one pull request goes by, and the plain questions that the rules ask of it.

use std::time::Duration;

use super::asks::RecheckAsk;
use super::branch::BranchRecord;
use super::reading::{is_watched, open_upstream};
use super::record::Record;
use super::statuses::Sharer;
use crate::config::Repository;
use crate::model::{
    Admission, ButtonPress, CancelReason, Diagnosis, Inspection, Login, MergeGroup, Plan, PullState, Purpose, Round,
    RoundId, Sha, Snapshot, Standing, Timestamp, Verdict, between,
};

/// No head gets more rounds than this that nobody asked for.
const MOST_AUTOMATIC_ROUNDS: usize = 5;

/// A reading that ended longer ago than this starts no round, turns nothing green and merges nothing.
const FRESH_FOR: Duration = Duration::from_secs(60);

pub struct Situation<'a> {
    pub rules: &'a Repository,
    /// The digest of what the operator's settings say of jobs.
    pub settings_digest: &'a str,
    pub now: Timestamp,
    /// The bot's own account.
    pub bot: &'a Login,
    /// The bot's first look at the repository, by GitHub's clock. What came before is history.
    pub watched_since: Timestamp,
    pub snapshot: &'a Snapshot,
    /// When the reading of the snapshot ended, by the bot's clock. Absent for one that came from the store.
    pub read_at: Option<Timestamp>,
    pub buttons: &'a [ButtonPress],
    /// The pull request's rounds, oldest first. Those of other heads need not have their jobs.
    pub rounds: &'a [Round],
    /// The blame of the latest round that gates, as it was last found.
    pub diagnosis: &'a Diagnosis,
    /// What the last decision found.
    pub before: Option<&'a Standing>,
    /// The other open pull requests with this head.
    pub twins: &'a [Sharer],
    /// Its target's.
    pub branch: &'a BranchRecord,
    /// What it last asked its target to look out for.
    pub recheck: Option<&'a RecheckAsk>,
    /// The latest group that GitHub's merge queue has made for it as it is now.
    pub group: Option<&'a MergeGroup>,
    /// Its target is the head branch of another pull request.
    pub is_stacked: bool,
}

/// Whether a reading that ended at `read_at` can still be acted on.
pub fn is_fresh(read_at: Option<Timestamp>, now: Timestamp) -> bool {
    read_at.is_some_and(|at| between(at, now) <= FRESH_FOR)
}

/// Whether a head of the round has lost the leave with which that runs.
pub(super) fn is_distrusted(round: &Round, inspection: &Inspection) -> bool {
    match inspection {
        Inspection::Awaited(_) => true,
        // A grant lets the head run, but not with the secrets that this round has.
        Inspection::Cleared(Admission::Inspected(_)) => round.plan.admission == Admission::Trusted,
        Inspection::Cleared(Admission::Trusted) | Inspection::Unknown => false,
    }
}

impl Situation<'_> {
    pub(super) fn is_open(&self) -> bool {
        self.snapshot.pull.state == PullState::Open
    }

    pub(super) fn hold(&self) -> Option<Verdict> {
        let pull = &self.snapshot.pull;
        if !is_watched(self.rules, &pull.target) {
            Some(Verdict::Unwatched)
        } else if pull.has(&self.rules.labels.wip) {
            Some(Verdict::Wip)
        } else if pull.draft {
            Some(Verdict::Draft)
        } else {
            self.snapshot.activity.flood.map(Verdict::Flooded)
        }
    }

    fn is_current(&self, plan: &Plan, record: &Record) -> bool {
        let pull = &self.snapshot.pull;
        let same_upstream = plan.upstream.iter().eq(open_upstream(self.snapshot).map(|upstream| &upstream.pull.head));
        let is_allowed = !plan.is_tried() || record.inspection.tried_by.is_some();
        plan.head == pull.head && plan.target == pull.target && (same_upstream && is_allowed || !self.is_open())
    }

    /// The latest round that gates, if it is of what the pull request now is.
    pub(super) fn current_round(&self, record: &Record) -> Option<&Round> {
        let latest = self.rounds.iter().rfind(|round| round.plan.purpose() == Purpose::PullRequest);
        latest.filter(|round| self.is_current(&round.plan, record))
    }

    pub(super) fn has_automatic_rounds_left(&self) -> bool {
        let is_automatic =
            |round: &&Round| round.plan.head == self.snapshot.pull.head && round.plan.trigger.is_automatic();
        self.rounds.iter().filter(is_automatic).count() < MOST_AUTOMATIC_ROUNDS
    }

    pub(super) fn target_has_left(&self, tip: &Sha) -> bool {
        self.snapshot.tip.as_ref() != Some(tip)
    }

    /// Whether the last decision found this very round green.
    pub(super) fn was_green(&self, round: RoundId) -> bool {
        self.before.is_some_and(|before| before.verdict.is_green() && before.round == Some(round))
    }

    pub(super) fn reason_to_cancel(
        &self,
        round: &Round,
        record: &Record,
        inspection: &Inspection,
        asked_by: Option<&Login>,
    ) -> Option<CancelReason> {
        let asked = asked_by.cloned().map(CancelReason::Asked);
        if !round.is_live() {
            None
        } else if round.plan.purpose() == Purpose::Merged {
            asked
        } else if !self.is_open() {
            Some(CancelReason::Closed)
        } else if !self.is_current(&round.plan, record) {
            Some(CancelReason::Superseded)
        } else if is_distrusted(round, inspection) {
            Some(CancelReason::Distrusted)
        } else if self.hold() == Some(Verdict::Wip) {
            Some(CancelReason::Held)
        } else {
            asked
        }
    }
}
