//! What triage says of logs as a whole. `tools` and `hpc_tools` have each tool's messages,
//! `excerpts` the choice of lines.

use std::io::Cursor;

use super::*;
use crate::model::{Case, CaseStatus};

mod cases;
mod compile_errors;
mod excerpts;
mod hpc_tools;
mod operators;
mod tools;

fn triage(log: impl AsRef<[u8]>) -> Triage {
    read(log.as_ref(), &Rules::built_in(), &Masker::default()).unwrap()
}

/// Each cause as `kind file:line message`, with `xN` after a repeated one.
fn summary(causes: &[Cause]) -> Vec<String> {
    let describe = |cause: &Cause| {
        let line = cause.line.map(|line| format!(":{line}")).unwrap_or_default();
        let times = if cause.count > 1 { format!(" x{}", cause.count) } else { String::new() };
        format!("{} {}{line} {}{times}", cause.kind.as_str(), cause.file.as_deref().unwrap_or("-"), cause.message)
    };
    causes.iter().map(describe).collect()
}

#[track_caller]
fn check(log: &str, expected: &[&str]) {
    assert_eq!(summary(&triage(log).causes), expected, "in\n{log}");
}

#[track_caller]
fn signature(log: &str) -> Signature {
    let causes = triage(log).causes;
    assert_eq!(causes.len(), 1, "{causes:?} in {log}");
    causes[0].signature.clone()
}

fn failed_case(name: &str, message: &str) -> Cause {
    let case = Case::plain(name, CaseStatus::Failed, Some(message.into()));
    of_case(&case, &Rules::built_in(), &Masker::default())
}

fn checkout(digit: &str) -> String {
    format!("/srv/ci/attempts/{}/work/src", digit.repeat(32))
}

#[test]
fn a_passing_log_has_no_cause() {
    let log = "\
 > git fetch origin # timeout=10
-- Performing Test HAVE_AVX - Failed
-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)
checking for error.h... no
g++ -Wall -Werror -Wfatal-errors -c error.cpp -o failure.o
a.c:3:5: warning: unused variable 'error' [-Wunused-variable]
    3 |   puts(\"fatal error: out of memory\");
+ grep -q 'Segmentation fault' out.txt
curl: (7) Failed to connect to example.org port 443: Connection refused. Will retry in 1 seconds.
sudo: unable to resolve host node7
make: [Makefile:3: clean] Error 1 (ignored)
[ RUN      ] Api.RefusesNull
[ERROR] aclrtMalloc failed: 107000
[       OK ] Api.RefusesNull (0 ms)
1/2 Test #1: out of memory ....................   Passed    0.01 sec
not ok 3 - later # TODO not written
test errors::fatal ... ok
test result: ok. 3 passed; 0 failed; 0 ignored
# FAIL:  0
# ERROR: 0
100% tests passed, 0 tests failed out of 2
";
    check(log, &[]);
    check("", &[]);
}

#[test]
fn one_fault_has_one_signature_and_another_fault_another() {
    let faults: &[&[String]] = &[
        &[
            format!("{}/lib/a.cpp:3:9: error: ‘size’ was not declared in this scope", checkout("a")),
            format!("{}/lib/a.cpp:41:2: error: use of undeclared identifier 'size'; did you mean 'z'?", checkout("b")),
            "../lib/a.cpp(7): error: identifier \"size\" is undefined".into(),
        ],
        &["lib/a.cpp:3:9: error: 'width' was not declared in this scope".into()],
        &["app/a.cpp:3:9: error: 'size' was not declared in this scope".into()],
        &[
            "a.c:1:5: error: unused variable ‘n’ [-Werror=unused-variable]".into(),
            "a.c:9:5: error: unused variable 'n' [-Werror,-Wunused-variable]".into(),
        ],
        &["a.c:1:5: error: array index 3 is past the end".into()],
        &["a.c:1:5: error: array index 4 is past the end".into()],
        &[
            "/opt/gcc/7/include/thread:126: undefined reference to `pthread_create'".into(),
            "ld.lld: error: undefined symbol: pthread_create".into(),
            "/usr/bin/ld: a.o: undefined reference to symbol 'pthread_create@@GLIBC_2.2.5'".into(),
        ],
        &["ld.lld: error: undefined symbol: pthread_join".into()],
        &[
            "[ERROR] aclrtSetDevice(0) failed: 507033 (/x/a.cpp:7)".into(),
            "aclrtSetDevice failed. ERROR: 507033".into(),
        ],
        &["[ERROR] aclrtSetDevice(0) failed: 507034".into()],
        &["t: a.c:3: main: Assertion `n == 2' failed.".into(), "u: a.c:8: main: Assertion `n == 2' failed.".into()],
        &["t: a.c:3: main: Assertion `n == 3' failed.".into()],
        &[
            "ERROR: worker 4411 lost /tmp/run-1/mesh.dat at 0x7ffd12345678 after 1.5s, code 7".into(),
            "ERROR: worker 97 lost /scratch/u/mesh.dat at 0x7ffc00005678 after 22s, code 7".into(),
        ],
        &["ERROR: worker 97 lost /scratch/u/mesh.dat at 0x7ffc00005678 after 22s, code 8".into()],
    ];
    let mut seen = BTreeSet::new();
    for wordings in faults {
        let signatures: BTreeSet<_> = wordings.iter().map(|log| signature(log)).collect();
        assert_eq!(signatures.len(), 1, "{signatures:?}");
        assert!(seen.insert(signatures), "{wordings:?} joined another fault");
    }
}

