//! What a job's result files, disabled-test lists and findings make of it, in the comment and in `run`.

use std::process::Command;

use serde_json::{Value, json};

use crate::crash_rig::{exits_with, one_job};
use crate::scene::*;

const JUNIT: &str =
    r#"<testsuite><testcase name="add"/><testcase name="gemm"><failure>off by one</failure></testcase></testsuite>"#;

/// The exit status and answer of `run --json`, with the scene's jobs on a work tree that holds `files`.
fn run(scene: &Scene, files: &[(&str, &str)]) -> (Option<i32>, Value) {
    let tree = scene.path("tree");
    assert!(Command::new("git").args(["init", "-q"]).arg(&tree).status().unwrap().success());
    files.iter().for_each(|(name, text)| std::fs::write(tree.join(name), text).unwrap());
    let output = scene.command(&["run", "--jobs", "jobs.yaml", "--json", "tree"]).output().unwrap();
    let answer = serde_json::from_slice(&output.stdout);
    (output.status.code(), answer.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))))
}

/// The status comment of a pull request that adds `files`, whose tests must end in `state`.
#[track_caller]
fn comment(scene: &Scene, files: &[(&str, &str)], state: &str) -> String {
    let pull = scene.repo.propose("maintainer", files.iter().copied());
    scene.settle();
    let comment = status_comment(&pull);
    assert_eq!(states(&pull)[1], state, "in:\n{comment}");
    comment
}

#[test]
fn a_failed_case_fails_a_job_that_exits_with_0() {
    let jobs = "jobs: [{ name: test, steps: ['cp made out.xml'], results: [{ format: junit, path: '*.xml' }] }]";
    let (scene, files) = (Scene::with_rules(jobs, "controls: false"), [("made", JUNIT)]);
    let comment = comment(&scene, &files, "failure");
    assert_has(&comment, "gemm failed: off by one");
    assert_has(&comment, "1 failed");
    let (code, answer) = run(&scene, &files);
    assert_eq!((code, &answer["jobs"][0]["state"]), (Some(1), &json!("failed")));
    assert_eq!(answer["jobs"][0]["tests"], json!({"passed": 1, "failed": 1, "skipped": 0}));
    assert_eq!(answer["causes"][0]["kind"], "test");
}

#[test]
fn a_result_that_cannot_be_read_fails_the_job_with_its_file_and_cause() {
    let faults = [
        ("missing", "true", "no such result file"),
        ("empty", ": > empty.xml", "empty"),
        ("caseless", "echo '<testsuite/>' > caseless.xml", "no test case"),
        ("truncated", "head -c 40 $SCENE/passed.xml > truncated.xml", "truncated"),
        ("oversized", "cp $SCENE/passed.xml oversized.xml; truncate -s 129M oversized.xml", "over the limit"),
        ("linked", "ln -s $SCENE/passed.xml linked.xml", "link"),
    ];
    let job = |(name, run, _)| json!({"name": name, "steps": [run], "results": [{"format": "junit", "path": format!("{name}.xml")}]});
    let scene = Scene::with_rules(&json!({"jobs": faults.map(job)}).to_string(), "controls: false");
    scene.write("passed.xml", r#"<testsuite><testcase name="add"/><testcase name="gemm"/></testsuite>"#);
    let files = [("new.c", "")];
    let (comment, (code, answer)) = (comment(&scene, &files, "failure"), run(&scene, &files));
    assert_has(&comment, "6 of 6 required jobs failed");
    assert_eq!(code, Some(1));
    for ((name, _, why), cause) in faults.iter().zip(answer["causes"].as_array().unwrap()) {
        let message = cause["message"].as_str().unwrap();
        let after_name = message.strip_prefix(&format!("{name}.xml: ")).unwrap_or_else(|| panic!("{message}"));
        assert!(after_name.contains(why) && !after_name.contains(".xml"), "{message}");
        assert_has(&comment, message);
    }
    assert_eq!(answer["causes"].as_array().unwrap().len(), faults.len());
}

const LISTED: &str = "jobs: [{ name: test, steps: [cat tap], results: tap, disabled_tests: disabled.txt }]";

#[test]
fn the_comment_tells_what_the_disabled_list_excused_gained_and_could_lose() {
    let scene = Scene::new(LISTED);
    scene.repo.commit("main", [("disabled.txt", "add # hangs\n")]);
    let files = [("tap", "1..2\nok 1 - add\nnot ok 2 - gemm\n"), ("disabled.txt", "add # hangs\ngemm # rounding\n")];
    let comment = comment(&scene, &files, "success");
    assert_has(&comment, "adds to the disabled tests:** `gemm` (rounding).");
    assert_has(&comment, "counted as skipped: `gemm` (rounding).");
    assert_has(&comment, "ready to come off it: `add`.");
    let (code, answer) = run(&scene, &files);
    assert_eq!((code, &answer["jobs"][0]["tests"]), (Some(0), &json!({"passed": 1, "failed": 0, "skipped": 1})));
}

#[test]
fn an_excused_test_is_no_cause_when_another_fails() {
    let scene = Scene::new(LISTED);
    let (code, answer) = run(&scene, &[("tap", "1..2\nnot ok 1 - add\nnot ok 2 - gemm\n"), ("disabled.txt", "add\n")]);
    let [cause] = &answer["causes"].as_array().unwrap()[..] else { panic!("{answer:#}") };
    assert_has(cause["message"].as_str().unwrap(), "gemm");
    assert_eq!(code, Some(1));
}

#[test]
fn findings_show_by_severity_and_fail_the_jobs_that_ask_for_it() {
    let jobs = "jobs: [{ name: '{{least}}', matrix: { least: [P1, P2, never] }, fail_on: '{{least}}', steps: ['true'],
                         results: [{ format: findings, path: review.json, inherited: true }] }]";
    let findings = json!({"findings": [
        {"severity": "P3", "title": "Long line"},
        {"severity": "P2", "title": "Buffer leaks", "body": "Free it", "file": "copy.c", "line": 1},
    ]});
    let (scene, findings) = (Scene::with_rules(jobs, "controls: false"), findings.to_string());
    let files = [("review.json", findings.as_str()), ("copy.c", "char *buffer;\n")];
    let comment = comment(&scene, &files, "failure");
    assert_has(&comment, "- **P2** Buffer leaks ([`copy.c`](");
    assert_has(&comment, "/copy.c#L1), line 1)<br>Free it\n- **P3** Long line\n");
    let (_, answer) = run(&scene, &files);
    let states = answer["jobs"].as_array().unwrap().iter().map(|job| job["state"].as_str().unwrap());
    assert_eq!(Vec::from_iter(states), ["passed", "failed", "passed"]);
}

