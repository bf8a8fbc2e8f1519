//! `autotester results`, as a user runs it.

use std::process::Command;

/// The exit status, and all that was printed.
fn results(flags: &[&str], text: &str) -> (i32, String) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("report"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_autotester"));
    let output = command.current_dir(&dir).arg("results").args(flags).arg("report").output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

const TAP: &str = "1..3\nok 1\nnot ok 2 - gemm\n# off by 0.5\nok 3 # SKIP\n";

#[test]
fn failures_are_named_and_exit_1() {
    assert_eq!(results(&[], TAP), (1, "FAILED gemm\n    off by 0.5\n1 passed, 1 failed, 1 skipped\n".into()));
    assert_eq!(results(&[], "<testsuite><testcase/></testsuite>"), (0, "1 passed, 0 failed, 0 skipped\n".into()));
}

#[test]
fn json_holds_the_counts() {
    let (status, json) = results(&["--json", "--format", "tap"], TAP);
    let counts: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!((status, counts), (1, serde_json::json!({"passed": 1, "failed": 1, "skipped": 1})));
}

#[test]
fn only_a_severe_finding_fails() {
    let review = r#"{"findings": [{"severity": "P2", "title": "Leak", "file": "a.c", "line": 3}]}"#;
    assert_eq!(results(&[], review), (0, "P2 a.c:3: Leak\n1 finding\n".into()));
    assert_eq!(results(&[], &review.replace("P2", "P1")).0, 1);
}

#[test]
fn an_unreadable_file_is_named_with_its_cause_and_exits_2() {
    for (flags, text, message) in [
        (&[][..], "<testsuite><testcase/>", "report: truncated"),
        (&[], "hello", "report: no test results recognised; give --format"),
        (&["--format", "junit"], TAP, "report: line 6: not JUnit XML"),
        (&["--format", "xml"], TAP, "possible values: junit"),
    ] {
        let (status, said) = results(flags, text);
        assert!(status == 2 && said.contains(message), "{status}: {said}");
    }
}

/// What `results` says of a real CTest run of the program `source`, once for each of `faults`, which it finds in `$FAULT`.
/// For each failure, its name and the first line of its message. CTest's three forms of output must name the same.
fn failures_under_ctest(source: &str, libraries: &str, faults: &[&str]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    let prelude = "#include <cstdlib>\n#include <csignal>\n#include <string>\n#include <unistd.h>\n\
                   static bool is(const char *fault) { return std::string(getenv(\"FAULT\")).find(fault) != std::string::npos; }\n";
    let tests = faults.iter().map(|fault| {
        let seconds = if *fault == "hang" { 3 } else { 300 };
        format!("add_test({fault} ./unit)\nset_tests_properties({fault} PROPERTIES ENVIRONMENT FAULT={fault} TIMEOUT {seconds})\n")
    });
    std::fs::write(dir.path().join("unit.cpp"), format!("{prelude}{source}")).unwrap();
    std::fs::write(dir.path().join("CTestTestfile.cmake"), String::from_iter(tests)).unwrap();
    let script = format!(
        "c++ -w unit.cpp -o unit {libraries} && ! ctest -j2 --output-on-failure --output-junit junit > log && ! ctest -j2 -V > verbose"
    );
    assert!(Command::new("sh").args(["-c", &script]).current_dir(&dir).status().unwrap().success());
    let [log, verbose, junit] = ["log", "verbose", "junit"].map(|file| {
        let (_, said) = results(&[], &std::fs::read_to_string(dir.path().join(file)).unwrap());
        let entry = |entry: &str| Vec::from_iter(entry.lines().take(2).map(str::trim)).join(": ");
        let mut failures = Vec::from_iter(format!("\n{said}").split("\nFAILED ").skip(1).map(entry));
        failures.sort();
        failures
    });
    let names =
        |failures: &[String]| Vec::from_iter(failures.iter().map(|it| it.split(": ").next().unwrap().to_owned()));
    assert_eq!((names(&verbose), names(&junit)), (names(&log), names(&log)));
    log
}

#[test]
#[ignore = "needs CMake, a C++ compiler and GoogleTest"]
fn googletest_cases_are_named_inside_a_ctest_test() {
    let source = r#"#include <gtest/gtest.h>
#line 1
TEST(blas, dot) { EXPECT_FALSE(is("wrong")); }
TEST(blas, axpy) { if (is("crash")) raise(SIGSEGV); if (is("abort")) abort(); if (is("hang")) pause(); }
struct gpu : testing::Test { static void TearDownTestSuite() { EXPECT_FALSE(is("fixture")); } };
TEST_F(gpu, copy) {}"#;
    let faults = ["none", "wrong", "crash", "abort", "hang", "wrong_fixture"];
    let expected = [
        "blas.axpy in abort: crashed: Subprocess aborted",
        "blas.axpy in crash: crashed: SegFault",
        "blas.axpy in hang: timed out",
        "blas.dot in wrong: unit.cpp:1: Failure",
        "blas.dot in wrong_fixture: unit.cpp:1: Failure",
        "wrong_fixture: unit.cpp:3: Failure",
    ];
    assert_eq!(failures_under_ctest(source, "-lgtest_main -lgtest -pthread", &faults), expected);
}

#[test]
#[ignore = "needs CMake, a C++ compiler and Catch2"]
fn catch2_cases_are_named_inside_a_ctest_test() {
    let source = r#"#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#endif
#line 1
TEST_CASE("dot, twice") { SECTION("float") { CHECK(!is("wrong")); } SECTION("double") { CHECK(!is("wrong")); } }
TEST_CASE("axpy") { if (is("crash")) raise(SIGSEGV); }"#;
    // Catch2 2 is a header, and 3 a pair of libraries.
    let libraries = "$(c++ -print-file-name=libCatch2Main.a | grep /) $(c++ -print-file-name=libCatch2.a | grep /)";
    let expected = ["axpy in crash: crashed: SegFault", "dot, twice in wrong: unit.cpp:1: FAILED:"];
    assert_eq!(failures_under_ctest(source, libraries, &["none", "wrong", "crash"]), expected);
}
