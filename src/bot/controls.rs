//! Gathers the evidence about failures, and starts the control runs that `policy` asks for.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::Core;
use super::prepare::RoundBuilder;
use super::reconcile::Reconcile;
use super::watched::Watched;
use crate::config::Job;
use crate::model::*;
use crate::policy::{self, ControlResult, ControlSpec, Evidence, JobSelection};
use crate::store::{SavedWith, Store};

/// A run on the target speaks for a round that starts up to this much later.
const TRIAL_LIFE: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Probing {
    /// The record has a new probe, whose controls may have passed already.
    Begun,
    AsBefore,
}

fn trials(store: &Store, repo: RepoId, inputs: &Inputs, for_start: Timestamp) -> Result<Vec<ControlResult>> {
    let found = store.trials(repo, inputs, for_start.checked_sub(TRIAL_LIFE)?)?;
    Ok(found.into_iter().map(|(round, job)| ControlResult { round, job }).collect())
}

pub(super) fn is_mended(store: &Store, repo: RepoId, probe: Option<&Probe>) -> Result<bool> {
    let Some(probe) = probe else { return Ok(false) };
    probe
        .controls
        .iter()
        .try_fold(true, |all, inputs| Ok(all && policy::is_mended(&trials(store, repo, inputs, probe.at)?)))
}

/// Blames the rounds of one subject, and keeps track of the controls that it waits for.
pub(super) struct Inquest<'a> {
    core: &'a Core,
    watched: &'a Watched,
    subject: Subject,
    awaited: BTreeSet<RoundId>,
    setback: Option<anyhow::Error>,
}

/// The diagnoses of a pull request's gating, command and post-merge rounds.
pub(super) async fn explain_pull(
    reconcile: &mut Reconcile<'_>,
    rounds: [Option<&Round>; 3],
) -> Result<([Diagnosis; 3], Probing)> {
    let mut inquest = Inquest::new(reconcile.core, reconcile.watched, Subject::Pull(reconcile.row.number));
    let Snapshot { pull, tip, .. } = reconcile.snapshot()?.clone();
    let (mut diagnoses, mut probing) = (<[Diagnosis; 3]>::default(), Probing::AsBefore);
    for (diagnosis, round) in diagnoses.iter_mut().zip(rounds) {
        let Some(round) = round else { continue };
        let is_worth_controls = round.plan.purpose() == Purpose::Merged || pull.state == PullState::Open;
        *diagnosis =
            if is_worth_controls { inquest.explain(round).await? } else { reconcile.core.store.diagnosis(round.id)? };
    }
    let is_red = reconcile.row.standing.as_ref().is_some_and(|standing| standing.verdict == Verdict::Failed);
    let blocked = policy::blocked_jobs(&diagnoses[0]);
    if let (Some(round), Some(tip), true) =
        (rounds[0], tip, is_red && pull.state == PullState::Open && !blocked.is_empty())
    {
        let probe = &mut reconcile.row.record.probe;
        if tip != round.plan.tip && probe.as_ref().is_none_or(|probe| (probe.round, &probe.tip) != (round.id, &tip)) {
            match inquest.probe(&pull, round, tip, &blocked).await {
                Ok(begun) => (*probe, probing) = (Some(begun), Probing::Begun),
                Err(error) => inquest.note_setback(error),
            }
        }
        for (inputs, at) in probe.iter().flat_map(|probe| probe.controls.iter().map(|inputs| (inputs, probe.at))) {
            inquest.await_trial(&trials(&inquest.core.store, inquest.watched.id(), inputs, at)?);
        }
    }
    let setback = inquest.close()?;
    reconcile.setback = reconcile.setback.take().or(setback);
    Ok((diagnoses, probing))
}

impl<'a> Inquest<'a> {
    pub fn new(core: &'a Core, watched: &'a Watched, subject: Subject) -> Self {
        Self { core, watched, subject, awaited: BTreeSet::new(), setback: None }
    }

    pub async fn explain(&mut self, round: &Round) -> Result<Diagnosis> {
        // Not before the verdict, so that the job which speaks for a cause does not depend on which ended first.
        let is_settled = !matches!(policy::of_jobs(round), Verdict::Running | Verdict::Cancelled(_));
        let may_start = is_settled && round.plan.purpose() != Purpose::Command && !policy::suspects(round).is_empty();
        let _turn = if may_start { Some(self.watched.controls.lock().await) } else { None };
        let evidence = self.evidence(round)?;
        let (diagnosis, wanted) = policy::diagnose(round, &evidence);
        for experiment in wanted.iter().filter(|_| may_start) {
            let trials = evidence.get(&experiment.job).and_then(|evidence| evidence.trials.get(&experiment.inputs));
            if !self.await_trial(trials.map_or(&[], Vec::as_slice))
                && self.setback.is_none()
                && let Err(error) = self.start_control(round, experiment).await
            {
                self.note_setback(error);
            }
        }
        self.core.store.save_diagnosis(round.id, &diagnosis)?;
        Ok(diagnosis)
    }

    fn note_setback(&mut self, error: anyhow::Error) {
        self.setback = Some(error.context("cannot start a control"));
    }

    /// Whether one of the trials will do. If it has not ended, the subject waits for it.
    fn await_trial(&mut self, trials: &[ControlResult]) -> bool {
        let trial = policy::usable_result(trials);
        self.awaited.extend(trial.filter(|trial| !policy::is_final(&trial.job)).map(|trial| trial.round));
        trial.is_some()
    }

