//! What `autotester doctor` checks on an executor's host.

use super::enclosure::{Enclosure, Sight};
use super::error::ExecutorError;
use super::host::ShellHost;
use super::records::{SANDBOX_ADVICE, sandbox_fault};
use super::shell::{self, Script};

/// Each fault with how to mend it. `more` makes the checks of one kind of executor.
pub async fn of_host(shell_host: &ShellHost, more: &Script) -> Vec<String> {
    let host = &shell_host.supervisor.host;
    let mut script = Script::new(shell::FAULTS);
    if let Some(work_dir) = &host.work_dir {
        script = script.call("check_work_dir", [work_dir.to_string_lossy()]);
    }
    if matches!(Enclosure::of(host, None), Enclosure::None) {
        script = script.call("check_unreadable", &shell_host.credentials);
    }
    match shell_host.transport.text(&script.then(more)).await {
        Ok(faults) => faults.split_terminator('\0').map(with_remedy).collect(),
        Err(ExecutorError::Unreachable(why)) if host.ssh.is_some() => {
            vec![format!("{why}: ssh must log in without asking anything, so the host's key must be in known_hosts")]
        }
        Err(error) => vec![error.to_string()],
    }
}

/// Whether the host can be reached, and these checks find nothing there.
pub async fn passes(shell_host: &ShellHost, checks: &Script) -> bool {
    shell_host.transport.text(&Script::new(shell::FAULTS).then(checks)).await.is_ok_and(|faults| faults.is_empty())
}

fn with_remedy(fault: &str) -> String {
    fault.strip_prefix("bubblewrap said: ").map_or_else(|| fault.to_owned(), sandbox_fault)
}

/// Tries the executor's own image or its sandbox, for a host on which the jobs themselves run.
pub fn check_enclosure(shell_host: &ShellHost) -> Script {
    let supervisor = &shell_host.supervisor;
    let enclosure = Enclosure::of(&supervisor.host, None);
    let entrance = enclosure.entrance(&Sight { hidden: supervisor.hidden.clone(), ..Sight::default() }, "").into_text();
    match enclosure {
        Enclosure::None => Script::default(),
        Enclosure::Bubblewrap { .. } => Script::default().call("check_sandbox", [&entrance, SANDBOX_ADVICE]),
        Enclosure::Image(..) => Script::default().call("check_container", [entrance]),
    }
}
