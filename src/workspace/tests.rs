//! Real git on scratch repositories.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect};
use tempfile::TempDir;

use super::*;
use crate::model::{Branch, MERGE_IDENTITY, MERGE_MESSAGE, PullNumber, Sha};

mod borrowing;
mod pruning;

struct Repo(TempDir);

impl Repo {
    fn new() -> Self {
        let repo = Self(TempDir::new().unwrap());
        repo.git(&["init", "-q", "-b", "main"]);
        repo
    }

    fn url(&self) -> String {
        self.0.path().canonicalize().unwrap().to_str().unwrap().to_owned()
    }

    fn git(&self, args: &[&str]) -> String {
        git(self.0.path(), args)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn commit(&self, files: &[(&str, &str)]) -> Sha {
        for (path, text) in files {
            self.write(path, text);
            self.git(&["add", path]);
        }
        self.git(&["commit", "-q", "--allow-empty", "-m", "change"]);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }

    /// Commits on top of `base`, and offers that as pull request 1 only.
    fn propose(&self, base: &Sha, files: &[(&str, &str)]) -> Sha {
        self.git(&["checkout", "-q", base.as_str()]);
        let head = self.commit(files);
        self.git(&["update-ref", "refs/pull/1/head", head.as_str()]);
        self.git(&["checkout", "-q", "main"]);
        head
    }

    fn link(&self, path: &str, commit: &Sha) {
        self.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
    }
}

fn git(dir: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(dir).args(args).envs(MERGE_IDENTITY).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = git.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn mirrors() -> (TempDir, Mirrors) {
    let dir = TempDir::new().unwrap();
    let mirrors = Mirrors::new(dir.path().join("mirrors"));
    (dir, mirrors)
}

/// With the present tags. The history goes beside the checkout.
async fn check_out(mirrors: &Mirrors, url: &str, commit: &Sha, into: &Path) -> anyhow::Result<()> {
    let tags = mirrors.tags(url, commit).await?;
    let checkout = Checkout { url: url.into(), commit: commit.clone(), tags, branches: Default::default() };
    mirrors.checkout(&checkout, into, &into.with_extension("history")).await
}

fn main() -> Branch {
    "main".into()
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

#[tokio::test]
async fn the_merge_is_the_one_that_git_makes_and_its_checkout_stands_alone() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let base = repo.commit(&[("a.c", "1\n2\n3\n4\n"), ("old name.c", "x\n")]);
    let head = repo.propose(&base, &[("a.c", "one\n2\n4\n5\n6\n"), ("dir/é \"b\".c", "b\n")]);
    let target = repo.commit(&[("c.c", "c\n")]);
    assert_eq!(mirrors.fetch_pull(url, PullNumber(1), &head, &main(), None).await.unwrap(), Some(target.clone()));

    let Merge::Clean { commit, tree } = mirrors.merge(url, &target, &head).await.unwrap() else { panic!() };
    repo.git(&["merge", "-q", "--no-ff", "-m", MERGE_MESSAGE, head.as_str()]);
    assert_eq!(repo.git(&["rev-parse", "HEAD", "HEAD^{tree}"]), format!("{commit}\n{tree}"));
    assert_eq!(mirrors.merge(url, &commit, &head).await.unwrap(), Merge::Clean { commit: commit.clone(), tree });
    assert_eq!(mirrors.first_parent(url, &commit).await.unwrap(), Some(target.clone()));
    assert_eq!(mirrors.first_parent(url, &base).await.unwrap(), None);
    assert_eq!(mirrors.changed_paths(url, &target, &commit).await.unwrap(), ["a.c", "dir/é \"b\".c"]);
    assert_eq!(mirrors.changed_lines(url, &target, &commit, "a.c").await.unwrap(), [1..=1, 4..=5]);

    let into = dir.path().join("src");
    check_out(&mirrors, url, &commit, &into).await.unwrap();
    assert!(check_out(&mirrors, url, &commit, &into).await.is_err());
    assert!(files_in(&into).iter().all(|file| file.metadata().unwrap().nlink() == 1));
    remove_tree(&dir.path().join("mirrors")).unwrap();
    git(&into, &["fsck"]);
    assert_eq!(git(&into, &["status", "--porcelain"]), "");
    assert_eq!(git(&into, &["rev-list", "--count", "HEAD"]), "4");
    assert_eq!(&git(&into, &["remote", "get-url", "origin"]), url);
}

#[tokio::test]
async fn conflicts_name_their_files() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let head = repo.propose(&repo.commit(&[("a b", "0\n")]), &[("a b", "1\n")]);
    let target = repo.commit(&[("a b", "2\n")]);
    repo.git(&["checkout", "-q", "--orphan", "other"]);
    let unrelated = repo.commit(&[]);
    mirrors.fetch_pull(url, PullNumber(1), &head, &main(), None).await.unwrap();
    assert!(mirrors.merge(url, &target, &unrelated).await.is_err());
    mirrors.fetch_commit(url, &unrelated, None).await.unwrap();
    assert_eq!(mirrors.merge(url, &target, &head).await.unwrap(), Merge::Conflict(vec!["a b".into()]));
    assert_eq!(mirrors.merge(url, &target, &unrelated).await.unwrap(), Merge::Conflict(vec![]));
}

#[tokio::test]
async fn a_head_is_had_exactly_or_not_at_all() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let base = repo.commit(&[]);
    let replaced = repo.propose(&base, &[("a", "1")]);
    let head = repo.propose(&base, &[("a", "2")]);
    let fetch =
        async |pull, head, target: &str| mirrors.fetch_pull(url, PullNumber(pull), head, &target.into(), None).await;
    assert_eq!(fetch(1, &replaced, "main").await.unwrap(), Some(base.clone()));
    assert_eq!(mirrors.read_file(url, &replaced, "a", 1).await.unwrap().unwrap(), b"1");
    assert_eq!(fetch(2, &head, "main").await.unwrap(), Some(base));
    assert_eq!(fetch(1, &head, "gone").await.unwrap(), None);
    let unknown = "1".repeat(40).parse().unwrap();
    assert!(fetch(1, &unknown, "main").await.unwrap_err().to_string().contains("cannot fetch commit"));
}

