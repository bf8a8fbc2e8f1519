//! Takes what people did into the record, each label event, comment and button press exactly once.

use super::Situation;
use super::command::{Command, commands};
use super::inspection::{inspect, is_trusted, judge_label, last_labelling, open_upstream, see_head};
use crate::config::name_glob;
use crate::model::*;

/// Enough for every reply to be published before it is forgotten.
const REPLIES_KEPT: usize = 50;

/// Returns who asked for the running jobs to be cancelled, if someone did.
pub(super) fn take_in(situation: &Situation, record: &mut Record) -> Option<Login> {
    let snapshot = situation.snapshot;
    see_head(record, &snapshot.pull.head, snapshot.at, &snapshot.activity.events);
    for review in &snapshot.activity.reviews {
        record.reviewed.entry(review.id).or_insert_with(|| review.commit.clone());
    }
    if record.target.is_none() && record.inherited {
        // The second of the first look holds both old and new comments; those already here are the old.
        let old = snapshot.activity.comments.iter().filter(|comment| comment.created_at <= situation.watched_since);
        record.consumed.extend(old.map(|comment| Origin::Comment(comment.id)));
    }
    see_target(situation, record);
    let mut intake = Intake { situation, record, cancel: None };
    intake.inspection_label();
    intake.retest_label();
    snapshot.activity.comments.iter().for_each(|comment| intake.comment(comment));
    situation.buttons.iter().for_each(|press| intake.button(press));
    let cancel = intake.cancel;
    record.replies.drain(..record.replies.len().saturating_sub(REPLIES_KEPT));
    cancel
}

/// Voids what was given for another target.
fn see_target(situation: &Situation, record: &mut Record) {
    let Snapshot { pull, activity, at, .. } = situation.snapshot;
    let known = record.retarget.as_ref().and_then(|retarget| retarget.event);
    let is_new = |event: &&Event| event.kind == EventKind::Retargeted && Some(event.id) > known;
    let events: Vec<_> = activity.events.iter().filter(is_new).collect();
    let differs = record.target.replace(pull.target.clone()).is_some_and(|old| old != pull.target);
    let (at, event, unexplained) = match (&events[..], &mut record.retarget) {
        // The event may come to light after the change itself was seen.
        ([event], Some(seen)) if !differs && seen.unexplained && event.at <= seen.at => {
            (seen.at, seen.event, seen.unexplained) = (event.at, Some(event.id), false);
            return;
        }
        ([.., event], _) => (event.at, Some(event.id), false),
        ([], _) if differs => (*at, known, true),
        ([], _) => return,
    };
    record.grants.clear();
    for review in activity.reviews.iter().filter(|review| review.submitted_at <= at) {
        record.reviewed.insert(review.id, None);
    }
    let labels = [&situation.rules.labels.inspected, &situation.rules.labels.automerge];
    let labellings = labels.into_iter().filter_map(|label| last_labelling(activity, label));
    let comments = activity.comments.iter().map(|comment| (Origin::Comment(comment.id), comment.created_at));
    let deeds = labellings.map(|event| (Origin::Label(event.id), event.at)).chain(comments);
    let older = deeds.filter(|(origin, when)| *when <= at && !record.consumed.contains(origin));
    record.retarget = Some(Retarget { at, event, unexplained, older: older.map(|(origin, _)| origin).collect() });
}

/// What a person may command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rights {
    All,
    /// Of an inspected head.
    Author,
    None,
}

impl Rights {
    fn allow(self, command: &Command) -> bool {
        match (self, command) {
            (Self::All, _) | (Self::Author, Command::Cancel) => true,
            (Self::Author, Command::Request(kind)) => !kind.is_run(),
            _ => false,
        }
    }
}

struct Intake<'a> {
    situation: &'a Situation<'a>,
    record: &'a mut Record,
    cancel: Option<Login>,
}