    fn evidence(&self, round: &Round) -> Result<HashMap<JobName, Evidence>> {
        let (store, repo, mut all) = (&self.core.store, self.watched.id(), HashMap::new());
        for job in policy::suspects(round) {
            let (Some(code), Some(failure)) = (round.plan.code(), job.latest()) else { continue };
            let name = &job.card.name;
            let last_pass = store.last_pass(repo, name, &round.plan.target, failure.id)?;
            let mut evidence = Evidence {
                history: store.runs(repo, name, round.plan.subject.pull())?,
                last_pass: last_pass.and_then(|(attempt, plan)| Some((attempt, plan.code()?.dependencies.clone()))),
                trials: Default::default(),
            };
            let (plain, rolled_back) = evidence.experiments(&job.card, code);
            for ControlSpec { inputs, .. } in [plain].into_iter().chain(rolled_back) {
                let mut found = trials(store, repo, &inputs, round.started_at)?;
                found.retain(|trial| policy::still_speaks(trial, failure));
                evidence.trials.insert(inputs, found);
            }
            all.insert(name.clone(), evidence);
        }
        Ok(all)
    }

    async fn start_control(&mut self, round: &Round, experiment: &ControlSpec) -> Result<()> {
        let Some(code) = round.plan.code() else { return Ok(()) };
        let (mut all, mut open) = (Vec::<Job>::new(), vec![&experiment.job]);
        while let Some(job) = open.pop().and_then(|name| round.job(name)) {
            if !all.iter().any(|known| known.name == job.card.name) {
                all.push(self.core.store.definition(&job.card.definition)?);
                open.extend(&job.card.needs);
            }
        }
        let jobs = with_suppliers(&all, &experiment.job);
        let (builder, Base { commit, tree, .. }) =
            (RoundBuilder::new(self.core, self.watched).await?, code.base.clone());
        let pin = builder.pin(&round.plan.target, &commit);
        for Pin { url, sha, .. } in experiment.dependencies.iter().map(|dependency| &dependency.pin).chain([&pin]) {
            builder.fetch_commit(url, sha).await?;
        }
        let submodules = builder.submodules(&jobs, &commit, &commit).await?;
        let sources = Sources {
            submodules,
            labels: code.sources.labels.clone(),
            ..Sources::of_commit(code.sources.alias.clone(), pin, tree)
        };
        let control = Code {
            sources,
            dependencies: experiment.dependencies.clone(),
            base: code.base.clone(),
            newly_disabled: Vec::new(),
        };
        self.open_unless_there(&builder, &round.plan.target, control, &jobs, None).map(drop)
    }

    /// Opens a control round, unless `job` has a trial already. Returns that job's inputs.
    fn open_unless_there(
        &mut self,
        builder: &RoundBuilder,
        branch: &Branch,
        code: Code,
        jobs: &[Job],
        job: Option<&JobName>,
    ) -> Result<Option<Inputs>> {
        let (commit, now) = (code.sources.commit.clone(), self.core.clock.now());
        let plan = builder.target_plan(Subject::Control, branch, &commit, Basis::Ready(Box::new(code)));
        let entries = JobSelection::plain(&plan, now).select(&Vec::from_iter(jobs));
        let inputs = entries.iter().find(|entry| Some(&entry.card.name) == job).map(|entry| entry.card.inputs.clone());
        if let Some(inputs) = &inputs
            && self.await_trial(&trials(&self.core.store, self.watched.id(), inputs, now)?)
        {
            return Ok(Some(inputs.clone()));
        }
        let round = self.core.runner.open_round(&plan, &entries, SavedWith::None)?;
        tracing::info!(%round, commit = commit.short(), "starting a control");
        self.awaited.insert(round);
        Ok(inputs)
    }

    /// Asks whether the jobs that blocked `round` pass on the target as it is now.
    async fn probe(&mut self, pull: &Pull, round: &Round, tip: Sha, blocked: &[&JobName]) -> Result<Probe> {
        let _turn = self.watched.controls.lock().await;
        let builder = RoundBuilder::new(self.core, self.watched).await?;
        builder.fetch_commit(self.watched.url(), &tip).await?;
        // If the job file is broken or the jobs are gone, nothing stands in the way of a round that says so.
        let all = builder.jobs(&tip).await?.unwrap_or_default();
        let mut controls = Vec::new();
        for &name in blocked.iter().filter(|name| all.iter().any(|job| job.name == ***name)) {
            let jobs = with_suppliers(&all, name);
            let (mut code, _) =
                builder.finish(builder.target_draft(Some(pull), &pull.target, &tip, &tip).await?, &jobs).await?;
            code.sources.merged_pull = None;
            controls.extend(self.open_unless_there(&builder, &pull.target, code, &jobs, Some(name))?);
        }
        Ok(Probe { round: round.id, tip, at: self.core.clock.now(), controls })
    }

    /// Registers what the subject waits for, and cancels the controls that nobody does any more.
    /// Gives why a control could not be started, if so. The verdict does not wait for it.
    pub fn close(self) -> Result<Option<anyhow::Error>> {
        let (store, repo, awaited) = (&self.core.store, self.watched.id(), Vec::from_iter(self.awaited));
        for unwanted in store.set_interests(repo, &self.subject, &awaited)? {
            self.core.runner.cancel(unwanted, &CancelReason::Unwanted)?;
        }
        // One that ended before the interest was stored has woken nobody.
        for id in awaited {
            if store.round(id)?.is_some_and(|round| !round.is_live()) {
                self.core.wake(repo, self.subject.clone(), super::Freshness::Stored);
            }
        }
        Ok(self.setback)
    }
}

/// A job and those whose artifacts it needs. A need that only gates it says nothing about the fault.
fn with_suppliers(all: &[Job], name: &JobName) -> Vec<Job> {
    policy::with_needs(all, |job| job.name == *name, |need| !need.artifacts.is_empty()).into_iter().cloned().collect()
}
