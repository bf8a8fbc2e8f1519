//! The errand that forms a branch's batch, tests its prefixes, and tests a tip on which it stopped halfway.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::agenda::Ending;
use super::context::Engine;
use super::errands::basis_at;
use super::host::{Completed, Draft};
use super::images::pinned;
use super::locked_branch::LockedBranch;
use super::prepare::{basis_of, changed_paths};
use super::task::{Freshness, Task};
use crate::config::Job;
use crate::model::{Admission, Basis, Branch, Change, Inspection, Plan, Pull, PullNumber, Sha, Subject, Trigger};
use crate::policy::{self, Batch, BatchWork, BranchRecord, JobSelection, Member, MergeAttempt, QueueEntry, Stacking};

/// A pull request that is in the queue by a reading of just now.
struct Candidate {
    pull: Pull,
    entry: QueueEntry,
    admission: Admission,
    is_green: bool,
}

struct BatchErrand<'a> {
    engine: &'a Engine,
    branch: &'a Branch,
    work: BatchWork,
}

struct RoundToOpen<'a> {
    plan: Plan,
    jobs: &'a [Job],
    /// The paths that the members change, if a job goes by them.
    changed: Option<Vec<String>>,
}

pub(super) async fn run(engine: &Engine, branch: &Branch) -> Result<Ending> {
    let batching = engine.ledger.branch(branch)?.batching;
    let Some(work) = batching.work().cloned() else { return Ok(Ending::Done) };
    let errand = BatchErrand { engine, branch, work };
    match (&errand.work, batching.batch()) {
        (BatchWork::Form(numbers), _) => errand.form(numbers).await,
        (BatchWork::Test(length), Some(batch)) => errand.test(batch, *length).await,
        (BatchWork::CheckTip, Some(batch)) => errand.check_tip(batch).await,
        (_, None) => Ok(Ending::Done),
    }
}

