//! What a job's script is told of its round.

use crate::config::{Job, Settings};
use crate::model::{Attempt, AttemptTag, Code, DependencyPin, Plan, Sources};
use crate::script;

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
    let code = plan.code()?;
    let submodules = if job.submodules { code.sources.submodules.clone() } else { Vec::new() };
    Some(make(&script::Context {
        job,
        sources: &Sources { submodules, ..code.sources.clone() },
        dependencies: &dependencies(code, job),
        purpose: plan.purpose(),
        tag,
        cases: plan.commanded_cases().unwrap_or_default(),
    }))
}

/// Runs the attempt's steps up to the one that failed. Absent for a Jenkins job, whose steps are its own.
pub fn reproducer(settings: &Settings, plan: &Plan, job: &Job, attempt: &Attempt) -> Option<String> {
    let step = attempt.report.failed_step.as_ref().map(|step| step.name.as_str());
    let host = settings.executors.get(&job.executor).and_then(|executor| executor.host());
    with_context(plan, job, &attempt.tag, |context| script::reproducer(context, step, host))
        .filter(|_| job.jenkins.is_none())
}
