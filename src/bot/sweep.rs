//! One look at a repository's list of pull requests, to find those that need a reconcile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::dispatch::{Freshness, Wake};
use super::watched::{AUDIT_AFTER, Known, Memory, Watched};
use super::{Core, schedule};
use crate::config::{Occasion, Repository};
use crate::github::{GitHubError, Seen};
use crate::model::*;
use crate::policy;
use crate::store::WatchedRepo;

/// A pull request that has been idle for this long is read only with quota to spare.
const IDLE: Duration = Duration::from_secs(3600);

/// `updated_at` is only a hint, and says nothing of lost permissions, so each sweep also reads a few
/// of the pull requests that have gone unread the longest: many in a process's first, few after.
const AUDITS_AT_FIRST: usize = 20;
const AUDITS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// It failed in a way that may pass in a moment.
    MayPass,
    Failed,
}

/// Sweeps the settings' repository at `index`.
pub(super) async fn sweep(core: &Core, index: usize) -> Outcome {
    let _guard = core.in_flight.begin(Work::Active);
    let rules = &core.settings.repositories[index];
    let result = look(core, rules).await;
    core.runner.look();
    core.publisher.look();
    let error = result.as_ref().err().map(|error| format!("{error:#}"));
    core.handle.note(index, |health| {
        health.sweeps += 1;
        if let Ok(watched) = &result {
            (health.id, health.swept_at, health.quota_left) =
                (Some(watched.id()), Some(core.clock.now()), watched.client().quota_left());
        }
        health.failed_sweeps += u64::from(error.is_some());
        health.error.clone_from(&error);
    });
    let Err(error) = result else { return Outcome::Done };
    tracing::warn!(repo = %rules.name, "cannot poll: {error:#}");
    match error.downcast_ref() {
        Some(GitHubError::Unavailable(_)) => Outcome::MayPass,
        Some(GitHubError::RateLimited { until }) if between(core.clock.now(), *until) < Duration::from_secs(5) => {
            Outcome::MayPass
        }
        Some(GitHubError::NotFound | GitHubError::Refused { .. }) => {
            // The App may have been installed anew, under another id.
            core.repos.lock().retain(|_, watched| !Arc::ptr_eq(&watched.rules, rules));
            Outcome::Failed
        }
        _ => Outcome::Failed,
    }
}

async fn look(core: &Core, rules: &Arc<Repository>) -> Result<Arc<Watched>> {
    let known = core.repos.lock().values().find(|watched| Arc::ptr_eq(&watched.rules, rules)).cloned();
    let (watched, listed, audits) = match known {
        Some(watched) => {
            let listed = watched.client().open_pulls().await?;
            (watched, listed, Audits::Usual)
        }
        None => {
            let (watched, listed) = take_up(core, rules).await?;
            (watched, listed, Audits::First)
        }
    };
    enrol(core, &watched, &listed, Arrival::New)?;
    watched.note_head_branches(&listed.value);
    let targets: BTreeSet<_> = {
        let memory = watched.memory.lock();
        memory
            .pulls
            .values()
            .flatten()
            .filter(|known| known.watched_tip.is_some())
            .map(|known| known.pull.target.clone())
            .collect()
    };
    let mut tips = HashMap::new();
    for branch in targets {
        tips.insert(branch.clone(), watched.client().branch_tip(&branch).await?);
    }
    let wakes = woken(&watched, &mut watched.memory.lock(), &listed, &tips, audits, core.clock.now());
    wakes.into_iter().for_each(|wake| core.handle.send(wake));
    find_unseen_merges(core, &watched).await?;
    schedule::wake_due(core, &watched).await?;
    Ok(watched)
}

/// This process's first look at a repository.
async fn take_up(core: &Core, rules: &Arc<Repository>) -> Result<(Arc<Watched>, Seen<Vec<Arc<Pull>>>)> {
    let client = core.github.repository(&rules.name).await?;
    let (repo, listed) = (client.repo().clone(), client.open_pulls().await?);
    if let Some(twin) = core.repos.lock().get(&repo.id) {
        anyhow::bail!("it is the same repository as {}, which the settings name too", twin.rules.name);
    }
    let stored = core.store.repo(repo.id)?;
    let since = stored.as_ref().map_or(listed.at, |stored| stored.since);
    let watched = Arc::new(Watched::new(&core.settings, rules, &core.github, client, since).await?);
    match stored {
        None => enrol(core, &watched, &listed, Arrival::Inherited)?,
        Some(_) => core.store.watch_repo(&WatchedRepo { repo, since }, &[])?,
    }
    // Each is due at once, since the last process may have left its report unwritten.
    for row in core.store.open_pulls(watched.id())? {
        watched.remember(&row, Some(Timestamp::MIN));
    }
    core.repos.lock().insert(watched.id(), watched.clone());
    let unfinished = core.store.unfinished_pulls(watched.id())?.into_iter().map(Subject::Pull);
    for subject in unfinished.chain(core.store.interested(watched.id())?) {
        core.wake(watched.id(), subject, Freshness::Stored);
    }
    Ok((watched, listed))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    /// Open at the bot's very first look.
    Inherited,
    New,
}

