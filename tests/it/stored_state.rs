//! Databases of other versions. `tests/it/fixtures/state` has a dump of each format, which `store`'s tests read whole.
//!
//! After adding or changing a migration, `AUTOTESTER_DUMP_STATE=1 cargo test --test it every_format` writes the latest
//! format's dump.
//! That of a format that has been released is never changed.

use std::fs;

use autotester::demo::{Hub, Intercept, Reply};
use rusqlite::Connection;

use crate::crash_rig::*;
use crate::scene::*;

const DUMPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fixtures/state");
const DATABASE: &str = "state/autotester.db";

fn format_of(database: &Connection) -> u32 {
    database.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[test]
fn the_commands_open_the_dump_of_every_format_up_to_todays() {
    if std::env::var_os("AUTOTESTER_DUMP_STATE").is_some() {
        write_dump(&eventful_scene());
    }
    let today = Scene::new(&one_job("true"));
    today.settle();
    for format in 1..=format_of(&Connection::open(today.path(DATABASE)).unwrap()) {
        let dump = fs::read_to_string(format!("{DUMPS}/{format}.sql")).expect("each format needs its dump");
        let scene = Scene::new(&one_job("true"));
        scene.configure("devices: { a3: { ids: [0, 1, 2] } }", "");
        fs::create_dir(scene.path("state")).unwrap();
        Connection::open(scene.path(DATABASE)).unwrap().execute_batch(&dump).unwrap();
        assert_has(&exits_with(0, &scene, &["devices"]), "new firmware");
        assert_has(&exits_with(0, &scene, &["status"]), "example/kernels");
    }
}

/// A bot of an older version may be running on the folder, and could not go on with a newer format.
#[test]
fn only_the_owner_of_the_state_folder_migrates_it() {
    let scene = Scene::new(&one_job("true"));
    scene.configure("devices: { a3: { ids: [0, 1, 2] } }", "");
    fs::create_dir(scene.path("state")).unwrap();
    let database = Connection::open(scene.path(DATABASE)).unwrap();
    database.execute_batch(&fs::read_to_string(format!("{DUMPS}/1.sql")).unwrap()).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    let lock = fs::File::create(scene.path("state/lock")).unwrap();
    lock.lock().unwrap();

    assert_has(&exits_with(0, &scene, &["status"]), "example/kernels#2");
    assert_has(&exits_with(0, &scene, &["reproduce", "3"]), "REPRODUCE");
    assert_has(&exits_with(0, &scene, &["devices", "drain", "a3", "1", "--reason", "new fan"]), "new fan");
    let devices = exits_with(0, &scene, &["devices", "resume", "a3", "2"]);
    assert!(devices.contains("new fan") && !devices.contains("new firmware"), "{devices}");
    exits_with(0, &scene, &["poll", "--dry-run"]);
    exits_with(0, &scene, &["backup", "copy.db"]);
    assert_has(&exits_with(2, &scene, &["poll"]), "another autotester is using the state folder");
    assert_eq!(format_of(&database), 1);
    assert_eq!(format_of(&Connection::open(scene.path("copy.db")).unwrap()), 1);

    lock.unlock().unwrap();
    exits_with(0, &scene, &["status"]);
    assert_eq!(format_of(&database), 1);
    scene.with_bot(|_| ());
    assert!(format_of(&database) > 1);
    assert_has(&exits_with(0, &scene, &["devices"]), "new fan");
}

#[test]
fn a_backup_holds_every_row() {
    let scene = Scene::new(&one_job("true"));
    fs::create_dir(scene.path("state")).unwrap();
    let database = Connection::open(scene.path(DATABASE)).unwrap();
    database.execute_batch(&fs::read_to_string(format!("{DUMPS}/2.sql")).unwrap()).unwrap();
    exits_with(0, &scene, &["backup", "copy.db"]);
    let copied = dump(&Connection::open(scene.path("copy.db")).unwrap());
    assert_has(&copied, "INSERT INTO case_results");
    assert!(copied == dump(&database));
}

#[test]
fn a_newer_or_damaged_database_is_refused_untouched() {
    let scene = Scene::new(&one_job("true"));
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    exits_with(0, &scene, &["poll", "--wait"]);
    let is_refused = |message| {
        let before = fs::read(scene.path(DATABASE)).unwrap();
        scene.hub.clear_log();
        for command in [&["poll"][..], &["poll", "--dry-run"], &["serve"], &["status"], &["devices"]] {
            assert_has(&exits_with(2, &scene, command), message);
        }
        assert!(fs::read(scene.path(DATABASE)).unwrap() == before && scene.hub.writes().is_empty());
    };
    let newer = "PRAGMA user_version = 1000; PRAGMA wal_checkpoint(TRUNCATE)";
    Connection::open(scene.path(DATABASE)).unwrap().execute_batch(newer).unwrap();
    is_refused("a newer autotester wrote it (format 1000");
    scene.write(DATABASE, &"something else\n".repeat(100));
    is_refused("autotester.db");
}

/// The file `deed` of each head says what its jobs do.
const JOBS: &str = r#"
jobs:
  - name: test
    matrix: { compiler: [gcc] }
    paths_ignore: [docs.md]
    fingerprint: [echo 13.2]
    steps: [{ name: work, run: "printf '1..1\\nok 1 axpy\\n' > out.tap; . ./deed" }]
    results: [{ format: tap, path: out.tap }]
    disabled_tests: disabled.txt
    artifacts: [out.tap]
  - { name: board, paths: [board], device: a3, needs: "test*", steps: ". ./board" }
  - { name: review, paths: [review], secrets: [KEY], steps: "true" }
  - { name: lost, paths: [lost], executor: broken, steps: "true" }
  - { name: nightly, on: [schedule, merged], schedule: "0 2 * * *", steps: "false" }
"#;

/// Leaves rows in every table, with as many kinds of value as a short story reaches.
fn eventful_scene() -> Scene {
    let scene = Scene::new(JOBS);
    let library = scene.hub.create_repo("example/core", [("README", "")]);
    scene.write("key", "a secret");
    let top = "secrets: { KEY: { file: key } }\ndevices: { a3: { ids: [0, 1, 2], env: ID, health: 'test $ID != 0' } }\n\
               dashboard: { listen: '127.0.0.1:0' }";
    let dependency = format!("dependencies: [{{ alias: CORE, url: '{}', ref: main }}]", library.clone_url());
    scene
        .configure(top, &format!("automerge: true\nstale_after: 1d\nlog_tail: 2\nretry: {{ times: 0 }}\n{dependency}"));
    amend_settings(&scene, "write_interval: 0s", "write_interval: 1ms");
    amend_settings(&scene, "executors:", "executors:\n  broken: { sandbox: none, work_dir: $SCENE/key/below }");
    exits_with(0, &scene, &["devices", "drain", "a3", "2", "--reason", "new firmware"]);
    scene.repo.commit("main", [("deed", "true"), ("disabled.txt", "axpy # slow\n")]);
    scene.settle();

    let propose = |files: &[(&str, &str)]| scene.repo.propose("maintainer", files.to_vec());
    let stale = propose(&[("kernel.c", "")]);
    let upstream = library.propose("example", [("core.c", "")]);
    stale.describe("Use the new core", &format!("Depends-On: {}", upstream.url()));
    let broken = propose(&[("deed", "echo 'gemm.c:3:1: error: expected a type'; false"), ("board", "true")]);
    propose(&[("deed", "printf '1..2\\nnot ok 1 gemm\\nnot ok 2 scan\\n' > out.tap"), ("disabled.txt", "scan\n")]);
    propose(&[("docs.md", "")]).set_draft("maintainer", true);
    propose(&[("lost", "")]);
    let outsiders = scene.repo.propose("outsider", [("review", "")]);
    let merged = propose(&[("README", "merged")]);
    scene.settle();

    outsiders.label("triager", "AT: PRE-TEST INSPECTED");
    outsiders.comment("maintainer", &format!("/autotest inspect {}", outsiders.head()));
    outsiders.review("reviewer", "CHANGES_REQUESTED");
    for command in ["help", "dance", "inspect abc", "run test* gemm", "retest all"] {
        broken.comment("maintainer", &format!("/autotest {command}"));
    }
    let conflicting = propose(&[("README", "in conflict")]);
    conflicting.label("maintainer", "AT: WIP");
    merged.approve("reviewer");
    merged.label("maintainer", "AT: AUTOMERGE");
    scene.settle();
    conflicting.unlabel("maintainer", "AT: WIP");
    scene.hub.advance(2 * DAY);
    scene.settle();

    // From here on, jobs run until the scene ends, and so does the control of the one that fails.
    scene.repo.commit("main", [("deed", HOLD.replace("$SCENE/", scene.path("").to_str().unwrap()))]);
    let [failing, closed] = [propose(&[("deed", "false")]), propose(&[("other.c", "")])];
    eventually("a control is awaited", || {
        scene.poll();
        verdict(&failing) == "failure"
    });
    closed.close("maintainer");
    scene.repo.propose("outsider", [("unread.c", "")]);
    scene.hub.set_hook(|request| match request.is_write() {
        true => Intercept::Instead(Reply::error(403, &format!("{} may not", Hub::BOT))),
        false => Intercept::Proceed,
    });
    scene.with_bot(|bot| bot.poll().unwrap_err());
    scene.kill_bot();
    let group = r#"INSERT INTO merge_groups VALUES (?1, ?2, NULL, 1, json_object('is_gone', json('true'),
        'branch', json_object('name', 'gh-readonly-queue/main/x', 'target', 'main', 'commit', ?2),
        'standing', json('{"verdict":"unidentified"}')))"#;
    Connection::open(scene.path(DATABASE)).unwrap().execute(group, (scene.repo.id() as i64, stale.head())).unwrap();
    let restored = r#"INSERT INTO restorations VALUES ('{"device":{"pool":"a3","id":"1"}}', 'maintainer', 0)"#;
    Connection::open(scene.path(DATABASE)).unwrap().execute(restored, []).unwrap();
    let press = serde_json::json!({ "delivery": "d1", "by": "reviewer", "head": stale.head(), "wish": "retest" });
    let sql = "INSERT INTO button_presses VALUES ('d1', ?, 1, ?)";
    Connection::open(scene.path(DATABASE)).unwrap().execute(sql, (scene.repo.id() as i64, press.to_string())).unwrap();
    scene
}

/// The SQL that makes the database again.
pub fn dump(database: &Connection) -> String {
    let column = |sql: &str| -> Vec<String> {
        database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut lines = column("SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite%'");
    for table in column("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'") {
        let values = column(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')")).join(", ");
        lines.extend(column(&format!(
            "SELECT 'INSERT INTO {table} VALUES (' || concat_ws(', ', {values}) || ');' FROM {table}"
        )));
    }
    format!("PRAGMA user_version = {};\n{}\n", format_of(database), lines.join("\n"))
}

fn write_dump(scene: &Scene) {
    let database = Connection::open(scene.path(DATABASE)).unwrap();
    database.execute("UPDATE attempts SET host = 'ci' WHERE host IS NOT NULL", []).unwrap();
    let text = format!("-- Written by tests/it/stored_state.rs.\n{}", dump(&database));
    let text = text.replace(scene.path("").to_str().unwrap(), "/srv/ci/");
    fs::write(format!("{DUMPS}/{}.sql", format_of(&database)), text).unwrap();
}
