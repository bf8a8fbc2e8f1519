//! A job's own repository. It borrows its objects from a folder beside it, and needs no mirror once it is made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::git::Git;
use super::mirror::{Mirrors, is_sign_of_damage, lay_out, plain_name};
use super::shelf::Shelf;
use crate::model::{Branch, Sha, TagSet, without_credentials};

/// What a checkout holds.
pub struct Checkout {
    pub url: String,
    pub commit: Sha,
    pub tags: Option<TagSet>,
    /// The branches of `origin`, at commits in the history of `commit`.
    pub branches: BTreeMap<Branch, Sha>,
}

impl Mirrors {
    /// Makes `into`, which is absent or empty, a repository that is detached at the commit. It holds the objects of
    /// that commit's history and no others, as hard links below `history`. The two folders may be moved together.
    pub async fn checkout(&self, checkout: &Checkout, into: &Path, history: &Path) -> Result<()> {
        let made = self.make_checkout(checkout, std::path::absolute(into)?, &std::path::absolute(history)?).await;
        made.with_context(|| format!("cannot check out {} into {}", checkout.commit, into.display()))
    }

    async fn make_checkout(&self, checkout: &Checkout, into: PathBuf, history: &Path) -> Result<()> {
        let Checkout { url, commit, tags, branches } = checkout;
        let mirror = self.mirror(url);
        let git_dir = into.join(".git");
        let git = Git::isolated(&git_dir).inside(&into).setting("checkout.workers", "0");
        let borrowed = history.join(plain_name(relative(history, &into).as_os_str().as_encoded_bytes()));
        let config = config_for(url);
        let head = commit.clone();
        let tags = tags.clone();
        let mut refs = branch_refs(branches).into_bytes();

        let shelving = mirror.shelving.lock().await;
        let mut packs = mirror.layers_of(commit).await?;
        let make_repository = move |mirror: &Path| {
            fs::create_dir_all(&into)?;
            if fs::read_dir(&into)?.next().is_some() {
                return Err(io::Error::other("the folder is not empty"));
            }
            let shelf = Shelf::of(mirror);
            if let Some(tags) = tags {
                let entry = shelf.entry(&tags.0).ok_or_else(|| io::Error::other("the mirror has lost its tags"))?;
                packs.extend(entry.packs);
                refs.extend(entry.refs);
            }
            shelf.lend(&packs, &borrowed.join("pack"))?;
            lay_out(&git_dir, head.as_str(), &config)?;
            fs::write(git_dir.join("packed-refs"), refs)?;
            let objects = git_dir.join("objects");
            fs::write(objects.join("info/alternates"), format!("{}\n", relative(&objects, &borrowed).display()))?;
            copy_if_present(&mirror.join("shallow"), &git_dir.join("shallow"))
        };
        mirror.in_folder(make_repository).await?;
        drop(shelving);

        let checked_out = git.args(["read-tree", "--reset", "-u", "HEAD"]).run().await;
        if checked_out.as_ref().is_err_and(is_sign_of_damage) {
            let _shelving = mirror.shelving.lock().await;
            mirror.in_folder(|mirror| Shelf::of(mirror).clear()).await?;
        }
        mirror.note_damage(checked_out).await.map(drop)
    }
}

fn config_for(url: &str) -> String {
    let origin = without_credentials(url).replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("bare = false\n[remote \"origin\"]\n\turl = \"{origin}\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*")
}

/// Lines of `packed-refs`. Each name has been through git, which allows no space or line end in one.
fn branch_refs(branches: &BTreeMap<Branch, Sha>) -> String {
    branches.iter().map(|(branch, commit)| format!("{commit} refs/remotes/origin/{branch}\n")).collect()
}

/// The way from one absolute path to another.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let common = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(common).map(|_| "..".as_ref());
    up.chain(to.iter().skip(common)).collect()
}

fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    match fs::copy(from, to) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
