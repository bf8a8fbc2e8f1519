//! The overview's page.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{JOBS_A_PAGE, PULLS_A_PAGE, turn_to};
use super::with;
use crate::model::Login;
use crate::web::views::Overview;
use crate::web::visit::Visit;

const QUEUE_SHOWN: usize = 25;

pub fn overview(visit: &Visit) -> Result<Value> {
    let mut view = Overview::read(&visit.backend)?;
    let mut verdicts = BTreeMap::<_, usize>::new();
    view.pulls.iter().for_each(|pull| *verdicts.entry(pull.verdict).or_default() += 1);
    let pager = turn_to(visit, &mut view.pulls, PULLS_A_PAGE, |pull| {
        let author = pull.author.as_ref().map_or("", Login::as_str);
        format!("{}#{} {} {author} {} is:{}", pull.repository, pull.number, pull.title, pull.branch, pull.verdict)
    });
    let executors = std::mem::take(&mut view.executors).into_iter().map(|mut executor| {
        let busy = executor.active.len();
        let waiting = executor.queue.len();
        executor.active.truncate(JOBS_A_PAGE);
        executor.queue.truncate(QUEUE_SHOWN);
        let more = busy + waiting - executor.active.len() - executor.queue.len();
        with(executor, json!({ "busy": busy, "waiting": waiting, "more": more }))
    });
    let executors = executors.collect::<Result<Vec<_>>>()?;
    with(view, json!({ "executors": executors, "verdicts": verdicts, "pager": pager }))
}
