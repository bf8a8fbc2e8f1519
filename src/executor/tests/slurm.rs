//! Jobs on the three-node cluster that `.ci/slurm-cluster` starts.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::cluster::Cluster;
use super::elsewhere::carries_files;
use super::environment::keeps_secrets;
use super::rig::{DAEMON, PLAIN, Rig, job};
use super::sandbox::{hides_the_bot, sandboxed};
use super::sshd::Sshd;
use crate::config::{ExecutorKind, Globs, Host, Job, SlurmOptions, SlurmSettings};
use crate::executor::{ExecutorError, Exit, Launch, Progress};

fn rig(health: Option<&str>, host: impl FnOnce(&Path) -> Host) -> Rig {
    let defaults = SlurmOptions { partition: Some("ci".into()), ..Default::default() };
    Rig::new(|root| {
        ExecutorKind::Slurm(SlurmSettings {
            host: host(root),
            defaults,
            health: health.map(str::to_owned),
            keep_env: Vec::new(),
            poll_interval: None,
        })
    })
}

fn plain() -> Rig {
    rig(None, |_| PLAIN)
}

fn on(constraint: &str, steps: &[&str]) -> Job {
    Job { slurm: SlurmOptions { constraint: Some(constraint.into()), ..Default::default() }, ..job(steps) }
}

const WAIT_FOR_GO: &str = "echo ready; until [ -e \"$RIG/go\" ]; do sleep 0.05; done; echo ran >>\"$RIG/runs\"";

