//! Failed cases, run again: what is excused, what is not, and what that costs.

mod real_tools;

use autotester::demo::HubPull;

use crate::scene::{Scene, assert_has, blames, eventually, posts, states, status_comment};

/// Runs the cases that it is given, or all in `cases/`. A case's file has a letter for each of its runs in one workspace,
/// of which the last repeats: `p` passes, `f` fails, `o` fails otherwise. `STOP` ends the run at a failure.
pub const HARNESS: &str = r#"
status=0; report=
for name in ${@:-$(ls cases)}; do
  [ -e "cases/$name" ] || continue
  echo >>"runs-$name"; script=$(cat "cases/$name")
  echo "$AUTOTESTER_PURPOSE $name" >>"$LEDGER"
  letter=$(echo "$script" | cut -c"$(wc -l <"runs-$name")")
  case ${letter:-${script#"${script%?}"}} in
    p) failure= ;;
    f) failure='<failure message="error: assertion failed: lost a task"/>' ;;
    o) failure='<failure message="Segmentation fault"/>' ;;
  esac
  report="$report<testcase name=\"$name\">$failure</testcase>"
  [ -z "$failure" ] || { status=1; [ -z "$STOP" ] || break; }
done
echo "<testsuite>$report</testsuite>" >"${REPORT:-junit.xml}"
exit $status
"#;

pub const JOBS: &str = r#"
jobs:
  - name: unit
    env: { LEDGER: $SCENE/ledger }
    results: [{ format: junit, path: junit.xml }]
    rerun: { run: 'sh harness $(cat "$AUTOTESTER_CASES_FILE")' }
    steps:
      - { name: build, run: 'echo "$AUTOTESTER_PURPOSE build" >>"$LEDGER"' }
      - { name: test, run: sh harness }
"#;

/// The target has the cases `a`, `racy` and `z`.
fn project(jobs: &str, racy: &str) -> Scene {
    let scene = Scene::new(jobs);
    scene.repo.commit("main", [("harness", HARNESS), ("cases/a", "p"), ("cases/racy", racy), ("cases/z", "p")]);
    scene
}

fn with_key(key: &str) -> String {
    JOBS.replace("    steps:", &format!("    {key}\n    steps:"))
}

/// A pull request with these cases, once the bot is done with it.
fn tested(scene: &Scene, cases: &[(&str, &str)]) -> HubPull {
    let files = cases.iter().map(|(name, script)| (format!("cases/{name}"), script.to_string()));
    let pull = scene.repo.propose("maintainer", files.chain([("notes".into(), format!("{cases:?}"))]));
    scene.settle();
    pull
}

/// How often a case or a build has run for pull requests, and on the target.
fn runs(scene: &Scene, what: &str) -> [usize; 2] {
    let ledger = scene.read("ledger");
    ["pull_request", "control"].map(|side| ledger.lines().filter(|line| *line == format!("{side} {what}")).count())
}

#[track_caller]
fn assert_told(pull: &HubPull, state: &str, kinds: &[&str]) {
    let mut found = blames(pull);
    found.sort();
    assert_eq!(
        (&*states(pull)[1], &found),
        (state, &kinds.iter().map(|it| it.to_string()).collect()),
        "{}",
        status_comment(pull)
    );
}

#[test]
fn a_flake_of_the_target_is_excused_and_one_build_of_it_serves_all() {
    let scene = project(JOBS, "ppfp");
    let pulls = [tested(&scene, &[("racy", "ffp")]), tested(&scene, &[("racy", "fp")])];
    pulls.iter().for_each(|pull| assert_told(pull, "success", &["flaky"]));
    assert_eq!([runs(&scene, "build"), runs(&scene, "a"), runs(&scene, "racy")], [[2, 1], [2, 1], [5, 3]]);
    assert_has(&status_comment(&pulls[0]), "2 of 3");
    assert_has(&status_comment(&pulls[0]), "1 of 3");
    assert_eq!(posts(&pulls[0]), [""; 0]);

    scene.repo.commit("main", [("README", "moved\n")]);
    assert_told(&tested(&scene, &[("racy", "fpp")]), "success", &["flaky"]);
    assert_eq!(runs(&scene, "build"), [3, 1], "the history is enough");
}

#[test]
fn each_row_of_the_table_gives_its_blame() {
    for (own, target, blame, counts) in [
        ("f", "p", "change", [5, 5]),
        ("fp", "f", "target", [2, 7]),
        ("fp", "p", "unknown", [6, 11]),
        ("fpf", "p", "change", [5, 11]),
        ("f", "pfp", "change", [11, 5]),
        ("op", "pfp", "unknown", [6, 11]),
    ] {
        let scene = project(JOBS, target);
        let pull = tested(&scene, &[("racy", own)]);
        assert_told(&pull, "failure", &[blame]);
        assert_eq!(runs(&scene, "racy"), counts, "{own} against {target}");
        assert!(!status_comment(&pull).contains("likely"), "{}", status_comment(&pull));
    }
}