/// Gives each pull request that has none its first record.
fn enrol(core: &Core, watched: &Watched, listed: &Seen<Vec<Arc<Pull>>>, arrival: Arrival) -> Result<()> {
    let mut memory = watched.memory.lock();
    let new = listed.value.iter().filter(|pull| !memory.pulls.contains_key(&pull.number));
    let first_record = |pull: &Pull| {
        let mut record = Record { inherited: arrival == Arrival::Inherited, was_seen_open: true, ..Default::default() };
        // It may go unread for long, and a label that wakes it counts only if its head was seen before.
        if between(pull.updated_at, listed.at) > IDLE {
            policy::see_head(&mut record, &pull.head, listed.at, &[]);
        }
        record
    };
    let new: Vec<_> = new.map(|pull| (&**pull, first_record(pull))).collect();
    if !new.is_empty() || arrival == Arrival::Inherited {
        core.store.watch_repo(&WatchedRepo { repo: watched.client().repo().clone(), since: watched.since }, &new)?;
    }
    memory.pulls.extend(new.iter().map(|(pull, _)| (pull.number, None)));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Audits {
    First,
    Usual,
}

fn woken(
    watched: &Watched,
    memory: &mut Memory,
    listed: &Seen<Vec<Arc<Pull>>>,
    tips: &HashMap<Branch, Option<Sha>>,
    audits: Audits,
    now: Timestamp,
) -> Vec<Wake> {
    let wake = |number, freshness, active_at| Wake {
        repo: watched.id(),
        subject: Subject::Pull(number),
        freshness,
        active_at,
    };
    let (mut wakes, mut quiet) = (Vec::new(), Vec::new());
    for pull in &listed.value {
        let has_moved = |known: &Known| {
            known.watched_tip.as_ref().is_some_and(|tip| tips.get(&pull.target).is_some_and(|now| now != tip))
        };
        let freshness = match memory.pulls.get_mut(&pull.number).and_then(Option::as_mut) {
            None if memory.closed.contains(&pull.number) => Freshness::Reread,
            None if policy::is_asleep(&watched.rules, pull, listed.at)
                || !policy::is_watched(&watched.rules, &pull.target) =>
            {
                continue;
            }
            None if between(pull.updated_at, listed.at) > IDLE => Freshness::Spare,
            Some(known) if known.is_settled && known.pull == *pull && !has_moved(known) => {
                known.pull = pull.clone();
                if audits == Audits::First || between(known.read_at, listed.at) > AUDIT_AFTER {
                    quiet.push((known.read_at, pull));
                }
                if known.wake_at.is_none_or(|at| at > now) {
                    continue;
                }
                Freshness::Stored
            }
            _ => Freshness::Reread,
        };
        // One that keeps failing waits out its backoff.
        if memory.retries.is_empty() || !memory.retries.contains_key(&Subject::Pull(pull.number)) {
            wakes.push(wake(pull.number, freshness, pull.updated_at));
        }
    }
    quiet.sort_by_key(|(read_at, _)| *read_at);
    let audited = quiet.into_iter().take(if audits == Audits::First { AUDITS_AT_FIRST } else { AUDITS });
    wakes.extend(audited.map(|(_, pull)| wake(pull.number, Freshness::Spare, pull.updated_at)));
    let open: HashSet<_> = listed.value.iter().map(|pull| pull.number).collect();
    let gone = memory
        .pulls
        .keys()
        .filter(|number| !open.contains(number) && !memory.retries.contains_key(&Subject::Pull(**number)));
    wakes.extend(gone.map(|number| wake(*number, Freshness::Reread, now)));
    let retries = memory.retries.extract_if(|_, at| *at <= now);
    wakes.extend(retries.map(|(subject, _)| Wake {
        repo: watched.id(),
        subject,
        freshness: Freshness::Reread,
        active_at: now,
    }));
    wakes
}

/// A pull request that was opened and merged between two sweeps was never in the list of open ones.
async fn find_unseen_merges(core: &Core, watched: &Watched) -> Result<()> {
    if !watched.rules.jobs.may_have(|job| job.on.contains(&Occasion::Merged)) {
        return Ok(());
    }
    for pull in watched.client().recently_closed().await? {
        let PullState::Merged { at, .. } = pull.state else { continue };
        if at >= watched.since && watched.memory.lock().closed.insert(pull.number) {
            let stored = core.store.pull(watched.id(), pull.number)?;
            if stored.is_none_or(|row| row.record.aftermath.is_none()) {
                core.wake(watched.id(), Subject::Pull(pull.number), Freshness::Reread);
            }
        }
    }
    Ok(())
}
