//! Cases and their history.

use serde_json::{Value, json};

use crate::crash_rig::exits_with;
use crate::scene::*;

/// One CTest test, as its console shows it. The file `failing` in the checkout or in the scene names the cases that fail.
const JOBS: &str = r#"
jobs:
  - name: unit
    results: [{ format: ctest }]
    steps:
      - |
        { echo "Test command: blas_unit"; echo "Test timeout computed to be: 9"
          echo "[==========] Running 3 tests from 1 test suite."
          for name in blas.dot blas.racy blas.100%; do
            echo "[ RUN      ] $name"
            if grep -qsx $name failing $SCENE/failing
            then printf '%s\n' "blas.cc:3: Failure" "$name is off" "[  FAILED  ] $name (1 ms)"
            else echo "[       OK ] $name (250 ms)"; fi
          done
          echo "[==========] 3 tests from 1 test suite ran."; } | sed 's/^/1: /' | tee out
        if grep -q FAILED out; then outcome='***Failed'; else outcome='   Passed'; fi
        echo "1/1 Test #1: blas_unit ...$outcome 0.8 sec"; echo "0% tests passed out of 1"
"#;

#[test]
fn tests_lists_a_flake_before_a_real_failure() {
    let scene = Scene::with_rules(JOBS, "controls: false\nretry: { times: 0 }");
    assert_has(&exits_with(0, &scene, &["tests"]), "No such test case is known");
    scene.write("failing", "blas.racy\n");
    let unlucky = scene.repo.propose("maintainer", [("README", "")]);
    scene.settle();
    scene.remove("failing");
    unlucky.label("maintainer", "AT: RETEST");
    scene.settle();
    for failing in ["blas.dot\n", "blas.dot\nblas.racy\n"] {
        scene.repo.propose("maintainer", [("failing", failing)]);
        scene.settle();
    }

    let list = |flags: &[&str]| {
        let answer: Value =
            serde_json::from_str(&exits_with(0, &scene, &[&["tests", "--json"], flags].concat())).unwrap();
        answer["tests"].as_array().unwrap().clone()
    };
    let tests = list(&[]);
    let outline =
        |test: &Value| json!([test["name"], test["within"], test["failures"], test["runs"], test["is_flaky"]]);
    let expected = json!([
        ["blas.racy", "blas_unit", 2, 4, true],
        ["blas.dot", "blas_unit", 2, 4, false],
        ["blas.100%", "blas_unit", 0, 4, false],
    ]);
    assert_eq!(Value::from_iter(tests.iter().map(outline)), expected);
    let racy = &tests[0];
    assert_eq!(json!([racy["repository"], racy["job"], racy["mean_millis"]]), json!(["example/kernels", "unit", 250]));
    assert_eq!(
        json!([racy["flake"]["failures"], racy["flake"]["runs"], racy["causes"][0]["failures"]]),
        json!([1, 3, 2])
    );
    assert_has(&exits_with(0, &scene, &["tests", "racy"]), "blas.racy in blas_unit  unit  2 of 4  flaky, 1 of 3");
    assert_has(&exits_with(0, &scene, &["tests", "racy"]), " F..F ");

    for (flags, count) in [
        (&["%"][..], 1),
        (&["BLAS_UNIT", "dot"], 1),
        (&["--flaky"], 1),
        (&["--limit", "2"], 2),
        (&["--job", "other"], 0),
        (&["--job", "unit", "--repo", "Example/Kernels"], 3),
    ] {
        assert_eq!(list(flags).len(), count, "{flags:?}");
    }
    assert_has(&exits_with(2, &scene, &["tests", "--repo", "example/typo"]), "example/typo");
}
