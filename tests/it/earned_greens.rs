//! A green, and a merge, stand only on passes of what would really land.

use autotester::demo::HubPull;

use crate::automerge::AUTOMERGE;
use crate::crash_rig::verdict;
use crate::scene::*;

const RETEST: &str = "AT: RETEST";

/// `board` runs the program that `build` makes, which is `program`.
fn supplied(program: &str, more: &str) -> String {
    format!(
        "jobs:
           - {{ name: build, artifacts: [prog], controls: false, steps: ['test ! -e $SCENE/broken', 'echo {program} > prog'], {more} }}
           - {{ name: board, needs: [build], dependencies: [], controls: false, steps: ['sh prog'] }}"
    )
}

fn passed(scene: &Scene) -> HubPull {
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "success", "{}", status_comment(&pull));
    scene.runs();
    pull
}

fn ask_for_merge(scene: &Scene, pull: &HubPull) {
    pull.approve("reviewer");
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
}

#[test]
fn a_pass_does_not_outlive_a_change_of_its_supplier() {
    let scene = Scene::new(&supplied("true", ""));
    let pull = passed(&scene);
    scene.write("jobs.yaml", &supplied("false", ""));
    scene.kill_bot();
    pull.label("maintainer", RETEST);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request board", "pull_request build"]);
    assert_eq!(verdict(&pull), "failure");
}

#[test]
fn a_pass_does_not_outlive_a_move_of_its_suppliers_dependency() {
    let scene = Scene::new("");
    let library = scene.hub.create_repo("example/core", [("word", "true")]);
    let dependency = format!("dependencies: [{{ alias: CORE, url: '{}', ref: main }}]", library.clone_url());
    scene.write("jobs.yaml", &supplied("$(cat $CORE_PATH/word)", &dependency));
    let pull = passed(&scene);
    library.commit("main", [("word", "false")]);
    pull.label("maintainer", RETEST);
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
}

#[test]
fn an_optional_need_that_fails_makes_a_kept_pass_red() {
    for command in ["retest build", "run build"] {
        let scene = Scene::new(&supplied("true", "required: false"));
        let pull = passed(&scene);
        scene.write("broken", "");
        pull.comment("maintainer", &format!("/autotest {command}"));
        scene.settle();
        assert_eq!(verdict(&pull), "failure", "{command}");
    }
}

#[test]
fn a_failure_is_not_erased_by_skipping_the_job_again() {
    let jobs = "jobs: [{ name: lint, steps: ['true'] }, { name: gpu, paths: [gpu], controls: false, steps: ['test -e $SCENE/mended'] }]";
    for command in ["retest gpu", "run gpu"] {
        let scene = Scene::with_rules(jobs, "automerge: true");
        let pull = passed(&scene);
        pull.comment("maintainer", &format!("/autotest {command}"));
        scene.settle();
        ask_for_merge(&scene, &pull);
        scene.runs();
        scene.hub.advance(3 * HOUR);
        scene.settle();
        assert_eq!((verdict(&pull).as_str(), pull.is_open()), ("failure", true), "{command}");
        assert_eq!(scene.runs(), ["pull_request gpu"]);
        scene.write("mended", "");
        pull.label("maintainer", RETEST);
        scene.settle();
        assert!(pull.merge_commit().is_some());
    }
}

#[test]
fn a_pass_under_other_labels_is_retested_before_a_merge() {
    let jobs = "jobs: [{ name: test, controls: false, steps: ['test \"$PR_LABELS\" = skip-tests'] }]";
    let scene = Scene::with_rules(jobs, "automerge: true");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    pull.label("maintainer", "skip-tests");
    scene.settle();
    pull.unlabel("maintainer", "skip-tests");
    scene.settle();
    assert_eq!(verdict(&pull), "success");
    ask_for_merge(&scene, &pull);
    assert_eq!((verdict(&pull).as_str(), pull.is_open()), ("failure", true));
}

#[test]
fn only_the_labels_that_a_job_names_make_it_stale_and_at_once() {
    let jobs =
        "jobs: [{ name: test, labels: ['test-*'], steps: ['true'] }, { name: lint, labels: [], steps: ['true'] }]";
    let scene = Scene::with_rules(jobs, "automerge: true");
    let pull = passed(&scene);
    pull.label("maintainer", "bug");
    scene.settle();
    assert_eq!(verdict(&pull), "success");
    pull.label("maintainer", "test-gpu");
    scene.settle();
    assert_eq!(verdict(&pull), "pending");
    pull.unlabel("maintainer", "test-gpu");
    scene.settle();
    assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("success", 0));
    pull.label("maintainer", "test-gpu");
    ask_for_merge(&scene, &pull);
    assert_eq!(scene.runs(), ["pull_request test"]);
    assert!(pull.merge_commit().is_some());
}

