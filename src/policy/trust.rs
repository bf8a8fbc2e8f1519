//! Whose trust a reading looks up, and how long what it found may be gone by.

use std::collections::BTreeSet;

use super::reading::{last_labelling, open_upstream};
use super::record::Record;
use crate::config::Repository;
use crate::model::{ButtonPress, Login, Origin, Pull, RepoId, STATUS_MARKER, Snapshot, Standing, TrustBasis};

/// Of the reviewers who were found untrusted before, only the latest few are looked up again.
const MOST_LOOKED_UP_AGAIN: usize = 20;

/// The people whose trust the rules will ask about.
#[derive(Debug, Default)]
pub struct Inquiry {
    pub to_look_up: BTreeSet<Login>,
    /// They stay as an earlier reading found them.
    pub still_untrusted: Vec<Login>,
    /// Some are left for a later reading. Until then their commands wait, and their objections stand.
    pub leaves_some: bool,
}

/// Anyone can comment or review, so at most `allowance` such people are looked up, the latest first. Those whom the
/// settings list, or an `earlier` reading found trusted, never wait behind them.
pub fn inquiry(
    rules: &Repository,
    snapshot: &Snapshot,
    record: &Record,
    buttons: &[ButtonPress],
    earlier: Option<&Snapshot>,
    allowance: usize,
) -> Inquiry {
    let activity = &snapshot.activity;
    let is_new = |origin: Origin| !record.requests.is_consumed(&origin);
    let comments = activity.comments.iter().filter(|it| is_new(Origin::Comment(it.id)) && it.body != STATUS_MARKER);
    let review_texts = activity.review_texts.iter().filter(|it| is_new(Origin::Review(it.id)));
    let commanders =
        comments.map(|it| (it.created_at, &it.author)).chain(review_texts.map(|it| (it.submitted_at, &it.author)));
    let has_command = BTreeSet::from_iter(commanders.clone().filter_map(|(_, author)| author.as_ref()));
    let mut speakers =
        Vec::from_iter(commanders.chain(activity.reviews.iter().map(|it| (it.submitted_at, &it.author))));
    speakers.sort_by_key(|(at, _)| *at);

    let earlier = earlier.filter(|earlier| is_trust_current(rules, earlier));
    let mut inquiry = Inquiry { to_look_up: principals(rules, snapshot, record, buttons), ..Inquiry::default() };
    let mut met = inquiry.to_look_up.clone();
    let mut unknown = Vec::new();
    let mut untrusted = Vec::new();
    for speaker in speakers.into_iter().rev().filter_map(|(_, author)| author.clone()) {
        if !met.insert(speaker.clone()) {
            continue;
        }
        let was_trusted = earlier.and_then(|earlier| earlier.trust.get(&speaker).copied());
        if was_trusted == Some(true) || rules.trusted_users.contains(&speaker) {
            inquiry.to_look_up.insert(speaker);
        } else if was_trusted == Some(false) && !has_command.contains(&speaker) {
            untrusted.push(speaker);
        } else {
            unknown.push(speaker);
        }
    }
    inquiry.leaves_some = unknown.len() > allowance;
    let again = allowance.saturating_sub(unknown.len()).min(MOST_LOOKED_UP_AGAIN).min(untrusted.len());
    inquiry.still_untrusted = untrusted.split_off(again);
    inquiry.to_look_up.extend(unknown.into_iter().take(allowance).chain(untrusted));
    inquiry
}

/// Those whose code it is, and those who have labelled, granted or pressed something.
fn principals(rules: &Repository, snapshot: &Snapshot, record: &Record, buttons: &[ButtonPress]) -> BTreeSet<Login> {
    let upstream = open_upstream(snapshot).map(|upstream| (&upstream.pull, upstream.repo));
    let owners = |(pull, base): (&Pull, RepoId)| {
        let fork = pull.head_repo.as_ref().filter(|repo| repo.id != base);
        [pull.author.clone(), fork.and_then(|repo| repo.owner.clone())]
    };
    let authors = upstream.chain([(&snapshot.pull, snapshot.repo)]).flat_map(owners);
    let labellers = [&rules.labels.inspected, &rules.labels.automerge]
        .map(|label| last_labelling(&snapshot.activity, label)?.actor.clone());
    authors
        .chain(labellers)
        .flatten()
        .chain(record.inspection.grants.iter().map(|grant| grant.by.clone()))
        .chain(record.inspection.tried_by.clone())
        .chain(buttons.iter().map(|press| press.by.clone()))
        .collect()
}

pub fn trust_basis(rules: &Repository, snapshot: &Snapshot) -> TrustBasis {
    TrustBasis {
        teams: rules.trusted_teams.iter().cloned().collect(),
        users: rules.trusted_users.iter().filter(|user| snapshot.trust.contains_key(user)).cloned().collect(),
    }
}

/// Whether the snapshot's trust was found under these settings, as far as they concern it.
pub fn is_trust_current(rules: &Repository, snapshot: &Snapshot) -> bool {
    snapshot.trust_basis == Some(trust_basis(rules, snapshot))
}

/// Whether a pull request's open rounds may start further jobs, in a bot that has taken them over from another.
pub fn may_go_on(rules: &Repository, snapshot: &Snapshot, standing: Option<&Standing>) -> bool {
    is_trust_current(rules, snapshot) && standing.is_some_and(|standing| standing.inspection.is_cleared())
}
