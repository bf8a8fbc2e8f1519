//! The two seconds that a job's processes get between `SIGTERM` and `SIGKILL`.

use std::time::Duration;

use super::cluster::Cluster;
use super::rig::{PLAIN, Rig, job, on_slurm};
use super::sandbox::sandboxed;
use crate::config::{ExecutorKind, Job};
use crate::executor::Exit;

/// A second `SIGTERM` would end the trap's `sleep`, and with it the trap.
const RELEASES: &str = "trap 'sleep 0.3 && echo released; exit' TERM; echo ready; while :; do sleep 0.05 || :; done";

/// Shows that a trap runs to its end on a cancel, on a timeout, and in a daemon that the last step leaves.
pub async fn gives_grace(rig: &Rig) {
    let placed = rig.start(job(&[RELEASES])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("").printed("released");

    let slow = Job { timeout: Duration::from_secs(3), ..job(&[RELEASES]) };
    assert_eq!(rig.run(slow).await.printed("released").exit, Exit::TimedOut);

    let daemon = format!("({}) & until [ -e up ]; do sleep 0.05; done", RELEASES.replace("echo ready", ": >up"));
    rig.run(job(&[&daemon])).await.passed().printed("released");
}

#[tokio::test]
async fn a_job_without_a_sandbox_gets_it() {
    gives_grace(&Rig::plain()).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_sandboxed_job_gets_it() {
    gives_grace(&Rig::new(|_| ExecutorKind::Local(sandboxed(Vec::new())))).await;
}

#[tokio::test]
#[ignore = "needs Slurm and bubblewrap"]
async fn a_job_gets_it_although_slurm_signals_every_process() {
    let _cluster = Cluster::take();
    for host in [PLAIN, sandboxed(Vec::new())] {
        gives_grace(&Rig::new(|_| on_slurm(host))).await;
    }
}
