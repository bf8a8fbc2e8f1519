//! The stand-in's bare repositories. They share one store of objects, as a network of forks does on GitHub.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::Context;
use jiff::Timestamp;

use super::http::{Reply, Request};

/// A commit to make. An array of `(path, content)` pairs converts into one.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    message: Option<String>,
    date: Option<Timestamp>,
    /// In the language of `git fast-import`.
    changes: Vec<u8>,
}

impl Commit {
    pub fn message(self, message: &str) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// Sets the author's and the committer's date, as anyone can.
    pub fn dated(self, date: Timestamp) -> Self {
        Self { date: Some(date), ..self }
    }

    /// A file that starts with `#!` is executable.
    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let mode = if content.as_ref().starts_with(b"#!") { "100755" } else { "100644" };
        self.blob(mode, path, content.as_ref())
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.blob("120000", path, target.as_bytes())
    }

    pub fn submodule(mut self, path: &str, commit: &str) -> Self {
        self.changes.extend(format!("M 160000 {commit} {path}\n").bytes());
        self
    }

    pub fn remove(mut self, path: &str) -> Self {
        self.changes.extend(format!("D {path}\n").bytes());
        self
    }

    fn blob(mut self, mode: &str, path: &str, content: &[u8]) -> Self {
        self.changes.extend(format!("M {mode} inline {path}\ndata {}\n", content.len()).bytes());
        self.changes.extend([content, b"\n"].concat());
        self
    }
}

impl<Files: IntoIterator<Item = (P, C)>, P: AsRef<str>, C: AsRef<[u8]>> From<Files> for Commit {
    fn from(files: Files) -> Self {
        files.into_iter().fold(Self::default(), |commit, (path, content)| commit.file(path.as_ref(), content))
    }
}

/// The repository that holds the objects; no other has this id.
const STORE: u64 = 0;

#[derive(Clone)]
pub struct Git {
    root: PathBuf,
}

impl Git {
    pub fn new(root: &Path) -> anyhow::Result<Self> {
        let git = Self { root: root.into() };
        git.init(STORE)?;
        Ok(git)
    }

    pub fn dir(&self, repo: u64) -> PathBuf {
        self.root.join(format!("{repo}.git"))
    }

    fn init(&self, repo: u64) -> anyhow::Result<()> {
        run(git_in(&self.root).args(["init", "--bare", "--template=", "-b", "main"]).arg(self.dir(repo)), b"").map(drop)
    }

    pub fn create(&self, repo: u64) {
        self.init(repo).expect("git init");
        let alternates = self.dir(repo).join("objects/info/alternates");
        std::fs::write(alternates, format!("../../{STORE}.git/objects\n")).expect("a writable folder");
    }

    /// Runs git in a bare repository, and gives what it printed.
    pub fn ask(&self, repo: u64, args: &[&str]) -> anyhow::Result<String> {
        run(git_in(&self.dir(repo)).args(args), b"").map(|output| String::from_utf8_lossy(&output).into())
    }

    /// Each commit comes with a serial number, which tells apart those that are otherwise the same.
    pub fn commit_each(&self, parent: Option<&str>, commits: Vec<(u64, Commit)>, now: Timestamp) -> Vec<String> {
        let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
        let mut script = Vec::new();
        for (serial, Commit { message, date, changes }) in commits {
            let message = message.unwrap_or_else(|| format!("Change {serial}"));
            let committer = format!("committer Author <author@example.org> {} +0000", date.unwrap_or(now).as_second());
            let header = format!("commit refs/newest\nmark :1\n{committer}\ndata {}\n{message}\n{from}", message.len());
            script.extend([header.as_bytes(), &changes, b"\nget-mark :1\n"].concat());
        }
        let output = run(git_in(&self.dir(STORE)).args(["fast-import", "--force", "--quiet"]), &script);
        String::from_utf8_lossy(&output.expect("git fast-import")).lines().map(Into::into).collect()
    }

    /// `None` deletes a ref.
    pub fn set_refs<'a>(&self, repo: u64, refs: impl IntoIterator<Item = (String, Option<&'a str>)>) {
        let line = |(name, commit): (String, Option<&str>)| match commit {
            Some(commit) => format!("update {name} {commit}\n"),
            None => format!("delete {name}\n"),
        };
        let script: String = refs.into_iter().map(line).collect();
        run(git_in(&self.dir(repo)).args(["update-ref", "--stdin"]), script.as_bytes()).expect("git update-ref");
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        self.ask(STORE, &["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }

    /// The commit that GitHub's `merge`, `squash` or `rebase` leaves at the tip of the target.
    pub fn merge(&self, tip: &str, head: &str, method: &str, message: &str, now: Timestamp) -> anyhow::Result<String> {
        let scratch = tempfile::tempdir_in(&self.root)?;
        let objects = self.dir(STORE).join("objects");
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, now.to_string()));
        let git = |args: &[&str]| {
            run(git_in(scratch.path()).env("GIT_OBJECT_DIRECTORY", &objects).envs(dates.clone()).args(args), b"")
        };
        git(&["init", "--template="])?;
        git(&["checkout", "--detach", if method == "rebase" { head } else { tip }])?;
        match method {
            "rebase" => git(&["rebase", "--force-rebase", tip]),
            "squash" => {
                git(&["merge", "--squash", head]).and_then(|_| git(&["commit", "--allow-empty", "-m", message]))
            }
            _ => git(&["merge", "--no-ff", "-m", message, head]),
        }?;
        Ok(String::from_utf8(git(&["rev-parse", "HEAD"])?)?.trim().into())
    }

    /// Answers a fetch through `git http-backend`, which refuses pushes. `route` follows the repository's address.
    pub fn serve(&self, repo: u64, route: &str, request: &Request) -> anyhow::Result<Reply> {
        let mut backend = git_in(&self.root);
        backend.args(["-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true", "http-backend"]);
        backend.env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &format!("/{repo}.git/{route}")),
            ("REQUEST_METHOD", &request.method),
            ("QUERY_STRING", &request.query),
            ("CONTENT_TYPE", request.header("content-type").unwrap_or_default()),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding").unwrap_or_default()),
            ("GIT_PROTOCOL", request.header("git-protocol").unwrap_or_default()),
        ]);
        // A server sends what the backend printed whatever its status, and so git's own refusal reaches the client.
        let mut output = output_of(&mut backend, &request.body)?.stdout;
        let body = output.split_off(memchr::memmem::find(&output, b"\r\n\r\n").context("no CGI header")? + 4);
        let mut reply = Reply::raw(200, body);
        for (name, value) in String::from_utf8(output)?.lines().filter_map(|line| line.split_once(": ")) {
            match name {
                "Status" => reply.status = value[..3].parse()?,
                _ => reply = reply.with_header(name, value),
            }
        }
        Ok(reply)
    }
}

/// Git without the user's configuration, and without housekeeping that would prune the shared store.
fn git_in(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1");
    for setting in ["user.name=Hub", "user.email=hub@example.org", "gc.auto=0", "maintenance.auto=false"] {
        git.args(["-c", setting]);
    }
    git
}

fn run(git: &mut Command, input: &[u8]) -> anyhow::Result<Vec<u8>> {
    let output = output_of(git, input)?;
    anyhow::ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

fn output_of(git: &mut Command, input: &[u8]) -> anyhow::Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    git.stdin(stdin).output().context("cannot run git")
}
