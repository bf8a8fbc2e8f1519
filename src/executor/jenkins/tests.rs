//! The executor against the stand-in. Every call is made by a new executor, as after a restart of the bot.

use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::config::SecretSource;
use crate::demo::{BuildScript, JenkinsServer};
use crate::executor::{CacheUse, CacheWrites, ExecutorError, Folder};
use crate::model::CaseStatus;

const JOB: &str = "gpu/Kernels CUDA";
/// As the jobs of the replaced tool have them: nothing tells one attempt from another.
const DECLARED: [&str; 3] = ["K_SOURCE_SHA", "K_SOURCE_BRANCH", "UNSENT"];
const BRANCH: &str = "a&b=$(c) é";
const MAX_LOG: u64 = 4096;

struct Rig {
    server: JenkinsServer,
    dir: TempDir,
}

impl Rig {
    async fn new(script: BuildScript) -> Self {
        let rig = Self { server: JenkinsServer::start().await.unwrap(), dir: TempDir::new().unwrap() };
        std::fs::write(rig.dir.path().join("token"), format!("{}\n", JenkinsServer::TOKEN)).unwrap();
        rig.server.define(JOB, &DECLARED, script);
        rig
    }

    async fn held() -> Self {
        Self::new(BuildScript { held: true, console: "one\n".into(), ..BuildScript::default() }).await
    }

    fn executor(&self) -> Jenkins {
        let url = self.server.url().trim_end_matches('/').parse().unwrap();
        let token = SecretSource::File(self.dir.path().join("token"));
        Jenkins::new(
            &JenkinsSettings { url, user: JenkinsServer::USER.into(), token, ca_file: None, poll_interval: None },
            MAX_LOG,
        )
        .unwrap()
    }

    fn launch(&self, sha: &str) -> Launch {
        let mut job = crate::script::tests::job(&[]);
        job.jenkins = Some(JenkinsJob { job: JOB.into(), parameters: BTreeMap::new(), pinned: false });
        job.timeout = Duration::from_secs(3600);
        let tag = AttemptTag::random();
        let variables =
            [("TEST_REPO_ALIAS", "K"), ("K_SOURCE_SHA", sha), ("K_TARGET_SHA", "t"), ("K_SOURCE_BRANCH", BRANCH)];
        Launch {
            folder: Folder(self.dir.path().join(tag.as_str())),
            tag,
            job: Arc::new(job),
            variables: variables.map(|(name, value)| (name.into(), value.into())).into(),
            secrets: BTreeMap::new(),
            device_nodes: Vec::new(),
            cache: CacheUse { scope: String::new(), writes: CacheWrites::Discard },
            avoid_nodes: Vec::new(),
            rerun: None,
        }
    }

    async fn submit(&self, sha: &str) -> Placed {
        let launch = self.launch(sha);
        Placed { handle: self.executor().submit(&launch).await.unwrap(), launch: Arc::new(launch) }
    }

    async fn poll(&self, job: &mut Placed) -> Progress {
        let sighting = self.executor().poll(std::slice::from_ref(job)).await.unwrap().remove(0);
        job.handle = sighting.handle.unwrap_or(job.handle.clone());
        sighting.progress
    }

    async fn refusal(&self, change: impl FnOnce(&mut JenkinsJob)) -> String {
        let mut launch = self.launch("a");
        change(Arc::make_mut(&mut launch.job).jenkins.as_mut().unwrap());
        match self.executor().submit(&launch).await {
            Err(Refused(why)) => why,
            other => panic!("{other:?}"),
        }
    }
}

fn log(job: &Placed) -> String {
    std::fs::read_to_string(job.launch.folder.log()).unwrap()
}

fn lost(why: &str) -> Progress {
    Progress::Ended(Exit::Lost(why.into()))
}

