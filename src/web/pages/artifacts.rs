//! The page that lists all of an attempt's artifacts.

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::turn_to;
use crate::web::downloads::{artifact_paths, may_hold_secrets};
use crate::web::visit::Visit;

const FILES_A_PAGE: usize = 500;

pub fn artifacts(visit: &Visit) -> Result<Value> {
    let (card, attempt) = visit.attempt()?;
    let mut paths = artifact_paths(&visit.backend.settings, &attempt);
    let pager = turn_to(visit, &mut paths, FILES_A_PAGE, String::clone);
    Ok(json!({
        "id": attempt.id,
        "round": attempt.round,
        "job": card.name,
        "masks_artifacts": !paths.is_empty() && may_hold_secrets(&visit.backend, &card, &attempt)?,
        "artifacts": paths,
        "pager": pager,
    }))
}
