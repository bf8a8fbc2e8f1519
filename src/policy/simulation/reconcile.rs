//! The bot's part: reads, decides, records and acts in the order that `bot` does, and can crash in between.

use std::mem::take;

use super::history::{Flavour, Mishap, Tag, Target};
use super::oracle::Promise;
use super::site::{self, Checkout};
use super::world::REPO;
use super::{Person, Simulation};
use crate::config::{Job, Occasion};
use crate::model::*;
use crate::policy::{self, Action, Decision, JobSelection, Situation, Start};

/// What the store has of one pull request.
#[derive(Default)]
pub struct Row {
    pub record: Record,
    pub snapshot: Option<Snapshot>,
    pub standing: Option<Standing>,
    pub rounds: Vec<Round>,
    pub wake_at: Option<Timestamp>,
    /// The removals that the last report wants, and those that have been made.
    pub spent_labels: Vec<(Label, EventId)>,
    pub removed: Vec<EventId>,
}

/// As many as `bot` allows itself.
const MOST_STEPS: usize = 30;

impl Simulation {
    fn buttons(&self, pull: usize) -> Vec<ButtonPress> {
        let presses = self.world.pulls[pull].presses.iter();
        let presses = presses.map(|act| ButtonPress {
            delivery: act.serial.to_string(),
            by: act.by.login(),
            head: act.head.sha(),
            kind: RequestKind::Retest,
        });
        presses
            .filter(|press| !self.rows[pull].record.consumed.contains(&Origin::Button(press.delivery.clone())))
            .collect()
    }

    fn read(&self, pull: usize) -> Snapshot {
        let mut snapshot = self.world.snapshot(pull);
        let people = policy::whose_trust_matters(&self.rules, &snapshot, &self.rows[pull].record, &self.buttons(pull));
        snapshot.trust.retain(|login, _| people.contains(login));
        snapshot.activity.events.retain(|event| Some(event.id.0) != self.unannounced);
        snapshot
    }

    fn decide(&mut self, pull: usize, snapshot: &mut Snapshot) -> Decision {
        if let Some(sabotage) = self.sabotage {
            sabotage.tamper(snapshot, &mut self.rows[pull]);
        }
        let queued = |row: &Row| {
            let other = &row.snapshot.as_ref()?.pull;
            let is_rival = other.target == snapshot.pull.target && other.number != snapshot.pull.number;
            Some((row.record.queued_at.filter(|_| is_rival)?, other.number))
        };
        let queue = Vec::from_iter(self.rows.iter().filter_map(queued));
        // The store leaves out the jobs of other heads' ended rounds.
        let is_bare = |round: &&mut Round| round.ended_at.is_some() && round.plan.head != snapshot.pull.head;
        let jobs = Vec::from_iter(self.rows[pull].rounds.iter_mut().filter(is_bare).map(|round| take(&mut round.jobs)));
        let situation = Situation {
            rules: &self.rules,
            now: self.world.now,
            bot: &Person::Bot.login(),
            watched_since: self.watched_since.unwrap(),
            snapshot,
            buttons: &self.buttons(pull),
            rounds: &self.rows[pull].rounds,
            queue: &queue,
            is_stacked: snapshot.pull.target == Target::Topic.branch(),
            is_mended: self.is_mended(pull),
        };
        let decision = policy::decide(&situation, &self.rows[pull].record);
        self.rows[pull].rounds.iter_mut().filter(is_bare).zip(jobs).for_each(|(round, jobs)| round.jobs = jobs);
        decision
    }