#[tokio::test]
async fn names_stay_data() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let tip = repo.commit(&[]);
    for name in ["-x", "--upload-pack=false", "a'\"$(false)`;`", "a", "a/b"] {
        repo.git(&["update-ref", &format!("refs/heads/{name}"), tip.as_str()]);
        assert_eq!(mirrors.fetch_branch(url, &name.into(), None).await.unwrap(), Some(tip.clone()));
        repo.git(&["update-ref", "-d", &format!("refs/heads/{name}")]);
        assert_eq!(mirrors.fetch_branch(url, &name.into(), None).await.unwrap(), None);
    }
    assert!(mirrors.fetch_branch(url, &"*".into(), None).await.is_err());
    assert!(mirrors.fetch_branch(&format!("{url}/absent"), &main(), None).await.is_err());
}

#[tokio::test]
async fn a_reference_is_a_branch_a_tag_or_a_commit() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let first = repo.commit(&[]);
    repo.git(&["tag", "-a", "-m", "release", "v1"]);
    let second = repo.commit(&[]);
    for (name, commit) in [(first.as_str(), &first), ("v1", &first), ("main", &second), ("refs/heads/main", &second)] {
        assert_eq!(&mirrors.fetch_reference(url, &name.into(), None).await.unwrap(), commit);
    }
    let error = mirrors.fetch_reference(url, &first.short().into(), None).await.unwrap_err();
    assert!(error.to_string().contains("full SHA"), "{error}");
}

#[tokio::test]
async fn files_are_read_within_a_limit() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let tip = repo.commit(&[("ci/jobs.yaml", "jobs")]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    assert_eq!(mirrors.read_file(url, &tip, "./ci/jobs.yaml", 4).await.unwrap().unwrap(), b"jobs");
    assert_eq!(mirrors.read_file(url, &tip, "absent", 4).await.unwrap(), None);
    assert!(mirrors.read_file(url, &tip, "ci/jobs.yaml", 3).await.unwrap_err().to_string().contains("limit"));
    assert!(mirrors.read_file(url, &tip, "ci", 99).await.is_err());
    assert!(mirrors.read_file(url, &"1".repeat(40).parse().unwrap(), "absent", 4).await.is_err());
}

