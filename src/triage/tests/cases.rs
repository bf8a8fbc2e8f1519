//! Causes that name the case that was running, and agree with what the case's own message gives.

use super::{check, signature, summary, triage};
use crate::model::{Case, CaseStatus, Cause, Masker, Nesting};
use crate::triage::{Rules, echo_of_case, of_case};

fn inside(name: &str, message: &str) -> Case {
    Case { nesting: Nesting::Inside("unit".into()), ..Case::plain(name, CaseStatus::Failed, Some(message.into())) }
}

fn cause_of(case: &Case) -> Cause {
    of_case(case, &Rules::built_in(), &Masker::default())
}

/// `ctest --output-on-failure` on a program that gets past 300 cases and no further than `case`.
fn ctest_log(result: &str, case: &str, output: &str) -> String {
    let passing: String = (0..300).map(|n| format!("[ RUN      ] A.b{n}\n[       OK ] A.b{n} (0 ms)\n")).collect();
    format!(
        "    Start 1: unit\n1/1 Test #1: unit .....{result}  0.02 sec\n{passing}[ RUN      ] {case}\n{output}\n\n\
         0% tests passed, 1 tests failed out of 1\n"
    )
}

#[test]
fn the_log_and_the_case_give_one_cause() {
    let assertion = "u: a.c:3: f: Assertion `n' failed.";
    let aborted = "Subprocess aborted***Exception: ";
    let endings = [
        ("***Exception: SegFault", "crashed: SegFault", "", "crash - Blas.axpy crashed: SegFault"),
        ("***Timeout", "timed out", "", "timeout - Blas.axpy timed out"),
        ("***Failed", "crashed: Failed", "", "crash - Blas.axpy ended its program"),
        (aborted, "crashed: Subprocess aborted", "", "crash - Blas.axpy crashed: Subprocess aborted"),
        (aborted, "crashed: Subprocess aborted", "free(): bad", "crash - Blas.axpy crashed: free(): bad"),
        (aborted, "crashed: Subprocess aborted", assertion, "assertion a.c:3 Assertion `n' failed, in Blas.axpy"),
    ];
    for (result, first_line, output, expected) in endings {
        let log = ctest_log(result, "Blas.axpy", output);
        let cause = cause_of(&inside("Blas.axpy", &format!("{first_line}\n{output}")));
        check(&log, &[expected]);
        assert_eq!(cause.signature, signature(&log));
        assert_eq!(summary(&[cause]), [expected]);
    }
}

#[test]
fn crashes_in_two_cases_are_two_causes() {
    let in_ctest = |case| signature(&ctest_log("***Exception: SegFault", case, ""));
    let alone = |case| signature(&format!("[ RUN      ] {case}\nrun.sh: line 1: 7 Segmentation fault ./unit"));
    assert_ne!(in_ctest("Blas.axpy"), in_ctest("Blas.dot"));
    assert_eq!([alone("Blas.axpy"), alone("Blas.dot")], [in_ctest("Blas.axpy"), in_ctest("Blas.dot")]);
}

#[test]
fn a_failed_case_does_not_hide_a_later_crash() {
    let output = "a.cpp:3: Failure\nno\n[  FAILED  ] Blas.dot (0 ms)\n[ RUN      ] Blas.axpy";
    let expected = ["crash - Blas.axpy crashed: SegFault", "test a.cpp:3 Blas.dot failed: no"];
    check(&ctest_log("***Exception: SegFault", "Blas.dot", output), &expected);
}

#[test]
fn a_case_that_is_a_ctest_test_of_its_own_is_one_cause() {
    let log = "1/1 Test #1: A.b ...***Exception: SegFault 0.01 sec\n[ RUN      ] A.b\n";
    check(log, &["crash - A.b crashed: SegFault"]);
    let log =
        "1/1 Test #1: A.b ...***Failed 0.01 sec\n[ RUN      ] A.b\na.cpp:3: Failure\nno\n[  FAILED  ] A.b (0 ms)\n";
    check(log, &["test a.cpp:3 A.b failed: no"]);
}

#[test]
fn verbose_parallel_output_goes_by_its_number() {
    let log = "    Start 1: unit
1: Test command: /b/unit
    Start 2: guards
2: Test command: /b/guards
1: [ RUN      ] Blas.axpy
2: [ RUN      ] Guard.refuses
2: [       OK ] Guard.refuses (0 ms)
2: CUDA error: invalid argument
1/2 Test #2: guards ...   Passed    0.01 sec
2/2 Test #1: unit .....***Exception: SegFault  0.02 sec
[ RUN      ] Blas.axpy
";
    check(log, &["crash - Blas.axpy crashed: SegFault"]);
}

