//! Commits a user's work tree as it stands into our mirror of it, and only reads their repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::blocking::off_thread;
use super::git::{Git, leading_sha};
use super::mirror::Mirrors;
use crate::model::{Pin, Sha};

impl Mirrors {
    /// Takes tracked changes, and untracked files that are not ignored, also in submodules. A clean tree gives its HEAD.
    pub async fn snapshot(&self, work_tree: &Path) -> Result<Pin> {
        let theirs = |args: &[&str]| Git::configured().inside(work_tree).args(args);
        let line = |output: Vec<u8>| String::from_utf8(output).map(|text| text.trim_end_matches('\n').to_owned());
        let root = theirs(&["rev-parse", "--show-toplevel"]).run().await;
        let url = line(root.with_context(|| format!("{} is not in a git work tree", work_tree.display()))?)?;
        let (branch, born, status) = tokio::try_join!(
            theirs(&["branch", "--show-current"]).run(),
            theirs(&["rev-parse", "--quiet", "--verify", "HEAD"]).output(),
            theirs(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])
                .args(["--ignore-submodules=none"])
                .run(),
        )?;
        self.forget_if_deepened(&url).await?;
        let head = if born.status.success() {
            self.fetch(&url, ["HEAD"], None).await?.map(|[head]| head)
        } else {
            let mirror = self.mirror(&url);
            let _turn = mirror.fetching.lock().await;
            mirror.prepare().await?;
            None
        };
        let sha = match head {
            Some(head) if status.is_empty() => head,
            head => self.commit_changes(&url, head, &status).await?,
        };
        let branch = Some(line(branch)?).filter(|name| !name.is_empty()).unwrap_or_else(|| "HEAD".into());
        Ok(Pin { url, branch: branch.into(), sha })
    }

    /// No fetch deepens a shallow mirror, so it is made anew once its repository has got more history.
    async fn forget_if_deepened(&self, root: &str) -> Result<()> {
        let mirror = self.mirror(root);
        let Ok(ours) = tokio::fs::read_to_string(mirror.dir.join("shallow")).await else { return Ok(()) };
        let find = Git::configured().inside(Path::new(root)).args(["rev-parse", "--git-path", "shallow"]);
        let file = Path::new(root).join(OsStr::from_bytes(find.run().await?.trim_ascii_end()));
        let theirs = tokio::fs::read_to_string(file).await.unwrap_or_default();
        if ours.lines().all(|commit| theirs.contains(commit)) {
            return Ok(());
        }
        let _turn = mirror.fetching.lock().await;
        Ok(mirror.wipe().await?)
    }

    /// Reads only the files that `git status` named, through an index of our own.
    async fn commit_changes(&self, root: &str, head: Option<Sha>, status: &[u8]) -> Result<Sha> {
        let mut deleted = Vec::<u8>::new();
        let mut changed = Vec::<u8>::new();
        let mut gitlinks = Vec::<u8>::new();
        for entry in status.split(|byte| *byte == 0) {
            let [staged, unstaged, _, path @ ..] = entry else { continue };
            let path = path.strip_suffix(b"/").unwrap_or(path);
            let folder = Path::new(root).join(OsStr::from_bytes(path));
            if matches!([staged, unstaged], [b'D', b' '] | [b' ' | b'M' | b'T' | b'A', b'D']) {
                deleted.extend([path, b"\0"].concat());
            } else if is_repository(&folder).await {
                let inner = Box::pin(self.snapshot(&folder)).await?;
                gitlinks.extend([format!("160000 {}\t", inner.sha).as_bytes(), path, b"\0"].concat());
            } else {
                changed.extend([path, b"\0"].concat());
            }
        }
        let mirror = self.mirror(root);
        let scratch = mirror.in_folder(|dir| tempfile::tempdir_in(dir)).await?;
        let ours = |args: &[&str]| {
            let git = mirror.git().env("GIT_INDEX_FILE", scratch.path().join("index")).env("GIT_WORK_TREE", root);
            git.inside(Path::new(root)).args(args)
        };
        mirror.run(ours(&["read-tree", head.as_ref().map_or("--empty", Sha::as_str)])).await?;
        mirror.run(ours(&["update-index", "--force-remove", "-z", "--stdin"]).input(deleted)).await?;
        mirror.run(ours(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(changed)).await?;
        mirror.run(ours(&["update-index", "-z", "--index-info"]).input(gitlinks)).await?;
        let tree = leading_sha(&mirror.run(ours(&["write-tree"])).await?)?;
        off_thread(|| scratch.close()).await?;
        match head {
            Some(head) if self.tree(root, &head).await? == tree => Ok(head),
            head => mirror.commit(&tree, head.as_ref(), "Uncommitted changes").await,
        }
    }
}

/// A link to a repository is only a link.
async fn is_repository(folder: &Path) -> bool {
    let is_folder = tokio::fs::symlink_metadata(folder).await.is_ok_and(|metadata| metadata.is_dir());
    is_folder && tokio::fs::metadata(folder.join(".git")).await.is_ok()
}
