//! A comment that is read in ten seconds.

use std::fs;

use crate::scene::{Scene, assert_has, posts, status_comment};

const FOUR_BUILDS: &str = "jobs:
  - name: 'O{{level}}-{{standard}}'
    matrix: { level: ['0', '2'], standard: [c99, c11] }
    env: { CFLAGS: '-O{{level}} -std={{standard}}' }
    steps:
      - { name: configure, run: 'seq -f \"-- Looking for the optional feature number %g - found\" 120' }
      - { name: build, run: 'cc $CFLAGS main.c -o main' }";

const DASHBOARD: &str = "dashboard: { listen: '127.0.0.1:0', public_url: 'https://ci.example.org' }";

fn scene(rules: &str) -> Scene {
    let scene = Scene::new(FOUR_BUILDS);
    scene.configure(DASHBOARD, rules);
    scene.repo.commit("main", [("main.c", "int main(void) { return 0; }\n")]);
    scene
}

#[test]
fn one_link_error_in_four_jobs_takes_a_third_of_a_log_for_each() {
    let scene = scene("");
    let pull = scene.repo.propose("maintainer", [("main.c", "int dgemm(void);\nint main(void) { return dgemm(); }\n")]);
    scene.settle();
    let comment = status_comment(&pull);
    assert_eq!(comment.matches("```sh\n").count(), 1, "{comment}");
    assert_eq!(comment.matches("Last 100 lines").count(), 1, "{comment}");
    assert_has(&comment, "<code>O0-c99</code>");
    for job in ["O0-c11", "O2-c99", "O2-c11"] {
        assert_has(&comment, &format!("[`{job}`](https://ci.example.org/attempts/"));
    }

    // The released templates show every failed job in full.
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/templates-0.1.0");
    fs::create_dir(scene.path("templates")).unwrap();
    fs::copy(format!("{released}/details.md.hbs"), scene.path("templates/details.md.hbs")).unwrap();
    fs::copy(format!("{released}/failure.md.hbs"), scene.path("templates/failure.md.hbs")).unwrap();
    scene.configure(&format!("{DASHBOARD}\ntemplates_dir: templates"), "");
    scene.settle();
    let in_full = status_comment(&pull);
    assert_eq!(in_full.matches("```sh\n").count(), 4, "{in_full}");
    assert!(3 * comment.len() <= in_full.len(), "{} bytes against {}", comment.len(), in_full.len());
}

#[test]
fn each_of_two_causes_keeps_its_log_and_links_to_its_line() {
    let scene = scene("controls: false\nlog_tail: 60");
    let source = "#ifdef __OPTIMIZE__\nint fast = lanes;\n#else\nint slow = ;\n#endif\n";
    let pull = scene.repo.propose("maintainer", [("main.c", source)]);
    scene.settle();
    let comment = status_comment(&pull);
    assert_eq!(comment.matches("```sh\n").count(), 2, "{comment}");
    assert_eq!(comment.matches("Last 60 lines").count(), 2, "{comment}");
    for line in [2, 4] {
        assert_has(&comment, &format!("[`main.c:{line}`](http"));
        assert_has(&comment, &format!("/example/kernels/blob/{}/main.c#L{line})", pull.head()));
    }
}

#[test]
fn the_notice_tells_an_innocent_author_whose_fault_it_is() {
    let scene = scene("");
    scene.repo.commit("main", [("main.c", "int main(void) { return lanes; }\n")]);
    let pull = scene.repo.propose("maintainer", [("notes.md", "a")]);
    scene.settle();
    assert_has(&posts(&pull)[0], "**Fault: the target branch.**");
}

#[test]
fn a_green_comment_shows_unfolded_that_the_suite_has_shrunk() {
    let scene =
        Scene::new("jobs: [{ name: unit, on: [pull_request, merged], results: tap, steps: ['cat tests.tap'] }]");
    let first = scene.repo.propose("maintainer", [("tests.tap", "1..3\nok 1 - gemm\nok 2 - gemv\nok 3 - dot\n")]);
    scene.settle();
    first.merge("maintainer");
    scene.settle();
    let pull =
        scene.repo.propose("maintainer", [("tests.tap", "1..3\nok 1 - gemm\nok 2 - gemv # SKIP\nok 3 - axpy\n")]);
    scene.settle();
    let comment = status_comment(&pull);
    let (unfolded, _) = comment.split_once("<details>").unwrap();
    assert_has(unfolded, "### ✅");
    assert_has(unfolded, "**drops 1 test** (`dot`) and **newly skips 1 test** (`gemv`) and adds 1 test in `unit`.");
}
