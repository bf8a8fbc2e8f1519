//! The cases inside CTest tests, on output as GoogleTest and Catch2 print it. `tests/it/results.rs` runs the real ones.

use super::{DisabledList, Results, Sifted, read};
use crate::model::{CaseOutcome, Nesting, ResultFormat};

const RULE: &str = "-------------------------------------------------------------------------------";

/// Each word is a case, and what follows its colon is how it ends: with nothing, it never does.
fn googletest(announced: usize, cases: &str) -> String {
    let mut text = format!("[==========] Running {announced} tests from 1 test suite.\n");
    for (name, end) in cases.split_whitespace().map(|case| case.split_once(':').unwrap()) {
        text += &format!("[ RUN      ] {name}\n");
        text += &match end {
            "ok" => format!("chatter[       OK ] {name} (7 ms)\n"),
            "fail" => format!("a.cc:3: Failure\n{name} is off\n[  FAILED  ] {name}, where GetParam() = 2 (9 ms)\n"),
            "skip" => format!("a.cc:5: Skipped\n[  SKIPPED ] {name} (0 ms)\n"),
            _ => return text + "last words\n",
        };
    }
    text + &format!("[==========] {announced} tests from 1 test suite ran. (20 ms total)\n[  PASSED  ] 1 test.\n")
}

fn catch2(failures: &[(&str, &str)], summary: &str) -> String {
    let mut text = "unit is a Catch2 v3.4.0 host application.\nRun with -? for options\n".to_owned();
    for (heading, report) in failures {
        let dots = RULE.replace('-', ".");
        text += &format!("{RULE}\n{heading}\n{RULE}\na.cc:1\n{dots}\n\na.cc:3: FAILED:\n{report}\n");
    }
    text + &format!("{}\n{summary}\n", RULE.replace('-', "="))
}

fn console(outcome: &str, output: &str) -> String {
    let numbered = String::from_iter(output.lines().map(|line| format!("1: {line}\n2: [ RUN      ] not.mine\n")));
    let start =
        "1: Test command: unit\n1: Test timeout computed to be: 9\n2: Test command: x\n2: Test timeout computed\n";
    format!("{start}{numbered}1/1 Test #1: unit ...{outcome}  0.25 sec\n0% tests passed out of 1\n")
}

fn junit(outcome: &str, output: &str) -> String {
    let (status, failure) = if outcome == "   Passed" { ("run", "") } else { ("fail", "<failure message=''/>") };
    format!(
        "<testsuite><testcase name='unit' classname='unit' time='0.25' status='{status}'>{failure}\
         <system-out>{output}</system-out></testcase></testsuite>"
    )
}

fn sift(results: Results) -> Sifted {
    let mut sifted = Sifted::default();
    sifted.add(results, &DisabledList::default());
    sifted
}

/// What the console says, which its JUnit with the log and `--output-on-failure` must say too.
fn sifted(outcome: &str, output: &str) -> Sifted {
    let log = console(outcome, output);
    let verbose = sift(read(ResultFormat::Ctest, log.as_bytes()).unwrap());
    let mut from_junit = read(ResultFormat::Junit, junit(outcome, output).as_bytes()).unwrap();
    from_junit.add_endings(log.as_bytes()).unwrap();
    let followed = format!("1/1 Test #1: unit ...{outcome}  0.25 sec\n{output}\n0% tests passed out of 1\n");
    let followed = (outcome != "   Passed").then(|| read(ResultFormat::Ctest, followed.as_bytes()).unwrap());
    for other in followed.into_iter().chain([from_junit]).map(sift) {
        assert_eq!((&other.all, &other.cut_programs), (&verbose.all, &verbose.cut_programs), "{output}");
    }
    verbose
}

/// Such as "a:ok b:fail unit:inside cut".
fn outline(outcome: &str, output: &str) -> String {
    let Sifted { all, failed, cut_programs, .. } = sifted(outcome, output);
    let failures = all.iter().filter(|result| result.outcome == CaseOutcome::Failed(None));
    assert!(failures.map(|result| result.case.clone()).eq(failed.iter().map(|case| case.id())));
    let words = all.iter().map(|result| {
        let word = match result.outcome {
            CaseOutcome::Passed => "ok",
            CaseOutcome::Failed(_) => "fail",
            CaseOutcome::Skipped => "skip",
            CaseOutcome::PassedUnlisted => "unlisted",
            CaseOutcome::FailedInside => "inside",
        };
        format!("{}:{word}", result.case.name)
    });
    Vec::from_iter(words.chain(cut_programs.iter().map(|_| "cut".into()))).join(" ")
}

const TRUNCATED: &str =
    "...\n[This part of the test output was removed since it exceeds the threshold of 1024 bytes.]\n";

