//! What `autotester doctor` checks on an executor's host.

use super::error::ExecutorError;
use super::host::ShellHost;
use super::records::SANDBOX_ADVICE;
use super::shell::{self, Script};
use crate::config::Sandbox;

/// Each fault with how to mend it. `more` makes the checks of one kind of executor.
pub async fn of_host(shell_host: &ShellHost, more: &Script) -> Vec<String> {
    let host = &shell_host.supervisor.host;
    let mut script = Script::new(shell::FAULTS);
    if let Some(work_dir) = &host.work_dir {
        script = script.call("check_work_dir", [work_dir.to_string_lossy()]);
    }
    script = match host.sandbox {
        Sandbox::None => script.call("check_unreadable", &shell_host.credentials),
        Sandbox::Bubblewrap { .. } => {
            script.then(&shell_host.supervisor.sandbox(&[], &[])).call("check_sandbox", [SANDBOX_ADVICE])
        }
    };
    match shell_host.transport.text(&script.then(more)).await {
        Ok(faults) => faults.split_terminator('\0').map(str::to_owned).collect(),
        Err(ExecutorError::Unreachable(why)) if host.ssh.is_some() => {
            vec![format!("{why}: ssh must log in without asking anything, so the host's key must be in known_hosts")]
        }
        Err(error) => vec![error.to_string()],
    }
}
