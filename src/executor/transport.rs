//! Runs bash on an executor's host: this machine, or another through the system's OpenSSH.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::error::{ExecutorError, ExecutorResult};
use super::shell::{self, Script};
use crate::config::Ssh;
use crate::system::command_keeping;

/// A script exits with this (`EX_TEMPFAIL`) when it is worth running again later.
const TRY_AGAIN: i32 = 75;
const SSH_FAILED: i32 = 255;

/// OpenSSH has one status for all its failures. These are the ones that last until a key or a file is changed.
const SSH_REFUSALS: [&str; 7] = [
    "Permission denied (",
    "Host key verification failed",
    "Too many authentication failures",
    "Unable to negotiate",
    "Bad owner or permissions",
    "bad configuration options",
    "Can't open user config file",
];
const SSH_ADVICE: &str = "ssh must log in without asking anything, so the host's key must be in known_hosts";

/// The line that precedes a script's output, since a login may print things first.
const BEGIN: &str = "autotester-output-begins";

const COMMAND_TIME: Duration = Duration::from_secs(180);
const TRANSFER_TIME: Duration = Duration::from_secs(3600);
const MOST_OUTPUT: u64 = 256 << 20;
const MOST_CHATTER: u64 = 64 << 10;

pub enum Transport {
    Here,
    Ssh { ssh: Ssh, sockets: PathBuf },
}

impl Transport {
    pub fn new(ssh: Option<&Ssh>, state_dir: &Path) -> Self {
        ssh.map_or(Self::Here, |ssh| Self::Ssh { ssh: ssh.clone(), sockets: state_dir.join("ssh") })
    }

    /// The host as `ssh` takes it; absent for this machine.
    pub fn destination(&self) -> Option<&str> {
        match self {
            Self::Here => None,
            Self::Ssh { ssh, .. } => Some(&ssh.destination),
        }
    }

    /// What the script printed.
    pub async fn run(&self, script: &Script) -> ExecutorResult<Vec<u8>> {
        let mut output = Vec::new();
        self.within(COMMAND_TIME, self.exchange(script, tokio::io::empty(), &mut output, MOST_OUTPUT)).await?;
        Ok(output)
    }

    pub async fn text(&self, script: &Script) -> ExecutorResult<String> {
        Ok(String::from_utf8_lossy(&self.run(script).await?).into_owned())
    }

    /// Runs a script that reads or prints files, and refuses output of more than `limit` bytes.
    pub async fn transfer(
        &self,
        script: &Script,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        limit: u64,
    ) -> ExecutorResult<()> {
        self.within(TRANSFER_TIME, self.exchange(script, input, output, limit)).await
    }

    async fn within(&self, time: Duration, work: impl Future<Output = ExecutorResult<()>>) -> ExecutorResult<()> {
        let late = || format!("no answer in {}", humantime::format_duration(time));
        tokio::time::timeout(time, work).await.unwrap_or_else(|_| Err(ExecutorError::Unreachable(self.locate(&late()))))
    }

    /// The script travels on standard input, ahead of `input`, so no process list shows the secrets in it.
    async fn exchange(
        &self,
        script: &Script,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        limit: u64,
    ) -> ExecutorResult<()> {
        let values = Script::default().set("output_begins", BEGIN).set("try_again", TRY_AGAIN.to_string());
        // The braces make a script that was cut short a syntax error, rather than half an action.
        let script = format!("{{\n{}}}", values.include(shell::BEGIN).then(script).into_text());
        let mut command = self.command(script.len()).await?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        let program = command.as_std().get_program().display().to_string();
        let mut child = command.spawn().map_err(|error| not_started(&program, &error))?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are pipes");
        };

        let send = async move {
            // A script that stops reading says why by its status.
            _ = tokio::io::copy(&mut script.as_bytes().chain(input), &mut stdin).await;
            Ok(())
        };
        let receive = async {
            let mut stdout = BufReader::new(stdout).take(MOST_CHATTER);
            let mut line = Vec::new();
            while line.trim_ascii() != BEGIN.as_bytes() {
                line.clear();
                if stdout.read_until(b'\n', &mut line).await? == 0 {
                    return Ok(false);
                }
            }
            stdout.set_limit(limit + 1);
            if tokio::io::copy_buf(&mut stdout, &mut output).await? > limit {
                return Err(ExecutorError::Refused(self.locate(&format!("sent more than {limit} bytes"))));
            }
            output.flush().await?;
            Ok(true)
        };
        let complain = async {
            let mut text = Vec::new();
            (&mut stderr).take(MOST_CHATTER).read_to_end(&mut text).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
            Ok(String::from_utf8_lossy(&text).trim().to_owned())
        };
        let ((), began, complaint) = tokio::try_join!(send, receive, complain)?;

        let status = child.wait().await?;
        let message =
            self.locate(&if complaint.is_empty() { format!("{program} ended early, {status}") } else { complaint });
        match status.code() {
            Some(0) if began => Ok(()),
            Some(SSH_FAILED) if !began && SSH_REFUSALS.iter().any(|words| message.contains(words)) => {
                Err(ExecutorError::Refused(format!("{message}: {SSH_ADVICE}")))
            }
            Some(TRY_AGAIN | SSH_FAILED) | None => Err(ExecutorError::Unreachable(message)),
            Some(_) => Err(ExecutorError::Refused(message)),
        }
    }

    fn locate(&self, message: &str) -> String {
        self.destination().map_or_else(|| message.to_owned(), |host| format!("{host}: {message}"))
    }

    async fn command(&self, script_length: usize) -> ExecutorResult<Command> {
        let bootstrap = shell::BOOTSTRAP.lines().last().unwrap_or_default();
        let length = script_length.to_string();
        let Self::Ssh { ssh, sockets } = self else {
            let mut command = command_keeping("bash", &["HOME", "USER", "LOGNAME", "SLURM_CONF"]);
            command.args(["--norc", "-c", bootstrap, "bash", &length]).current_dir("/");
            return Ok(command);
        };
        let mut command = Command::new("ssh");
        if let Some(config) = &ssh.config {
            command.arg("-F").arg(config);
        }
        for option in SSH_OPTIONS {
            command.args(["-o", option]);
        }
        // A socket's path must be short, which the state folder's need not be, so ssh starts in that folder.
        tokio::fs::create_dir_all(sockets).await?;
        command.current_dir(sockets).args(["-T", "--", &ssh.destination]);
        command.arg(format!("bash --norc -c '{bootstrap}' bash {length}"));
        Ok(command)
    }
}

/// A lack of memory, processes or descriptors passes.
fn not_started(program: &str, error: &io::Error) -> ExecutorError {
    let message = format!("cannot run {program}: {error}");
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied => ExecutorError::Refused(message),
        _ => ExecutorError::Unreachable(message),
    }
}

const SSH_OPTIONS: [&str; 12] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ControlMaster=auto",
    "ControlPath=%C",
    "ControlPersist=60",
    "ConnectTimeout=15",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "LogLevel=ERROR",
];
