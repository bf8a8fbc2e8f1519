//! The real binary, killed again and again inside batches and searches for a culprit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use autotester::demo::{HubPull, Intercept};
use fastrand::Rng;

use crate::automerge::AUTOMERGE;
use crate::crash_rig::{Served, exits_with};
use crate::scene::{Scene, assert_has, eventually, posts, states, status_comment};

const JOBS: &str = r#"
jobs:
  - name: link
    steps:
      - echo "$AUTOTESTER_PURPOSE $(git rev-parse HEAD^{tree}) $AUTOTESTER_PULLS" >>$SCENE/ledger
      - cc -shared -fPIC *.c
"#;

/// Far more than any of these stories takes.
const MOST_KILLS: usize = 400;

/// Starts the bot and kills it at a random moment, until `is_done`. Gives the number of kills.
fn kill_until(scene: &Scene, is_done: impl Fn() -> bool) -> usize {
    let mut random = Rng::with_seed(std::env::var("AUTOTESTER_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    scene.hub.set_quota(u64::MAX);
    scene.hub.set_hook(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        Intercept::Proceed
    });
    let lives = (0..MOST_KILLS).take_while(|_| !is_done()).inspect(|_| {
        // A life is measured in calls, so that the bot gets as far on a slow machine as on a fast one.
        let last_call = calls.load(Ordering::Relaxed) + random.usize(10..250);
        let _bot = Served::start(scene);
        eventually("the bot goes on calling", || calls.load(Ordering::Relaxed) >= last_call || is_done());
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
    });
    let kills = lives.count();
    assert!(kills < MOST_KILLS, "{}", scene.read("bot.log"));
    exits_with(0, scene, &["poll", "--wait"]);
    kills
}

/// The runs since the ledger was emptied. None of them may be there twice.
fn runs(scene: &Scene) -> usize {
    let ledger = scene.read("ledger");
    assert_eq!(BTreeSet::from_iter(ledger.lines()).len(), ledger.lines().count(), "something ran twice:\n{ledger}");
    ledger.lines().count()
}

fn approved(scene: &Scene, file: &str, name: &str) -> HubPull {
    let pull = scene.repo.propose("maintainer", [(format!("{file}.c"), format!("int {name} = 1;\n"))]);
    pull.approve("reviewer");
    pull
}

#[test]
fn a_batch_with_a_bad_entry_lands_as_it_would_without_kills() {
    let scene = Scene::with_rules(JOBS, "automerge: true\nmerge_batch: 8");
    let pulls =
        [("a", "a"), ("b", "b"), ("c", "c"), ("d", "a"), ("e", "e")].map(|(file, name)| approved(&scene, file, name));
    exits_with(0, &scene, &["poll", "--wait"]);
    scene.write("ledger", "");
    pulls.iter().for_each(|pull| pull.label("maintainer", AUTOMERGE));
    let kills = kill_until(&scene, || pulls[4].merge_commit().is_some());

    assert_eq!(pulls.each_ref().map(|pull| pull.merge_commit().is_some()), [true, true, true, false, true]);
    assert_eq!(states(&pulls[3])[1], "failure");
    assert_has(&scene.read("ledger"), &scene.repo.git(&["rev-parse", "main^{tree}"]));
    assert!(runs(&scene) <= 6, "{}", scene.read("ledger"));
    println!("{kills} kills, {} runs", runs(&scene));
}

#[test]
fn a_search_names_its_culprit_once_however_often_it_is_killed() {
    let scene = Scene::new(JOBS);
    scene.repo.commit("main", [("base.c", "int base = 1;\n")]);
    let [first, guilty] = [approved(&scene, "a", "a"), approved(&scene, "b", "a")];
    exits_with(0, &scene, &["poll", "--wait"]);
    let pad = |from: usize| (from..from + 7).for_each(|n| drop(scene.repo.commit("main", [("README", n.to_string())])));
    first.merge("maintainer");
    pad(0);
    let culprit = guilty.merge("maintainer");
    pad(7);
    let blocked = approved(&scene, "c", "c");
    scene.write("ledger", "");
    let marker = format!("<!-- autotester:culprit {culprit} -->");
    let kills = kill_until(&scene, || blocked.comments().iter().any(|comment| comment.body.contains(&marker)));

    assert_has(&status_comment(&blocked), &marker);
    assert_eq!((posts(&guilty).len(), posts(&first).len()), (1, 0));
    assert!(runs(&scene) <= 8, "{}", scene.read("ledger"));
    println!("{kills} kills, {} runs", runs(&scene));
}
