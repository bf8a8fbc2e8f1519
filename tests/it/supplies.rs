//! What jobs are given and what is kept of them: secrets, caches, artifacts and retention.

use std::fs;

use crate::crash_rig::*;
use crate::scene::*;

const SECRET: &str = "correct-horse-battery";

fn with_secret(script: &str) -> Scene {
    let plain = r#"  - { name: plain, steps: 'test -z "${REVIEW_KEY-}"' }"#;
    let scene = Scene::new(&format!("{}    secrets: [REVIEW_KEY]\n{plain}\n", one_job(script)));
    scene.write("review.key", &format!("{SECRET}\n"));
    scene.configure("secrets: { REVIEW_KEY: { file: review.key } }", "controls: false");
    scene
}

#[test]
fn a_secret_reaches_only_the_job_that_declares_it_and_is_masked() {
    let scene = with_secret(r#"echo "$REVIEW_KEY" > $SCENE/got; echo "error: the key $REVIEW_KEY is refused"; false"#);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(scene.read("got").trim(), SECRET);
    assert_has(&status_comment(&pull), "| `plain` | ✅ passed");
    assert_has(&status_comment(&pull), "the key *** is refused");
    let logs: String = files_named(&scene, "state", "log").iter().map(|log| fs::read_to_string(log).unwrap()).collect();
    assert_has(&logs, "the key *** is refused");
    assert_kept_secret(&scene, SECRET);
}

#[test]
fn the_log_of_a_cancelled_job_is_masked_too() {
    let scene = with_secret(&format!("echo $REVIEW_KEY; echo >> $SCENE/printed; {HOLD}"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    await_lines(&scene, "printed", 1);
    pull.close("maintainer");
    scene.settle();
    assert!(files_named(&scene, "state", "log").iter().any(|log| fs::read_to_string(log).unwrap().contains("***")));
    assert_kept_secret(&scene, SECRET);
}

#[test]
fn a_head_that_a_person_inspected_gets_no_secret() {
    let scene = with_secret("true");
    let pull = scene.repo.propose("outsider", [("kernel.c", "")]);
    grant_inspection(&scene, &pull);
    assert_eq!((scene.runs(), greens(&scene, &pull.head())), (vec!["pull_request plain".into()], 0));
    assert_has(&status_comment(&pull), "`test` (blocked): it uses secrets");
}

#[test]
fn an_outsider_reads_the_cache_and_what_it_writes_is_thrown_away() {
    let script = "cd $AUTOTESTER_CACHE/objects; touch $PULLREQUESTNUM; echo * >> $SCENE/seen";
    let scene = Scene::new(&format!("{}    cache: [objects]\n", one_job(script)));
    for author in ["maintainer", "outsider", "maintainer"] {
        let pull = scene.repo.propose(author, [("kernel.c", "")]);
        grant_inspection(&scene, &pull);
        assert_passed(&pull);
    }
    assert_eq!(scene.read("seen"), "1\n1 2\n1 3\n");
}

#[test]
fn a_retest_gets_the_artifacts_of_a_kept_pass_or_builds_them_again() {
    let jobs = r#"
jobs:
  - { name: build, artifacts: ["bin/**"], steps: "mkdir bin; echo built > bin/kernel; touch litter" }
  - { name: run, needs: build, steps: "test ! -e litter; cat bin/kernel >> $SCENE/seen; test -e $SCENE/mended" }
"#;
    let scene = Scene::new(jobs);
    scene.configure("retention: { age: 1h }", "controls: false\nretry: { times: 0 }");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(scene.runs().len(), 2);
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request run"]);

    scene.hub.advance(2 * HOUR);
    scene.settle();
    scene.write("mended", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!((scene.runs().len(), scene.read("seen")), (2, "built\n".repeat(3)));
    assert_passed(&pull);
}

#[test]
fn an_open_round_keeps_the_files_of_the_results_that_it_kept_however_old_they_get() {
    let jobs = format!(
        r#"
jobs:
  - {{ name: build, artifacts: [kernel], steps: "touch kernel" }}
  - {{ name: gate, steps: ["test -e $SCENE/mended", "{HOLD}"] }}
  - {{ name: run, needs: [build, gate], steps: "test -e kernel" }}
"#
    );
    let scene = Scene::new(&jobs);
    scene.configure("retention: { age: 1h }", "controls: false\nretry: { times: 0 }");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene.write("mended", "");
    pull.label("maintainer", "AT: RETEST");
    scene.poll();
    scene.hub.advance(2 * HOUR);
    scene.poll();
    scene.write("go", "");
    scene.settle();
    assert_passed(&pull);
    assert_eq!(scene.runs().iter().filter(|run| run.ends_with("build")).count(), 1);
}

/// Each job leaves a megabyte named after its pull request, and fails unless the checkout has `good`.
fn littering(retention: &str) -> Scene {
    let script = "head -c 1000000 /dev/urandom > core-$PULLREQUESTNUM; echo last words; test -e good";
    let scene = Scene::new(&one_job(script));
    scene.configure(&format!("retention: {{ {retention} }}"), "controls: false\nretry: { times: 0 }");
    scene
}

fn kept_workspaces(scene: &Scene) -> Vec<u32> {
    (1..10).filter(|number| !files_named(scene, "state", &format!("core-{number}")).is_empty()).collect()
}

#[test]
fn the_newest_failed_workspaces_are_kept_as_far_as_they_fit() {
    let scene = littering("size: 2800KB");
    for file in ["bad", "bad", "good", "bad"] {
        scene.repo.propose("maintainer", [(file, "")]);
        scene.settle();
    }
    assert_eq!(kept_workspaces(&scene), [2, 4]);
    assert_eq!(files_named(&scene, "state", "log").len(), 4, "a workspace goes before its log");
}

#[test]
fn files_go_with_age_and_the_comments_text_when_its_pull_request_is_long_closed() {
    let scene = littering("age: 3d");
    let [open, closed] = ["a", "b"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    scene.settle();
    closed.close("maintainer");
    scene.settle();
    let rows = |query: &str| -> u32 {
        let database = rusqlite::Connection::open(scene.path("state/autotester.db")).unwrap();
        database.query_row(&format!("SELECT count(*) FROM {query}"), [], |row| row.get(0)).unwrap()
    };
    for (days, workspaces, transcripts) in [(2, vec![1, 2], 2), (2, vec![], 2), (90, vec![], 1)] {
        scene.hub.advance(days * DAY);
        scene.settle();
        assert_eq!((kept_workspaces(&scene), rows("transcripts")), (workspaces, transcripts));
        assert_eq!(rows("published WHERE pull = 2") > 0, transcripts == 2);
    }
    assert_eq!(fs::read_dir(scene.path("state/attempts")).unwrap().count(), 0);
    scene.kill_bot();
    scene.hub.clear_log();
    scene.settle();
    assert_has(&status_comment(&open), "last words");
    assert_eq!(scene.hub.writes().len(), 0);

    closed.reopen("maintainer");
    scene.settle();
    assert_has(&status_comment(&closed), "The required job failed");
    assert_eq!((verdict(&closed), posts(&closed).len()), ("failure".into(), 1));
}

#[test]
fn a_workspace_that_a_crash_left_untidied_is_tidied_by_the_next_process() {
    let scene = littering("");
    scene.repo.propose("maintainer", [("good", "")]);
    scene.settle();
    scene.kill_bot();
    let work = files_named(&scene, "state", "log")[0].with_file_name("work");
    fs::create_dir(&work).unwrap();
    let database = rusqlite::Connection::open(scene.path("state/autotester.db")).unwrap();
    database.execute("UPDATE attempts SET kept_bytes = 0", []).unwrap();
    scene.settle();
    assert!(!work.exists());
}
