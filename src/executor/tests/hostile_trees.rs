//! Cleaning up after a job that leaves deep and closed folders, as a user who is not root.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::rig::{PLAIN, Rig, job};
use crate::config::Job;
use crate::executor::CacheWrites;
use crate::executor::host::ShellHost;
use crate::executor::shell::{self, Script};

const NOBODY: u32 = 65534;

/// Leaves a megabyte at the bottom of folders that are deeper than any path may be, and closes some on the way.
const BURY: &str = r#"bury() {
  head -c 1000000 /dev/zero >d
  for _ in {1..22}; do mkdir -p "new/$deep"; mv d "new/$deep"; chmod 000 "new/$deep"; mv new d; done
  chmod 000 d
}
deep=$(printf 'd/%.0s' {1..100})
bury; cd "$AUTOTESTER_CACHE/pip"; bury; chmod 000 ../.. .
"#;

#[test]
fn a_discarded_cache_is_removed_and_the_rest_is_measured_and_removed() {
    let rig = Rig::plain();
    let mut launch = rig.launch(Job { cache: vec!["pip".into()], ..job(&[BURY]) });
    launch.cache.writes = CacheWrites::Discard;
    let is_root = rustix::process::geteuid().is_root();
    for entry in walkdir::WalkDir::new(rig.root.path()).into_iter().filter(|_| is_root) {
        chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let run = |script: Script| {
        let mut command = Command::new("bash");
        command.args(["--norc", "-ec", &script.into_text()]).current_dir("/");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let host = ShellHost::new(&PLAIN, 1 << 20, None, &rig.settings);
    let folder = host.folder(&launch);
    let record = run(host
        .supervisor
        .install(&launch, &host.folders(&launch), &[])
        .include("bash supervisor.sh; cat exit ../log"));
    assert!(record.contains("\npassed\n"), "{record}");
    assert!(!launch.folder.work().join("cache").exists());

    let on_host = |function| run(Script::new(shell::TREES).include(shell::HOST).call(function, [&folder]));
    let bytes: u64 = on_host("measure_copy").split('\t').next().unwrap().parse().unwrap();
    assert!(bytes > 1_000_000, "{bytes}");
    run(Script::default().call("chmod 000", [format!("{folder}/work/src/d")]));
    on_host("discard_copy");
    assert!(!launch.folder.0.exists());
}