    /// With `is_fresh` it begins by reading GitHub, and otherwise reads only before it acts or turns green.
    pub fn reconcile(&mut self, pull: usize, mut is_fresh: bool, mishap: Option<Mishap>) {
        let read = if is_fresh { Some(self.read(pull)) } else { self.rows[pull].snapshot.clone() };
        let Some(mut snapshot) = read else { return };
        let mut may_act = true;
        for _ in 0..MOST_STEPS {
            let decision = self.decide(pull, &mut snapshot);
            let is_green = |standing: &Option<Standing>| standing.as_ref().is_some_and(|it| it.verdict.is_green());
            let turns_green = is_green(&decision.standing) && !is_green(&self.rows[pull].standing);
            if !is_fresh && (decision.action.is_some() || turns_green) {
                (snapshot, is_fresh) = (self.read(pull), true);
                continue;
            }
            for (id, reason) in &decision.cancel {
                let round = self.rows[pull].rounds.iter_mut().find(|round| round.id == *id).unwrap();
                round.cancelled.get_or_insert(reason.clone());
            }
            if mishap == Some(Mishap::CrashBeforeSaving) {
                return self.restart();
            }
            self.note_reached(&decision);
            let row = &mut self.rows[pull];
            if is_fresh {
                self.oracle.bot_reads(&self.world, pull, &row.rounds);
            }
            self.oracle.bot_reports(&self.world, pull, &decision, is_fresh);
            (row.record, row.standing, row.wake_at) = (decision.record, decision.standing, decision.wake_at);
            match decision.action.filter(|_| may_act) {
                Some(Action::Start(_)) if mishap == Some(Mishap::CrashBeforeTheRound) => {
                    row.snapshot = Some(snapshot);
                    self.reached.insert("a crash before a round");
                    return self.restart();
                }
                Some(Action::Start(_)) if mishap == Some(Mishap::FetchFails) => {
                    (row.record.trouble, may_act) = (Some("cannot fetch".into()), false);
                }
                Some(Action::Start(start)) => self.start(pull, &start),
                Some(Action::Merge { bid, .. }) if mishap == Some(Mishap::MergeRefused) => {
                    row.record.merge_refusal = Some(MergeRefusal { bid, message: "protected".into() });
                }
                Some(Action::Merge { bid, tree }) => {
                    self.oracle.bot_merges(&self.world, pull, &bid.head, &tree);
                    self.reached.insert("an automatic merge");
                    self.world.merge(pull);
                    snapshot = self.read(pull);
                }
                Some(Action::FollowMerge(_)) => row.record.aftermath = Some(MergeOutcome::ByHand),
                None if !decision.cancel.is_empty() => {}
                None => {
                    row.spent_labels = decision.spent_labels;
                    if !self.explain(pull, &snapshot) {
                        self.rows[pull].snapshot = Some(snapshot);
                        return self.schedule();
                    }
                }
            }
        }
        self.oracle.require(false, Promise::Settles);
    }

    fn start(&mut self, pull: usize, start: &Start) {
        let (world, row) = (&self.world, &mut self.rows[pull]);
        let checkout = Checkout {
            change: Some((pull, world.pulls[pull].head())),
            target: world.pulls[pull].target,
            tip: world.tip(pull),
            dependency: if start.upstream().is_empty() { world.dependency_tip() } else { world.upstream.head() },
        };
        let plan =
            start.plan(REPO, PullNumber(pull as u64), checkout.tip.sha(), checkout.basis(world.dependency_tip()), 0);
        let is_wanted = |job: &Job| match start.trigger() {
            Trigger::Requested(Request { kind: RequestKind::Run { jobs, .. }, .. }) => job.name.as_str() == jobs,
            _ => job.on.contains(&Occasion::PullRequest),
        };
        let changed = [if checkout.head_is(Flavour::Docs) { "docs" } else { "src" }.into()];
        let (earlier, fresh_for) = (&row.rounds[..], self.rules.stale_after);
        let selection = JobSelection { plan: &plan, changed: Some(&changed), earlier, fresh_for, now: world.now };
        let entries = selection.select(&policy::with_needs(site::jobs(&self.setup), is_wanted, |_| true));
        self.oracle.bot_serves(pull, &plan.trigger);
        if policy::note_start(&mut row.record, &plan, entries.len(), &row.rounds) {
            self.open_round(plan, checkout, entries);
        }
    }

    /// Each removal is made once, whichever labelling it then meets.
    pub fn publish(&mut self) {
        for (pull, row) in self.rows.iter_mut().enumerate() {
            for (label, event) in take(&mut row.spent_labels) {
                if self.world.pulls[pull].is_open() && !row.removed.contains(&event) {
                    row.removed.push(event);
                    let tag = if label == self.rules.labels.retest { Tag::Retest } else { Tag::Inspected };
                    self.world.unlabel(pull, tag, Person::Bot);
                }
            }
        }
    }

    pub fn restart(&mut self) {
        for row in &mut self.rows {
            let stored = serde_json::to_string(&(&row.record, &row.snapshot, &row.standing)).unwrap();
            (row.record, row.snapshot, row.standing) = serde_json::from_str(&stored).unwrap();
            row.spent_labels.clear();
        }
        self.schedule();
    }
}
