//! Attempts that run in the workspace of an earlier one.

use std::fs;
use std::time::Duration;

use super::cluster::Cluster;
use super::environment::assert_in_no_file;
use super::rig::{PLAIN, Rig, job, on_slurm};
use super::sandbox::sandboxed;
use super::sshd::Sshd;
use crate::config::{ExecutorKind, Globs, Host, Job, RerunCommand};
use crate::executor::{CacheWrites, Folder, Launch, Placed};
use crate::model::{AttemptId, AttemptTag, CaseId, Rerun, RerunWork, RoundId, Workspace};

const LATER_STEPS: RerunWork = RerunWork::LaterSteps { owed_results: Vec::new() };

pub fn with_rerun(run: &str, steps: &[&str]) -> Job {
    Job { rerun: Some(RerunCommand { run: run.to_owned(), times: 10, excuse: true }), ..job(steps) }
}

/// A launch like `built`, for this work on its step at `position`.
pub fn rerun_of(built: &Launch, position: usize, work: RerunWork) -> Launch {
    let tag = AttemptTag::random();
    let folder = built.folder.beside(&tag);
    fs::create_dir(&folder.0).unwrap();
    let workspace = Workspace { attempt: AttemptId(1), round: RoundId(1), tag: built.tag.clone() };
    let timeout = Duration::from_secs(300);
    let rerun = Rerun { of: AttemptId(1), workspace, step: position, work, watched: Vec::new(), timeout };
    Launch { tag, folder, rerun: Some(rerun), ..built.clone() }
}

fn one_case() -> RerunWork {
    RerunWork::Cases(vec![CaseId::program("unit")])
}

/// Shows each kind of work, with the files, variables, secrets, cache and devices that it is to have.
pub async fn goes_on_in_the_workspace(rig: Rig) {
    let steps = [
        "export RUNS= HEADER=\"key $KEY\" name=kept; unset GONE; note() { echo \"own $1\"; }; echo $PWD >built
         echo fetched >\"$AUTOTESTER_CACHE/pip/file\"; echo $SLURM_JOB_ID >allocation",
        "trap 'echo bye' EXIT; export RUNS=x$RUNS; cd /\ntest -e \"$HOME/mended\"",
        "echo \"later $RUNS\"; cat \"$AUTOTESTER_CACHE/pip/file\"; export RUNS=y; exit 5",
    ];
    let run = r#"test "$(cat built)" = "$PWD"; test "$HEADER" = "key $KEY"; cat ../../history/pack
        [[ -z $SLURM_JOB_ID || $SLURM_JOB_ID -gt $(cat allocation) ]]; touch ~/mended "$RIG/board"
        note "$RUNS $name ${GONE-unset} ${#KEY} $BOARD $AUTOTESTER_PURPOSE"
        export RUNS=sample; cat "$AUTOTESTER_CASES_FILE" >r.xml"#;
    let mut launch = rig.launch(Job {
        secrets: vec!["KEY".into(), "PART".into()],
        cache: vec!["pip".into()],
        env: [("GONE".into(), "set".into())].into(),
        ..with_rerun(run, &steps)
    });
    let secret = format!("it's & \n{}", uuid::Uuid::new_v4());
    launch.secrets = [("KEY".into(), secret.as_str().into()), ("PART".into(), secret[8..20].into())].into();
    launch.cache.writes = CacheWrites::Discard;
    launch.variables.extend([("BOARD".into(), "0".into()), ("AUTOTESTER_PURPOSE".into(), "control".into())]);
    fs::create_dir(launch.folder.history()).unwrap();
    fs::write(launch.folder.history().join("pack"), "objects\n").unwrap();
    let first = rig.complete(launch.clone()).await.failed("s2", 1);

    fs::write(rig.path("board"), "").unwrap();
    launch.device_nodes = vec![rig.path("board")];
    launch.variables.extend([("BOARD".into(), "1".into()), ("AUTOTESTER_PURPOSE".into(), "local".into())]);
    let sample = rerun_of(&launch, 2, one_case());
    let ended = rig.complete(sample.clone()).await.passed().printed("objects");
    let ended = ended.printed("own x kept unset 44 1 control").printed("==> step: rerun");
    assert_eq!(ended.collected.workspace, first.collected.workspace);
    let has_files = if ended.collected.found.is_some() { &sample.folder } else { &launch.folder };
    assert_eq!(fs::read_to_string(has_files.checkout().join("r.xml")).unwrap(), "unit\n");
    assert_eq!(sample.folder.work().exists(), ended.collected.found.is_some());
    rig.executor().discard(&sample.tag, &sample.folder.0).await.unwrap();

    let again = rig.complete(rerun_of(&launch, 2, RerunWork::Step)).await.passed().printed("bye");
    assert!(!again.log.contains("later"));
    let later = rig.complete(rerun_of(&launch, 2, LATER_STEPS)).await.failed("s3", 5).printed("fetched");
    later.printed("later x");
    let ended = rig.complete(rerun_of(&launch, 3, one_case())).await.passed();
    ended.printed("own y kept unset 44 1 control");
    assert_in_no_file(&rig, &secret[8..20]);
    assert_in_no_file(&rig, &secret[20..]);
}

fn far(root: &std::path::Path, host: Host) -> Host {
    Host { work_dir: Some(root.join("far")), ..host }
}

