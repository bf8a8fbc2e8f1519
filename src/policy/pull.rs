//! The life of a pull request: from all that is known of it to the one thing to do next.

use super::inspection::{inspect, last_labelling};
use super::selection::retries_used;
use super::{Situation, Start, intake, is_watched, merge, review, verdict};
use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub record: Record,
    pub cancel: Vec<(RoundId, CancelReason)>,
    /// To be taken only on a snapshot that has just been read.
    pub action: Option<Action>,
    /// Absent for a pull request that gets no writes.
    pub standing: Option<Standing>,
    /// The labels to take off, each with the event that put it on.
    pub spent_labels: Vec<(Label, EventId)>,
    /// When time alone will change the decision.
    pub wake_at: Option<Timestamp>,
    /// Whether a move of the target can change it.
    pub watches_target: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Start(Start),
    Merge {
        bid: MergeBid,
        tree: Sha,
    },
    /// Compare the merged commit with what was tested, and run the post-merge jobs on it.
    FollowMerge(Sha),
}

pub fn decide(situation: &Situation, record: &Record) -> Decision {
    let Situation { rules, snapshot, rounds, .. } = *situation;
    let mut record = record.clone();
    record.was_seen_open |= snapshot.pull.state == PullState::Open;
    let asked_by = intake::take_in(situation, &mut record);
    let inspection = inspect(snapshot, &record);
    if let Some(head) = &mut record.head {
        head.was_cleared |= inspection.is_cleared();
    }
    let reason = |round: &Round| Some((round.id, situation.reason_to_cancel(round, &inspection, asked_by.as_ref())?));
    let cancel: Vec<_> = rounds.iter().filter_map(reason).collect();
    let mut round = situation.current_round().map(|round| verdict::counted_round(round, rounds));
    if let Some(round) = &mut round {
        let reason = cancel.iter().find(|(id, _)| *id == round.id).map(|(_, reason)| reason.clone());
        round.cancelled = round.cancelled.take().or(reason);
    }
    let standing = Standing {
        verdict: round.as_ref().map_or(Verdict::Starting, verdict::of_jobs),
        inspection,
        review: review::count(snapshot, &record, rules.approvals),
        merge: MergeState::ByHand,
        round: round.as_ref().map(|round| round.id),
        tally: Tally::of(round.iter().flat_map(|round| &round.jobs).filter(|job| job.card.required)),
        retry_at: None,
        retest_waits: false,
        missing_jobs: Vec::new(),
        twins: Vec::new(),
        is_parked: false,
    };
    let mut life = Life { situation, round, record, standing, action: None, wake_at: None };
    life.age();
    life.start_if_due();
    life.queue_for_merge();
    life.announce();
    life.into_decision(cancel)
}

/// A decision in the making.
struct Life<'a> {
    situation: &'a Situation<'a>,
    round: Option<Round>,
    record: Record,
    standing: Standing,
    action: Option<Action>,
    wake_at: Option<Timestamp>,
}

