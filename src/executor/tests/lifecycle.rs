//! Starting once, ending for certain, and never passing by accident.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::rig::{DAEMON, PLAIN, Rig, job};
use crate::config::{ExecutorKind, Host, Job};
use crate::executor::{Exit, Health, Placed};

#[tokio::test]
async fn a_tag_starts_once_however_often_it_is_submitted() {
    let rig = Rig::plain();
    let executor = rig.executor();
    let launch = rig.launch(job(&["echo ran >>\"$RIG/runs\""]));
    assert_eq!(executor.find(&launch).await.unwrap(), None);
    let handles = futures::future::try_join_all((0..4).map(|_| executor.submit(&launch))).await.unwrap();
    rig.complete(launch.clone()).await.passed();
    let found = rig.executor().find(&launch).await.unwrap().unwrap();
    assert!(handles.iter().all(|handle| *handle == found));
    assert_eq!(fs::read_to_string(rig.path("runs")).unwrap(), "ran\n");
}

#[tokio::test]
async fn daemons_end_with_the_job() {
    let rig = Rig::plain();
    rig.run(job(&[DAEMON, "kill -0 $(cat \"$RIG/daemon\")"])).await.passed();
    assert!(!rig.daemon_lives());
}

#[tokio::test]
async fn cancel_ends_every_process_and_spares_other_jobs() {
    let rig = Rig::plain();
    let other = rig.start(job(&["echo ready; until [ -e \"$RIG/go\" ]; do sleep 0.05; done"])).await;
    let placed = rig.start(job(&[DAEMON, "sleep 300"])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("stopped");
    assert!(!rig.daemon_lives());
    fs::write(rig.path("go"), "").unwrap();
    rig.finish(&other).await.passed();
}

#[tokio::test]
async fn cancel_works_right_after_submit() {
    let rig = Rig::plain();
    let placed = rig.submit(rig.launch(job(&["sleep 300"]))).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("stopped");
}

#[tokio::test]
async fn a_job_past_its_timeout_is_ended() {
    let job = Job { timeout: Duration::from_millis(300), ..job(&["trap '' TERM; sleep 300"]) };
    assert_eq!(Rig::plain().run(job).await.exit, Exit::TimedOut);
}

#[tokio::test]
async fn a_job_can_trap_every_signal_and_its_group_is_its_own() {
    let rig = Rig::plain();
    let step = "for name in INT QUIT TERM HUP; do trap \"echo $name\" $name; kill -$name $$; done";
    rig.run(job(&[step])).await.passed().printed("INT").printed("QUIT").printed("TERM").printed("HUP");
    let killed = Exit::Failure { code: None, detail: Some("was killed by signal 9".to_owned()) };
    assert_eq!(rig.run(job(&["kill -9 0"])).await.exit, killed);
}

#[tokio::test]
async fn a_job_that_prints_for_ever_fails_at_the_limit() {
    let ended = Rig::plain().run(job(&["trap '' PIPE; set +e; while :; do yes; done"])).await;
    let detail = Some("printed more than the 1024 KiB that `max_log` allows".to_owned());
    assert_eq!((ended.exit, ended.log.len()), (Exit::Failure { code: None, detail }, 1 << 20));
}

#[tokio::test]
async fn a_job_cannot_empty_its_log() {
    Rig::plain().run(job(&["echo first; echo second >/dev/stdout"])).await.passed().printed("first").printed("second");
}

#[tokio::test]
async fn a_log_that_cannot_be_written_loses_the_job() {
    let rig = Rig::plain();
    let launch = rig.launch(job(&["true"]));
    std::os::unix::fs::symlink("/dev/full", launch.folder.log()).unwrap();
    let placed = rig.submit(launch).await;
    while !placed.launch.folder.0.join("control/exit").exists() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    fs::remove_file(placed.launch.folder.log()).unwrap();
    rig.finish(&placed).await.lost("disk full");
}

#[tokio::test]
async fn a_killed_supervisor_loses_the_job_and_leaves_no_process() {
    let rig = Rig::plain();
    let placed = rig.start(job(&[DAEMON, "sleep 300"])).await;
    kill_process(Pid::from_raw(placed.handle.as_str().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    rig.finish(&placed).await.lost("supervisor is gone");
    assert!(!rig.daemon_lives());
}

#[tokio::test]
async fn a_process_that_got_the_supervisors_id_is_left_alone() {
    let rig = Rig::plain();
    let mut stranger = tokio::process::Command::new("sleep").arg("300").kill_on_drop(true).spawn().unwrap();
    let launch = rig.launch(job(&["true"]));
    let pid = stranger.id().unwrap().to_string();
    fs::create_dir(launch.folder.0.join("control")).unwrap();
    std::os::unix::fs::symlink(&pid, launch.folder.0.join("control/claim")).unwrap();
    let placed = Placed { launch: launch.into(), handle: pid.into() };
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("supervisor is gone");
    assert_eq!(stranger.try_wait().unwrap(), None);
}

#[tokio::test]
async fn a_device_check_has_the_setup_and_the_variables() {
    let executor = Rig::new(|_| ExecutorKind::Local(Host { setup: Some("GOOD=0".into()), ..PLAIN })).executor();
    let check = async |id: &str| {
        let env = [("ID".to_owned(), id.to_owned())].into();
        executor.check_device("[ $ID = $GOOD ] || { echo board $ID is dead >&2; false; }", &env).await.unwrap()
    };
    assert_eq!(check("0").await, Health::Healthy);
    assert_eq!(check("1").await, Health::Unhealthy("board 1 is dead".into()));
}
