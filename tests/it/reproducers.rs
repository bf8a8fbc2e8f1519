//! Reproducers that go straight to the failure, pasted into a real shell.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::crash_rig::exits_with;
use crate::executors::cluster::Cluster;
use crate::scene::{Scene, assert_has, status_comment};

/// What a pasted block did.
struct Pasted {
    status: Option<i32>,
    printed: String,
}

/// A pull request with these files has been tested, and has failed.
struct Failed {
    scene: Scene,
    comment: String,
}

impl Failed {
    fn new(jobs: Value, files: &[(&str, &str)]) -> Self {
        Self::with_settings("", jobs, files)
    }

    fn with_settings(settings: &str, jobs: Value, files: &[(&str, &str)]) -> Self {
        let scene = Scene::new(&json!({ "jobs": jobs }).to_string());
        scene.configure(settings, "controls: false");
        scene.repo.commit("change", files.iter().copied());
        let pull = scene.repo.open_pull("maintainer", &scene.repo, "change", "main");
        scene.settle();
        Self { comment: status_comment(&pull), scene }
    }

    /// The reproducer, and the command for the kept workspace.
    fn paste_both(&self) -> [Pasted; 2] {
        let reproducer = exits_with(0, &self.scene, &["reproduce", "1"]);
        assert_has(&self.comment, &reproducer);
        let in_place = self.comment.split_once("```console\n").unwrap().1.split_once("```").unwrap().0;
        fs::create_dir(self.scene.path("empty")).unwrap();
        [&reproducer, in_place].map(|block| {
            self.scene.write("pasted", block);
            let mut bash = Command::new("bash");
            bash.args(["-c", "bash <../pasted 2>&1"]).current_dir(self.scene.path("empty")).env("no_proxy", "*");
            let output = bash.output().unwrap();
            Pasted { status: output.status.code(), printed: String::from_utf8_lossy(&output.stdout).into_owned() }
        })
    }

    /// Shows that both blocks end with `status`, and print the one text and not the other.
    #[track_caller]
    fn assert_repeats(&self, status: i32, wanted: &str, unwanted: &str) {
        for Pasted { status: ended, printed } in self.paste_both() {
            assert_eq!(ended, Some(status), "{printed}");
            assert_has(&printed, wanted);
            assert!(!printed.contains(unwanted), "{printed}");
        }
    }
}

const HARNESS: &str = r#"test -f built; test "$MODE" = fast; : >out.tap; n=0; status=0
for name; do
  echo "ran $name"; n=$((n + 1))
  if [ "$name" = sound ]; then echo "ok $n - $name"; else echo "not ok $n - $name"; status=4; fi >>out.tap
done
echo "1..$n" >>out.tap; exit $status"#;

#[test]
fn the_jobs_rerun_runs_only_the_failed_cases() {
    let job = json!({
        "name": "unit",
        "steps": ["touch built", "export MODE=fast\nsh -e harness sound \"it's \\$(broken)\""],
        "results": { "format": "tap", "path": "out.tap" },
        "rerun": { "run": "sh -e harness \"$(cat \"$AUTOTESTER_CASES_FILE\")\"", "times": 1 },
    });
    Failed::new(json!([job]), &[("harness", HARNESS)]).assert_repeats(4, "ran it's $(broken)", "ran sound");
}

#[test]
fn the_artifacts_of_suppliers_are_made_first_and_reach_only_the_jobs_that_need_them() {
    let jobs = json!([
        { "name": "test", "needs": ["link", "lint"], "steps": "test ! -e scrap; test ! -e 'a b/c/.lib.a'; bin/it; exit 7" },
        {
            "name": "link",
            "needs": "compile",
            "artifacts": "bin/",
            "steps": "mkdir bin; echo \"echo $AUTOTESTER_JOB $(cat a*/c/.lib.a)\" >bin/it; chmod +x bin/it; touch scrap",
        },
        { "name": "compile", "artifacts": ["a b/**.{a,so}", "none/*"], "steps": "mkdir -p 'a b/c'; cp source 'a b/c/.lib.a'" },
        { "name": "lint", "steps": "echo linted" },
    ]);
    Failed::new(jobs, &[("source", "of the change")]).assert_repeats(7, "link of the change", "linted");
}

const PROJECT: &str = "cmake_minimum_required(VERSION 3.21)
project(kernels CXX)
enable_testing()
add_executable(other other.cpp)
add_executable(unit unit.cpp)
target_link_libraries(unit gtest gtest_main pthread)
add_test(NAME other COMMAND other)
add_test(NAME unit[1] COMMAND unit)
";

fn cmake_project(generator: &str, unit: &str) -> Failed {
    let job = json!({
        "name": "cmake",
        "steps": [
            format!("cmake -B build -G '{generator}' >/dev/null && cmake --build build"),
            "cd build\nctest --output-on-failure --output-junit junit.xml | tee log",
        ],
        "results": { "format": "junit", "path": "build/junit.xml" },
    });
    Failed::new(json!([job]), &[("CMakeLists.txt", PROJECT), ("other.cpp", "int main() {}"), ("unit.cpp", unit)])
}

#[test]
#[ignore = "needs CMake and GoogleTest"]
fn ctest_runs_only_the_failed_case_inside_the_failed_test() {
    let unit = "#include <gtest/gtest.h>\nTEST(Blas, Sound) {}\nTEST(Blas, Broken) { FAIL(); }";
    for Pasted { status, printed } in cmake_project("Unix Makefiles", unit).paste_both() {
        assert_eq!(status, Some(8), "{printed}");
        assert_has(&printed, "[  FAILED  ] Blas.Broken");
        assert_has(&printed, "1 tests failed out of 1");
        assert!(!printed.contains("Blas.Sound"), "{printed}");
    }
}

#[test]
#[ignore = "needs CMake"]
fn only_the_failed_target_is_built() {
    cmake_project("Unix Makefiles", "int f() { return missing; }").assert_repeats(2, "was not declared", "other");
}

#[test]
#[ignore = "needs Slurm"]
fn a_slurm_jobs_steps_run_in_the_same_allocation() {
    let _cluster = Cluster::take();
    let settings = "executors: { local: { kind: slurm, sandbox: none, partition: ci, args: [--ntasks=2] } }";
    let step = "srun sh -c 'echo task $SLURM_PROCID on $SLURMD_NODENAME'; exit 6";
    let job = json!({ "name": "mpi", "slurm": { "constraint": "clang" }, "steps": step });
    Failed::with_settings(settings, json!([job]), &[("a", "")]).assert_repeats(6, "task 1 on cpu2", "task 2");
}
