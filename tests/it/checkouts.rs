//! Submodules, and trees that cannot be checked out. What a checkout holds is in the modules below.

use std::path::Path;
use std::process::Command;

use autotester::demo::{Commit, HubPull, HubRepo};
use serde_json::json;

use crate::crash_rig::{assert_passed, exits_with, verdict};
use crate::scene::{Scene, TESTS, assert_has, status_comment};

mod refs;
pub mod sharing;

const UNUSABLE: &str = "cannot be checked out";

fn declare(path: &str, url: &str) -> String {
    format!("[submodule \"{path}\"]\npath = {path}\nurl = {url}\n")
}

/// A scene whose target has the submodule `ext/lib`.
fn with_library(jobs: &str, rules: &str) -> (Scene, HubRepo) {
    let scene = Scene::with_rules(jobs, &format!("controls: false\n{rules}"));
    let library = scene.hub.create_repo("example/lib", [("lib.c", "good"), ("notes.md", "")]);
    let declared = Commit::default().file(".gitmodules", declare("ext/lib", &library.clone_url()));
    scene.repo.commit("main", declared.submodule("ext/lib", &library.tip("main")));
    (scene, library)
}

#[track_caller]
fn assert_unusable(pull: &HubPull) {
    let status = &pull.statuses()[TESTS];
    assert_eq!(status.state, "failure", "{}", status_comment(pull));
    assert_has(&format!("{status:?}"), UNUSABLE);
}

fn filtered_jobs() -> String {
    let filters = [
        ("folder", "paths", "ext/lib/"),
        ("stars", "paths", "ext/lib/**"),
        ("sources", "paths", "**/*.c"),
        ("bare", "paths", "ext/lib"),
        ("headers", "paths", "**/*.h"),
        ("docs", "paths", "docs/"),
        ("shallow", "paths_ignore", "ext/*"),
        ("ignored", "paths_ignore", "ext/"),
    ];
    let jobs = filters.map(|(name, key, pattern)| json!({"name": name, key: pattern, "steps": "true"}));
    json!({ "jobs": jobs }).to_string()
}

fn names_run(scene: &Scene) -> String {
    scene.runs().join(" ").replace("pull_request ", "")
}

#[test]
fn path_filters_see_what_changed_inside_a_submodule() {
    let (scene, library) = with_library(&filtered_jobs(), "submodules: true");
    let moved = library.commit("main", [("lib.c", "bad")]);
    scene.repo.propose("maintainer", Commit::default().submodule("ext/lib", &moved));
    scene.settle();
    assert_eq!(names_run(&scene), "bare folder shallow sources stars");
}

#[test]
fn anything_may_have_changed_in_a_submodule_that_is_not_fetched_or_behind_a_new_link() {
    let (scene, library) = with_library(&filtered_jobs(), "");
    let moved = library.commit("main", [("lib.c", "bad")]);
    for change in [Commit::default().submodule("ext/lib", &moved), Commit::default().symlink("ext/lib", "lib-2")] {
        scene.repo.propose("maintainer", change);
        scene.settle();
        assert_eq!(names_run(&scene), "bare folder headers shallow sources stars");
    }
}

#[test]
fn a_new_submodule_is_checked_out_only_from_a_url_that_the_target_names() {
    let (scene, library) = with_library("jobs: [{ name: build, steps: 'test -e tpl/new/lib.c' }]", "submodules: true");
    let other = scene.hub.create_repo("example/fft", [("lib.c", "")]);
    let adding = |repo: &HubRepo, url: &str| {
        let modules = declare("ext/lib", &library.clone_url()) + &declare("tpl/new", url);
        Commit::default().file(".gitmodules", modules).submodule("tpl/new", &repo.tip("main"))
    };
    let known = scene.repo.propose("maintainer", adding(&library, "../lib"));
    let unknown = scene.repo.propose("maintainer", adding(&other, &other.clone_url()));
    let undeclared = scene.repo.propose("maintainer", Commit::default().submodule("tpl/new", &other.tip("main")));
    scene.settle();
    assert_passed(&known);
    assert_unusable(&unknown);
    assert_unusable(&undeclared);
    assert_eq!(scene.runs().len(), 1);

    let modules = declare("ext/lib", &library.clone_url()) + &declare("tpl/new", &other.clone_url());
    scene.repo.commit("main", [(".gitmodules", modules)]);
    unknown.comment("maintainer", "/autotest retest");
    scene.settle();
    assert_passed(&unknown);
}

