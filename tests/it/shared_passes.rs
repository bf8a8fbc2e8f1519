//! Running nothing twice: jobs with `checkout: false`, and passes that are kept over changes to `paths_ignore`.

use std::fs;
use std::process::Command;

use autotester::demo::{Access, Commit, HubPull, HubRepo};

use crate::automerge::AUTOMERGE;
use crate::crash_rig::*;
use crate::scene::*;

const BUILT: &str = "pull_request math";
const TESTED: &str = "pull_request unit";

/// `math` installs the dependency's `lib`, after `first`. `unit` runs that, and the pull request's `test.sh`.
fn jobs(first: &str) -> String {
    format!(
        r#"
defaults: {{ on: [pull_request, merged] }}
jobs:
  - name: math
    checkout: false
    artifacts: [install/]
    steps: ['{first}', 'mkdir install; cp "$MATH_PATH/lib" install; sh install/lib']
  - {{ name: unit, needs: math, steps: 'sh install/lib; sh test.sh' }}
"#
    )
}

fn with_math(jobs: &str, rules: &str) -> (Scene, HubRepo) {
    let scene = Scene::new(jobs);
    let math = scene.hub.create_repo("example/math", [("lib", "true\n")]);
    math.grant("maintainer", Access::Write);
    scene.write("key", "a secret");
    let dependencies = format!("dependencies: [{{ alias: MATH, url: '{}', ref: main }}]", math.clone_url());
    scene.configure("secrets: { KEY: { file: key } }", &format!("{dependencies}\n{rules}"));
    scene.repo.commit("main", [("test.sh", "true\n"), ("ci.yaml", jobs)]);
    (scene, math)
}

fn propose(scene: &Scene, file: &str) -> HubPull {
    scene.repo.propose("maintainer", [(file, "")])
}

fn tested(scene: &Scene, file: &str) -> HubPull {
    let pull = propose(scene, file);
    scene.settle();
    pull
}

fn builds(scene: &Scene) -> usize {
    scene.runs().iter().filter(|run| run.ends_with(" math")).count()
}

/// Three pull requests, of which the first runs `math`, and holds it.
fn three_waiting(scene: &Scene) -> [HubPull; 3] {
    let first = propose(scene, "a.c");
    scene.poll();
    await_lines(scene, "runs", 1);
    let pulls = [first, propose(scene, "b.c"), propose(scene, "c.c")];
    scene.poll();
    pulls
}

#[test]
fn one_build_serves_pull_requests_controls_and_merges_across_restarts() {
    let (scene, _) = with_math(&jobs("true"), "");
    let first = tested(&scene, "a.c");
    assert_eq!(scene.runs(), [BUILT, TESTED]);

    scene.kill_bot();
    let second = scene.repo.propose("maintainer", [("test.sh", "echo 'error: wrong'; false")]);
    scene.settle();
    assert_eq!((scene.runs(), blames(&second)), (vec!["control unit".into(), TESTED.into()], vec!["change".into()]));
    assert_has(&status_comment(&second), "✅ passed (shared)");

    first.merge("maintainer");
    scene.settle();
    assert_eq!(scene.runs(), ["merged unit"]);
}

#[test]
fn those_who_wait_share_one_run_whatever_becomes_of_the_round_that_began_it() {
    let (scene, _) = with_math(&jobs(HOLD), "");
    let [first, second, third] = three_waiting(&scene);
    first.push([("a.c", "int a;")]);
    second.close("maintainer");
    scene.poll();
    scene.kill_bot();
    scene.poll();
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.runs(), [BUILT, TESTED, TESTED]);
    [first, third].iter().for_each(assert_passed);
}

#[test]
fn a_cancel_command_stops_the_run_and_the_next_that_waits_takes_over() {
    let (scene, _) = with_math(&jobs(HOLD), "");
    let [first, second, third] = three_waiting(&scene);
    first.comment("maintainer", "/autotest cancel");
    scene.poll();
    await_lines(&scene, "runs", 2);
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.runs(), [BUILT, BUILT, TESTED, TESTED]);
    [second, third].iter().for_each(assert_passed);
}

#[test]
fn a_failure_costs_one_run_is_no_authors_fault_and_is_not_kept() {
    let (scene, _) = with_math(&jobs(&format!("{HOLD}; test -e $SCENE/mended")), "");
    let pulls = three_waiting(&scene);
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.runs(), [BUILT]);
    for pull in &pulls {
        assert_eq!((verdict(pull), blames(pull)), ("failure".into(), vec!["target".into()]));
    }

    scene.write("mended", "");
    for pull in &pulls {
        pull.label("maintainer", "AT: RETEST");
        scene.settle();
        assert_passed(pull);
    }
    assert_eq!(builds(&scene), 1);
}

#[test]
fn a_dependency_that_breaks_it_is_blamed() {
    let (scene, math) = with_math(&jobs("true"), "bisect: false");
    tested(&scene, "a.c");
    math.commit("main", [("lib", "echo 'error: no root'; false")]);
    assert_eq!(blames(&tested(&scene, "b.c")), ["dependency"]);
}