#[tokio::test]
async fn a_build_is_followed_from_the_queue_to_its_end() {
    let rig = Rig::held().await;
    rig.server.state().busy = true;
    let mut job = rig.submit("a").await;
    assert_eq!(
        rig.poll(&mut job).await,
        Progress::Queued { reason: Some("Waiting for next available executor".into()) }
    );
    assert_eq!(rig.server.state().builds[0].parameters["K_SOURCE_BRANCH"], BRANCH);

    rig.server.state().busy = false;
    let sighting = rig.executor().poll(std::slice::from_ref(&job)).await.unwrap().remove(0);
    assert_eq!(sighting.progress, Progress::Running, "a result that is set early is not the end");
    assert_eq!(sighting.label.unwrap(), "gpu/Kernels CUDA #1");
    assert_eq!(sighting.url.unwrap(), rig.server.url() + "job/gpu/job/Kernels%20CUDA/1/");

    // As if the bot was killed after writing a page of the console, but before noting that it had.
    std::fs::write(job.launch.folder.log(), log(&job) + "two\n").unwrap();
    rig.server.state().builds[0].script.console += "two\n";
    assert_eq!(rig.poll(&mut job).await, Progress::Running);
    rig.server.release();
    assert_eq!(rig.poll(&mut job).await, Progress::Ended(Exit::Success));
    let collected = rig.executor().collect(&job, &Globs::default()).await.unwrap();
    assert_eq!((collected.cases, collected.reproducer), (None, None));
    assert_eq!(log(&job), "Started by user bot\none\ntwo\nFinished: SUCCESS\n");
}

#[tokio::test]
async fn a_failed_build_gives_its_report_and_its_own_reproducer() {
    let block = "  # Reproducer instructions:\n    module load gcc\n\nmake -j";
    let rig = Rig::new(BuildScript {
        result: "UNSTABLE",
        console: format!("############\n{block}\n\n############\nclean up\n"),
        cases: vec![("Blas.Axpy", "FIXED", ""), ("Blas.Gemm", "REGRESSION", "off by 1"), ("spmv", "SKIPPED", "")],
        ..BuildScript::default()
    })
    .await;
    let mut job = rig.submit("a").await;
    assert!(matches!(rig.poll(&mut job).await, Progress::Ended(Exit::Failure { .. })));
    let collected = rig.executor().collect(&job, &Globs::default()).await.unwrap();
    assert_eq!(collected.reproducer.unwrap(), block);
    assert_eq!(collected.environment.host.unwrap(), "agent-1");
    let cases = collected.cases.unwrap();
    let cases: Vec<_> = cases.iter().map(|case| (&*case.name, case.status, case.message.as_deref())).collect();
    let expected = [
        ("Blas.Axpy", CaseStatus::Passed, None),
        ("Blas.Gemm", CaseStatus::Failed, Some("off by 1")),
        ("spmv", CaseStatus::Skipped, None),
    ];
    assert_eq!(cases, expected);
}

#[tokio::test]
async fn a_submission_whose_answer_was_lost_is_found_by_its_parameters() {
    let rig = Rig::new(BuildScript::default()).await;
    let mut earlier = rig.submit("a").await;
    rig.poll(&mut earlier).await;
    let launch = rig.launch("a");
    let find = async || rig.executor().find(&launch).await.unwrap().map(|handle| handle.to_string());
    assert_eq!(find().await, None);

    // Ahead in the queue: another job with the same parameters, and the same job with others.
    rig.server.define("Kernels CUDA", &DECLARED, BuildScript::default());
    rig.server.state().busy = true;
    rig.executor().api.enqueue("Kernels CUDA", &launch.variables).await.unwrap();
    rig.submit("b").await;
    rig.server.state().loses_answers = true;
    assert!(matches!(rig.executor().submit(&launch).await, Err(ExecutorError::Unreachable(_))));
    assert_eq!(find().await.unwrap(), "queue/4");
    rig.server.state().busy = false;
    assert_eq!(find().await.unwrap(), "build/3");
    rig.server.state().builds.pop();
    assert_eq!(find().await, None, "the earlier attempt's build is not this one's");
}

#[tokio::test]
async fn a_forgotten_queue_item_is_found_among_the_builds() {
    let rig = Rig::held().await;
    let mut kept = rig.submit("a").await;
    let mut dropped = rig.submit("b").await;
    rig.server.state().forgetful = true;
    rig.server.state().builds.pop();
    assert_eq!(rig.poll(&mut kept).await, Progress::Running);
    assert_eq!(rig.poll(&mut dropped).await, lost("it vanished from Jenkins' queue"));
}

