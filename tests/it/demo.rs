//! `autotester demo`, as a newcomer runs it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use rustix::process::Signal;
use tempfile::TempDir;
use url::{Position, Url};

use crate::installation::Process;
use crate::scene::{assert_has, eventually};
use crate::web::get;

/// With no home and so no git identity, and with `folder` for its temporary files.
fn demo(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_autotester"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", folder);
    command.arg("demo").current_dir(folder);
    command
}

/// A demo that has told its story.
pub struct ServingDemo {
    process: Process,
    folder: TempDir,
    pub story: String,
    dashboard: String,
}

impl ServingDemo {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let process = Process::start(demo(folder.path()));
        eventually("the story has ended", || process.output().contains("Ctrl-C"));
        let told = process.output();
        let addresses = Vec::from_iter(told.split_whitespace().filter(|word| word.starts_with("http://")));
        let [story, dashboard] = addresses[..] else { panic!("two addresses are missing from:\n{told}") };
        Self { process, folder, story: story.into(), dashboard: dashboard.into() }
    }
}

#[track_caller]
fn page(url: &str) -> String {
    let url: Url = url.parse().unwrap();
    let answer = get(url.authority().parse().unwrap(), &url[Position::BeforePath..Position::AfterQuery]);
    assert_eq!(answer.status, 200, "{url}");
    answer.body
}

#[test]
fn it_tells_its_story_serves_its_pages_and_leaves_nothing_behind() {
    let ServingDemo { process, folder, story, dashboard } = ServingDemo::start();
    let told = process.output();
    for part in ["Compile error at src/dot.c", "Fault: this pull request", "AT: STALE", "Fault: a dependency"] {
        assert_has(&told, part);
    }
    assert_has(&told, "Excused flake in ");
    assert_has(&told, "the pool starts in time failed 1 of ");
    assert_has(&page(&story), "<strong>Fault: a dependency.</strong>");
    // A reproducer's here-documents end only at the start of a line.
    assert_has(&page(&story), "\nEND\n");
    assert_has(&page(&dashboard), "Use eight threads");
    assert_has(&page(&dashboard), &format!(r#"href="{story}""#));

    // Whatever the dashboard or a comment links to on GitHub is there, and leads back to the story.
    let to_github = Regex::new(&format!(r#"href="({story}[^"]+)""#)).unwrap();
    let own = ["", "rounds/1", "branches"].map(|path| format!("{dashboard}{path}"));
    let pulls = (1..=6).map(|number| format!("{story}example/kernels/pull/{number}"));
    let pages = String::from_iter(own.into_iter().chain(pulls).map(|url| page(&url)));
    let links = BTreeSet::from_iter(to_github.captures_iter(&pages).map(|found| found[1].to_owned()));
    links.iter().for_each(|link| assert_has(&page(link), "Back to the story"));
    assert!(["/pull/", "/blob/", "/commit/"].iter().all(|kind| links.iter().any(|it| it.contains(kind))), "{links:?}");

    process.signal(Signal::INT);
    process.ends_with(0);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn it_reuses_its_own_folder_and_leaves_out_what_a_compiler_cannot_build() {
    let folder = TempDir::new().unwrap();
    let (tools, kept) = (folder.path().join("tools"), folder.path().join("my demo"));
    fs::create_dir_all(kept.join("state")).unwrap();
    for name in [".autotester-demo", "notes.txt", "state/earlier"] {
        fs::write(kept.join(name), "").unwrap();
    }
    // Every name leads to one compiler, which has no OpenMP.
    let path = std::env::var("PATH").unwrap();
    fs::create_dir(&tools).unwrap();
    for name in ["cc", "gcc", "clang", "icx", "nvc", "amdclang"] {
        let script = format!("#!/bin/sh\ncase \"$*\" in *-fopenmp*) exit 1;; esac\nPATH='{path}' exec cc \"$@\"\n");
        fs::write(tools.join(name), script).unwrap();
        fs::set_permissions(tools.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = demo(folder.path());
    let output = command.env("PATH", format!("{}:{path}", tools.display())).args(["--exit", "--dir", "my demo"]);
    let output = output.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let told = String::from_utf8(output.stdout).unwrap();
    assert_has(&told, "Compilers: cc (without OpenMP).");
    assert_has(&told, "All 2 required jobs passed");
    assert_has(&fs::read_to_string(kept.join("index.html")).unwrap(), "Add a dot product");
    assert!(kept.join("notes.txt").exists() && !kept.join("state/earlier").exists());
}

#[test]
fn it_refuses_a_folder_of_the_users_and_a_machine_without_a_compiler() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("state")).unwrap();
    let complaint = |command: &mut Command| {
        let output = command.arg("--exit").output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_has(&complaint(demo(folder.path()).args(["--dir", "."])), "neither empty nor an earlier demo's");
    assert_has(&complaint(demo(folder.path()).env("PATH", folder.path())), "no C compiler on PATH");
    let left = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(left), ["state"]);
}
