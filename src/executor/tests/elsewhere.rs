//! Jobs that run in a `work_dir`, on this machine or through ssh.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::environment::{keeps_caches, keeps_secrets, shows_history};
use super::rig::{DAEMON, PLAIN, Rig, job};
use super::sshd::Sshd;
use crate::config::{ExecutorKind, Host, Job, SecretSource, Ssh};
use crate::executor::{ExecutorError, Health, Progress};

fn rig(ssh: Option<Ssh>) -> Rig {
    Rig::new(|root| ExecutorKind::Local(Host { ssh, work_dir: Some(root.join("far")), ..PLAIN }))
}

/// Shows that the checkout goes out, and that only wanted, harmless files come back.
pub async fn carries_files(rig: &Rig, host: &str) {
    let step = r#"test -f source.c; rm stale.xml; mkdir -p out/deep; echo result >r.xml; echo other >unwanted
        printf '#!/bin/sh' >'out/deep/-a "b"'; chmod 4755 out/deep/*; ln -s ../r.xml out/near; ln r.xml out/hard
        ln -s "$RIG/key" key.xml; ln -s ../../.. out/up; ln -s /etc out/etc; mkfifo pipe.xml; printf '\0\377 end'"#;
    fs::write(rig.path("key"), "key").unwrap();
    let launch = rig.launch(job(&[step]));
    let tag = launch.tag.clone();
    let far = rig.path("far").join(launch.tag.as_str());
    fs::write(launch.folder.checkout().join("stale.xml"), "").unwrap();
    let ended = rig.complete(launch).await.passed().printed("\0\u{fffd} end");
    assert_eq!(ended.collected.workspace, Some(format!("{host}{}/work/src", far.display())));

    let checkout = ended.folder.checkout();
    let entries = walkdir::WalkDir::new(&checkout).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    let names: Vec<_> =
        files.map(|entry| entry.path().strip_prefix(&checkout).unwrap().display().to_string()).collect();
    assert_eq!(names, ["out/deep/-a \"b\"", "out/hard", "out/near", "r.xml"]);
    assert!(names[1..].iter().all(|name| fs::read(checkout.join(name)).unwrap() == b"result\n"));
    assert!(!checkout.join("out/near").is_symlink());
    assert_eq!(fs::metadata(checkout.join(&names[0])).unwrap().permissions().mode() & 0o7777, 0o755);

    assert!(far.join("work/src/unwanted").exists() && !far.join("log").exists());
    rig.executor().discard(&tag, &ended.folder.0).await.unwrap();
    assert!(!far.exists());
}

#[tokio::test]
async fn a_work_dir_gets_the_checkout_and_returns_the_wanted_files() {
    carries_files(&rig(None), "").await;
}

#[tokio::test]
async fn a_work_dir_on_the_same_disk_shares_the_history() {
    shows_history(&rig(None), "test $(stat -c %h ../../history/objects/pack) = 3").await;
}

#[tokio::test]
async fn other_users_can_enter_neither_an_attempts_folder_nor_a_cache() {
    let rig = rig(None);
    let launch = rig.launch(Job { cache: vec!["pip".into()], ..job(&["true"]) });
    let folders = [rig.path("far").join(launch.tag.as_str()), rig.path("far/caches/repo")];
    for folder in &folders {
        // As the usual umask leaves them.
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    }
    rig.complete(launch).await.passed();
    assert_eq!(folders.map(|folder| fs::metadata(folder).unwrap().permissions().mode() & 0o777), [0o700; 2]);
}

#[tokio::test]
async fn a_checkout_that_the_job_replaced_by_a_link_returns_nothing() {
    let rig = rig(None);
    fs::write(rig.path("key.xml"), "key").unwrap();
    let ended = rig.run(job(&["cd ..; rm -r src; ln -s \"$RIG\" src"])).await.passed();
    assert_eq!(fs::read_dir(ended.folder.checkout()).unwrap().count(), 0);
}

#[tokio::test]
async fn files_beyond_the_limit_are_refused() {
    let rig = rig(None);
    let placed = rig.submit(rig.launch(job(&["truncate -s 17G huge.xml"]))).await;
    rig.watch(&placed, |progress| matches!(progress, Progress::Ended(_)).then_some(())).await;
    let refusal = rig.executor().collect(&placed, &vec!["*.xml".to_owned()].try_into().unwrap()).await;
    assert!(matches!(&refusal, Err(ExecutorError::Refused(why)) if why.contains("16 GiB")), "{refusal:?}");
}

#[tokio::test]
async fn the_doctor_sees_a_readable_key_and_an_unusable_work_dir() {
    let mut rig = rig(None);
    assert_eq!(rig.executor().faults().await, [""; 0]);
    fs::remove_dir(rig.path("far")).unwrap();
    fs::write(rig.path("far"), "").unwrap();
    rig.settings.secrets.insert("KEY".into(), SecretSource::File(rig.path("far")));
    let faults = rig.executor().faults().await;
    assert!(faults.len() == 2 && faults[0].contains("work_dir") && faults[1].contains("jobs can read"), "{faults:?}");
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn one_connection_carries_files_secrets_caches_and_checks() {
    let sshd = Sshd::new();
    let rig = rig(sshd.ssh());
    assert_eq!(rig.executor().faults().await, [""; 0]);
    carries_files(&rig, "board:").await;
    keeps_secrets(&rig).await;
    keeps_caches(&rig).await;
    shows_history(&rig, "true").await;
    rig.run(job(&["test -z \"${SSH_CONNECTION-}\"; exit 5"])).await.failed("s1", 5);
    assert_eq!(rig.executor().check_device("test -n \"$SSH_CONNECTION\"", &[].into()).await.unwrap(), Health::Healthy);
    assert_eq!(sshd.logins(), 1);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_long_log_arrives_whole() {
    let sshd = Sshd::new();
    let mut rig = rig(sshd.ssh());
    rig.settings.executors.values_mut().for_each(|executor| executor.max_log = 1 << 30);
    let ended = rig.run(job(&["seq -f %0999.0f 40000"])).await.passed();
    assert!(ended.log.lines().skip(2).map(|line| line.parse::<u32>().unwrap()).eq(1..=40_000));
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_job_outlives_a_restart_of_sshd() {
    let mut sshd = Sshd::new();
    let rig = rig(sshd.ssh());
    let placed = rig.start(job(&["echo ready; until [ -e \"$RIG/go\" ]; do sleep 0.05; done; echo done"])).await;
    sshd.stop();
    let answer = rig.executor().poll(std::slice::from_ref(&placed)).await;
    assert!(matches!(answer, Err(ExecutorError::Unreachable(_))), "{answer:?}");
    sshd.start();
    assert_eq!(rig.executor().find(&placed.launch).await.unwrap(), Some(placed.handle.clone()));
    assert_eq!(rig.executor().submit(&placed.launch).await.unwrap(), placed.handle);
    fs::write(rig.path("go"), "").unwrap();
    assert_eq!(rig.finish(&placed).await.passed().log, "\n==> step: s1\nready\ndone\n");
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn cancel_reaches_the_other_host() {
    let sshd = Sshd::new();
    let rig = rig(sshd.ssh());
    let placed = rig.start(job(&[DAEMON, "sleep 300"])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("stopped");
    assert!(!rig.daemon_lives());
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_unknown_host_key_stops_everything() {
    let sshd = Sshd::new();
    sshd.forget_host_key();
    let rig = rig(sshd.ssh());
    let error = rig.executor().submit(&rig.launch(job(&["true"]))).await.unwrap_err();
    assert!(error.to_string().contains("Host key verification failed"), "{error}");
    assert!(rig.executor().faults().await[0].contains("known_hosts"));
    assert_eq!(sshd.logins(), 0);
}
