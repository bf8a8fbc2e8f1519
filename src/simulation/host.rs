//! The simulated world as the engine sees it. Whatever the engine does through it, the oracle is told of.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::code::Commit;
use super::history::{Flavour, Hindrance, Mishap, Tag, Target, Version};
use super::sabotage::Sabotage;
use super::state::State;
use super::{sharing, site};
use crate::config::{Job, Repository};
use crate::engine::{
    Completed, Display, Draft, Forge, Git, Machines, Merged, PullReport, PullRow, SavedWith, Task, Wake, Waker,
};
use crate::model::{
    Attempt, Base, Branch, ButtonPress, CancelReason, Change, Code, DependencyPin, Gates, Pin, Plan, Pull, PullNumber,
    PullState, RoundId, Sha, Snapshot, Sources, StatusState, Timestamp, TreePart, UpstreamPull, later,
};
use crate::policy::{Breakage, Explained, JobFile, LabelChange, MergeAttempt, PlannedJob};

pub struct SimulatedHost {
    pub state: Arc<Mutex<State>>,
    pub rules: Arc<Repository>,
}

fn index(number: PullNumber) -> usize {
    number.0 as usize
}

fn pin(commit: Commit) -> Pin {
    Pin { url: String::new(), branch: "".into(), sha: commit.sha() }
}

fn library(commit: Commit) -> Vec<DependencyPin> {
    vec![DependencyPin { alias: "LIBRARY".into(), pin: pin(commit) }]
}

impl SimulatedHost {
    fn parts(&self, jobs: &[&Job], commits: &[&Sha]) -> Vec<TreePart> {
        let State { world, sabotage, .. } = &*self.state.lock();
        let trees = Vec::from_iter(commits.iter().map(|commit| world.objects.tree(Commit::of(commit))));
        sharing::parts(jobs, &trees, *sabotage)
    }

    async fn wait_out(&self, hindrance: Hindrance) {
        let is_there = || self.state.lock().world.has(hindrance);
        std::future::poll_fn(|_| if is_there() { Poll::Pending } else { Poll::Ready(()) }).await;
    }
}

impl Waker for SimulatedHost {
    fn now(&self) -> Timestamp {
        self.state.lock().world.now
    }

    fn wake(&self, wake: Wake) {
        let mut state = self.state.lock();
        let is_from_a_pull = matches!((&state.task, &wake.task), (Some(Task::Pull(_)), Task::Branch(_)));
        if !(is_from_a_pull && state.sabotage == Some(Sabotage::LoseBranchWakes)) {
            state.wakes.push(wake);
        }
    }
}

#[async_trait]
impl Forge for SimulatedHost {
    fn has_spare_quota(&self) -> bool {
        true
    }

    async fn upstream_pull(&self, _: &str) -> Result<Option<UpstreamPull>> {
        Ok(Some(self.state.lock().world.upstream_pull()))
    }

    async fn observe(&self, row: &PullRow, _: &[ButtonPress]) -> Result<Option<Snapshot>> {
        let number = row.number;
        let State { world, oracle, task, sabotage, ledger, .. } = &mut *self.state.lock();
        ensure!(!world.has(Hindrance::ReadingFails(index(number))), "GitHub answers with an error");
        let mut snapshot = world.snapshot(index(number));
        // The reading before a merge is not stored, so it is no reading that the bot must remember.
        if matches!(task, Some(Task::Pull(_))) {
            oracle.bot_reads(world, index(number));
        }
        if let Some(sabotage) = sabotage {
            let rounds = ledger.rounds_of_pull(number, &snapshot.pull.head)?;
            sabotage.tamper_with_snapshot(&mut snapshot, rounds.last().map(|round| &round.plan));
        }
        Ok(Some(snapshot))
    }

    async fn branch_tip(&self, branch: &Branch) -> Result<Option<Sha>> {
        Ok(Some(self.state.lock().world.shown_tip(Target::of(branch)).sha()))
    }

    async fn recently_closed(&self) -> Result<Vec<Arc<Pull>>> {
        Ok(self.state.lock().world.merged_pulls())
    }

    async fn merge_pull(&self, number: PullNumber, head: &Sha, tip: &Sha) -> Result<MergeAttempt> {
        let pull = index(number);
        let mishap = {
            let State { world, oracle, coverage, .. } = &mut *self.state.lock();
            oracle.bot_merges(world, pull, head);
            if world.has(Hindrance::OtherCheck(pull)) {
                return Ok(MergeAttempt::Refused("Required status check \"other\" is in progress.".into()));
            }
            let mishap = world.mishap.take();
            let target = world.pulls[pull].target;
            match mishap {
                Some(Mishap::Refused) => return Ok(MergeAttempt::Refused("Merge commits are not allowed.".into())),
                Some(Mishap::TargetMoves) => world.move_target(target, Flavour::Plain),
                _ => {}
            }
            let replaced = world.tip(pull);
            world.merge(pull);
            oracle.bot_has_merged(pull, mishap != Some(Mishap::TargetMoves));
            coverage.note("an automatic merge");
            if mishap == Some(Mishap::TipLags) {
                world.lagging_tip = Some((target, replaced, later(world.now, Duration::from_secs(5))));
            }
            mishap
        };
        if mishap == Some(Mishap::Hangs) {
            // A request has a deadline.
            let deadline = later(self.now(), Duration::from_secs(60));
            std::future::poll_fn(|_| if self.now() < deadline { Poll::Pending } else { Poll::Ready(()) }).await;
        }
        if matches!(mishap, Some(Mishap::AnswerLost | Mishap::Hangs)) {
            bail!("the connection was lost");
        }
        Ok(MergeAttempt::Merged(tip.clone()))
    }
}