#[test]
fn a_submodule_commit_that_was_never_pushed_is_for_the_author_to_mend() {
    let (scene, _) = with_library("jobs: [{ name: build, steps: 'true' }]", "submodules: true");
    let unpushed = scene.path("unpushed");
    git(&scene.path(""), &["init", "-q", "unpushed"]);
    git(&unpushed, &["commit", "-q", "--allow-empty", "-m", "Not pushed"]);
    let commit = git(&unpushed, &["rev-parse", "HEAD"]);
    let pull = scene.repo.propose("maintainer", Commit::default().submodule("ext/lib", &commit));
    exits_with(0, &scene, &["poll", "--wait"]);
    assert_unusable(&pull);

    let server = scene.hub.create_repo("example/spare", [("a", "")]).git_dir().with_file_name("0.git");
    git(&unpushed, &["push", "-q", server.to_str().unwrap(), "HEAD:refs/heads/late"]);
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_passed(&pull);
}

#[test]
fn a_submodule_whose_server_fails_is_no_fault_of_the_author() {
    let (scene, library) = with_library("jobs: [{ name: build, steps: 'true' }]", "submodules: true");
    let moved = library.commit("main", [("lib.c", "new")]);
    let pull = scene.repo.propose("maintainer", Commit::default().submodule("ext/lib", &moved));
    library.delete();
    exits_with(2, &scene, &["poll", "--wait"]);
    assert_ne!(verdict(&pull), "failure");
    assert_ne!(verdict(&pull), "success");
}

#[test]
fn a_pull_request_can_replace_a_submodule_commit_that_the_target_has_lost() {
    let (scene, library) = with_library("jobs: [{ name: build, paths: '**/*.c', steps: 'true' }]", "submodules: true");
    scene.repo.commit("main", Commit::default().submodule("ext/lib", &"1".repeat(40)));
    let pull = scene.repo.propose("maintainer", Commit::default().submodule("ext/lib", &library.tip("main")));
    scene.settle();
    assert_passed(&pull);
    assert_eq!(names_run(&scene), "build");
}

#[test]
fn a_tree_that_no_machine_could_check_out_is_for_the_author_to_mend() {
    let scene = Scene::new("jobs: [{ name: build, steps: 'true' }]");
    let changes = [
        Commit::default().file(&"n".repeat(300), ""),
        Commit::default().file(&format!("{}/a.c", "é".repeat(128)), ""),
        Commit::default().file(&format!("{}a.c", format!("{}/", "d".repeat(200)).repeat(21)), ""),
        Commit::default().symlink("far", &"x/".repeat(2100)),
        Commit::default().symlink("nowhere", ""),
        Commit::default().file("docs/.GIT/config", ""),
    ];
    let pulls = changes.map(|change| scene.repo.propose("maintainer", change));
    let longest = scene.repo.propose("maintainer", [("n".repeat(255), "")]);
    scene.settle();
    pulls.iter().for_each(assert_unusable);
    assert_passed(&longest);
    assert_eq!(scene.runs().len(), 1);
}

pub fn git(folder: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args(["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "protocol.file.allow=always"]);
    let output = git.args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn run_tests_what_is_not_committed_in_submodules() {
    let step =
        "grep -q edited middle/a.h; test -e middle/new.h; test ! -e middle/gone.h; grep -q edited middle/inner/a.h";
    let scene = Scene::new(&json!({"jobs": [{"name": "build", "submodules": true, "steps": step}]}).to_string());
    for (name, submodule) in [("inner", None), ("middle", Some("inner")), ("tree", Some("middle"))] {
        let folder = scene.path(name);
        git(&scene.path(""), &["init", "-q", name]);
        scene.write(&format!("{name}/a.h"), "");
        scene.write(&format!("{name}/gone.h"), "");
        if let Some(submodule) = submodule {
            git(&folder, &["submodule", "-q", "add", &format!("../{submodule}")]);
            git(&folder, &["config", "-f", ".gitmodules", &format!("submodule.{submodule}.ignore"), "dirty"]);
        }
        git(&folder, &["add", "."]);
        git(&folder, &["commit", "-q", "-m", "First"]);
    }
    git(&scene.path("tree"), &["submodule", "-q", "update", "--init", "--recursive"]);
    for path in ["middle/a.h", "middle/new.h", "middle/inner/a.h"] {
        scene.write(&format!("tree/{path}"), "edited");
    }
    scene.remove("tree/middle/gone.h");
    exits_with(0, &scene, &["run", "--jobs", "jobs.yaml", "tree"]);

    git(&scene.path("tree"), &["clone", "-q", "../inner", "stray"]);
    assert_has(&exits_with(0, &scene, &["run", "--jobs", "jobs.yaml", "tree"]), "stray stays empty");
}
