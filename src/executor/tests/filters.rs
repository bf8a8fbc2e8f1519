//! The filters of a rerun, given to the real CTest, GoogleTest and Catch2.

use std::fs;

use super::reruns::{rerun_of, with_rerun};
use super::rig::Rig;
use crate::executor::Launch;
use crate::model::{CaseId, Nesting, RerunWork};

const HOSTILE: [&str; 9] =
    ["a b, c", "[x] y[@z]", "ns::f<int>(1)", "-\"it's\"", "a*b?", r"c:\d$|^+.", "~e", "exclude:f", "é {2} `g` $(h)"];

/// A workspace in which `build` has made tests of the hostile names, and `decoy`. Each prints `ran NUMBER`.
struct Suite {
    rig: Rig,
    launch: Launch,
}

impl Suite {
    async fn new(file: &str, head: &str, test: impl Fn(usize, &str) -> String, build: &str, run: &str) -> Self {
        let rig = Rig::plain();
        let launch = rig.launch(with_rerun(run, &[build]));
        let tests = HOSTILE.iter().chain(&["decoy"]).enumerate().map(|(number, name)| test(number, name) + "\n");
        fs::write(launch.folder.checkout().join(file), format!("{head}\n{}", tests.collect::<String>())).unwrap();
        rig.complete(launch.clone()).await.passed();
        Self { rig, launch }
    }

    /// The numbers of the tests that a rerun of these cases runs.
    async fn selected(&self, cases: impl IntoIterator<Item = CaseId>) -> Vec<usize> {
        let work = RerunWork::Cases(Vec::from_iter(cases));
        let log = self.rig.complete(rerun_of(&self.launch, 1, work)).await.passed().log;
        log.lines().filter_map(|line| line.split_once("ran ")?.1.parse().ok()).collect()
    }

    /// Shows that each name selects its own test alone, and all of them together all but the decoy.
    async fn tells_apart(&self, case: impl Fn(&str) -> CaseId) {
        for (number, name) in HOSTILE.iter().enumerate() {
            assert_eq!(self.selected([case(name)]).await, [number], "{name}");
        }
        assert_eq!(self.selected(HOSTILE.map(&case)).await, Vec::from_iter(0..HOSTILE.len()));
        assert_eq!(self.selected([case("ns::f<…")]).await, [2]);
        let too_many = (0..5000).map(|number| case(&format!("case {number}")));
        assert_eq!(self.selected(too_many).await, everything());
    }
}

fn everything() -> Vec<usize> {
    Vec::from_iter(0..=HOSTILE.len())
}

fn inside(name: &str, program: &str) -> CaseId {
    CaseId { name: name.to_owned(), nesting: Nesting::Inside(program.into()) }
}

fn plain(name: &str) -> CaseId {
    CaseId { name: name.to_owned(), nesting: Nesting::Plain }
}

#[tokio::test]
async fn the_file_lists_each_name_of_the_results_once() {
    let run = "cp \"$AUTOTESTER_CASES_FILE\" listed";
    let suite = Suite::new("unused", "", |_, _| String::new(), "true", run).await;
    suite.selected([inside("a", "unit"), inside("b", "unit")].into_iter().chain(HOSTILE.map(plain))).await;
    let listed = fs::read_to_string(suite.launch.folder.checkout().join("listed")).unwrap();
    assert_eq!(listed, format!("unit\n{}\n", HOSTILE.join("\n")));
}

#[tokio::test]
#[ignore = "needs CMake"]
async fn ctest_runs_the_named_tests() {
    let test = |number, name: &str| format!("add_test([==[{name}]==] sh -c \"echo ran {number} >>ran\")");
    let run = ": >ran; ctest -Q -R \"$AUTOTESTER_CTEST_INCLUDE\"; sort ran";
    let suite = Suite::new("CTestTestfile.cmake", "", test, "true", run).await;
    suite.tells_apart(CaseId::program).await;
    assert_eq!(suite.selected([inside("decoy", HOSTILE[1])]).await, [1]);
    let longest = (0..1900).map(|number| plain(&format!("{number}."))).chain([plain("~e")]);
    assert_eq!(suite.selected(longest).await, [6]);
}

#[tokio::test]
#[ignore = "needs GoogleTest"]
async fn googletest_runs_the_named_cases() {
    let head = r#"#include <gtest/gtest.h>
        struct Case : testing::Test { int n; Case(int n) : n(n) {} void TestBody() { printf("ran %d\n", n); } };"#;
    let test = |number, name: &str| {
        let make = format!("[]() -> testing::Test* {{ return new Case({number}); }}");
        format!("auto t{number} = testing::RegisterTest(\"S\", {name:?}, 0, 0, \"\", 0, {make});")
    };
    let run = "GTEST_FILTER=$AUTOTESTER_GTEST_INCLUDE ./a.out";
    let suite = Suite::new("t.cpp", head, test, "c++ t.cpp -lgtest -lgtest_main -pthread", run).await;
    suite.tells_apart(|name| inside(&format!("S.{name}"), "unit")).await;
    assert_eq!(suite.selected([inside("S.~e", "unit"), CaseId::program("other")]).await, everything());
}

#[tokio::test]
#[ignore = "needs Catch2"]
async fn catch2_runs_the_named_cases() {
    let head =
        "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\nTEST_CASE(\"h\", \"[.]\") { puts(\"ran 99\"); }";
    let test = |number, name: &str| format!("TEST_CASE({name:?}) {{ puts(\"ran {number}\"); }}");
    let suite = Suite::new("t.cpp", head, test, "c++ t.cpp", "./a.out \"$AUTOTESTER_CATCH2_INCLUDE\"").await;
    suite.tells_apart(|name| inside(name, "unit")).await;
    suite.tells_apart(|name| plain(&format!("a.out.global.{name}/a section"))).await;
    assert_eq!(suite.selected([CaseId::program("unit")]).await, everything());
}
