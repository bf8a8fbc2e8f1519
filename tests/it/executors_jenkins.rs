//! The whole bot with existing Jenkins jobs, on the stand-in for Jenkins.

use std::time::{Duration, Instant};

use autotester::demo::{BuildScript, JenkinsServer};
use tokio::runtime::Runtime;

use crate::crash_rig::*;
use crate::installation::assert_says;
use crate::scene::*;

/// Its one job, `gpu/Kernels`, declares what the replaced tool sent, and so no `AUTOTESTER_ATTEMPT`.
pub struct Jenkins {
    pub server: JenkinsServer,
    _runtime: Runtime,
}

impl Jenkins {
    pub fn start(scene: &Scene, script: BuildScript) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let jenkins = Self { server: runtime.block_on(JenkinsServer::start()).unwrap(), _runtime: runtime };
        scene.write("jenkins.token", JenkinsServer::TOKEN);
        jenkins.define(script);
        jenkins
    }

    fn define(&self, script: BuildScript) {
        self.server.define("gpu/Kernels", &["KERNELS_SOURCE_SHA", "KERNELS_TARGET_SHA", "PULLREQUESTNUM"], script);
    }

    pub fn executor(&self) -> String {
        format!(
            "{{ kind: jenkins, url: '{}', user: {}, token_file: jenkins.token, poll_interval: 100ms }}",
            self.server.url(),
            JenkinsServer::USER
        )
    }

    pub fn set_reachable(&self, is_reachable: bool) {
        self.server.state().outage = (!is_reachable).then_some(503);
    }

    /// The source SHA and the result of each build.
    fn builds(&self) -> Vec<(String, &'static str)> {
        let state = self.server.state();
        state.builds.iter().map(|build| (build.parameters["KERNELS_SOURCE_SHA"].clone(), build.script.result)).collect()
    }
}

const LEGACY: &str = "jobs:\n  - { name: legacy, executor: jenkins, jenkins: { job: gpu/Kernels } }\n";

fn scene_with(jobs: &str, script: BuildScript) -> (Scene, Jenkins) {
    let scene = Scene::new(jobs);
    let jenkins = Jenkins::start(&scene, script);
    scene.configure(&format!("executors:\n  jenkins: {}", jenkins.executor()), "controls: false");
    (scene, jenkins)
}

fn held() -> BuildScript {
    BuildScript { held: true, ..Default::default() }
}

#[test]
fn a_build_outlives_the_bot_even_if_its_submission_was_never_answered() {
    for loses_answers in [false, true] {
        let (scene, jenkins) = scene_with(LEGACY, held());
        jenkins.server.state().loses_answers = loses_answers;
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        let bot = Served::start(&scene);
        eventually("Jenkins has the build", || !jenkins.builds().is_empty());
        drop(bot);
        exits_with(0, &scene, &["poll"]);
        assert_eq!(verdict(&pull), "pending");
        jenkins.server.release();
        exits_with(0, &scene, &["poll", "--wait"]);
        assert_eq!((jenkins.builds(), greens(&scene, &pull.head())), (vec![(pull.head(), "SUCCESS")], 1));
    }
}

#[test]
fn a_jenkins_that_is_down_is_asked_ever_more_rarely() {
    let (scene, jenkins) = scene_with(LEGACY, BuildScript::default());
    jenkins.set_reachable(false);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let _bot = Served::start(&scene);
    let warnings = || scene.read("bot.log").matches("is out of reach").count();
    eventually("it is tried", || warnings() > 0);
    let start = Instant::now();
    let before = warnings();
    eventually("it is tried five times more", || warnings() >= before + 5);
    // The pauses double from a tenth of a second, and a slow machine only makes them longer.
    assert!(start.elapsed() > Duration::from_secs(2));
    jenkins.set_reachable(true);
    eventually("it passes", || verdict(&pull) == "success");
    assert_eq!(jenkins.builds().len(), 1);
}

