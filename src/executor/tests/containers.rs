//! Jobs in an image, under the real Apptainer and Podman. They get all that the sandbox promises.

use std::fs;
use std::path::Path;

use super::cluster::Cluster;
use super::environment::{HISTORY_IS_READ_ONLY, keeps_caches, keeps_secrets, shows_history};
use super::grace::gives_grace;
use super::image::TestImage;
use super::reruns::goes_on_in_the_workspace;
use super::rig::{PLAIN, Rig, job, on_slurm};
use super::sandbox::{ends_a_job_that_resists, has_network_only_when_allowed, hides_the_bot, shows_only_leased_nodes};
use super::sshd::Sshd;
use crate::config::{Container, ContainerSettings, ExecutorKind, Host, Job, Runtime, RuntimeSettings, Runtimes};
use crate::executor::{Exit, Launch, pin_images};
use crate::script::rebuild_in_place;
use crate::script::tests::at_step;

const BOTH: [Runtime; 2] = [Runtime::Apptainer, Runtime::Podman];
const IN_THE_IMAGE: &str = "grep -q 'the test image' /etc/image-release";

fn container(image: &str, runtime: Runtime) -> Option<Container> {
    Some(Container { image: image.to_owned(), runtime, content: None })
}

/// Its jobs run in the image's folder, unless they name another.
fn host(image: &TestImage, runtime: Runtime) -> Host {
    let settings = Some(RuntimeSettings { setup: Some(image.setup()), args: Vec::new() });
    let runtimes = Runtimes { apptainer: settings.clone(), podman: settings };
    let default = container(&image.folder(), runtime);
    Host { containers: ContainerSettings { default, runtimes, ..Default::default() }, ..PLAIN }
}

fn rig(image: &TestImage, runtime: Runtime, change: impl FnOnce(&mut Host, &Path)) -> Rig {
    Rig::new(|root| {
        let mut host = host(image, runtime);
        change(&mut host, root);
        ExecutorKind::Local(host)
    })
}

