//! What people ask for is done in full, wherever they ask, and the advice that they get is true.

use crate::crash_rig::verdict;
use crate::scene::*;

#[test]
fn a_held_pull_request_costs_no_control_until_it_could_be_retested() {
    let scene = Scene::new("jobs: [{ name: build, steps: ['test ! -s broken'] }]");
    scene.repo.commit("main", [("broken", "yes")]);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_has(&status_comment(&pull), "retested by itself");
    pull.label("maintainer", "AT: WIP");
    scene.settle();
    scene.runs();
    for text in ["still", ""] {
        scene.repo.commit("main", [("broken", text)]);
        scene.settle();
    }
    assert_eq!(scene.runs(), [""; 0]);
    assert!(!status_comment(&pull).contains("retested by itself"), "{}", status_comment(&pull));
    pull.unlabel("maintainer", "AT: WIP");
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "pull_request build"]);
    assert_eq!(verdict(&pull), "success");
}

#[test]
fn a_run_that_mends_a_need_lets_the_blocked_job_run() {
    let scene = Scene::new(
        "jobs: [{ name: build, controls: false, steps: ['test -e $SCENE/mended'] }, { name: test, needs: [build], steps: ['true'] }]",
    );
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene.runs();
    scene.write("mended", "");
    pull.comment("maintainer", "/autotest run build");
    scene.settle();
    assert_eq!(scene.runs(), ["command build", "pull_request test"]);
    assert_eq!(verdict(&pull), "success");
}

#[test]
fn each_run_command_shows_its_result() {
    let scene = Scene::new(
        "jobs: [{ name: build, steps: ['true'] }, { name: bench, on: [command], steps: ['true'] },
                { name: soak, on: [command], steps: ['echo soak.c:1:1: error: it leaks; false'] }]",
    );
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    for job in ["soak", "bench"] {
        pull.comment("maintainer", &format!("/autotest run {job}"));
        scene.settle();
    }
    for part in ["run bench", "run soak", "it leaks"] {
        assert_has(&status_comment(&pull), part);
    }
}

#[test]
fn retests_that_wait_together_each_rerun_their_jobs() {
    let scene = Scene::new(
        "defaults: { steps: ['true'] }\njobs: [{ name: 'san=address,undefined' }, { name: clang }, { name: gcc }]",
    );
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene.runs();
    pull.comment("maintainer", "/autotest retest san=address,undefined\n/autotest retest clang");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request clang", "pull_request san=address,undefined"]);
}

#[test]
fn a_command_in_a_review_is_obeyed_once_and_answered() {
    let scene = Scene::new("jobs: [{ name: build, steps: ['true'] }]");
    let pull = scene.repo.propose("outsider", [("kernel.c", "")]);
    scene.settle();
    let inspect = format!("Looks harmless.\n/autotest inspect {}", pull.head());
    pull.review_saying("stranger", "COMMENTED", &inspect);
    scene.settle();
    assert_eq!((scene.runs().len(), posts(&pull).len()), (0, 0));

    pull.review_saying("reviewer", "APPROVED", &inspect);
    scene.settle();
    assert_eq!(states(&pull), ["success"; 3]);
    pull.review_saying("maintainer", "COMMENTED", "/autotest retset");
    scene.settle();
    scene.kill_bot();
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build"]);
    let [_, refusal] = &posts(&pull)[..] else { panic!("{:?}", posts(&pull)) };
    assert_has(refusal, "retset");
}