#[tokio::test]
async fn the_same_parameters_share_a_queue_item() {
    let rig = Rig::held().await;
    rig.server.state().busy = true;
    assert_eq!(rig.submit("a").await.handle, rig.submit("a").await.handle);
}

#[tokio::test]
async fn jobs_that_would_test_something_else_are_refused_by_name() {
    let rig = Rig::held().await;
    let given = |name: &'static str| move |job: &mut JenkinsJob| job.parameters = [(name.into(), "x".into())].into();
    assert!(rig.refusal(|job| job.pinned = true).await.contains("silently drop K_TARGET_SHA"));
    assert!(rig.refusal(given("CUDA")).await.contains("silently drop CUDA"));
    assert!(rig.refusal(given("K_SOURCE_SHA")).await.contains("would replace the commit"));
    assert!(rig.refusal(|job| job.job = "absent".into()).await.contains("job absent does not exist"));
    rig.server.state().jobs.get_mut(JOB).unwrap().disabled = true;
    assert!(rig.refusal(|_| ()).await.contains("is disabled"));
    rig.server.define(JOB, &["K_SOURCE_BRANCH"], BuildScript::default());
    assert!(rig.refusal(|_| ()).await.starts_with("the Jenkins job gpu/Kernels CUDA would silently drop K_SOURCE_SHA"));

    assert_eq!(rig.executor().faults().await, [""; 0]);
    std::fs::write(rig.dir.path().join("token"), "wrong").unwrap();
    assert_eq!(rig.executor().faults().await, ["Jenkins does not accept the API token of bot"]);
    assert!(rig.server.state().builds.is_empty());
}

