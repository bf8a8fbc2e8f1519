//! Runs the system's git: without prompts, with a deadline, and with as little of the user's configuration as will do.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use url::Url;

use crate::model::{Masker, Sha};
use crate::system::{command_keeping, is_loopback};

/// Long enough for the first fetch of a large repository. A silent HTTP server is given up on much sooner.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

/// Set when we are run from a git hook, and then they point at another repository.
const INHERITED: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
];

/// Answers git's request for credentials from the environment, so the token is in no argument and no file.
const CREDENTIAL_HELPER: &str =
    r#"!f() { [ "$1" != get ] || printf 'username=x-access-token\npassword=%s\n' "$AUTOTESTER_GIT_TOKEN"; }; f"#;

/// A token for the git server at `url`. No other origin is sent it.
#[derive(Clone, Debug)]
pub struct Access {
    pub url: String,
    pub token: SecretString,
    pub ca_file: Option<PathBuf>,
}

/// One call of git. Settings go before the arguments.
pub(super) struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Git {
    /// Sees no configuration but the repository's own, so that every machine gets the same result.
    pub fn isolated(git_dir: &Path) -> Self {
        let mut command = command_keeping("git", &[]);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_LITERAL_PATHSPECS", "1")]);
        Self { command, input: None }.env("GIT_DIR", git_dir)
    }

    /// Sees the user's configuration, which holds proxies, credentials, URL rewrites and ignore rules.
    pub fn configured() -> Self {
        let mut command = Command::new("git");
        for name in INHERITED {
            command.env_remove(name);
        }
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GIT_OPTIONAL_LOCKS", "0")]);
        command.envs([("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force"), ("GCM_INTERACTIVE", "never")]);
        Self { command, input: None }.setting("core.hooksPath", "/dev/null").setting("core.fsmonitor", "false")
    }

    /// For talking to the server at `url`.
    pub fn remote(url: &str, access: Option<&Access>) -> Self {
        let mut git = Self::configured();
        // A proxy's loopback is not ours.
        if Url::parse(url).is_ok_and(|url| is_loopback(&url)) {
            git = git.env("no_proxy", "*");
        }
        git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")
            .setting("http.lowSpeedLimit", "1")
            .setting("http.lowSpeedTime", "60")
            .with_access(url, access)
    }

    /// Offers the token if `url` is on its server. Unlike an extra header, a helper does not follow a redirect away.
    pub fn with_access(mut self, url: &str, access: Option<&Access>) -> Self {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
        let Some((access, server)) = access.zip(origin(url)) else { return self };
        if origin(&access.url).as_ref() != Some(&server) {
            return self;
        }
        self.command.envs(access.ca_file.as_ref().map(|file| ("GIT_SSL_CAINFO", file)));
        let server = server.ascii_serialization();
        // The empty value drops the user's own helpers, which would store the token.
        self.setting(&format!("credential.{server}.helper"), "")
            .setting(&format!("credential.{server}.helper"), CREDENTIAL_HELPER)
            .setting(&format!("http.{server}.proactiveAuth"), "basic")
            .env("AUTOTESTER_GIT_TOKEN", access.token.expose_secret())
    }

    pub fn setting(self, key: &str, value: &str) -> Self {
        self.args(["-c", &format!("{key}={value}")])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn inside(self, folder: &Path) -> Self {
        self.args([Path::new("-C"), folder])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// For commands whose exit status is an answer.
    pub async fn output(self) -> Result<Output> {
        self.output_within(DEADLINE).await
    }

    async fn output_within(mut self, deadline: Duration) -> Result<Output> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.env("LC_ALL", "C").stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = self.command.spawn().context("cannot run git; version 2.38 or later must be on the PATH")?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let pipe = child.stdin.take().zip(self.input);
        let feed = async {
            if let Some((mut stdin, input)) = pipe {
                // If git stops reading, its own message says why.
                let _ = stdin.write_all(&input).await;
            }
        };
        let ended = tokio::time::timeout(deadline, async { tokio::join!(feed, child.wait_with_output()).1 }).await;
        let output = ended.map_err(|_| anyhow!("git did not end within {}", humantime::format_duration(deadline)))?;
        group.0 = None;
        Ok(output?)
    }

    pub async fn run(self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(&output)) }
    }
}

/// Ends git and its transports when a call times out or is dropped.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // Not SIGKILL, so that git removes its lock files.
            let _ = kill_process_group(leader, Signal::TERM);
        }
    }
}

pub(super) fn failure(output: &Output) -> anyhow::Error {
    let message = Masker::default().mask(String::from_utf8_lossy(&output.stderr).trim());
    if message.is_empty() { anyhow!("git ended with {}", output.status) } else { anyhow!("git: {message}") }
}

/// The object id that starts some output.
pub(super) fn leading_sha(output: &[u8]) -> Result<Sha> {
    let digits = output.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    Ok(String::from_utf8_lossy(&output[..digits]).parse()?)
}

/// The records of `-z` output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = String> {
    let records = output.split(|byte| *byte == 0).filter(|record| !record.is_empty());
    records.map(|record| String::from_utf8_lossy(record).into_owned())
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    async fn silent_server() -> (TcpListener, Git) {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/kernels.git", server.local_addr().unwrap());
        // With git's own patience lifted, only we can end the call.
        (server, Git::remote(&url, None).setting("http.lowSpeedTime", "0").args(["ls-remote", &url]))
    }

    #[tokio::test]
    async fn a_silent_server_ends_in_a_message() {
        let (_server, git) = silent_server().await;
        let error = git.output_within(Duration::from_millis(200)).await.unwrap_err();
        assert_eq!(error.to_string(), "git did not end within 200ms");
    }

    #[tokio::test]
    async fn a_call_that_is_given_up_leaves_no_transport_connected() {
        let (server, git) = silent_server().await;
        let mut connection = tokio::select! {
            ended = git.output() => panic!("git ended by itself: {ended:?}"),
            accepted = server.accept() => accepted.unwrap().0,
        };
        let mut request = Vec::new();
        let closed = tokio::time::timeout(Duration::from_secs(60), connection.read_to_end(&mut request)).await;
        assert!(closed.is_ok(), "git's transport still holds its connection");
    }
}
