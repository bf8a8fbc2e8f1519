//! The states of interest that a history has been through. The histories must reach them all.

use std::collections::BTreeSet;

use crate::engine::PullRow;
use crate::model::{
    Admission, Answer, AsideReason, AttemptState, Blame, BlamedCause, CancelReason, Diagnosis, GroupVerdict,
    Inspection, LabelRefusal, MergeGroup, MergeOutcome, MergeState, Origin, Purpose, QueuePlace, Refusal, Round,
    RoundJob, StaleReason, Standing, Subject, Trace, Trigger, Verdict,
};

type Sign<T> = (&'static str, fn(&T) -> bool);

const OF_ROWS: &[Sign<PullRow>] = &[
    ("a label after a force-push", |it| it.record.label_refusal() == Some(LabelRefusal::ForcePushed)),
    ("a label too soon", |it| it.record.label_refusal() == Some(LabelRefusal::TooSoon)),
    ("a label before a retarget", |it| it.record.label_refusal() == Some(LabelRefusal::Retargeted)),
    ("an edited command", |it| it.record.replies().iter().any(|it| it.answer == Answer::Refused(Refusal::Edited))),
    ("a merge that was not as tested", |it| it.record.merge_outcome() == Some(MergeOutcome::NotAsTested)),
];

const OF_STANDINGS: &[Sign<Standing>] = &[
    ("trust in doubt", |it| it.inspection == Inspection::Unknown),
    ("a retest that waits", |it| it.retest_waits),
    ("a shared head that holds a status", |it| !it.twins.is_empty()),
    ("a wait in the queue", |it| matches!(it.merge, MergeState::Queued { ahead: 1.., .. })),
    ("thrown out of GitHub's queue", |it| matches!(it.merge, MergeState::GitHubQueue(QueuePlace::Dropped(_)))),
    ("a refused merge", |it| matches!(it.merge, MergeState::Refused(_))),
    ("aside: cannot start", |it| matches!(it.merge, MergeState::Aside(AsideReason::CannotStart(_)))),
    ("aside: a stuck retest", |it| it.merge == MergeState::Aside(AsideReason::RetestStuck)),
    ("aside: statuses not shown", |it| it.merge == MergeState::Aside(AsideReason::StatusesNotShown)),
    ("aside: another check", |it| matches!(it.merge, MergeState::Aside(AsideReason::AwaitsCheck(_)))),
    ("a pass", |it| it.verdict == Verdict::Passed),
    ("an override", |it| it.verdict == Verdict::Overridden),
    ("a merge by an override", |it| it.verdict == Verdict::Overridden && matches!(it.merge, MergeState::Merged(_))),
    ("red before the end", |it| it.verdict == Verdict::Failed && it.tally.unfinished() > 0),
    ("a spared job", |it| it.verdict == Verdict::Failed && it.tally.cancelled > 0),
    ("nothing to test", |it| it.verdict == Verdict::NothingToTest),
    ("a conflict", |it| it.verdict == Verdict::Conflict),
    ("a broken job file on the target", |it| it.verdict == Verdict::BadJobFile),
    ("a broken job file in the change", |it| it.verdict == Verdict::BadJobChange),
    ("an unusable tree", |it| it.verdict == Verdict::Unusable),
    ("an error", |it| it.verdict == Verdict::Errored),
    ("a job without its secrets", |it| it.verdict == Verdict::Blocked),
    ("an outsider out of retests", |it| it.retests_are_spent),
    ("a head out of rounds", |it| it.verdict == Verdict::Exhausted),
    ("an old pass", |it| it.verdict == Verdict::Stale(StaleReason::Age)),
    ("a pass on an old tip", |it| it.verdict == Verdict::Stale(StaleReason::TargetMoved)),
    ("a new required job", |it| it.verdict == Verdict::Stale(StaleReason::NewJob)),
    ("a pass under other labels", |it| it.verdict == Verdict::Stale(StaleReason::Labels)),
];

fn is_granted_by(round: &Round, is_it: fn(&Origin) -> bool) -> bool {
    matches!(&round.plan.admission, Admission::Inspected(grants) if grants.iter().any(|grant| is_it(&grant.origin)))
}

fn keeps_a_result(round: &Round) -> bool {
    round.jobs.iter().filter_map(RoundJob::latest).any(|attempt| attempt.round != round.id)
}

fn keeps(round: &Round, job: &str) -> bool {
    round.job(&job.into()).is_some_and(|job| job.state() == AttemptState::Passed)
}

const OF_ROUNDS: &[Sign<Round>] = &[
    ("a grant by label", |it| is_granted_by(it, |origin| matches!(origin, Origin::Label(_)))),
    ("a grant in a review", |it| is_granted_by(it, |origin| matches!(origin, Origin::Review(_)))),
    ("a button", |it| it.plan.trigger.request().is_some_and(|it| matches!(it.origin, Origin::Button(_)))),
    ("a run command", |it| it.plan.purpose() == Purpose::Command),
    ("a timed retry", |it| it.plan.trigger == Trigger::Retry),
    ("a resumed round", |it| it.plan.trigger == Trigger::Resumed),
    ("a mended target", |it| it.plan.trigger == Trigger::TargetMended),
    ("a retest for the queue", |it| it.plan.trigger == Trigger::MergeQueue),
    ("a batch", |it| matches!(it.plan.subject, Subject::Batch(_))),
    ("a bad entry of a batch", |it| matches!(it.plan.trigger, Trigger::Batch(_))),
    ("a round with Depends-On", |it| !it.plan.upstream.is_empty()),
    ("a tried job file", |it| it.plan.is_tried()),
    ("a kept result", keeps_a_result),
    ("a pass kept from another head", |it| it.plan.trigger == Trigger::First && keeps_a_result(it)),
    ("a pass kept over documents", |it| it.plan.trigger == Trigger::MergeQueue && keeps(it, "app")),
    ("a shared pass", |it| it.plan.trigger == Trigger::MergeQueue && keeps(it, "kit")),
    ("a round after a merge", |it| it.plan.purpose() == Purpose::Merged),
    ("a scheduled round", |it| it.plan.purpose() == Purpose::Schedule),
];

const OF_CANCELS: &[Sign<CancelReason>] = &[
    ("a round that loses its trust", |it| *it == CancelReason::Distrusted),
    ("a superseded round", |it| *it == CancelReason::Superseded),
    ("a cancel command", |it| matches!(it, CancelReason::Asked(_))),
    ("an overdue round", |it| *it == CancelReason::Overdue),
];

const OF_TRACES: &[Sign<Trace>] = &[
    ("a culprit on the target", |it| it.culprit().is_some_and(|culprit| culprit.dependency.is_none())),
    ("a culprit in the library", |it| it.culprit().is_some_and(|culprit| culprit.dependency.is_some())),
];

const OF_GROUPS: &[Sign<MergeGroup>] = &[
    ("a group that waits for a member", |it| matches!(it.standing.verdict, GroupVerdict::Awaits(_))),
    ("a green group of several", |it| {
        it.entries().len() > 1 && matches!(it.standing.verdict, GroupVerdict::Tested(Verdict::Passed, _))
    }),
    ("a red group", |it| it.standing.verdict.is_red()),
];

/// The kinds of blame, and what is noted by name where it happens.
const OTHERS: [&str; 11] = [
    "an automatic enqueuing",
    "an excuse",
    "a change by the counts",
    "change",
    "target",
    "dependency",
    "flaky",
    "infrastructure",
    "unknown",
    "an automatic merge",
    "a red schedule",
];

#[derive(Default)]
pub struct Coverage {
    pub reached: BTreeSet<&'static str>,
}

impl Coverage {
    pub fn all() -> Vec<&'static str> {
        fn names<T>(signs: &[Sign<T>]) -> Vec<&'static str> {
            signs.iter().map(|(name, _)| *name).collect()
        }
        [
            names(OF_ROWS),
            names(OF_STANDINGS),
            names(OF_ROUNDS),
            names(OF_CANCELS),
            names(OF_GROUPS),
            names(OF_TRACES),
            OTHERS.to_vec(),
        ]
        .concat()
    }

    fn look<T>(&mut self, signs: &[Sign<T>], at: &T) {
        self.reached.extend(signs.iter().filter(|(_, shows)| shows(at)).map(|(name, _)| *name));
    }

    pub fn note(&mut self, name: &'static str) {
        self.reached.insert(name);
    }

    pub fn note_decision(&mut self, row: &PullRow) {
        self.look(OF_ROWS, row);
        row.standing.iter().for_each(|standing| self.look(OF_STANDINGS, standing));
    }

    pub fn note_round(&mut self, round: &Round) {
        self.look(OF_ROUNDS, round);
    }

    pub fn note_group(&mut self, group: &MergeGroup) {
        self.look(OF_GROUPS, group);
    }

    pub fn note_cancel(&mut self, reason: &CancelReason) {
        self.look(OF_CANCELS, reason);
    }

    pub fn note_trace(&mut self, trace: &Trace) {
        self.look(OF_TRACES, trace);
    }

    pub fn note_blame(&mut self, diagnosis: &Diagnosis) {
        self.reached.extend(diagnosis.causes.iter().map(|cause| cause.blame.kind()));
        self.reached.extend(diagnosis.excused.first().map(|_| "an excuse"));
        let is_counted = |cause: &&BlamedCause| cause.reruns.is_some() && matches!(cause.blame, Blame::Change { .. });
        self.reached.extend(diagnosis.causes.iter().find(is_counted).map(|_| "a change by the counts"));
    }
}
