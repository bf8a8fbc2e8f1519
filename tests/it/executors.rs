//! The whole bot on each kind of executor: this machine, another by ssh, Slurm and Jenkins.

#[allow(dead_code, reason = "the executors' own tests use the rest")]
#[path = "../../src/executor/tests/cluster.rs"]
pub mod cluster;
#[allow(dead_code, reason = "the executors' own tests use the rest")]
#[path = "../../src/executor/tests/sshd.rs"]
pub mod sshd;

use std::process::Command;

use self::cluster::Cluster;
use self::sshd::Sshd;
use crate::crash_rig::*;
use crate::executors_jenkins::Jenkins;
use crate::scene::*;

fn here() -> String {
    format!("{{ kind: local, {COUNTED} }}")
}

pub fn board(sshd: &Sshd) -> String {
    let config = sshd.client_config();
    format!("{{ kind: local, ssh: board, ssh_config: {config:?}, work_dir: $SCENE/far, {COUNTED} }}")
}

pub fn slurm(more: &str) -> String {
    format!("{{ kind: slurm, partition: ci, work_dir: $SCENE/scratch, {COUNTED}, {more} }}")
}

/// One job on this executor.
fn scene_on(executor: &str, script: &str) -> Scene {
    let scene = Scene::new(&format!("defaults: {{ executor: it }}\n{}", one_job(script)));
    scene.configure(&format!("executors:\n  it: {executor}"), "controls: false");
    scene
}

