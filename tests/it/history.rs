//! A whole life, after a pull request on which another bot posted 32 comments and reran everything each time.

use crate::scene::*;

const JOBS: &str = r#"
jobs:
  - name: "{{compiler}}-{{backend}}"
    matrix: { compiler: [gcc, clang, intel], backend: [Serial, Pthread] }
    env: { BACKEND: "{{backend}}" }
    steps:
      - { name: configure, run: echo configured }
      - name: build
        run: |
          if [ "$BACKEND" = Pthread ] && [ -e $SCENE/broken ]; then
            echo "threads.c:(.text+0x2f): undefined reference to \`pthread_create'"
            exit 1
          fi
"#;

#[test]
fn a_retest_reruns_only_what_failed_and_one_comment_tells_it_all() {
    let scene = Scene::new(JOBS);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "int gemm;\n")]);
    scene.settle();
    assert_eq!(scene.runs().len(), 6);
    assert_eq!(states(&pull), ["success", "success", "pending"]);
    insta::assert_snapshot!("waiting_for_review", steady(&status_comment(&pull)));

    scene.hub.advance(5 * DAY);
    scene.settle();
    assert_eq!(states(&pull), ["success", "pending", "pending"]);
    assert_eq!(pull.labels(), ["AT: STALE"]);
    assert_has(&status_comment(&pull), "Stale: passed, but too long ago");

    scene.write("broken", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(scene.runs().len(), 6);
    assert_eq!(states(&pull), ["success", "failure", "pending"]);
    assert_eq!(pull.labels(), [""; 0]);
    insta::assert_snapshot!("three_failed", steady(&status_comment(&pull)));

    scene.remove("broken");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request clang-Pthread", "pull_request gcc-Pthread", "pull_request intel-Pthread"]);
    assert_eq!(pull.labels(), [""; 0]);

    pull.approve("reviewer");
    scene.settle();
    assert_eq!(states(&pull), ["success"; 3]);
    insta::assert_snapshot!("approved", steady(&status_comment(&pull)));
    // The red notice comes early, so its counts depend on which jobs have ended by then.
    let counts = regex::Regex::new(r"[1-3] of 6 jobs failed( \([^)]+\))?").unwrap();
    insta::assert_snapshot!("notices", counts.replace(&steady(&posts(&pull).join("\n")), "SOME of 6 jobs failed"));
    assert_eq!((pull.comments().len(), scene.runs().len()), (3, 0));
}