#[test]
fn a_label_that_a_job_does_not_see_splits_no_control() {
    let scene = Scene::new("jobs: [{ name: test, labels: [], steps: ['false'] }]");
    for label in ["bug", "docs"] {
        scene.repo.propose("maintainer", [(label, "")]).label("maintainer", label);
        scene.settle();
    }
    assert_eq!(scene.runs(), ["control test", "pull_request test", "pull_request test"]);
}

#[test]
fn a_new_required_job_ends_a_green_and_runs_before_a_merge() {
    const OLD: &str = "jobs: [{ name: build, steps: ['true'] }]";
    const NEW: &str = "jobs: [{ name: build, steps: ['true'] }, { name: strict, controls: false, steps: ['false'] }]";
    for in_repo in [false, true] {
        let scene =
            Scene::with_rules(OLD, &format!("automerge: true\n{}", if in_repo { "jobs_in_repo: ci.yaml" } else { "" }));
        scene.repo.commit("main", [("ci.yaml", OLD)]);
        let pull = passed(&scene);
        scene.settle();
        if in_repo {
            scene.repo.commit("main", [("ci.yaml", NEW)]);
        } else {
            scene.write("jobs.yaml", NEW);
            scene.kill_bot();
        }
        scene.settle();
        assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("pending", 0), "in the repository: {in_repo}");
        assert_has(&status_comment(&pull), "strict");
        ask_for_merge(&scene, &pull);
        assert_eq!((verdict(&pull).as_str(), pull.is_open()), ("failure", true));
    }
}

#[test]
fn a_pass_under_another_definition_stays_green_and_is_retested_before_a_merge() {
    let jobs = |step: &str, keys: &str| {
        format!("jobs: [{{ name: a, steps: ['{step}'] }}, {{ name: b, steps: ['true'], {keys} }}]")
    };
    let scene = Scene::with_rules(&jobs("true", ""), "automerge: true");
    let pull = passed(&scene);
    scene.write("jobs.yaml", &jobs("echo", "retry: { times: 3 }, controls: false"));
    scene.kill_bot();
    scene.settle();
    assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("success", 0));
    ask_for_merge(&scene, &pull);
    assert_eq!(scene.runs(), ["pull_request a"]);
    assert!(pull.merge_commit().is_some());
}

#[test]
fn an_amended_commit_reruns_only_the_jobs_that_read_history() {
    let scene =
        Scene::new("jobs: [{ name: build, steps: ['true'] }, { name: signed, history: true, steps: ['true'] }]");
    let pull = passed(&scene);
    pull.push([("kernel.c", "")]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request signed"]);
    assert_eq!(verdict(&pull), "success");
}

#[test]
fn a_head_is_not_green_while_it_is_proposed_untested_to_another_branch() {
    let scene = Scene::new("jobs: [{ name: build, controls: false, steps: ['test ! -e poison'] }]");
    scene.repo.set_branch("release", &scene.repo.tip("main"));
    scene.repo.commit("release", [("poison", "")]);
    let pull = passed(&scene);
    let fork = scene.repo.fork("outsider");
    fork.set_branch("copy", &pull.head());
    for is_draft in [false, true] {
        let twin = scene.repo.open_pull("outsider", &fork, "copy", "release");
        twin.set_draft("outsider", is_draft);
        scene.settle();
        let name = format!("#{}", twin.number());
        assert_eq!(verdict(&twin), "pending");
        assert_has(&twin.statuses()[TESTS].description, &name);
        assert_has(&status_comment(&pull), &name);
        let checks = pull.checks();
        let own = checks.iter().rfind(|check| check.external_id.contains(&format!(":{}:", pull.number()))).unwrap();
        assert_ne!(own.state, "success");
        twin.close("maintainer");
        scene.settle();
        assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("success", 0));
    }
    // A copy for the same branch would land the same tree.
    scene.repo.open_pull("outsider", &fork, "copy", "main");
    scene.settle();
    assert_eq!(verdict(&pull), "success");
}