#[test]
fn a_program_gives_way_only_to_inner_cases_that_wholly_explain_it() {
    let one_fails = googletest(3, "a:ok b:fail c:ok");
    let explained = "a:ok b:fail c:ok unit:inside";
    let unexplained = "a:ok b:fail c:ok unit:fail";
    let with_stray_failure = one_fails.replace("[ RUN      ] c", "a.cc:9: Failure\nno device\n[ RUN      ] c");
    for (outcome, output, expected) in [
        ("***Failed", one_fails.clone(), explained),
        (
            "***Failed",
            one_fails.clone() + " 1 FAILED TEST\nsrun: error: n1: task 0: Exited with exit code 1\n",
            explained,
        ),
        ("***Failed", one_fails.clone() + "==7==ERROR: LeakSanitizer: detected memory leaks\n", unexplained),
        ("***Failed  Error regular expression found in output. Regex=[NaN]", one_fails.clone(), unexplained),
        ("Subprocess aborted***Exception: ", one_fails.clone(), unexplained),
        ("***Timeout", one_fails.clone(), unexplained),
        ("***Failed", with_stray_failure, "a:ok b:fail c:ok unit:fail cut"),
        ("***Failed", googletest(1, "a:ok"), "a:ok unit:fail"),
        ("***Failed", googletest(3, "a:fail b:skip c:skip"), "a:fail unit:inside cut"),
        ("***Failed", googletest(3, "a:fail b:skip c:ok"), "a:fail b:skip c:ok unit:inside"),
        ("***Exception: SegFault", googletest(3, "a:fail b:"), "a:fail b:fail unit:inside cut"),
        ("***Failed", googletest(3, "a:fail b:") + TRUNCATED, "a:fail unit:fail cut"),
        ("***Failed", googletest(1, "a:ok") + &googletest(1, "a:fail"), "a:fail unit:fail"),
        ("***Failed", googletest(1, "a:fail") + &googletest(1, "a:fail"), "a:fail unit:inside"),
        ("***Timeout", googletest(2, "a:") + &googletest(2, "a:"), "a:fail unit:inside cut"),
        ("***Timeout", googletest(2, "a:") + &googletest(2, "a:ok b:"), "a:ok unit:fail cut"),
        ("***Failed", "no harness\n".into(), "unit:fail"),
    ] {
        assert_eq!(outline(outcome, &output), expected, "{outcome}\n{output}");
    }
}

#[test]
fn a_pass_vouches_only_for_what_ran() {
    for (output, expected) in [
        (googletest(2, "a:ok b:skip"), "a:ok b:skip unit:ok"),
        (googletest(3, "a:ok b:") + TRUNCATED, "a:ok unit:unlisted"),
        (googletest(3, "a:ok b:"), "a:ok unit:ok cut"),
        (googletest(1, "a:fail"), "a:skip unit:ok"),
        (googletest(0, ""), "unit:skip"),
        (catch2(&[], "No tests ran"), "unit:skip"),
        (catch2(&[], "All tests passed (3 assertions in 2 test cases)"), "unit:unlisted"),
        ("0.001 s: a\n0.002 s: b\n".to_owned() + &catch2(&[], "test cases: 2 | 2 passed"), "a:ok b:ok unit:ok"),
        ("0.001 s: section\n0.002 s: b\n".to_owned() + &catch2(&[], "test cases: 1 | 1 passed"), "unit:unlisted"),
        (String::new(), "unit:unlisted"),
    ] {
        assert_eq!(outline("   Passed", &output), expected, "{output}");
    }
}

#[test]
fn catch2_names_a_failure_only_where_it_is_sure() {
    for (failures, summary, expected) in [
        (&[("a\n  one", "x"), ("a\n  two", "y")][..], "test cases: 4 | 3 passed | 1 failed", "a:fail unit:inside cut"),
        (&[("a", "x\n0.001 s: a\n0.001 s: b")], "test cases: 2 | 1 passed | 1 failed", "a:fail b:ok unit:inside"),
        (&[("a long\nname", "x")], "test cases: 2 | 1 passed | 1 failed", "a long name:fail unit:inside cut"),
        (&[("a long/\nname", "x")], "test cases: 2 | 1 passed | 1 failed", "a long/name:fail unit:fail cut"),
        (&[("a", "x"), ("b", "y")], "test cases: 2 | 1 failed | 1 failed as expected", "unit:fail cut"),
        (&[("a", "x")], "test cases: 2 | 2 failed", "a:fail unit:fail cut"),
    ] {
        assert_eq!(outline("***Failed", &catch2(failures, summary)), expected, "{failures:?}");
    }
}