#[test]
fn a_push_aborts_the_build() {
    let (scene, jenkins) = scene_with(LEGACY, held());
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let first_head = pull.head();
    scene.poll();
    eventually("it builds", || jenkins.server.state().builds.iter().any(|build| build.number.is_some()));
    jenkins.define(BuildScript::default());
    pull.push([("mended", "")]);
    scene.settle();
    assert_eq!(jenkins.builds(), [(first_head, "ABORTED"), (pull.head(), "SUCCESS")]);
    assert_passed(&pull);
}

#[test]
fn the_comment_has_the_builds_number_link_test_report_and_own_reproducer() {
    let console = "running\n  # Reproducer instructions:\n  module load cuda/12\n  ./generate.sh --with-cuda\n  ####################\ndone\n";
    let cases = vec![("Blas.gemm", "REGRESSION", "norm 3.2 is over 1e-6"), ("Blas.axpy", "PASSED", "")];
    let script = BuildScript { console: console.into(), result: "UNSTABLE", cases, ..Default::default() };
    let (scene, jenkins) = scene_with(LEGACY, script);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
    let comment = status_comment(&pull);
    assert_has(&comment, &format!("[`gpu/Kernels #1`]({}job/gpu/job/Kernels/1/)", jenkins.server.url()));
    assert_has(&comment, "tests: 1 failed, 1 passed");
    assert_has(&comment, "- `Blas.gemm`: `norm 3.2 is over 1e-6`");
    assert_has(&comment, "Not pinned: `legacy`");
    let (_, reproducer) = comment.split_once("To reproduce it").unwrap();
    assert_has(reproducer, "  module load cuda/12\n  ./generate.sh --with-cuda\n```");
}

#[test]
fn only_a_pinned_job_builds_an_outsiders_head() {
    let pinned = "  - { name: exact, executor: jenkins, jenkins: { job: gpu/Kernels, pinned: true } }\n";
    let (scene, jenkins) = scene_with(&format!("{LEGACY}{pinned}"), BuildScript::default());
    let pull = scene.repo.propose("outsider", [("kernel.c", "")]);
    grant_inspection(&scene, &pull);
    assert_eq!((jenkins.builds().len(), greens(&scene, &pull.head())), (1, 0));
    assert_has(&status_comment(&pull), "`legacy` (blocked): its Jenkins job is not pinned");
    assert_has(&status_comment(&pull), "| `exact` | ✅ [passed]");
}

#[test]
fn a_build_is_told_only_of_the_labels_that_its_job_sees() {
    let jobs = "jobs: [{ name: legacy, labels: 'test-*', jenkins: { job: gpu/Kernels } }]";
    let (scene, jenkins) = scene_with(jobs, BuildScript::default());
    jenkins.server.define("gpu/Kernels", &["KERNELS_SOURCE_SHA", "PR_LABELS"], BuildScript::default());
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    pull.label("maintainer", "Test-GPU");
    pull.label("maintainer", "docs");
    scene.settle();
    assert_eq!(jenkins.server.state().builds[0].parameters["PR_LABELS"], "Test-GPU");
}

fn console_requests(jenkins: &Jenkins) -> usize {
    jenkins.server.state().requests.iter().filter(|path| path.ends_with("progressiveText")).count()
}

#[test]
fn the_log_is_whole_after_a_burst_and_a_half_written_line() {
    for is_before_2_509 in [false, true] {
        let burst = "compiling\n".repeat(11_999) + "kernel.c:7:1: error: lost in the burst\n" + &"50%\r".repeat(3000);
        let (scene, jenkins) = scene_with(LEGACY, BuildScript { console: burst.clone() + "half", ..held() });
        jenkins.server.state().is_before_2_509 = is_before_2_509;
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.poll();
        eventually("the console has been read twice", || console_requests(&jenkins) >= 2);
        let script =
            BuildScript { console: burst.clone() + "half and half\n", result: "FAILURE", ..Default::default() };
        jenkins.server.state().builds[0].script = script;
        scene.settle();
        assert_has(&status_comment(&pull), "lost in the burst");
        let log = std::fs::read_to_string(&files_named(&scene, "state/attempts", "log")[0]).unwrap();
        assert!(log == format!("Started by user bot\n{burst}half and half\nFinished: FAILURE\n"));
    }
}