impl Life<'_> {
    fn is_open(&self) -> bool {
        self.situation.snapshot.pull.state == PullState::Open
    }

    /// Turns a pass stale, and keeps it so.
    fn age(&mut self) {
        let Situation { rules, now, .. } = *self.situation;
        let Some(round) = self.round.as_ref().filter(|_| self.standing.verdict.is_green()) else { return };
        let stale_at = verdict::goes_stale_at(round, rules);
        let reason = match self.record.stale {
            Some((id, reason)) if id == round.id => reason,
            _ if !self.is_open() => return,
            _ if stale_at.is_some_and(|at| at <= now) => StaleReason::Age,
            _ if rules.stale_on_target_change && self.situation.target_has_left(&round.plan.tip) => {
                StaleReason::TargetMoved
            }
            _ => {
                self.wake_at = stale_at;
                return;
            }
        };
        self.record.stale = Some((round.id, reason));
        self.standing.verdict = Verdict::Stale(reason);
    }

    fn start_if_due(&mut self) {
        let situation = self.situation;
        if let PullState::Merged { commit, at } = &situation.snapshot.pull.state {
            let is_news = *at > situation.watched_since || self.record.was_seen_open;
            let is_due = is_news
                && self.record.aftermath.is_none()
                && is_watched(situation.rules, &situation.snapshot.pull.target);
            self.action = is_due.then(|| Action::FollowMerge(commit.clone()));
        }
        if !self.is_open() {
            // A label is still there when the pull request is reopened, and so is its request.
            self.record.requests.retain(Request::is_by_label);
            return;
        }
        let retest = self.retest();
        // A retest waits for the required jobs. Optional ones give way to it.
        let is_busy = self.standing.verdict == Verdict::Running;
        self.standing.retest_waits = is_busy && retest.is_some();
        let due = match retest {
            Some(request) if !is_busy => Some(Trigger::Requested(request)),
            _ => self.automatic_trigger(),
        };
        if let Some(trigger) = due {
            self.start(trigger);
        }
        let run = self.record.requests.iter().find(|request| request.kind.is_run());
        if let (None, Some(run)) = (&self.action, run) {
            self.action = self.leave(Trigger::Requested(run.clone())).ok().map(Action::Start);
        }
    }

    /// All waiting retests are served by one round, which reruns what any of them asks for.
    fn retest(&self) -> Option<Request> {
        let retests = self.record.requests.iter().filter(|request| !request.kind.is_run());
        retests.cloned().reduce(|first, second| {
            let kind = match (first.kind, second.kind) {
                (RequestKind::RetestMatching(a), RequestKind::RetestMatching(b)) => {
                    RequestKind::RetestMatching(format!("{{{a},{b}}}"))
                }
                (RequestKind::Retest, RequestKind::Retest) => RequestKind::Retest,
                _ => RequestKind::RetestAll,
            };
            Request { kind, ..second }
        })
    }

    fn automatic_trigger(&mut self) -> Option<Trigger> {
        let situation = self.situation;
        let Some(round) = &self.round else { return Some(Trigger::First) };
        match &self.standing.verdict {
            Verdict::Cancelled(CancelReason::Asked(_)) => None,
            Verdict::Cancelled(_) => Some(Trigger::Resumed),
            // What follows is optional: where it cannot start, the red verdict stands.
            _ if self.leave(Trigger::Retry).is_err() => None,
            Verdict::Conflict | Verdict::BadJobFile => {
                let tried = self.record.obstructed_at.as_ref().unwrap_or(&round.plan.tip);
                (situation.snapshot.tip.is_some() && situation.target_has_left(tried)).then_some(Trigger::TargetMoved)
            }
            Verdict::Failed if situation.is_mended => Some(Trigger::TargetMended),
            Verdict::Failed | Verdict::Errored => {
                let due = verdict::retries(round, retries_used(situation.rounds, &round.plan.head))
                    .map(|(_, at)| at)
                    .min()?;
                if due > situation.now {
                    (self.wake_at, self.standing.retry_at) = (Some(due), Some(due));
                }
                (due <= situation.now).then_some(Trigger::Retry)
            }
            _ => None,
        }
    }

    fn leave(&self, trigger: Trigger) -> Result<Start, Verdict> {
        Start::ask(self.situation, &self.standing.inspection, trigger)
    }

    fn start(&mut self, trigger: Trigger) {
        let is_recheck = trigger == Trigger::TargetMoved;
        match self.leave(trigger) {
            Ok(start) => {
                self.action = Some(Action::Start(start));
                // Most moves of the target leave a conflict as it was, so it shows until a round replaces it.
                if !is_recheck {
                    self.standing.verdict = self.record.trouble.clone().map_or(Verdict::Starting, Verdict::Troubled);
                }
            }
            Err(reason) if self.standing.verdict.state() == StatusState::Pending && self.record.stale.is_none() => {
                self.standing.verdict = reason;
            }
            Err(reason) if self.round.is_none() => self.standing.verdict = reason,
            Err(_) => {}
        }
    }

    fn queue_for_merge(&mut self) {
        let situation = self.situation;
        let joined = self.record.queued_at.take().unwrap_or(situation.now);
        let (bid, round) = match (merge::bid(situation, &self.record, &self.standing), &self.round) {
            (Ok(bid), Some(round)) => (bid, round),
            (bid, _) => return self.standing.merge = bid.err().unwrap_or(MergeState::Asked),
        };
        let is_outdated =
            situation.target_has_left(&round.plan.tip) || matches!(self.standing.verdict, Verdict::Stale(_));
        let is_running = self.standing.verdict == Verdict::Running;
        if is_outdated && !is_running && !situation.has_automatic_rounds_left() {
            return self.standing.merge = MergeState::Barred(MergeBar::Exhausted);
        }
        let ahead = situation.queue.iter().filter(|other| **other < (joined, situation.snapshot.pull.number)).count();
        self.record.queued_at = Some(joined);
        self.standing.merge = MergeState::Queued { ahead };
        if ahead > 0 || is_running || self.action.is_some() {
            return;
        }
        match round.plan.code() {
            Some(code) if !is_outdated => self.action = Some(Action::Merge { bid, tree: code.sources.tree.clone() }),
            _ => self.start(Trigger::MergeQueue),
        }
    }

    /// A head is announced red once, and any head green only after a red.
    fn announce(&mut self) {
        let head = &self.situation.snapshot.pull.head;
        let red = self.record.notice.as_ref().filter(|notice| notice.turn == Turn::Red);
        let turn = match red {
            _ if !self.is_open() => return,
            Some(_) if self.standing.verdict.is_green() => Turn::Green,
            Some(notice) if notice.head == *head => return,
            _ if self.standing.verdict.is_red() => Turn::Red,
            _ => return,
        };
        let number = self.record.notice.as_ref().map_or(1, |notice| notice.number + 1);
        self.record.notice = Some(Notice { number, head: head.clone(), turn });
    }

    fn spent_labels(&self) -> Vec<(Label, EventId)> {
        let Situation { rules, snapshot, rounds, .. } = self.situation;
        let awaits_round = self.record.requests.iter().any(Request::is_by_label);
        let is_testing = rounds.iter().any(|round| round.plan.purpose() == Purpose::PullRequest && round.is_live());
        let retest = (!awaits_round && !is_testing).then_some(&rules.labels.retest);
        let present = retest.into_iter().chain([&rules.labels.inspected]).filter(|label| snapshot.pull.has(label));
        present
            .filter_map(|label| Some((label.clone(), last_labelling(&snapshot.activity, label)?.id)))
            .filter(|(_, event)| self.record.consumed.contains(&Origin::Label(*event)))
            .collect()
    }

    fn into_decision(self, mut cancel: Vec<(RoundId, CancelReason)>) -> Decision {
        let Situation { rules, snapshot, rounds, .. } = self.situation;
        let replaces = matches!(&self.action, Some(Action::Start(start)) if start.gates());
        let replaced = self.round.as_ref().filter(|round| replaces && round.is_live());
        cancel.extend(replaced.map(|round| (round.id, CancelReason::Superseded)));
        let watches_target = self.is_open()
            && match self.standing.verdict {
                Verdict::Conflict | Verdict::BadJobFile | Verdict::Failed | Verdict::Troubled(_) => true,
                ref verdict => self.record.queued_at.is_some() || rules.stale_on_target_change && verdict.is_green(),
            };
        let is_silent = rounds.is_empty() && (snapshot.pull.draft || !is_watched(rules, &snapshot.pull.target));
        Decision {
            spent_labels: if is_silent { Vec::new() } else { self.spent_labels() },
            standing: (!is_silent).then_some(self.standing),
            record: self.record,
            action: self.action,
            wake_at: self.wake_at,
            cancel,
            watches_target,
        }
    }
}
