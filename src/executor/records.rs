//! What a supervisor leaves in `control`, and what that means. Pure.
//!
//! Jobs outlive the bot, and so its upgrades. `exit` therefore starts with the version of all the records, and every
//! version that was ever released must stay readable.
//!
//! | Version | `exit` | `notes` |
//! |---|---|---|
//! | 1 | a line with the verdict, then any detail | pairs of key and value, each ended by NUL |
//! | 2 | the line `version 2`, then the same | the same, with the new keys `started` and `last_command` |

use super::progress::{Collected, Exit};
use crate::config::Sandbox;
use crate::model::{Fingerprint, file_time};

/// The version that this release's supervisors write.
pub const VERSION: u32 = 2;

pub const SANDBOX_ADVICE: &str = "install bubblewrap (`apt install bubblewrap` or `dnf install bubblewrap`) and allow \
                                  it user namespaces, or write `sandbox: none` for this executor";

/// The meaning of `control/exit`. Only the one word that the supervisor writes for it is a success.
pub fn exit(record: &str, notes: &[u8], sandbox: &Sandbox) -> Exit {
    let Some((version, record)) = split_version(record) else { return damaged() };
    if version > VERSION {
        return Exit::Lost(format!(
            "the job was started by a newer autotester, whose records are of version {version}; this one reads up to \
             version {VERSION}: upgrade it"
        ));
    }
    let (verdict, detail) = record.split_once('\n').unwrap_or((record, ""));
    let detail = detail.trim().to_owned();
    let explained = |detail| Exit::Failure { code: None, detail: Some(detail) };
    match verdict.split_once(' ').unwrap_or((verdict, "")) {
        ("passed", _) => Exit::Success,
        ("failed", _) => {
            let code = pairs(notes).filter(|(key, _)| *key == b"code").last();
            Exit::Failure { code: code.and_then(|(_, code)| code.parse().ok()), detail: None }
        }
        ("killed", signal) => explained(format!("was killed by signal {signal}")),
        ("flooded", _) => explained(format!("printed more than the {detail} KiB that `max_log` allows")),
        ("timeout", _) => Exit::TimedOut,
        ("unhealthy", node) => Exit::UnhealthyNode { node: node.to_owned(), output: detail },
        ("unstarted", _) if *sandbox == Sandbox::None => Exit::Lost(format!("the job did not start: {detail}")),
        ("unstarted", _) => Exit::Lost(sandbox_fault(&detail)),
        ("lost", _) => Exit::Lost(detail),
        _ => damaged(),
    }
}

/// Why the sandbox did not start, with the remedy that fits what bubblewrap `said`.
pub fn sandbox_fault(said: &str) -> String {
    let has = |words| said.contains(words);
    let advice = if has("setting up uid map") || has("RTM_NEWADDR") {
        "if AppArmor restricts user namespaces, as on Ubuntu 24.04, load the profile `bwrap-userns-restrict` from the \
         package apparmor-profiles"
    } else if has("ENOSPC") {
        "raise the sysctls user.max_user_namespaces and user.max_net_namespaces above 0; `network: true` needs only \
         the first"
    } else if has("Can't find source path") {
        "every path in the executor's `binds` and in a pool's `nodes` must exist where the job runs"
    } else {
        SANDBOX_ADVICE
    };
    format!("the sandbox does not start ({said}): {advice}")
}

fn split_version(record: &str) -> Option<(u32, &str)> {
    let Some(versioned) = record.strip_prefix("version ") else { return Some((1, record)) };
    let (version, rest) = versioned.split_once('\n').unwrap_or((versioned, ""));
    Some((version.parse().ok()?, rest))
}

fn damaged() -> Exit {
    Exit::Lost("the record of the job's end is damaged".to_owned())
}

/// The meaning of `control/notes`.
pub fn collected(notes: &[u8]) -> Collected {
    let mut collected = Collected::default();
    let environment = &mut collected.environment;
    let mut command = String::new();
    for (key, value) in pairs(notes) {
        match key {
            // The supervisor writes the first, before the job can write any.
            b"host" if environment.host.is_none() => environment.host = Some(value),
            b"started" => collected.started = collected.started.or(file_time(&value)),
            b"last_command" => collected.last_command_began = file_time(&value),
            b"step" => collected.last_step = Some(value),
            b"modules" => environment.modules = value.split_terminator(':').map(str::to_owned).collect(),
            b"command" => command = value,
            b"output" => environment.fingerprint.push(Fingerprint { command: command.clone(), output: value }),
            _ => {}
        }
    }
    collected
}

fn pairs(notes: &[u8]) -> impl Iterator<Item = (&[u8], String)> {
    let mut fields = notes.split(|&byte| byte == 0);
    std::iter::from_fn(move || Some((fields.next()?, String::from_utf8_lossy(fields.next()?).into_owned())))
}
