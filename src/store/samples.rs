//! The databases that earlier versions wrote, for tests. `tests/it/stored_state.rs` makes them.

use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attempts::AttemptData;
use super::columns::Json;
use super::database::Store;
use super::migrations::LATEST_FORMAT;
use crate::model::{
    AttemptReport, ButtonPress, CancelReason, Code, Diagnosis, Fingerprint, JobCard, MergeGroup, Outage, Plan, Purpose,
    Repo, Round, Snapshot, Standing, Tally, Transcript,
};
use crate::policy::{Asks, BranchRecord, Record};

/// The SQL that makes the sample of a format.
pub(super) fn dump(format: u32) -> String {
    std::fs::read_to_string(format!("{}/tests/it/fixtures/state/{format}.sql", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// One of each format, migrated to today's.
pub(super) fn samples() -> impl Iterator<Item = Store> {
    (1..=LATEST_FORMAT).map(|format| {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch(&dump(format)).unwrap();
        Store::migrated(connection).unwrap()
    })
}

/// Asserts that the samples have such values, and that each is read as a `T` with nothing lost.
/// A renamed field would otherwise pass, wherever it has a default.
#[track_caller]
pub fn assert_read_whole<T: Serialize + DeserializeOwned>(column: &str, rows: &str) {
    let sql = format!("SELECT * FROM (SELECT {column} FROM {rows}) WHERE {column} IS NOT NULL");
    let all = samples().flat_map(|store| store.all(&sql, [], |row| row.get::<_, Json<Value>>(0)).unwrap());
    let all = Vec::from_iter(all);
    assert!(!all.is_empty(), "no sample has {column} in {rows}");
    for Json(stored) in all {
        let read: T = serde_json::from_str(&stored.to_string()).unwrap_or_else(|error| panic!("{error}: {stored}"));
        let again = serde_json::to_value(read).unwrap();
        assert!(holds(&again, &stored), "{stored} was read as {again}");
    }
}

pub(super) fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&whole[name], value)),
        (Value::Array(all), Value::Array(items)) => {
            all.len() == items.len() && all.iter().zip(items).all(|(whole, part)| holds(whole, part))
        }
        _ => whole == part,
    }
}

#[test]
fn every_stored_value_is_still_read() {
    assert_read_whole::<Repo>("data", "repos");
    assert_read_whole::<Record>("record", "pulls");
    assert_read_whole::<Snapshot>("snapshot", "pulls");
    assert_read_whole::<Standing>("standing", "pulls");
    assert_read_whole::<ButtonPress>("data", "button_presses");
    assert_read_whole::<Plan>("plan", "rounds");
    assert_read_whole::<CancelReason>("cancelled", "rounds");
    assert_read_whole::<Tally>("tally", "rounds");
    assert_read_whole::<Diagnosis>("diagnosis", "rounds");
    assert_read_whole::<JobCard>("card", "jobs");
    assert_read_whole::<AttemptData>("data", "attempts");
    assert_read_whole::<Vec<Fingerprint>>("fingerprint", "attempts");
    assert_read_whole::<AttemptReport>("data", "reports");
    assert_read_whole::<Transcript>("data", "transcripts");
    assert_read_whole::<Asks>("data", "asks");
    assert_read_whole::<BranchRecord>("record", "branches");
    assert_read_whole::<MergeGroup>("data", "merge_groups");
    assert_read_whole::<Outage>("data", "outages");
}

#[test]
fn the_sources_of_format_1_become_a_base_and_its_changes() {
    let store = samples().next().unwrap();
    let mut purposes = Vec::new();
    let repos = Vec::from_iter(store.repos().unwrap().iter().map(|watched| watched.repo.id));
    for Round { plan, .. } in store.rounds_before(&repos, None, 1000).unwrap() {
        let Some(Code { sources, .. }) = plan.code() else { continue };
        assert_eq!(sources.changes.len(), usize::from(!plan.subject.is_target()));
        assert_eq!(sources.base.sha, plan.tip);
        assert_eq!(sources.source().sha, plan.head);
        assert_eq!(sources.pull(), plan.subject.pull());
        purposes.push(plan.purpose());
    }
    for purpose in [Purpose::PullRequest, Purpose::Command, Purpose::Merged, Purpose::Schedule, Purpose::Control] {
        assert!(purposes.contains(&purpose), "{purpose:?}");
    }
}

/// This fails if a migration that has been released is edited, rather than followed by another.
#[test]
fn migrating_gives_the_tables_of_a_new_database() {
    let shape = |store: &Store| {
        let sql = "SELECT concat_ws(' ', s.type, s.name, c.name, c.type) FROM sqlite_schema s
                   LEFT JOIN pragma_table_info(s.name) c ORDER BY s.name, c.cid";
        store.all(sql, [], |row| row.get::<_, String>(0)).unwrap()
    };
    samples().for_each(|store| assert_eq!(shape(&store), shape(&Store::in_memory().unwrap())));
}

#[test]
fn the_newest_sample_has_rows_in_every_table() {
    let store = samples().last().unwrap();
    for table in
        store.all("SELECT name FROM sqlite_schema WHERE type = 'table'", [], |row| row.get::<_, String>(0)).unwrap()
    {
        let has_rows = store.one(&format!("SELECT 1 FROM {table}"), [], |_| Ok(())).unwrap().is_some();
        // That one has rows only between a migration and the bot's first start.
        assert!(has_rows || table == "unidentified_rounds", "{table} is empty");
    }
}
