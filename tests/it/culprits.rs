//! The search for the commit that broke a branch or a dependency, and who is told of it.

use autotester::demo::{Commit, HubPull, HubRepo, Intercept};

use crate::automerge::AUTOMERGE;
use crate::blame::{SOUND, unsound};
use crate::scene::*;

/// Notes each control's commit, and holds it while the scene has the file `hold` and the tip has had its own.
const JOBS: &str = r#"
jobs:
  - name: build
    on: [pull_request, schedule]
    steps:
      - '[ $AUTOTESTER_PURPOSE != control ] || git rev-parse HEAD >>$SCENE/tried'
      - 'while [ $AUTOTESTER_PURPOSE = control -a -e $SCENE/hold -a ! -e tip ]; do sleep 0.05; done'
      - 'cc $(cat $SCENE/flags 2>&-) -fsyntax-only *.c'
"#;

pub fn jobs() -> String {
    JOBS.replace("    on: [pull_request, schedule]\n", "")
}

/// A scene in which a pull request has passed on `main` as it is.
pub fn passed(jobs: &str, rules: &str, files: &[(&str, &str)]) -> Scene {
    let scene = Scene::with_rules(jobs, rules);
    scene.repo.commit("main", files.iter().copied().chain([("base.c", SOUND)]));
    let pull = scene.repo.propose("maintainer", [("first", "")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "success", "{}", status_comment(&pull));
    scene.runs();
    scene
}

/// Pushes `count` commits, of which the one at `bad` has the `fault`. The last has the file `tip`.
pub fn history(repo: &HubRepo, count: usize, bad: usize, fault: (&str, &str)) -> Vec<String> {
    let push = |index| {
        let commit =
            Commit::from([(if index + 1 == count { "tip" } else { "log" }, format!("{}{index}", repo.tip("main")))]);
        repo.commit("main", if index == bad { commit.file(fault.0, fault.1) } else { commit })
    };
    (0..count).map(push).collect()
}

pub fn broken_history(scene: &Scene, count: usize, bad: usize) -> Vec<String> {
    history(&scene.repo, count, bad, ("base.c", &unsound("lost")))
}

pub fn blocked(scene: &Scene) -> HubPull {
    let pull = scene.repo.propose("maintainer", [("notes", scene.repo.tip("main"))]);
    scene.settle();
    pull
}

fn culprits(pull: &HubPull) -> Vec<String> {
    let named = |line: &str| Some(line.strip_prefix("<!-- autotester:culprit ")?.strip_suffix(" -->")?.into());
    status_comment(pull).lines().filter_map(named).collect()
}

#[track_caller]
fn assert_named(pull: &HubPull, commits: &[&String]) {
    assert_eq!(Vec::from_iter(&culprits(pull)), commits, "in:\n{}", status_comment(pull));
}

fn controls(scene: &Scene) -> Vec<String> {
    scene.runs().iter().filter_map(|run| Some(run.strip_prefix("control ")?.into())).collect()
}

fn range(good: &str, bad: &str) -> String {
    format!("`{}..{}`", &good[..7], &bad[..7])
}

/// Sweeps until the search's first run, after the tip's, is held.
pub fn hold_search(scene: &Scene) -> HubPull {
    scene.write("hold", "");
    let pull = scene.repo.propose("maintainer", [("notes", "")]);
    eventually("the search runs", || {
        scene.poll();
        scene.read("tried").lines().count() == 2
    });
    scene.poll();
    pull
}

#[test]
fn one_bad_commit_among_32_is_named_within_8_runs_however_many_it_blocks() {
    for (bad, blocked) in [(0, 1), (19, 5), (31, 1)] {
        let scene = passed(&jobs(), "", &[]);
        let good = scene.repo.tip("main");
        let commits = broken_history(&scene, 32, bad);
        let pulls = scene.repo.propose_many("maintainer", blocked);
        scene.settle();
        pulls.iter().for_each(|pull| assert_named(pull, &[&commits[bad]]));
        let runs = controls(&scene).len();
        println!("commit {bad}: {runs} runs");
        assert!(runs <= 8, "{runs} runs for commit {bad}");
        let [issue] = &scene.repo.issues()[..] else { panic!("there is not one issue") };
        for part in [&range(&good, &commits[31]), &commits[bad], "lost", "**Culprit:**"] {
            assert_has(&issue.body, part);
        }

        scene.repo.commit("main", [("base.c", SOUND)]);
        scene.settle();
        assert!(pulls.iter().all(|pull| states(pull)[1] == "success"));
        assert!(!scene.repo.issues()[0].is_open());
        assert_eq!(controls(&scene).len(), 1);
    }
}

#[test]
fn the_range_comes_at_once_and_the_search_outlives_the_bot_and_a_mend() {
    let scene = passed(&jobs(), "", &[]);
    let good = scene.repo.tip("main");
    scene.repo.commit("main", [("README", "more\n")]);
    let culprit = scene.repo.propose("maintainer", [("base.c", unsound("lost"))]);
    let merge = culprit.merge("maintainer");
    let later = history(&scene.repo, 4, 9, ("", ""));
    let pull = hold_search(&scene);
    assert_has(&status_comment(&pull), &range(&good, &later[3]));
    assert_named(&pull, &[]);

    scene.kill_bot();
    scene.repo.commit("main", [("base.c", SOUND)]);
    eventually("the mend is found", || {
        scene.poll();
        states(&pull)[1] == "success"
    });
    scene.kill_bot();
    scene.remove("hold");
    scene.settle();
    scene.kill_bot();
    scene.settle();
    let [notice] = &posts(&culprit)[..] else { panic!("{:?}", posts(&culprit)) };
    for part in [&merge[..7], "lost", "mended since"] {
        assert_has(notice, part);
    }
    assert_eq!(scene.repo.issues().len(), 0);
    let tried = scene.read("tried");
    assert!(tried.lines().all(|commit| tried.matches(commit).count() == 1), "{tried}");
}

#[test]
fn after_a_force_push_only_a_commit_of_the_new_history_is_named() {
    let scene = passed(&jobs(), "", &[]);
    let good = scene.repo.tip("main");
    broken_history(&scene, 6, 1);
    let pull = hold_search(&scene);
    scene.repo.set_branch("main", &good);
    let rewritten = broken_history(&scene, 5, 3);
    scene.remove("hold");
    scene.settle();
    scene.settle();
    assert_named(&pull, &[&rewritten[3]]);
}

#[test]
fn what_one_pull_request_landed_is_one_step_and_it_is_told_once() {
    for method in ["merge", "squash", "rebase"] {
        let jobs =
            "jobs: [{ name: build, steps: ['test ! -e evil || touch $SCENE/evil', 'test ! -e trigger || cc -c *.c'] }]";
        let scene = passed(jobs, &format!("automerge: {method}"), &[]);
        let culprit = scene.repo.propose("maintainer", [("evil", "")]);
        culprit.push(Commit::default().remove("evil").file("base.c", unsound("lost")));
        culprit.push([("NEWS", "news\n")]);
        culprit.approve("reviewer");
        culprit.label("maintainer", AUTOMERGE);
        // It lands on another tip than it passed on, so only git tells which commits are its own.
        let repo = scene.repo.clone();
        scene.hub.set_hook(move |request| {
            if request.path.ends_with("/merge") {
                repo.commit("main", [("trigger", "")]);
            }
            Intercept::Proceed
        });
        scene.settle();
        let before = posts(&culprit).len();
        history(&scene.repo, 1, 9, ("", ""));
        let pull = blocked(&scene);
        assert_named(&pull, &[&culprit.merge_commit().unwrap()]);
        assert_has(&status_comment(&pull), &format!("from #{}", culprit.number()));
        assert!(!scene.path("evil").exists(), "{method}");
        scene.kill_bot();
        blocked(&scene);
        assert_eq!(posts(&culprit).len(), before + 1, "{method}");
    }
}

#[test]
fn the_cheapest_job_searches_from_the_last_pass_that_is_known() {
    let jobs = "jobs: [{ name: slow, steps: ['sleep 4', 'cc -c *.c'] }, { name: quick, steps: ['cc -c *.c'] }]";
    let scene = passed(jobs, "", &[]);
    history(&scene.repo, 24, 99, ("", ""));
    let good = scene.repo.tip("main");
    blocked(&scene);
    let commits = broken_history(&scene, 4, 2);
    let pull = blocked(&scene);
    assert_named(&pull, &[&commits[2]]);
    assert_has(&status_comment(&pull), &range(&good, &commits[3]));
    let controls = controls(&scene);
    let count = |job| controls.iter().filter(|run| *run == job).count();
    assert!(count("slow") <= 1 && count("quick") == 3, "{controls:?}");
}

#[test]
fn nobody_is_named_where_the_old_pass_fails_too() {
    let scene = passed(&jobs(), "", &[("keyword.c", "void f(int *restrict p);\n")]);
    history(&scene.repo, 3, 9, ("", ""));
    scene.write("flags", "-std=c89");
    let pull = blocked(&scene);
    assert_named(&pull, &[]);
    assert_has(&status_comment(&pull), "the machines changed");
}

#[test]
fn a_pull_request_that_passed_by_mending_its_base_misleads_nobody() {
    let scene = passed(&jobs(), "", &[]);
    let commits = broken_history(&scene, 3, 1);
    let mend = scene.repo.propose("maintainer", [("base.c", SOUND)]);
    scene.settle();
    assert_eq!(states(&mend)[1], "success");
    history(&scene.repo, 2, 9, ("", ""));
    assert_named(&blocked(&scene), &[&commits[1]]);

    mend.label("maintainer", "AT: RETEST");
    scene.settle();
    assert!(scene.repo.issues()[0].is_open());
}

#[test]
fn commits_that_fail_otherwise_are_skipped_and_beside_the_culprit_leave_a_range() {
    let jobs = "jobs: [{ name: build, steps: ['test ! -s other', 'cc -c *.c'] }]";
    for gap in [0, 1] {
        let scene = passed(jobs, "", &[]);
        let good = history(&scene.repo, 2, 9, ("", "")).remove(1);
        scene.repo.commit("main", [("other", "broken")]);
        let commits = (0..=gap).map(|index| {
            let commit = Commit::from([("other", ""), ("log", "mended")]);
            scene.repo.commit("main", if index == gap { commit.file("base.c", unsound("lost")) } else { commit })
        });
        let bad = Vec::from_iter(commits).remove(gap);
        history(&scene.repo, 1, 9, ("", ""));
        let pull = blocked(&scene);
        assert_named(&pull, &[&bad][..gap]);
        assert!(gap == 1 || status_comment(&pull).contains(&range(&good, &bad)), "{}", status_comment(&pull));
    }
}

#[test]
fn a_dependencys_commits_run_without_secrets_or_cache_writes_and_its_mend_retests_the_blocked() {
    let jobs = r#"
defaults: { cache: [objects] }
jobs:
  - name: open
    steps: 'cat "$MATH_PATH/log" >>"$AUTOTESTER_CACHE/objects/log"; cp "$AUTOTESTER_CACHE/objects/log" $SCENE/cached; cc -c "$MATH_PATH/math.c"'
  - { name: signed, secrets: [KEY], steps: 'cat "$MATH_PATH/log" >>$SCENE/signed; cc -c "$MATH_PATH/math.c"' }
"#;
    let scene = Scene::new(jobs);
    let math = scene.hub.create_repo("example/math", [("math.c", SOUND), ("log", "")]);
    scene.write("key", "a-long-secret-key");
    let dependencies = format!("dependencies: [{{ alias: MATH, url: '{}', ref: main }}]", math.clone_url());
    scene.configure("secrets: { KEY: { file: key } }", &dependencies);
    blocked(&scene);
    let push = |index: usize| {
        let code = if index < 2 { SOUND.into() } else { unsound("lost") };
        math.commit(
            "main",
            [("log", if index < 7 { "between\n".repeat(index + 1) } else { "".into() }), ("math.c", code)],
        )
    };
    let commits = Vec::from_iter((0..8).map(push));
    let pull = scene.repo.propose("maintainer", [("other", "")]);
    scene.settle();
    assert_eq!(blames(&pull), ["dependency"]);
    assert_named(&pull, &[&commits[2]]);

    scene.runs();
    scene.kill_bot();
    scene.settle();
    assert_eq!(scene.runs(), [""; 0]);
    math.commit("main", [("math.c", SOUND)]);
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
    assert!(!scene.repo.issues()[0].is_open());
    assert_eq!([scene.read("signed"), scene.read("cached")], ["", ""]);
}

/// The file `case` has a letter for each run in one workspace, of which the last repeats: `p` passes.
const TESTED: &str = r#"
jobs:
  - name: unit
    results: [{ format: tap, path: out.tap }]
    rerun: { run: sh harness }
    steps: [sh harness]
"#;
const HARNESS: &str = r#"
echo >>runs; script=$(cat case); letter=$(echo "$script" | cut -c"$(wc -l <runs)")
case ${letter:-${script#"${script%?}"}} in p) echo 1..1; echo ok 1 pool ;; *) echo 1..1; echo not ok 1 pool ;; esac >out.tap
"#;

#[test]
fn a_test_failure_is_confirmed_on_both_sides_and_a_flake_names_nobody() {
    let without_rerun = TESTED.replace("    rerun: { run: sh harness }\n", "");
    for (jobs, parent, culprit, word) in [
        (TESTED, "p", "f", "**Culprit:**"),
        (&without_rerun, "p", "f", "**Likely culprit:**"),
        (TESTED, "ppfp", "f", "both pass and fail"),
        (TESTED, "p", "ffp", "both pass and fail"),
    ] {
        let scene = passed(jobs, "", &[("harness", HARNESS), ("case", parent)]);
        let commit = scene.repo.commit("main", [("case", culprit)]);
        scene.repo.commit("main", [("case", "f"), ("README", "later\n")]);
        let pull = blocked(&scene);
        assert_has(&status_comment(&pull), word);
        let named = usize::from(word.contains("ulprit"));
        assert_named(&pull, &[&commit][..named]);
        assert_eq!(scene.repo.issues().len(), named);
    }
}

#[test]
fn without_bisect_there_is_only_the_range() {
    let scene = passed(&jobs(), "bisect: false", &[]);
    let good = scene.repo.tip("main");
    let commits = broken_history(&scene, 4, 1);
    let pull = blocked(&scene);
    assert_has(&status_comment(&pull), &range(&good, &commits[3]));
    assert_eq!((controls(&scene).len(), culprits(&pull).len(), scene.repo.issues().len()), (1, 0, 0));
}

#[test]
fn the_nightly_issue_names_the_culprit_and_closes_on_a_pull_requests_pass_on_a_later_tip() {
    let scene = Scene::new(&JOBS.replace("    steps:", "    schedule: '0 2 * * *'\n    steps:"));
    scene.configure("dashboard: { listen: '127.0.0.1:0', public_url: 'https://ci.example.org' }", "");
    scene.repo.commit("main", [("base.c", SOUND)]);
    let night = || {
        scene.hub.advance(DAY);
        scene.settle();
    };
    scene.settle();
    night();
    let commits = broken_history(&scene, 4, 1);
    night();
    let issue = || scene.repo.issues().remove(0);
    assert_has(&issue().body, &format!("<!-- autotester:culprit {} -->", commits[1]));
    assert_has(&issue().body, "https://ci.example.org/attempts/");
    assert!(!issue().body.contains("Control's log"), "{}", issue().body);

    scene.repo.propose("maintainer", [("base.c", SOUND)]);
    scene.settle();
    assert!(issue().is_open());
    scene.repo.commit("main", [("base.c", "int mended;\n")]);
    scene.runs();
    blocked(&scene);
    assert!(!issue().is_open());
    assert_eq!(scene.runs(), ["pull_request build"]);
}

#[test]
fn an_app_that_may_not_write_issues_still_names_the_commit_and_asks_only_once() {
    let scene = passed(&jobs(), "", &[]);
    scene.hub.set_app_permission("issues", None);
    let commits = broken_history(&scene, 2, 1);
    assert_named(&blocked(&scene), &[&commits[1]]);
    scene.hub.clear_log();
    scene.kill_bot();
    scene.settle();
    assert!(scene.hub.requests().iter().all(|exchange| !exchange.request.path.ends_with("/issues")));
    assert_eq!(scene.repo.issues().len(), 0);
}

#[test]
fn the_runs_after_merges_spare_the_search_all_but_the_parent() {
    let scene =
        Scene::new("jobs: [{ name: quick, steps: ['true'] }, { name: board, on: [merged], steps: 'cc -c *.c' }]");
    scene.repo.commit("main", [("base.c", SOUND)]);
    scene.settle();
    let merged = |file: &str, code: &str| {
        let pull = scene.repo.propose("maintainer", [(file, code)]);
        pull.merge("maintainer");
        scene.settle();
        pull
    };
    merged("one.c", SOUND);
    let culprit = merged("two.c", &unsound("lost"));
    let later = merged("three.c", SOUND);
    assert_named(&later, &[&culprit.merge_commit().unwrap()]);
    assert_eq!((controls(&scene).len(), posts(&culprit).len()), (1, 1));
    assert!(scene.repo.issues()[0].is_open());
    merged("two.c", SOUND);
    assert!(!scene.repo.issues()[0].is_open());
}
