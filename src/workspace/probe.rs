//! What `doctor` asks of git and its servers. It is cheap however large the repository, and touches no mirror.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::blocking::off_thread;
use super::git::{Access, Git};
use crate::model::{Branch, Sha, without_credentials};

/// The first with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
const PATIENCE: Duration = Duration::from_secs(120);

/// What git calls itself, if it is recent enough.
pub async fn git_version() -> Result<String> {
    let version = String::from_utf8_lossy(&Git::configured().args(["--version"]).run().await?).trim().to_owned();
    let numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    let [major, minor] = OLDEST_GIT;
    ensure!(
        numbers.ge(OLDEST_GIT),
        "{version} cannot merge without a work tree: put {major}.{minor} or later on the PATH"
    );
    Ok(version)
}

/// Checks that the server answers, and has the branch or tag. Only a fetch could tell of a commit.
pub async fn probe_reference(url: &str, reference: &Branch, access: Option<&Access>) -> Result<()> {
    let names = ["refs/heads/", "refs/tags/", ""].map(|prefix| format!("{prefix}{reference}"));
    let listed = ask(url, Git::remote(url, access).args(["ls-remote", "--", url]).args(&names)).await?;
    let is_listed = names.iter().any(|name| String::from_utf8_lossy(&listed).contains(&format!("\t{name}\n")));
    let is_commit = reference.as_str().parse::<Sha>().is_ok();
    ensure!(is_listed || is_commit, "{} has no branch or tag {:?}", without_credentials(url), reference.as_str());
    Ok(())
}

/// One file of a branch's tip, fetched without the history and the other files.
pub async fn probe_file(url: &str, branch: &Branch, path: &str, access: Option<&Access>) -> Result<Option<Vec<u8>>> {
    let scratch = off_thread(tempfile::tempdir).await?;
    let file = clone_and_read(scratch.path(), url, branch, path, access).await;
    off_thread(|| scratch.close()).await?;
    file
}

async fn clone_and_read(
    dir: &Path,
    url: &str,
    branch: &Branch,
    path: &str,
    access: Option<&Access>,
) -> Result<Option<Vec<u8>>> {
    let clone =
        ["clone", "--quiet", "--bare", "--depth=1", "--filter=blob:none", "--branch", branch.as_str(), "--", url];
    ask(url, Git::remote(url, access).args(clone).args([dir])).await?;
    let inside = || Git::remote(url, access).env("GIT_DIR", dir);
    if ask(url, inside().args(["ls-tree", "HEAD", "--", path])).await?.is_empty() {
        return Ok(None);
    }
    ask(url, inside().args(["cat-file", "blob", &format!("HEAD:{path}")])).await.map(Some)
}

async fn ask(url: &str, git: Git) -> Result<Vec<u8>> {
    let answer = tokio::time::timeout(PATIENCE, git.run()).await.context("no answer in two minutes");
    answer.flatten().with_context(|| format!("cannot read {}", without_credentials(url)))
}
