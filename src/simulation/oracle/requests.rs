//! The account of what people have asked for: each request is served once, unless it is withdrawn.

use std::collections::{BTreeMap, BTreeSet};

use super::consent::is_surely_trusted;
use crate::model::{Answer, ButtonKind, Origin, PressAnswer, Refusal, RemarkId, Reply, Request, Timestamp};
use crate::policy::Record;
use crate::simulation::code::Commit;
use crate::simulation::history::{Deed, Line, Tag};
use crate::simulation::world::{Serial, World};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Debt {
    Owed,
    /// It may still be served, but need not be.
    Lapsed,
    Settled,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Label,
    Retest,
    Run,
    Button,
}

struct Ask {
    kind: Kind,
    at: Timestamp,
    debt: Debt,
}

#[derive(Default)]
pub struct Requests {
    pub watched_after: Serial,
    asks: BTreeMap<Serial, Ask>,
    answered: BTreeSet<Serial>,
    /// The present head's rounds for the commands and buttons of people who have never been trusted.
    outsiders_rounds: usize,
    has_refused_outsider: bool,
}

impl Requests {
    fn lower(&mut self, debt: Debt, is_meant: impl Fn(Serial, &Ask) -> bool) {
        let open = self.asks.iter_mut().filter(|(serial, ask)| ask.debt != Debt::Settled && is_meant(**serial, ask));
        open.for_each(|(_, ask)| ask.debt = debt);
    }

    /// A command is about the head that it found, while a label stays on.
    pub fn read(&mut self, world: &World, pull: usize, has_new_head: bool) {
        if has_new_head {
            self.outsiders_rounds = 0;
            self.has_refused_outsider = false;
        }
        if has_new_head || !world.pulls[pull].is_open() {
            self.lower(Debt::Lapsed, |_, ask| ask.kind != Kind::Label);
        }
    }

    pub fn note_presses(&mut self, world: &World, pull: usize, head: Commit) {
        let pull = &world.pulls[pull];
        for (press, _) in pull.presses.iter().filter(|(press, kind)| press.head == head && *kind != ButtonKind::Cancel)
        {
            if press.by == pull.author || world.ever_trusted.contains(&press.by) {
                self.asks.entry(press.serial).or_insert(Ask { kind: Kind::Button, at: press.at, debt: Debt::Lapsed });
            }
        }
    }

    /// Whether each new reply goes to someone who is owed one. An accepted request is a debt from then on.
    pub fn answers_are_due(&mut self, world: &World, pull: usize, replies: &[Reply], is_admitted: bool) -> bool {
        let pull = &world.pulls[pull];
        replies.iter().all(|reply| {
            let serial = match reply.to {
                RemarkId::Comment(comment) => comment.0,
                RemarkId::Review { review } => review.0,
            };
            let is_accepted = reply.answer == Answer::Accepted;
            if !self.answered.insert(serial) {
                // A `run` of no job is accepted at first, and refused when its round is prepared.
                self.lower(Debt::Settled, |its, _| its == serial && !is_accepted);
                return true;
            }
            let remark = pull.remarks.iter().find(|remark| remark.act.serial == serial).unwrap();
            let act = remark.act;
            let kind = match remark.line {
                Line::Retest
                | Line::RetestAll
                | Line::RetestBoard
                | Line::RetestBuild
                | Line::RetestGpu
                | Line::TryJobs => Some(Kind::Retest),
                Line::RunBoard
                | Line::RunBuild
                | Line::RunGpu
                | Line::RunOneCase
                | Line::RunSoak
                | Line::RunNothing => Some(Kind::Run),
                _ => None,
            };
            if let Some(kind) = kind.filter(|_| is_accepted) {
                // A trial also ends with another target, or with its giver's trust.
                let debt = if remark.line == Line::TryJobs { Debt::Lapsed } else { Debt::Owed };
                self.asks.insert(act.serial, Ask { kind, at: act.at, debt });
            } else if is_accepted && remark.line == Line::Cancel {
                // Within a second nobody can tell the order of a label, a comment and a review.
                self.lower(Debt::Lapsed, |serial, ask| serial < act.serial || ask.at == act.at);
            }
            let is_for_authors =
                kind == Some(Kind::Retest) && remark.line != Line::TryJobs || remark.line == Line::Cancel;
            let is_first_refusal = reply.answer == Answer::Refused(Refusal::RetestsSpent)
                && !std::mem::replace(&mut self.has_refused_outsider, true);
            let is_authors_right =
                act.by == pull.author && is_admitted && (is_accepted || is_first_refusal) && is_for_authors;
            act.serial > self.watched_after
                && (is_surely_trusted(world, act.by) || is_authors_right)
                && (!is_accepted || remark.edited_at.is_none())
        })
    }

