//! `doctor` tries each job where it would run.

use std::fs;

use rustix::process::Signal;

use super::site::{Rival, SLURM, Site, on_jobs, pending};
use crate::crash_rig::{HOLD, amend_settings, await_lines, files_named, lives};
use crate::executors::cluster::Cluster;
use crate::installation::assert_says;
use crate::scene::eventually;

const LOCAL: &str = "sandbox: none";

/// The finding on a job, with the lines that follow it.
#[track_caller]
fn finding<'a>(said: &'a str, start: &str) -> &'a str {
    let rest = &said[said.find(start).unwrap_or_else(|| panic!("no {start:?} in:\n{said}"))..];
    let next = rest.match_indices('\n').find(|(at, _)| !rest[*at..].starts_with("\n    "));
    &rest[..next.map_or(rest.len(), |(at, _)| at)]
}

#[test]
fn jobs_that_are_prepared_alike_share_a_trial_and_no_step_runs() {
    let step = "steps: 'echo step >>$SCENE/ran'";
    let jobs = [
        format!("name: plain, matrix: {{ cxx: [gcc, icx] }}, env: {{ CXX: '{{{{cxx}}}}' }}, cache: [ccache], {step}"),
        format!("name: own, matrix: {{ v: [a, b] }}, env: {{ V: '{{{{v}}}}' }}, setup: 'test $V = a', {step}"),
    ];
    let executor = format!("{LOCAL}, work_dir: $SCENE/far, setup: 'echo setup >>$SCENE/ran'");
    let site = Site::new(&executor, &[&jobs[0], &jobs[1]]);
    let said = site.doctor(&[]);
    assert_says(&said, &["ok     plain-gcc, plain-icx: ", "ok     own-a: ", "FAULT  own-b: "]);
    assert_eq!(site.0.read("ran"), "setup\n".repeat(3));
    assert!(!site.0.path("state").exists());
    assert_eq!(fs::read_dir(site.0.path("far")).unwrap().count(), 0);
}

#[test]
fn a_missing_module_is_a_fault_but_a_setup_that_needs_the_checkout_is_not() {
    let jobs = [
        "name: cuda, modules: [cuda/99], steps: 'true'",
        "name: site, setup: 'source /opt/absent/env.sh', steps: 'true'",
        "name: tree, setup: 'source ci/env.sh', steps: 'true'",
    ];
    let said = Site::new(LOCAL, &jobs).doctor(&[]);
    assert_says(finding(&said, "FAULT  cuda: "), &["cannot load module cuda/99"]);
    assert_says(finding(&said, "FAULT  site: "), &["/opt/absent/env.sh: No such file"]);
    assert_says(finding(&said, "not checked: tree: "), &["checkout", "ci/env.sh: No such file"]);
}

#[test]
fn each_jobs_own_container_is_tried() {
    let jobs = [
        "name: bare, steps: 'true'",
        "name: boxed, container: { image: /images/cuda.sif, runtime: apptainer }, steps: 'true'",
    ];
    let executor = format!("{LOCAL}, runtimes: {{ apptainer: {{ setup: 'PATH=/nowhere' }} }}");
    let site = Site::new(&executor, &jobs);
    let said = site.doctor(&[]);
    assert_says(&said, &["ok     bare: "]);
    assert_says(finding(&said, "FAULT  boxed: "), &["apptainer is missing"]);
    assert!(!site.0.path("state").exists());
    assert_says(&site.doctor(&["--wait", "0s"]), &["not checked: bare: no trial", "not checked: boxed: no trial"]);
}

#[test]
fn the_jobs_of_a_file_in_the_repository_are_tried() {
    let site = Site::new(LOCAL, &["name: unused, steps: 'true'"]);
    site.0.configure(&format!("executors:\n  it: {{ {LOCAL} }}"), "jobs_in_repo: ci.yaml");
    site.0.repo.commit("main", [("ci.yaml", "jobs: [{ name: cuda, executor: it, modules: [cuda/99], steps: make }]")]);
    assert_says(&site.doctor(&[]), &["FAULT  cuda: ", "cannot load module cuda/99"]);
}

#[test]
fn a_trial_touches_no_board_and_gets_no_secret() {
    let jobs = [
        "name: board, device: a3, setup: 'echo reset >>$SCENE/ran', steps: 'true'",
        "name: secret, secrets: [KEY], setup: 'echo \"[$KEY]\" >>$SCENE/ran', steps: 'true'",
    ];
    let site = Site::new(LOCAL, &jobs);
    site.0.write("key", "hunter2hunter2");
    let more = "secrets: { KEY: { file: key } }\ndevices: { a3: { executor: it, ids: [0], env: ID } }\nrepositories:";
    amend_settings(&site.0, "repositories:", more);
    let said = site.doctor(&[]);
    assert_says(finding(&said, "ok     board: "), &["own setup was not run"]);
    assert_eq!(site.0.read("ran"), "[]\n");
}

