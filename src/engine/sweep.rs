//! One look at a repository's list of pull requests and at its branches, to find what needs a reconcile.
//!
//! A pull request is read again when its entry in the list differs from the stored snapshot. GitHub's `updated_at`
//! counts whole seconds and does not move for everything, so it is also read again:
//! - until a reading has begun two seconds after its `updated_at`;
//! - when its target, its target's job file or a pull request that it depends on has moved, if that matters to it;
//! - while a trust lookup fails, or a reading has left something for later;
//! - as an audit, the longest unread first.
//!
//! Audits, and the first reading of a pull request that has been idle for an hour, wait while the quota is low.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::context::Engine;
use super::memory::{AUDIT_AFTER, KnownPull, Memory, WatchedTip};
use super::task::{Freshness, Task};
use crate::config::Occasion;
use crate::model::{Branch, Pull, PullState, Timestamp, between};
use crate::policy::{self, Arrival};

/// `updated_at` is only a hint, and says nothing of lost permissions, so each sweep also reads a few
/// of the pull requests that have gone unread the longest: many in a process's first, few after.
const AUDITS_AT_FIRST: usize = 20;
const AUDITS: usize = 2;
/// A process that sweeps once has no ETags, so each reading is billed whole, and the next process comes soon.
const AUDITS_IN_AN_ONLY_SWEEP: usize = 1;

/// How long the process is meant to live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifespan {
    OneSweep,
    Lasting,
}

#[derive(Clone, Copy)]
struct Audits {
    most: usize,
    /// Those that were read lately are left out.
    only_overdue: bool,
}

/// The open pull requests, and when GitHub listed them by its own clock.
pub struct Listing<'a> {
    pub pulls: &'a [Arc<Pull>],
    pub at: Timestamp,
}

impl Engine {
    /// For the bot's very first look at the repository: what is open now has a past that the bot takes as history.
    pub fn inherit(&self, listing: &Listing) -> Result<()> {
        self.enrol(listing, Arrival::Inherited)
    }

    /// Wakes every task for which something has changed or fallen due. A process's first sweep wakes all that have
    /// anything stored, so no wake-up is lost by a crash.
    pub async fn sweep(&self, listing: &Listing<'_>, lifespan: Lifespan) -> Result<()> {
        self.memory.lock().swept_at = self.host.now();
        self.note_stacks(listing);
        let is_first = !self.memory.lock().is_taken_up;
        if is_first {
            self.take_up()?;
        }
        self.enrol(listing, Arrival::New)?;
        let mut tips = BTreeMap::new();
        let mut deferred_error = None;
        let shown = self.shown_branches(lifespan);
        for branch in BTreeSet::from_iter(self.watched_branches().into_iter().chain(shown.iter().cloned())) {
            match self.host.branch_tip(&branch).await {
                Ok(tip) => tips.extend([(branch, WatchedTip(tip))]),
                // One branch that cannot be read must not keep all the rest from being woken.
                Err(error) => deferred_error = Some(error),
            }
        }
        let most = match lifespan {
            _ if !is_first => AUDITS,
            Lifespan::OneSweep => AUDITS_IN_AN_ONLY_SWEEP,
            Lifespan::Lasting => AUDITS_AT_FIRST,
        };
        self.wake_pulls(listing, &tips, Audits { most, only_overdue: !is_first });
        self.wake_branches(&tips);
        self.fetch_moved(shown, &tips);
        let deferred_error = self.sweep_groups().await.err().or(deferred_error);
        self.find_unseen_merges().await?;
        deferred_error.map_or(Ok(()), Err)
    }

    /// Notes which branches are the heads of open pull requests, and wakes those whose target has become or ceased
    /// to be one.
    fn note_stacks(&self, listing: &Listing) {
        let now = policy::stack_branches(self.rules(), &self.setting.repo, listing.pulls.iter().map(|pull| &**pull));
        let mut memory = self.memory.lock();
        let before = std::mem::replace(&mut memory.stack_branches, now.clone());
        let has_changed = |target: &Branch| before.contains(target) != now.contains(target);
        for known in memory.pulls.values().flatten().filter(|known| has_changed(&known.pull.target)) {
            self.remind(Task::Pull(known.pull.number), Freshness::Stored, known.pull.updated_at);
        }
    }

