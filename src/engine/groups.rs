//! Finds the groups of GitHub's merge queue, and brings one up to date.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::context::Engine;
use super::host::Draft;
use super::images::pinned;
use super::ledger::{PullRow, SavedWith};
use super::lineup::identify;
use super::prepare::{Prepared, basis_of, changed_paths};
use super::task::{Freshness, Task};
use crate::config::Occasion;
use crate::model::{
    Basis, CancelReason, Change, JobsStamp, MergeGroup, Pin, Plan, PullNumber, PullState, QueueBranch, Sha, Subject,
    Timestamp,
};
use crate::policy::{self, GroupDecision, GroupMember, GroupSituation, GroupStart, JobFile};

/// Each step changes what the next decides, so a few always suffice.
const MOST_STEPS: usize = 30;

impl Engine {
    /// Lists the groups, and wakes all if any has come or gone. A process's first look wakes those that are stored too.
    pub(super) async fn sweep_groups(&self) -> Result<()> {
        let rules = self.rules();
        let is_on = rules.github_merge_queue && !rules.advisory;
        let mut listed = if is_on { self.host.queue_branches().await? } else { Vec::new() };
        listed.retain(|branch| policy::is_watched(rules, &branch.target));
        let known = self.memory.lock().queue_branches.clone();
        if known.as_ref() == Some(&listed) {
            return Ok(());
        }
        let known = known.map_or_else(|| self.ledger.live_groups(), Ok)?;
        self.memory.lock().queue_branches = Some(listed.clone());
        for commit in BTreeSet::from_iter(known.into_iter().chain(listed).map(|branch| branch.commit)) {
            self.wake(Task::Group(commit), Freshness::Stored);
        }
        Ok(())
    }

    /// For when a pull request has changed. Any group may hold it, even one that is not identified yet.
    pub(super) fn wake_groups(&self) {
        for branch in self.memory.lock().queue_branches.iter().flatten() {
            self.remind(Task::Group(branch.commit.clone()), Freshness::Stored, self.host.now());
        }
    }
}

pub(super) async fn reconcile(engine: &Engine, commit: &Sha) -> Result<()> {
    // The process's first list wakes it again.
    let Some(listed) = engine.memory.lock().queue_branches.clone() else { return Ok(()) };
    let stored = engine.ledger.group(commit)?;
    let Some(branch) = listed.iter().find(|branch| branch.commit == *commit) else {
        return stored.map_or(Ok(()), |group| let_go(engine, group));
    };
    let same = stored.filter(|group| group.branch == *branch && !group.is_gone);
    let mut group = same.unwrap_or_else(|| MergeGroup::new(branch.clone()));
    if group.lineup.is_none() || has_other_heads(engine, &group)? {
        group.lineup = identify(engine, branch, &listed).await?.or(group.lineup);
    }
    // Where the target is gone, the group soon is too.
    let Some(tip) = engine.host.branch_tip(&branch.target).await? else { return Ok(()) };
    engine.host.fetch_commit(&branch.target, &tip).await?;
    let job_file = engine.job_file(&tip).await?;
    Reconcile { engine, group, tip, job_file, members: Vec::new(), read_at: None }.run().await
}

