//! The errand of one breakage: it follows the branch's tip, and starts each run of the search for the culprit.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::context::Engine;
use super::errands::basis_at;
use super::host::Completed;
use super::ledger::SavedWith;
use super::locked_branch::LockedBranch;
use super::search_steps::steps_of;
use super::task::{Freshness, Task};
use crate::config::Job;
use crate::model::{
    Admission, AttemptId, Basis, Branch, Code, JobName, Plan, Purpose, Rerun, Round, RoundId, RoundJob, SearchOutcome,
    Subject, Trigger,
};
use crate::policy::{
    self, BranchTip, Breakage, BreakageId, Complaint, JobCost, Progress, Pursuit, Search, SearchMove, Sides,
};

struct Errand<'a> {
    engine: &'a Engine,
    branch: &'a Branch,
    breakage: &'a Breakage,
    complaint: &'a Complaint,
    /// The complaint's round, and its code.
    failed: &'a Round,
    code: &'a Code,
    /// As it is being changed.
    pursuit: Pursuit,
}

/// Takes the search as far as it can go without waiting for a run. Each step is stored before the next is taken.
pub(super) async fn pursue(engine: &Engine, branch: &Branch, id: &BreakageId) -> Result<()> {
    let record = engine.ledger.branch(branch)?;
    let Some(breakage) = record.health.breakages().iter().find(|it| it.id() == *id) else { return Ok(()) };
    let complaint = breakage.complaint();
    let failed = &engine.ledger.round(complaint.round)?.context("the round that failed is gone")?;
    let code = failed.plan.code().context("the round that failed has no code")?;
    let mut errand = Errand { engine, branch, breakage, complaint, failed, code, pursuit: breakage.pursuit().clone() };
    errand.follow_tip().await?;
    if errand.pursuit != *breakage.pursuit() {
        // The branch may be mended there, which it must find out before a search begins.
        return errand.save();
    }
    loop {
        let before = errand.pursuit.clone();
        match before.progress() {
            Progress::Unlisted => errand.list().await?,
            Progress::Searching(search) => errand.advance(search.clone()).await?,
            Progress::Over(_) => {}
        }
        if errand.pursuit == before {
            return Ok(());
        }
        errand.save()?;
    }
}

