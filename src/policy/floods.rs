//! What strangers can make the bot keep and watch.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::latest_reviews;
use super::record::Record;
use crate::config::Repository;
use crate::model::{
    Comment, Event, EventKind, Inspection, LONGEST_CONVERSATION, Login, Origin, Pull, PullState, RepoId, STATUS_MARKER,
    Snapshot, Standing, Upstream,
};

/// An author who has more pull requests from forks open is served as the quota allows.
const MOST_OPEN_AT_ONCE: usize = 20;
/// Of one pull request's heads.
const MOST_SIGHTINGS: usize = 200;

/// Drops what `record` has taken in and no later decision on this snapshot asks about, so that a conversation is not
/// stored. Anything new comes with a new reading, which has all of it again.
pub fn trim_activity(rules: &Repository, bot: &Login, record: &Record, snapshot: &mut Snapshot) {
    let Snapshot { activity, trust, .. } = snapshot;
    let requests = &record.requests;
    let is_pending =
        |origin: &Origin| !requests.is_consumed(origin) || requests.waiting.iter().any(|it| it.origin == *origin);
    activity.comments.retain(|Comment { id, author, body, .. }| match body.as_str() {
        STATUS_MARKER => author.as_ref() == Some(bot),
        _ => is_pending(&Origin::Comment(*id)),
    });
    activity.review_texts.retain(|text| {
        let origin = Origin::Review(text.id);
        is_pending(&origin) || requests.replies.iter().any(|reply| reply.to.origin() == origin)
    });
    // What waits for a lookup waits for another reading.
    let comments =
        activity.comments.iter_mut().filter(|it| it.body != STATUS_MARKER).map(|it| (&it.author, &mut it.body));
    for (author, body) in comments.chain(activity.review_texts.iter_mut().map(|it| (&it.author, &mut it.body))) {
        if author.as_ref().is_some_and(|author| !trust.contains_key(author)) {
            *body = String::new();
        }
    }
    let latest = BTreeSet::from_iter(latest_reviews(activity).into_values().map(|review| review.id));
    activity.reviews.retain(|review| latest.contains(&review.id));

    let matters = |event: &Event| match &event.kind {
        EventKind::Labeled(label) | EventKind::Unlabeled(label) => rules.labels.all().contains(&label),
        EventKind::ForcePushed | EventKind::Retargeted => true,
    };
    let mut last_of_each_kind = Vec::<Event>::new();
    for event in activity.events.drain(..).rev().filter(matters) {
        if last_of_each_kind.iter().all(|kept| kept.kind != event.kind) {
            last_of_each_kind.insert(0, event);
        }
    }
    activity.events = last_of_each_kind;
}

/// Comments can be posted and deleted, and heads pushed, without end. The record forgets the oldest of each.
pub(super) fn forget_the_oldest(record: &mut Record, snapshot: &Snapshot) {
    let sightings = &mut record.inspection.first_sightings;
    if sightings.len() > MOST_SIGHTINGS {
        let former = sightings.iter().filter(|(head, _)| **head != snapshot.pull.head);
        let oldest = former.min_by_key(|(_, sighting)| sighting.at).map(|(head, _)| head.clone());
        sightings.retain(|head, _| Some(head) != oldest.as_ref());
    }
    let requests = &mut record.requests;
    let comments =
        requests.consumed.iter().filter_map(|it| if let Origin::Comment(id) = it { Some(*id) } else { None });
    let Some(through) = comments.rev().nth(LONGEST_CONVERSATION) else { return };
    let still_waits = |it: &Comment| it.body != STATUS_MARKER && !requests.is_consumed(&Origin::Comment(it.id));
    if !snapshot.activity.comments.iter().any(|comment| comment.id < through && still_waits(comment)) {
        requests.consumed.retain(|origin| !matches!(origin, Origin::Comment(id) if *id <= through));
        requests.consumed_through = Some(through);
    }
}

/// Whether nothing can run until somebody acts on the pull request itself, which a sweep sees for free.
pub fn awaits_a_person(pull: &Pull, standing: Option<&Standing>) -> bool {
    standing.is_none_or(|it| matches!(&it.inspection, Inspection::Awaited(commits) if commits.contains(&pull.head)))
}

/// The dependencies' pull requests that each sweep looks at, since a move of theirs makes a round due.
pub fn watched_upstream<'a>(snapshot: &'a Snapshot, standing: Option<&Standing>) -> Vec<&'a Upstream> {
    if awaits_a_person(&snapshot.pull, standing) {
        return Vec::new();
    }
    let is_open = |it: &&Upstream| it.found.as_ref().is_some_and(|found| found.pull.state == PullState::Open);
    snapshot.upstream.iter().filter(is_open).collect()
}

/// Those with so many `open` pull requests from forks that reading them could spend the quota.
pub fn prolific_authors<'a>(repo: RepoId, open: impl Iterator<Item = &'a Pull>) -> BTreeSet<&'a Option<Login>> {
    let mut counts = BTreeMap::<_, usize>::new();
    for pull in open.filter(|pull| pull.head_repo.as_ref().is_none_or(|its| its.id != repo)) {
        *counts.entry(&pull.author).or_default() += 1;
    }
    counts.into_iter().filter(|(_, count)| *count > MOST_OPEN_AT_ONCE).map(|(author, _)| author).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CommentId;
    use crate::policy::inspection::see_head;

    fn snapshot(waiting_comment: Option<u64>) -> Snapshot {
        let at = "2026-01-01T00:00:00Z";
        let comment = |id| serde_json::json!({"id": id, "body": "/autotest help", "created_at": at, "updated_at": at});
        let snapshot = serde_json::json!({
            "repo": 1, "began": at, "at": at, "trust": {}, "is_in_doubt": false, "upstream": [],
            "pull": {"number": 1, "title": "", "html_url": "", "state": {"is": "open"}, "draft": false,
                     "head": format!("{:040}", 0), "head_branch": "topic", "target": "main", "labels": [],
                     "depends_on": [], "created_at": at, "updated_at": at},
            "activity": {"events": [], "reviews": [], "comments": Vec::from_iter(waiting_comment.map(comment))},
        });
        serde_json::from_value(snapshot).unwrap()
    }

    #[test]
    fn a_forgotten_comment_stays_consumed_and_one_that_waits_is_never_forgotten() {
        let comment = |id| Origin::Comment(CommentId(id));
        let mut record = Record::default();
        record.requests.consumed.extend((2..7000).map(comment));
        forget_the_oldest(&mut record, &snapshot(Some(1)));
        assert!(!record.requests.is_consumed(&comment(1)));

        forget_the_oldest(&mut record, &snapshot(None));
        assert_eq!(record.requests.consumed.len(), LONGEST_CONVERSATION);
        assert!((2..7000).all(|id| record.requests.is_consumed(&comment(id))));
        assert!(!record.requests.is_consumed(&comment(7000)));
    }

    #[test]
    fn endless_pushes_leave_few_sightings_and_always_the_heads() {
        let snapshot = snapshot(None);
        let mut record = Record::default();
        for number in 0..300 {
            see_head(&mut record, &format!("{number:040}").parse().unwrap(), snapshot.at, &[]);
            forget_the_oldest(&mut record, &snapshot);
        }
        assert_eq!(record.inspection.first_sightings.len(), MOST_SIGHTINGS);
        assert!(record.inspection.first_sightings.contains_key(&snapshot.pull.head));
    }
}