#[tokio::test]
async fn a_damaged_mirror_is_mended() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    repo.commit(&[("a", "0")]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    let mirror = mirrors.mirror(url).dir.clone();
    let overwrite = |part: &str, text: &str| {
        for file in files_in(&mirror.join(part)) {
            fs::remove_file(&file).and_then(|()| fs::write(file, text)).unwrap();
        }
    };
    let damages: [&dyn Fn(); 7] = [
        &|| files_in(&mirror.join("refs")).iter().for_each(|name| fs::write(name.with_extension("lock"), "").unwrap()),
        &|| overwrite("objects", "garbage"),
        &|| overwrite("objects", ""),
        &|| overwrite("HEAD", "garbage"),
        &|| overwrite("config", "[["),
        &|| overwrite("refs", "garbage"),
        &|| remove_tree(&mirror.join("objects")).unwrap(),
    ];
    for (number, damage) in damages.iter().enumerate() {
        damage();
        let tip = repo.commit(&[("b", &number.to_string())]);
        assert_eq!(mirrors.fetch_branch(url, &main(), None).await.expect("a fetch mends it"), Some(tip.clone()));
        check_out(&mirrors, url, &tip, &dir.path().join(number.to_string())).await.unwrap();
    }

    // A fetch reads no old blob, so only the checkout can notice this one.
    remove_tree(&mirror.join("shelf")).unwrap();
    let tip = repo.git(&["rev-parse", "HEAD"]).parse().unwrap();
    let blob = repo.git(&["rev-parse", "HEAD:a"]);
    overwrite(&format!("objects/{}/{}", &blob[..2], &blob[2..]), "garbage");
    assert!(check_out(&mirrors, url, &tip, &dir.path().join("broken")).await.is_err());
    mirrors.fetch_commit(url, &tip, None).await.unwrap();
    check_out(&mirrors, url, &tip, &dir.path().join("mended")).await.unwrap();
}

#[tokio::test]
async fn submodule_urls_come_from_the_target() {
    let (inner, middle, outer, (_dir, mirrors)) = (Repo::new(), Repo::new(), Repo::new(), mirrors());
    let declare = |path: &str, url: &str| format!("[submodule \"{path}\"]\npath = {path}\nurl = {url}\n");
    let inner_tip = inner.commit(&[]);
    middle.link("inner", &inner_tip);
    let relative = format!("../{}", inner.0.path().file_name().unwrap().display());
    outer.link("lib/middle", &middle.commit(&[(".gitmodules", &declare("inner", &relative))]));
    let target = outer.commit(&[(".gitmodules", &declare("lib/middle", &middle.url()))]);
    let moved = middle.commit(&[(".gitmodules", &declare("inner", "../absent"))]);
    outer.link("lib/middle", &moved);
    let head = outer.commit(&[(".gitmodules", &declare("lib/middle", "../absent"))]);

    mirrors.fetch_branch(&outer.url(), &main(), None).await.unwrap();
    let found = mirrors.submodules(&outer.url(), &head, &target, None).await.unwrap();
    let found: Vec<_> = found.into_iter().map(|module| (module.path, module.url, module.sha)).collect();
    assert_eq!(
        found,
        [("lib/middle".into(), middle.url(), moved), ("lib/middle/inner".into(), inner.url(), inner_tip)]
    );
}