#[test]
fn a_race_in_a_case_that_the_change_adds_is_the_changes() {
    let scene = project(JOBS, "p");
    assert_told(&tested(&scene, &[("new", "fp")]), "failure", &["change"]);
    assert_eq!(runs(&scene, "new"), [2, 0]);
}

#[test]
fn a_flake_is_told_apart_from_a_real_failure_beside_it() {
    let scene = project(JOBS, "pfp");
    assert_told(&tested(&scene, &[("racy", "fp"), ("z", "o")]), "failure", &["change", "flaky"]);
}

#[test]
fn a_job_that_excuses_nothing_fails_and_names_the_flake() {
    let scene = project(&JOBS.replace("rerun: {", "rerun: { excuse: false,"), "fp");
    assert_told(&tested(&scene, &[]), "failure", &["flaky"]);
}

#[test]
fn a_matrix_that_fails_alike_has_one_build_of_the_target_and_no_timed_retry() {
    let scene = project(&with_key("matrix: { cc: [gcc, clang, icx] }\n    retry: { after: 1s }"), "p");
    assert_told(&tested(&scene, &[("racy", "f")]), "failure", &["change"]);
    scene.settle();
    assert_eq!(runs(&scene, "build"), [3, 1]);
}

#[test]
fn an_excused_job_runs_its_later_steps_and_hands_on_its_artifacts() {
    let later = "      - { name: pack, run: 'test ! -e cases/unpackable; echo \"$MADE\" >made' }\n";
    let user = "  - { name: use, needs: [unit], steps: 'cat made >>$SCENE/used' }\n";
    let jobs = with_key("artifacts: [made]").replace("run: sh harness }", "run: 'export MADE=here; sh harness' }");
    let scene = project(&format!("{jobs}{later}{user}"), "pfp");
    assert_told(&tested(&scene, &[("racy", "fp")]), "success", &["flaky"]);
    assert_eq!((scene.read("used"), runs(&scene, "a")), ("here\n".into(), [1, 1]));
    assert_told(&tested(&scene, &[("racy", "fp"), ("unpackable", "p")]), "failure", &["change", "flaky"]);
}

#[test]
fn an_excuse_in_the_last_step_collects_the_artifacts_and_misses_no_result() {
    let user = "  - { name: use, needs: [unit], steps: 'cat runs-racy >$SCENE/used' }\n";
    let scene = project(&(with_key("artifacts: [runs-racy]") + user), "pfp");
    assert_told(&tested(&scene, &[("racy", "fp")]), "success", &["flaky"]);
    assert_eq!(scene.read("used"), "\n\n");

    let jobs = JOBS.replace("path: junit.xml }", "path: junit.xml }, { format: junit, path: more.xml }");
    let scene = project(&format!("{jobs}      - 'test -e cases/idle || REPORT=more.xml sh harness a'\n"), "pfp");
    assert_eq!(states(&tested(&scene, &[("racy", "fp")]))[1], "success");
    let idle = tested(&scene, &[("racy", "fp"), ("idle", "p")]);
    assert_eq!(states(&idle)[1], "failure");
    assert_has(&status_comment(&idle), "more.xml");
}

#[test]
fn what_a_flake_cut_off_must_run_and_pass() {
    let stopping = JOBS.replace("env: {", "env: { STOP: yes,");
    let two_commands = JOBS.replace("run: sh harness }", "run: 'sh harness a racy; REPORT=more.xml sh harness z' }");
    let in_a_loop = JOBS.replace("run: sh harness }", "run: 'for part in racy z; do sh harness racy $part; done' }");
    for jobs in [stopping, two_commands, in_a_loop] {
        // The target's first run is cut off too, so it does not show what to expect.
        for target in ["pppfp", "fp"] {
            let scene = project(&jobs, target);
            let hidden = tested(&scene, &[("racy", "fp"), ("z", "o")]);
            assert_eq!(states(&hidden)[1], "failure", "{jobs}");
            assert_told(&tested(&scene, &[("racy", "fp")]), "success", &["flaky"]);
        }
    }
}

#[test]
fn a_flake_does_not_excuse_the_command_or_the_step_that_really_failed() {
    let check = "test ! -e cases/leak";
    for steps in [format!("'sh harness || :; {check}' }}"), format!("'sh harness || :' }}\n      - {check}")] {
        let scene = project(&JOBS.replace("sh harness }", &steps), "pfp");
        assert_eq!(states(&tested(&scene, &[("racy", "fp"), ("leak", "p")]))[1], "failure", "{steps}");
    }
}

