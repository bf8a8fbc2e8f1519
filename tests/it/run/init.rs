//! The job that `init` writes, on a project that is laid out as real ones are.

use std::fs;

use crate::checkouts::git;
use crate::crash_rig::{exits_with, files_named};
use crate::scene::{Scene, assert_has};

/// Its tests are behind an option, and a file of its submodule enables them.
const PROJECT: &str = r#"cmake_minimum_required(VERSION 3.21)
project(kernels C)
option(KERNELS_BUILD_TESTS "Build the tests (slow)" OFF)
option(KERNELS_ENABLE_CUDA_TESTS "Needs a GPU" OFF)
include(ext/tools/setup.cmake)
add_executable(sum sum.c)
if(KERNELS_BUILD_TESTS)
  add_test(NAME sum COMMAND sum)
endif()
"#;

/// Gives what `init` said.
fn init_project(scene: &Scene) -> String {
    for name in ["tools", "tree"] {
        git(&scene.path(""), &["init", "-q", name]);
    }
    scene.write("tools/setup.cmake", "enable_testing()\n");
    scene.write("tools/CMakeLists.txt", "option(TOOLS_BUILD_TESTS \"\" OFF)\n");
    git(&scene.path("tools"), &["add", "."]);
    git(&scene.path("tools"), &["commit", "-q", "-m", "Tools"]);
    git(&scene.path("tree"), &["submodule", "-q", "add", "../tools", "ext/tools"]);
    scene.write("tree/CMakeLists.txt", PROJECT);
    scene.write("tree/sum.c", "int main(void) { return 0; }\n");
    exits_with(0, scene, &["init", "tree"])
}

#[test]
fn the_cmake_job_has_submodules_a_cache_a_test_timeout_and_the_projects_own_tests() {
    let scene = Scene::new("");
    assert_has(&init_project(&scene), "autotester run --jobs .autotester/jobs.yaml --config autotester.yaml");
    let jobs = scene.read("tree/.autotester/jobs.yaml");
    for part in ["\n    submodules: true", "\n    cache: [ccache]", "--timeout", " -DKERNELS_BUILD_TESTS=ON\n"] {
        assert_has(&jobs, part);
    }
    assert_eq!(jobs.matches("=ON").count(), 1, "{jobs}");
    assert_has(&exits_with(0, &scene, &["check", "tree/autotester.yaml"]), "configure, build, test");
}

#[test]
fn a_project_that_only_gathers_others_gets_their_tests() {
    let scene = Scene::new("");
    fs::create_dir_all(scene.path("tree/core")).unwrap();
    scene.write("tree/CMakeLists.txt", "project(all)\nenable_testing()\nadd_subdirectory( core )\n");
    scene.write("tree/core/CMakeLists.txt", "option(core_build_tests \"Its own tests.\" OFF)\nadd_library(core a.c)\n");
    exits_with(0, &scene, &["init", "tree"]);
    let jobs = scene.read("tree/.autotester/jobs.yaml");
    assert_has(&jobs, "-Dcore_build_tests=ON");
    assert!(!jobs.contains("submodules: true"));
}

#[test]
#[ignore = "needs CMake, ccache and bubblewrap"]
fn the_printed_command_gives_the_right_verdict_with_ccache_and_without() {
    let scene = Scene::new("");
    let said = init_project(&scene);
    let line = said.lines().find_map(|line| line.split_once("autotester run ")).unwrap().1;
    let run = |status| {
        let mut command = scene.command(&["run", "--job", "*Debug"]);
        let output = command.args(line.split(' ')).current_dir(scene.path("tree")).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_has(&run(0), "tests: 1 passed");
    let mut cached = walkdir::WalkDir::new(scene.path("tree/.autotester/state/caches")).into_iter().flatten();
    assert!(cached.any(|file| file.file_name() == "stats"), "ccache was not called");

    // These are the programs that the executor's setup leaves a job.
    let without_ccache = "setup: 'mkdir ~/bin; ln -s /usr/bin/* ~/bin; rm ~/bin/ccache; export PATH=~/bin'";
    let settings = scene.read("tree/autotester.yaml");
    scene.write("tree/autotester.yaml", &settings.replace("slots: 2", without_ccache));
    scene.write("tree/sum.c", "int main(void) { return 1; }\n");
    assert_has(&run(1), "tests: 1 failed");
}

#[test]
#[ignore = "needs CMake, GoogleTest and bubblewrap"]
fn its_rerun_runs_only_the_failed_case_inside_the_failed_test() {
    let scene = Scene::new("");
    init_project(&scene);
    let unit =
        "enable_language(CXX)\nadd_executable(unit unit.cpp)\ntarget_link_libraries(unit gtest gtest_main pthread)
        add_test(NAME unit COMMAND unit)\nadd_test(NAME other COMMAND sh -c \"echo other >>ran\")\n";
    scene.write("tree/CMakeLists.txt", &format!("{PROJECT}{unit}"));
    let cases = r#"#include <gtest/gtest.h>
        TEST(Blas, Sound) { system("echo sound >>ran"); }
        TEST(Blas, Broken) { system("echo broken >>ran"); FAIL(); }"#;
    scene.write("tree/unit.cpp", cases);
    let args = ["run", "--job", "*Debug", "--jobs", ".autotester/jobs.yaml", "--config", "autotester.yaml"];
    let output = scene.command(&args).current_dir(scene.path("tree")).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let ran = fs::read_to_string(&files_named(&scene, "tree/.autotester/state", "ran")[0]).unwrap();
    let reruns = ran.strip_prefix("sound\nbroken\nother\nbroken\n");
    assert!(reruns.is_some_and(|reruns| reruns.lines().all(|case| case == "broken")), "{ran}");
}