impl Intake<'_> {
    /// Consumes a comment or a press, unless that is done already or the person's rights are not known yet.
    fn take(&mut self, origin: &Origin, by: Option<&Login>) -> Option<Rights> {
        let snapshot = self.situation.snapshot;
        if self.record.consumed.contains(origin) {
            return None;
        }
        let rights = match is_trusted(snapshot, by)? {
            true => Rights::All,
            false if by.is_none() || by != snapshot.pull.author.as_ref() => Rights::None,
            false => match inspect(snapshot, self.record) {
                Inspection::Cleared(_) => Rights::Author,
                Inspection::Awaited(_) => Rights::None,
                Inspection::Unknown => return None,
            },
        };
        self.record.consumed.insert(origin.clone());
        Some(rights)
    }

    fn inspection_label(&mut self) {
        let Situation { snapshot, rules, .. } = self.situation;
        let label = &rules.labels.inspected;
        let Some(event) = last_labelling(&snapshot.activity, label).filter(|_| snapshot.pull.has(label)) else {
            return;
        };
        let origin = Origin::Label(event.id);
        if is_trusted(snapshot, event.actor.as_ref()).is_none() || !self.record.consumed.insert(origin.clone()) {
            return;
        }
        let mut judgement = judge_label(self.situation, self.record, event);
        if self.record.predates_target(&origin, event.at) {
            judgement = judgement.and(Err(LabelRefusal::Retargeted));
        }
        self.record.label_refusal = judgement.err();
        if let (Ok(()), Some(by)) = (judgement, event.actor.clone()) {
            self.record.grants.push(Grant { commit: snapshot.pull.head.clone(), by, at: event.at, origin });
        }
    }

    fn retest_label(&mut self) {
        let Situation { snapshot, rules, bot, watched_since, .. } = self.situation;
        let label = &rules.labels.retest;
        let Some(event) = last_labelling(&snapshot.activity, label) else { return };
        // The bot's removal of one label may land on the next; only a person's removal withdraws a request.
        let is_removal = |later: &&Event| later.id > event.id && later.kind == EventKind::Unlabeled(label.clone());
        let removal = snapshot.activity.events.iter().find(is_removal);
        let removed_by_bot = removal.is_some_and(|removal| removal.actor.as_ref() == Some(bot));
        let stands = snapshot.pull.has(label) || removed_by_bot && event.at > *watched_since;
        let origin = Origin::Label(event.id);
        let is_new = stands && self.record.consumed.insert(origin.clone());
        if is_new || !stands {
            self.record.requests.retain(|request| !request.is_by_label());
        }
        if is_new {
            self.record.requests.push(Request { origin, by: event.actor.clone(), kind: RequestKind::Retest });
        }
    }

    fn comment(&mut self, comment: &Comment) {
        let origin = Origin::Comment(comment.id);
        if comment.created_at < self.situation.watched_since {
            self.record.consumed.insert(origin);
            return;
        }
        let (Some(rights), Some(by)) = (self.take(&origin, comment.author.as_ref()), &comment.author) else { return };
        let mut answers = Vec::new();
        for command in commands(&comment.body) {
            let answer = match command {
                _ if comment.updated_at != comment.created_at => Err(Refusal::Edited),
                Ok(command) if rights.allow(&command) => self.obey(command, by, &origin, comment.created_at),
                Ok(_) => continue,
                Err(refusal) => Err(refusal),
            };
            answers.push(answer.unwrap_or_else(Answer::Refused));
        }
        // Strangers cannot make the bot post. One answer serves a comment: the one that says most.
        answers.retain(|answer| rights == Rights::All || *answer == Answer::Accepted);
        let wordy = answers.iter().find(|answer| **answer != Answer::Accepted);
        let reply = wordy.or(answers.first()).map(|answer| Reply { to: comment.id, answer: answer.clone() });
        self.record.replies.extend(reply);
    }

    fn button(&mut self, press: &ButtonPress) {
        let origin = Origin::Button(press.delivery.clone());
        let Some(rights) = self.take(&origin, Some(&press.by)) else { return };
        let command = Command::Request(press.kind.clone());
        if press.head == self.situation.snapshot.pull.head && rights.allow(&command) {
            // A button has no comment to answer under.
            let _ = self.obey(command, &press.by, &origin, self.situation.now);
        }
    }

    fn obey(&mut self, command: Command, by: &Login, origin: &Origin, at: Timestamp) -> Result<Answer, Refusal> {
        let Situation { snapshot, rounds, .. } = self.situation;
        let pull = &snapshot.pull;
        match command {
            Command::Help => return Ok(Answer::Help),
            _ if pull.state != PullState::Open => return Err(Refusal::Closed),
            Command::Inspect(_) if self.record.predates_target(origin, at) => return Err(Refusal::Retargeted),
            Command::Inspect(commit) => {
                if commit != pull.head && !open_upstream(snapshot).any(|upstream| upstream.pull.head == commit) {
                    return Err(Refusal::NotTheHead(commit));
                }
                self.record.grants.push(Grant { commit, by: by.clone(), at, origin: origin.clone() });
            }
            Command::Cancel => {
                let waiting = self.record.requests.len();
                self.record.requests.retain(|request| came_after(&snapshot.activity, &request.origin, origin, at));
                if self.record.requests.len() == waiting && !rounds.iter().any(Round::is_live) {
                    return Err(Refusal::NothingRuns);
                }
                self.cancel = Some(by.clone());
            }
            Command::Request(kind) => {
                self.check(&kind)?;
                self.record.requests.push(Request { origin: origin.clone(), by: Some(by.clone()), kind });
            }
        }
        Ok(Answer::Accepted)
    }

    fn check(&self, kind: &RequestKind) -> Result<(), Refusal> {
        let situation = self.situation;
        if matches!(inspect(situation.snapshot, self.record), Inspection::Awaited(_)) {
            return Err(Refusal::Uninspected);
        } else if situation.hold().is_some() {
            return Err(Refusal::Held);
        }
        let (RequestKind::RetestMatching(pattern) | RequestKind::Run { jobs: pattern, .. }) = kind else {
            return Ok(());
        };
        let no_such_job = || Refusal::NoSuchJob(pattern.clone());
        let glob = name_glob(pattern).map_err(|_| no_such_job())?;
        // `run` also reaches jobs that no round has had, so its pattern is judged when it starts.
        match (kind, situation.current_round()) {
            (RequestKind::RetestMatching(_), Some(round))
                if !round.jobs.iter().any(|job| glob.is_match(job.card.name.as_str())) =>
            {
                Err(no_such_job())
            }
            _ => Ok(()),
        }
    }
}

/// Whether a request is known to be newer than the comment made at `at`. A late poll finds both together.
fn came_after(activity: &Activity, request: &Origin, comment: &Origin, at: Timestamp) -> bool {
    match request {
        Origin::Label(id) => activity.events.iter().any(|event| event.id == *id && event.at > at),
        Origin::Comment(_) => request > comment,
        Origin::Review(_) | Origin::Button(_) => false,
    }
}
