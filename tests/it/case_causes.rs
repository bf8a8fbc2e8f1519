//! Causes that name the case and the line, in what the real tools print.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Runs a script that must fail among these files, and returns each cause in its log as `kind file:line message`.
fn causes(files: &[(&str, &str)], script: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, text) in files {
        fs::create_dir_all(folder.join(Path::new(name).parent().unwrap())).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let script = format!("exec >log 2>&1; {script}");
    let status = Command::new("bash").current_dir(folder).env("LC_ALL", "C").args(["-ec", &script]).status().unwrap();
    assert!(!status.success());
    let mut triage = Command::new(env!("CARGO_BIN_EXE_autotester"));
    let output = triage.current_dir(folder).args(["triage", "--json", "log"]).output().unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    let describe = |cause: &Value| {
        let [kind, file, message] = ["kind", "file", "message"].map(|field| cause[field].as_str().unwrap_or("-"));
        format!("{kind} {file}:{} {message}", cause["line"].as_u64().unwrap_or(0))
    };
    answer["causes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
#[ignore = "needs g++ and ccache"]
fn a_template_error_behind_ccache_is_one_cause_at_the_projects_line() {
    let files = [
        (
            "include/stats.hpp",
            "#include <algorithm>\ntemplate <class T> void median(T* p) {\n  std::sort(p, p + 9);\n}\n",
        ),
        ("test/stats.cpp", "#include <stats.hpp>\nstruct Cell {};\nvoid run(Cell* p) { median(p); }\n"),
    ];
    let script = "export CCACHE_BASEDIR=$PWD CCACHE_DIR=$PWD/cache; mkdir -p build/test; cd build/test
        ccache g++ -I$CCACHE_BASEDIR/include -c $CCACHE_BASEDIR/test/stats.cpp";
    let expected = "compile include/stats.hpp:3 no match for 'operator<' (operand types are 'Cell' and 'Cell'), \
                    from test/stats.cpp:3";
    assert_eq!(causes(&files, script), [expected]);
}

#[test]
#[ignore = "needs CMake and GoogleTest"]
fn a_crash_and_a_hang_name_their_cases() {
    let source = "#include <gtest/gtest.h>
        #include <unistd.h>
        TEST(Blas, Dot) {}
        TEST(Blas, Axpy) { *(volatile int*)0 = 1; }
        TEST(Cg, Converges) { pause(); }";
    let tests = "add_test(blas unit --gtest_filter=Blas.*)
        add_test(cg unit --gtest_filter=Cg.*)
        set_tests_properties(cg PROPERTIES TIMEOUT 5)";
    let files = [("unit.cpp", source), ("CTestTestfile.cmake", tests)];
    let script = "g++ unit.cpp -o unit -lgtest -lgtest_main; ctest --output-on-failure || ctest -V -j2";
    let expected = ["crash -:0 Blas.Axpy crashed: SegFault", "timeout -:0 Cg.Converges timed out"];
    assert_eq!(causes(&files, script), expected);
}
