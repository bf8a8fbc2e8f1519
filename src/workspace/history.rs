//! Trees, parents and files of commits that a mirror already has.

use anyhow::{Result, bail, ensure};

use super::git::leading_sha;
use super::mirror::Mirrors;
use crate::model::Sha;

impl Mirrors {
    pub async fn tree(&self, url: &str, commit: &Sha) -> Result<Sha> {
        self.peel(url, commit.as_str(), "tree").await
    }

    pub async fn first_parent(&self, url: &str, commit: &Sha) -> Result<Option<Sha>> {
        let parents = self.ask(url, &["log", "-1", "--format=%P", commit.as_str(), "--"]).await?;
        (!parents.trim_ascii().is_empty()).then(|| leading_sha(&parents)).transpose()
    }

    /// Nothing if the commit has no such file. Links within the commit are followed.
    pub async fn read_file(&self, url: &str, commit: &Sha, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let path = path.trim_start_matches("./");
        ensure!(!path.contains('\n'), "{path:?} is not a usable path");
        let mirror = self.mirror(url);
        let look = mirror.git().args(["cat-file", "--batch-check", "--follow-symlinks"]);
        let found = mirror.run(look.input(format!("{commit}:{path}\n"))).await?;
        let found = String::from_utf8_lossy(&found);
        if found.ends_with(" missing\n") {
            // Git says the same when it is the commit that it lacks.
            return self.ask(url, &["ls-tree", commit.as_str(), "--", path]).await.map(|_| None);
        }
        let [blob, "blob", size] = found.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{path} is not a file in commit {}", commit.short());
        };
        ensure!(size.parse::<u64>()? <= limit, "{path} has {size} bytes, over the limit of {limit}");
        self.ask(url, &["cat-file", "blob", blob]).await.map(Some)
    }

    pub(super) async fn peel(&self, url: &str, object: &str, kind: &str) -> Result<Sha> {
        leading_sha(&self.ask(url, &["rev-parse", "--verify", &format!("{object}^{{{kind}}}")]).await?)
    }

    pub(super) async fn ask(&self, url: &str, args: &[&str]) -> Result<Vec<u8>> {
        let mirror = self.mirror(url);
        mirror.run(mirror.git().args(args)).await
    }
}