#[test]
fn it_runs_again_for_another_commit_for_lost_artifacts_when_stale_and_when_asked() {
    let (scene, math) = with_math(&jobs("true"), "stale_after: 1d");
    let pull = tested(&scene, "a.c");
    scene.runs();
    let causes: [&dyn Fn(); 3] = [
        &|| drop(math.commit("main", [("lib", "true; true")])),
        &|| files_named(&scene, "state/attempts", "lib").iter().for_each(|file| fs::remove_file(file).unwrap()),
        &|| scene.hub.advance(2 * DAY),
    ];
    for (cause, file) in causes.iter().zip(["b.c", "c.c", "d.c"]) {
        cause();
        assert_passed(&tested(&scene, file));
        assert_eq!(builds(&scene), 1, "{file}");
    }
    for (command, count) in [("retest", 0), ("retest", 0), ("retest math", 1), ("retest all", 1)] {
        pull.comment("maintainer", &format!("/autotest {command}"));
        scene.settle();
        assert_eq!((builds(&scene), verdict(&pull).as_str()), (count, "success"), "{command}");
    }
}

#[test]
fn a_batch_takes_the_pass() {
    let (scene, _) = with_math(&jobs("true"), "automerge: true\nmerge_batch: 4");
    let pulls = [tested(&scene, "a.c"), tested(&scene, "b.c")];
    scene.repo.commit("main", [("c.c", "")]);
    for pull in &pulls {
        pull.approve("reviewer");
        pull.label("maintainer", AUTOMERGE);
    }
    scene.settle();
    assert_eq!((builds(&scene), pulls.map(|pull| pull.is_open())), (1, [false; 2]));
}

#[test]
fn an_open_round_keeps_the_files_of_a_pass_that_it_took_however_old_they_get() {
    let jobs = format!(
        r#"
jobs:
  - {{ name: math, checkout: false, artifacts: [lib], steps: "touch lib" }}
  - {{ name: gate, paths: [slow], steps: "{HOLD}" }}
  - {{ name: unit, needs: [math, gate], steps: "test -e lib" }}
"#
    );
    let scene = Scene::new(&jobs);
    scene.configure("retention: { age: 1h }", "retry: { times: 0 }");
    tested(&scene, "a.c");
    let pull = propose(&scene, "slow");
    scene.poll();
    scene.hub.advance(2 * HOUR);
    scene.poll();
    scene.write("go", "");
    scene.settle();
    assert_eq!((builds(&scene), verdict(&pull).as_str()), (1, "success"));
}

#[test]
fn nothing_of_a_pull_request_reaches_it() {
    let jobs = r#"
defaults: { cache: [objects], history: true, labels: ["*"], disabled_tests: [skip.txt] }
jobs:
  - { name: poison, disabled_tests: [], steps: 'touch $AUTOTESTER_CACHE/objects/poison' }
  - name: math
    checkout: false
    paths: [math]
    steps: 'ls -A . > $SCENE/files; ls $AUTOTESTER_CACHE/objects >> $SCENE/files; env > $SCENE/variables'
"#;
    let (scene, _) = with_math(jobs, "submodules: true");
    tested(&scene, "a.c");
    let pull = propose(&scene, "math");
    pull.label("maintainer", "telltale");
    scene.settle();
    assert_passed(&pull);
    assert_eq!(scene.read("files"), "");
    let variables = scene.read("variables");
    assert_has(&variables, "PULLREQUESTNUM=\n");
    assert_has(&variables, "MATH_SOURCE_SHA=");
    for part in ["telltale", &pull.head(), &scene.repo.tip("main"), "KERNELS_SOURCE"] {
        assert!(!variables.contains(part), "{part} is in {variables}");
    }
}

#[test]
fn what_was_built_with_secrets_reaches_no_outsider() {
    let jobs = r#"
jobs:
  - { name: fetch, checkout: false, secrets: [KEY], artifacts: [sdk], steps: 'touch sdk' }
  - { name: math, checkout: false, needs: fetch, artifacts: [lib], steps: 'cp sdk lib' }
  - { name: unit, needs: math, steps: 'test -e lib' }
  - { name: open, checkout: false, steps: 'true' }
"#;
    let (scene, _) = with_math(jobs, "");
    assert_passed(&tested(&scene, "a.c"));
    scene.runs();
    let pull = scene.repo.propose("outsider", [("b.c", "")]);
    grant_inspection(&scene, &pull);
    assert_eq!((scene.runs().len(), greens(&scene, &pull.head())), (0, 0));
    assert_eq!(status_comment(&pull).matches("passed (shared)").count(), 1);
}

