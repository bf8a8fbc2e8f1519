//! `/autotest override`: who may give one, what it covers, and what it does to the verdict.
//!
//! An override changes no attempt. It only takes jobs out of one pull request's verdict, so nothing can mistake it
//! for a pass: it is not kept, gives no artifacts and is no evidence.

use std::collections::BTreeSet;

use super::command::has_override;
use super::inspection::inspect;
use super::record::Record;
use super::situation::Situation;
use super::verdict::{counted_round, gating_jobs, of_jobs};
use crate::config::{Repository, name_glob};
use crate::model::{
    AttemptState, Event, EventKind, Inspection, JobName, Login, Origin, Override, Refusal, Round, RoundJob, Snapshot,
    Timestamp, Verdict, clip,
};

const LONGEST_REASON: usize = 500;

/// Absent while it is not known whether the person is in one of the overriders' teams.
pub(super) fn is_overrider(rules: &Repository, snapshot: &Snapshot, login: &Login) -> Option<bool> {
    if rules.overrider_users.contains(login) {
        Some(true)
    } else if rules.overrider_teams.is_empty() {
        Some(false)
    } else {
        snapshot.in_overrider_team.get(login).copied()
    }
}

/// Those with a new override whom only the overriders' teams can decide about. Like any command, it first waits for
/// its author's trust to be known, so strangers cause no more of these lookups than of those.
pub fn possible_overriders(rules: &Repository, snapshot: &Snapshot, record: &Record) -> BTreeSet<Login> {
    let activity = &snapshot.activity;
    let comments = activity.comments.iter().map(|it| (Origin::Comment(it.id), &it.author, &it.body));
    let reviews = activity.review_texts.iter().map(|it| (Origin::Review(it.id), &it.author, &it.body));
    let new =
        comments.chain(reviews).filter(|(origin, _, body)| !record.requests.is_consumed(origin) && has_override(body));
    let authors = new.filter_map(|(_, author, _)| author.clone());
    authors.filter(|by| snapshot.trust.contains_key(by) && is_overrider(rules, snapshot, by).is_none()).collect()
}

/// An overrider's command.
pub(super) struct OverrideCommand<'a> {
    pub by: &'a Login,
    pub origin: &'a Origin,
    pub at: Timestamp,
    pub pattern: &'a str,
    pub reason: &'a str,
}

impl OverrideCommand<'_> {
    pub fn judge(&self, situation: &Situation, record: &Record) -> Result<Override, Refusal> {
        if !self.is_about_this_head(situation.snapshot, record) || record.predates_target(self.origin, self.at) {
            return Err(Refusal::OverrideTooEarly);
        } else if matches!(inspect(situation.snapshot, record), Inspection::Awaited(_)) {
            return Err(Refusal::Uninspected);
        }
        let nothing = || Refusal::NothingToOverride(self.pattern.into());
        let round = counted_round(situation.current_round(record).ok_or_else(nothing)?, situation.rounds);
        round.plan.code().ok_or(Refusal::CannotRun)?;
        let glob = name_glob(self.pattern).map_err(|_| nothing())?;
        let named = gating_jobs(&round).into_iter().filter(|job| glob.is_match(job.card.name.as_str()));
        let jobs = Vec::from_iter(named.filter(|job| can_be_overridden(job)).map(|job| job.card.name.clone()));
        if jobs.is_empty() {
            return Err(nothing());
        }
        let reason = clip(self.reason, LONGEST_REASON);
        Ok(Override { by: self.by.clone(), reason, at: self.at, head: round.plan.head, round: round.id, jobs })
    }

    /// The command names no commit, so it counts only for a head that the bot had seen before, and that has stayed.
    fn is_about_this_head(&self, snapshot: &Snapshot, record: &Record) -> bool {
        let Snapshot { pull, activity, .. } = snapshot;
        let inspection = &record.inspection;
        let last_older_event = inspection.first_sightings.get(&pull.head).and_then(|first| first.after);
        let is_later_force_push = |event: &Event| {
            event.kind == EventKind::ForcePushed && event.at >= self.at && Some(event.id) > last_older_event
        };
        let review = activity.review_texts.iter().find(|text| Origin::Review(text.id) == *self.origin);
        inspection.head.as_ref().is_some_and(|head| head.since <= self.at && !head.older.contains(self.origin))
            && !activity.events.iter().any(is_later_force_push)
            && review.and_then(|review| review.commit.as_ref()).is_none_or(|commit| *commit == pull.head)
    }
}

/// A job that runs will soon speak for itself, unless its machine has gone out of reach.
fn can_be_overridden(job: &RoundJob) -> bool {
    let is_running = job.latest().is_some_and(|it| it.state == AttemptState::Running && it.note.is_none());
    !job.state().is_green() && !is_running
}

/// Takes the gating jobs that are overridden and have not passed out of the round, and gives their names.
/// Whatever they need, or needs them, still counts.
pub(super) fn set_aside(round: &mut Round, overrides: &[Override]) -> BTreeSet<JobName> {
    let covered = BTreeSet::from_iter(overrides.iter().flat_map(|it| &it.jobs));
    if covered.is_empty() {
        return BTreeSet::new();
    }
    let gating = BTreeSet::from_iter(gating_jobs(round).into_iter().map(|job| job.card.name.clone()));
    let is_aside = |job: &mut RoundJob| {
        gating.contains(&job.card.name) && covered.contains(&job.card.name) && !job.state().is_green()
    };
    let aside = round.jobs.extract_if(.., is_aside).map(|job| job.card.name).collect();
    for job in &mut round.jobs {
        job.card.required = gating.contains(&job.card.name);
    }
    aside
}

/// The verdict of a round from which the jobs `aside` have been taken.
pub(super) fn verdict_without(round: &Round, aside: &BTreeSet<JobName>) -> Verdict {
    match of_jobs(round) {
        verdict if verdict.is_green() && !aside.is_empty() => Verdict::Overridden,
        verdict => verdict,
    }
}
