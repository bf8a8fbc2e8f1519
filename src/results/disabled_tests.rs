//! Disabled-test lists: our parser, the job's shell function, and the filters in the hands of the real tools.

use std::fs;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::{DisabledList, Results, Sifted, read};
use crate::model::{Case, CaseStatus, ResultFormat};

const FILTERS: &str = include_str!("../script/disabled_filters.sh");

const HIP: &str = r#"{"Info": ["Not_A_Test"], "DisabledTests":
  ["Unit_First", "=== Hangs [see a.cc:7] ===", "Unit_Add - unsigned int", "Unit_Graph_*",
   "BUG-12 - slow_on boards", "hipCopy - Pair<int, A::B[2]>", "Note: no \"device\"",
   "Unit_Set \u2013 \u00e9\\n", "Unit_First", "******", "End of json"], "More": ["Not_A_Test"]}"#;

const PLAIN: &str = "# Hangs\nBlas.Gemm\n  sum, with [tags] #  too slow \n\nC#_binding\n******\n";

fn entries(bytes: &[u8]) -> Vec<String> {
    let list = DisabledList::parse(bytes).unwrap();
    list.entries().iter().map(|entry| format!("{}|{}", entry.name, entry.reason.as_deref().unwrap_or(""))).collect()
}

/// What `script` prints, run in `dir` with the filters for these lists.
fn with_filters(dir: &TempDir, lists: &[&[u8]], script: &str) -> String {
    for (number, list) in lists.iter().enumerate() {
        fs::write(dir.path().join(format!("list={number}")), list).unwrap();
    }
    let files: String = (0..lists.len()).map(|number| format!(" list={number}")).collect();
    let script = format!("{FILTERS}\nautotester_disabled_filters absent{files}\n{script}");
    let output = Command::new("bash").args(["-euo", "pipefail", "-c", &script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
}

/// The names that the shell function finds are those of the parser.
fn assert_agree(lists: &[&[u8]]) {
    let mut list = DisabledList::default();
    lists.iter().for_each(|bytes| list.extend(DisabledList::parse(bytes).unwrap()));
    let quote = |name: &str| name.replace('\\', r"\\").replace('"', "\\\"").replace(',', r"\,");
    let expected: String = list.entries().iter().map(|entry| format!("~\"{}\"", quote(&entry.name))).collect();
    let spec = with_filters(&TempDir::new().unwrap(), lists, "printenv AUTOTESTER_CATCH2_SPEC");
    assert_eq!(spec, format!("~[.]{expected}\n"));
}

#[test]
fn prose_is_the_reason_for_the_names_after_it() {
    let expected = [
        "Unit_First|Note: no \"device\"",
        "Unit_Add - unsigned int|Hangs [see a.cc:7]",
        "Unit_Graph_*|Hangs [see a.cc:7]",
        "hipCopy - Pair<int, A::B[2]>|BUG-12 - slow_on boards",
        "Unit_Set – é\\n|Note: no \"device\"",
    ];
    assert_eq!(entries(HIP.as_bytes()), expected);
    assert_eq!(entries(PLAIN.as_bytes()), ["Blas.Gemm|Hangs", "sum, with [tags]|too slow", "C#_binding|"]);
}

#[test]
fn a_list_that_is_not_json_yet_says_why() {
    for (text, cause) in [
        (format!("#define COMMON\n{HIP}"), "C preprocessor"),
        (HIP[..60].to_owned(), "truncated"),
        (r#"{"Disabled": []}"#.to_owned(), "missing field `DisabledTests`"),
    ] {
        let error = DisabledList::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn entries_match_cases_as_the_readers_name_them() {
    let list = DisabledList::parse(b"Unit_Add - int\nBlas.Gemm\nSpmv*Rows/*\nab*ba\ndir\n5").unwrap();
    let is_excused = |(class, name): (&str, &str)| {
        let junit = format!("<testsuite><testcase classname='{class}' name='{name}'><failure/></testcase></testsuite>");
        let mut sifted = Sifted::default();
        sifted.add(read(ResultFormat::Junit, junit.as_bytes()).unwrap(), &list);
        sifted.excused.len() == 1
    };
    for case in [
        ("", "Unit_Add - int"),
        ("my unit.global", "Unit_Add - int/on device"),
        ("Blas", "Gemm"),
        ("Blas.Gemm", "Blas.Gemm"),
        ("Spmv", "Rows/2"),
        ("Suite", "Suite::abba"),
    ] {
        assert!(is_excused(case), "{case:?}");
    }
    for case in [
        ("", "Unit_Add - int2"),
        ("", "Other_Unit_Add - int"),
        ("", "Gemm"),
        ("MyBlas", "Gemm"),
        ("fast.Blas", "Gemm"),
        ("", "aba"),
        ("", "dir/test"),
        ("", "scale.5"),
        ("unit", "scale by 1.5"),
        ("sort.dir", "sort.dir"),
    ] {
        assert!(!is_excused(case), "{case:?}");
    }
}

#[test]
fn listed_failures_are_skipped_and_listed_passes_are_named() {
    use CaseStatus::{Failed, Passed, Skipped};
    let list = DisabledList::parse(b"a* # hangs\nmended\nunrun").unwrap();
    let cases = [("a1", Failed), ("a2", Passed), ("mended", Passed), ("unrun", Skipped), ("new", Failed)]
        .map(|(name, status)| Case::plain(name, status, None));
    let mut sifted = Sifted::default();
    for case in cases {
        sifted.add(Results { cases: vec![case], ..Results::default() }, &list);
    }
    assert_eq!(Vec::from_iter(sifted.revived()), ["mended"]);
    assert_eq!((&*sifted.excused[0].0.name, sifted.excused[0].1.as_deref()), ("a1", Some("hangs")));
    assert_eq!((&*sifted.failed[0].name, &*sifted.totals.to_string()), ("new", "1 failed, 2 passed, 2 skipped"));
}

#[test]
fn small_files_that_would_cost_much_are_refused() {
    let wildcards = String::from_iter((0..5001).map(|n| format!("t{n}*\n")));
    for list in [wildcards, "a\n".repeat(3 << 20)] {
        assert!(DisabledList::parse(list.as_bytes()).unwrap_err().to_string().starts_with("over the limit"));
    }
    let sarif = format!(r#"{{"runs":[{{"results":[{}{{}}]}}]}}"#, "{},".repeat(500_000));
    assert!(read(ResultFormat::Sarif, sarif.as_bytes()).unwrap_err().to_string().starts_with("over the limit"));
}

#[test]
fn the_shell_reads_lists_however_they_were_saved() {
    assert_agree(&[]);
    assert_agree(&[b"", b"no line end", HIP.as_bytes(), PLAIN.as_bytes()]);
    for text in [HIP, PLAIN] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let pasted = text.replace(" - ", "\u{a0}-\u{a0}").replace(" #", "\u{a0}#");
        for saved in [marked.as_bytes(), &utf16, text.replace('\n', "\r").as_bytes(), pasted.as_bytes()] {
            assert_eq!(entries(saved), entries(text.as_bytes()));
            assert_agree(&[saved]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_shell_finds_the_same_names(lines in prop::collection::vec(r#"(A-1|a| - |[ #=_*,:"'$`&é\\\]]){0,7}"#, 0..40)) {
        let json = serde_json::json!({ "DisabledTests": lines }).to_string();
        assert_agree(&[json.as_bytes(), lines.join("\n").as_bytes()]);
    }
}

/// As many names, and as long, as the largest list of hip-tests, whose names follow.
fn long_list(names: &[&str]) -> String {
    let filler = (0..1000).map(|number| format!("Unit_hipGraphAddMemcpyNodeToSymbol_Negative_{number:04} - int\n"));
    filler.chain(names.iter().map(|name| format!("{name}\n"))).collect()
}

const LISTED: [&str; 6] =
    ["add - unsigned int", "pair<int, A::B>", "at[2] (a+b)?", r#"say "\n" $x|^y"#, "graph_*", "a.c"];
const DISABLED: [&str; 6] = [LISTED[0], LISTED[1], LISTED[2], LISTED[3], "graph_copy", "a.c"];
const ENABLED: [&str; 5] = ["abc", "add - unsigned int2", "at2 ab", "my graph_copy", "pair<int"];

/// With the long list, only the enabled tests run; with no list, all do. Each test writes its name to `ran`.
fn assert_filters(dir: &TempDir, run: &str, listed: &[&str], enabled: &[&str], total: usize) {
    let script = format!("rm -f ran; {run} >output; LC_ALL=C sort ran");
    assert_eq!(with_filters(dir, &[long_list(listed).as_bytes()], &script).lines().collect::<Vec<_>>(), enabled);
    assert_eq!(with_filters(dir, &[], &script).lines().count(), total);
}

fn compile(source: &str, libraries: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    let note = r#"void note(std::string name) { std::ofstream("ran", std::ios::app) << name << "\n"; }"#;
    fs::write(dir.path().join("tests.cpp"), format!("#include <fstream>\n{note}\n{source}")).unwrap();
    with_filters(&dir, &[], &format!("c++ -std=c++17 tests.cpp -o tests {libraries}"));
    dir
}

#[test]
#[ignore = "needs CMake"]
fn ctest_obeys_its_filter() {
    let dir = TempDir::new().unwrap();
    let test = |name| format!("add_test([==[{name}]==] sh -c [[printf '%s\\n' \"$0\" >>ran]] [==[{name}]==])\n");
    let tests: String = DISABLED.iter().chain(&ENABLED).map(test).collect();
    fs::write(dir.path().join("CTestTestfile.cmake"), tests).unwrap();
    let run = r#"ctest -E "$AUTOTESTER_CTEST_EXCLUDE""#;
    assert_filters(&dir, run, &LISTED, &ENABLED, 11);

    // Beyond what CMake can compile, the filter still works for the names that fit.
    for name in ["plain_", "e.s.c.a.p.e.d.", "w*i*l*d*"] {
        let too_many: String = (0..20_000).map(|number| format!("{name}{number}\n")).collect();
        let said = with_filters(&dir, &[b"abc", too_many.as_bytes()], &format!("{run} -N"));
        assert!(said.contains("too many disabled tests") && said.contains("Total Tests: 10"), "{said}");
    }
}

#[test]
#[ignore = "needs a C++ compiler and GoogleTest"]
fn googletest_obeys_its_filter() {
    let source = r#"#include <gtest/gtest.h>
        TEST(Blas, Gemm) { note("Gemm"); }
        TEST(Blas, Gemm2) { note("Gemm2"); }
        struct Spmv : testing::TestWithParam<int> {};
        TEST_P(Spmv, Rows) { note("Rows" + std::to_string(GetParam())); }
        INSTANTIATE_TEST_SUITE_P(Sizes, Spmv, testing::Values(0, 1));"#;
    let dir = compile(source, "-lgtest_main -lgtest -pthread");
    let listed = ["with-dash", "Blas.Gemm", "*/Spmv.*/1", "A::*", "Blas.Gemm?"];
    assert_filters(&dir, r#"./tests --gtest_filter="$AUTOTESTER_GTEST_FILTER""#, &listed, &["Gemm2", "Rows0"], 4);
}

#[test]
#[ignore = "needs a C++ compiler and Catch2"]
fn catch2_obeys_its_filter() {
    let test = |name| format!("TEST_CASE({name:?}) {{ note({name:?}); }}\n");
    let tests: String = DISABLED.iter().chain(&ENABLED).map(test).collect();
    let source = format!(
        "#if __has_include(<catch2/catch_test_macros.hpp>)\n#include <catch2/catch_test_macros.hpp>\n\
         #else\n#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n#endif\n\
         TEST_CASE(\"hidden\", \"[.]\") {{ note(\"hidden\"); }}\n{tests}"
    );
    // Catch2 2 is a header, and 3 a pair of libraries.
    let dir = compile(
        &source,
        "$(c++ -print-file-name=libCatch2Main.a | grep /) $(c++ -print-file-name=libCatch2.a | grep /)",
    );
    assert_filters(&dir, r#"./tests "$AUTOTESTER_CATCH2_SPEC""#, &LISTED, &ENABLED, 11);
}