#[test]
fn under_depends_on_or_try_jobs_it_is_shared_in_neither_direction() {
    let jobs = "jobs:\n  - { name: math, checkout: false, dependencies: [], steps: 'true' }\n";
    let (scene, math) = with_math(jobs, "jobs_in_repo: ci.yaml");
    let depend = |pull: &HubPull| {
        let upstream = math.propose("maintainer", [("lib", pull.branch())]);
        pull.describe("Use it", &format!("Depends-On: {}", upstream.url()));
        scene.settle();
    };
    depend(&propose(&scene, "a.c"));
    assert_eq!(builds(&scene), 1);
    let plain = tested(&scene, "b.c");
    assert_eq!(builds(&scene), 1);
    depend(&plain);
    assert_eq!(builds(&scene), 1);
    plain.push([("b.c", "int b;")]);
    scene.settle();
    assert_eq!(builds(&scene), 0);

    let tried = scene.repo.propose("maintainer", [("ci.yaml", format!("{jobs}  - {{ name: more, steps: 'true' }}"))]);
    scene.settle();
    assert_eq!(builds(&scene), 0);
    tried.comment("maintainer", &format!("/autotest try-jobs {}", tried.head()));
    scene.settle();
    assert_eq!(builds(&scene), 1);
}

#[test]
fn a_reproducer_and_a_local_run_build_it_in_an_empty_folder() {
    let (scene, _) = with_math(&jobs(r#"test -z "$(ls -A)""#), "controls: false");
    scene.repo.propose("maintainer", [("test.sh", "exit 7")]);
    scene.settle();
    for (job, status) in [("unit", 7), ("math", 0)] {
        let block = exits_with(0, &scene, &["reproduce", "1", job]);
        fs::create_dir(scene.path(job)).unwrap();
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", &block]).current_dir(scene.path(job)).env("no_proxy", "*").output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
    }

    scene.kill_bot();
    assert!(Command::new("git").args(["init", "-q"]).arg(scene.path("tree")).status().unwrap().success());
    scene.write("tree/test.sh", "true");
    scene.runs();
    exits_with(0, &scene, &["run", "--config", "autotester.yaml", "--jobs", "jobs.yaml", "tree"]);
    assert_eq!(scene.runs(), ["local math", "local unit"]);
}

#[test]
fn what_would_bring_a_pull_request_to_it_is_refused_with_its_line() {
    let keys =
        ["needs: unit", "history: true", "submodules: true", "labels: [gpu]", "rerun: again", "jenkins: { job: Math }"];
    let scene = Scene::new("");
    for key in keys {
        let jobs = format!("jobs:\n- {{ name: unit, steps: a }}\n- name: math\n  {key}\n  checkout: false\n  steps: b");
        scene.write("jobs.yaml", &jobs);
        let output = scene.command(&["check", "jobs.yaml"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && said.contains("jobs.yaml:4") && said.contains("checkout: false"), "{said}");
    }
}

const IGNORING: &str = r#"
jobs:
  - { name: unit, paths: [src], paths_ignore: [docs, "**/*.md"], steps: 'sh src/test.sh' }
  - { name: lint, steps: 'true' }
"#;
const LINTED: &str = "pull_request lint";

fn ignoring(rules: &str) -> Scene {
    let scene = Scene::with_rules(IGNORING, rules);
    scene.repo.commit("main", [("src/test.sh", "true")]);
    scene
}

#[test]
fn a_pass_is_kept_across_a_push_that_changes_only_what_it_ignores() {
    let scene = ignoring("");
    let pull = tested(&scene, "src/a.c");
    let first = pull.head();
    scene.runs();
    for file in ["docs/guide.txt", "src/notes.md"] {
        pull.push([(file, "words")]);
        scene.settle();
        assert_eq!(scene.runs(), [LINTED]);
        assert_passed(&pull);
        assert_has(&status_comment(&pull), &format!("passed (earlier, on `{}`)", &first[..7]));
    }
    let read = [
        Commit::default().file("outside-its-paths.txt", ""),
        Commit::default().remove("src/a.c").file("src/b.c", ""),
        Commit::default().symlink("folder.md", "src"),
        Commit::default().submodule("module.md", &first),
    ];
    for commit in read {
        pull.push(commit);
        scene.settle();
        assert_eq!(scene.runs(), [LINTED, TESTED]);
    }
}

#[test]
fn a_failure_is_not_kept_and_its_control_outlasts_a_change_of_documents() {
    let scene = ignoring("");
    let pull = scene.repo.propose("maintainer", [("src/test.sh", "false")]);
    scene.settle();
    assert_eq!(scene.runs(), ["control unit", LINTED, TESTED]);
    scene.repo.commit("main", [("docs/guide.txt", "")]);
    pull.push([("README.md", "")]);
    scene.settle();
    assert_eq!((scene.runs(), blames(&pull)), (vec![LINTED.into(), TESTED.into()], vec!["change".into()]));
}

#[test]
fn the_queues_retest_keeps_a_pass_when_only_the_targets_documents_have_moved() {
    let scene = ignoring("automerge: true");
    let pull = tested(&scene, "src/a.c");
    let old_tip = scene.repo.tip("main");
    scene.runs();
    scene.repo.commit("main", [("docs/guide.txt", "")]);
    pull.approve("reviewer");
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert_eq!((scene.runs(), pull.is_open()), (vec![LINTED.into()], false));
    assert_has(&status_comment(&pull), &format!("passed (earlier, against `{}`)", &old_tip[..7]));
    assert!(posts(&pull).is_empty(), "{:?}", posts(&pull));
}
