//! The store on the samples: what the migration keeps, what history tells, and what retention drops.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::columns::Json;
use super::database::Store;
use super::migrations::{format_of, migrate};
use super::samples::{dump, holds, samples};
use crate::model::{Attempt, AttemptId, AttemptState, JobCard, PullNumber, Run, Timestamp};

fn format_1() -> Connection {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(&dump(1)).unwrap();
    connection
}

fn all_attempts(store: &Store) -> Vec<(JobCard, Attempt)> {
    let ids = store.all("SELECT id FROM attempts", [], |row| row.get(0)).unwrap();
    ids.into_iter().map(|id| store.attempt(id).unwrap().unwrap()).collect()
}

fn count(store: &Store, rows: &str) -> u32 {
    store.one(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap().unwrap()
}

#[test]
fn every_attempt_of_format_1_is_read_back_whole() {
    let old = format_1();
    let store = Store::migrated(format_1()).unwrap();
    let attempts = all_attempts(&store);
    assert!(attempts.len() > 20);
    for (_, attempt) in attempts {
        // Format 1 went by the columns for these two, and did not keep them up in the JSON.
        let sql = "SELECT json_set(data, '$.id', id, '$.kept_bytes', kept_bytes) FROM attempts WHERE id = ?";
        let Json::<Value>(stored) = old.query_row(sql, [attempt.id], |row| row.get(0)).unwrap();
        let read = json!({
            "id": attempt.id, "tag": attempt.tag, "round": attempt.round, "state": attempt.state,
            "created_at": attempt.created_at, "placed_at": attempt.placed_at,
            "started_at": attempt.started_at, "ended_at": attempt.ended_at,
            "handle": attempt.handle, "devices": attempt.devices, "note": attempt.note,
            "label": attempt.label, "url": attempt.url, "kept_bytes": attempt.kept_bytes, "report": attempt.report,
        });
        assert!(holds(&read, &stored), "{stored} was read as {read}");
    }
}

#[test]
fn the_migration_fills_the_new_columns_as_saving_does() {
    let store = Store::migrated(format_1()).unwrap();
    let queries = [
        "SELECT json_array(id, state, started_at / 1000, host, modules, fingerprint) FROM attempts",
        "SELECT json_array(attempt) FROM reports",
        "SELECT json_array(attempt, signature, kind) FROM attempt_causes",
    ];
    let rows =
        || queries.map(|sql| store.all(&format!("{sql} ORDER BY 1"), [], |row| row.get::<_, String>(0)).unwrap());
    let migrated = rows();
    assert!(migrated.iter().all(|rows| !rows.is_empty()));
    for (card, attempt) in all_attempts(&store) {
        store.save_attempt(&attempt, None).unwrap();
        let sql = "SELECT executor FROM jobs WHERE round = ? AND name = ?";
        assert_eq!(store.one(sql, (attempt.round, &card.name), |row| row.get(0)).unwrap(), Some(card.executor));
    }
    assert_eq!(rows(), migrated);
}

#[test]
fn a_migration_that_fails_leaves_the_database_as_it_was() {
    let mut connection = format_1();
    connection.execute("UPDATE rounds SET plan = '{upstream: []}' WHERE id = 3", []).unwrap();
    let error = migrate(&mut connection).unwrap_err();
    assert!(format!("{error:#}").contains("the plan of round 3 cannot be read"), "{error:#}");
    assert_eq!(format_of(&connection).unwrap(), 1);
    let changed = "SELECT (SELECT count(*) FROM attempts WHERE data -> 'report' IS NULL)
                        + (SELECT count(*) FROM rounds WHERE plan -> '$.basis.ready.sources.base' IS NOT NULL)";
    assert_eq!(connection.query_row(changed, [], |row| row.get::<_, u32>(0)).unwrap(), 0);
}

#[test]
fn history_tells_what_the_whole_attempts_do() {
    for store in samples() {
        let repo = store.repos().unwrap()[0].repo.id;
        let attempts = all_attempts(&store);
        let job = &attempts.iter().find(|(_, attempt)| !attempt.report.failed_cases.is_empty()).unwrap().0.name;
        let runs = Vec::from_iter((1..20).flat_map(|pull| store.runs(repo, job, Some(PullNumber(pull))).unwrap()));
        assert!(runs.iter().any(|run| run.passed) && runs.iter().any(|run| !run.causes.is_empty()));
        for run in runs {
            let (card, attempt) = attempts.iter().find(|(_, attempt)| attempt.id == run.attempt).unwrap();
            assert_eq!(run, Run::of(card, attempt));
        }
    }
}

#[test]
fn retention_keeps_the_details_of_open_pull_requests_and_of_failures_on_the_target() {
    let store = Store::migrated(format_1()).unwrap();
    let repo = store.repos().unwrap()[0].repo.id;
    let before = all_attempts(&store);
    let plan_of = |attempt: &Attempt| store.plan(attempt.round).unwrap();
    let (card, failure) = before.iter().find(|(_, attempt)| !attempt.report.failed_cases.is_empty()).unwrap();
    let pull = plan_of(failure).subject.pull();
    let now = |id: AttemptId| store.attempt(id).unwrap().unwrap().1;
    let is_history = || store.runs(repo, &card.name, pull).unwrap().iter().any(|run| run.attempt == failure.id);
    let far_ahead: Timestamp = "2100-01-01T00:00:00Z".parse().unwrap();

    let forget = |is_open: bool, kept_bytes: Option<u32>, horizon| {
        store.execute("UPDATE pulls SET is_open = ?, unpublished = 0", [is_open]).unwrap();
        store.execute("UPDATE attempts SET kept_bytes = ?", [kept_bytes]).unwrap();
        store.forget_before(horizon).unwrap();
    };
    for (is_open, kept_bytes, horizon) in
        [(true, None, far_ahead), (false, Some(1), far_ahead), (false, None, failure.created_at)]
    {
        forget(is_open, kept_bytes, horizon);
        assert_eq!(now(failure.id).report, failure.report);
        assert!(is_history());
    }

    forget(false, None, far_ahead);
    assert!(now(failure.id).report.causes.is_empty());
    assert_eq!(now(failure.id).state, AttemptState::Failed);
    assert_eq!(now(failure.id).report.environment, failure.report.environment);
    assert!(!is_history());
    assert_eq!(count(&store, &format!("attempt_causes WHERE attempt = {}", failure.id)), 0);
    for rows in ["case_results", "case_totals", "test_runs", "tests", "published WHERE pull IS NOT NULL"] {
        assert_eq!(count(&store, rows), 0, "{rows}");
    }
    let is_evidence =
        |attempt: &&Attempt| attempt.state == AttemptState::Failed && plan_of(attempt).subject.is_target();
    let evidence = Vec::from_iter(before.iter().map(|(_, attempt)| attempt).filter(is_evidence));
    assert!(!evidence.is_empty());
    for attempt in evidence {
        assert_eq!(now(attempt.id).report, attempt.report);
    }
}
