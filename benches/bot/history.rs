//! What failed attempts keep of a repository with a heavy history.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use autotester::demo::HubRepo;

use crate::rig::{Rig, median};

const COMMITS: usize = 10_000;
const FILE_BYTES: usize = 30_000;
const PULLS: usize = 10;
const JOBS: usize = 4;

/// Forty failed attempts, of ten pull requests between which the target moves on by ten commits.
pub fn checkouts() {
    let rig = Rig::new(1);
    let repo = &rig.repos[0];
    add_commits(repo, COMMITS);
    let mut poll = rig.autotester(&["poll", "--wait"], JOBS, "false");
    rig.amend_settings("\"jobs\":", "\"controls\":false,\"jobs\":");
    let mut seconds = Vec::new();
    for number in 0..PULLS {
        add_commits(repo, 10);
        repo.propose("maintainer", [("change", number.to_string())]);
        let start = Instant::now();
        assert!(poll.status().unwrap().success());
        seconds.push(start.elapsed().as_secs_f64());
    }
    let folders = |name| std::fs::read_dir(rig.path(name)).unwrap().map(|entry| entry.unwrap().path());
    let workspaces = folders("state/attempts").filter(|attempt| attempt.join("work/src/data").exists()).count();
    assert_eq!(workspaces, PULLS * JOBS);
    let mirror: f64 = folders("state/mirrors").map(|mirror| mib_in(&mirror.join("objects"))).sum();
    println!("  {COMMITS} commits: the mirror's objects take {mirror:.0} MiB");
    for (what, folder) in [("the 40 attempts keep", "state/attempts"), ("the whole state folder takes", "state")] {
        let mib = mib_in(&rig.path(folder));
        println!("  {what} {mib:.0} MiB, ratio {:.2}", mib / mirror);
    }
    let first = seconds.remove(0);
    println!("  a round of {JOBS} jobs: {first:.1} s with the first fetch, and then {:.2} s", median(seconds));
}

/// Each replaces one file by bytes that cannot be compressed.
fn add_commits(repo: &HubRepo, count: usize) {
    // The stand-in keeps all objects in this repository.
    let store = repo.git_dir().with_file_name("0.git");
    let mut import = Command::new("git");
    import.current_dir(store).args(["fast-import", "--quiet", "--force", "--depth=0"]);
    let mut import = import.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut script = BufWriter::new(import.stdin.take().unwrap());
    write!(script, "reset refs/heavy\nfrom {}\n", repo.tip("main")).unwrap();
    let mut data = vec![0; FILE_BYTES];
    let mut random = fastrand::Rng::new();
    for _ in 0..count {
        random.fill(&mut data);
        let header = "commit refs/heavy\nmark :1\ncommitter Author <author@example.org> 1700000000 +0000\ndata 0";
        write!(script, "{header}\nM 100644 inline data\ndata {FILE_BYTES}\n").unwrap();
        script.write_all(&data).unwrap();
        writeln!(script).unwrap();
    }
    writeln!(script, "get-mark :1").unwrap();
    drop(script);
    let output = import.wait_with_output().unwrap();
    assert!(output.status.success());
    repo.set_branch("main", String::from_utf8(output.stdout).unwrap().trim());
}

/// The blocks that it takes, as `du` counts them: a file with several names counts once.
fn mib_in(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    let blocks = HashMap::<_, _>::from_iter(files.map(|file| (file.ino(), file.blocks())));
    blocks.values().sum::<u64>() as f64 / 2048.
}
