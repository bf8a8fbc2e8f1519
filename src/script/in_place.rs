//! Shell for people who go on in the workspace that an attempt left.

use super::allocation::in_allocation;
use super::attempt::{RESUMPTION, SAVED_ENVIRONMENT, environment_after};
use super::contained;
use super::narrowing::Failure;
use super::pieces::Pieces;
use super::quoting::quote;
use crate::config::{ExecutorKind, Job};

const SHELL: Pieces = Pieces(include_str!("reproducer.sh"));

/// Lines that enter a kept workspace, `host:/path` or `/path`, take on the job's environment and repeat the failure.
pub fn rebuild_in_place(job: &Job, executor: Option<&ExecutorKind>, workspace: &str, failure: &Failure) -> String {
    let remote = workspace.rsplit_once(":/").filter(|_| !workspace.starts_with('/'));
    let (log_in, folder) = match remote {
        Some((host, path)) => (SHELL.filled("log_in", &[("HOST", &quote(host))]), format!("/{path}")),
        None => (String::new(), workspace.to_owned()),
    };
    let (saved, command) = match (failure.step_index(job), failure.rerun(job)) {
        (Some(index), Some(rerun)) => (format!("{RESUMPTION}/{}", environment_after(index + 1)), Some(rerun)),
        (index, _) => (SAVED_ENVIRONMENT.to_owned(), index.map(|index| failure.narrowed(&job.steps[index].run))),
    };
    // The command keeps its own lines, for whoever wants to edit it.
    let arguments = command.map(|command| format!("-eo pipefail -c '{}'", command.trim_end().replace('\'', r"'\''")));
    let lines = match (&job.container, &arguments) {
        (Some(_), _) => contained::in_place(&saved, arguments.as_deref().unwrap_or("--norc")),
        (None, Some(arguments)) => SHELL.filled("run_in_workspace", &[("SAVED", &saved), ("ARGUMENTS", arguments)]),
        (None, None) => SHELL.filled("take_environment", &[("SAVED", &saved)]),
    };
    let batch = arguments.and_then(|_| in_allocation(job, executor, &lines));
    format!("{log_in}cd {} && {}", quote(folder), batch.unwrap_or(lines))
}
