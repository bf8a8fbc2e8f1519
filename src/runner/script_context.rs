//! What a job's script is told of its round, and the commands with which people repeat a failure.

use anyhow::{Context, Result};

use crate::config::{ExecutorKind, Job, Settings};
use crate::model::{Attempt, AttemptTag, Code, DependencyPin, JobName, Plan, RoundId};
use crate::policy;
use crate::script::{self, Failure, Part};
use crate::store::Store;

pub(super) fn dependencies(code: &Code, job: &Job) -> Vec<DependencyPin> {
    let is_used = |pin: &&DependencyPin| job.dependencies.iter().any(|dependency| dependency.alias == pin.alias);
    code.dependencies.iter().filter(is_used).cloned().collect()
}

/// Absent for a round that runs nothing.
pub(super) fn with_context<T>(
    plan: &Plan,
    job: &Job,
    tag: &AttemptTag,
    make: impl FnOnce(&script::Context) -> T,
) -> Option<T> {
    Some(make(&context(plan, job, &dependencies(plan.code()?, job), tag)?))
}

fn context<'a>(
    plan: &'a Plan,
    job: &'a Job,
    dependencies: &'a [DependencyPin],
    tag: &'a AttemptTag,
) -> Option<script::Context<'a>> {
    let cases = plan.commanded_cases().unwrap_or_default();
    Some(script::Context {
        job,
        sources: &plan.code()?.sources,
        dependencies,
        purpose: plan.purpose(),
        tag,
        cases,
        members: plan.subject.members(),
    })
}

/// The jobs whose artifacts reach this one, also through one another.
pub fn suppliers(store: &Store, round: RoundId, job: &JobName) -> Result<Vec<Job>> {
    let round = store.round(round)?.context("its round is gone")?;
    let cards = policy::with_supplier_cards(&round, job).into_iter().filter(|card| card.name != *job);
    cards.map(|card| store.definition(&card.definition)).collect()
}

/// Goes from an empty folder to the attempt's failure. Absent for a Jenkins job, whose steps are its own.
pub fn reproducer(settings: &Settings, plan: &Plan, job: &Job, suppliers: &[Job], attempt: &Attempt) -> Option<String> {
    let code = plan.code().filter(|_| job.jenkins.is_none())?;
    let jobs = Vec::from_iter([job].into_iter().chain(suppliers).map(|job| (job, dependencies(code, job))));
    let parts = jobs.iter().map(|(job, dependencies)| {
        Some(Part { context: context(plan, job, dependencies, &attempt.tag)?, executor: executor(settings, job) })
    });
    let parts = parts.collect::<Option<Vec<_>>>()?;
    let (failed, suppliers) = parts.split_first()?;
    Some(script::reproducer(failed, &Failure::of(&attempt.report), suppliers))
}

/// Repeats the attempt's failure in the `workspace` that it left.
pub(super) fn in_place(settings: &Settings, job: &Job, attempt: &Attempt, workspace: &str) -> String {
    script::rebuild_in_place(job, executor(settings, job), workspace, &Failure::of(&attempt.report))
}

fn executor<'a>(settings: &'a Settings, job: &Job) -> Option<&'a ExecutorKind> {
    settings.executors.get(&job.executor).map(|executor| &executor.kind)
}
