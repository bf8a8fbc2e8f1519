//! From format 1 to format 2.

use rusqlite::{Transaction, params};
use rusqlite_migration::{HookError, HookResult};
use serde_json::{Value, json};

use crate::store::columns::Json;

/// The files that make up the migration. They run in this order, and before `rewrite_json`.
pub(super) const SQL: &str = concat!(
    // What is queried gets columns and tables.
    include_str!("02-columns.sql"),
    // A branch owns its queue, its controls and its schedules.
    include_str!("02-branches.sql"),
);

/// Gives the stored JSON values the shapes of format 2.
pub(super) fn rewrite_json(transaction: &Transaction) -> HookResult {
    super::records_2::split_records(transaction)?;
    rewrite_plans(transaction)
}

fn rewrite_plans(transaction: &Transaction) -> HookResult {
    let mut list = transaction.prepare("SELECT id FROM rounds")?;
    let rounds: Vec<i64> = list.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut read = transaction.prepare("SELECT plan FROM rounds WHERE id = ?")?;
    let mut write = transaction.prepare("UPDATE rounds SET plan = ? WHERE id = ?")?;
    for round in rounds {
        let Json::<Value>(mut plan) = read
            .query_row([round], |row| row.get(0))
            .map_err(|error| HookError::Hook(format!("the plan of round {round} cannot be read: {error}")))?;
        split_sources(&mut plan);
        write.execute(params![Json(plan), round])?;
    }
    Ok(())
}

/// Format 1 had one `source` and one `target`, which were the same in a run on the target.
fn split_sources(plan: &mut Value) {
    let tests_a_pull = plan.pointer("/subject/pull").is_some();
    // A round that could not run has no sources.
    let Some(Value::Object(sources)) = plan.pointer_mut("/basis/ready/sources") else { return };
    let pull = sources.remove("pull").unwrap_or_default();
    let source = sources.remove("source").unwrap_or_default();
    let target = sources.remove("target").unwrap_or_default();
    sources.insert("base".into(), target);
    if tests_a_pull {
        sources.insert("changes".into(), json!([{ "pull": pull, "head": source }]));
        sources.insert("merged_pull".into(), Value::Null);
    } else {
        sources.insert("changes".into(), json!([]));
        sources.insert("merged_pull".into(), pull);
    }
}