#[async_trait]
impl Git for SimulatedHost {
    async fn fetch_pull(&self, pull: &Pull) -> Result<Option<Sha>> {
        self.wait_out(Hindrance::FetchHangs(index(pull.number))).await;
        ensure!(!self.state.lock().world.has(Hindrance::FetchFails(index(pull.number))), "cannot fetch");
        self.fetch_branch(&pull.target).await
    }

    async fn fetch_branch(&self, branch: &Branch) -> Result<Option<Sha>> {
        Ok(Some(self.state.lock().world.tips[Target::of(branch) as usize].sha()))
    }

    async fn fetch_commit(&self, _: &Branch, _: &Sha) -> Result<()> {
        Ok(())
    }

    async fn merge(&self, tip: &Sha, head: &Sha) -> Result<Merged> {
        let objects = &mut self.state.lock().world.objects;
        if objects.clash(Commit::of(tip), Commit::of(head)) {
            return Ok(Merged::Conflict(vec!["src".into()]));
        }
        let commit = objects.merge(Commit::of(tip), Commit::of(head));
        Ok(Merged::Clean { commit: commit.sha(), tree: objects.tree(commit).sha() })
    }

    async fn tree(&self, commit: &Sha) -> Result<Sha> {
        Ok(self.state.lock().world.objects.tree(Commit::of(commit)).sha())
    }

    async fn job_file(&self, commit: &Sha, _: &str) -> Result<JobFile> {
        let State { setup, world, sabotage, .. } = &*self.state.lock();
        let version = world.objects.content(Commit::of(commit)).jobs;
        let mut file = site::job_file(setup, version, *sabotage);
        if *sabotage == Some(Sabotage::HideNewJobs) && version != Version::Unreadable {
            file.digest = Some(String::new());
        }
        Ok(file)
    }

    async fn changed_paths(&self, code: &Code) -> Result<Vec<String>> {
        let objects = &self.state.lock().world.objects;
        let commit = Commit::of(&code.sources.commit);
        let changes = objects.heads_merged(Commit::of(&code.base.commit), commit).into_iter().chain([commit]);
        Ok(changes
            .map(|it| if objects.content(it).flavour == Flavour::Docs { "README" } else { "src" }.into())
            .collect())
    }

    async fn complete(&self, draft: Draft<'_>, jobs: &[&Job]) -> Result<Completed> {
        let proposed = draft.pull.filter(|pull| pull.state == PullState::Open);
        let has_library = jobs.iter().any(|job| !job.dependencies.is_empty());
        if proposed.is_none() && has_library {
            self.wait_out(Hindrance::LibraryHangs).await;
        }
        let parts = self.parts(jobs, &[draft.commit, draft.base]);
        let world = &self.state.lock().world;
        if proposed.is_some_and(|pull| world.objects.content(Commit::of(&pull.head)).flavour == Flavour::Unusable) {
            return Ok(Completed::Unusable("A name is too long.".into()));
        }
        let pins = |commit| if has_library { library(commit) } else { Vec::new() };
        let change = |pull: &Pull| Change { pull: Some(pull.number), head: pin(Commit::of(&pull.head)) };
        let sources = Sources {
            changes: proposed.map(change).into_iter().collect(),
            commit: draft.commit.clone(),
            labels: draft.labels,
            parts,
            ..Sources::of_commit("".into(), pin(Commit::of(draft.tip)), draft.tree.clone())
        };
        let tree = world.objects.tree(Commit::of(draft.base)).sha();
        let base = Base { commit: draft.base.clone(), tree, dependencies: pins(world.library) };
        let dependencies = pins(draft.upstream.first().map_or(world.library, |it| Commit::of(&it.pull.head)));
        Ok(Completed::Code(Box::new(Code { sources, dependencies, base, newly_disabled: Vec::new() })))
    }

    async fn control_code(&self, failed: &Code, dependencies: &[DependencyPin], jobs: &[&Job]) -> Result<Code> {
        if !dependencies.is_empty() {
            self.wait_out(Hindrance::LibraryHangs).await;
        }
        let Base { commit, tree, .. } = &failed.base;
        let plain = Sources::of_commit("".into(), pin(Commit::of(commit)), tree.clone());
        let sources = Sources { labels: failed.sources.labels.clone(), parts: self.parts(jobs, &[commit]), ..plain };
        Ok(Code { sources, dependencies: dependencies.to_vec(), base: failed.base.clone(), newly_disabled: Vec::new() })
    }

