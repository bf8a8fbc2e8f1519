//! Takes what people did into the record, each label event, comment, review and button press exactly once.

use super::command::{Command, commands, has_override};
use super::floods::forget_the_oldest;
use super::inspection::{inspect, judge_label, see_head};
use super::overrides::{OverrideCommand, is_overrider};
use super::reading::{is_trusted, last_labelling, latest_reviews, open_upstream};
use super::record::{Record, Retarget};
use super::situation::Situation;
use crate::config::{JobSource, name_glob};
use crate::model::{
    Activity, Answer, ButtonKind, ButtonPress, Event, EventKind, Grant, Inspection, LabelRefusal, Login,
    MOST_OUTSIDER_RETESTS, Origin, PressAnswer, PullState, Purpose, Refusal, RemarkId, Reply, Request, RequestKind,
    Round, Snapshot, Timestamp,
};

/// Enough for every reply to be published before it is forgotten.
const REPLIES_KEPT: usize = 50;

/// A comment, or the text of a review.
struct Remark<'a> {
    id: RemarkId,
    author: Option<&'a Login>,
    body: &'a str,
    at: Timestamp,
    is_edited: bool,
}

/// Oldest first. Within one second, comments come before reviews.
fn remarks(activity: &Activity) -> Vec<Remark<'_>> {
    let comments = activity.comments.iter().map(|comment| Remark {
        id: RemarkId::Comment(comment.id),
        author: comment.author.as_ref(),
        body: &comment.body,
        at: comment.created_at,
        is_edited: comment.updated_at != comment.created_at,
    });
    let reviews = activity.review_texts.iter().map(|review| Remark {
        id: RemarkId::Review { review: review.id },
        author: review.author.as_ref(),
        body: &review.body,
        at: review.submitted_at,
        is_edited: false,
    });
    let mut remarks = Vec::from_iter(comments.chain(reviews));
    remarks.sort_by_key(|remark| remark.at);
    remarks
}

/// Returns who asked for the running jobs to be cancelled, if someone did.
pub(super) fn take_in(situation: &Situation, record: &mut Record) -> Option<Login> {
    let snapshot = situation.snapshot;
    let is_new_head = record.inspection.head.as_ref().is_none_or(|head| head.sha != snapshot.pull.head);
    see_head(record, &snapshot.pull.head, snapshot.at, &snapshot.activity.events);
    for review in latest_reviews(&snapshot.activity).into_values() {
        record.inspection.reviewed.entry(review.id).or_insert_with(|| review.commit.clone());
    }
    let remarks = remarks(&snapshot.activity);
    if let Some(head) = record.inspection.head.as_mut().filter(|_| is_new_head) {
        let unordered = remarks.iter().filter(|remark| remark.at >= snapshot.at && has_override(remark.body));
        head.older = unordered.map(|remark| remark.id.origin()).collect();
    }
    if record.inspection.target.is_none() && record.inherited {
        // The second of the first look holds both old and new remarks; those already here are the old.
        let old = remarks.iter().filter(|remark| remark.at <= situation.watched_since);
        record.requests.consumed.extend(old.map(|remark| remark.id.origin()));
    }
    see_target(situation, record, &remarks);
    if record.inspection.tried_by.as_ref().is_some_and(|by| is_trusted(snapshot, Some(by)) == Some(false)) {
        end_trial(record);
    }
    let mut intake = Intake { situation, record, cancel: None };
    intake.inspection_label();
    intake.retest_label();
    remarks.iter().for_each(|remark| intake.remark(remark));
    situation.buttons.iter().for_each(|press| intake.button(press));
    let cancel = intake.cancel;
    record.requests.replies.drain(..record.requests.replies.len().saturating_sub(REPLIES_KEPT));
    forget_the_oldest(record, snapshot);
    cancel
}

pub(super) fn are_retests_spent(record: &Record) -> bool {
    record.requests.outsider_retests.len() >= MOST_OUTSIDER_RETESTS
}

/// The head is tested with the target's job file again.
fn end_trial(record: &mut Record) {
    record.inspection.tried_by = None;
    record.requests.waiting.retain(|request| !matches!(request.kind, RequestKind::TryJobs(_)));
}

