//! What people are told of a pull request beside its statuses: which rounds, which notices and which labels.

use super::asks::Asks;
use super::pull::Decision;
use super::verdict::{counted_round, of_jobs};
use crate::config::Repository;
use crate::model::{
    Event, EventId, EventKind, GroupVerdict, Label, MergeGroup, MergeOutcome, Notice, Pull, PullState, Purpose,
    Request, Round, Sha, Snapshot, Standing, Trigger, Turn, Verdict, digest,
};

/// The comment shows the rounds of at most this many different `run` commands.
const MOST_COMMANDS_SHOWN: usize = 10;

/// Something for each round that the comment shows.
#[derive(Clone, Debug)]
pub struct Shown<T> {
    /// The round that the verdict is of, as the verdict counts it.
    pub gating: Option<T>,
    /// The latest round of each different `run` command on this head, newest first.
    pub commands: Vec<T>,
    pub after_merge: Option<T>,
    /// That of its group in GitHub's merge queue, while it runs or is red. The comment shows only a red one.
    pub group: Option<T>,
}

impl<T> Shown<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.gating.iter().chain(&self.commands).chain(&self.after_merge).chain(&self.group)
    }

    pub fn try_map<U, E>(self, mut change: impl FnMut(T) -> Result<U, E>) -> Result<Shown<U>, E> {
        Ok(Shown {
            gating: self.gating.map(&mut change).transpose()?,
            commands: self.commands.into_iter().map(&mut change).collect::<Result<_, _>>()?,
            after_merge: self.after_merge.map(&mut change).transpose()?,
            group: self.group.map(&mut change).transpose()?,
        })
    }
}

pub fn shown_rounds(pull: &Pull, standing: Option<&Standing>, rounds: &[Round]) -> Shown<Round> {
    let gating = rounds.iter().find(|round| Some(round.id) == standing.and_then(|standing| standing.round));
    let mut asked = Vec::new();
    let mut commands = Vec::new();
    for round in rounds.iter().rev().filter(|round| round.plan.head == pull.head && round.plan.target == pull.target) {
        let Trigger::Requested(Request { kind, .. }) = &round.plan.trigger else { continue };
        if kind.is_run() && !asked.contains(&kind) {
            asked.push(kind);
            commands.push(round);
        }
    }
    // Where there are too many, those that passed give way first.
    while commands.len() > MOST_COMMANDS_SHOWN {
        let has_passed = |round: &&Round| round.jobs.iter().all(|job| job.state().is_green());
        commands.remove(commands.iter().rposition(has_passed).unwrap_or(MOST_COMMANDS_SHOWN));
    }
    Shown {
        gating: gating.map(|round| counted_round(round, rounds)),
        commands: commands.into_iter().cloned().collect(),
        after_merge: rounds.iter().rfind(|round| round.plan.purpose() == Purpose::Merged).cloned(),
        group: None,
    }
}

/// A new comment that tells people of something, since an edit tells nobody. Each is posted once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Announcement {
    /// The verdict has turned.
    Verdict(Notice),
    RedAfterMerge,
    /// Its group in GitHub's merge queue has failed.
    RedGroup(GroupVerdict),
    /// With the commit, whose tree is not the one that was tested.
    UntestedMerge(Sha),
}

pub fn announcements(rules: &Repository, pull: &Pull, decision: &Decision, rounds: &[Round]) -> Vec<Announcement> {
    let Some(Standing { verdict, .. }) = decision.standing.as_ref().filter(|_| rules.notify) else { return Vec::new() };
    let still_holds = |notice: &Notice| {
        notice.head == pull.head
            && match notice.turn {
                Turn::Red => verdict.is_red(),
                Turn::Green => verdict.is_green(),
            }
    };
    let mut due = Vec::from_iter(decision.record.notice.clone().filter(still_holds).map(Announcement::Verdict));
    if rounds.iter().any(|round| round.plan.purpose() == Purpose::Merged && of_jobs(round).is_red()) {
        due.push(Announcement::RedAfterMerge);
    }
    if let (Some(MergeOutcome::NotAsTested), PullState::Merged { commit, .. }) =
        (decision.record.merge.outcome, &pull.state)
    {
        due.push(Announcement::UntestedMerge(commit.clone()));
    }
    due
}

/// A label to put on or take off. The snapshot lags behind the bot's own writes, so each is done once for its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelChange {
    Add { label: Label, key: String },
    Remove { label: Label, key: String },
}

pub fn label_changes(rules: &Repository, snapshot: &Snapshot, decision: &Decision) -> Vec<LabelChange> {
    if rules.advisory || snapshot.pull.state != PullState::Open {
        return Vec::new();
    }
    let remove = |(label, event): &(Label, EventId)| LabelChange::Remove {
        label: label.clone(),
        key: format!("unlabel {event}"),
    };
    let mut changes = Vec::from_iter(decision.spent_labels.iter().map(remove));
    let Some(standing) = decision.standing.as_ref().filter(|_| snapshot.activity.flood.is_none()) else {
        return changes;
    };
    let stale = &rules.labels.stale;
    let is_stale = matches!(standing.verdict, Verdict::Stale(_));
    if is_stale != snapshot.pull.has(stale) {
        let is_its =
            |event: &&Event| matches!(&event.kind, EventKind::Labeled(it) | EventKind::Unlabeled(it) if it == stale);
        let last_event = snapshot.activity.events.iter().rfind(is_its).map(|event| event.id);
        let key = format!("stale {}", digest(&(is_stale, standing.round, last_event)));
        let label = stale.clone();
        changes.push(if is_stale { LabelChange::Add { label, key } } else { LabelChange::Remove { label, key } });
    }
    changes
}

/// What a pull request asks of its branch until its next report: its new place in the queue, and of what it `asked`
/// before only that which is for the round that still gives its verdict, or its merge group's.
pub fn asks_meanwhile(decision: &Decision, group: Option<&MergeGroup>, asked: Option<&Asks>) -> Asks {
    let own = decision.standing.as_ref().and_then(|standing| standing.round);
    let current = [own, group.and_then(|group| group.standing.round)];
    let Asks { mut controls, recheck, mut complaints, .. } = asked.cloned().unwrap_or_default();
    controls.retain(|ask| current.contains(&Some(ask.failed_round)));
    let recheck = recheck.filter(|ask| current.contains(&Some(ask.failed_round)));
    complaints.retain(|ask| current.contains(&Some(ask.complaint.round)));
    Asks { queue: decision.queue_entry.clone(), controls, recheck, complaints }
}