#[test]
fn a_value_that_is_not_among_the_choices_is_refused() {
    let declared = r#"[{"name": "_SOURCE_SHA"}, {"name": "CUDA", "choices": ["11", "12"]}]"#;
    let definition = format!(r#"{{"nextBuildNumber": 1, "property": [{{"parameterDefinitions": {declared}}}]}}"#);
    let sent = |value: &str| {
        let job = JenkinsJob { job: JOB.into(), parameters: [("CUDA".into(), value.into())].into(), pinned: false };
        rules::parameters(&job, &BTreeMap::new(), &serde_json::from_str(&definition).unwrap())
    };
    assert_eq!(sent("12").unwrap()["CUDA"], "12");
    assert_eq!(sent("13").unwrap_err(), "does not take \"13\" for CUDA, only 11, 12");
}

#[tokio::test]
async fn cancelling_reaches_the_queue_and_the_build() {
    let rig = Rig::held().await;
    // This one becomes a build before we learn of it.
    let mut started = rig.submit("a").await;
    rig.executor().cancel(&started).await.unwrap();
    assert_eq!(rig.poll(&mut started).await, lost("the Jenkins build ended as ABORTED"));

    rig.server.state().busy = true;
    let mut queued = rig.submit("b").await;
    for _ in 0..2 {
        rig.executor().cancel(&queued).await.unwrap();
    }
    assert_eq!(rig.poll(&mut queued).await, lost("it was taken off Jenkins' queue"));
}

#[tokio::test]
async fn only_run_time_counts_towards_the_timeout() {
    let rig = Rig::held().await;
    rig.server.state().busy = true;
    let mut job = rig.submit("a").await;
    Arc::make_mut(&mut Arc::make_mut(&mut job.launch).job).timeout = Duration::ZERO;
    for _ in 0..2 {
        assert!(matches!(rig.poll(&mut job).await, Progress::Queued { .. }));
    }
    rig.server.state().busy = false;
    rig.poll(&mut job).await;
    rig.poll(&mut job).await;
    assert_eq!(rig.poll(&mut job).await, Progress::Ended(Exit::TimedOut));
    assert_eq!(rig.server.state().builds[0].script.result, "ABORTED");

    rig.server.define(JOB, &DECLARED, BuildScript { duration_ms: 3_600_001, ..BuildScript::default() });
    assert_eq!(rig.poll(&mut rig.submit("b").await).await, Progress::Ended(Exit::TimedOut));
}

#[tokio::test]
async fn a_build_that_floods_its_console_is_stopped() {
    let rig = Rig::new(BuildScript { held: true, console: "flood\n".repeat(1000), ..BuildScript::default() }).await;
    let mut job = rig.submit("a").await;
    rig.poll(&mut job).await;
    rig.poll(&mut job).await;
    let detail = Some("printed more than the 4 KiB that `max_log` allows".into());
    assert_eq!(rig.poll(&mut job).await, Progress::Ended(Exit::Failure { code: None, detail }));
}

#[tokio::test]
async fn an_outage_loses_no_build_but_a_changed_or_deleted_one_is_lost() {
    let rig = Rig::held().await;
    let mut job = rig.submit("a").await;
    for _in_the_queue_then_building in 0..2 {
        for status in [503, 404] {
            rig.server.state().outage = Some(status);
            let answer = rig.executor().poll(std::slice::from_ref(&job)).await;
            assert!(matches!(answer, Err(ExecutorError::Unreachable(_))), "{answer:?}");
        }
        rig.server.state().outage = None;
        assert_eq!(rig.poll(&mut job).await, Progress::Running);
    }
    rig.server.release();
    rig.server.state().builds[0].parameters.remove("K_SOURCE_SHA");
    assert_eq!(rig.poll(&mut job).await, lost("the Jenkins build does not have our K_SOURCE_SHA"));
    rig.server.state().builds.clear();
    assert_eq!(rig.poll(&mut job).await, lost("Jenkins no longer has the build"));
}

#[tokio::test]
async fn trouble_with_one_build_does_not_hold_up_another() {
    let rig = Rig::new(BuildScript::default()).await;
    let jobs = [rig.submit("a").await, rig.submit("b").await];
    std::fs::write(jobs[0].launch.folder.0.join("jenkins.json"), "{").unwrap();
    let seen = rig.executor().poll(&jobs).await.unwrap();
    assert!(matches!(seen[0].progress, Progress::Unknown(Refused(_))), "{seen:?}");
    assert_eq!(seen[1].progress, Progress::Ended(Exit::Success));
}

#[tokio::test]
async fn what_jenkins_forbids_is_a_refusal_and_not_a_build_that_goes_on() {
    let rig = Rig::held().await;
    let mut jobs = [rig.submit("a").await, rig.submit("b").await];
    for job in &mut jobs {
        assert_eq!(rig.poll(job).await, Progress::Running);
    }
    rig.server.state().forbidden = Some("CUDA/1/");
    let seen = rig.executor().poll(&jobs).await.unwrap();
    assert!(matches!([&seen[0].progress, &seen[1].progress], [Progress::Unknown(Refused(_)), Progress::Running]));
    assert!(matches!(rig.executor().cancel(&jobs[0]).await, Err(Refused(_))));
    assert!(matches!(rig.executor().collect(&jobs[0], &Globs::default()).await, Err(Refused(_))));

    rig.server.state().busy = true;
    rig.server.state().forbidden = Some("cancelItem");
    assert!(matches!(rig.executor().cancel(&rig.submit("c").await).await, Err(Refused(_))));
}

#[tokio::test]
#[ignore = "needs python3-jenkins"]
async fn an_independent_client_understands_the_stand_in() {
    let script = BuildScript { held: true, cases: vec![("Blas.Gemm", "FAILED", "off")], ..BuildScript::default() };
    let rig = Rig::new(script).await;
    let program = "import jenkins, sys
url, user, token, job = sys.argv[1:]
server = jenkins.Jenkins(url, user, token)
item = server.build_job(job, {'K_SOURCE_SHA': 'a', 'UNDECLARED': 'b'})
number = server.get_queue_item(item)['executable']['number']
print(item, number, server.get_job_info(job)['nextBuildNumber'], server.get_queue_info())
print(server.get_build_info(job, number)['building'])
server.stop_build(job, number)
print(server.get_build_test_report(job, number)['suites'][0]['cases'][0]['status'])
print(server.get_build_console_output(job, number), end='')";
    let mut python = tokio::process::Command::new("/usr/bin/python3");
    python.env_clear().args(["-c", program, &rig.server.url(), JenkinsServer::USER, JenkinsServer::TOKEN, JOB]);
    let output = python.output().await.unwrap();
    let expected = "1 1 2 []\nTrue\nFAILED\nStarted by user bot\nFinished: ABORTED\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(rig.server.state().builds[0].parameters["K_SOURCE_SHA"], "a");
}
