//! Removes from the mirrors what has not been used for long. Whatever is wanted again is fetched again.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::Result;
use rustix::fs::statvfs;

use super::blocking::off_thread;
use super::dates::{date_of, set_date};
use super::disposal::{remove_tree, size_of};
use super::mirror::{BRANCHES, Mirror, Mirrors, USES, note_use};
use super::shelf::Shelf;
use crate::model::{Code, Sha};

/// A round is prepared in several steps, and what one has fetched must last until the next, however short the age.
const LEAST_AGE: Duration = Duration::from_secs(20);
const AGE_WHEN_TRIMMING: Duration = Duration::from_secs(600);

/// Repacking rewrites the whole mirror, so it waits until it frees one byte in so many, or drops so many refs.
const WORTHWHILE_SHARE: u64 = 100;
const WORTHWHILE_REFS: usize = 500;

/// The file that marks a mirror whose refs have gone, but not yet their objects.
const GARBAGE: &str = "has-garbage";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Everything,
    /// What the next round would only have to fetch again stays.
    AllButBranches,
}

/// What the open rounds need of one mirror.
#[derive(Default)]
struct Needs {
    commits: Vec<Sha>,
    /// Keys of the shelf.
    entries: Vec<String>,
}

impl Mirrors {
    /// Removes the commits, shared packs and whole mirrors that have not been used for `age`, but for what the code
    /// `in_use` needs. It leaves a mirror alone that is being fetched into, and no checkout can tell.
    pub async fn prune(&self, age: Duration, in_use: &[&Code]) {
        self.prune_each(age, in_use, Reach::Everything).await;
    }

    /// For when room is short: prunes what is more than minutes old, but keeps each mirror and its branches.
    pub async fn trim(&self, in_use: &[&Code]) {
        self.prune_each(AGE_WHEN_TRIMMING, in_use, Reach::AllButBranches).await;
    }

    /// The room that all mirrors take, with their share of the packs that workspaces borrow.
    pub async fn size(&self) -> u64 {
        let dir = self.dir.clone();
        off_thread(move || Ok(size_of(&dir))).await.unwrap_or(0)
    }

    async fn prune_each(&self, age: Duration, in_use: &[&Code], reach: Reach) {
        let Ok(mut folders) = tokio::fs::read_dir(&self.dir).await else { return };
        while let Ok(Some(folder)) = folders.next_entry().await {
            let mirror = self.mirror_in(folder.path());
            let now = mirror.now();
            let ago = |age| now.checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
            let horizon = ago(age).min(ago(LEAST_AGE).max(self.opened_at));
            if let Err(error) = mirror.prune(horizon, self.needs_of(&mirror, in_use), reach).await {
                tracing::warn!(mirror = %mirror.dir.display(), "cannot prune a mirror: {error:#}");
            }
        }
    }

    fn needs_of(&self, mirror: &Mirror, in_use: &[&Code]) -> Needs {
        let is_here = |url: &str| self.folder_of(url) == mirror.dir;
        let mut needs = Needs::default();
        for Code { sources, dependencies, base, .. } in in_use {
            if is_here(&sources.base.url) {
                needs.commits.extend([&sources.commit, &sources.base.sha, &base.commit].map(Sha::clone));
                let tags = [&sources.tags.of_commit, &sources.tags.of_base].into_iter().flatten();
                needs.entries.extend(tags.map(|tags| tags.0.clone()));
            }
            let pins = dependencies.iter().chain(&base.dependencies).map(|it| (&it.pin.url, &it.pin.sha));
            let others = pins.chain(sources.submodules.iter().map(|it| (&it.url, &it.sha)));
            needs.commits.extend(others.filter(|(url, _)| is_here(url)).map(|(_, commit)| commit.clone()));
        }
        needs.entries.extend(needs.commits.iter().map(Sha::to_string));
        needs
    }
}

impl Mirror {
    async fn prune(&self, horizon: SystemTime, needs: Needs, reach: Reach) -> Result<()> {
        // A fetch may hang for as long as its server likes.
        let Ok(_turn) = self.fetching.try_lock() else { return Ok(()) };
        let _shelving = self.shelving.lock().await;
        let _alone = self.objects.write().await;
        let now = self.now();
        let is_needed = !needs.commits.is_empty();
        let last_use = self.in_folder(move |dir| Ok(renew(dir, &needs, now))).await?;
        if reach == Reach::Everything && !is_needed && last_use.is_none_or(|at| at < horizon) {
            return Ok(self.remove().await?);
        }
        self.in_folder(move |dir| Shelf::of(dir).prune(horizon)).await?;
        self.in_folder(remove_unfinished_packs).await?;
        self.note_damage(self.drop_unused_refs(horizon, reach).await).await?;
        self.note_damage(self.collect_garbage().await).await
    }

