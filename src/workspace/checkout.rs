//! A job's own repository, which shares no file with the mirror.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::git::{Git, without_credentials};
use super::mirror::{Mirrors, lay_out};
use crate::model::Sha;

impl Mirrors {
    /// Makes `into`, which is absent or empty, a repository with the commit's history, detached at the commit.
    pub async fn checkout(&self, url: &str, commit: &Sha, into: &Path) -> Result<()> {
        let mirror = self.mirror(url);
        let git_dir = std::path::absolute(into)?.join(".git");
        let origin = without_credentials(url).replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let config = format!(
            "bare = false\n[remote \"origin\"]\n\turl = \"{origin}\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*"
        );
        let git = Git::isolated(&git_dir).inside(into).setting("checkout.workers", "0");
        let folder = into.to_owned();
        let head = commit.clone();
        let make_repository = move |mirror: &Path| {
            fs::create_dir_all(&folder)?;
            if fs::read_dir(&folder)?.next().is_some() {
                return Err(io::Error::other("the folder is not empty"));
            }
            lay_out(&git_dir, head.as_str(), &config)?;
            copy_objects(mirror, &git_dir)
        };
        let check_out = async {
            let reading = mirror.objects.read().await;
            mirror.in_folder(make_repository).await?;
            drop(reading);
            mirror.note_damage(git.args(["read-tree", "--reset", "-u", "HEAD"]).run().await).await
        };
        check_out.await.map(drop).with_context(|| format!("cannot check out {commit} into {}", into.display()))
    }
}

/// Copying files is far quicker than having git pack the history again, and free where the file system shares blocks.
fn copy_objects(mirror: &Path, git_dir: &Path) -> io::Result<()> {
    let is_unfinished = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"tmp_");
    let objects = WalkDir::new(mirror.join("objects")).into_iter().filter_entry(|entry| !is_unfinished(entry));
    for entry in objects {
        let entry = entry?;
        let copy = git_dir.join(entry.path().strip_prefix(mirror).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            copy_if_present(entry.path(), &copy)?;
        }
    }
    copy_if_present(&mirror.join("shallow"), &git_dir.join("shallow"))
}

/// A fetch that runs meanwhile has files that come and go. The commit needs none of them.
fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    match fs::copy(from, to) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