/// A squashed group may have been taken for that of an earlier head with the same files, if an amend was not read yet.
fn has_other_heads(engine: &Engine, group: &MergeGroup) -> Result<bool> {
    for entry in group.entries() {
        if engine.ledger.head_of(entry.number)?.as_ref() != Some(&entry.head) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn let_go(engine: &Engine, group: MergeGroup) -> Result<()> {
    for round in engine.ledger.rounds_of_group(&group.branch.commit)?.iter().filter(|round| round.is_live()) {
        engine.host.cancel(round.id, &CancelReason::Unwanted)?;
    }
    save(engine, &MergeGroup { is_gone: true, ..group })
}

/// Stores the group, and wakes its pull request if that is news.
fn save(engine: &Engine, group: &MergeGroup) -> Result<()> {
    if engine.ledger.group(&group.branch.commit)?.as_ref() != Some(group) {
        engine.ledger.save_group(group)?;
        if let Some(number) = group.pull() {
            // A group also vanishes by being merged.
            engine.wake(Task::Pull(number), if group.is_gone { Freshness::Reread } else { Freshness::Stored });
        }
    }
    Ok(())
}

struct Reconcile<'a> {
    engine: &'a Engine,
    group: MergeGroup,
    /// The target's, with the job file there.
    tip: Sha,
    job_file: JobFile,
    members: Vec<GroupMember>,
    /// Absent while the members are as they are stored.
    read_at: Option<Timestamp>,
}

impl Reconcile<'_> {
    async fn run(&mut self) -> Result<()> {
        let host = &self.engine.host;
        let stored = self.group.members().into_iter().map(|number| self.stored_member(number));
        match stored.collect::<Result<Option<Vec<_>>>>()? {
            Some(members) => self.members = members,
            None => self.read().await?,
        }
        for _ in 0..MOST_STEPS {
            let Some(decision) = self.decide()? else {
                self.read().await?;
                continue;
            };
            // The round may have started on a later reading than the stored one. Where none can be had, that counts.
            if !decision.cancels.is_empty() && self.read_at.is_none() && self.read().await.is_ok() {
                continue;
            }
            decision.cancels.iter().try_for_each(|(round, reason)| host.cancel(*round, reason))?;
            self.group.standing = decision.standing;
            save(self.engine, &self.group)?;
            host.show_group(&self.group)?;
            if decision.may_go_on {
                self.engine.ledger.rounds_of_group(self.commit())?.iter().for_each(|round| host.release(round.id));
            }
            let Some(start) = decision.start else { return Ok(()) };
            self.start(&start).await?;
        }
        bail!("it did not settle in {MOST_STEPS} steps")
    }

    fn commit(&self) -> &Sha {
        &self.group.branch.commit
    }

    fn is_fresh(&self) -> bool {
        policy::is_fresh(self.read_at, self.engine.host.now())
    }

    fn decide(&self) -> Result<Option<GroupDecision>> {
        let settings = self.engine.setting.settings_digest.clone();
        Ok(policy::decide_group(&GroupSituation {
            rules: self.engine.rules(),
            group: &self.group,
            members: &self.members,
            is_fresh: self.is_fresh(),
            stamp: &JobsStamp { settings, file: self.job_file.digest.clone() },
            rounds: &self.engine.ledger.rounds_of_group(self.commit())?,
        }))
    }

    /// Absent if it has not been read under these settings.
    fn stored_member(&self, number: PullNumber) -> Result<Option<GroupMember>> {
        let Some(row) = self.engine.ledger.pull(number)? else { return Ok(None) };
        let snapshot = row.snapshot.filter(|snapshot| policy::is_trust_current(self.engine.rules(), snapshot));
        Ok(snapshot.map(|snapshot| GroupMember::new(&snapshot, row.standing.as_ref())))
    }

    async fn read(&mut self) -> Result<()> {
        let members = try_join_all(self.group.members().into_iter().map(|number| self.read_member(number))).await?;
        self.members = members.into_iter().flatten().collect();
        self.read_at = Some(self.engine.host.now());
        Ok(())
    }

    /// Only the pull request's own reconcile stores a reading, so that is woken if this one has news.
    async fn read_member(&self, number: PullNumber) -> Result<Option<GroupMember>> {
        let engine = self.engine;
        let row = || engine.ledger.pull(number)?.context("a pull request of the group is not known");
        let Some(snapshot) = engine.observe(&row()?).await? else { return Ok(None) };
        // That reconcile may have stored more during the reading.
        let read = PullRow { snapshot: Some(snapshot.clone()), ..row()? };
        let (decision, _) = engine.decide(&read, Some(engine.host.now()))?;
        let member = Some(GroupMember::new(&snapshot, decision.standing.as_ref()));
        if member != self.stored_member(number)? {
            engine.remind(Task::Pull(number), Freshness::Reread, snapshot.pull.updated_at);
        }
        Ok(member)
    }

    async fn start(&mut self, start: &GroupStart) -> Result<()> {
        let prepared = self.prepare(start).await?;
        let earlier = self.engine.ledger.rounds_of_group(self.commit())?;
        let mut planned = prepared.select(self.engine, &earlier).await?;
        policy::fit_to_group(&mut planned);
        if !self.is_fresh() {
            // The fetch took so long that the leave to start may have been taken back.
            self.read().await?;
        }
        if self.decide()?.is_some_and(|decision| decision.start.as_ref() == Some(start)) {
            self.engine.host.open_round(&prepared.plan, &planned, SavedWith::None)?;
        }
        Ok(())
    }

    async fn prepare(&self, start: &GroupStart) -> Result<Prepared> {
        let engine = self.engine;
        let QueueBranch { name, target, commit } = &self.group.branch;
        let base = &self.group.lineup.as_ref().context("the group is not identified")?.base;
        engine.host.fetch_commit(name, commit).await?;
        let of_group = engine.job_file(commit).await?;
        let (all, used) =
            policy::choose_job_file(&engine.setting.settings_digest, self.job_file.clone(), of_group, None);
        let plan = |basis| Plan {
            admission: start.admission().clone(),
            tip: self.tip.clone(),
            job_file: Some(used),
            ..engine.target_plan(Subject::Group(self.group.members()), target, commit, basis)
        };
        let all = match all {
            Ok(all) => all,
            Err(basis) => return Ok(Prepared::obstructed(plan(basis))),
        };
        let jobs = policy::jobs_for(&all, Occasion::PullRequest);
        let draft = Draft {
            branch: target,
            tip: base,
            pull: self.members.iter().map(|member| &member.pull).rfind(|pull| pull.state == PullState::Open),
            commit,
            tree: &engine.host.tree(commit).await?,
            base,
            upstream: &[],
            labels: start.labels().to_vec(),
        };
        let mut basis = basis_of(engine.host.complete(draft, &jobs).await?);
        if let Basis::Ready(code) = &mut basis {
            let head = Pin { url: code.sources.base.url.clone(), branch: name.clone(), sha: commit.clone() };
            code.sources.changes = vec![Change { pull: None, head }];
        }
        let changed = changed_paths(engine, &jobs, &basis).await?;
        Ok(Prepared { plan: plan(basis), jobs: pinned(engine, &jobs).await.into(), changed })
    }
}