fn plain(image: &TestImage, runtime: Runtime) -> Rig {
    rig(image, runtime, |_, _| ())
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn steps_run_in_the_image_which_stays_as_it_was() {
    let image = TestImage::new();
    let listing = || image.shell("find folder -printf '%p %C@\\n'");
    let before = listing();
    for runtime in BOTH {
        let rig = plain(&image, runtime);
        assert_eq!(rig.executor().faults().await, [""; 0]);
        let steps = [
            IN_THE_IMAGE,
            "test -f source.c; touch ~/x /tmp/x \"$TMPDIR/x\" /dev/shm/x; if touch /etc/x /x; then exit 1; fi",
            "export CARRIED=yes; echo result >r.xml; grep -q localhost /etc/hosts; test ! -e /usr/bin/git",
            "echo $CARRIED >&2",
        ];
        let ended = rig.run(Job { fingerprint: vec!["echo 1.0".into()], ..job(&steps) }).await.passed().printed("yes");
        assert!(ended.log.starts_with("\n==> step: s1\n\n==> step: s2\n"), "{}", ended.log);
        assert_eq!(ended.collected.environment.fingerprint[0].output, "1.0");
        assert_eq!(fs::read_to_string(ended.folder.checkout().join("r.xml")).unwrap(), "result\n");
        keeps_caches(&rig).await;
        shows_history(&rig, HISTORY_IS_READ_ONLY).await;
    }
    assert_eq!(listing(), before);
    assert_eq!(image.shell("podman ps --all --quiet"), "");
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn the_bot_the_network_and_other_devices_are_out_of_sight() {
    let image = TestImage::new();
    for runtime in BOTH {
        let bind_all = |host: &mut Host, root: &Path| host.containers.binds = vec![root.into()];
        hides_the_bot(rig(&image, runtime, bind_all)).await;
        let open = rig(&image, runtime, |host, _| host.containers.network = true);
        has_network_only_when_allowed(&plain(&image, runtime), &open).await;
        shows_only_leased_nodes(&plain(&image, runtime)).await;

        let rig = plain(&image, runtime);
        let launch = rig.launch(job(&["test -c /dev/kmsg; test ! -e /dev/mem; test ! -e /dev/fuse"]));
        rig.complete(Launch { device_nodes: vec!["/dev/kmsg".into()], ..launch }).await.passed();
    }
}

#[tokio::test]
#[ignore = "needs Apptainer"]
async fn what_a_sites_module_shows_to_every_container_is_left_out() {
    let image = TestImage::new();
    fs::write(image.path("private"), "").unwrap();
    let setup = format!("{}; export APPTAINER_BIND={}:/private", image.setup(), image.path("private").display());
    let settings = Some(RuntimeSettings { setup: Some(setup), args: Vec::new() });
    let rig = rig(&image, Runtime::Apptainer, |host, _| host.containers.runtimes.apptainer = settings);
    rig.run(job(&["test ! -e /private"])).await.passed();
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn text_stays_text_and_the_runtime_never_has_a_secret() {
    const TEXT: &str = "$(touch /tmp/owned) `false` \"a,b=c\" 'd' \\\n${HOME}";
    let image = TestImage::new();
    for runtime in BOTH {
        let mut rig = plain(&image, runtime);
        keeps_secrets(&rig).await;
        rig.settings.state_dir = rig.path("a,b:c \"d\" $(false)");
        let step = "printf %s \"$BRANCH\" >branch; printf %s \"$KEY\" >key; echo ready; sleep 300";
        let mut launch = rig.launch(job(&[step]));
        let secret = format!("{TEXT} {}", launch.tag.as_str().to_uppercase());
        launch.variables.insert("BRANCH".into(), TEXT.into());
        launch.secrets.insert("KEY".into(), secret.as_str().into());
        let placed = rig.submit(launch).await;
        rig.await_ready(&placed).await;
        let written = |name| fs::read_to_string(placed.launch.folder.checkout().join(name)).unwrap();
        assert_eq!([written("branch"), written("key")], [TEXT, &secret]);
        // The pattern does not match itself in this shell's own command line.
        let (first, rest) = secret[TEXT.len() + 1..].split_at(1);
        assert_eq!(image.shell(&format!("grep -rls -D skip '[{first}]{rest}' . /proc/[0-9]*/cmdline || :")), "");
        rig.executor().cancel(&placed).await.unwrap();
        rig.finish(&placed).await.lost("stopped");
    }
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn a_job_gets_its_grace_and_then_nothing_is_left() {
    let image = TestImage::new();
    for runtime in BOTH {
        let rig = plain(&image, runtime);
        gives_grace(&rig).await;
        ends_a_job_that_resists(&rig).await;
        let early = rig.submit(rig.launch(job(&["sleep 300"]))).await;
        rig.executor().cancel(&early).await.unwrap();
        rig.finish(&early).await.lost("stopped");
    }
    assert_eq!(image.shell("podman ps --all --quiet"), "");
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn a_steps_status_is_the_jobs_and_a_runtimes_is_not() {
    let image = TestImage::new();
    image.shell("cp -a folder no-bash; rm no-bash/usr/bin/bash; cp -a no-bash idle; cp idle/usr/bin/{true,bash}");
    for runtime in BOTH {
        let rig = plain(&image, runtime);
        for code in [125, 255] {
            rig.run(job(&[&format!("exit {code}")])).await.failed("s1", code);
        }
        let killed = Exit::Failure { code: None, detail: Some("was killed by signal 9".into()) };
        assert_eq!(rig.run(job(&["kill -9 -1; sleep 300"])).await.exit, killed);

        let in_image = |name: &str| Job { container: container(name, runtime), ..job(&["true"]) };
        let in_folder = |name: &str| in_image(&image.path(name).display().to_string());
        rig.run(in_folder("no-bash")).await.lost("the container did not start").lost("bash");
        // The runtime exits 0 here, and no step has run.
        rig.run(in_folder("idle")).await.lost("the container did not start");
        rig.run(in_folder("gone")).await.lost("gone is missing");
        rig.run(in_image("/")).await.lost("which no job may see");
    }
    let unknown = Job { container: container("localhost/unknown:1", Runtime::Podman), ..job(&["true"]) };
    plain(&image, Runtime::Podman).run(unknown).await.lost("localhost/unknown:1: image not known");
}

#[tokio::test]
#[ignore = "needs Podman"]
async fn a_runtime_that_leaves_out_a_namespace_runs_nothing() {
    let image = TestImage::new();
    let settings = Some(RuntimeSettings { setup: Some(image.setup()), args: vec!["--pid=host".into()] });
    let rig = rig(&image, Runtime::Podman, |host, _| host.containers.runtimes.podman = settings);
    assert_eq!(rig.run(job(&["true"])).await.lost("no pid namespace").collected.last_step, None);
}

#[tokio::test]
async fn a_missing_runtime_is_the_machines_fault_and_the_doctor_finds_it() {
    for runtime in BOTH {
        // The setup leaves no runtime on the path, whatever this machine has.
        let settings = Some(RuntimeSettings { setup: Some("PATH=/nowhere".into()), args: Vec::new() });
        let runtimes = Runtimes { apptainer: settings.clone(), podman: settings };
        let containers = ContainerSettings { default: container("/image", runtime), runtimes, ..Default::default() };
        let rig = Rig::new(|_| ExecutorKind::Local(Host { containers, ..PLAIN }));
        let missing = format!("{} is missing", runtime.as_str());
        assert_eq!(rig.run(job(&["true"])).await.lost(&missing).collected.last_step, None);
        let faults = rig.executor().faults().await;
        assert!(faults.len() == 1 && faults[0].contains(&missing), "{faults:?}");
    }
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn a_sif_file_or_a_named_image_that_changes_after_it_was_pinned_does_not_run() {
    let image = TestImage::new();
    // A job gets the image's variables, but neither its user nor its entry point.
    let changes = "--change 'USER 1234' --change 'ENTRYPOINT [\"false\"]' --change 'ENV FROM_IMAGE=yes'";
    let build = format!(
        "apptainer -s build --force tools.sif folder
         tar -cf - -C folder . | podman import -q --signature-policy policy.json {changes} - localhost/tools:1"
    );
    let built = image.shell(&format!("{build} >/dev/null; sha256sum <tools.sif"));
    let sif = image.path("tools.sif").display().to_string();
    let mut jobs = [
        Job { container: container(&sif, Runtime::Apptainer), ..job(&[IN_THE_IMAGE]) },
        Job { container: container("localhost/tools:1", Runtime::Podman), ..job(&["touch x; test $FROM_IMAGE = yes"]) },
    ];
    let rig = plain(&image, Runtime::Apptainer);
    pin_images(&mut jobs, &rig.settings).await;
    assert_eq!(jobs[0].container.as_ref().unwrap().digest(), Some(&*format!("sha256:{}", &built[..64])));
    // Root may be unable to open a SIF file, so the integration tests run one as an ordinary user.
    rig.run(jobs[1].clone()).await.passed();
    image.shell(&format!("touch folder/new; {build}"));
    for job in jobs {
        rig.run(job).await.lost("has changed since the round began");
    }
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn the_failed_step_is_rerun_in_the_image() {
    let image = TestImage::new();
    for runtime in BOTH {
        let steps = ["export CODE=6; touch built", "test -f built; cat '/etc/image-release'\nexit $CODE"];
        let job = Job { container: container(&image.folder(), runtime), ..job(&steps) };
        let rig = plain(&image, runtime);
        let workspace = rig.run(job.clone()).await.failed("s2", 6).collected.workspace.unwrap();
        let line = rebuild_in_place(&job, None, &workspace, &at_step("s2"));
        assert_eq!(image.shell(&format!("(\n{line}) || echo $?")), "the test image\n6\n");
    }
}

#[tokio::test]
#[ignore = "needs Apptainer and Podman"]
async fn a_rerun_goes_on_in_the_image() {
    let image = TestImage::new();
    for runtime in BOTH {
        goes_on_in_the_workspace(plain(&image, runtime)).await;
    }
}

#[tokio::test]
#[ignore = "needs Apptainer, Podman and sshd"]
async fn they_run_on_another_host() {
    let image = TestImage::new();
    let sshd = Sshd::new();
    for runtime in BOTH {
        let rig = rig(&image, runtime, |host, root| (host.ssh, host.work_dir) = (sshd.ssh(), Some(root.join("far"))));
        assert_eq!(rig.executor().faults().await, [""; 0]);
        let mut jobs =
            [Job { container: container(&image.folder(), runtime), ..job(&["cat /etc/image-release >r.xml"]) }];
        pin_images(&mut jobs, &rig.settings).await;
        assert!(jobs[0].container.as_ref().unwrap().digest().is_some());
        let ended = rig.run(jobs[0].clone()).await.passed();
        assert_eq!(fs::read_to_string(ended.folder.checkout().join("r.xml")).unwrap(), "the test image\n");
        keeps_secrets(&rig).await;
        shows_history(&rig, HISTORY_IS_READ_ONLY).await;
    }
}

#[tokio::test]
#[ignore = "needs Apptainer, Podman and Slurm"]
async fn they_run_on_a_node_with_slurms_variables() {
    let _cluster = Cluster::take();
    let image = TestImage::new();
    for runtime in BOTH {
        let rig = Rig::new(|_| on_slurm(host(&image, runtime)));
        rig.run(job(&[IN_THE_IMAGE, "echo $SLURM_JOB_NUM_NODES node"])).await.passed().printed("1 node");
        keeps_secrets(&rig).await;
        gives_grace(&rig).await;
    }
    assert_eq!(image.shell("podman ps --all --quiet"), "");
}