#[test]
fn a_trial_is_ended_when_doctors_time_runs_out_or_it_is_interrupted() {
    let job = format!("name: slow, setup: 'echo $$ >$SCENE/pid; {HOLD}', steps: 'true'");
    for (wait, signal, why) in [("3s", None, "--wait"), ("1h", Some(Signal::INT), "interrupted")] {
        let site = Site::new(LOCAL, &[&job]);
        let doctor = site.start_doctor(&["--wait", wait]);
        await_lines(&site.0, "pid", 1);
        signal.into_iter().for_each(|signal| doctor.signal(signal));
        assert_says(finding(&on_jobs(doctor), "not checked: slow: "), &[why]);
        assert!(!lives(&site.0, "pid") && !site.0.path("state").exists());
    }
}

#[test]
#[ignore = "needs Slurm and environment-modules"]
fn each_jobs_own_request_and_modules_are_tried_on_the_cluster() {
    let _cluster = Cluster::take();
    let jobs = [
        "name: fits, slurm: { constraint: clang }, steps: 'false'",
        "name: long, timeout: 3h, steps: 'true'",
        "name: feature, slurm: { constraint: vax }, steps: 'true'",
        "name: wide, slurm: { cpus: 64 }, steps: 'true'",
        "name: module, modules: [cuda/99], steps: 'true'",
        "name: node, slurm: { constraint: gcc }, setup: 'test $SLURMD_NODENAME = cpu2', steps: 'true'",
    ];
    let site = Site::new(SLURM, &jobs);
    let said = site.doctor(&[]);
    assert_says(finding(&said, "ok     fits: "), &["cpu2"]);
    assert_says(finding(&said, "FAULT  long: "), &["can never start: Partition"]);
    assert_says(finding(&said, "FAULT  feature: "), &["Invalid feature"]);
    assert_says(finding(&said, "FAULT  wide: "), &["can never start: PartitionConfig"]);
    assert_says(finding(&said, "FAULT  module: "), &["cannot load module cuda/99"]);
    assert_says(finding(&said, "FAULT  node: "), &["cpu1"]);
    assert_eq!((pending(), site.0.path("state").exists()), (String::new(), false));
}

#[test]
#[ignore = "needs Slurm and bubblewrap"]
fn the_sandbox_is_tried_on_a_node_even_if_no_job_is_known() {
    let _cluster = Cluster::take();
    let site = Site::new("kind: slurm", &["name: unused, steps: 'true'"]);
    site.0.configure("executors:\n  it: { kind: slurm }", "jobs_in_repo: absent.yaml");
    assert_says(&site.doctor(&[]), &["ok     any-job: a trial ran on "]);
    site.stand_in("bwrap", "echo 'no user namespaces here' >&2; exit 1");
    assert_says(finding(&site.doctor(&[]), "FAULT  any-job: "), &["no user namespaces here"]);
}

#[test]
#[ignore = "needs Slurm"]
fn what_a_busy_or_drained_cluster_cannot_try_is_no_fault_and_leaves_nothing() {
    let cluster = Cluster::take();
    let jobs = [
        "name: busy, slurm: { constraint: fpga }, steps: 'true'",
        "name: node, slurm: { constraint: clang }, steps: 'true'",
        "name: partition, slurm: { partition: serviced }, steps: 'true'",
        "name: pushy, slurm: { partition: urgent, cpus: 4 }, steps: 'true'",
    ];
    let site = Site::new(&format!("{SLURM}, work_dir: $SCENE/far"), &jobs);
    let _rivals = ["--partition=preemptible --cpus-per-task=4", "--constraint=fpga --exclusive"].map(Rival::running);
    cluster.scontrol("update nodename=cpu2 state=drain reason=test");
    cluster.scontrol("update partition=serviced state=drain");
    let said = site.doctor(&["--wait", "10s"]);
    assert!(!said.contains("FAULT"), "{said}");
    assert_says(finding(&said, "not checked: busy: "), &["--wait"]);
    assert_says(finding(&said, "not checked: node: "), &["--wait"]);
    assert_says(finding(&said, "not checked: partition: "), &["inactive or drain"]);
    assert_says(finding(&said, "not checked: pushy: "), &["preempt"]);
    assert_eq!((pending(), files_named(&site.0, "far", "control")), (String::new(), vec![]));
}

#[test]
#[ignore = "needs Slurm"]
fn a_long_job_that_must_wait_is_tried_as_a_short_one() {
    let _cluster = Cluster::take();
    let site = Site::new(SLURM, &["name: a, timeout: 50m, steps: 'true'"]);
    // As on a cluster where only short jobs find a gap.
    site.stand_in("sbatch", r#"[[ $* == *--time=2\ * || $* == *--test-only* ]] || hold=--hold; exec $real $hold "$@""#);
    let doctor = site.start_doctor(&[]);
    eventually("the real request is made", || pending().contains("JobHeldUser"));
    assert_says(&on_jobs(doctor), &["ok     a: "]);
    assert_eq!(pending(), "");
}
