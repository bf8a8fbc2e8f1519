//! Each reader on small files of our own, then on generated, cut and garbled ones.

use std::io::{BufReader, Read, repeat};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::limits::MAX_MESSAGE;
use super::*;
use crate::model::CaseStatus::{Failed, Passed, Skipped};
use crate::model::ResultFormat::{Ctest, Findings, Junit, Sarif, Scenarios, Tap, Tsv};
use crate::model::{Case, CaseStatus, Finding, Severity};

/// A line for each case.
fn cases(format: ResultFormat, text: &str) -> Vec<String> {
    let show = |case: Case| format!("{:?} {}: {}", case.status, case.name, case.message.unwrap_or_default());
    read(format, text.as_bytes())
        .unwrap()
        .cases
        .into_iter()
        .map(|case| show(case).trim_end_matches(": ").into())
        .collect()
}

#[track_caller]
fn assert_refused(format: ResultFormat, text: &str, cause: &str) {
    let error = read(format, text.as_bytes()).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn junit_dialects() {
    let xml = r#"<?xml version="1.0"?><testsuites failures="0"><testsuite name="outer"><testsuite>
        <testcase classname="Blas" name="Axpy"><flakyFailure><system-out>x</system-out></flakyFailure></testcase>
        <testcase classname="Blas" name="Gemm"><failure message="1 &lt; 0"><![CDATA[a.c:3 1 < 0]]></failure></testcase>
        <testcase classname="Blas" name="Off" status="notrun"/>
        <testcase name="teardown"><skipped/><error message="lost">a &amp; b&#33;</error></testcase>
        <testcase name="allowed"><skipped message="tagged with !mayfail"/><failure/></testcase>
        <testcase name="a" classname="a" status="fail"><failure message=""/><system-out>said</system-out></testcase>
        <testcase name="b" classname="b" status="notrun"><skipped message="Required Files Missing"/></testcase>
        <testcase name="c" classname="c" status="notrun"><skipped message="SKIP_RETURN_CODE=4"/></testcase>
        </testsuite><error message="no fixture"/></testsuite></testsuites>"#;
    let expected = [
        "Passed Blas.Axpy",
        "Failed Blas.Gemm: a.c:3 1 < 0",
        "Skipped Blas.Off",
        "Failed teardown: lost\na & b!",
        "Skipped allowed: tagged with !mayfail",
        "Failed a: said",
        "Failed b: Required Files Missing",
        "Skipped c: SKIP_RETURN_CODE=4",
        "Failed outer: no fixture",
    ];
    assert_eq!(cases(Junit, xml), expected);
}

#[test]
fn junit_that_cannot_be_trusted() {
    assert_refused(Junit, "", "no <testsuite>");
    assert_refused(Junit, "<html></html>", "starts with <html>");
    assert_refused(Junit, "<testsuite><testcase name='a'/>", "truncated");
    assert_refused(Junit, "<testsuite><testcase na", "truncated");
    assert_refused(Junit, "<testsuite>\n<testcase></testsuite>", "line 2");
    assert_refused(Junit, &"<testsuite>".repeat(100_000), "nested too deeply");
    assert_refused(Junit, &format!("<testsuite>{}", "<testcase>".repeat(100_000)), "nested too deeply");
    for case in ["<testcase name='&big;'/>", "<testcase><failure>&big;</failure></testcase>"] {
        assert_refused(Junit, &format!("<!DOCTYPE x [<!ENTITY big 'text'>]><testsuite>{case}</testsuite>"), "big");
    }
}

#[test]
fn ctest_with_output_and_repeats() {
    let console = "make: done\nTest project /b\n    Start 1: a\n\
        1/4 Test #1: sum - long int ...***Exception: SegFault  0.10 sec\nrank 0 died\n\n    Start 2: b\n\
        2/4 Test #2: retried ..........***Failed    0.00 sec\n    Start 2: retried\n    \
            Test #2: retried ..........   Passed    0.00 sec\n\
        3/4 Test #3: off ..............***Not Run (Disabled)   0.00 sec\n\
        4/4 Test #4: unbuilt ..........***Not Run   0.00 sec\n\n33% tests passed, 2 tests failed out of 3\n\
        Test project /c\n1/1 Test #1: other ...   Passed    0.00 sec\n100% tests passed out of 1\n";
    let expected = [
        "Failed sum - long int: Exception: SegFault\nrank 0 died",
        "Passed retried",
        "Skipped off: Not Run (Disabled)",
        "Failed unbuilt: Not Run",
        "Passed other",
    ];
    assert_eq!(cases(Ctest, console), expected);

    let one = "1/2 Test #1: a ...   Passed    0.00 sec\n";
    assert_refused(Ctest, one, "without its summary");
    assert_refused(Ctest, &format!("{one}Test project /c\n{one}100% tests passed out of 1"), "without its summary");
    assert_refused(Ctest, &format!("{one}50% tests passed, 1 tests failed out of 2"), "line 2");
}

#[test]
fn tap_directives_subtests_and_several_streams() {
    let tap = "TAP version 14\n1..4\nok 1 - a \\# skip\nnot ok 2 - b\n  ---\n  got: 3\n  ...\nother output\n# later\n\
        not ok 3 c # TODO soon\n    not ok 1 - inner\n    1..1\nok # SKIP no GPU\nokay then\nok 1 # todo\n1..1\n";
    let expected =
        ["Passed a # skip", "Failed b: got: 3", "Skipped c: soon", "Skipped test 4: no GPU", "Passed test 1"];
    assert_eq!(cases(Tap, tap), expected);
    assert_eq!(cases(Tap, "# rng-seed: 1\n# Unit_Copy\nnot ok 1 - a == b\n1..1"), ["Failed Unit_Copy: a == b"]);

    assert_refused(Tap, "1..2\nok 1\n", "1 of 2 planned");
    assert_refused(Tap, "1..2\nok 1\n1..1\nok 1\n", "1 of 2 planned");
    assert_refused(Tap, "1..1\nok 1\nok 2\n", "no plan");
    assert_refused(Tap, "1..2\nok 1\nok 1\n", "twice");
    assert_refused(Tap, "ok 1\nok 3\n1..2\n", "not in the plan");
    assert_refused(Tap, "1..1\nok 1\nBail out! no device\n", "no device");
}

#[test]
fn tsv_by_header_names_among_other_output() {
    let log = "cc\t-O2\nStatus\tstage\tTest case\tinfo\nOK\trun\tadd\t\n\nFAIL\trun\tmul\texit=1\nprogress\nXFAIL\t\tdiv\t\nend";
    assert_eq!(cases(Tsv, &format!("{log}\n")), ["Passed add", "Failed mul: exit=1 (stage: run)", "Skipped div"]);

    let table = "testcase\tstatus\tinfo\na\tOK\t\n";
    assert_refused(Tsv, "testcase,status\na,OK\n", "no header");
    assert_refused(Tsv, &format!("{table}b\tHUNG\t\n"), "line 3: the status is \"HUNG\"");
    assert_refused(Tsv, &format!("{table}b FAIL exit=1\n"), "not separated by tabs");
    assert_refused(Tsv, &format!("{table}b"), "truncated");
}

fn scenario(number: usize, actual: u32, class: &str, hint: &str) -> String {
    let matched = if actual == 7 { "YES" } else { "NO" };
    format!(
        "[FUZZ_VERIFY] case_{number}: expected_code=7, actual_code={actual}, expected_name=BAD, match={matched}\n\
         == Scenario {number:3} | ret={actual} | {class} | EZ:{hint} | bad input ==\n   aclnn error msg: no\n"
    )
}

#[test]
fn scenarios_count_once_and_a_failure_stands() {
    let log = [
        scenario(1, 7, "PARAM_ERROR", "FAIL"),
        scenario(2, 9, "INNER_ERROR", "PASS"),
        scenario(2, 7, "PARAM_ERROR", "PASS"),
        scenario(3, 0, "UNEXPECTED_SUCCESS", "FAIL"),
        scenario(4, 7, "SETUP_ERROR", "FAIL"),
    ]
    .concat();
    let expected = [
        "Passed case_1",
        "Failed case_2: expected 7 (BAD), got 9\nPARAM_ERROR: bad input\nno",
        "Failed case_3: expected 7 (BAD), got 0\nUNEXPECTED_SUCCESS: bad input\nno",
        "Failed case_4: the scenario could not be set up\nSETUP_ERROR: bad input\nno",
    ];
    assert_eq!(cases(Scenarios, &log), expected);
    let notes = [
        "Error classes: PARAM_ERROR 2, SETUP_ERROR 1, UNEXPECTED_SUCCESS 1",
        "Hint rate: 33% (1 of 3 error messages give a hint)",
    ];
    assert_eq!(read(Scenarios, log.as_bytes()).unwrap().notes, notes);
    assert_refused(Scenarios, &(log.clone() + &scenario(0, 7, "BASE_INVALID", "PASS")), "baseline");
    assert_refused(Scenarios, &(log + "[FUZZ_VERIFY] case_5: expected_code=7, act"), "line 16");
}

const REVIEW: &str = r#"{"summary": "One leak.", "findings": [
    {"severity": "P2", "title": "Leak", "body": "Free it.", "file": "./a.c", "line": 3},
    {"severity": "P3", "title": "Style", "file": null, "line": 0}]}"#;