    fn take_up(&self) -> Result<()> {
        for row in self.ledger.open_pulls()? {
            // Each is due at once, since the last process may have left its report unwritten.
            self.memory.lock().remember(self.rules(), &row, Some(Timestamp::MIN));
        }
        let mut tasks = BTreeSet::from_iter(self.ledger.unfinished_pulls()?.into_iter().map(Task::Pull));
        tasks.extend(self.ledger.busy_branches()?.into_iter().chain(self.main_branches.clone()).map(Task::Branch));
        tasks.into_iter().for_each(|task| self.wake(task, Freshness::Stored));
        self.memory.lock().is_taken_up = true;
        Ok(())
    }

    /// Gives each pull request that has none its first record.
    fn enrol(&self, listing: &Listing, arrival: Arrival) -> Result<()> {
        let mut memory = self.memory.lock();
        let new = listing.pulls.iter().filter(|pull| !memory.pulls.contains_key(&pull.number));
        let new = Vec::from_iter(new.map(|pull| (&**pull, policy::first_record(pull, arrival, listing.at))));
        if new.is_empty() && arrival == Arrival::New {
            return Ok(());
        }
        self.ledger.enrol(&new)?;
        memory.pulls.extend(new.iter().map(|(pull, _)| (pull.number, None)));
        // One that is never read, as a sleeping one is not, may still keep a twin from being green.
        let heads = BTreeSet::from_iter(new.iter().map(|(pull, _)| &pull.head));
        for known in memory.pulls.values().flatten().filter(|known| heads.contains(&known.pull.head)) {
            self.wake(Task::Pull(known.pull.number), Freshness::Stored);
        }
        Ok(())
    }

    /// The branches whose own job file something goes by.
    fn job_file_branches(&self, memory: &Memory) -> BTreeSet<Branch> {
        let green = memory.pulls.values().flatten().filter(|known| known.watched_job_file.is_some());
        let main = self.main_branches.iter().filter(|_| self.rules().jobs.is_in_repo());
        green.map(|known| &known.pull.target).chain(main).cloned().collect()
    }

    fn watched_branches(&self) -> BTreeSet<Branch> {
        let memory = self.memory.lock();
        let of_pulls = memory.pulls.values().flatten().filter(|known| known.watched_tip.is_some());
        let own = memory.branches.iter().filter(|(_, known)| known.watched_tip.is_some());
        let mut branches = self.job_file_branches(&memory);
        branches.extend(of_pulls.map(|known| &known.pull.target).chain(own.map(|(branch, _)| branch)).cloned());
        branches
    }

    /// The branches whose commits a dashboard that this process serves is to have, whether or not anything runs there.
    fn shown_branches(&self, lifespan: Lifespan) -> &[Branch] {
        let is_served = lifespan == Lifespan::Lasting && self.setting.settings.dashboard.is_some();
        if is_served { &self.main_branches } else { &[] }
    }

    fn fetch_moved(&self, branches: &[Branch], tips: &BTreeMap<Branch, WatchedTip>) {
        let memory = self.memory.lock();
        for branch in branches {
            if tips.get(branch).is_some_and(|tip| memory.fetched_tips.get(branch) != Some(tip)) {
                // It is the last in line, since no test waits for it.
                self.remind(Task::Fetch(branch.clone()), Freshness::Stored, Timestamp::UNIX_EPOCH);
            }
        }
    }