#[tokio::test]
async fn a_rerun_goes_on_here_and_in_a_work_dir() {
    goes_on_in_the_workspace(Rig::plain()).await;
    goes_on_in_the_workspace(Rig::new(|root| ExecutorKind::Local(far(root, PLAIN)))).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and sshd"]
async fn a_rerun_goes_on_in_the_sandbox_and_on_another_host() {
    goes_on_in_the_workspace(Rig::new(|_| ExecutorKind::Local(sandboxed(Vec::new())))).await;
    let sshd = Sshd::new();
    let host = Host { ssh: sshd.ssh(), ..sandboxed(Vec::new()) };
    goes_on_in_the_workspace(Rig::new(|root| ExecutorKind::Local(far(root, host)))).await;
}

#[tokio::test]
#[ignore = "needs Slurm and bubblewrap"]
async fn a_rerun_goes_on_in_a_new_allocation() {
    let _cluster = Cluster::take();
    tokio::join!(
        goes_on_in_the_workspace(Rig::new(|_| on_slurm(PLAIN))),
        goes_on_in_the_workspace(Rig::new(|root| on_slurm(far(root, sandboxed(Vec::new()))))),
    );
}

#[tokio::test]
async fn later_steps_get_what_the_step_left_when_it_ran_again() {
    let rig = Rig::plain();
    let launch = rig.launch(with_rerun("true", &["echo x >>runs; export RUNS=$(grep -c x runs)", "echo $RUNS runs"]));
    rig.complete(launch.clone()).await.passed().printed("1 runs");
    rig.complete(rerun_of(&launch, 1, RerunWork::Step)).await.passed();
    rig.complete(rerun_of(&launch, 1, LATER_STEPS)).await.passed().printed("2 runs");
    assert_eq!(rig.complete(rerun_of(&launch, 2, LATER_STEPS)).await.passed().log, "");
}

#[tokio::test]
async fn filters_of_disabled_tests_stay_as_the_step_had_them() {
    let rig = Rig::plain();
    let show = "echo \"filter $AUTOTESTER_GTEST_FILTER\"";
    let steps = ["echo A.Off >off", &format!("{show}; echo A.Late >>off"), show];
    let launch = rig.launch(Job { disabled_tests: vec!["off".into()], ..with_rerun(show, &steps) });
    rig.complete(launch.clone()).await.passed();
    for (work, filter) in [(one_case(), "-A.Off"), (RerunWork::Step, "-A.Off"), (LATER_STEPS, "-A.Off:A.Late")] {
        rig.complete(rerun_of(&launch, 2, work)).await.passed().printed(&format!("filter {filter}"));
    }
}

#[tokio::test]
async fn a_function_that_holds_a_secret_is_not_saved() {
    let rig = Rig::plain();
    let steps = ["eval \"leak() { echo $KEY; }\"; plain() { echo fine; }", "false"];
    let mut launch = rig.launch(Job { secrets: vec!["KEY".into()], ..with_rerun("plain", &steps) });
    launch.secrets = [("KEY".into(), "hunter2".into())].into();
    rig.complete(launch.clone()).await.failed("s2", 1);
    rig.complete(rerun_of(&launch, 2, one_case())).await.passed().printed("fine");
    assert_in_no_file(&rig, "hunter2");
}

#[tokio::test]
async fn a_workspace_that_is_gone_is_not_made_again() {
    let rig = Rig::plain();
    for (step, words) in [
        ("mv ../src ../moved; ln -s moved ../src", "its workspace is gone"),
        ("rm -r ../steps; touch ../steps", "the environment to go on with"),
    ] {
        let launch = rig.launch(with_rerun("true", &[step]));
        rig.complete(launch.clone()).await.passed();
        rig.complete(rerun_of(&launch, 1, one_case())).await.lost(words);
        fs::remove_dir_all(&launch.folder.0).unwrap();
        rig.complete(rerun_of(&launch, 1, RerunWork::Step)).await.lost("its workspace is gone");
        assert!(!launch.folder.0.exists());
    }
}

#[tokio::test]
async fn files_are_collected_for_a_rerun_that_never_ran() {
    let rig = Rig::new(|root| ExecutorKind::Local(far(root, PLAIN)));
    let launch = rig.launch(with_rerun("true", &["echo built >library"]));
    rig.complete(launch.clone()).await.passed();
    let rerun = Placed { launch: rerun_of(&launch, 1, LATER_STEPS).into(), handle: "".into() };
    rig.executor().collect(&rerun, &Globs::try_from(vec!["library".to_owned()]).unwrap()).await.unwrap();
    assert_eq!(fs::read_to_string(rerun.launch.folder.checkout().join("library")).unwrap(), "built\n");
}

#[tokio::test]
async fn the_last_command_is_timed_only_if_it_is_what_failed() {
    let rig = Rig::plain();
    let setup = Some("both() { false; true; }; echo 'set +e' >lax; echo 'trap : EXIT' >trapping".to_owned());
    let run = async |step: &str| rig.run(Job { setup: setup.clone(), ..with_rerun("true", &["env", step]) }).await;
    let modified = |folder: &Folder, name| fs::metadata(folder.checkout().join(name)).unwrap().modified().unwrap();

    let ended = run("set -x; : >early\ncd . && touch late no/such | cat").await.failed("s2", 1);
    let began = ended.collected.last_command_began.unwrap();
    assert!(modified(&ended.folder, "early") < began && began <= modified(&ended.folder, "late"));
    assert!(!ended.log.contains("+ autotester_mark"), "{}", ended.log);
    for step in ["env false; env", "cd no/such && env", "both", ". ./lax; env false", ". ./trapping; env false"] {
        assert_eq!(run(step).await.failed("s2", 1).collected.last_command_began, None, "{step}");
    }
    run("true\n\n./no-such").await.printed("s2: line 3: ./no-such: No such file or directory");
    assert_eq!(rig.run(job(&["env false"])).await.collected.last_command_began, None);
}