#[tokio::test]
#[ignore = "needs Slurm"]
async fn jobs_land_where_their_constraint_and_gres_say() {
    let _cluster = Cluster::take();
    let rig = plain();
    let options = SlurmOptions { gres: Some("board:1".into()), cpus: Some(2), ..Default::default() };
    // The partition's own limit, which must not leave the job waiting.
    let board = Job { slurm: options, timeout: Duration::from_secs(3600), ..job(&["echo $SLURM_CPUS_PER_TASK"]) };
    let (gcc, clang, board) =
        tokio::join!(rig.run(on("gcc", &["true"])), rig.run(on("clang", &["exit 3"])), rig.run(board));
    let ended = [gcc.passed(), clang.failed("s1", 3), board.passed().printed("2")];
    assert_eq!(ended.map(|ended| ended.collected.environment.host.unwrap()), ["cpu1", "cpu2", "dev1"]);
    assert_eq!(rig.executor().faults().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn srun_spans_nodes_with_the_jobs_environment_and_no_more() {
    let _cluster = Cluster::take();
    let rig = plain();
    let steps = ["export WORD=hello", "srun sh -c 'echo $WORD${CARGO_MANIFEST_DIR-} $SLURM_NODEID'"];
    let job = Job { slurm: SlurmOptions { nodes: Some(2), ..Default::default() }, ..job(&steps) };
    rig.run(job).await.passed().printed("hello 0").printed("hello 1");
    keeps_secrets(&rig).await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn waiting_has_a_reason_and_does_not_count_against_the_timeout() {
    let cluster = Cluster::take();
    let rig = plain();
    let mut job = Job { timeout: Duration::from_secs(5), ..job(&["true"]) };
    job.slurm.args.push("--hold".into());
    let held = rig.submit(rig.launch(job.clone())).await;
    let cancelled = rig.submit(rig.launch(job)).await;
    let sighting = rig.executor().poll(std::slice::from_ref(&held)).await.unwrap().remove(0);
    assert_eq!(sighting.progress, Progress::Queued { reason: Some("JobHeldUser".into()) });
    assert_eq!(sighting.label, Some(format!("Slurm job {}", held.handle)));
    assert_eq!(rig.executor().find(&held.launch).await.unwrap(), Some(held.handle.clone()));
    assert_eq!(rig.executor().submit(&held.launch).await.unwrap(), held.handle);

    rig.executor().cancel(&cancelled).await.unwrap();
    rig.finish(&cancelled).await.lost("was cancelled");
    tokio::time::sleep(Duration::from_secs(5)).await;
    cluster.scontrol(&format!("release {}", held.handle));
    rig.finish(&held).await.passed();
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn cancel_and_timeout_end_a_running_job() {
    let _cluster = Cluster::take();
    let rig = plain();
    let placed = rig.start(job(&[DAEMON, "sleep 300"])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("was cancelled");
    rig.executor().cancel(&placed).await.unwrap();
    assert!(!rig.daemon_lives());
    assert_eq!(rig.run(Job { timeout: Duration::from_secs(1), ..job(&["sleep 300"]) }).await.exit, Exit::TimedOut);
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn what_slurm_will_never_run_is_refused() {
    let _cluster = Cluster::take();
    let rig = plain();
    let answer = rig.executor().submit(&rig.launch(on("vax", &["true"]))).await;
    assert!(matches!(&answer, Err(ExecutorError::Refused(why)) if why.contains("feature")), "{answer:?}");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_node_that_goes_down_loses_its_job_and_the_retry_passes() {
    let cluster = Cluster::take();
    let rig = plain();
    let placed = rig.start(on("clang", &[WAIT_FOR_GO])).await;
    cluster.scontrol("update nodename=cpu2 state=down reason=test");
    rig.finish(&placed).await.lost("lost its node");
    fs::write(rig.path("go"), "").unwrap();
    rig.run(on("x86", &[WAIT_FOR_GO])).await.passed();
    assert_eq!(fs::read_to_string(rig.path("runs")).unwrap(), "ran\n");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_controller_that_is_down_loses_no_job() {
    let cluster = Cluster::take();
    let rig = plain();
    let placed = [rig.start(job(&[WAIT_FOR_GO])).await];
    cluster.scontrol("shutdown slurmctld");
    while cluster.folder.join("run/slurmctld.pid").exists() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let executor = rig.executor();
    let next = rig.launch(job(&["true"]));
    let (polled, found, submitted, faults) =
        tokio::join!(executor.poll(&placed), executor.find(&next), executor.submit(&next), executor.faults());
    cluster.start_controller();
    for error in [polled.err(), found.err(), submitted.err()] {
        assert!(matches!(error, Some(ExecutorError::Unreachable(_))), "{error:?}");
    }
    assert!(faults[0].contains("Slurm takes no job"), "{faults:?}");
    fs::write(rig.path("go"), "").unwrap();
    rig.finish(&placed[0]).await.passed();
    rig.complete(next).await.passed();
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_node_is_checked_before_the_job_and_after_a_failure() {
    let _cluster = Cluster::take();
    // The check starts in the attempt's `control` folder, so a job can break its node by leaving a file.
    let health = "[ $SLURMD_NODENAME != cpu1 ] || exit 7; [ ! -e ../work/broken ] || { echo no GPU; exit 1; }";
    let rig = rig(Some(health), |_| PLAIN);
    let unhealthy = |node: &str, output: &str| Exit::UnhealthyNode { node: node.into(), output: output.into() };
    let avoiding =
        Launch { avoid_nodes: vec!["cpu1".into(), "dev1".into()], ..rig.launch(job(&["echo $SLURMD_NODENAME"])) };
    let (before, after, innocent, avoiding) = tokio::join!(
        rig.run(on("gcc", &["true"])),
        rig.run(on("clang", &["touch ../broken; false"])),
        rig.run(on("clang", &["false"])),
        rig.complete(avoiding),
    );
    assert_eq!((before.exit, before.collected.last_step), (unhealthy("cpu1", "the check exited with status 7"), None));
    assert_eq!(after.exit, unhealthy("cpu2", "no GPU"));
    innocent.failed("s1", 1);
    avoiding.passed().printed("cpu2");
}

#[tokio::test]
#[ignore = "needs Slurm and bubblewrap"]
async fn the_sandbox_holds_on_a_node() {
    let _cluster = Cluster::take();
    hides_the_bot(rig(None, |root| sandboxed(vec![root.into()]))).await;
}

#[tokio::test]
#[ignore = "needs Slurm and sshd"]
async fn a_cluster_is_reached_through_its_login_node() {
    let _cluster = Cluster::take();
    let sshd = Sshd::new();
    let rig = rig(None, |root| Host { ssh: sshd.ssh(), work_dir: Some(root.join("far")), ..PLAIN });
    carries_files(&rig, "board:").await;
    let placed = rig.start(job(&["echo ready; sleep 300"])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("was cancelled");
}

#[tokio::test]
#[ignore = "needs Slurm and sshd"]
async fn a_login_that_is_turned_away_is_a_refusal_and_one_that_is_not_answered_an_outage() {
    let _cluster = Cluster::take();
    let mut sshd = Sshd::new();
    let rig = rig(None, |root| Host { ssh: sshd.ssh(), work_dir: Some(root.join("far")), ..PLAIN });
    let placed = [rig.start(job(&[WAIT_FOR_GO])).await];
    let errors = async || {
        let executor = rig.executor();
        let polled = executor.poll(&placed).await.unwrap_err();
        let collected = executor.collect(&placed[0], &Globs::default()).await.unwrap_err();
        [polled, collected, executor.cancel(&placed[0]).await.unwrap_err()]
    };
    sshd.stop();
    let away = errors().await;
    assert!(away.iter().all(|error| matches!(error, ExecutorError::Unreachable(_))), "{away:?}");

    let authorized = sshd.client_config().with_file_name("user.pub");
    let key = fs::read(&authorized).unwrap();
    fs::write(&authorized, "").unwrap();
    sshd.start();
    let turned_away = errors().await;
    fs::write(authorized, key).unwrap();
    fs::write(rig.path("go"), "").unwrap();
    rig.finish(&placed[0]).await.passed();
    assert!(turned_away.iter().all(|error| matches!(error, ExecutorError::Refused(_))), "{turned_away:?}");
}