#[test]
fn paths_in_the_checkout_are_the_repositorys() {
    let log = format!("{0}/a/b.c:3:1: error: clashes with {0}/a/b.h", checkout("f"));
    check(&log, &["compile a/b.c:3 clashes with a/b.h"]);
}

#[test]
fn many_failed_tests_with_few_causes_give_those_causes() {
    let case = |n: usize| match n % 3 {
        0 => format!(
            "ld.lld: error: undefined symbol: kernel\nmake: *** [t{n}] Error 1\nERROR: testcase failed (exit 2): t{n}\n"
        ),
        _ => format!(
            "[ERROR] aclrtSetDevice(id) failed: 507033 (/t{n}/main.cpp:{n})\nERROR: testcase failed (exit 1): t{n}\n"
        ),
    };
    let found = triage((0..300).map(case).collect::<String>() + "ERROR: testcase failed (exit 1): own");
    let expected = [
        "device /t1/main.cpp:1 aclrtSetDevice(id) failed: 507033 x200",
        "link - undefined reference to `kernel' x100",
        "test - own failed: exit 1",
    ];
    assert_eq!(summary(&found.causes), expected);
    assert!(found.explained.contains(&failed_case("t299", "exit=1").signature));
    assert_eq!(found.explained.len(), 300);
}

#[test]
fn a_timeout_explains_its_case() {
    let found = triage("1/1 Test #1: io/slow .....***Timeout   0.21 sec");
    assert_eq!(found.explained, [failed_case("io/slow", "Failed").signature].into());
}

#[test]
fn echoes_count_only_when_alone() {
    let echo = "make[1]: *** [Makefile:7: docs] Error 2\n";
    check(echo, &["other - docs: Error 2"]);
    check("FAILED: docs\nninja: build stopped.", &["other - docs: FAILED", "other - ninja: build stopped."]);
    check(&format!("ERROR: no theme\n{echo}"), &["other - ERROR: no theme"]);
    check(&format!("ERROR: no theme\na.c:1:1: error: oops\n{echo}"), &["compile a.c:1 oops"]);
}

#[test]
fn a_case_has_the_signature_that_the_log_gives_it() {
    let pairs = [
        ("Sum.Adds", "g.cpp:3\nExpected equality", "[  FAILED  ] Sum.Adds (0 ms)"),
        ("unit", "Failed", "1/1 Test #1: unit .....***Failed    0.00 sec"),
        ("tests.test_x.TestB.test_b", "ValueError: bad", "FAILED tests/test_x.py::TestB::test_b - ValueError: bad"),
        ("crate.sum::adds", "thread 'sum::adds' panicked at a.rs:2:1:\nno", "test sum::adds ... FAILED"),
        ("any", "aclrtSetDevice(4) failed: 507033", "aclrtSetDevice(0) failed: 507033"),
    ];
    for (name, message, log) in pairs {
        assert_eq!(failed_case(name, message).signature, signature(log));
    }
    let cause = failed_case("Sum.Adds", &format!("{}/g.cpp:3\nExpected equality", checkout("1")));
    assert_eq!(summary(&[cause]), ["test g.cpp:3 Sum.Adds failed: Expected equality"]);
    assert_ne!(failed_case("a", "Failed").signature, failed_case("b", "Failed").signature);
}

#[test]
fn merging_sums_and_ranks() {
    let logs = ["FAIL: io", "a.c:1:1: error: oops", "write: No space left on device", "a.c:7:1: error: oops"];
    let merged = merge(logs.into_iter().flat_map(|log| triage(log).causes));
    let expected = ["resource - write: No space left on device", "compile a.c:1 oops x2", "test - io failed"];
    assert_eq!(summary(&merged), expected);
}

