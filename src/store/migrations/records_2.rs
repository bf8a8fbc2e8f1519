//! Format 2 gives a pull request's record a part for each concern.

use rusqlite::{Transaction, params};
use rusqlite_migration::HookResult;
use serde_json::{Map, Value};

use crate::store::columns::Json;

type Fields = Map<String, Value>;

/// Each key of format 1 that moves, with its part and its name there.
const MOVES: [(&str, &str, &str); 17] = [
    ("head", "inspection", "head"),
    ("first_sightings", "inspection", "first_sightings"),
    ("target", "inspection", "target"),
    ("retarget", "inspection", "retarget"),
    ("grants", "inspection", "grants"),
    ("label_refusal", "inspection", "label_refusal"),
    ("reviewed", "inspection", "reviewed"),
    ("consumed", "requests", "consumed"),
    ("requests", "requests", "waiting"),
    ("replies", "requests", "replies"),
    ("stale", "testing", "stale"),
    ("trouble", "testing", "start_error"),
    ("obstructed_at", "testing", "obstructed_at"),
    ("queued_at", "merge", "queued_at"),
    ("merge_refusal", "merge", "refusal"),
    ("merging", "merge", "sent_tree"),
    ("aftermath", "merge", "outcome"),
];

pub(super) fn split_records(transaction: &Transaction) -> HookResult {
    let mut read = transaction.prepare("SELECT rowid, record, snapshot ->> '$.at' FROM pulls")?;
    let rows = read.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
    let rows: Vec<(i64, Json<Fields>, Option<String>)> = rows.collect::<Result<_, _>>()?;
    let mut write = transaction.prepare("UPDATE pulls SET record = ? WHERE rowid = ?")?;
    for (id, Json(old), read_at) in rows {
        write.execute(params![Json(split(old, read_at)), id])?;
    }
    Ok(())
}

fn split(mut old: Fields, read_at: Option<String>) -> Value {
    let moved = Vec::from_iter(MOVES.iter().filter_map(|(key, part, name)| Some((*part, *name, old.remove(*key)?))));
    // The branch asks again whether it is mended, and finds the same controls by their identity.
    old.remove("probe");
    let mut record = Value::Object(old);
    for (part, name, value) in moved {
        record[part][name] = value;
    }
    // Commands in the reviews that format 1 had read were not obeyed then, and must not be obeyed now.
    if let Some(read_at) = read_at {
        record["requests"]["reviews_since"] = read_at.into();
    }
    record
}
