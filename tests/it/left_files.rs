//! Which of the files that a job leaves count as its results and artifacts, in its own folder and in a `work_dir`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use autotester::demo::Commit;
use serde_json::{Value, json};

use crate::crash_rig::{assert_passed, files_named, verdict};
use crate::scene::{Scene, assert_has, status_comment};

const GOOD: &str = r#"<testsuite><testcase name="add"/></testsuite>"#;
const BAD: &str = r#"<testsuite><testcase name="gemm"><failure/></testcase></testsuite>"#;

/// The user `nobody`.
const UNPRIVILEGED: u32 = 65534;

/// How a job must end.
enum Outcome {
    /// With so many cases passed.
    Passes(u64),
    /// With this in its note.
    Fails(&'static str),
}

use Outcome::{Fails, Passes};

fn job(name: &str, step: &str, results: &[&str]) -> Value {
    json!({"name": name, "steps": step, "results": [{"format": "junit", "path": results}]})
}

fn builder(name: &str, step: &str, artifacts: &str) -> Value {
    json!({"name": name, "steps": step, "artifacts": artifacts})
}

fn with(mut job: Value, key: &str, value: impl Into<Value>) -> Value {
    job[key] = value.into();
    job
}

/// Runs the jobs on a work tree with `good.in`, `bad.in` and the `files`, once on each kind of executor.
/// Permissions mean nothing to root, so root leaves this to another user.
#[track_caller]
fn assert_outcomes(files: &[(&str, &str)], cases: &[(Value, Outcome)]) {
    let mut wrong = Vec::new();
    for work_dir in [None, Some("far")] {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let local = json!({"kind": "local", "sandbox": "none", "slots": 4, "work_dir": work_dir});
        write("settings.yaml", &json!({"state_dir": "state", "executors": {"local": local}}).to_string());
        write("jobs.yaml", &json!({"jobs": Vec::from_iter(cases.iter().map(|(job, _)| job))}).to_string());
        for (name, text) in [("good.in", GOOD), ("bad.in", BAD)].iter().chain(files) {
            write(&format!("tracked-{name}"), text);
        }
        let script = "git init -q tree; for file in tracked-*; do cp $file tree/${file#tracked-}; done
                      exec ./autotester run --json --jobs jobs.yaml --config settings.yaml tree";
        let (binary, copy) = (env!("CARGO_BIN_EXE_autotester"), folder.path().join("autotester"));
        if fs::hard_link(binary, &copy).is_err() {
            assert!(Command::new("cp").arg(binary).arg(&copy).status().unwrap().success());
        }
        let mut command = Command::new("bash");
        command.args(["-ec", script]).current_dir(&folder).env("HOME", folder.path()).env_remove("XDG_CONFIG_HOME");
        if rustix::process::geteuid().is_root() {
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        let output = command.output().unwrap();
        assert!(Command::new("chmod").args(["-R", "u+rwX"]).arg(folder.path()).status().unwrap().success());
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(answer["jobs"].as_array().unwrap().len(), cases.len());
        for ((_, outcome), got) in cases.iter().zip(answer["jobs"].as_array().unwrap()) {
            let is_right = match outcome {
                Passes(count) => got["state"] == "passed" && got["tests"]["passed"] == *count,
                Fails(part) => got["state"] == "failed" && got["note"].as_str().unwrap().contains(part),
            };
            if !is_right {
                wrong.push(format!("{work_dir:?}, {}: {} {} {}", got["name"], got["state"], got["note"], got["tests"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn results_behind_a_linked_folder_are_read_once() {
    let linked = |file| format!("mkdir -p out/opt/fft; cp {file} out/opt/fft/test.xml; ln -s out/opt logs");
    let outside =
        |file| format!("cp good.in a.xml; mkdir ../tmp/out; cp bad.in ../tmp/out/{file}; ln -s ../tmp/out far");
    let loops = "mkdir b; cp good.in b/a.xml; for n in 1 2 3 4 5 6 7 8 9 10 11 12; do ln -s .. b/up$n; done";
    let chain = "mkdir -p a b; cp good.in b/t.xml; ln -s $PWD/b a/next; ln -s ../a b/back; ln -s a logs";
    let cases = [
        (job("alone", &linked("good.in"), &["logs/**/test.xml"]), Passes(1)),
        (job("second", &(linked("bad.in") + "; cp good.in a.xml"), &["*.xml", "logs/*/*.xml"]), Fails("1 test failed")),
        (job("twice", &linked("good.in"), &["**/test.xml"]), Passes(1)),
        (job("chain", chain, &["logs/**/*.xml"]), Passes(1)),
        (job("loops", loops, &["**/*.xml"]), Passes(1)),
        (job("named-loop", "cp good.in a.xml; ln -s . here", &["here/*.xml"]), Passes(1)),
        (job("outside", &outside("b.xml"), &["**/*.xml"]), Fails("far: it is a link out of the workspace")),
        (job("unrelated", &outside("b.txt"), &["**/*.xml"]), Passes(1)),
        (job("gone", "cp good.in a.xml; ln -s /absent/out far", &["*.xml", "far/*.xml"]), Fails("far: ")),
    ];
    assert_outcomes(&[], &cases);
}

#[test]
fn artifacts_behind_a_linked_folder_are_handed_over() {
    let user = |name, need, step| json!({"name": name, "needs": need, "steps": step});
    let cases = [
        (builder("build", "mkdir -p out/lib; touch out/lib/k.so; ln -s out install", "install/"), Passes(0)),
        (user("use", "build", "test -f install/lib/k.so"), Passes(0)),
        (builder("both", "mkdir -p i/lib; touch i/lib/k; ln -s lib i/lib64; ln -s gone i/old", "i/"), Passes(0)),
        (user("use-both", "both", "test -f i/lib/k; test -f i/lib64/k"), Passes(0)),
        (builder("outside", "mkdir i; touch i/k; ln -s /usr/bin i/bin", "i/"), Fails("i/bin: ")),
    ];
    assert_outcomes(&[], &cases);
}

#[test]
fn what_cannot_be_read_is_not_passed_over() {
    let closed = |mode| format!("cp good.in a.xml; mkdir d; cp bad.in d/b.xml; chmod {mode} d");
    let cases = [
        (job("closed", &closed("000"), &["**/*.xml"]), Fails("d: ")),
        (job("unlisted", &closed("100"), &["**/*.xml"]), Fails("d: ")),
        (job("unentered", &closed("400"), &["**/*.xml"]), Fails("d")),
        (job("elsewhere", &closed("000"), &["*.xml"]), Passes(1)),
        (job("file", "cp good.in a.xml; cp bad.in b.xml; chmod 0 b.xml", &["*.xml"]), Fails("b.xml: ")),
        (job("fifo", "cp good.in a.xml; mkfifo b.xml", &["*.xml"]), Fails("b.xml: it is not a regular file")),
        (job("dangling", "cp good.in a.xml; ln -s gone b.xml", &["*.xml"]), Fails("b.xml: ")),
        (job("named", "cp good.in a.xml", &["a.xml", "b.xml"]), Fails("b.xml: the job left no such result file")),
        (builder("closed-artifact", &closed("000"), "d/"), Fails("d: ")),
        (builder("fifo-artifact", "mkfifo kernel", "kernel"), Fails("kernel: it is not a regular file")),
        (builder("dangling-artifact", "ln -s gone kernel", "kernel"), Fails("kernel: ")),
        (builder("no-artifact", "true", "core.*"), Passes(0)),
    ];
    assert_outcomes(&[], &cases);
}

const STALE: &str = "before the steps";

#[test]
fn a_result_that_was_there_before_the_steps_is_not_the_jobs_own() {
    let build =
        "mkdir build; cp good.in build/junit.xml; cp good.in made.in; tar -c --format=posix -f made.tar made.in";
    let supplied = |name, step, results| with(job(name, step, results), "needs", "build");
    let cached = |name, step: &str| with(job(name, step, &["out.xml"]), "cache", "reports");
    let cases = [
        (job("tracked", "true", &["tracked.xml"]), Fails(STALE)),
        (job("rewritten", "cp good.in tracked.xml", &["tracked.xml"]), Passes(1)),
        (job("old-clock", "cp good.in out.xml; touch -d 1990-01-01 out.xml", &["out.xml"]), Passes(1)),
        (job("beside", "cp good.in out.xml", &["{out,tracked}.xml"]), Passes(1)),
        (job("beside-failed", "cp good.in out.xml", &["*.xml"]), Fails(STALE)),
        (job("listed", "cp good.in out.xml", &["out.xml", "tracked.xml"]), Fails(STALE)),
        (with(job("build", build, &["build/junit.xml"]), "artifacts", json!(["build/", "made.tar"])), Passes(1)),
        (supplied("supplied", "true", &["build/junit.xml"]), Fails(STALE)),
        (supplied("linked", "ln -s build out", &["out/*.xml"]), Fails(STALE)),
        (supplied("unpacked", "tar -xf made.tar", &["made.in"]), Fails(STALE)),
        (supplied("again", "cp good.in build/junit.xml", &["build/junit.xml"]), Passes(1)),
        (cached("store", "cp good.in out.xml; cp out.xml $AUTOTESTER_CACHE/reports"), Passes(1)),
        (with(cached("restore", "cp -a $AUTOTESTER_CACHE/reports/out.xml ."), "needs", "store"), Fails(STALE)),
    ];
    assert_outcomes(&[("tracked.xml", GOOD), ("failed.xml", BAD)], &cases);
}

#[test]
fn a_committed_link_that_is_refused_fails_the_job_and_not_the_machine() {
    let scene = Scene::with_rules(&json!({"jobs": [job("test", "true", &["*.xml"])]}).to_string(), "controls: false");
    let pull = scene.repo.propose("maintainer", Commit::default().file("good", GOOD).symlink("a.xml", "../src/good"));
    scene.settle();
    assert_eq!(verdict(&pull), "failure", "{}", status_comment(&pull));
}

#[test]
fn a_job_that_gathers_the_results_of_others_says_so() {
    let results = |path| json!([{"format": "junit", "path": path, "inherited": true}]);
    let gatherer = |name, path| json!({"name": name, "needs": "build", "steps": "true", "results": results(path)});
    let cases = [
        (builder("build", "cp good.in a.xml; cp bad.in b.xml", "*.xml"), Passes(0)),
        (gatherer("good", "a.xml"), Passes(1)),
        (gatherer("bad", "*.xml"), Fails("1 test failed")),
        (gatherer("missing", "c.xml"), Fails("no such result file")),
    ];
    assert_outcomes(&[], &cases);
}

#[test]
fn two_stars_cross_folders_wherever_they_stand() {
    let step = "mkdir -p out/deep; cp good.in a.xml; cp bad.in out/deep/b.xml";
    let cases = [
        (job("results", step, &["**.xml"]), Fails("1 test failed")),
        (builder("build", step, "out**"), Passes(0)),
        (json!({"name": "use", "needs": "build", "steps": "test -e out/deep/b.xml"}), Passes(0)),
    ];
    assert_outcomes(&[], &cases);
}

#[test]
fn a_disabled_test_excuses_no_other_whose_name_ends_alike() {
    let listed = |name, format, text: &str| {
        let results = json!([{"format": format, "path": "out"}]);
        json!({"name": name, "steps": format!("printf '{text}' > out"), "results": results, "disabled_tests": "known"})
    };
    let junit = |class, name| {
        format!(r#"<testsuite><testcase classname="{class}" name="{name}"><failure/></testcase></testsuite>"#)
    };
    let cases = [
        (listed("tsv", "tsv", r"testcase\tstatus\nscan\tFAIL\nsort.scan\tFAIL\n"), Fails("1 test failed")),
        (listed("tap", "tap", r"1..2\nnot ok 1 - scan\nnot ok 2 - sort::scan\n"), Fails("1 test failed")),
        (listed("ctest", "junit", &junit("sort.scan", "sort.scan")), Fails("1 test failed")),
        (listed("dotted", "junit", &junit("unit", "sort.scan")), Fails("1 test failed")),
        (listed("class", "junit", &junit("unit.global", "scan/on device")), Passes(0)),
    ];
    assert_outcomes(&[("known", "scan")], &cases);
}

#[test]
fn artifacts_that_are_partly_lost_are_not_handed_over() {
    let losses: [fn(&std::path::Path); 2] =
        [|file| fs::remove_file(file).unwrap(), |file| fs::write(file, "").unwrap()];
    for lose in losses {
        let jobs = r#"
jobs:
  - { name: build, artifacts: bin/, steps: "mkdir bin; for n in {100..400}; do echo $n > bin/$n; done" }
  - { name: run, needs: build, steps: "test -e $SCENE/mended; cat bin/* | wc -l > $SCENE/seen" }
"#;
        let scene = Scene::with_rules(jobs, "controls: false\nretry: { times: 0 }");
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        let copies = files_named(&scene, "state", "400");
        lose(copies.iter().find(|file| file.ends_with("artifacts/bin/400")).unwrap());
        scene.write("mended", "");
        pull.label("maintainer", "AT: RETEST");
        scene.settle();
        // Either they are built again, or the job that needs them does not run.
        if scene.read("seen").is_empty() {
            assert_eq!(verdict(&pull), "error");
            assert_has(&status_comment(&pull), "bin/400");
        } else {
            assert_eq!(scene.read("seen").trim(), "301");
            assert_passed(&pull);
        }
    }
}