    async fn tip_before(&self, _: &Sha, commit: &Sha, _: &Sha) -> Result<Sha> {
        Ok(self.state.lock().world.objects.parent(Commit::of(commit)).unwrap().sha())
    }

    fn public_message(&self, error: &anyhow::Error) -> String {
        error.to_string()
    }
}

#[async_trait]
impl Machines for SimulatedHost {
    fn open_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith) -> Result<RoundId> {
        let State { world, oracle, coverage, storage, ledger, machines, sabotage, .. } = &mut *self.state.lock();
        let mut jobs = jobs.to_vec();
        sabotage.inspect(|sabotage| sabotage.tamper_with_jobs(plan, &mut jobs));
        let id = storage.create_round(plan, &jobs, with, world.now);
        let round = ledger.round(id)?.unwrap();
        let definitions = Vec::from_iter(jobs.iter().map(|planned| planned.job));
        oracle.round_opens(world, &round, &definitions, machines.lost_up_to);
        coverage.note_round(&round);
        machines.rounds.insert(id, round);
        machines.touched.insert(id);
        Ok(id)
    }

    fn cancel(&self, id: RoundId, reason: &CancelReason) -> Result<()> {
        let State { oracle, coverage, storage, machines, .. } = &mut *self.state.lock();
        storage.cancel_round(id, reason);
        oracle.round_is_cancelled(id);
        coverage.note_cancel(reason);
        if let Some(round) = machines.rounds.get_mut(&id) {
            round.cancelled.get_or_insert_with(|| reason.clone());
            machines.touched.insert(id);
        }
        Ok(())
    }

    /// The simulated settings never change whom they trust, so no round is held.
    fn release(&self, _: RoundId) {}

    async fn has_artifacts(&self, pass: &Attempt) -> bool {
        let state = self.state.lock();
        pass.id.0 > state.machines.lost_up_to || state.sabotage == Some(Sabotage::TrustLostArtifacts)
    }

    /// No simulated job has an image.
    async fn pin_images(&self, _jobs: &mut [Job]) {}
}

#[async_trait]
impl Display for SimulatedHost {
    async fn verify(&self, _: &Pull) {}

    /// The engine calls this after it has stored each decision, so this is where the oracle judges that.
    fn withdraw(&self, pull: &Pull) -> Result<()> {
        let State { world, oracle, coverage, ledger, outbox, .. } = &mut *self.state.lock();
        let row = ledger.pull(pull.number)?.unwrap();
        oracle.bot_decides(world, index(pull.number), row.standing.as_ref(), &row.record);
        coverage.note_decision(&row);
        let head = Commit::of(&pull.head);
        if world.statuses.get(&head).is_some_and(|shown| shown.iter().any(|(_, it)| *it == Some(StatusState::Success)))
        {
            outbox.heads.insert(head);
        }
        Ok(())
    }

    async fn shows_green(&self, head: &Sha) -> Result<bool> {
        let mut state = self.state.lock();
        let head = Commit::of(head);
        if state.outbox.heads.contains(&head) {
            state.write_statuses(&self.rules, head);
        }
        Ok(state.world.statuses.get(&head) == Some(&Gates::from_fn(|_| Some(StatusState::Success))))
    }

    async fn show_pull(&self, report: PullReport<'_>) -> Result<()> {
        let State { oracle, coverage, outbox, .. } = &mut *self.state.lock();
        let pull = &report.snapshot.pull;
        oracle.bot_reports(index(pull.number), &report);
        report.shown.iter().for_each(|explained| coverage.note_blame(&explained.diagnosis));
        outbox.heads.insert(Commit::of(&pull.head));
        outbox.unlabellings.retain(|_, (its, _)| *its != index(pull.number));
        for change in report.labels {
            let LabelChange::Remove { label, key } = change else { continue };
            let tag = [Tag::Inspected, Tag::Retest].into_iter().find(|tag| tag.label() == label);
            outbox.unlabellings.extend(tag.map(|tag| (key, (index(pull.number), tag))));
        }
        outbox.finished.remove(&pull.number);
        if pull.state != PullState::Open && report.rounds.iter().all(|round| round.ended_at.is_some()) {
            outbox.finished.insert(pull.number);
        }
        Ok(())
    }

    fn show_branch(&self, branch: &Branch, rounds: &[Explained], is_red: bool, breakages: &[Breakage]) -> Result<()> {
        let State { world, oracle, coverage, .. } = &mut *self.state.lock();
        oracle.bot_reports_breakages(world, breakages);
        breakages.iter().filter_map(Breakage::trace).for_each(|trace| coverage.note_trace(&trace));
        if Target::of(branch) == Target::Develop {
            oracle.bot_reports_schedule(world.now, rounds, is_red);
        }
        if is_red {
            coverage.note("a red schedule");
        }
        Ok(())
    }
}
