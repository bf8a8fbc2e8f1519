//! The life of a pull request: from all that is known of it to what is to be done next.

use std::collections::BTreeSet;

use super::asks::QueueEntry;
use super::inspection::inspect;
use super::job_file::{Currency, currency};
use super::reading::{is_trusted, is_watched, last_labelling};
use super::record::Record;
use super::round::is_stuck;
use super::selection::retries_used;
use super::situation::{Situation, is_fresh};
use super::start::Start;
use super::statuses::holding_twins;
use super::trust::is_trust_current;
use super::{awaiting_blame, intake, merge, overrides, review, verdict};
use crate::model::{
    CancelReason, EventId, Handover, JobName, Label, MergeState, Notice, Origin, Purpose, Request, RequestKind, Round,
    RoundId, RoundJob, Sha, StaleReason, Standing, StatusState, Timestamp, Trigger, Turn, Verdict,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub record: Record,
    /// Absent for a pull request that gets no writes.
    pub standing: Option<Standing>,
    /// In order: the cancels, and then at most one that takes time.
    pub effects: Vec<Effect>,
    /// What it tells its branch's merge queue.
    pub queue_entry: Option<QueueEntry>,
    /// The labels to take off, each with the event that put it on.
    pub spent_labels: Vec<(Label, EventId)>,
    /// When time alone will change the decision.
    pub wake_at: Option<Timestamp>,
    /// Whether any move of the target can change it.
    pub watches_target: bool,
    /// The digest of the target's job file, if another file there can change it.
    pub watched_job_file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Read GitHub and decide again. It comes alone, and the rest of its decision is void.
    Read,
    Cancel(RoundId, CancelReason),
    Start(Start),
    /// Compare a green round with the job definitions at this tip of the target.
    CheckJobs(RoundId, Sha),
    /// Compare the merged commit with what was tested, and run the post-merge jobs on it.
    FollowMerge(Sha),
    /// Have GitHub put the pull request into its merge queue, once that shows the statuses.
    Enqueue(Handover),
}

/// Decides all that is to be done about a pull request. It goes by state and never by why it was asked, so asking
/// twice does no harm, and neither does a crash between any two effects.
///
/// It guarantees that:
/// - a round starts only through `Start::ask`, for an open, inspected head that nothing holds;
/// - the verdict is green only if every gating job of the current head, target and `Depends-On` has a fresh pass
///   or an override, and no job that the target is known to require lacks one;
/// - nothing starts or turns green on a stored reading: the decision is then to read again;
/// - so it is while a round runs on trust that was found under other settings;
/// - each request is taken in once, and waits in the record until `note_start` uses it up;
/// - the pull request is `Ready` to merge only if the pass is of the target's tip, under the present definitions
///   and labels, and nothing else is to be done.
pub fn decide(situation: &Situation, record: &Record) -> Decision {
    let Situation { rules, snapshot, rounds, .. } = *situation;
    let mut record = record.clone();
    record.was_seen_open |= situation.is_open();
    let asked_by = intake::take_in(situation, &mut record);
    merge::hear_from_branch(situation, &mut record);
    let inspection = inspect(snapshot, &record);
    if let Some(head) = &mut record.inspection.head {
        head.was_cleared |= inspection.is_cleared();
    }
    let reason_to_cancel = |round: &Round| situation.reason_to_cancel(round, &record, &inspection, asked_by.as_ref());
    let cancels = rounds.iter().filter_map(|round| Some(Effect::Cancel(round.id, reason_to_cancel(round)?))).collect();
    let mut round = situation.current_round(&record).map(|round| Round {
        cancelled: round.cancelled.clone().or_else(|| reason_to_cancel(round)),
        ..verdict::counted_round(round, rounds)
    });
    let overridden = round.as_mut().map(|round| overrides::set_aside(round, &record.overrides)).unwrap_or_default();
    let standing = Standing {
        verdict: round.as_ref().map_or(Verdict::Starting, |round| overrides::verdict_without(round, &overridden)),
        overrides: record.overrides.clone(),
        inspection,
        review: review::count(snapshot, &record, rules.approvals),
        merge: MergeState::ByHand,
        round: round.as_ref().map(|round| round.id),
        tally: round.as_ref().map(verdict::required_tally).unwrap_or_default(),
        retry_at: None,
        retest_waits: false,
        missing_jobs: Vec::new(),
        twins: Vec::new(),
        is_parked: false,
        is_tried: round.as_ref().is_some_and(|round| round.plan.is_tried()),
        retests_are_spent: intake::are_retests_spent(&record)
            && is_trusted(snapshot, snapshot.pull.author.as_ref()) == Some(false),
    };
    let mut life = Life {
        situation,
        round,
        overridden,
        record,
        standing,
        currency: Currency::default(),
        action: None,
        queue_entry: None,
        wake_at: None,
    };
    if life.tree_in_passed_batch().is_some() {
        life.record.testing.stale = None;
    } else {
        life.age();
        life.compare_with_present();
    }
    life.start_if_due();
    life.refuse_flood();
    life.name_twins();
    if rules.github_merge_queue {
        life.queue_on_github();
    } else {
        life.queue_for_merge();
    }
    life.hold_unchecked_green();
    life.announce();
    life.into_decision(cancels)
}