#[test]
fn a_race_has_one_signature_whichever_access_is_first() {
    let race = |pid: u32, first: &str, second: &str| {
        let report = format!("WARNING: ThreadSanitizer: data race (pid={pid})\n  {first}\n\n  Previous {second}\n");
        cause_of(&inside("Sum.racy", &report)).signature
    };
    let read = "read of size 8 at 0x7b0400000010 by thread T2:\n    #0 total() a.cpp:9 (u+0x1)";
    let write = "write of size 8 at 0x7b04000000f0 by thread T1:\n    #0 add(int) a.cpp:4 (u+0x2)";
    assert_eq!(race(7, read, write), race(812, write, read));
    assert_ne!(race(7, read, write), race(7, read, &write.replace("add", "scale")));

    let check = |sum: u32| cause_of(&inside("Sum.racy", &format!("a.cpp:9: Failure\nExpected: {sum} == 4000\n\nbye")));
    assert_eq!(check(3917).signature, check(12).signature);
    assert_eq!(summary(&[check(12)]), ["test a.cpp:9 Sum.racy failed: Expected: 12 == 4000"]);
}

#[test]
fn a_case_knows_what_a_log_without_output_says_of_its_program() {
    for (result, message) in
        [("***Exception: SegFault", "crashed: SegFault"), ("***Timeout", "timed out"), ("***Failed", "no")]
    {
        let log = format!("1/1 Test #1: unit .....{result}  0.02 sec");
        assert_eq!(echo_of_case(&inside("A.b", message), &Masker::default()), Some(signature(&log)));
    }
}

#[test]
fn what_was_running_is_the_open_case_or_else_the_open_programs() {
    let started = "Start 1: io\nStart 2: unit\nStart 3: mpi\n1/3 Test #1: io ....   Passed    0.01 sec\n";
    assert_eq!(triage(started).running.unwrap(), "unit, mpi");
    assert_eq!(triage("Start 2: unit\n2: Test command: u\n2: [ RUN      ] A.b\n").running.unwrap(), "A.b");
    assert_eq!(triage("[ RUN      ] A.a\n[       OK ] A.a (0 ms)\n[ RUN      ] A.b\nstep 1\n").running.unwrap(), "A.b");
    assert_eq!(triage(ctest_log("***Timeout", "A.b", "")).running, None);
    assert_eq!(triage("[ RUN      ] A.b\n==> step: install\n").running, None);
}

#[test]
fn failures_outside_any_case_keep_their_place_and_text() {
    let log = |text| {
        format!(
            "[----------] Global test environment set-up.\nenv.cc:2: Failure\nFailed\n{text}\n[----------] 1 test\n[  FAILED  ] 0 tests, listed below:"
        )
    };
    check(&log("no device"), &["test env.cc:2 set-up or tear-down failed: no device"]);
    assert_ne!(signature(&log("no device")), signature(&log("no licence")));
    let tear_down = "[       OK ] A.b (0 ms)\na.cc:9: Failure\nleaked\n[----------] 1 test from A";
    check(tear_down, &["test a.cc:9 set-up or tear-down failed: leaked"]);
}

#[test]
fn why_a_case_was_skipped_is_no_cause() {
    let reason = "a.cc:7: Skipped\nno CUDA-capable device is detected\n";
    check(reason, &[]);
    check("[ RUN      ] A.b\nCUDA error: invalid argument\n[  SKIPPED ] A.b (0 ms)", &[]);
}

#[test]
fn catch2_names_the_case_that_crashed_and_explains_a_case_by_its_section() {
    let [rule, dots] = ["-", "."].map(|sign| sign.repeat(79));
    let report = |what| format!("{rule}\ngrid\n  halves\n{rule}\nt.cpp:3\n{dots}\n\nt.cpp:4: FAILED:\n{what}\n");
    let crash = report("due to a fatal error condition:\n  SIGSEGV - Segmentation violation signal");
    let log = format!("1/1 Test #1: unit ...***Exception: SegFault 0.01 sec\n{crash}");
    check(&log, &["crash t.cpp:4 grid crashed: SIGSEGV - Segmentation violation signal"]);
    assert_eq!(cause_of(&inside("grid", "crashed: SegFault")).signature, signature(&log));
    let after_assertion = triage(format!("u: a.c:3: f: Assertion `n' failed.\n{crash}"));
    assert_eq!((after_assertion.causes.len(), after_assertion.explained.contains(&signature(&log))), (1, true));
    assert!(triage(report("  CHECK( n )")).explained.contains(&cause_of(&inside("grid", "no")).signature));
}
