//! Pre-test inspection: whose code may run.

use std::collections::BTreeSet;
use std::time::Duration;

use super::reading::{is_trusted, open_upstream};
use super::record::{FirstSighting, HeadSighting, Record};
use super::situation::Situation;
use crate::model::{
    Admission, Event, EventKind, Grant, Inspection, LabelRefusal, Pull, RepoId, Request, Sha, Snapshot, Timestamp,
    between,
};

/// A pull request that has been idle for this long may go unread for a while.
const IDLE: Duration = Duration::from_secs(3600);

pub fn is_idle(pull: &Pull, now: Timestamp) -> bool {
    between(pull.updated_at, now) > IDLE
}

/// How an open pull request came to the bot's notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It was open at the bot's very first look at the repository.
    Inherited,
    New,
}

/// The record of a pull request that is known only from the list of open ones, as that was at `listed_at`.
pub fn first_record(pull: &Pull, arrival: Arrival, listed_at: Timestamp) -> Record {
    let mut record = Record { inherited: arrival == Arrival::Inherited, was_seen_open: true, ..Record::default() };
    record.inspection.listed_target = Some((pull.target.clone(), listed_at));
    // It may go unread for long, and a label that wakes it counts only if its head was seen before.
    if is_idle(pull, listed_at) {
        see_head(&mut record, &pull.head, listed_at, &[]);
    }
    record
}

/// Notes a pull request's head. `events` must have been read before the head was.
pub(super) fn see_head(record: &mut Record, head: &Sha, at: Timestamp, events: &[Event]) {
    let inspection = &mut record.inspection;
    if inspection.head.as_ref().is_some_and(|seen| seen.sha == *head) {
        return;
    }
    let replaced_uncleared = inspection.head.as_ref().is_some_and(|seen| !seen.was_cleared);
    inspection.head = Some(HeadSighting {
        sha: head.clone(),
        since: at,
        was_cleared: false,
        replaced_uncleared,
        older: BTreeSet::new(),
    });
    let after = events.iter().map(|event| event.id).max();
    inspection.first_sightings.entry(head.clone()).or_insert(FirstSighting { at, after });
    inspection.grants.clear();
    inspection.label_refusal = None;
    inspection.tried_by = None;
    record.end_overrides();
    record.testing.start_error = None;
    record.requests.outsider_retests.clear();
    record.requests.outsider_was_refused = false;
    // A label stays on the pull request, and so does its request. A command was about the old head.
    record.requests.waiting.retain(Request::is_by_label);
}

fn comes_from_trusted(snapshot: &Snapshot, pull: &Pull, base: RepoId) -> Option<bool> {
    let place = match &pull.head_repo {
        Some(repo) if repo.id == base => Some(true),
        Some(fork) => is_trusted(snapshot, fork.owner.as_ref()),
        None => Some(false),
    };
    match (is_trusted(snapshot, pull.author.as_ref()), place) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (author, place) => author.and(place),
    }
}

/// Every commit that would run must come from trusted people, or be granted by someone still trusted.
pub(super) fn inspect(snapshot: &Snapshot, record: &Record) -> Inspection {
    let upstream = open_upstream(snapshot).map(|upstream| (&upstream.pull, upstream.repo));
    let mut used = Vec::new();
    let mut awaited = Vec::new();
    let mut in_doubt = record.inspection.tried_by.as_ref().is_some_and(|by| is_trusted(snapshot, Some(by)).is_none());
    for (pull, base) in [(&snapshot.pull, snapshot.repo)].into_iter().chain(upstream) {
        let automatic = comes_from_trusted(snapshot, pull, base);
        let grants = || record.inspection.grants.iter().filter(|grant| grant.commit == pull.head);
        let trust = |grant: &Grant| is_trusted(snapshot, Some(&grant.by));
        if automatic == Some(true) {
            continue;
        } else if let Some(grant) = grants().find(|grant| trust(grant) == Some(true)) {
            used.push(grant.clone());
        } else if automatic.is_none() || grants().any(|grant| trust(grant).is_none()) {
            in_doubt = true;
        } else {
            awaited.push(pull.head.clone());
        }
    }
    match (awaited.is_empty(), in_doubt, used.is_empty()) {
        (false, _, _) => Inspection::Awaited(awaited),
        (true, true, _) => Inspection::Unknown,
        (true, false, true) => Inspection::Cleared(Admission::Trusted),
        (true, false, false) => Inspection::Cleared(Admission::Inspected(used)),
    }
}

/// A label names no commit, so it counts only where the person can have meant no other head than this one.
pub(super) fn judge_label(situation: &Situation, record: &Record, label: &Event) -> Result<(), LabelRefusal> {
    let Situation { rules, snapshot, .. } = situation;
    let (Some(head), Some(first)) =
        (&record.inspection.head, record.inspection.first_sightings.get(&snapshot.pull.head))
    else {
        return Err(LabelRefusal::HeadNotSeenBefore);
    };
    let is_later_force_push =
        |event: &Event| event.kind == EventKind::ForcePushed && event.at >= first.at && Some(event.id) > first.after;
    if !rules.inspection_label {
        Err(LabelRefusal::TurnedOff)
    } else if is_trusted(snapshot, label.actor.as_ref()) != Some(true) {
        Err(LabelRefusal::Untrusted)
    } else if head.since >= label.at {
        Err(LabelRefusal::HeadNotSeenBefore)
    } else if snapshot.activity.events.iter().any(is_later_force_push) {
        Err(LabelRefusal::ForcePushed)
    } else if head.replaced_uncleared && between(head.since, label.at) < rules.label_quiet_period {
        Err(LabelRefusal::TooSoon)
    } else {
        Ok(())
    }
}
