//! GoogleTest cases inside one CTest test, one of them racy and one crashing, with one build on each side.

use super::{assert_told, runs};
use crate::scene::{Scene, assert_has, status_comment};

const CMAKE: &str = "cmake_minimum_required(VERSION 3.21)
project(blas CXX)
enable_testing()
add_executable(blas_unit blas.cpp)
target_link_libraries(blas_unit gtest gtest_main pthread)
add_test(NAME blas_unit COMMAND blas_unit)
add_test(NAME version COMMAND true)
";

/// The race is lost on the run whose number is in the file `loses`, so that the story is the same every time.
const CASES: &str = r#"
#include <gtest/gtest.h>
#include <csignal>
#include <fstream>
static int runs(const std::string &name) {
  std::ofstream(getenv("LEDGER"), std::ios::app) << getenv("AUTOTESTER_PURPOSE") << " " << name << "\n";
  return (std::ofstream(name, std::ios::app | std::ios::ate) << ".").tellp();
}
TEST(blas, dot) { runs("dot"); }
TEST(blas, racy) {
  int loses = 0;
  std::ifstream("../loses") >> loses;
  EXPECT_NE(runs("racy"), loses) << "a partial sum was lost";
}
TEST(blas, axpy) {
  int crashes = 0;
  std::ifstream("../crashes") >> crashes;
  if (runs("axpy") <= crashes) raise(SIGSEGV);
}
TEST(blas, gemm) { runs("gemm"); }
"#;

const JOBS: &str = r#"
jobs:
  - name: unit
    executor: machine
    env: { LEDGER: $SCENE/ledger }
    results: [{ format: junit, path: junit.xml }]
    rerun:
      run: >-
        GTEST_FILTER="$AUTOTESTER_GTEST_INCLUDE"
        ctest --test-dir build -R "$AUTOTESTER_CTEST_INCLUDE" --output-on-failure --output-junit "$PWD/junit.xml"
    steps:
      - name: build
        run: echo "$AUTOTESTER_PURPOSE build" >>"$LEDGER"; cmake -B build && cmake --build build
      - name: test
        run: ctest --test-dir build --output-on-failure --output-junit "$PWD/junit.xml"
"#;

fn tell_the_story(executor: &str) {
    let scene = Scene::new(JOBS);
    scene.configure(&format!("executors: {{ machine: {{ {executor}, sandbox: none }} }}"), "");
    scene.repo.commit("main", [("CMakeLists.txt", CMAKE), ("blas.cpp", CASES), ("loses", "3")]);

    let innocent = scene.repo.propose("maintainer", [("loses", "1")]);
    scene.settle();
    assert_told(&innocent, "success", &["flaky"]);
    assert_has(&status_comment(&innocent), "blas.racy");
    assert_eq!(["build", "dot", "racy"].map(|what| runs(&scene, what)), [[1, 1], [1, 1], [2, 3]]);

    let guilty = scene.repo.propose("maintainer", [("loses", "1"), ("crashes", "99")]);
    scene.settle();
    assert_told(&guilty, "failure", &["change", "flaky"]);
    assert_has(&status_comment(&guilty), "blas.axpy");
    assert_eq!(["build", "dot"].map(|what| runs(&scene, what)), [[2, 1], [2, 1]]);
}

#[test]
#[ignore = "needs CMake and GoogleTest"]
fn a_racy_case_is_excused_and_a_crashing_one_blamed() {
    tell_the_story("kind: local");
}

#[test]
#[ignore = "needs CMake, GoogleTest and a Slurm cluster"]
fn so_they_are_on_slurm() {
    tell_the_story("kind: slurm");
}

#[test]
#[ignore = "needs CMake and GoogleTest"]
fn a_crash_that_comes_and_goes_is_excused_once_the_cases_behind_it_have_passed() {
    let scene = Scene::new(&JOBS.replace("executor: machine", ""));
    scene.repo.commit("main", [("CMakeLists.txt", CMAKE), ("blas.cpp", CASES), ("crashes", "1")]);
    let innocent = scene.repo.propose("maintainer", [("notes", "")]);
    let hidden = CASES.replace(r#"runs("gemm");"#, "EXPECT_EQ(1, 2);");
    let guilty = scene.repo.propose("maintainer", [("blas.cpp", hidden)]);
    scene.settle();
    assert_told(&innocent, "success", &["flaky"]);
    assert_told(&guilty, "failure", &["change", "flaky"]);
    assert_has(&status_comment(&guilty), "blas.gemm");
}