/// The ids of the Slurm jobs that were ever submitted for the scene's attempts.
fn slurm_jobs(scene: &Scene) -> Vec<String> {
    let tags = std::fs::read_dir(scene.path("state/attempts")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = Vec::from_iter(tags.map(|tag| format!("autotester-{}", tag.display()))).join(",");
    let listed = Command::new("squeue").args(["-h", "-t", "all", "-o", "%i", "-n", &names]).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().lines().map(String::from).collect()
}

fn outlives_the_bot(executor: &str) -> Scene {
    let scene = scene_on(executor, &format!("echo before; {HOLD}; echo after"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let bot = Served::start(&scene);
    await_lines(&scene, "runs", 1);
    drop(bot);
    exits_with(0, &scene, &["poll"]);
    assert_eq!(verdict(&pull), "pending");

    scene.write("go", "");
    exits_with(0, &scene, &["poll", "--wait"]);
    assert_passed(&pull);
    assert_eq!((scene.runs(), greens(&scene, &pull.head())), (vec!["pull_request test".into()], 1));
    let [log] = &files_named(&scene, "state/attempts", "log")[..] else { panic!("there was another attempt") };
    assert!(std::fs::read_to_string(log).unwrap().ends_with("work\nbefore\nafter\n"));
    scene
}

#[test]
fn a_local_job_outlives_the_bot() {
    outlives_the_bot(&here());
}

#[test]
#[ignore = "needs sshd"]
fn a_job_on_another_host_outlives_the_bot() {
    outlives_the_bot(&board(&Sshd::new()));
}

#[test]
#[ignore = "needs Slurm"]
fn a_slurm_job_outlives_the_bot() {
    let _cluster = Cluster::take();
    assert_eq!(slurm_jobs(&outlives_the_bot(&slurm(""))).len(), 1);
}

fn is_ended_by_a_push(executor: &str) {
    let scene = scene_on(executor, &format!("if test ! -e mended; then echo $$ > $SCENE/pid; {HOLD}; fi"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let first_head = pull.head();
    scene.poll();
    await_lines(&scene, "pid", 1);
    pull.push([("mended", "")]);
    scene.settle();
    assert!(!lives(&scene, "pid"));
    assert_passed(&pull);
    assert_has(&status_comment(&pull), "| 1 cancelled |");
    assert_eq!((scene.runs().len(), greens(&scene, &first_head)), (2, 0));
}

#[test]
fn a_push_ends_a_local_job() {
    is_ended_by_a_push(&here());
}

#[test]
#[ignore = "needs sshd"]
fn a_push_ends_a_job_on_another_host() {
    is_ended_by_a_push(&board(&Sshd::new()));
}

#[test]
#[ignore = "needs Slurm"]
fn a_push_ends_a_slurm_job() {
    let _cluster = Cluster::take();
    is_ended_by_a_push(&slurm(""));
}

const MIXED: &str = r#"
jobs:
  - { name: generate, executor: here, artifacts: [kernel.c], steps: "cat main.in > kernel.c" }
  - { name: build, executor: cluster, needs: generate, artifacts: ["bin/**"], steps: "mkdir bin; cc kernel.c -o bin/kernel" }
  - name: run
    executor: board
    needs: build
    steps: "test ! -e kernel.c; bin/kernel > out.tap"
    results: [{ format: tap, path: out.tap }]
    artifacts: [out.tap]
  - { name: report, executor: here, needs: run, steps: "cp out.tap $SCENE/seen" }
  - { name: legacy, executor: jenkins, jenkins: { job: gpu/Kernels } }
"#;

#[test]
#[ignore = "needs Slurm and sshd"]
fn one_round_mixes_all_four_and_artifacts_follow_needs_between_them() {
    let (_cluster, sshd, scene) = (Cluster::take(), Sshd::new(), Scene::new(MIXED));
    let jenkins = Jenkins::start(&scene, Default::default());
    let executors =
        [("here", here()), ("board", board(&sshd)), ("cluster", slurm("")), ("jenkins", jenkins.executor())];
    let executors: String = executors.iter().map(|(name, keys)| format!("\n  {name}: {keys}")).collect();
    scene.configure(&format!("executors:{executors}"), "");
    let program = "#include <stdio.h>\nint main(void) { puts(\"1..1\\nok 1 gemm\"); return 0; }\n";
    let pull = scene.repo.propose("maintainer", [("main.in", program)]);
    scene.settle();
    assert_passed(&pull);
    assert_eq!(scene.read("seen"), "1..1\nok 1 gemm\n");
    for part in
        ["All 5 required jobs passed", "tests: 1 passed", "`cluster`, `Slurm job ", "`gpu/Kernels #1`", "| `board`"]
    {
        assert_has(&status_comment(&pull), part);
    }
    for work_dir in ["far", "scratch"] {
        assert!(files_named(&scene, work_dir, "work").is_empty(), "a job that passed kept its workspace");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_whose_node_goes_down_passes_on_another() {
    let cluster = Cluster::take();
    let scene = scene_on(&slurm(""), &format!("echo $SLURMD_NODENAME >> $SCENE/nodes; {HOLD}"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    await_lines(&scene, "nodes", 1);
    cluster.scontrol(&format!("update nodename={} state=down reason=test", scene.read("nodes").trim()));
    await_lines(&scene, "nodes", 2);
    scene.write("go", "");
    scene.settle();
    assert_passed(&pull);
    assert_has(&status_comment(&pull), "passed at a second attempt");
    assert_has(&status_comment(&pull), "lost its node");
    assert_eq!((blames(&pull), posts(&pull)), (vec![], vec![]));
}

#[test]
#[ignore = "needs Slurm"]
fn the_comment_says_why_slurm_keeps_a_job_waiting() {
    let cluster = Cluster::take();
    let scene = scene_on(&slurm("args: [--hold]"), "true");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    eventually("the comment gives Slurm's reason", || {
        scene.poll();
        status_comment(&pull).contains("(queued): JobHeldUser")
    });
    cluster.scontrol(&format!("release {}", slurm_jobs(&scene)[0]));
    scene.settle();
    assert_passed(&pull);
    assert!(!status_comment(&pull).contains("JobHeldUser"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_that_fails_its_check_gets_no_more_jobs() {
    let _cluster = Cluster::take();
    // Whichever node Slurm picks first is the broken one.
    let health = "echo $SLURMD_NODENAME >> $SCENE/checked; \
                  test $SLURMD_NODENAME != $(head -1 $SCENE/checked) || { echo no GPU; exit 1; }";
    let scene = scene_on(&slurm(&format!("health: '{health}'")), "true");
    for _ in 0..2 {
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        assert_passed(&pull);
    }
    let checked = scene.read("checked");
    let broken = checked.lines().next().unwrap();
    assert_eq!((checked.matches(broken).count(), checked.lines().count()), (1, 3));
    let listed = exits_with(0, &scene, &["devices"]);
    assert_eq!(Vec::from_iter(listed.split_whitespace()), ["it", broken, "quarantined", "no", "GPU"]);
}

#[test]
#[ignore = "needs sshd"]
fn a_job_ends_while_sshd_is_down_and_is_not_lost() {
    let mut sshd = Sshd::new();
    let scene = scene_on(&board(&sshd), &format!("echo >> $SCENE/began; {HOLD}; echo >> $SCENE/ended"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let _bot = Served::start(&scene);
    await_lines(&scene, "began", 1);
    sshd.stop();
    scene.write("go", "");
    await_lines(&scene, "ended", 1);
    eventually("the comment says so", || pull.comments().iter().any(|comment| comment.body.contains("out of reach")));
    assert_eq!(verdict(&pull), "pending");
    sshd.start();
    eventually("it passes", || verdict(&pull) == "success");
    assert_eq!(scene.runs().len(), 1);
}

#[test]
#[ignore = "needs sshd"]
fn workspaces_on_another_host_count_towards_the_retention_size() {
    let sshd = Sshd::new();
    let scene = scene_on(&board(&sshd), "head -c 1000000 /dev/urandom > core; false");
    amend_settings(&scene, "repositories:", "retention: { size: 1800KB }\nrepositories:");
    for _ in 0..2 {
        scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        assert_eq!(files_named(&scene, "far", "core").len(), 1);
    }
    assert_eq!(scene.runs().len(), 2);
}

const PRYING: &str = r#"
jobs:
  - name: direct
    steps: "test -e $SCENE/jobs.yaml; echo sees the $((1 + 0)) bind; base64 -w0 $SCENE/app.pem; test -s $SCENE/app.pem -o -e $SCENE/state/autotester.db"
  - name: linked
    steps: "ln -s $SCENE/app.pem key.tap; ln -s $SCENE/outside.tap passing.tap"
    results: [{ format: tap, path: key.tap }, { format: tap, path: passing.tap }]
    logs: [key.tap]
    artifacts: [key.tap]
"#;

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandboxed_job_reads_the_key_neither_directly_nor_through_a_linked_result() {
    let scene = Scene::new(PRYING);
    scene.write("outside.tap", "1..1\nok 1\n");
    // Even the folder that holds the key is bound.
    scene.configure("executors:\n  local: { binds: [$SCENE] }", "controls: false");
    let pull = scene.repo.propose("outsider", [("kernel.c", "")]);
    grant_inspection(&scene, &pull);
    let comment = status_comment(&pull);
    assert_has(&comment, "2 of 2 required jobs failed");
    assert_has(&comment, "sees the 1 bind");
    assert!(!comment.contains("1 passed"), "{comment}");
    assert_kept_secret(&scene, scene.hub.app_key().lines().nth(2).unwrap());
    assert_kept_secret(&scene, &base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &scene.hub.app_key()[..90]));
}
