//! The lists of all rounds and all tests, and Health's lists of tests, over HTTP.

use std::collections::HashSet;
use std::fs;
use std::net::SocketAddr;

use autotester::demo::{Access, HubPull, repeat_history};
use rusqlite::Connection;
use serde_json::{Value, json};
use url::Url;

use crate::crash_rig::{amend_settings, exits_with};
use crate::scene::*;
use crate::web::{SECRET, get};

/// Each file in `cases/` is a case. It holds the seconds that it takes, or else `fail` or `race`. A race fails while the
/// scene has a file `unlucky`, and is skipped while it has `skipping`. The file `broken` is a compiler's message.
pub const JOBS: &str = r#"
jobs:
  - name: unit
    on: [pull_request, merged]
    results: [{ format: junit, path: junit.xml }]
    steps:
      - if [ -e broken ]; then cat broken; exit 1; fi
      - |
        for file in cases/*; do
          deed=$(cat "$file"); time=0.25; inside=
          case $deed in
            fail) inside='<failure message="error: assertion failed: off by one ulp"/>' ;;
            race) [ ! -e $SCENE/unlucky ] || inside='<failure message="error: assertion failed: lost a task"/>'
                  [ ! -e $SCENE/skipping ] || inside='<skipped/>' ;;
            *) time=$deed ;;
          esac
          echo "<testcase name=\"$(basename "$file" | sed 's/&/\&amp;/g; s/</\&lt;/g')\" time=\"$time\">$inside</testcase>"
        done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > junit.xml
  - { name: nightly, on: [schedule], schedule: "0 2 * * *", steps: "true" }
"#;

pub const ODD_CASE: &str = "Größe <img src=x> 100% a_b & #7";

pub fn project() -> Scene {
    let scene = Scene::on_the_web(JOBS, "");
    amend_settings(&scene, "dashboard: {", "dashboard: { public_url: 'https://ci.example.org/k',");
    let odd = format!("cases/{ODD_CASE}");
    scene.repo.commit("main", [("cases/dot", "0.5"), ("cases/pool", "race"), (&odd, "2"), ("cases/axb #70", "1")]);
    scene
}

/// `pool` fails for a pull request and its control, and passes in the retest.
pub fn flake(scene: &Scene) -> HubPull {
    scene.write("unlucky", "");
    let pull = scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    scene.remove("unlucky");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    pull
}

/// Four rounds: a pull request fails, gets its control, is mended, and is tested again after its merge.
pub fn mend_and_merge(scene: &Scene) -> HubPull {
    let pull = scene.repo.propose("maintainer", [("broken", "gemm.c:7:3: error: no member named lda\n")]);
    pull.describe("Über 50% of gemm's time", "");
    scene.settle();
    pull.force_push([("gemm.c", "")]);
    scene.settle();
    pull.merge("maintainer");
    scene.settle();
    pull
}

pub fn repeat(scene: &Scene, times: u32) {
    scene.kill_bot();
    repeat_history(&scene.path("state"), times, HOUR).unwrap();
}

#[track_caller]
fn api(at: SocketAddr, path: &str) -> Value {
    let answer = get(at, path);
    assert_eq!(answer.status, 200, "{path}: {}", answer.body);
    serde_json::from_str(&answer.body).unwrap()
}

/// The items of each page. It follows `next` as a program behind a proxy would.
fn pages(at: SocketAddr, list: &str, words: &str) -> Vec<Vec<Value>> {
    let mut next = Url::parse_with_params(&format!("http://proxy.invalid/ci/api/{list}"), [("q", words)]).ok();
    let mut pages = Vec::new();
    while let Some(url) = next {
        let page = api(at, url.as_str().strip_prefix("http://proxy.invalid/ci").unwrap());
        pages.push(page[list].as_array().unwrap().clone());
        next = page["next"].as_str().map(|next| url.join(next).unwrap());
    }
    pages
}

fn found(at: SocketAddr, list: &str, words: &str, field: &str) -> Value {
    pages(at, list, words).concat().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_round_is_found_by_number_title_author_branch_commit_job_or_cause() {
    let scene = project();
    let merged = mend_and_merge(&scene);
    scene.repo.grant("grace", Access::Write);
    let closed = scene.repo.propose("grace", [("cases/dot", "fail")]);
    closed.describe(&format!("Rotate {SECRET} for #10"), "");
    scene.settle();
    closed.close("grace");
    scene.hub.advance(DAY);
    scene.settle();
    let at = scene.dashboard();
    let purposes = ["schedule", "pull_request", "merged", "pull_request", "control", "pull_request"];
    assert_eq!(found(at, "rounds", "", "purpose"), json!(purposes));

    for (words, rounds) in [
        ("#1", &[4, 3, 1][..]),
        ("kernels#2", &[5]),
        ("example/kernels#2 rotate", &[5]),
        ("üBER", &[4, 3, 1]),
        ("50% gemm's", &[4, 3, 1]),
        ("GRACE", &[5]),
        (&closed.branch(), &[5]),
        (&closed.head()[..7], &[5]),
        (&merged.head(), &[3]),
        (&format!("is:merged {}", merged.merge_commit().unwrap()), &[4]),
        ("nightly", &[6]),
        ("named lda", &[1]),
        ("gemm.c:7", &[1]),
        ("dot ulp", &[5]),
        ("is:failed", &[5, 1]),
        ("is:control is:passed", &[2]),
        ("%%", &[]),
        ("r_tate", &[]),
        ("' OR 1=1 --", &[]),
        ("kernel", &[]),
        (&SECRET[..7], &[]),
        (SECRET, &[]),
    ] {
        assert_eq!(found(at, "rounds", words, "id"), json!(rounds), "{words}");
    }
    assert_eq!(found(at, "rounds", "rotate", "title"), json!(["Rotate *** for #10"]));

    scene.hub.advance(200 * DAY);
    scene.kill_bot();
    scene.settle();
    assert_eq!(found(scene.dashboard(), "rounds", "named lda", "id"), json!([1]));
}

#[test]
fn the_pages_of_rounds_hold_each_once_while_new_ones_come() {
    let scene = project();
    mend_and_merge(&scene);
    repeat(&scene, 30);
    let at = scene.dashboard();
    assert_eq!(Vec::from_iter(pages(at, "rounds", "").iter().map(Vec::len)), [50, 50, 24]);
    assert_eq!(found(at, "rounds", "", "id"), Value::from_iter((1..=124).rev()));
    assert_eq!(Vec::from_iter(pages(at, "rounds", "50% Über").iter().map(Vec::len)), [50, 43]);
    assert_eq!(found(at, "rounds", "#1", "id"), json!([4, 3, 1]));

    let next = api(at, "/api/rounds")["next"].clone();
    scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    assert_eq!(api(at, &format!("/api/rounds{}", next.as_str().unwrap()))["rounds"][0]["id"], 74);
    for list in ["", "rounds", "tests", "health"] {
        for odd in ["0", "x", "-1", "1e3", "", "1&page=2&q=a&q=%ff", &u64::MAX.to_string()] {
            assert_eq!(get(at, &format!("/{list}?page={odd}&before={odd}&sort={odd}")).status, 200, "{list} {odd}");
        }
    }
}

fn load_dump(scene: &Scene, format: u32) -> Connection {
    fs::create_dir(scene.path("state")).unwrap();
    let database = Connection::open(scene.path("state/autotester.db")).unwrap();
    let dump = format!("{}/tests/it/fixtures/state/{format}.sql", env!("CARGO_MANIFEST_DIR"));
    database.execute_batch(&fs::read_to_string(dump).unwrap()).unwrap();
    database
}

#[test]
fn the_rounds_of_the_released_version_are_listed_and_found() {
    let scene = Scene::on_the_web(JOBS, "");
    let database = load_dump(&scene, 1);
    database.execute("UPDATE rounds SET ended_at = coalesce(ended_at, started_at)", []).unwrap();
    let count: u32 = database.query_row("SELECT count(*) FROM rounds", [], |row| row.get(0)).unwrap();
    let at = scene.dashboard();
    assert_eq!(pages(at, "rounds", "").concat().len(), count as usize);
    assert_eq!(found(at, "rounds", "expected a type", "pull")[0], 2);
    assert_eq!(found(at, "rounds", "new core", "pull")[0], 1);
}

#[test]
fn the_worst_tests_come_first_with_their_history_and_a_comment_links_there() {
    let scene = project();
    flake(&scene);
    let odd = format!("cases/{ODD_CASE}");
    let broken = scene.repo.propose("maintainer", [(&*odd, "fail"), (&format!("cases/{SECRET}"), "1")]);
    scene.settle();
    let at = scene.dashboard();
    assert_eq!(found(at, "tests", "", "name"), json!(["pool", ODD_CASE, "axb #70", "dot", "***"]));
    let pool = &api(at, "/api/tests")["tests"][0];
    let outline = json!([pool["repository"], pool["job"], pool["failures"], pool["is_flaky"]]);
    assert_eq!(outline, json!(["example/kernels", "unit", 2, true]));
    let passes = |side: &str| Value::from_iter(pool[side].as_array().unwrap().iter().map(|it| it["passed"].clone()));
    assert_eq!([passes("on_pulls"), passes("on_target")], [json!([true, true, false]), json!([false])]);
    assert_eq!(pool["runs"], 4);
    assert_eq!(pool["durations"][0]["millis"], 250);

    for (words, names) in [
        ("GRÖSSE", &[ODD_CASE][..]),
        ("%", &[ODD_CASE]),
        ("a_b", &[ODD_CASE]),
        ("#7", &[ODD_CASE]),
        ("unit is:flaky", &["pool"]),
        ("example/kernels is:failed", &["pool", ODD_CASE]),
        (&SECRET[..7], &[]),
    ] {
        assert_eq!(found(at, "tests", words, "name"), json!(names), "{words}");
    }

    let comment = status_comment(&broken);
    let link = comment.split_once(&format!("[`{ODD_CASE}`](https://ci.example.org/k")).expect(&comment).1;
    let linked = api(at, &format!("/api{}", link.split_once(')').unwrap().0));
    assert_eq!(json!([linked["tests"][0]["name"], linked["tests"][1]]), json!([ODD_CASE, null]));

    // A name that was stored before it became a secret.
    scene.write("key", "pool");
    scene.kill_bot();
    assert_eq!(found(scene.dashboard(), "tests", "poo", "name"), json!([]));
}

#[test]
fn the_pages_of_tests_hold_each_once_and_a_plot_spans_the_whole_history() {
    let scene = project();
    let pull = scene.repo.propose("maintainer", (0..60).map(|n| (format!("cases/spmv {n}"), "1".to_owned())));
    scene.settle();
    pull.close("maintainer");
    scene.settle();
    repeat(&scene, 100);
    let at = scene.dashboard();
    assert_eq!(Vec::from_iter(pages(at, "tests", "spmv").iter().map(Vec::len)), [50, 10]);
    let names = found(at, "tests", "", "name");
    assert_eq!(HashSet::<&Value>::from_iter(names.as_array().unwrap()).len(), 64);

    let dot = &api(at, "/api/tests?q=dot")["tests"][0];
    let [marks, durations] = ["on_pulls", "durations"].map(|field| dot[field].as_array().unwrap());
    assert_eq!((&dot["runs"], marks.len(), durations.len()), (&json!(101), 30, 30));
    assert_eq!(durations[29]["ended_at"], marks[0]["ended_at"]);
    assert!(durations[15]["ended_at"].as_str() < marks[29]["ended_at"].as_str());
}

/// The old formats kept only failures and counts, so a pass has to be inferred.
#[test]
fn an_upgrade_takes_no_skip_for_a_pass() {
    for (skipped, is_flaky) in [(0, true), (5, false)] {
        let scene = Scene::new(JOBS);
        let again = format!(
            "CREATE TEMP TABLE failed AS SELECT * FROM attempts WHERE id IN (SELECT attempt FROM case_results) LIMIT 1;
             UPDATE failed SET id = 1000, state = 'passed', ended_at = ended_at + 1;
             INSERT INTO attempts SELECT * FROM failed;
             INSERT INTO reports VALUES (1000, json_object('totals', json_object('passed', 1, 'failed', 0, 'skipped', {skipped})));"
        );
        load_dump(&scene, 2).execute_batch(&again).unwrap();
        let listed: Value = serde_json::from_str(&exits_with(0, &scene, &["tests", "--json", "gemm"])).unwrap();
        assert_eq!(listed["tests"][0]["is_flaky"], is_flaky, "{skipped} skipped");
    }
}

/// One list is committed. The other is generated from `hangs`, by a job that fails with `broken`.
pub const LISTING_JOBS: &str = r#"
jobs:
  - { name: committed, disabled_tests: disabled.txt, steps: "true" }
  - { name: generating, disabled_tests: out/list.txt, steps: "mkdir out; cp hangs out/list.txt; test ! -e broken" }
"#;

#[test]
fn health_lists_the_disabled_tests_of_the_default_branch_as_its_jobs_have_them() {
    let scene = Scene::on_the_web("", "");
    scene.configure("dashboard: { listen: '127.0.0.1:0' }", "jobs_in_repo: jobs.yaml");
    scene.repo.commit("main", [("jobs.yaml", LISTING_JOBS), ("disabled.txt", "spmv\n"), ("hangs", "scan\n")]);
    let disabled_after = |files: &[(&str, &str)]| {
        scene.repo.propose("maintainer", files.to_vec());
        scene.settle();
        let health = api(scene.dashboard(), "/api/health");
        Value::from_iter(health["disabled_tests"].as_array().unwrap().iter().map(|it| json!([it["name"], it["pull"]])))
    };
    assert_eq!(disabled_after(&[("disabled.txt", "spmv\nmine\n")]), json!([["spmv", null], ["scan", 1]]));
    // Once the control has generated the target's own list, no pull request changes it.
    assert_eq!(disabled_after(&[("broken", "")]), json!([["spmv", null], ["scan", null]]));
    assert_eq!(disabled_after(&[("hangs", "mine\n")]), json!([["spmv", null], ["scan", null]]));

    scene.repo.commit("main", [("jobs.yaml", &*LISTING_JOBS.replace("disabled_tests: out/list.txt,", ""))]);
    assert_eq!(disabled_after(&[("a", "")]), json!([["spmv", null]]));
    scene.repo.commit("main", [("jobs.yaml", "jobs: [{ name: committed, steps: 'true' }]")]);
    assert_eq!(disabled_after(&[("b", "")]), json!([]));
}
