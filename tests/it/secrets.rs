//! A value that a job was given stays masked.

use std::fs;

use crate::crash_rig::{HOLD, assert_kept_secret, await_lines, files_named, verdict};
use crate::scene::{Scene, assert_has, eventually, status_comment};
use crate::web::get;

const OLD: &str = "s3cr3t<&>'of/2026";
const LISTEN: &str = "dashboard: { listen: '127.0.0.1:0' }";

fn with_key(jobs: &str) -> Scene {
    let scene = Scene::new(jobs);
    scene.write("key", OLD);
    scene.configure(&format!("{LISTEN}\nsecrets: {{ KEY: {{ file: key }} }}"), "controls: false");
    scene
}

fn rotate(scene: &Scene) {
    scene.write("key", "another value");
    scene.kill_bot();
}

fn remove(scene: &Scene) {
    scene.write("jobs.yaml", "jobs: [{ name: sign, steps: ['false'] }]");
    scene.configure(LISTEN, "controls: false");
}

#[track_caller]
fn assert_masked(scene: &Scene, path: &str) {
    let answer = get(scene.dashboard(), path);
    assert_eq!(answer.status, 200, "{path}");
    assert_has(&answer.body, "***");
    assert!(!answer.body.contains("s3c") && !answer.body.contains("2026'"), "{path}: {}", answer.body);
}

#[test]
fn a_secret_that_is_changed_or_removed_while_its_job_runs_is_never_shown() {
    for change in [rotate, remove] {
        let scene = with_key(&format!(
            "jobs: [{{ name: sign, secrets: [KEY], steps: ['echo \"error: $KEY\"; echo >>$SCENE/said; {HOLD}; false'] }}]"
        ));
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.poll();
        await_lines(&scene, "said", 1);
        change(&scene);
        scene.poll();
        eventually("it is logged", || get(scene.dashboard(), "/attempts/1/log").body.contains("error"));
        for path in ["/attempts/1", "/attempts/1/log", "/api/attempts/1/log"] {
            assert_masked(&scene, path);
        }
        scene.write("go", "");
        scene.settle();
        assert_eq!(verdict(&pull), "failure");
        assert_has(&status_comment(&pull), "error: ***");
        assert_kept_secret(&scene, "s3cr3t");
    }
}

#[test]
fn a_secret_is_masked_in_downloads_coloured_or_escaped_and_after_it_has_changed() {
    let jobs = r#"
jobs:
  - name: sign
    secrets: [KEY]
    artifacts: [out/*]
    steps:
      - |
        mkdir out
        echo "key=$KEY" | grep --color=always cr3t
        echo "<a>$KEY</a>" | sed "s/<&>'/\&lt;\&amp;\&gt;\&#39;/" >out/junit.xml
        printf '%q\n' "$KEY" >out/shell
        echo "$KEY" >out/plain
  - { name: use, needs: sign, artifacts: [copy], steps: ['cat out/plain | tee copy'] }
"#;
    let scene = with_key(jobs);
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    for log in files_named(&scene, "state/attempts", "log") {
        assert!(!fs::read_to_string(log).unwrap().contains("s3"));
    }
    for change in [|_: &Scene| {}, rotate, remove] {
        change(&scene);
        for path in ["log", "artifacts/out/junit.xml", "artifacts/out/shell", "artifacts/out/plain"] {
            assert_masked(&scene, &format!("/attempts/1/{path}"));
        }
        assert_masked(&scene, "/attempts/2/log");
        assert_masked(&scene, "/attempts/2/artifacts/copy");
    }
}

#[test]
fn source_names_that_only_look_like_tokens_stay_whole() {
    let name = "src/highs_simplex_solver_interface.cpp";
    let step = format!("mkdir src; touch {name}; echo {name}:10:2: error: no; false");
    let scene = with_key(&format!("jobs: [{{ name: build, artifacts: [src/], steps: [\"{step}\"] }}]"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_has(&status_comment(&pull), &format!("{name}:10"));
    assert!(!status_comment(&pull).contains("***"));
    assert_has(&get(scene.dashboard(), "/api/attempts/1").body, &format!("[\"{name}\"]"));
}
