//! What bubblewrap lets a job see.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::environment::{HISTORY_IS_READ_ONLY, keeps_caches, keeps_secrets, shows_history};
use super::rig::{PLAIN, Rig, job};
use crate::config::{ExecutorKind, Host, Job, Sandbox, SecretSource};
use crate::executor::enclosure::{Enclosure, Sight};
use crate::executor::{Exit, Launch, records};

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

pub async fn has_network_only_when_allowed(closed: &Rig, open: &Rig) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let job = job(&[&format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port())]);
    closed.run(job.clone()).await.failed("s1", 1);
    open.run(job).await.passed();
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_network_is_there_only_when_allowed() {
    let open = Host { sandbox: Sandbox::Bubblewrap { binds: Vec::new(), network: true }, ..PLAIN };
    has_network_only_when_allowed(&rig(|_| Vec::new()), &Rig::new(|_| ExecutorKind::Local(open))).await;
}

pub async fn shows_only_leased_nodes(rig: &Rig) {
    let boards = ["board0", "board1"].map(|name| rig.path(name));
    boards.iter().for_each(|board| fs::write(board, "").unwrap());
    let launch = rig.launch(job(&["echo used >\"$RIG/board0\"; test ! -e \"$RIG/board1\""]));
    rig.complete(Launch { device_nodes: vec![boards[0].clone()], ..launch }).await.passed();
    assert_eq!(fs::read_to_string(&boards[0]).unwrap(), "used\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_leased_device_nodes_appear() {
    shows_only_leased_nodes(&rig(|_| Vec::new())).await;
}

/// Shows that a daemon ends which has dropped its mark, ignores `SIGTERM` and holds the first process's input open,
/// on a cancel and when the supervisor is killed.
pub async fn ends_a_job_that_resists(rig: &Rig) {
    for is_cancelled in [true, false] {
        let name = uuid::Uuid::new_v4().to_string();
        let daemon =
            format!("ulimit -S -x unlimited; trap '' TERM; exec 9>/proc/1/fd/0; echo ready; exec -a {name} sleep 300");
        let placed = rig.start(job(&[&format!("({daemon}) & sleep 300")])).await;
        if is_cancelled {
            rig.executor().cancel(&placed).await.unwrap();
        } else {
            kill_process(Pid::from_raw(placed.handle.as_str().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        }
        rig.finish(&placed).await.lost(if is_cancelled { "stopped" } else { "supervisor is gone" });
        let commands =
            fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
        assert_eq!(commands.filter(|command| command.starts_with(name.as_bytes())).count(), 0);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_job_that_resists_is_ended() {
    ends_a_job_that_resists(&rig(|_| Vec::new())).await;
}

/// The script that enters the sandbox, with the network and these devices.
fn entrance(devices: &[&str]) -> String {
    let sight = Sight { devices: devices.iter().map(|&path| path.to_owned()).collect(), ..Sight::default() };
    Enclosure::Bubblewrap { binds: &[], network: true }.entrance(&sight, "").into_text()
}

#[test]
#[ignore = "needs bubblewrap"]
fn name_servers_and_authorities_are_found_behind_links_out_of_etc() {
    let inner =
        ["bash", "-c", &entrance(&[]), "enter", "-c", "cat /etc/resolv.conf /etc/ssl/certs/ca; ls /run/netconfig"];
    // An outer sandbox gives this machine the layout of SLES.
    let layout = r#"mkdir -p /etc/ssl /run/netconfig /var/lib/ca-certificates/pem
        echo servers >/run/netconfig/resolv.conf; : >/run/netconfig/other; ln -s /run/netconfig/resolv.conf /etc
        echo authority >/var/lib/ca-certificates/pem/ca; ln -s ../../var/lib/ca-certificates/pem /etc/ssl/certs
        exec "$@""#;
    let outer = "--dev-bind / / --tmpfs /etc --tmpfs /run --tmpfs /var bash -ec".split(' ');
    let output = Command::new("bwrap").args(outer).args([layout, "outer"]).args(inner).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "servers\nauthority\nresolv.conf\n", "{output:?}");
}

#[test]
fn nvidias_driver_is_loaded_before_a_job_with_a_gpu_is_confined() {
    let folder = tempfile::tempdir().unwrap();
    for (device, calls) in [("/dev/null", ""), ("/dev/nvidia0", "-u -c 0\n")] {
        let script = format!(": >calls; nvidia-modprobe() {{ echo \"$@\" >>calls; }}\n{}", entrance(&[device]));
        Command::new("bash").args(["-c", &script, "enter", "-c", ":"]).current_dir(&folder).output().unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("calls")).unwrap(), calls);
    }
}

#[test]
fn the_remedy_fits_what_bubblewrap_says() {
    for (said, remedy) in [
        ("bwrap: setting up uid map: Permission denied", "bwrap-userns-restrict"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"),
        (
            "bwrap: Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces exceeded (ENOSPC)",
            "user.max_net_namespaces",
        ),
        ("enter.sh: line 9: exec: bwrap: not found", "apt install bubblewrap"),
    ] {
        let exit = records::exit(&format!("unstarted\n{said}"), b"", &sandboxed(Vec::new()).sandbox);
        assert!(matches!(&exit, Exit::Lost(why) if why.contains(said) && why.contains(remedy)), "{exit:?}");
    }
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
    let ended = rig.run(job(&["true"])).await.lost("`binds`").lost("missing");
    assert_eq!(ended.collected.last_step, None);
    assert!(rig.executor().faults().await[0].contains("the sandbox does not start"));
}