/// All waiting retests are served by one round, which reruns what any of them asks for.
pub(super) fn merged_retest(record: &Record) -> Option<Request> {
    let retests = record.requests.waiting.iter().filter(|request| !request.kind.is_run());
    retests.cloned().reduce(|first, second| {
        let patterns = [first.kind.patterns(), second.kind.patterns()];
        let kind = match (&first.kind, &second.kind) {
            _ if first.kind == second.kind => first.kind.clone(),
            _ if patterns.iter().all(|patterns| !patterns.is_empty()) => RequestKind::RetestAny(patterns.concat()),
            // Any round runs the job file that is being tried.
            (RequestKind::TryJobs(_), RequestKind::Retest) | (RequestKind::Retest, RequestKind::TryJobs(_)) => {
                RequestKind::Retest
            }
            _ => RequestKind::RetestAll,
        };
        Request { kind, ..second }
    })
}

/// Voids what was given for another target.
fn see_target(situation: &Situation, record: &mut Record, remarks: &[Remark]) {
    let Snapshot { pull, activity, at, .. } = situation.snapshot;
    let known = record.inspection.retarget.as_ref().and_then(|retarget| retarget.event);
    let is_new = |event: &&Event| event.kind == EventKind::Retargeted && Some(event.id) > known;
    let events: Vec<_> = activity.events.iter().filter(is_new).collect();
    let differs = record.inspection.target.replace(pull.target.clone()).is_some_and(|old| old != pull.target);
    let listed_otherwise_at =
        record.inspection.listed_target.take().filter(|(old, _)| *old != pull.target).map(|(_, at)| at);
    let (at, event, unexplained) = match (&events[..], &mut record.inspection.retarget) {
        // The event may come to light after the change itself was seen.
        ([event], Some(seen)) if !differs && seen.unexplained && event.at <= seen.at => {
            seen.at = event.at;
            seen.event = Some(event.id);
            seen.unexplained = false;
            return;
        }
        // An event from before the list cannot explain a change since then.
        _ if listed_otherwise_at.is_some_and(|listed| events.iter().all(|event| event.at <= listed)) => {
            (*at, events.last().map(|event| event.id), true)
        }
        ([.., event], _) => (event.at, Some(event.id), false),
        ([], _) if differs => (*at, known, true),
        ([], _) => return,
    };
    record.inspection.grants.clear();
    record.end_overrides();
    end_trial(record);
    for review in activity.reviews.iter().filter(|review| review.submitted_at <= at) {
        record.inspection.reviewed.insert(review.id, None);
    }
    let labels = [&situation.rules.labels.inspected, &situation.rules.labels.automerge];
    let labellings = labels.into_iter().filter_map(|label| last_labelling(activity, label));
    let remarks = remarks.iter().map(|remark| (remark.id.origin(), remark.at));
    let deeds = labellings.map(|event| (Origin::Label(event.id), event.at)).chain(remarks);
    let older = deeds.filter(|(origin, when)| *when <= at && !record.requests.is_consumed(origin));
    record.inspection.retarget =
        Some(Retarget { at, event, unexplained, older: older.map(|(origin, _)| origin).collect() });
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
            (Self::Author, Command::Request(kind)) => {
                !matches!(kind, RequestKind::Run { .. } | RequestKind::TryJobs(_))
            }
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
        if self.record.requests.is_consumed(origin) {
            return None;
        }
        let rights = match is_trusted(snapshot, by)? {
            true => Rights::All,
            false if by.is_none() || by != snapshot.pull.author.as_ref() || !self.situation.is_open() => Rights::None,
            false => match inspect(snapshot, self.record) {
                Inspection::Cleared(_) => Rights::Author,
                Inspection::Awaited(_) => Rights::None,
                Inspection::Unknown => return None,
            },
        };
        self.record.requests.consumed.insert(origin.clone());
        Some(rights)
    }

    fn inspection_label(&mut self) {
        let Situation { snapshot, rules, .. } = self.situation;
        let label = &rules.labels.inspected;
        let Some(event) = last_labelling(&snapshot.activity, label).filter(|_| snapshot.pull.has(label)) else {
            return;
        };
        let origin = Origin::Label(event.id);
        if is_trusted(snapshot, event.actor.as_ref()).is_none() || !self.record.requests.consumed.insert(origin.clone())
        {
            return;
        }
        let mut judgement = judge_label(self.situation, self.record, event);
        if self.record.predates_target(&origin, event.at) {
            judgement = judgement.and(Err(LabelRefusal::Retargeted));
        }
        self.record.inspection.label_refusal = judgement.err();
        if let (Ok(()), Some(by)) = (judgement, event.actor.clone()) {
            self.record.inspection.grants.push(Grant { commit: snapshot.pull.head.clone(), by, at: event.at, origin });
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
        let is_new = stands && self.record.requests.consumed.insert(origin.clone());
        if is_new || !stands {
            self.record.requests.waiting.retain(|request| !request.is_by_label());
        }
        if is_new {
            self.record.requests.waiting.push(Request { origin, by: event.actor.clone(), kind: RequestKind::Retest });
        }
    }

    fn remark(&mut self, remark: &Remark) {
        let origin = remark.id.origin();
        let was_read_before =
            matches!(origin, Origin::Review(_)) && Some(remark.at) <= self.record.requests.reviews_since;
        if remark.at < self.situation.watched_since || was_read_before {
            self.record.requests.consumed.insert(origin);
            return;
        }
        let Situation { rules, snapshot, .. } = self.situation;
        let overrides = !self.record.requests.is_consumed(&origin) && has_override(remark.body);
        let asker = remark.author.filter(|_| overrides);
        // A failed lookup grants nothing, and the remark waits for the next.
        let Some(may_override) = asker.map_or(Some(false), |by| is_overrider(rules, snapshot, by)) else { return };
        let (Some(rights), Some(by)) = (self.take(&origin, remark.author), remark.author) else { return };
        let mut answers = Vec::new();
        for command in commands(remark.body) {
            let answer = match command {
                _ if remark.is_edited => Err(Refusal::Edited),
                Ok(Command::Override { .. }) if !may_override => Err(Refusal::NotAnOverrider),
                Ok(command @ Command::Override { .. }) => self.obey(command, by, &origin, remark.at),
                Ok(command) if rights.allow(&command) => self.obey_within(rights, command, by, &origin, remark.at),
                Ok(_) => continue,
                Err(refusal) => Err(refusal),
            };
            answers.push(answer.unwrap_or_else(Answer::Refused));
        }
        // Strangers cannot make the bot post, but for an author once a head. One answer serves a comment: the one
        // that says most.
        let was_refused = &mut self.record.requests.outsider_was_refused;
        answers.retain(|answer| match answer {
            Answer::Accepted => true,
            Answer::Refused(Refusal::RetestsSpent) => !std::mem::replace(was_refused, true),
            Answer::Help | Answer::Refused(_) => rights == Rights::All || may_override,
        });
        let wordy = answers.iter().find(|answer| **answer != Answer::Accepted);
        let reply = wordy.or(answers.first()).map(|answer| Reply { to: remark.id, answer: answer.clone() });
        self.record.requests.replies.extend(reply);
    }

    /// A button has no comment to answer under, so its answer waits in the record for whoever asks.
    fn button(&mut self, press: &ButtonPress) {
        let origin = Origin::Button(press.delivery.clone());
        let Some(rights) = self.take(&origin, Some(&press.by)) else { return };
        let command = match press.kind {
            ButtonKind::Retest => Command::Request(RequestKind::Retest),
            ButtonKind::RetestAll => Command::Request(RequestKind::RetestAll),
            ButtonKind::Cancel => Command::Cancel,
        };
        let answer = if !rights.allow(&command) {
            PressAnswer::NotAllowed
        } else if press.head != self.situation.snapshot.pull.head {
            PressAnswer::HeadMoved
        } else {
            let obeyed = self.obey_within(rights, command, &press.by, &origin, press.at.unwrap_or(self.situation.now));
            obeyed.map_or_else(PressAnswer::Refused, |_| PressAnswer::Accepted)
        };
        let answers = &mut self.record.requests.press_answers;
        answers.push((press.delivery.clone(), answer));
        answers.drain(..answers.len().saturating_sub(REPLIES_KEPT));
    }

    /// An author who is not trusted gets only so many retests of a head, and stops what runs only once.
    fn obey_within(
        &mut self,
        rights: Rights,
        command: Command,
        by: &Login,
        origin: &Origin,
        at: Timestamp,
    ) -> Result<Answer, Refusal> {
        if rights == Rights::All {
            return self.obey(command, by, origin, at);
        }
        let requests = &self.record.requests;
        let is_retest = matches!(command, Command::Request(_));
        if is_retest && are_retests_spent(self.record) && !requests.outsider_retests.contains(origin) {
            return Err(Refusal::RetestsSpent);
        } else if !is_retest && self.cancel.is_some() && requests.waiting.is_empty() {
            return Err(Refusal::NothingRuns);
        }
        let answer = self.obey(command, by, origin, at)?;
        self.record.requests.outsider_retests.extend(is_retest.then(|| origin.clone()));
        Ok(answer)
    }

    fn obey(&mut self, command: Command, by: &Login, origin: &Origin, at: Timestamp) -> Result<Answer, Refusal> {
        let Situation { snapshot, rounds, .. } = self.situation;
        let pull = &snapshot.pull;
        match command {
            Command::Help => return Ok(Answer::Help),
            // The jobs that follow a merge can still be stopped.
            Command::Cancel if pull.state != PullState::Open && rounds.iter().any(follows_a_merge) => {
                self.cancel = Some(by.clone());
            }
            _ if pull.state != PullState::Open => return Err(Refusal::Closed),
            Command::Inspect(_) | Command::Request(RequestKind::TryJobs(_))
                if self.record.predates_target(origin, at) =>
            {
                return Err(Refusal::Retargeted);
            }
            Command::Inspect(commit) => {
                if commit != pull.head && !open_upstream(snapshot).any(|upstream| upstream.pull.head == commit) {
                    return Err(Refusal::NotTheHead(commit));
                }
                self.record.inspection.grants.push(Grant { commit, by: by.clone(), at, origin: origin.clone() });
            }
            Command::Cancel => {
                let waiting = self.record.requests.waiting.len();
                self.record
                    .requests
                    .waiting
                    .retain(|request| came_after(&snapshot.activity, &request.origin, origin, at));
                if self.record.requests.waiting.len() == waiting && !rounds.iter().any(Round::is_live) {
                    return Err(Refusal::NothingRuns);
                }
                self.cancel = Some(by.clone());
            }
            Command::Override { pattern, reason } => {
                let command = OverrideCommand { by, origin, at, pattern: &pattern, reason: &reason };
                let given = command.judge(self.situation, self.record)?;
                self.record.overrides.push(given);
            }
            Command::Request(kind) => {
                self.check(&kind)?;
                if matches!(kind, RequestKind::TryJobs(_)) {
                    self.record.inspection.tried_by = Some(by.clone());
                }
                self.record.requests.waiting.push(Request { origin: origin.clone(), by: Some(by.clone()), kind });
            }
        }
        Ok(Answer::Accepted)
    }

    fn check(&self, kind: &RequestKind) -> Result<(), Refusal> {
        let situation = self.situation;
        if let RequestKind::TryJobs(head) = kind {
            // It grants no inspection. Its round waits at the gate, like any other.
            return match situation.rules.jobs {
                JobSource::File(_) => Err(Refusal::NoJobFile),
                JobSource::InRepo(_) if *head != situation.snapshot.pull.head => Err(Refusal::NotTheHead(head.clone())),
                JobSource::InRepo(_) => Ok(()),
            };
        } else if matches!(inspect(situation.snapshot, self.record), Inspection::Awaited(_)) {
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
        match (kind, situation.current_round(self.record)) {
            (RequestKind::RetestMatching(_), Some(round))
                if !round.jobs.iter().any(|job| glob.is_match(job.card.name.as_str())) =>
            {
                Err(no_such_job())
            }
            _ => Ok(()),
        }
    }
}

fn follows_a_merge(round: &Round) -> bool {
    round.is_live() && round.plan.purpose() == Purpose::Merged
}

/// Whether a request is known to be newer than the remark made at `at`. A late poll finds both together.
fn came_after(activity: &Activity, request: &Origin, remark: &Origin, at: Timestamp) -> bool {
    match (request, remark) {
        (Origin::Comment(_), Origin::Comment(_)) | (Origin::Review(_), Origin::Review(_)) => request > remark,
        (Origin::Label(id), _) => activity.events.iter().any(|event| event.id == *id && event.at > at),
        (Origin::Comment(id), _) => activity.comments.iter().any(|it| it.id == *id && it.created_at > at),
        (Origin::Review(id), _) => activity.review_texts.iter().any(|it| it.id == *id && it.submitted_at > at),
        (Origin::Button(_), _) => false,
    }
}
