//! The excerpt shows the explanation, whatever surrounds it.

use super::*;

fn repeat(count: usize, line: &str) -> String {
    (0..count).map(|n| line.replace("{}", &n.to_string()) + "\n").collect()
}

/// Every line of `explanation` is shown, under its number, and none that holds `unwanted`.
#[track_caller]
fn check_shown(log: &str, explanation: &str, unwanted: &str) -> Triage {
    let found = triage(log);
    let shown = format!("{:#?}", found.excerpt);
    for wanted in explanation.lines() {
        let line = log.lines().position(|line| line.ends_with(wanted)).unwrap() as u64 + 1;
        assert!(found.excerpt.contains(&LogLine { line, text: wanted.into() }), "no {wanted:?} in {shown}");
    }
    assert!(found.excerpt.len() <= 30 && !shown.contains(unwanted), "{shown}");
    found
}

#[test]
fn github_actions() {
    let explanation = "schema drift in users.sql\n  column age was dropped\n";
    let log = [
        "##[group]Run setup\n##[endgroup]\nError: cache not found\n",
        &repeat(200, "unpacking {}"),
        "##[group]Run ./verify\necho \"Error: cache is stale\"\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n",
        &repeat(60, "table {} read"),
        explanation,
        "##[error]Process completed with exit code 1.\nPost job cleanup.\n",
        &repeat(300, "ERROR: cache {} could not be saved"),
    ];
    let log: String = log.concat().lines().map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n")).collect();
    check_shown(&log, explanation, "saved");
}

#[test]
fn a_github_action_that_fails_without_an_exit_code() {
    let explanation = "##[error]Input required and not supplied: token\n";
    let log = repeat(99, "setting up {}") + explanation + "Post job cleanup.\n" + &repeat(99, "error: git clean-up {}");
    check_shown(&log, explanation, "clean-up");
}

const MOCK: &str = "Child return code was: 1
EXCEPTION: [Error('Command failed: # /usr/bin/systemd-nspawn -q', 1)]
Traceback (most recent call last):
  File \"/usr/lib/python3/mockbuild/util.py\", line 610, in do_with_status
    raise exception.Error(\"Command failed\", child.returncode)
mockbuild.exception.Error: Command failed:
";

#[test]
fn a_parallel_rpm_build() {
    let explanation = "io.c:9:3: error: too many arguments to function 'open_db'\n    9 |   open_db(1);\n";
    let log = [
        "Executing(%build): /bin/sh -e /var/tmp/rpm-tmp.a\n",
        &repeat(100, "old{}.c:1:1: warning: 'error' is deprecated"),
        explanation,
        "make[1]: *** [Makefile:9: io.o] Error 1\nmake[1]: *** Waiting for unfinished jobs....\n",
        &repeat(400, "gcc -O2 -Werror=format-security -c {}.c"),
        "error: Bad exit status from /var/tmp/rpm-tmp.a (%build)\n",
        "RPM build errors:\n    Bad exit status from /var/tmp/rpm-tmp.a (%build)\n",
        MOCK,
    ];
    let found = check_shown(&log.concat(), explanation, "mockbuild");
    assert_eq!(summary(&found.causes), ["compile io.c:9 too many arguments to function 'open_db'"]);
}

#[test]
fn an_rpm_whose_files_are_missing() {
    let error = "error: File not found: /BUILDROOT/bin/a\n";
    let recap = "RPM build errors:\n    File not found: /b\n";
    let log = repeat(80, "install {}") + error + &repeat(50, "Provides: {}") + recap + MOCK;
    let found = check_shown(&log, &format!("{error}{recap}"), "mockbuild");
    assert_eq!(summary(&found.causes), ["other - error: File not found: /BUILDROOT/bin/a"]);
}

#[test]
fn the_first_cause_is_shown_however_much_follows() {
    let explanation = "before\na.c:1:1: error: oops\nafter\n";
    check_shown(&(repeat(5000, "{}") + explanation + &repeat(50_000, "")), explanation, "never");
}