#[test]
fn terminal_output_is_cleaned() {
    let logs: [&[u8]; 7] = [
        b"\x1b[01m\x1b[Ka.c:1:1:\x1b[m\x1b[K \x1b[01;31m\x1b[Kerror: \x1b[m\x1b[Koops\r\n",
        b"\x1b[1ma.c(1)\x1b[0m: \x1b[31merror\x1b[0m: \x1b]8;;https://example.org\x07oops\x1b]8;;\x1b\\",
        b" 10%\r 90%\ra.c:1:1: error: oops\r\x1b[0K\n",
        b"\xEF\xBB\xBF2026-01-02T03:04:05.1234567Z ##[error]a.c:1:1: error: oops",
        b"build\tRun make\t2026-01-02T03:04:05.1234567Z a.c:1:1: error: oops",
        b"[2026-01-02 03:04:05] 12: a.c:1:1: error: oops",
        b"\xFF\xFE\0\na.c:1:1: error: oops\0",
    ];
    for log in logs {
        assert_eq!(summary(&triage(log).causes), ["compile a.c:1 oops"], "{}", log.escape_ascii());
    }
}

#[test]
fn endless_lines_and_endless_causes_are_bounded() {
    let found = triage(format!("start\n{}\ra.c:1:1: error: {}\nend", "1%\r".repeat(100_000), "é".repeat(3000)));
    assert_eq!((found.causes[0].log_line, found.excerpt[2].line), (Some(2), 3));
    assert!(found.causes[0].message.len() < 510 && found.causes[0].signature.0.len() < 300);
    assert!(found.excerpt.iter().all(|line| line.text.len() < 510));

    let many: String = (0..300).map(|n| format!("FAIL: t{n}\n")).collect();
    let causes = triage(many + "a.c:1:1: error: oops").causes;
    assert_eq!((causes.len(), causes[0].kind), (101, CauseKind::Compile));
}

#[test]
fn no_part_of_a_secret_survives_a_cut() {
    let masker = Masker::new(["QQQQZZZZQQQQZZZZ"]);
    for padding in [470, 490, 1000, 1015, 16_360, 65_510] {
        let padding = "-".repeat(padding);
        let log = format!("a.c:1:1: error: {padding}QQQQZZZZ\x1b[0mQQQQZZZZ{padding}\nQQQQZZZZ\0QQQQZZZZ\n");
        let case = Case::plain("QQQQZZZZQQQQZZZZ", CaseStatus::Failed, Some(log[16..].into()));
        let found = read(log.as_bytes(), &Rules::built_in(), &masker).unwrap();
        assert_eq!(found.causes.len(), 1);
        let all = (found, tail(Cursor::new(&log), 5, &masker), of_case(&case, &Rules::built_in(), &masker));
        assert!(!format!("{all:?}").contains(['Q', 'Z']), "{all:?}");
    }
}

#[test]
fn the_tail_is_the_last_whole_lines() {
    let last = |log: &str, lines| tail(Cursor::new(log), lines, &Masker::default()).unwrap();
    assert_eq!(last("a\n\x1b[1mb\r\n\n1%\rc\n", 3), ["b", "", "c"]);
    assert_eq!(last("a\nb", 9), ["a", "b"]);
    assert!(last("", 9).is_empty() && last("a", 0).is_empty());
    assert_eq!(last(&format!("{}\nend", "x".repeat(600_000)), 9), ["end"]);
}

/// Hands over a few bytes at a time.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(self.1.u64(1..300)).read(buffer)
    }
}

#[test]
fn any_bytes_give_one_result_however_they_arrive() {
    let pieces = "\n|\n|\r|\x1b|[|]|é|: |a.c:1:2: error: |12:00:01 |[ RUN      ] A.b|[  FAILED  ] A.b (1 ms)|[       OK ]|\
                  Aborted|1/1 Test #1: t ***Failed|error: Bad exit status from|RPM build errors:|  |##[group]Run|\
                  ##[endgroup]|CMake Error at x:99999999999 (y):|____ t ____|Error: |FAIL";
    let pieces: Vec<_> = pieces.split('|').collect();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut log = Vec::new();
        for _ in 0..random.usize(..150) {
            match random.u16(..600) {
                0 => log.resize(log.len() + random.usize(..90_000), b'.'),
                1 => log.resize(log.len() + random.usize(..3000), b'\n'),
                2..60 => log.push(random.u8(..)),
                _ => log.extend(pieces[random.usize(..pieces.len())].bytes()),
            }
        }
        let whole = triage(&log);
        let trickled = read(Trickle(&log, random), &Rules::built_in(), &Masker::default()).unwrap();
        assert_eq!(whole, trickled, "seed {seed}");
        assert!(whole.excerpt.len() <= 30 && whole.excerpt.is_sorted_by(|a, b| a.line < b.line), "seed {seed}");
        assert!(tail(Cursor::new(&log), 5, &Masker::default()).unwrap().len() <= 5);
    }
}

#[test]
fn a_cause_may_straddle_two_blocks() {
    for blank in 2046..2049 {
        let found = triage("\n".repeat(blank) + "error[E0425]: no `x`\n --> a.rs:3:1\n");
        assert_eq!(summary(&found.causes), ["compile a.rs:3 error[E0425]: no `x`"]);
        assert_eq!(found.causes[0].log_line, Some(blank as u64 + 1));
    }
}
