//! A dry run: what a sweep would decide, worked out on a copy of the state.

use std::sync::Arc;

use anyhow::Result;

use super::observe::observe;
use super::parts::connect;
use super::watched::Watched;
use crate::config::Settings;
use crate::engine::{Circumstances, PullRow, decide_pull};
use crate::model::{Clock, MergeState, Standing};
use crate::policy::{self, Arrival, Decision, Effect, Readiness};
use crate::store::{RepoLedger, Store, WatchedRepo};

/// A line for each open pull request. Nothing is written to GitHub or to the state folder.
pub async fn preview(settings: &Arc<Settings>) -> Result<Vec<String>> {
    let clock = Clock::default();
    let store = Store::copy_of(&settings.state_dir)?;
    store.identify_old_jobs(settings)?;
    let github = connect(settings, &clock)?;
    let mut lines = Vec::new();
    for rules in &settings.repositories {
        let client = github.repository(&rules.name).await?;
        let repo = client.repo().clone();
        let listed = client.open_pulls().await?;
        let stored = store.repo(repo.id)?;
        let since = stored.as_ref().map_or(listed.at, |stored| stored.since);
        let arrival = if stored.is_some() { Arrival::New } else { Arrival::Inherited };
        let watched = Watched::new(settings, rules, &github, client).await?;
        let setting = watched.setting(settings, since);
        let stack_branches = policy::stack_branches(rules, &repo, listed.value.iter().map(|pull| &**pull));
        let ledger = RepoLedger::new(store.clone(), WatchedRepo { repo, since });
        for pull in &listed.value {
            let first_row = || PullRow {
                record: policy::first_record(pull, arrival, listed.at),
                ..PullRow::new(watched.id(), pull.number)
            };
            let mut row = store.pull(watched.id(), pull.number)?.unwrap_or_else(first_row);
            let decided = if row.snapshot.is_none() && policy::is_asleep(rules, pull, listed.at) {
                "sleeps until it stirs".into()
            } else {
                let buttons = store.button_presses(row.repo, row.number)?;
                row.snapshot = observe(&watched, &row, &buttons).await?;
                let now = clock.now();
                let circumstances =
                    Circumstances { now, read_at: Some(now), is_stacked: stack_branches.contains(&pull.target) };
                describe(&decide_pull(&setting, &ledger, &row, circumstances)?.0)
            };
            lines.push(format!("{}#{} {}: {decided}", rules.name, pull.number, pull.head.short()));
        }
    }
    Ok(lines)
}

fn describe(decision: &Decision) -> String {
    let describe_effect = |effect: &Effect| match effect {
        Effect::Read => "would read it again".into(),
        Effect::Cancel(round, _) => format!("would cancel round {round}"),
        Effect::Start(_) => "would start a round".into(),
        Effect::CheckJobs(..) => "would compare its pass with the present job file".into(),
        Effect::Enqueue(_) => "would add it to GitHub's merge queue".into(),
        Effect::FollowMerge(_) => "would follow up its merge".into(),
    };
    let mut parts: Vec<String> = decision.effects.iter().map(describe_effect).collect();
    if decision.effects.iter().all(|effect| matches!(effect, Effect::Cancel(..))) {
        let readiness = decision.queue_entry.as_ref().map(|entry| &entry.readiness);
        parts.push(match (&decision.standing, readiness) {
            (Some(Standing { merge: MergeState::Queued { ahead: 0, .. }, .. }), Some(Readiness::Ready(_))) => {
                "would merge".into()
            }
            (Some(Standing { merge: MergeState::Queued { ahead: 0, .. }, .. }), Some(Readiness::Preparing)) => {
                "would start a round".into()
            }
            (Some(standing), _) => standing.waits_for(),
            (None, _) => "left alone: a draft, or for a branch that is not tested".into(),
        });
    }
    parts.extend(decision.spent_labels.iter().map(|(label, _)| format!("would see to it that {label} is removed")));
    parts.join("; ")
}