#[tokio::test]
async fn a_nested_submodule_is_compared_and_needs_a_url_that_the_target_names() {
    let (inner, middle, outer, (_dir, mirrors)) = (Repo::new(), Repo::new(), Repo::new(), mirrors());
    let declare = |path: &str, url: &str| format!("[submodule \"{path}\"]\npath = {path}\nurl = {url}\n");
    outer.link("middle", &middle.commit(&[("kept.c", "")]));
    let unaware = outer.commit(&[(".gitmodules", &declare("middle", &middle.url()))]);
    let aware = outer.commit(&[(".gitmodules", &(declare("middle", &middle.url()) + &declare("any", &inner.url())))]);
    middle.link("inner", &inner.commit(&[("new.c", "")]));
    outer.link("middle", &middle.commit(&[(".gitmodules", &declare("inner", &inner.url()))]));
    let url = &outer.url();
    let head = outer.commit(&[]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();

    let usability = async |target, wanted| mirrors.usability(url, &head, target, wanted, None).await.unwrap();
    let Usability::Unusable(advice) = usability(&unaware, SubmoduleUse::CheckedOut).await else { panic!() };
    assert!(advice.starts_with(&format!("The submodule middle/inner comes from {}, ", inner.url())), "{advice}");
    assert_eq!(usability(&unaware, SubmoduleUse::LeftEmpty).await, Usability::Usable);
    assert_eq!(usability(&aware, SubmoduleUse::CheckedOut).await, Usability::Usable);

    let submodules = mirrors.submodules(url, &head, &aware, None).await.unwrap();
    let touched = mirrors.touched_paths(url, &aware, &head, &submodules).await.unwrap();
    assert_eq!(touched, ["middle", "middle/.gitmodules", "middle/inner", "middle/inner/new.c"]);
    assert_eq!(mirrors.touched_paths(url, &aware, &head, &[]).await.unwrap(), ["middle", "middle/"]);
}

#[tokio::test]
async fn a_snapshot_is_the_work_tree_and_leaves_the_repository_alone() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let listing = async |name: &str| {
        let pin = mirrors.snapshot(repo.0.path()).await.unwrap();
        check_out(&mirrors, &pin.url, &pin.sha, &dir.path().join(name)).await.unwrap();
        git(&dir.path().join(name), &["grep", ""])
    };
    repo.write("first", "0");
    assert_eq!(listing("unborn").await, "first:0");

    let head = repo.commit(&[("first", "1"), ("gone", "1"), ("folder/a", "1"), (".gitignore", "*.o")]);
    let clean = mirrors.snapshot(&repo.0.path().join("folder")).await.unwrap();
    assert_eq!((clean.url, clean.branch, clean.sha), (repo.url(), main(), head));

    remove_tree(&repo.0.path().join("gone")).and(remove_tree(&repo.0.path().join("folder"))).unwrap();
    for path in ["first", "folder", "new/file", "ignored.o", "forced.o"] {
        repo.write(path, "2");
    }
    repo.git(&["add", "-f", "forced.o"]);
    let state = || files_in(repo.0.path()).iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = state();
    assert_eq!(listing("dirty").await, ".gitignore:*.o\nfirst:2\nfolder:2\nforced.o:2\nnew/file:2");
    assert_eq!(state(), before);

    let error = mirrors.snapshot(&dir.path().join("absent")).await.unwrap_err();
    assert!(error.to_string().contains("not in a git work tree"), "{error}");
}

#[tokio::test]
async fn a_shallow_clone_can_be_tested() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    repo.commit(&[]);
    repo.commit(&[("a", "1")]);
    git(dir.path(), &["clone", "-q", "--depth=1", &format!("file://{}", repo.url()), "shallow"]);
    let pin = mirrors.snapshot(&dir.path().join("shallow")).await.unwrap();
    check_out(&mirrors, &pin.url, &pin.sha, &dir.path().join("src")).await.unwrap();
    assert_eq!(git(&dir.path().join("src"), &["rev-list", "--count", "HEAD"]), "1");

    git(&dir.path().join("shallow"), &["fetch", "-q", "--unshallow"]);
    let pin = mirrors.snapshot(&dir.path().join("shallow")).await.unwrap();
    check_out(&mirrors, &pin.url, &pin.sha, &dir.path().join("deep")).await.unwrap();
    assert_eq!(git(&dir.path().join("deep"), &["rev-list", "--count", "HEAD"]), "2");
}

