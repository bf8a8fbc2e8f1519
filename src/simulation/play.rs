//! Plays the steps of a history.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::history::{ALL, Deed, Ending, Flavour, Line, Person, Setup, Step, Tag, Target, Version};
use super::machines::{Machines, Surroundings};
use super::oracle::Promise;
use super::process::Process;
use super::sabotage::Sabotage;
use super::state::{Outbox, State};
use super::storage::Storage;
use super::world::{REPO, Serial};
use crate::engine::{self, Freshness, Milestones, Task, Wake};
use crate::model::{ButtonPress, PullNumber, PullState, Timestamp, between, later};

/// Far more passes than five automatic rounds of each pull request take.
const PATIENCE: usize = 100;
/// The bot's longest pause after a failure, and its longest deadline in the merge queue.
const LONGEST_PAUSE: u64 = 301;
const LONGEST_DEADLINE: u64 = 2 * 3600 + 1;

pub struct Simulation {
    state: Arc<Mutex<State>>,
    process: Process,
    /// Absent until the bot's first sweep.
    watched_since: Option<Timestamp>,
}

impl Simulation {
    pub fn new(setup: &Setup, sabotage: Option<Sabotage>, storage: Arc<dyn Storage>) -> Self {
        let state = Arc::new(Mutex::new(State::new(setup, sabotage, storage)));
        Self { process: Process::start(&state), state, watched_since: None }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn is_breached(&self) -> bool {
        self.state().oracle.breach.is_some()
    }

    /// Stops at the first broken promise.
    pub fn play(&mut self, steps: &[Step]) {
        for &step in steps {
            if !self.is_breached() {
                self.step(step);
            }
        }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::RetargetUnannounced(pull, target) => {
                self.play(&[Step::Poll, Step::On(pull, Deed::Retarget(target))]);
                let serial = self.state().world.serial;
                self.state().world.unannounced = Some(serial);
                self.play(&[Step::Poll]);
                self.state().world.unannounced = None;
            }
            Step::EditJobs(version) if !self.state().setup.jobs_in_repo && version != Version::Unreadable => {
                self.state().world.operators_jobs = version;
                self.restart();
            }
            Step::Clear => {
                self.state().world.hindrances.clear();
                self.look();
                self.play(&[Step::Wait(LONGEST_PAUSE)]);
            }
            Step::Hinder(hindrance) => {
                self.state().world.hindrances.insert(hindrance);
                self.look();
            }
            Step::Sweep => self.sweep(),
            Step::Run(most) => self.run(most),
            Step::Poll => self.play(&[Step::Sweep, Step::Run(ALL)]),
            Step::Publish => self.state().publish(&self.process.rules),
            Step::Restart => self.restart(),
            Step::End(choice, ending) => _ = self.end_attempt(choice, ending),
            Step::Work => self.work(),
            Step::Outwait => self.outwait(),
            _ => change_world(&mut self.state(), step, self.watched_since),
        }
    }

    fn sweep(&mut self) {
        self.process.sweep(self.watched_since);
        if self.watched_since.is_none() {
            let now = self.state().world.now;
            self.watched_since = Some(now);
            // A comment of this very second is history if the first reading has it, so nothing may come in between.
            self.run(ALL);
        }
    }

    fn run(&mut self, most: usize) {
        let ran = (0..most).take_while(|_| !self.is_breached() && self.step_process()).count();
        self.state().oracle.require(ran < ALL, Promise::Settles);
    }

    fn step_process(&mut self) -> bool {
        let has_run = self.process.step();
        self.with_machines(|_, _| ());
        has_run
    }

    /// Does something to the machines, lets them move along, and passes their news on as the dispatcher does.
    fn with_machines<T>(&self, change: impl FnOnce(&mut Machines, &mut Surroundings) -> T) -> T {
        let State { setup, world, oracle, storage, ledger, sabotage, machines, wakes, .. } = &mut *self.state();
        let mut around =
            Surroundings { world, oracle, storage: &**storage, ledger, harness: setup.harness, sabotage: *sabotage };
        let result = change(machines, &mut around);
        wakes.extend(machines.move_along(&mut around).iter().flat_map(|news| engine::wakes_for(news, world.now)));
        result
    }

    /// The scheduler looks at all its rounds, as it does when it starts and when a device's health changes.
    fn look(&self) {
        self.with_machines(|machines, _| machines.touched.extend(machines.rounds.keys()));
    }

    fn end_attempt(&self, choice: usize, ending: Ending) -> bool {
        self.with_machines(|machines, around| machines.end_attempt(choice, ending, around))
    }

    fn restart(&mut self) {
        self.process = Process::start(&self.state);
        let mut state = self.state();
        state.wakes.clear();
        state.outbox = Outbox::default();
        state.machines.milestones = Milestones::default();
        drop(state);
        self.look();
    }

    /// Changes whenever the bot does something that outlasts a poll.
    fn progress(&self) -> (u64, Serial, usize) {
        let state = self.state();
        (state.machines.last_attempt, state.world.serial, state.oracle.deeds())
    }

