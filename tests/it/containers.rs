//! Jobs in Apptainer and Podman images: what a pass in one stands for, and what people are told.

#[allow(dead_code, reason = "the executors' own tests use the rest")]
#[path = "../../src/executor/tests/image.rs"]
mod image;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use self::image::TestImage;
use crate::automerge::AUTOMERGE;
use crate::crash_rig::*;
use crate::scene::*;

const BINARY: &str = env!("CARGO_BIN_EXE_autotester");
const EMPTY_PROJECT: &str =
    "git init -q project; git -C project -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first";

/// A scene whose `apptainer` is a stand-in that gives its command the namespaces, and notes each run.
/// Its job `inside` has the image `tools.sif`. The job `other` passes once the file `mended` is there.
fn scene_with_a_stand_in(rules: &str) -> Scene {
    let scene = Scene::new(
        "jobs:\n- { name: inside, container: tools.sif, steps: 'true' }\n- { name: other, steps: 'test -e $SCENE/mended' }",
    );
    scene.write("tools.sif", "first");
    let stand_in = r#"apptainer() { while [ "$1" != bash ]; do shift; done; unshare -rpf --mount-proc "$@"; }"#;
    let executor = format!("{{ {COUNTED}, network: true, runtimes: {{ apptainer: {{ setup: '{stand_in}' }} }} }}");
    scene.configure(&format!("executors:\n  local: {executor}"), &format!("controls: false\n{rules}"));
    scene
}

