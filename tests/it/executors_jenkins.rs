//! The whole bot with existing Jenkins jobs, on the stand-in for Jenkins.

use autotester::demo::{BuildScript, JenkinsServer};
use tokio::runtime::Runtime;

use crate::crash_rig::*;
use crate::scene::*;

/// Its one job, `gpu/Kernels`, declares what the replaced tool sent, and so no `AUTOTESTER_ATTEMPT`.
pub struct Jenkins {
    server: JenkinsServer,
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
            "{{ kind: jenkins, url: '{}', user: {}, token_file: jenkins.token }}",
            self.server.url(),
            JenkinsServer::USER
        )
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