#[test]
fn a_rerun_that_hangs_writes_nothing_or_runs_no_case_excuses_nothing() {
    let rerun = r#"sh harness $(cat "$AUTOTESTER_CASES_FILE")"#;
    for broken in ["sleep 600", "true", "sh harness none", "sh harness a", "sh harness racy; exit 3"] {
        let jobs = with_key("timeout: 20s").replace(rerun, &format!("echo >>$SCENE/tries; {broken}"));
        let scene = project(&jobs, "p");
        assert_told(&tested(&scene, &[("racy", "fp")]), "failure", &["change"]);
        assert_eq!(scene.read("tries"), "\n", "{broken}");
    }
}

#[test]
fn many_failed_cases_are_not_run_again() {
    let scene = project(JOBS, "p");
    let names = Vec::from_iter((0..21).map(|number| format!("broken{number}")));
    let pull = tested(&scene, &Vec::from_iter(names.iter().map(|name| (name.as_str(), "fp"))));
    assert_eq!((&*states(&pull)[1], runs(&scene, "broken0")), ("failure", [1, 0]));
}

#[test]
fn an_inquiry_is_pending_and_outlives_the_bot() {
    let waits = "run: 'echo >>$SCENE/began; until [ -e $SCENE/go ]; do sleep 0.05; done; sh harness $(";
    let scene = project(&JOBS.replace("run: 'sh harness $(", waits), "pfp");
    let pull = scene.repo.propose("maintainer", [("cases/racy", "fp")]);
    eventually("the rerun has begun", || {
        scene.poll();
        !scene.read("began").is_empty()
    });
    assert_eq!(states(&pull)[1], "pending");
    scene.kill_bot();
    scene.write("go", "");
    scene.settle();
    assert_told(&pull, "success", &["flaky"]);
    assert_eq!([runs(&scene, "build"), runs(&scene, "racy")], [[1, 1], [2, 2]]);
}

#[test]
fn a_target_whose_workspace_is_gone_is_built_again() {
    let scene = project(JOBS, "pfp");
    tested(&scene, &[("new", "f")]);
    for attempt in std::fs::read_dir(scene.path("state/attempts")).unwrap() {
        std::fs::remove_dir_all(attempt.unwrap().path().join("work")).ok();
    }
    assert_told(&tested(&scene, &[("racy", "fp")]), "success", &["flaky"]);
    assert_eq!(runs(&scene, "build"), [2, 2]);
}

#[test]
fn a_local_run_reruns_on_its_one_side_and_excuses_nothing() {
    let scene = Scene::new(JOBS);
    std::fs::create_dir_all(scene.path("project/cases")).unwrap();
    scene.write("project/harness", HARNESS);
    scene.write("project/cases/racy", "ffp");
    let git = "git init -q . && git add . && git -c user.name=t -c user.email=t@example.org commit -qm cases";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", git])
            .current_dir(scene.path("project"))
            .status()
            .unwrap()
            .success()
    );
    let ran = scene.command(&["run", "--jobs", "../jobs.yaml"]).current_dir(scene.path("project")).output().unwrap();
    assert_eq!(ran.status.code(), Some(1), "{ran:?}");
    assert_has(&String::from_utf8_lossy(&ran.stdout), "2 of 3");
    assert_eq!(scene.read("ledger"), "local build\n".to_owned() + &"local racy\n".repeat(3));
}

/// Prints what CTest does for a script that runs two GoogleTest programs under `set -e`.
const TWO_PROGRAMS: &str = r#"
status=Passed output=
for name in racy z; do
  case $AUTOTESTER_GTEST_INCLUDE in '' | '*' | *"s.$name"*) ;; *) continue ;; esac
  sh harness $name && end='      OK' || end=' FAILED '
  output="$output[==========] Running 1 test from 1 test suite.\n[ RUN      ] s.$name\n[ $end ] s.$name (0 ms)\n"
  output="$output[==========] 1 test from 1 test suite ran. (0 ms total)\n"
  [ "$end" != ' FAILED ' ] || { status=Failed; break; }
done
[ $status = Passed ] && kind=run failure= || kind=fail failure='<failure message="Failed"/>'
test='<testcase name="%s" classname="%s" time="0" status="%s">%s<system-out>%b</system-out></testcase>'
printf "<testsuite>$test$test</testsuite>" both both $kind "$failure" "$output" last last run '' '' >junit.xml
[ $status = Passed ]
"#;

#[test]
fn the_targets_run_shows_what_a_script_inside_a_ctest_test_has_cut_off() {
    let jobs =
        JOBS.replace(r#"sh harness $(cat "$AUTOTESTER_CASES_FILE")"#, "sh both").replace("sh harness", "sh both");
    let scene = project(&jobs, "pfp");
    scene.repo.commit("main", [("both", TWO_PROGRAMS)]);
    assert_told(&tested(&scene, &[("racy", "fp")]), "success", &["flaky"]);
    assert_told(&tested(&scene, &[("racy", "fp"), ("z", "f")]), "failure", &["change", "flaky"]);
}