#[test]
fn a_sarif_error_fails_the_job_and_is_annotated() {
    let scene = Scene::new(
        "jobs: [{ name: lint, steps: ['touch lint.sarif'], results: [{ format: sarif, path: lint.sarif }] }]",
    );
    let sarif =
        |results| json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]});
    let place = json!({"physicalLocation": {"artifactLocation": {"uri": "copy.c"}, "region": {"startLine": 2}}});
    let error = json!({"level": "error", "message": {"text": "Null is dereferenced"}, "locations": [place]});
    scene.repo.commit("main", [("lint.sarif", sarif(json!([])).to_string())]);
    let files = [("lint.sarif", sarif(json!([error])).to_string()), ("copy.c", "int *p;\nint q;\n".into())];
    let pull = scene.repo.propose("maintainer", files);
    scene.settle();
    assert_has(&status_comment(&pull), "**P1** Null is dereferenced");
    assert_eq!((states(&pull)[1].as_str(), blames(&pull)), ("failure", vec!["change".into()]));
    let annotations = pull.checks().pop().unwrap().annotations;
    assert_eq!(Vec::from_iter(annotations.iter().map(|annotation| annotation["start_line"].as_u64())), [Some(2)]);
}

#[test]
fn a_review_tool_that_dies_is_shown_with_its_stage_and_log() {
    let jobs = "jobs: [{ name: review, results: [{ format: findings, path: review.json }],
                         steps: [{ name: collect, run: 'true' }, { name: ask, run: 'echo out of $((6 * 7)) ideas; exit 9' }] }]";
    let (scene, files) = (Scene::with_rules(jobs, "controls: false"), [("new.c", "")]);
    let comment = comment(&scene, &files, "failure");
    assert_has(&comment, "step ask exited with 9");
    assert_has(&comment, "out of 42 ideas");
    assert!(!comment.contains("no such result file"), "{comment}");
    assert_eq!(run(&scene, &files).1["jobs"][0]["failed_step"], "ask");
}

#[test]
fn a_result_file_that_a_crash_cut_short_is_named_but_is_no_cause() {
    let script = "echo '<testsuite><testcase name=\"a\"/><testc' > junit.xml; exit 1";
    let jobs = format!("defaults: {{ results: [{{ format: junit, path: junit.xml }}] }}\n{}", one_job(script));
    let scene = Scene::with_rules(&jobs, "controls: false");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_has(&status_comment(&pull), "not counted: junit.xml: truncated");
    assert_eq!(blames(&pull).len(), 1);
}

#[test]
fn a_job_and_its_reproducer_get_only_the_labels_that_it_sees_and_check_says_so() {
    let jobs = "jobs: [{ name: test, labels: 'test-*', history: true, steps: 'echo $PR_LABELS > $SCENE/seen; false' }]";
    let scene = Scene::with_rules(jobs, "controls: false");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    pull.label("maintainer", "test-gpu");
    pull.label("maintainer", "wording");
    scene.settle();
    assert_eq!(scene.read("seen"), "test-gpu\n");
    let comment = status_comment(&pull);
    assert_has(&comment, "PR_LABELS=test-gpu PULLREQUESTNUM");
    assert_has(&exits_with(0, &scene, &["check", "jobs.yaml"]), "sees labels test-*; reads history");
}