const ANALYSIS: &str = r#"{"version": "2.1.0", "runs": [{
    "tool": {"driver": {"name": "lint", "rules": [{"id": "leak", "defaultConfiguration": {"level": "error"}}]}},
    "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": [{"message": {"text": "no memory"}}]}],
    "results": [
        {"ruleIndex": 0, "message": {"text": "Leak\nFree it."}, "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": "src/a%20b.c"}, "region": {"startLine": 3}}}]},
        {"ruleId": "leak", "level": "note", "message": {"text": "Maybe"}},
        {"message": {"text": "Waived"}, "suppressions": [{"kind": "inSource"}]},
        {"message": {"text": "Fine"}, "kind": "pass"}]}]}"#;

fn finding(severity: Severity, title: &str, body: &str, place: Option<(&str, u32)>) -> Finding {
    let (file, line) = place.unzip();
    Finding { severity, title: title.into(), body: body.into(), file: file.map(Into::into), line }
}

#[test]
fn findings_json() {
    let results = read(Findings, REVIEW.as_bytes()).unwrap();
    assert_eq!(results.summary.as_deref(), Some("One leak."));
    let expected =
        [finding(Severity::P2, "Leak", "Free it.", Some(("a.c", 3))), finding(Severity::P3, "Style", "", None)];
    assert_eq!(results.findings, expected);
    assert_refused(Findings, r#"{"error": "502"}"#, "missing field `findings`");
    assert_refused(Findings, &REVIEW.replace("P2", "high"), "expected one of `P1`, `P2`, `P3` at line 2");
}

#[test]
fn sarif() {
    let expected = [
        finding(Severity::P1, "Leak [leak]", "Free it.", Some(("src/a b.c", 3))),
        finding(Severity::P3, "Maybe [leak]", "", None),
    ];
    assert_eq!(read(Sarif, ANALYSIS.as_bytes()).unwrap().findings, expected);
    assert_refused(Sarif, &ANALYSIS.replace("true", "false"), "lint failed: no memory");
    assert_refused(Sarif, r#"{"runs": [{"results": null}]}"#, "did not finish");
    assert_refused(Sarif, r#"{"runs": []}"#, "no run");
}

#[test]
fn sizes_are_bounded() {
    assert!(matches!(read(Junit, BufReader::new(repeat(b' '))), Err(ResultsError::TooLarge)));
    let endless_line = repeat(b'x').take(1 << 20).chain(&b"\nok 1\n1..1\n"[..]);
    assert_eq!(read(Tap, BufReader::new(endless_line)).unwrap().cases.len(), 1);

    let lines = "whole line\n".repeat(10_000);
    let xml = format!("<testsuite><testcase><failure>{lines}</failure></testcase></testsuite>");
    for (format, text) in [(Junit, xml), (Tap, format!("1..1\nnot ok\n{}", lines.replace('w', "# w")))] {
        let message = read(format, text.as_bytes()).unwrap().cases.remove(0).message.unwrap();
        assert!(message.len() <= MAX_MESSAGE && message.ends_with("\nwhole line"));
    }
}

/// A file with these outcomes. Review formats have one file each.
fn write(format: ResultFormat, outcomes: &[CaseStatus]) -> String {
    let count = outcomes.len();
    let each = |row: &dyn Fn(usize, &str) -> String, words: [&str; 3]| -> String {
        outcomes.iter().zip(1..).map(|(status, number)| row(number, words[*status as usize]) + "\n").collect()
    };
    match format {
        Junit => {
            let row = |n, word: &str| format!("<testcase name='é{n}'>{word}</testcase>");
            format!("<testsuite>\n{}</testsuite>", each(&row, ["", "<failure>a\nb</failure>", "<skipped/>"]))
        }
        Ctest => {
            let row = |n, word: &str| format!("{n}/{count} Test #{n}: é{n} ...{word} 0.1 sec");
            let failed = outcomes.iter().filter(|status| **status == Failed).count();
            let rows = each(&row, ["   Passed", "***Timeout", "***Skipped"]);
            format!("{rows}1% tests passed, {failed} tests failed out of {count}")
        }
        Tap => format!("{}1..{count}", each(&|_, word| word.into(), ["ok", "not ok é", "ok # SKIP"])),
        Tsv => format!("testcase\tstatus\n{}", each(&|n, word| format!("é{n}\t{word}"), ["OK", "FAIL", "SKIP"])),
        Scenarios => each(&|n, code| scenario(n, code.parse().unwrap(), "PARAM_ERROR", "PASS"), ["7", "9", "7"]),
        Findings => REVIEW.into(),
        Sarif => ANALYSIS.into(),
    }
}

fn files(formats: &'static [ResultFormat]) -> impl Strategy<Value = (ResultFormat, Vec<CaseStatus>, String)> {
    let outcomes = prop::collection::vec(prop::sample::select(&[Passed, Failed, Skipped]), 1..9);
    (prop::sample::select(formats), outcomes).prop_map(|(format, outcomes)| {
        let text = write(format, &outcomes);
        (format, outcomes, text)
    })
}

const ALL: &[ResultFormat] = &[Junit, Ctest, Tap, Tsv, Scenarios, Findings, Sarif];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_was_written_is_read_however_it_was_saved((format, outcomes, text) in files(ALL), buffer in 3..99_usize) {
        let results = read(format, text.as_bytes())?;
        let statuses: Vec<_> = results.cases.iter().map(|case| case.status).collect();
        let kept = outcomes.iter().map(|&status| if (format, status) == (Scenarios, Skipped) { Passed } else { status });
        prop_assert_eq!(statuses, kept.filter(|_| !format.is_review()).collect::<Vec<_>>());

        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.replace('\n', "\r\n").into_bytes(), format!("\u{feff}{text}").into_bytes(), utf16] {
            prop_assert_eq!(detect(&saved[..])?, Some(format));
            prop_assert_eq!(&read(format, BufReader::with_capacity(buffer, &saved[..]))?, &results);
        }
    }

    #[test]
    fn a_log_reads_like_the_bare_results((format, _, text) in files(&[Ctest, Tap, Tsv, Scenarios])) {
        let lines: String = text.lines().map(|line| format!("[2025-01-02T03:04:05.678Z] \x1b[1;31m{line}\x1b[0m\n")).collect();
        let log = [&b"\xff\x00 10%\r100%\r"[..], lines.as_bytes(), b"clean \xfe up\n"].concat();
        prop_assert_eq!(read(format, &log[..])?, read(format, text.as_bytes())?);
    }

    #[test]
    fn a_file_that_marks_its_end_never_passes_without_it(
        (format, _, text) in files(&[Junit, Ctest, Tap, Findings, Sarif]),
        cut: prop::sample::Index,
    ) {
        let results = read(format, &text.as_bytes()[..cut.index(text.len())]);
        prop_assert!(!results.is_ok_and(|results| format.is_review() || !results.cases.is_empty()));
    }

    #[test]
    fn garbling_never_panics_or_adds_passes((format, outcomes, text) in files(ALL), changes: [(prop::sample::Index, u8); 3]) {
        let mut bytes = text.clone().into_bytes();
        for (at, byte) in changes {
            bytes[at.index(text.len())] = byte;
        }
        let cases = read(format, &bytes[..]).unwrap_or_default().cases;
        prop_assert!(cases.iter().filter(|case| case.status == Passed).count() <= outcomes.len());
    }
}

#[test]
fn a_status_that_means_failure_needs_no_failure_element() {
    let junit = "<testsuite><testcase name='a' status='Timeout'/><testcase name='b' status='run'/></testsuite>";
    let cases = read(ResultFormat::Junit, junit.as_bytes()).unwrap().cases;
    assert_eq!(Vec::from_iter(cases.iter().map(|case| case.status)), [CaseStatus::Failed, CaseStatus::Passed]);
}

#[test]
fn the_last_of_reframes_retries_decides() {
    let runs = |runs: &[&str]| {
        let case = |name: char| {
            let failure = if name.is_uppercase() { "<failure/>" } else { "" };
            format!("<testcase name='{}'>{failure}</testcase>", name.to_lowercase())
        };
        let suite = |(run, names): (usize, &&str)| {
            format!("<testsuite name='ReFrame run {run}'>{}</testsuite>", String::from_iter(names.chars().map(case)))
        };
        cases(Junit, &String::from_iter(runs.iter().enumerate().map(suite)))
    };
    assert_eq!(runs(&["aBC", "bC", "C"]), ["Passed a", "Passed b", "Failed c"]);
    assert_eq!(runs(&["aB", "ab"]), ["Passed a", "Failed b", "Passed a", "Passed b"]);
}

#[test]
fn junit_is_read_in_the_encoding_that_it_declares() {
    let name = |encoding: &str, name: &[u8]| {
        let start = format!("<?xml version='1.0' encoding='{encoding}'?><testsuite><testcase name='");
        let xml = [start.as_bytes(), name, b"'/></testsuite>"].concat();
        read(Junit, &xml[..]).map(|mut results| results.cases.remove(0).name).map_err(|error| error.to_string())
    };
    assert_eq!(name("ISO-8859-1", b"gr\xf6\xdfe").unwrap(), "größe");
    assert_eq!(name("GBK", b"\xbe\xd8\xd5\xf3").unwrap(), "矩阵");
    assert_eq!(name("UTF-16", "größe".as_bytes()).unwrap(), "größe");
    assert_eq!(name("EBCDIC-US", b"plain").unwrap(), "plain");
    assert!(name("EBCDIC-US", b"\xf6").unwrap_err().contains("unknown encoding"));
}