    /// Each pass takes two seconds. It ends when a few in a row have changed nothing.
    fn work(&mut self) {
        let mut idle_passes = 0;
        for _ in 0..PATIENCE {
            let before = self.progress();
            self.play(&[Step::Poll]);
            let mut has_run = false;
            while self.end_attempt(0, Ending::Deserved) {
                has_run = true;
            }
            self.play(&[Step::Run(ALL), Step::Publish, Step::Wait(2)]);
            idle_passes = if has_run || self.progress() != before { 0 } else { idle_passes + 1 };
            let State { world, oracle, .. } = &mut *self.state();
            if oracle.breach.is_some()
                || idle_passes >= 2
                    && world.lagging_tip.is_none_or(|(_, _, until)| between(until, world.now).as_secs() > 4)
            {
                return oracle.bot_is_idle(world);
            }
        }
        self.state().oracle.require(false, Promise::Settles);
    }

    /// Works and waits in turn, until waiting out the longest deadline brings nothing new.
    fn outwait(&mut self) {
        self.play(&[Step::LookupsRecover, Step::Work]);
        let mut idle_waits = 0;
        for _ in 0..PATIENCE {
            let before = self.progress();
            self.play(&[Step::Wait(LONGEST_DEADLINE)]);
            self.with_machines(|machines, _| machines.touched.extend(machines.rounds.keys().next()));
            self.play(&[Step::Work]);
            idle_waits = if self.progress() == before { idle_waits + 1 } else { 0 };
            let State { setup, world, oracle, .. } = &mut *self.state();
            // A timed retry takes two of these waits. Hindrances may also run out a batch's deadline, and then a turn's.
            let silent_deadlines = if setup.merge_batch > 1 { world.hindrances.len().min(2) } else { 0 };
            if oracle.breach.is_some() || idle_waits >= 2 + silent_deadlines {
                return oracle.deadlines_have_passed(world);
            }
        }
        self.state().oracle.require(false, Promise::Settles);
    }

    /// Clears every hindrance and gives the bot all the time that it asks for. It must then be done for good.
    pub fn settle(&mut self) {
        self.play(&[Step::LookupsRecover, Step::Clear, Step::Poll, Step::Wait(1)]);
        let pulls = self.state().world.pulls.len();
        for pull in 0..pulls {
            let is_unwatched = self.state().world.pulls[pull].target == Target::Attic;
            let retarget = is_unwatched.then_some(Deed::Retarget(Target::Develop));
            let deeds = [Deed::Reopen, Deed::Draft(false), Deed::Remove(Tag::Wip)].into_iter().chain(retarget);
            let grants = [Line::Inspect(0), Line::InspectUpstream]
                .map(|line| Step::On(pull, Deed::Say(Person::Maintainer, line)));
            self.play(&Vec::from_iter(deeds.map(|deed| Step::On(pull, deed)).chain([Step::Wait(1)]).chain(grants)));
        }
        self.play(&[Step::Outwait]);
        let State { world, oracle, .. } = &mut *self.state();
        oracle.all_is_over(world);
    }
}

/// The steps in which the bot has no part.
fn change_world(state: &mut State, step: Step, watched_since: Option<Timestamp>) {
    let State { world, oracle, storage, machines, wakes, .. } = state;
    let webhook = |pull: usize, now| Wake::news(REPO, Task::Pull(PullNumber(pull as u64)), Freshness::Reread, now);
    match step {
        Step::On(pull, deed) => {
            oracle.person_acts(world, pull, deed, watched_since);
            world.apply(pull, deed);
            if let Some(&(act, kind)) = world.pulls[pull].presses.last().filter(|(act, _)| act.serial == world.serial) {
                let delivery = act.serial.to_string();
                let press = ButtonPress { delivery, by: act.by.login(), head: act.head.sha(), kind, at: Some(act.at) };
                storage.press_button(PullNumber(pull as u64), &press);
                wakes.push(webhook(pull, world.now));
            }
        }
        Step::Enqueue(pull) => world.enqueue(pull),
        Step::Dequeue(pull) => world.dequeue(pull),
        Step::Deliver(pull) => wakes.push(webhook(pull, world.now)),
        Step::MoveTarget(target, flavour) => world.move_target(target, flavour),
        Step::MoveDocs(target) => world.move_docs(target),
        Step::MoveLibrary(flavour) => world.library = world.objects.advance(world.library, flavour),
        Step::PileOnLibrary => world.library = world.objects.pile(world.library, world.library),
        Step::PileOnTarget | Step::RewriteTarget => world.pile_on_target(step == Step::RewriteTarget),
        Step::PushUpstream if world.upstream.is_open() => world.upstream.heads.push(world.objects.head(Flavour::Plain)),
        Step::MergeUpstream if world.upstream.is_open() => {
            world.library = world.objects.head(Flavour::Plain);
            world.upstream.state = PullState::Merged { commit: world.library.sha(), at: world.now };
        }
        Step::Trust(person, true) => {
            world.trusted.insert(person);
            world.ever_trusted.insert(person);
        }
        Step::Trust(person, false) => world.trusted.retain(|other| *other != person),
        Step::LookupFails(person) => world.failing_lookups.extend([person]),
        Step::LookupsRecover => world.failing_lookups.clear(),
        Step::Arrange(mishap) => world.mishap = Some(mishap),
        Step::LoseArtifacts => machines.lost_up_to = oracle.last_ended_attempt(),
        Step::Wait(seconds) => world.now = later(world.now, Duration::from_secs(seconds)),
        _ => {}
    }
    world.tend_queue();
}
