//! The real binary, killed and reloaded again and again while GitHub fails and people go on working.
//!
//! `AUTOTESTER_KILLS` says how often, and `AUTOTESTER_SEED` picks the moments, the failures and the deeds.

mod branches;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use autotester::demo::{HubPull, Intercept, Reply};
use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::crash_rig::*;
use crate::scene::*;

const FAILING_CALLS: f64 = 0.15;

/// `check` fails on a head whose `state` says so.
const JOBS: &str = r#"
defaults:
  setup: echo $KERNELS_SOURCE_SHA $AUTOTESTER_JOB $AUTOTESTER_ATTEMPT >> $SCENE/ledger
jobs:
  - { name: build, steps: "sleep 0.5; test -e README" }
  - { name: check, steps: "grep -q good state" }
"#;

/// How often `build` and `check` have run on each head.
fn ledger(scene: &Scene) -> BTreeMap<String, [usize; 2]> {
    let mut runs = BTreeMap::<_, [usize; 2]>::new();
    for line in scene.read("ledger").lines() {
        runs.entry(line[..40].to_owned()).or_default()[usize::from(line.contains(" check "))] += 1;
    }
    runs
}

/// What one head is owed.
struct Head {
    sha: String,
    is_good: bool,
    runs: [usize; 2],
    /// It was replaced before its verdict, so its jobs may not have begun.
    was_cut_short: bool,
}

struct Story {
    pull: HubPull,
    heads: Vec<Head>,
}

impl Story {
    fn open(scene: &Scene, index: usize) -> Self {
        let pull = scene.repo.propose("maintainer", [("state", format!("good {index}"))]);
        Self { heads: vec![Head { sha: pull.head(), is_good: true, runs: [1, 1], was_cut_short: false }], pull }
    }

    fn head(&self) -> &Head {
        self.heads.last().unwrap()
    }

    fn is_served(&self, scene: &Scene) -> bool {
        let Head { sha, is_good, runs, .. } = self.head();
        let has_run = ledger(scene).get(sha).is_some_and(|ran| ran[0] >= runs[0] && ran[1] >= runs[1]);
        has_run && self.pull.labels().is_empty() && verdict(&self.pull) == if *is_good { "success" } else { "failure" }
    }

    /// A RETEST is added only when the last has been served, so that each is owed a round of its own.
    fn go_on(&mut self, scene: &Scene, random: &mut Rng) {
        let is_served = self.is_served(scene);
        let head = self.heads.last_mut().unwrap();
        if is_served && random.bool() {
            head.runs = [head.runs[0] + usize::from(head.is_good), head.runs[1] + 1];
            self.pull.label("maintainer", "AT: RETEST");
        } else if is_served || head.runs == [1, 1] && random.u8(..8) == 0 {
            head.was_cut_short = !is_served;
            let is_good = random.bool();
            let sha =
                self.pull.push([("state", format!("{} {}", if is_good { "good" } else { "bad" }, random.u64(..)))]);
            self.heads.push(Head { sha, is_good, runs: [1, 1], was_cut_short: false });
        }
    }

    fn check(&self, scene: &Scene) {
        let comment = status_comment(&self.pull);
        assert!(self.is_served(scene), "{comment}");
        assert_has(&comment, if self.head().is_good { "### ✅" } else { "### ❌" });
        for Head { sha, is_good, runs, was_cut_short } in &self.heads {
            let ran = ledger(scene).remove(sha).unwrap_or_default();
            assert!(
                ran == *runs || *was_cut_short && ran.iter().all(|&count| count <= 1),
                "{ran:?} for {runs:?} on {sha}: {comment}"
            );
            assert!(*is_good || greens(scene, sha) == 0, "{sha} was wrongly green");
            let notices = posts(&self.pull).into_iter().filter(|notice| notice.contains(&sha[..7])).count();
            assert!(*is_good || *was_cut_short || notices > 0 || *sha != self.head().sha, "nobody was told of {sha}");
            assert!(notices <= 1, "{sha} has {notices} notices: {:?}", posts(&self.pull));
        }
    }
}

/// Moves the jobs' folders and changes their slots, which changes no job's identity.
fn change_settings(scene: &Scene, random: &mut Rng) {
    let work_dir = random.choice(["", "one", "two"]).unwrap();
    let changing = format!("work_dir: {work_dir}, slots: {}", random.usize(1..=4));
    let settings = scene.read("autotester.yaml");
    let changed = regex::Regex::new(r"(work_dir: \w*, )?slots: \d").unwrap().replace(&settings, changing);
    // The bot may be reading them.
    scene.write("settings.new", &changed);
    std::fs::rename(scene.path("settings.new"), scene.path("autotester.yaml")).unwrap();
}

#[test]
fn nothing_is_lost_or_doubled_however_often_the_bot_is_killed_or_reloaded() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, mut random) = (setting("AUTOTESTER_KILLS", 12), Rng::with_seed(setting("AUTOTESTER_SEED", 1)));
    let scene = Scene::with_rules(JOBS, "controls: false");
    scene.hub.set_quota(u64::MAX);
    let calls = Arc::new(AtomicUsize::new(0));
    let (counter, dice) = (calls.clone(), Mutex::new(random.fork()));
    scene.hub.set_hook(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        match dice.lock().f64() / FAILING_CALLS {
            ..0.5 => Intercept::Instead(Reply::error(503, "Service Unavailable")),
            ..1.0 => Intercept::After(Reply::error(502, "Bad Gateway")),
            _ => Intercept::Proceed,
        }
    });
    let mut stories = Vec::from_iter((0..4).map(|index| Story::open(&scene, index)));
    for _ in 0..kills {
        // A life is measured in calls, so that the bot gets as far on a slow machine as on a fast one.
        let last_call = calls.load(Ordering::Relaxed) + random.usize(..80);
        let said = |words| scene.read("bot.log").matches(words).count();
        let starts = said("serving");
        change_settings(&scene, &mut random);
        let mut bot = Served::start(&scene);
        stories.iter_mut().for_each(|story| story.go_on(&scene, &mut random));
        if random.bool() {
            eventually("it serves", || said("serving") > starts);
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
            let reloads = said("reloaded the settings");
            change_settings(&scene, &mut random);
            kill_process(Pid::from_child(&bot.0), Signal::HUP).unwrap();
            eventually("it has reloaded", || said("reloaded the settings") > reloads);
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
        }
        eventually("the bot goes on calling", || {
            assert_eq!(bot.0.try_wait().unwrap(), None, "{}", scene.read("bot.log"));
            calls.load(Ordering::Relaxed) >= last_call
        });
        std::thread::sleep(Duration::from_millis(random.u64(..50)));
    }
    let bot = Served::start(&scene);
    eventually("every verdict has arrived", || stories.iter().all(|story| story.is_served(&scene)));
    drop(bot);
    scene.hub.clear_hook();
    exits_with(0, &scene, &["poll", "--wait"]);

    stories.iter().for_each(|story| story.check(&scene));
    let ledger = scene.read("ledger");
    assert_eq!(BTreeSet::from_iter(ledger.lines()).len(), ledger.lines().count(), "an attempt ran twice");
    let heads = Vec::from_iter(stories.iter().flat_map(|story| &story.heads));
    let retests: usize = heads.iter().map(|head| head.runs[1] - 1).sum();
    println!(
        "{kills} kills, {} reloads, {calls:?} calls, {} heads, {retests} retests, {} jobs",
        scene.read("bot.log").matches("reloaded the settings").count(),
        heads.len(),
        ledger.lines().count()
    );
}
