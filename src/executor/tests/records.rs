//! Jobs outlive an upgrade, so their records are read by another release than the one that started them.

use std::fs;
use std::sync::Arc;

use super::rig::{Ended, Rig, job};
use crate::executor::{Exit, Placed};

/// Adopts a job whose supervisor has ended and left this in `control/exit`.
async fn adopt(exit: &str) -> Ended {
    let rig = Rig::plain();
    let launch = rig.launch(job(&["false"]));
    let control = launch.folder.0.join("control");
    fs::create_dir(&control).unwrap();
    std::os::unix::fs::symlink("4242", control.join("claim")).unwrap();
    fs::write(control.join("notes"), ["host", "node7", "step", "s1", "code", "9", ""].join("\0")).unwrap();
    fs::write(control.join("exit"), exit).unwrap();
    let handle = rig.executor().find(&launch).await.unwrap().unwrap();
    rig.finish(&Placed { launch: Arc::new(launch), handle }).await
}

#[tokio::test]
async fn the_first_releases_records_have_no_version_and_are_read() {
    let ended = adopt("passed\n").await.passed();
    assert_eq!(ended.collected.environment.host.as_deref(), Some("node7"));
    adopt("failed\n").await.failed("s1", 9);
    adopt("lost\nthe disk is full on node7").await.lost("the disk is full on node7");
    assert_eq!(adopt("timeout\n").await.exit, Exit::TimedOut);
    let unhealthy = Exit::UnhealthyNode { node: "node7".into(), output: "no GPU".into() };
    assert_eq!(adopt("unhealthy node7\nno GPU").await.exit, unhealthy);
}

#[tokio::test]
async fn a_newer_or_garbled_version_is_no_pass() {
    adopt("version 3\npassed\n").await.lost("started by a newer autotester, whose records are of version 3");
    adopt("version two\npassed\n").await.lost("damaged");
    adopt("version 2\n").await.lost("damaged");
}

#[tokio::test]
async fn a_supervisor_writes_its_version() {
    let rig = Rig::plain();
    let ended = rig.run(job(&["true"])).await.passed();
    assert_eq!(fs::read_to_string(ended.folder.0.join("control/exit")).unwrap(), "version 2\npassed\n");
}