    /// Whether each pressed cancel that is newly accepted was for this head, and from someone who may cancel.
    pub fn cancels_are_due(
        &mut self,
        world: &World,
        pull: usize,
        record: &Record,
        head: Commit,
        is_admitted: bool,
    ) -> bool {
        let pull = &world.pulls[pull];
        pull.presses.iter().filter(|(_, kind)| *kind == ButtonKind::Cancel).all(|(press, _)| {
            let is_accepted = record.answer_to(&press.serial.to_string()) == Some(&PressAnswer::Accepted);
            if !is_accepted || !self.answered.insert(press.serial) {
                return true;
            }
            self.lower(Debt::Lapsed, |_, ask| ask.at <= press.at);
            press.head == head && (world.ever_trusted.contains(&press.by) || press.by == pull.author && is_admitted)
        })
    }

    pub fn is_any_owed(&self) -> bool {
        self.asks.values().any(|ask| ask.debt == Debt::Owed)
    }

    /// To be told before the world is.
    pub fn person_acts(&mut self, world: &World, pull: usize, deed: Deed, watched_since: Option<Timestamp>) {
        let is_on = world.pulls[pull].labels.contains_key(&Tag::Retest);
        match deed {
            Deed::Add(Tag::Retest, _) if !is_on => {
                // In the second of the first look, a label that the bot takes off may be one of an earlier life.
                let debt = if watched_since == Some(world.now) { Debt::Lapsed } else { Debt::Owed };
                self.asks.insert(world.serial + 1, Ask { kind: Kind::Label, at: world.now, debt });
            }
            Deed::Remove(Tag::Retest) if is_on => self.lower(Debt::Settled, |_, ask| ask.kind == Kind::Label),
            _ => {}
        }
    }

    /// Counts a requested round, and tells whether outsiders have had no more than their three of this head.
    pub fn is_within_allowance(&mut self, world: &World, request: &Request) -> bool {
        let was_ever_trusted = world.ever_trusted.iter().any(|person| Some(person.login()) == request.by);
        self.outsiders_rounds += usize::from(!was_ever_trusted && !request.is_by_label());
        self.outsiders_rounds <= 3
    }

    /// Whether the request was still to be served. One round serves all the retests that wait, and a `run` has a
    /// round to itself.
    pub fn serve(&mut self, request: &Request) -> bool {
        let served = match &request.origin {
            Origin::Label(event) => event.0,
            Origin::Comment(comment) => comment.0,
            Origin::Review(review) => review.0,
            Origin::Button(delivery) => delivery.parse().unwrap(),
        };
        let kind = self.asks.get(&served).filter(|ask| ask.debt != Debt::Settled).map(|ask| ask.kind);
        // A press that waits for its presser's trust to be known is served later, by itself.
        let is_along = |ask: &Ask| kind != Some(Kind::Run) && matches!(ask.kind, Kind::Label | Kind::Retest);
        self.lower(Debt::Settled, |serial, ask| serial == served || is_along(ask));
        kind.is_some()
    }
}