#[test]
fn each_failure_has_only_its_own_output() {
    let messages = |outcome, output: &str| {
        Vec::from_iter(sifted(outcome, output).failed.into_iter().flat_map(|case| case.message))
    };
    let failure = "a.cc:3: Failure\na is off";
    assert_eq!(
        messages("***Exception: SegFault", &googletest(3, "a:fail b:")),
        [failure, "crashed: SegFault\nlast words"]
    );
    assert_eq!(messages("***Timeout", &googletest(3, "a:ok b:")), ["timed out\nlast words"]);
    let leak = googletest(1, "a:fail") + "LeakSanitizer: 8 bytes\n";
    assert_eq!(messages("***Failed", &leak), [failure, "LeakSanitizer: 8 bytes"]);
    let noisy = googletest(1, "a:fail").replace("a.cc", &("noise\n".repeat(20_000) + "a.cc"));
    assert!(messages("***Failed", &noisy)[0].ends_with(failure));
    let fatal = catch2(&[("a", "due to a fatal error condition:")], "test cases: 1 | 1 failed");
    let message = "crashed: Subprocess aborted\na.cc:3: FAILED:\ndue to a fatal error condition:";
    assert_eq!(messages("Subprocess aborted***Exception: ", &fatal), [message]);
}

#[test]
fn a_test_that_is_named_as_its_one_case_is_one_case() {
    assert_eq!(outline("   Passed", &googletest(1, "unit:ok")), "unit:ok");
    assert_eq!(outline("***Timeout", &googletest(1, "unit:")), "unit:fail");
    let failed = sifted("***Failed", &googletest(1, "unit:fail")).failed;
    assert_eq!(
        (&failed[0].nesting, failed[0].message.as_deref()),
        (&Nesting::Program, Some("a.cc:3: Failure\nunit is off"))
    );
}

#[test]
fn every_format_gives_the_durations_that_it_has() {
    let millis = |sifted: Sifted| Vec::from_iter(sifted.all.iter().map(|result| result.millis.unwrap()));
    assert_eq!(millis(sifted("***Failed", &googletest(2, "a:ok b:fail"))), [7, 9, 250]);
    for (format, text) in [
        (ResultFormat::Junit, "<testsuite><testcase name='a' time='1.5'/><testcase name='b' time='2e-3'/></testsuite>"),
        (ResultFormat::Tap, "1..2\nok 1 - a # time=1.5s\nok 2 - b\n  ---\n  duration_ms: 2.1\n  ...\n"),
        (ResultFormat::Tsv, "case\tstatus\ttime_ms\na\tOK\t1500\nb\tOK\t2\n"),
    ] {
        assert_eq!(millis(sift(read(format, text.as_bytes()).unwrap())), [1500, 2], "{format:?}");
    }
}

#[test]
fn a_run_that_may_have_stopped_at_a_failure_says_so() {
    let ends_on_failure = |format, text: &str| sift(read(format, text.as_bytes()).unwrap()).ends_on_failure;
    assert!(ends_on_failure(ResultFormat::Tap, "1..3\nok 1\nnot ok 2\nok 3 # SKIP\n"));
    assert!(!ends_on_failure(ResultFormat::Tap, "1..2\nnot ok 1\nok 2\n"));
    let in_parallel =
        "1/9 Test #1: a ...***Failed 0.1 sec\n2/9 Test #2: b ...   Passed 0.1 sec\n50% tests passed out of 2";
    assert!(ends_on_failure(ResultFormat::Ctest, in_parallel));
    assert!(!ends_on_failure(ResultFormat::Ctest, &in_parallel.replace("/9", "/2")));
}

#[test]
fn a_failure_stands_among_namesakes_and_beyond_the_room_for_history() {
    let passes = String::from_iter((0..100_001).map(|number| format!("t{number}\tOK\n")));
    let table = format!("case\tstatus\na\tFAIL\na\tOK\n{passes}z\tFAIL\n");
    let Sifted { all, is_cut, failed, failed_count, .. } = sift(read(ResultFormat::Tsv, table.as_bytes()).unwrap());
    assert_eq!((all.len(), is_cut, failed.len(), failed_count), (100_001, true, 2, 2));
    let failed = all.iter().filter(|result| result.outcome == CaseOutcome::Failed(None));
    assert_eq!(Vec::from_iter(failed.map(|result| &result.case.name)), ["a", "z"]);
}

#[test]
fn a_test_that_never_started_takes_no_other_tests_output() {
    let log = console("***Timeout", &googletest(1, "a:"));
    let log = log.replace("1: [ RUN ", "1/2 Test #3: unbuilt ...***Not Run  0.00 sec\n1: [ RUN ");
    let failed = sift(read(ResultFormat::Ctest, log.as_bytes()).unwrap()).failed;
    assert_eq!(Vec::from_iter(failed.iter().map(|case| case.id().to_string())), ["unbuilt", "a in unit"]);
}