#[test]
#[ignore = "needs user namespaces"]
fn a_pass_is_kept_only_while_the_image_holds_the_same() {
    let scene = scene_with_a_stand_in("");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request inside", "pull_request other"]);
    for (image, runs) in [("first", 1), ("other", 2), ("other", 1)] {
        scene.write("tools.sif", image);
        pull.label("maintainer", "AT: RETEST");
        scene.settle();
        assert_eq!(scene.runs().len(), runs, "with the image {image}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_changed_image_leaves_a_green_but_is_tested_before_the_merge() {
    let scene = scene_with_a_stand_in("automerge: true");
    scene.write("mended", "");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    pull.approve("reviewer");
    scene.settle();
    assert_eq!(scene.runs().len(), 2);
    scene.write("tools.sif", "other");
    scene.settle();
    assert_passed(&pull);
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert!(pull.merge_commit().is_some(), "{}", status_comment(&pull));
    assert_eq!(scene.runs(), ["pull_request inside"]);
}

fn executor(image: &TestImage, container: &str) -> String {
    let runtime = format!("{{ setup: '{}' }}", image.setup());
    format!(
        "executors:\n  local: {{ container: {container}, runtimes: {{ apptainer: {runtime}, podman: {runtime} }} }}"
    )
}

fn in_folder(image: &TestImage, runtime: &str) -> String {
    executor(image, &format!("{{ image: {}, runtime: {runtime} }}", image.folder()))
}

#[test]
#[ignore = "needs Apptainer and Podman"]
fn a_failure_is_blamed_by_a_control_in_the_image_and_reproduced_in_it() {
    let image = TestImage::new();
    for runtime in ["apptainer", "podman"] {
        let scene = Scene::new(
            r#"
jobs:
  - { name: build, secrets: [KEY], artifacts: [out], steps: "cp /etc/image-release out" }
  - name: test
    needs: build
    secrets: [KEY]
    cache: [pip]
    results: [{ format: tap, path: out.tap }]
    steps:
      - printf '1..1\nok 1 fine\n' >out.tap; test -d "$AUTOTESTER_CACHE/pip"
      - test ! -e broken || { echo "error:$(cat /etc/image-release), ${#KEY}, $KERNELS_SOURCE_BRANCH"; exit 9; }
"#,
        );
        scene.write("key", "$(exit 1) secret");
        scene.configure(&format!("{}\nsecrets: {{ KEY: {{ file: key }} }}", in_folder(&image, runtime)), "");
        let pull = scene.repo.propose("maintainer", [("broken", "")]);
        scene.settle();
        assert_eq!((verdict(&pull), blames(&pull)), ("failure".into(), vec!["change".into()]));
        assert_has(&status_comment(&pull), "error:the test image, 16, ");
        assert_kept_secret(&scene, "$(exit 1) secret");

        let block = scene.command(&["reproduce", "1"]).output().unwrap().stdout;
        fs::write(image.path("block"), block).unwrap();
        let script = format!("mkdir {runtime}; cd {runtime}; KEY='$(exit 1)' sh ../block || echo \"status $?\"");
        let printed = image.shell(&script);
        assert_has(&printed, "error:the test image, 9, ");
        assert!(printed.ends_with("status 9\n"), "{printed}");
    }
}

#[test]
#[ignore = "needs Apptainer and Podman"]
fn a_missing_image_is_an_error_that_the_doctor_finds_first() {
    let image = TestImage::new();
    for (container, words) in
        [("/images/gone.sif", "gone.sif is missing"), ("{ image: localhost/gone, runtime: podman }", "image not known")]
    {
        let scene = Scene::new(&one_job("true"));
        scene.configure(&executor(&image, container), "");
        let doctor = scene.command(&["doctor"]).output().unwrap();
        assert!(!doctor.status.success());
        assert_has(&String::from_utf8_lossy(&doctor.stdout), words);
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        assert_eq!(verdict(&pull), "error");
        assert_has(&status_comment(&pull), words);
    }
}

/// The runtimes work quite differently without root, which is how sites run them.
#[test]
#[ignore = "needs Apptainer and Podman, and root to become another user"]
fn an_ordinary_user_runs_jobs_in_both() {
    const NOBODY: u32 = 65534;
    let image = TestImage::new();
    let jobs = r#"
jobs:
  - { name: sees, steps: ['cat /etc/image-release', 'sleep 300 & test ! -e /etc/debian_version'] }
  - { name: hangs, timeout: 3s, steps: "trap 'sleep 0.3 && echo trap ended; exit' TERM; while :; do sleep 0.05 || :; done" }
"#;
    fs::write(image.path("jobs.yaml"), jobs).unwrap();
    let sif = executor(&image, "tools.sif");
    let sites = [("apptainer", in_folder(&image, "apptainer")), ("sif", sif), ("podman", in_folder(&image, "podman"))];
    for (name, settings) in &sites {
        fs::write(image.path(&format!("{name}.yaml")), settings).unwrap();
    }
    image.shell("apptainer -s build tools.sif folder");
    image.shell(&format!(
        "{EMPTY_PROJECT}
         chown -R {NOBODY}:{NOBODY} .; ln '{BINARY}' autotester || cp '{BINARY}' autotester"
    ));
    let outputs = sites.map(|(name, _)| {
        let mut command = Command::new(image.path("autotester"));
        command.args(["run", "--jobs", "../jobs.yaml", "--config", &format!("../{name}.yaml")]);
        command.current_dir(image.path("project")).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", image.path(""));
        command.uid(NOBODY).gid(NOBODY).output().unwrap()
    });
    // Podman leaves this process behind, for the user's next container.
    image.shell("[ ! -e libpod/tmp/pause.pid ] || kill -9 $(cat libpod/tmp/pause.pid)");
    for output in outputs {
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_has(&printed, "Jobs: 1 failed, 1 passed");
        assert_has(&printed, "| trap ended");
    }
}

#[test]
#[ignore = "needs Apptainer and bubblewrap"]
fn apptainer_shows_only_the_leased_gpu() {
    let image = TestImage::new();
    let pool = "devices: { gpus: { ids: [1], env: CUDA_VISIBLE_DEVICES, nodes: ['/dev/nvidia{{id}}'] } }";
    fs::write(image.path("site.yaml"), format!("{}\n{pool}", in_folder(&image, "apptainer"))).unwrap();
    let steps = "['test -c /dev/nvidia1', 'test ! -c /dev/nvidia0', 'test $CUDA_VISIBLE_DEVICES = 1']";
    fs::write(image.path("jobs.yaml"), format!("jobs: [{{ name: gpu, device: gpus, steps: {steps} }}]")).unwrap();
    // An outer sandbox gives this machine two nodes that pass for GPUs.
    let printed = image.shell(&format!(
        "{EMPTY_PROJECT}; cd project
         bwrap --dev-bind / / --dev /dev --dev-bind /dev/zero /dev/nvidia0 --dev-bind /dev/zero /dev/nvidia1 \
         '{BINARY}' run --jobs ../jobs.yaml --config ../site.yaml 2>&1 || :"
    ));
    assert_has(&printed, "Jobs: 1 passed");
}