    fn wake_pulls(&self, listing: &Listing, tips: &BTreeMap<Branch, WatchedTip>, audits: Audits) {
        let now = self.host.now();
        let rules = self.rules();
        let memory = &mut *self.memory.lock();
        let prolific =
            LazyCell::new(|| policy::prolific_authors(self.setting.repo.id, listing.pulls.iter().map(|pull| &**pull)));
        let is_arriving = |pull: &&Arc<Pull>| {
            let known = memory.pulls.get(&pull.number).and_then(Option::as_ref);
            let has_changed = |known: &KnownPull| known.pull != **pull || known.unsettled == Some(Freshness::Reread);
            rules.automerge.is_some() && pull.has(&rules.labels.automerge) && known.is_some_and(has_changed)
        };
        memory.arrivals.expect(listing.pulls.iter().filter(is_arriving), now);
        let mut quiet = Vec::new();
        for pull in listing.pulls {
            let freshness = match memory.pulls.get_mut(&pull.number).and_then(Option::as_mut) {
                None if memory.closed.contains(&pull.number) => Freshness::Reread,
                None if policy::is_asleep(rules, pull, listing.at) || !policy::is_watched(rules, &pull.target) => {
                    continue;
                }
                None if policy::is_idle(pull, listing.at) || prolific.contains(&pull.author) => Freshness::Spare,
                Some(known)
                    if known.unsettled < Some(Freshness::Reread)
                        && known.pull == *pull
                        && !known.is_behind(tips, &memory.job_files) =>
                {
                    known.pull = pull.clone();
                    if !audits.only_overdue || between(known.read_at, listing.at) > AUDIT_AFTER {
                        quiet.push((known.read_at, pull));
                    }
                    let is_due = known.wake_at.is_some_and(|at| at <= now);
                    let Some(freshness) = known.unsettled.or(is_due.then_some(Freshness::Stored)) else { continue };
                    freshness
                }
                // With the same head and target, it can keep no other pull request from being green.
                Some(known)
                    if known.awaits_a_person
                        && (&known.pull.head, &known.pull.target) == (&pull.head, &pull.target)
                        && prolific.contains(&pull.author) =>
                {
                    Freshness::Spare
                }
                _ => Freshness::Reread,
            };
            self.remind(Task::Pull(pull.number), freshness, pull.updated_at);
        }
        quiet.sort_by_key(|(read_at, _)| *read_at);
        for (_, pull) in quiet.into_iter().take(audits.most) {
            self.remind(Task::Pull(pull.number), Freshness::Spare, pull.updated_at);
        }
        let open = BTreeSet::from_iter(listing.pulls.iter().map(|pull| pull.number));
        for number in memory.pulls.keys().filter(|number| !open.contains(number)) {
            self.remind(Task::Pull(*number), Freshness::Reread, now);
        }
    }

    fn wake_branches(&self, tips: &BTreeMap<Branch, WatchedTip>) {
        let now = self.host.now();
        let memory = self.memory.lock();
        for branch in self.job_file_branches(&memory) {
            let known = memory.job_files.get(&branch).map(|file| &file.tip);
            if tips.get(&branch).is_some_and(|tip| known != Some(&tip.0)) {
                self.remind(Task::ReadJobs(branch), Freshness::Stored, now);
            }
        }
        for (branch, known) in &memory.branches {
            let has_moved = known.watched_tip.as_ref().zip(tips.get(branch)).is_some_and(|(then, now)| then != now);
            if has_moved || known.wake_at.is_some_and(|at| at <= now) {
                self.remind(Task::Branch(branch.clone()), Freshness::Stored, now);
            }
        }
    }

    /// A pull request that was opened and merged between two sweeps was never in the list of open ones. Nor is one
    /// whose post-merge jobs somebody now asks to have cancelled.
    async fn find_unseen_merges(&self) -> Result<()> {
        if !self.rules().jobs.may_have(|job| job.on.contains(&Occasion::Merged)) {
            return Ok(());
        }
        for pull in self.host.recently_closed().await? {
            let PullState::Merged { at, .. } = pull.state else { continue };
            let is_unseen = at >= self.setting.watched_since && self.memory.lock().closed.insert(pull.number);
            let has_changed =
                self.memory.lock().following.get(&pull.number).is_some_and(|then| *then != pull.updated_at);
            if has_changed
                || is_unseen && self.ledger.pull(pull.number)?.is_none_or(|row| row.record.merge_outcome().is_none())
            {
                self.wake(Task::Pull(pull.number), Freshness::Reread);
            }
        }
        Ok(())
    }
}
