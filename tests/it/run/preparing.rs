//! What `run` takes over from the bot and from earlier runs.

use crate::checkouts::git;
use crate::checkouts::sharing::{bytes_in, noise};
use crate::crash_rig::exits_with;
use crate::scene::{Scene, assert_has};

/// The job adds its purpose to a cache, and shows what is there then.
const NOTING: &str = "jobs:
  - name: build
    cache: [notes]
    steps: 'cd $AUTOTESTER_CACHE/notes; echo $AUTOTESTER_PURPOSE >>all; xargs <all >$SCENE/seen'";

fn with_clone(jobs: &str) -> Scene {
    let scene = Scene::new(jobs);
    git(&scene.path(""), &["-c", "http.proxy=", "clone", "-q", &scene.repo.clone_url(), "tree"]);
    scene
}

/// Gives what it said.
fn run(scene: &Scene) -> String {
    exits_with(0, scene, &["run", "--jobs", "jobs.yaml", "--config", "autotester.yaml", "tree"])
}

fn test_a_pull_request(scene: &Scene) {
    scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
}

#[test]
fn run_and_the_bot_share_caches_whichever_comes_first() {
    let scene = with_clone(NOTING);
    run(&scene);
    test_a_pull_request(&scene);
    assert_eq!(scene.read("seen"), "local pull_request\n");

    let scene = with_clone(NOTING);
    test_a_pull_request(&scene);
    git(&scene.path("tree"), &["commit", "-q", "--allow-empty", "-m", "My own work"]);
    run(&scene);
    test_a_pull_request(&scene);
    assert_eq!(scene.read("seen"), "pull_request local pull_request\n");
}

#[test]
fn a_fetched_pull_request_only_reads_the_bots_caches_and_another_project_does_not_see_them() {
    let scene = with_clone(NOTING);
    let tree = scene.path("tree");
    scene.repo.propose("outsider", [("b", "")]);
    test_a_pull_request(&scene);
    git(&tree, &["-c", "http.proxy=", "pull", "-q", "origin", "refs/pull/1/head"]);
    git(&tree, &["commit", "-q", "--allow-empty", "-m", "On top of it"]);
    assert_has(&run(&scene), "a copy of the bot's caches");
    assert_eq!(scene.read("seen"), "pull_request local\n");

    git(&tree, &["remote", "set-url", "origin", "https://example.org/example/other.git"]);
    run(&scene);
    assert_eq!(scene.read("seen"), "local\n");
    test_a_pull_request(&scene);
    assert_eq!(scene.read("seen"), "pull_request pull_request\n");
}

#[test]
fn run_says_what_it_prepares_and_copies_a_history_only_once() {
    let scene = Scene::new("");
    scene.repo.commit("main", [("data", noise(2 << 20))]);
    scene.repo.commit("main", [("data", "")]);
    let library = scene.hub.create_repo("example/lib", [("lib.c", "")]).clone_url();
    let dependency = format!("{{ alias: LIB, url: '{library}', ref: main }}");
    scene.write("jobs.yaml", &format!("jobs: [{{ name: a, dependencies: [{dependency}], steps: 'false' }}]"));
    git(&scene.path(""), &["clone", "-q", "--no-local", scene.repo.git_dir().to_str().unwrap(), "tree"]);
    let run = |edit: &str| {
        scene.write("tree/edited.c", edit);
        let said = exits_with(1, &scene, &["run", "--jobs", "jobs.yaml", "tree"]);
        (said, bytes_in(&scene.path("cache")))
    };
    let (said, first) = run("first");
    for step in ["reading   the work tree", "fetching  LIB at main", "starting  1 job"] {
        assert_has(&said, step);
    }
    let (_, second) = run("second");
    assert!(second - first < 1 << 20, "{first} bytes, then {second}");
}
