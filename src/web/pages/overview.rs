//! The overview's page, and the page of all the jobs that run or wait.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{JOBS_A_PAGE, PULLS_A_PAGE, turn_to};
use super::with::with;
use crate::model::{ExecutorName, Login, PullNumber, RepoName, Search, UnitWord};
use crate::web::views::{LiveJob, Overview, PullJson};
use crate::web::visit::Visit;

/// Its verdict, but for one that only waits. That is no word of the JSON, whose `running` covers both.
fn state(pull: &PullJson) -> &'static str {
    if pull.only_waits { "waiting" } else { pull.verdict.as_str() }
}

fn words_of_pull(pull: &PullJson) -> String {
    let author = pull.author.as_ref().map_or("", Login::as_str);
    format!("{}#{} {} {author} {} is:{}", pull.repository, pull.number, pull.title, pull.branch, state(pull))
}

/// What finds a pull request finds its jobs too.
struct JobWords(BTreeMap<(RepoName, PullNumber), String>);

impl JobWords {
    fn new(pulls: &[PullJson]) -> Self {
        Self(pulls.iter().map(|pull| ((pull.repository.clone(), pull.number), words_of_pull(pull))).collect())
    }

    fn of(&self, executor: &ExecutorName, entry: &LiveJob) -> String {
        let pull = entry.topic.repository.clone().zip(entry.topic.pull).and_then(|key| self.0.get(&key));
        let whose = pull.cloned().unwrap_or_else(|| format!("{} is:{}", entry.topic.topic, entry.state.as_str()));
        format!("{} {executor} {whose}", entry.job)
    }
}

pub fn overview(visit: &Visit) -> Result<Value> {
    let mut view = Overview::read(&visit.backend)?;
    let mut verdicts = BTreeMap::<_, usize>::new();
    view.pulls.iter().for_each(|pull| *verdicts.entry(state(pull)).or_default() += 1);
    let words = JobWords::new(&view.pulls);
    let search = Search::new(&visit.query.q, &visit.backend.masker);
    let executors = std::mem::take(&mut view.executors).into_iter().map(|mut executor| {
        let busy = executor.active.len();
        let waiting = executor.queue.len();
        let mut more = 0;
        for entries in [&mut executor.active, &mut executor.queue] {
            entries.retain(|entry| search.is_empty() || search.finds(&words.of(&executor.name, entry)));
            more += entries.len().saturating_sub(JOBS_A_PAGE);
            entries.truncate(JOBS_A_PAGE);
        }
        with(executor, json!({ "busy": busy, "waiting": waiting, "more": more }))
    });
    let executors = executors.collect::<Result<Vec<_>>>()?;
    let pager = turn_to(visit, &mut view.pulls, PULLS_A_PAGE, words_of_pull);
    let pulls = view.pulls.drain(..).map(|pull| with(&pull, json!({ "state": state(&pull) })));
    let pulls = pulls.collect::<Result<Vec<_>>>()?;
    let outages = [UnitWord::Quarantined, UnitWord::Drained].into_iter().filter_map(|state| {
        let out = view.devices.iter().filter(|device| device.state == state);
        let names = Vec::from_iter(out.map(|device| format!("{} {}", device.pool, device.id)));
        (!names.is_empty()).then(|| json!({ "state": state, "names": names }))
    });
    let outages = Vec::from_iter(outages);
    with(
        view,
        json!({ "pulls": pulls, "executors": executors, "outages": outages, "verdicts": verdicts, "chosen": visit.query.q.strip_prefix("is:"), "pager": pager }),
    )
}

pub fn queue(visit: &Visit) -> Result<Value> {
    let view = Overview::read(&visit.backend)?;
    let words = JobWords::new(&view.pulls);
    let all = view.executors.iter().flat_map(|it| it.active.iter().chain(&it.queue).map(|entry| (&it.name, entry)));
    let mut entries = Vec::from_iter(all);
    let pager = turn_to(visit, &mut entries, JOBS_A_PAGE, |(executor, entry)| words.of(executor, entry));
    let executors = entries
        .chunk_by(|one, other| one.0 == other.0)
        .map(|entries| json!({ "name": entries[0].0, "jobs": Vec::from_iter(entries.iter().map(|(_, entry)| entry)) }));
    Ok(json!({ "executors": Vec::from_iter(executors), "pager": pager }))
}