#[test]
fn a_builds_own_timeout_is_its_failure_and_another_abort_is_not() {
    let pipeline = "org.jenkinsci.plugins.workflow.steps.TimeoutStepExecution$ExceededTimeout";
    let person = "jenkins.model.CauseOfInterruption$UserInterruption";
    let plugin = "Build timed out (after 30 minutes). Marking the build as aborted.\n";
    for (interruption, console, expected, builds) in
        [(Some(pipeline), "", "failure", 1), (None, plugin, "failure", 1), (Some(person), "", "error", 2)]
    {
        let script = BuildScript { result: "ABORTED", interruption, console: console.into(), ..Default::default() };
        let (scene, jenkins) = scene_with(LEGACY, script);
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        assert_eq!((&*verdict(&pull), jenkins.builds().len()), (expected, builds), "{}", status_comment(&pull));
        assert_eq!(status_comment(&pull).contains("its own timeout"), expected == "failure");
    }
}

#[test]
fn a_running_build_costs_one_request_in_five_seconds() {
    let (scene, jenkins) = scene_with(LEGACY, held());
    amend_settings(&scene, ", poll_interval: 100ms", "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    eventually("the console has been read", || console_requests(&jenkins) >= 1);
    let began = std::time::Instant::now();
    jenkins.server.state().requests.clear();
    jenkins.server.state().builds[0].script.console += "more\n";
    eventually("it has been read again", || console_requests(&jenkins) >= 1);
    let requests = jenkins.server.state().requests.clone();
    assert!(requests.len() as u64 <= (began.elapsed().as_secs() + 2) / 5 + 1, "{requests:?}");
    assert!(requests.iter().all(|path| path.ends_with("progressiveText")), "{requests:?}");
}

#[test]
fn doctor_checks_each_jobs_parameters_and_builds_nothing() {
    let jobs = "jobs:
  - { name: good, jenkins: { job: gpu/Kernels, pinned: true } }
  - { name: extra, jenkins: { job: gpu/Kernels, parameters: { CUDA: '12' } } }
  - { name: absent, jenkins: { job: gpu/Typo } }
  - { name: paused, jenkins: { job: Paused } }";
    let (scene, jenkins) = scene_with(jobs, BuildScript::default());
    jenkins.server.define("Paused", &["KERNELS_SOURCE_SHA"], BuildScript::default());
    jenkins.server.state().jobs.get_mut("Paused").unwrap().disabled = true;
    let findings = [
        "ok     good: ",
        "FAULT  extra: the Jenkins job gpu/Kernels would silently drop CUDA",
        "FAULT  absent: the Jenkins job gpu/Typo does not exist",
        "FAULT  paused: the Jenkins job Paused is disabled",
    ];
    assert_says(&exits_with(2, &scene, &["doctor"]), &findings);
    assert!(jenkins.builds().is_empty());
}

#[test]
fn a_build_that_stays_in_the_queue_past_its_limit_is_taken_out_and_is_an_error() {
    let (scene, jenkins) = scene_with(&format!("defaults: {{ queue_timeout: 1s }}\n{LEGACY}"), BuildScript::default());
    jenkins.server.state().busy = true;
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "error");
    assert_has(&status_comment(&pull), "did not start within its `queue_timeout` of 1s");
    assert!(jenkins.server.state().requests.iter().any(|path| path.contains("cancelItem")));
}

#[test]
fn fail_fast_takes_a_build_out_of_the_queue() {
    let scene = Scene::new(&format!("{LEGACY}  - {{ name: quick, executor: local, steps: ['[ ! -e bad ]'] }}\n"));
    let jenkins = Jenkins::start(&scene, held());
    jenkins.server.state().busy = true;
    let executors = format!("executors:\n  local: {{ kind: local, sandbox: none }}\n  jenkins: {}", jenkins.executor());
    scene.configure(&executors, "fail_fast: true");
    let pull = scene.repo.propose("maintainer", [("bad", "")]);
    eventually("the build is cancelled", || {
        scene.poll();
        jenkins.server.state().builds.iter().any(|build| build.cancelled)
    });
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
    assert_has(&status_comment(&pull), "`legacy` (cancelled): spared by");
}