impl BatchErrand<'_> {
    /// Changes the branch's record and opens a round with it, unless the work is no longer wanted.
    fn finish(&self, round: Option<RoundToOpen>, change: impl FnOnce(&mut BranchRecord)) -> Result<Ending> {
        let Self { engine, branch, work } = self;
        let mut locked = LockedBranch::read(engine, branch)?;
        if locked.record.batching.work() == Some(work) {
            change(&mut locked.record);
            match round {
                Some(RoundToOpen { plan, jobs, changed }) => {
                    let selection = JobSelection::plain(&plan, &engine.setting.settings, engine.host.now());
                    let planned =
                        JobSelection { changed: changed.as_deref(), ..selection }.select(&Vec::from_iter(jobs));
                    locked.save_with_round(&plan, &planned)?;
                }
                None => locked.save()?,
            }
        }
        // The branch does not see that these have changed, since it is not the one who changed them.
        for number in locked.record.batching.batch().map(Batch::numbers).unwrap_or_default() {
            engine.wake(Task::Pull(number), Freshness::Stored);
        }
        engine.wake(Task::Branch((*branch).clone()), Freshness::Stored);
        Ok(Ending::Done)
    }

    /// Absent if it is not as it has told the branch. It is then woken to say how it is.
    async fn read(&self, number: PullNumber) -> Result<Option<Candidate>> {
        let engine = self.engine;
        let row = engine.ledger.pull(number)?.context("the pull request is not known")?;
        let snapshot = engine.observe(&row).await?.context("the pull request is gone")?;
        let pull = snapshot.pull.clone();
        let mut row = engine.ledger.pull(number)?.context("the pull request is not known")?;
        row.snapshot = Some(snapshot);
        let (decision, _) = engine.decide(&row, Some(engine.host.now()))?;
        let told = engine.ledger.asks_of(number)?.and_then(|(_, asks)| asks.queue);
        let is_as_told = |entry: &QueueEntry| {
            pull.target == *self.branch
                && told.is_some_and(|told| (&told.bid, &told.terms) == (&entry.bid, &entry.terms))
        };
        let found = decision.queue_entry.filter(is_as_told).zip(decision.standing);
        let Some((entry, standing)) = found else {
            engine.wake(Task::Pull(number), Freshness::Reread);
            return Ok(None);
        };
        let Inspection::Cleared(admission) = standing.inspection else { return Ok(None) };
        Ok(Some(Candidate { pull, entry, admission, is_green: standing.verdict.is_green() }))
    }

    async fn tip_and_jobs(&self) -> Result<(Sha, Arc<[Job]>)> {
        let tip = self.engine.host.fetch_branch(self.branch).await?.context("the branch is gone")?;
        let all = self.engine.job_file(&tip).await?.jobs.unwrap_or_default();
        Ok((tip, pinned(self.engine, &policy::jobs_of_batch(&all)).await.into()))
    }

    async fn form(&self, numbers: &[PullNumber]) -> Result<Ending> {
        let host = &self.engine.host;
        let (tip, all) = self.tip_and_jobs().await?;
        let jobs = Vec::from_iter(all.iter());
        let mut members = Vec::<Member>::new();
        let mut first = None;
        let mut onto = tip.clone();
        for &number in numbers {
            let Some(Candidate { pull, entry, is_green, .. }) = self.read(number).await? else {
                return Ok(Ending::Again);
            };
            let terms = entry.terms.clone().context("it is not for a batch")?;
            if members.first().is_some_and(|first| !policy::may_join(&jobs, &first.terms, &terms)) {
                break;
            }
            // GitHub's word counts only once nothing of the bot's own is in the way.
            if is_green && host.shows_green(&pull.head).await? && host.is_blocked(number).await? {
                let now = host.now();
                let blocked = |record: &mut BranchRecord| {
                    record.batching.note_alone(number, &pull.head);
                    policy::note_merge_attempt(record, number, &entry, &MergeAttempt::Blocked, now);
                };
                self.engine.wake(Task::Pull(number), Freshness::Stored);
                return self.finish(None, blocked);
            }
            host.fetch_pull(&pull).await?;
            let head = first.get_or_insert(entry).bid.head.clone();
            match host.stack(&tip, &onto, &pull.head).await? {
                Stacking::Clean { commit, tree } if !jobs.is_empty() && policy::can_batch(&jobs) => {
                    onto = commit;
                    members.push(Member { number, head: pull.head, terms, tree });
                }
                Stacking::Conflict if !members.is_empty() => {}
                _ if members.is_empty() => {
                    return self.finish(None, |record| record.batching.note_alone(number, &head));
                }
                _ => break,
            }
        }
        match (&members[..], first) {
            ([_, _, ..], Some(first)) => {
                let batch = Batch::new(tip.clone(), host.tree(&tip).await?, members, &first);
                self.test(&batch, batch.members.len()).await
            }
            _ => self
                .finish(None, |record| members.iter().for_each(|it| record.batching.note_alone(it.number, &it.head))),
        }
    }

    async fn test(&self, batch: &Batch, length: usize) -> Result<Ending> {
        let engine = self.engine;
        let host = &engine.host;
        let (tip, jobs) = self.tip_and_jobs().await?;
        let members = &batch.members[..length];
        let mut merged = None;
        for member in members.iter().filter(|_| tip == batch.tip) {
            host.fetch_commit(self.branch, &member.head).await?;
            let onto = merged.as_ref().unwrap_or(&tip);
            match host.stack(&tip, onto, &member.head).await? {
                Stacking::Clean { commit, tree } if tree == member.tree => merged = Some(commit),
                _ => bail!("git now merges differently"),
            }
        }
        let Some((commit, last)) = merged.as_ref().zip(members.last()) else {
            return self.finish(None, |record| record.batching.note_stopped());
        };
        let labels = last.terms.labels.clone();
        let tree = &last.tree;
        let draft =
            Draft { branch: self.branch, tip: &tip, pull: None, commit, tree, base: &tip, upstream: &[], labels };
        let of_batch = Vec::from_iter(jobs.iter());
        let Completed::Code(mut code) = host.complete(draft, &of_batch).await? else {
            bail!("it cannot be checked out")
        };
        let changed = changed_paths(engine, &of_batch, &Basis::Ready(code.clone())).await?;

        // The readings come last, so that the leave to run each head is fresh.
        let began = host.now();
        let mut admissions = Vec::new();
        for member in members {
            let Some(it) = self.read(member.number).await?.filter(|it| member.is(&it.entry)) else {
                return Ok(Ending::Again);
            };
            code.sources.changes.push(Change::of(&it.pull, &code.sources.base.url));
            admissions.push(it.admission);
        }
        if !policy::is_fresh(Some(began), host.now()) {
            return Ok(Ending::Again);
        }
        let subject = Subject::Batch(members.iter().map(|member| member.number).collect());
        let plan = Plan {
            trigger: Trigger::MergeQueue,
            admission: policy::admission_of(&admissions),
            head: commit.clone(),
            ..engine.target_plan(subject, self.branch, &tip, Basis::Ready(code))
        };
        let round = RoundToOpen { plan, jobs: &jobs, changed };
        self.finish(Some(round), |record| record.batching.note_testing(batch.clone(), length))
    }

    async fn check_tip(&self, batch: &Batch) -> Result<Ending> {
        let engine = self.engine;
        let (tip, jobs) = self.tip_and_jobs().await?;
        if batch.vouches_for(&engine.host.tree(&tip).await?) {
            return self.finish(None, |record| record.batching.note_tip_checked(None));
        }
        let labels = batch.members.first().map_or(&[][..], |member| &member.terms.labels);
        let basis = basis_of(basis_at(engine, self.branch, &tip, labels, &Vec::from_iter(jobs.iter())).await?);
        let plan = engine.target_plan(Subject::Control, self.branch, &tip, basis);
        let round = RoundToOpen { plan, jobs: &jobs, changed: None };
        self.finish(Some(round), |record| record.batching.note_tip_checked(Some(&tip)))
    }
}