#[tokio::test]
async fn a_merge_obeys_the_attributes_of_the_target_alone() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let lines = "1\n2\n3\n4\n5\n";
    let base = repo.commit(&[("docs/NEWS", "0\n"), ("AUTHORS", "0\n"), ("mesh", lines)]);
    let attributes = [("docs/.gitattributes", "NEWS merge=union"), (".gitattributes", "mesh binary")];
    repo.commit(&attributes);
    let target = repo.commit(&[("docs/NEWS", "0\nours\n"), ("AUTHORS", "ours\n"), ("mesh", &format!("0\n{lines}"))]);
    let merge = async |base, files: &[(&str, &str)]| {
        let head = repo.propose(base, files);
        mirrors.fetch_pull(url, PullNumber(1), &head, &main(), None).await.unwrap();
        mirrors.merge(url, &target, &head).await.unwrap()
    };
    let Merge::Clean { commit, .. } = merge(&base, &[("docs/NEWS", "0\ntheirs\n")]).await else { panic!() };
    assert_eq!(mirrors.read_file(url, &commit, "docs/NEWS", 99).await.unwrap().unwrap(), b"0\nours\ntheirs\n");
    assert_eq!(merge(&base, &[("mesh", &format!("{lines}6\n"))]).await, Merge::Conflict(vec!["mesh".into()]));
    let own_rule = [("AUTHORS", "theirs\n"), (".gitattributes", "* merge=union")];
    assert_eq!(merge(&base, &own_rule).await, Merge::Conflict(vec![".gitattributes".into(), "AUTHORS".into()]));
}

/// A newer git may come first on the PATH, where the system's own is what an operator has.
#[test]
fn the_systems_git_merges_and_checks_out_alike() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env("PATH", format!("/usr/bin:{}", std::env::var("PATH").unwrap()));
    let output = tests.args(["a_merge_obeys_the_attributes", "the_merge_is_the_one_that_git_makes"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 2 passed"), "{output:?}");
}

/// A server that asks for credentials and notes those that it gets, or else sends git on to another.
async fn server(moved_to: Option<String>) -> (String, Arc<parking_lot::Mutex<Vec<String>>>) {
    let seen = Arc::<parking_lot::Mutex<Vec<String>>>::default();
    let noted = seen.clone();
    let answer = async move |uri: Uri, headers: HeaderMap| {
        noted.lock().extend(headers.get(header::AUTHORIZATION).map(|value| value.to_str().unwrap().to_owned()));
        match moved_to {
            Some(other) => Redirect::temporary(&format!("{other}{uri}")).into_response(),
            None => (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Basic")]).into_response(),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (url, seen)
}

#[tokio::test]
async fn the_token_goes_only_to_its_own_server() {
    let (_dir, mirrors) = mirrors();
    let ((own, own_saw), (other, other_saw)) = (server(None).await, server(None).await);
    let (moved, _) = server(Some(other.clone())).await;
    for (owner, fetched) in [(&own, &own), (&own, &other), (&moved, &moved)] {
        let access = Access { url: format!("{owner}/a.git"), token: "$e'cret".into(), ca_file: None };
        assert!(mirrors.fetch_branch(&format!("{fetched}/b.git"), &main(), Some(&access)).await.is_err());
    }
    let credentials = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, "x-access-token:$e'cret");
    assert_eq!(own_saw.lock().first(), Some(&format!("Basic {credentials}")));
    assert_eq!(*other_saw.lock(), [""; 0]);
}

#[tokio::test]
async fn packing_a_mirror_keeps_what_it_had() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let replaced = repo.commit(&[("a", "replaced")]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    repo.git(&["commit", "-q", "--amend", "-m", "forced"]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    // These blobs all lie in the folder by which the loose objects are judged.
    repo.commit(&["32", "119", "334"].map(|text| (text, text)));
    let sample = mirrors.mirror(url).dir.join("objects/17");
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    assert!(sample.exists());
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    assert!(!sample.exists());
    check_out(&mirrors, url, &replaced, &dir.path().join("src")).await.unwrap();
}

/// Runs other tests again in a process of their own, whose user has settings that would spoil their results.
#[test]
fn the_users_git_settings_change_nothing() {
    let home = TempDir::new().unwrap();
    let path = |name: &str| home.path().join(name);
    fs::create_dir(path("hooks")).unwrap();
    symlink("/bin/false", path("hooks/reference-transaction")).unwrap();
    fs::write(path("attributes"), "* merge=union eol=crlf").unwrap();
    let settings = "[core]\nhooksPath = ~/hooks\nattributesFile = ~/attributes\n[commit]\ngpgSign = true\n\
         [i18n]\ncommitEncoding = latin1\n";
    fs::write(path("settings"), settings).unwrap();
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env("HOME", home.path()).env("GIT_CONFIG_GLOBAL", path("settings"));
    let output = tests.args(["the_merge_is_the_one_that_git_makes", "conflicts_name_their_files"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 2 passed"), "{output:?}");
}
