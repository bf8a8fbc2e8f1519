//! What goes from a mirror with time, and what must not.

use std::time::Duration;

use tempfile::TempDir;

use super::{Repo, check_out, files_in, git, main};
use crate::model::{Base, Clock, Code, Pin, PullNumber, Sha, Sources};
use crate::workspace::{Merge, Mirrors, remove_tree};

const DAY: Duration = Duration::from_secs(24 * 3600);
const LARGE: u64 = 600_000;

/// A mirror in which a pull request with a large file has been merged and checked out.
struct Tested {
    repo: Repo,
    dir: TempDir,
    mirrors: Mirrors,
    clock: Clock,
    code: Code,
}

impl Tested {
    async fn new() -> Self {
        let (repo, dir, clock) = (Repo::new(), TempDir::new().unwrap(), Clock::default());
        let mirrors = Mirrors::new(dir.path().join("mirrors")).with_clock(clock.clone());
        let url = &repo.url();
        let tip = repo.commit(&[("a", "")]);
        repo.git(&["tag", "-a", "-m", "Release", "v1"]);
        let noise = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(2 * LARGE as usize));
        let head = repo.propose(&tip, &[("large", &noise)]);
        mirrors.fetch_pull(url, PullNumber(1), &head, &main(), None).await.unwrap();
        let Merge::Clean { commit, tree } = mirrors.merge(url, &tip, &head).await.unwrap() else { panic!() };
        check_out(&mirrors, url, &commit, &dir.path().join("kept/src")).await.unwrap();
        let base = Base { commit: tip.clone(), tree: tree.clone(), dependencies: Vec::new() };
        let target = Pin { url: url.clone(), branch: main(), sha: tip };
        let mut sources = Sources { commit, ..Sources::of_commit("A".into(), target, tree) };
        sources.tags.of_commit = mirrors.tags(url, &sources.commit).await.unwrap();
        let code = Code { sources, dependencies: Vec::new(), base, newly_disabled: Vec::new() };
        Self { repo, dir, mirrors, clock, code }
    }

    async fn has(&self, commit: &Sha) -> bool {
        self.mirrors.tree(&self.repo.url(), commit).await.is_ok()
    }

    fn remove_workspace(&self) {
        remove_tree(&self.dir.path().join("kept")).unwrap();
    }
}

#[tokio::test]
async fn a_pull_request_that_is_long_unused_goes_and_its_workspace_stays_whole() {
    let tested = Tested::new().await;
    let Tested { repo, dir, mirrors, clock, code } = &tested;
    let prune_after = async |time| {
        clock.advance(time);
        mirrors.fetch_branch(&repo.url(), &main(), None).await.unwrap();
        mirrors.prune(2 * DAY, &[]).await;
    };
    prune_after(DAY).await;
    assert!(tested.has(&code.sources.commit).await);
    prune_after(2 * DAY).await;
    assert!(!tested.has(&code.sources.commit).await);
    assert!(tested.has(&code.base.commit).await);
    git(&dir.path().join("kept/src"), &["fsck"]);

    tested.remove_workspace();
    assert!(mirrors.size().await > LARGE);
    prune_after(DAY).await;
    assert!(mirrors.size().await < LARGE / 2);
    check_out(mirrors, &repo.url(), &code.base.commit, &dir.path().join("next")).await.unwrap();
}

#[tokio::test]
async fn what_an_open_round_needs_stays_however_old_and_an_unused_mirror_goes_whole() {
    let tested = Tested::new().await;
    let Tested { repo, dir, mirrors, clock, code } = &tested;
    tested.remove_workspace();
    clock.advance(30 * DAY);
    mirrors.prune(DAY, &[code]).await;
    assert!(tested.has(&code.sources.commit).await);
    assert!(mirrors.has_tags(&repo.url(), code.sources.tags.of_commit.as_ref().unwrap()).await.unwrap());

    clock.advance(30 * DAY);
    let mirror = mirrors.mirror(&repo.url());
    let fetch = mirror.fetching.lock().await;
    mirrors.prune(DAY, &[]).await;
    assert!(tested.has(&code.sources.commit).await, "it was pruned under a fetch");
    drop(fetch);
    mirrors.prune(DAY, &[]).await;
    assert_eq!(files_in(dir.path()).len(), 0);
    assert!(mirrors.fetch_branch(&repo.url(), &main(), None).await.unwrap().is_some());
}

#[tokio::test]
async fn a_round_that_is_being_prepared_outlasts_any_age_and_trimming_spares_the_branches() {
    let tested = Tested::new().await;
    let Tested { repo, mirrors, clock, code, .. } = &tested;
    tested.remove_workspace();
    let tip = repo.commit(&[("b", "")]);
    mirrors.fetch_branch(&repo.url(), &main(), None).await.unwrap();
    mirrors.prune(Duration::ZERO, &[]).await;
    assert!(tested.has(&tip).await);

    clock.advance(DAY);
    mirrors.trim(&[]).await;
    assert!(!tested.has(&code.sources.commit).await);
    assert!(tested.has(&tip).await);
    assert!(mirrors.size().await < LARGE / 2);
}
