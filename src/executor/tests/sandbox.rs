//! What bubblewrap lets a job see.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::environment::{HISTORY_IS_READ_ONLY, keeps_caches, keeps_secrets, shows_history};
use super::rig::{PLAIN, Rig, job};
use crate::config::{ExecutorKind, Host, Job, Sandbox, SecretSource};
use crate::executor::{Exit, Launch};

pub fn sandboxed(binds: Vec<PathBuf>) -> Host {
    Host { sandbox: Sandbox::Bubblewrap { binds, network: false }, ..PLAIN }
}

fn rig(binds: impl FnOnce(&Path) -> Vec<PathBuf>) -> Rig {
    Rig::new(|root| ExecutorKind::Local(sandboxed(binds(root))))
}

/// Shows that a job reads nothing of the bot's, although the executor binds the folder that holds it all.
pub async fn hides_the_bot(mut rig: Rig) {
    let other = rig.launch(job(&[]));
    for file in
        [rig.path("app.pem"), rig.path("settings.yaml"), rig.path("state/db"), other.folder.checkout().join("x")]
    {
        fs::write(file, "PRIVATE\n").unwrap();
    }
    fs::write(rig.path("tool"), "PUBLIC\n").unwrap();
    symlink("app.pem", rig.path("current.pem")).unwrap();
    rig.settings.file = Some(rig.path("settings.yaml"));
    rig.settings.secrets.insert("KEY".into(), SecretSource::File(rig.path("current.pem")));
    let steps = [
        "ln -s \"$RIG/app.pem\" linked.xml; cat linked.xml || :",
        "umount \"$RIG/app.pem\" \"$RIG/state\" || :; grep -rhsx -e PRIVATE -e PUBLIC \"$RIG/\" || :",
        "for file in \"$RIG/tool\" /usr/x /etc/x; do if touch \"$file\"; then exit 1; fi; done",
        "test ! -e ../../log; test ! -e ../../control/claim; echo forged >../../control/exit || :; exit 4",
    ];
    let ended = rig.run(job(&steps)).await.failed("s4", 4).printed("PUBLIC");
    assert!(!ended.log.contains("PRIVATE"), "{}", ended.log);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_bots_files_are_hidden_even_under_a_bind() {
    hides_the_bot(rig(|root| vec![root.into()])).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn they_are_hidden_under_every_name_of_a_bind() {
    let aliases = tempfile::tempdir().unwrap();
    let alias = aliases.path().join("alias");
    let mut rig = rig(|_| vec![alias.clone()]);
    symlink(rig.root.path(), &alias).unwrap();
    fs::write(rig.path("key"), "PRIVATE\n").unwrap();
    fs::write(rig.path("tool"), "PUBLIC\n").unwrap();
    rig.settings.secrets.insert("KEY".into(), SecretSource::File(rig.path("key")));
    let ended = rig.run(job(&[&format!("cat {}/* || :", alias.display())])).await.printed("PUBLIC");
    assert!(!ended.log.contains("PRIVATE"), "{}", ended.log);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_network_is_there_only_when_allowed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let job = job(&[&format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port())]);
    rig(|_| Vec::new()).run(job.clone()).await.failed("s1", 1);
    let open = Host { sandbox: Sandbox::Bubblewrap { binds: Vec::new(), network: true }, ..PLAIN };
    Rig::new(|_| ExecutorKind::Local(open)).run(job).await.passed();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_leased_device_nodes_appear() {
    let rig = rig(|_| Vec::new());
    let boards = ["board0", "board1"].map(|name| rig.path(name));
    boards.iter().for_each(|board| fs::write(board, "").unwrap());
    let launch = rig.launch(job(&["echo used >\"$RIG/board0\"; test ! -e \"$RIG/board1\""]));
    rig.complete(Launch { device_nodes: vec![boards[0].clone()], ..launch }).await.passed();
    assert_eq!(fs::read_to_string(&boards[0]).unwrap(), "used\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn compilers_secrets_caches_timeouts_and_cancel_work_inside() {
    let rig = rig(|_| Vec::new());
    assert_eq!(rig.executor().faults().await, [""; 0]);
    rig.run(job(&["cc source.c", "./a.out; touch ~/x /tmp/x \"$TMPDIR/x\" /dev/shm/x"])).await.passed();
    keeps_secrets(&rig).await;
    keeps_caches(&rig).await;
    let slow = Job { timeout: std::time::Duration::from_millis(300), ..job(&["sleep 300"]) };
    assert_eq!(rig.run(slow).await.exit, Exit::TimedOut);
    let placed = rig.start(job(&["echo ready; sleep 300"])).await;
    rig.executor().cancel(&placed).await.unwrap();
    rig.finish(&placed).await.lost("stopped");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_history_is_shown_and_cannot_be_changed() {
    shows_history(&rig(|root| vec![root.into()]), HISTORY_IS_READ_ONLY).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn nothing_runs_when_the_sandbox_cannot_start() {
    let rig = rig(|root| vec![root.join("missing")]);
    let ended = rig.run(job(&["true"])).await.lost("apt install bubblewrap").lost("missing");
    assert_eq!(ended.collected.last_step, None);
    assert!(rig.executor().faults().await[0].contains("the sandbox does not start"));
}
