//! `autotester demo`, as a newcomer runs it.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::scene::assert_has;

/// With no home and so no git identity, and with `folder` for its temporary files.
fn demo(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_autotester"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", folder);
    command.arg("demo").current_dir(folder);
    command
}

fn get(url: &str) -> io::Result<String> {
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut stream, mut answer) = (TcpStream::connect(host)?, String::new());
    write!(stream, "GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

#[test]
fn it_tells_its_story_serves_its_pages_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let mut child = demo(folder.path()).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let told = Vec::from_iter(lines.take_while(|line| !line.contains("Ctrl-C"))).join("\n");
    let pages = told.split_whitespace().filter(|word| word.starts_with("http://")).map(get);
    let pages: io::Result<Vec<_>> = pages.collect();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(child.wait().unwrap().success());

    for part in ["Compile error at src/dot.c", "Fault: this pull request", "AT: STALE", "Fault: a dependency"] {
        assert_has(&told, part);
    }
    assert_has(&told, "Excused flake in ");
    assert_has(&told, "the pool starts in time failed 1 of ");
    let [steps, dashboard] = &pages.unwrap()[..] else { panic!("two addresses are missing from:\n{told}") };
    assert_has(steps, "<strong>Fault: a dependency.</strong>");
    assert_has(dashboard, "Use eight threads");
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