/// A decision in the making.
pub(super) struct Life<'a> {
    pub situation: &'a Situation<'a>,
    /// The current round, as its verdict counts it: without the `overridden` jobs.
    pub round: Option<Round>,
    overridden: BTreeSet<JobName>,
    pub record: Record,
    pub standing: Standing,
    pub currency: Currency,
    /// The one effect that takes time.
    pub action: Option<Effect>,
    pub queue_entry: Option<QueueEntry>,
    pub wake_at: Option<Timestamp>,
}

impl Life<'_> {
    /// Turns a pass stale, and keeps it so.
    fn age(&mut self) {
        let Situation { rules, now, .. } = *self.situation;
        let Some(round) = self.round.as_ref().filter(|_| self.standing.verdict.is_green()) else { return };
        let stale_at = verdict::goes_stale_at(round, rules);
        let reason = match self.record.testing.stale {
            Some((id, reason)) if id == round.id => reason,
            _ if !self.situation.is_open() => return,
            _ if stale_at.is_some_and(|at| at <= now) => StaleReason::Age,
            _ if rules.stale_on_target_change && self.situation.target_has_left(&round.plan.tip) => {
                StaleReason::TargetMoved
            }
            _ => {
                self.wake_at = stale_at;
                return;
            }
        };
        self.record.testing.stale = Some((round.id, reason));
        self.standing.verdict = Verdict::Stale(reason);
    }

    /// A pass is stale for as long as it lacks a job or has other labels. Undoing the change makes it good again.
    fn compare_with_present(&mut self) {
        let is_green = self.standing.verdict.is_green() && self.situation.is_open();
        let Some(round) = self.round.as_ref().filter(|_| is_green) else { return };
        self.currency = currency(self.situation, &self.record, round);
        self.currency.missing_jobs.retain(|job| !self.overridden.contains(job));
        self.action = self.currency.unchecked_at.clone().map(|tip| Effect::CheckJobs(round.id, tip));
        if !self.currency.missing_jobs.is_empty() {
            self.standing.verdict = Verdict::Stale(StaleReason::NewJob);
            self.standing.missing_jobs.clone_from(&self.currency.missing_jobs);
        } else if self.currency.has_other_labels {
            self.standing.verdict = Verdict::Stale(StaleReason::Labels);
        }
    }

    /// A green that shows already outlasts a move of the target, but none is given before the definitions are known.
    fn hold_unchecked_green(&mut self) {
        let is_shown = self.standing.round.is_some_and(|round| self.situation.was_green(round));
        if self.currency.unchecked_at.is_some() && self.standing.verdict.is_green() && !is_shown {
            self.standing.verdict = self.starting();
        }
    }

    fn starting(&self) -> Verdict {
        self.record.testing.start_error.clone().map_or(Verdict::Starting, Verdict::Troubled)
    }

    fn start_if_due(&mut self) {
        if !self.situation.is_open() {
            self.action = merge::merge_to_follow(self.situation, &self.record).cloned().map(Effect::FollowMerge);
            // A label is still there when the pull request is reopened, and so is its request.
            self.record.requests.waiting.retain(Request::is_by_label);
            return;
        }
        let retest = intake::merged_retest(&self.record);
        // A retest waits for the gating jobs, and optional ones give way to it. Another job file waits for nothing.
        let has_other_jobs = self.record.requests.waiting.iter().any(|it| matches!(it.kind, RequestKind::TryJobs(_)))
            && self.round.as_ref().is_some_and(|round| round.plan.has_untried_changes());
        let is_busy = self.round.as_ref().is_some_and(verdict::is_under_way) && !has_other_jobs;
        self.standing.retest_waits = is_busy && retest.is_some();
        self.standing.is_parked = self.standing.verdict.is_red() && self.may_start(Trigger::Retry).is_err();
        let due = match retest {
            Some(request) if !is_busy => Some(Trigger::Requested(request)),
            _ => self.automatic_trigger(),
        };
        if let Some(trigger) = due {
            self.start(trigger);
        }
        let run = self.record.requests.waiting.iter().find(|request| request.kind.is_run());
        if let (None, Some(run)) = (&self.action, run) {
            self.action = self.may_start(Trigger::Requested(run.clone())).ok().map(Effect::Start);
        }
    }

    fn automatic_trigger(&mut self) -> Option<Trigger> {
        let situation = self.situation;
        let Some(round) = &self.round else { return Some(Trigger::First) };
        let is_mended =
            situation.recheck.is_some_and(|ask| ask.failed_round == round.id && situation.branch.mends(ask));
        match &self.standing.verdict {
            Verdict::Cancelled(CancelReason::Asked(_)) => None,
            Verdict::Cancelled(_) => Some(Trigger::Resumed),
            // A new round would throw away the jobs that still run.
            _ if verdict::is_under_way(round) => None,
            // What follows is optional: where it cannot start, the verdict stands.
            _ if self.may_start(Trigger::Retry).is_err() => None,
            verdict if verdict.is_obstructed() => {
                let tried = self.record.testing.obstructed_at.as_ref().unwrap_or(&round.plan.tip);
                (situation.snapshot.tip.is_some() && situation.target_has_left(tried)).then_some(Trigger::TargetMoved)
            }
            Verdict::Blocked => {
                verdict::is_unblocked(situation.current_round(&self.record)?, round).then_some(Trigger::Unblocked)
            }
            Verdict::Failed if is_mended => Some(Trigger::TargetMended),
            Verdict::Failed | Verdict::Errored => {
                let due = verdict::retry_at(round, retries_used(situation.rounds, &round.plan.head))?;
                let due = awaiting_blame::retry_at(round, situation.diagnosis, due)?;
                if due <= situation.now {
                    return Some(Trigger::Retry);
                }
                self.wake_at = Some(due);
                self.standing.retry_at = Some(due);
                None
            }
            _ => None,
        }
    }

    pub(super) fn may_start(&self, trigger: Trigger) -> Result<Start, Verdict> {
        Start::ask(self.situation, &self.record, &self.standing.inspection, trigger)
    }

    pub(super) fn start(&mut self, trigger: Trigger) {
        let is_recheck = trigger == Trigger::TargetMoved;
        let verdict = &self.standing.verdict;
        let has_no_result = verdict.state() == StatusState::Pending && !matches!(verdict, Verdict::Stale(_));
        match self.may_start(trigger) {
            Ok(start) => {
                self.action = Some(Effect::Start(start));
                // Most moves of the target leave a conflict as it was, so it shows until a round replaces it.
                if !is_recheck {
                    self.standing.verdict = self.starting();
                }
            }
            Err(reason) if has_no_result => self.standing.verdict = reason,
            Err(_) => {}
        }
    }

    /// What was not read may have asked for anything, so no verdict stands. Jobs that run are left to end.
    fn refuse_flood(&mut self) {
        if let Some(flood) = self.situation.snapshot.activity.flood.filter(|_| self.situation.is_open()) {
            self.standing.verdict = Verdict::Flooded(flood);
        }
    }

    fn name_twins(&mut self) {
        let Situation { rules, snapshot, twins, .. } = *self.situation;
        if self.situation.is_open() && !rules.advisory {
            self.standing.twins = holding_twins(rules, &self.standing, &snapshot.pull.target, twins);
        }
    }

    /// A head is announced red once, with its blame, and any head green only after a red.
    fn announce(&mut self) {
        let head = &self.situation.snapshot.pull.head;
        let red = self.record.notice.as_ref().filter(|notice| notice.turn == Turn::Red);
        let turn = match red {
            _ if !self.situation.is_open() => return,
            Some(_) if self.standing.verdict.is_green() => Turn::Green,
            Some(notice) if notice.head == *head => return,
            _ if self.standing.verdict.is_red() => Turn::Red,
            _ => return,
        };
        let round = self.round.as_ref().filter(|_| turn == Turn::Red);
        let due = round.and_then(|round| awaiting_blame::notice_at(round, self.situation.diagnosis));
        if let Some(due) = due.filter(|due| *due > self.situation.now) {
            self.wake_at = self.wake_at.into_iter().chain([due]).min();
            return;
        }
        let number = self.record.notice.as_ref().map_or(1, |notice| notice.number + 1);
        self.record.notice = Some(Notice { number, head: head.clone(), turn });
    }

    /// The retest label stays on while its round runs, but not for an optional job that is stuck, nor an overridden one.
    fn spent_labels(&self) -> Vec<(Label, EventId)> {
        let Situation { rules, snapshot, rounds, .. } = self.situation;
        let awaits_round = self.record.requests.waiting.iter().any(Request::is_by_label);
        let moves = |job: &RoundJob| job.latest().is_some() && !job.state().has_ended() && !is_stuck(job);
        let is_testing = |round: &Round| {
            let is_under_way = !round.jobs.iter().any(is_stuck) || round.jobs.iter().any(moves);
            round.plan.purpose() == Purpose::PullRequest
                && round.is_live()
                && (is_under_way || verdict::verdict_at(round).is_none())
        };
        let is_over = self.standing.verdict == Verdict::Overridden || !rounds.iter().any(is_testing);
        let retest = (!awaits_round && is_over).then_some(&rules.labels.retest);
        let present = retest.into_iter().chain([&rules.labels.inspected]).filter(|label| snapshot.pull.has(label));
        present
            .filter_map(|label| Some((label.clone(), last_labelling(&snapshot.activity, label)?.id)))
            .filter(|(_, event)| self.record.requests.consumed.contains(&Origin::Label(*event)))
            .collect()
    }

    fn needs_reading(&self) -> bool {
        let turns_green = self.standing.verdict.is_green()
            && self.standing.round.is_some_and(|round| !self.situation.was_green(round));
        let acts = matches!(self.action, Some(Effect::Start(_) | Effect::FollowMerge(_) | Effect::Enqueue(_)));
        let Situation { rules, snapshot, rounds, .. } = *self.situation;
        let runs_on_old_trust = rounds.iter().any(Round::is_live) && !is_trust_current(rules, snapshot);
        (turns_green || acts || runs_on_old_trust) && !is_fresh(self.situation.read_at, self.situation.now)
    }

    fn into_decision(self, mut effects: Vec<Effect>) -> Decision {
        let Situation { rules, snapshot, rounds, .. } = self.situation;
        let replaces = matches!(&self.action, Some(Effect::Start(start)) if start.gates());
        let replaced = self.round.as_ref().filter(|round| replaces && round.is_live());
        effects.extend(replaced.map(|round| Effect::Cancel(round.id, CancelReason::Superseded)));
        effects.extend(self.action.clone());
        let verdict = &self.standing.verdict;
        let watches_target = verdict.is_obstructed()
            || matches!(verdict, Verdict::Troubled(_))
            || self.queue_entry.is_some()
            || rules.stale_on_target_change && verdict.is_green();
        let is_silent = rounds.is_empty() && (snapshot.pull.draft || !is_watched(rules, &snapshot.pull.target));
        Decision {
            effects: if self.needs_reading() { vec![Effect::Read] } else { effects },
            spent_labels: if is_silent { Vec::new() } else { self.spent_labels() },
            watches_target: watches_target && self.situation.is_open(),
            standing: (!is_silent).then_some(self.standing),
            record: self.record,
            queue_entry: self.queue_entry,
            wake_at: self.wake_at,
            watched_job_file: self.currency.file,
        }
    }
}