    /// The caller holds all the locks.
    async fn drop_unused_refs(&self, horizon: SystemTime, reach: Reach) -> Result<()> {
        let listed = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).run().await?;
        let listed = String::from_utf8_lossy(&listed);
        let refs = Vec::from_iter(listed.lines().filter_map(|line| line.split_once(' ')));
        let is_branch = |name: &str| name.starts_with(BRANCHES);
        // A mirror without a branch serves a submodule or a dependency, and holds no pull request.
        if reach == Reach::AllButBranches && !refs.iter().any(|(_, name)| is_branch(name)) {
            return Ok(());
        }
        let is_spared =
            |name: &str| name.starts_with("refs/tags/") || reach == Reach::AllButBranches && is_branch(name);
        let candidates = refs.iter().filter(|(_, name)| !is_spared(name)).map(|(commit, _)| commit.to_string());
        let candidates = HashSet::from_iter(candidates);
        let now = self.now();
        let unused = self.in_folder(move |dir| unused_of(dir, candidates, horizon, now)).await?;
        let (doomed, staying): (Vec<_>, Vec<_>) =
            refs.into_iter().partition(|(commit, name)| unused.contains(*commit) && !is_spared(name));
        if doomed.is_empty() || doomed.len() < WORTHWHILE_REFS && !self.frees_enough(&doomed, &staying).await? {
            return Ok(());
        }
        let deletions: String = doomed.iter().map(|(_, name)| format!("delete {name}\n")).collect();
        tokio::fs::write(self.dir.join(GARBAGE), "").await?;
        self.git().args(["update-ref", "--stdin"]).input(deletions).run().await?;
        let forget =
            move |dir: &Path| unused.iter().try_for_each(|commit| fs::remove_file(dir.join(USES).join(commit)));
        Ok(self.in_folder(forget).await?)
    }

    /// The caller holds all the locks.
    async fn collect_garbage(&self) -> Result<()> {
        if !tokio::fs::try_exists(self.dir.join(GARBAGE)).await? {
            return Ok(());
        }
        // Loose objects go first, since that needs no room.
        self.git().args(["prune", "--expire=now"]).run().await?;
        if self.in_folder(has_room_to_repack).await? {
            let repack = self.git().setting("pack.threads", "2").setting("repack.writeBitmaps", "false");
            repack.args(["repack", "-a", "-d", "-q", "-n"]).run().await?;
            tokio::fs::remove_file(self.dir.join(GARBAGE)).await?;
        }
        Ok(())
    }

    /// Each ref is a commit and a name.
    async fn frees_enough(&self, doomed: &[(&str, &str)], staying: &[(&str, &str)]) -> Result<bool> {
        let doomed = doomed.iter().map(|(commit, _)| format!("{commit}\n"));
        let revisions: String = doomed.chain(staying.iter().map(|(commit, _)| format!("^{commit}\n"))).collect();
        let measure = self.git().args(["rev-list", "--objects", "--disk-usage", "--stdin"]).input(revisions);
        let freed: u64 = String::from_utf8_lossy(&measure.run().await?).trim().parse()?;
        let all = self.in_folder(|dir| Ok(size_of(&dir.join("objects")))).await?;
        Ok(freed.saturating_mul(WORTHWHILE_SHARE) >= all)
    }
}

/// A git that was ended, or met a full disk, leaves what it had written.
fn remove_unfinished_packs(mirror: &Path) -> io::Result<()> {
    let files = fs::read_dir(mirror.join("objects/pack")).into_iter().flatten().flatten();
    let is_unfinished = |file: &fs::DirEntry| {
        ["tmp_", ".tmp-"].iter().any(|start| file.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
    };
    files.filter(is_unfinished).try_for_each(|file| remove_tree(&file.path()))
}

fn has_room_to_repack(mirror: &Path) -> io::Result<bool> {
    let disk = statvfs(mirror)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize) > size_of(&mirror.join("objects")))
}

/// Dates what is needed, and tells when anything in the mirror was last used.
fn renew(mirror: &Path, needs: &Needs, now: SystemTime) -> Option<SystemTime> {
    let shelf = Shelf::of(mirror);
    for key in &needs.entries {
        shelf.use_entry(key, now);
    }
    for commit in &needs.commits {
        // The mirror may have lost the commit, and then the round fetches it again.
        let _ = set_date(&mirror.join(USES).join(commit.as_str()), now);
    }
    let uses = fs::read_dir(mirror.join(USES)).into_iter().flatten().flatten();
    // An earlier version noted no uses.
    uses.filter_map(|file| date_of(&file.path())).max().or_else(|| date_of(&mirror.join("FETCH_HEAD")))
}

/// Those that were last used before `horizon`. One whose use was never noted starts to age now.
fn unused_of(
    mirror: &Path,
    commits: HashSet<String>,
    horizon: SystemTime,
    now: SystemTime,
) -> io::Result<HashSet<String>> {
    let mut unused = HashSet::new();
    for commit in commits {
        match date_of(&mirror.join(USES).join(&commit)) {
            Some(date) => unused.extend((date < horizon).then_some(commit)),
            None => note_use(mirror, &commit, now)?,
        }
    }
    Ok(unused)
}