impl Errand<'_> {
    fn save(&self) -> Result<()> {
        self.save_in(LockedBranch::read(self.engine, self.branch)?)
    }

    fn save_in(&self, mut locked: LockedBranch) -> Result<()> {
        policy::note_pursuit(&mut locked.record, &self.breakage.id(), &self.pursuit);
        locked.save()?;
        self.engine.wake(Task::Branch(self.branch.clone()), Freshness::Stored);
        Ok(())
    }

    async fn follow_tip(&mut self) -> Result<()> {
        let host = &self.engine.host;
        let Some(commit) = host.fetch_branch(self.branch).await? else {
            self.pursuit.give_up();
            return Ok(());
        };
        if !self.pursuit.has_seen(&commit) {
            let has_anchor = self.complaint.is_of_dependency()
                || host.first_parents(None, self.pursuit.anchor(), &commit).await?.len() == 1;
            self.pursuit.note_tip(BranchTip { tree: host.tree(&commit).await?, commit }, has_anchor);
        }
        Ok(())
    }

    /// Chooses the job, and lists the steps between its last pass and the failure.
    async fn list(&mut self) -> Result<()> {
        let Self { engine, branch, complaint, failed, code, .. } = *self;
        if !self.breakage.is_worth_a_search() {
            self.pursuit.give_up();
            return Ok(());
        }
        let costs = self.costs()?;
        let job = policy::cheapest_job(complaint, failed, self.pursuit.jobs(), &costs).clone();
        let card = &failed.job(&job).context("the round that failed has no such job")?.card;
        let runs = engine.ledger.past_runs(&job, branch, AttemptId(0))?;
        let steps = steps_of(engine, complaint, failed, self.pursuit.commit(), &runs).await?;
        match Search::new(complaint, (card, code), steps, &runs, engine.host.now()) {
            None => self.pursuit.give_up(),
            Some(search) if engine.rules().bisect && policy::may_bisect(complaint, failed, &job, &costs) => {
                self.pursuit.go_on(search)
            }
            Some(search) => self.pursuit.end(complaint, &search, SearchOutcome::NotSearched),
        }
        Ok(())
    }

    /// Of the jobs that may do the search, and of their suppliers.
    fn costs(&self) -> Result<BTreeMap<JobName, JobCost>> {
        let ledger = &self.engine.ledger;
        let mut costs = BTreeMap::new();
        for card in self.pursuit.jobs().iter().flat_map(|job| policy::with_supplier_cards(self.failed, job)) {
            let pass = ledger.last_pass(&card.name, self.branch, self.complaint.failure)?;
            let time = pass.and_then(|(pass, _)| pass.run_time());
            let has_secrets = !ledger.definition(&card.definition)?.secrets.is_empty();
            costs.insert(card.name.clone(), JobCost { time, has_secrets });
        }
        Ok(costs)
    }

    async fn advance(&mut self, mut search: Search) -> Result<()> {
        let complaint = self.complaint;
        if let Some(outcome) = search.overdue(self.engine.host.now()) {
            self.pursuit.end(complaint, &search, outcome);
            return Ok(());
        }
        if let Some(awaited) = search.awaited_round() {
            let (round, job) = self.run_in(awaited, &search)?;
            match (policy::is_final(&job), round.cancelled) {
                (false, None) => return Ok(()),
                (_, cancelled) => search.note_result(complaint, Some(&job).filter(|_| cancelled.is_none())),
            }
        }
        let mut next = search.next_move();
        loop {
            next = match next {
                SearchMove::Compare(step, rounds) => self.compare(&search, step, rounds)?,
                SearchMove::Try(step, after) => return self.try_step(search, step, after).await,
                SearchMove::Sample(rerun) => return self.sample(search, rerun),
                SearchMove::End(outcome) => {
                    self.pursuit.end(complaint, &search, outcome);
                    return Ok(());
                }
            };
        }
    }

    /// A round with its run of the search's job.
    fn run_in(&self, round: RoundId, search: &Search) -> Result<(Round, RoundJob)> {
        let round = self.engine.ledger.round(round)?.context("a round of the search is gone")?;
        let job = round.job(search.job()).context("a round of the search lacks its job")?.clone();
        Ok((round, job))
    }

    fn compare(&self, search: &Search, step: usize, [parent, culprit]: [RoundId; 2]) -> Result<SearchMove> {
        let (round, parent) = self.run_in(parent, search)?;
        let parent_cases = parent.latest().map(|pass| self.engine.ledger.cases_of(pass.id)).transpose()?;
        let samples = search.sample_round().map(|round| self.run_in(round, search)).transpose()?;
        let sides = Sides {
            parent: &parent,
            parent_cases: &parent_cases.unwrap_or_default(),
            is_parent_kept: round.plan.purpose() == Purpose::Control,
            culprit: &self.run_in(culprit, search)?.1,
            samples: samples.as_ref().map(|(_, job)| job),
        };
        Ok(search.conclude(self.complaint, step, &sides))
    }

    /// Has the search wait for a run at this step: one that there is already, or else a new one.
    async fn try_step(&mut self, mut search: Search, step: usize, after: Option<AttemptId>) -> Result<()> {
        let Self { engine, branch, complaint, failed, .. } = *self;
        let name = search.job().clone();
        let cards = policy::with_supplier_cards(failed, &name);
        let jobs = cards.iter().map(|card| engine.ledger.definition(&card.definition)).collect::<Result<Vec<_>>>()?;
        let code = self.code_at(&search, step, &jobs).await?;
        let planned = policy::plan_control(&cards, &jobs, &code);
        let own = planned.iter().find(|it| it.card.name == name).context("a control lacks its job")?;
        let plan = self.plan(code, Trigger::Search);
        let locked = LockedBranch::read(engine, branch)?;
        let known =
            engine.ledger.control_results(branch, &own.card.inputs, policy::earliest_control(failed.started_at))?;
        let round = match Search::result_among(complaint, after, &known) {
            Some(result) => result.round,
            None => engine.host.open_round(&plan, &planned, SavedWith::None)?,
        };
        search.await_trial(step, round);
        self.pursuit.go_on(search);
        // The branch cancels a control that nobody waits for.
        self.save_in(locked)
    }

    async fn code_at(&self, search: &Search, step: usize, jobs: &[Job]) -> Result<Code> {
        let Self { engine, branch, code, .. } = *self;
        let mut code = code.clone();
        let dependencies = search.dependencies_at(step, &code.base.dependencies);
        if let Some(commit) = search.commit_at(step).filter(|commit| **commit != code.base.commit) {
            engine.host.fetch_commit(branch, commit).await?;
            // What the jobs need is added below, with the dependency commits that are pinned already.
            code = match basis_at(engine, branch, commit, &code.sources.labels, &[]).await? {
                Completed::Code(code) => *code,
                Completed::Unusable(message) => bail!("{message}"),
            };
        }
        code.base.dependencies.clone_from(&dependencies);
        engine.host.control_code(&code, &dependencies, &Vec::from_iter(jobs)).await
    }

    /// Nobody has inspected a dependency's commits one by one, so they get no secrets and change no cache.
    fn plan(&self, code: Code, trigger: Trigger) -> Plan {
        let commit = code.sources.commit.clone();
        let plan = self.engine.target_plan(Subject::Control, self.branch, &commit, Basis::Ready(Box::new(code)));
        let admission =
            if self.complaint.is_of_dependency() { Admission::Inspected(Vec::new()) } else { Admission::Trusted };
        Plan { trigger, admission, ..plan }
    }

    /// Opens the round that runs the failed cases again on the culprit's parent.
    fn sample(&mut self, mut search: Search, rerun: Rerun) -> Result<()> {
        let engine = self.engine;
        let (round, parent) = self.run_in(rerun.workspace.round, &search)?;
        let code = round.plan.code().context("a round of the search has no code")?;
        let job = engine.ledger.definition(&parent.card.definition)?;
        let plan = self.plan(code.clone(), Trigger::Confirmation(Box::new(rerun)));
        let locked = LockedBranch::read(engine, self.branch)?;
        search.await_samples(engine.host.open_round(
            &plan,
            &[policy::plan_samples(&job, &parent.card)],
            SavedWith::None,
        )?);
        self.pursuit.go_on(search);
        self.save_in(locked)
    }
}
