//! What Slurm does to a job is never the job's failure, and what it will never do is said at once.

use std::thread::sleep;
use std::time::Duration;

use super::site::{Rival, SLURM, Site, assert_all_passed, endings, pending, slurm};
use crate::crash_rig::{HOLD, await_lines};
use crate::executors::cluster::Cluster;
use crate::scene::{assert_has, eventually};

/// A job that fills its node, and whose second attempt passes at once.
fn first_attempt(partition: &str, more_keys: &str, script: &str) -> Site {
    let job = format!("name: a, slurm: {{ partition: {partition}, cpus: 4 }}, steps: '. $SCENE/step', {more_keys}");
    let site = Site::new(SLURM, &[&job]);
    site.0.write("step", &format!("if [ ! -s $SCENE/ids ]; then\n{script}\nelse echo >>$SCENE/ids; fi"));
    site
}

const BEGIN: &str = "echo $SLURM_JOB_ID >>$SCENE/ids";

fn attempts(site: &Site) -> usize {
    site.0.read("ids").lines().count()
}

fn first_job(site: &Site, format: &str) -> String {
    slurm(&format!("squeue -h -t all -o {format} -j {}", site.0.read("ids").lines().next().unwrap()))
}

#[test]
#[ignore = "needs Slurm"]
fn a_preempted_job_runs_again_however_its_tasks_take_the_signal() {
    let _cluster = Cluster::take();
    for on_signal in ["exit 143", "exit 0"] {
        let task = format!("srun bash -c 'trap \"{on_signal}\" TERM; {BEGIN}; sleep 300 & wait'");
        let site = first_attempt("preemptible", "", &task);
        let run = site.start_run();
        await_lines(&site.0, "ids", 1);
        drop(Rival::running("--partition=urgent --cpus-per-task=4"));
        assert_all_passed(&endings(run));
        assert_eq!(attempts(&site), 2, "after {on_signal}");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn time_in_suspension_does_not_count_against_the_timeout() {
    let _cluster = Cluster::take();
    let site = first_attempt("ci", "timeout: 12s", &format!("{BEGIN}; {HOLD}"));
    let run = site.start_run();
    await_lines(&site.0, "ids", 1);
    slurm(&format!("scontrol suspend {}", first_job(&site, "%i")));
    sleep(Duration::from_secs(14));
    site.0.write("go", "");
    slurm(&format!("scontrol resume {}", first_job(&site, "%i")));
    assert_all_passed(&endings(run));
    assert_eq!(attempts(&site), 1);
}

#[test]
#[ignore = "needs Slurm"]
fn a_test_whose_own_limit_ran_out_in_a_suspension_runs_again() {
    let _cluster = Cluster::take();
    let site = first_attempt("suspendable", "", &format!("{BEGIN}; {HOLD}; ((SECONDS < 3))"));
    let run = site.start_run();
    await_lines(&site.0, "ids", 1);
    let rival = Rival::running("--partition=urgent --cpus-per-task=4");
    eventually("it is suspended", || first_job(&site, "%T") == "SUSPENDED");
    sleep(Duration::from_secs(4));
    drop(rival);
    site.0.write("go", "");
    assert_all_passed(&endings(run));
    assert_eq!(attempts(&site), 2);
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_waits_for_a_partition_that_is_being_serviced() {
    let cluster = Cluster::take();
    for state in ["drain", "inactive", "down"] {
        let site = Site::new(SLURM, &["name: a, slurm: { partition: serviced }, steps: 'echo >>$SCENE/ids'"]);
        site.stand_in("sbatch", "$real \"$@\"; status=$?; echo >>$SCENE/submitted; exit $status");
        cluster.scontrol(&format!("update partition=serviced state={state}"));
        let mut run = site.start_run();
        // An error would be tried once more, so the third submission shows that it waits.
        let is_waiting = || site.0.read("submitted").len() >= 3 || pending().contains("PartitionDown");
        eventually("it waits or ends", || is_waiting() || run.child.try_wait().unwrap().is_some());
        cluster.scontrol("update partition=serviced state=up");
        assert_all_passed(&endings(run));
        assert_eq!(attempts(&site), 1);
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_can_never_start_is_an_error_with_slurms_reason_and_leaves_the_queue() {
    let _cluster = Cluster::take();
    let held = slurm("sbatch --parsable --output=/dev/null --hold --wrap=true");
    slurm(&format!("scancel {held}"));
    let dependent = format!("slurm: {{ args: ['--dependency=afterok:{held}'] }}");
    let cases = [
        ("timeout: 3h", "Partition"),
        ("timeout: 3h, slurm: { partition: 'short,ci' }", "PartitionTimeLimit"),
        ("slurm: { cpus: 64 }", "PartitionConfig"),
        ("timeout: 1m, slurm: { partition: short, nodes: 2 }", "Partition"),
        (&dependent, "DependencyNeverSatisfied"),
    ];
    let jobs = Vec::from_iter((0..).zip(cases).map(|(at, (keys, _))| format!("name: j{at}, steps: 'true', {keys}")));
    let site = Site::new(SLURM, &Vec::from_iter(jobs.iter().map(String::as_str)));
    let run = site.start_run();
    for (ending, (keys, reason)) in endings(run).iter().zip(cases) {
        assert_eq!(ending.state, "error", "{keys}");
        assert_has(&ending.note, &format!("can never start: {reason}"));
    }
    assert_eq!(pending(), "");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_fits_one_of_its_partitions_or_a_drained_node_waits() {
    let cluster = Cluster::take();
    let jobs = [
        "name: a, timeout: 30m, slurm: { partition: 'ci,short' }, steps: 'true'",
        "name: b, slurm: { constraint: clang }, steps: 'true'",
    ];
    let site = Site::new(SLURM, &jobs);
    // Slurm shows the reason of whichever partition it looked at last.
    site.stand_in("squeue", "$real \"$@\" | sed -E '/ci,short/ s/[^|]*$/PartitionTimeLimit/' | tee -a $SCENE/seen");
    site.stand_in("scancel", "echo >>$SCENE/cancelled; exec $real \"$@\"");
    cluster.scontrol("update nodename=cpu2 state=drain reason=test");
    let rival = Rival::running("--nodes=2 --exclusive");
    let run = site.start_run();
    eventually("the bot has seen it twice", || site.0.read("seen").matches("PartitionTimeLimit").count() >= 2);
    drop(rival);
    cluster.scontrol("update nodename=cpu2 state=resume");
    assert_all_passed(&endings(run));
    assert_eq!(site.0.read("cancelled"), "");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_a_sibling_of_the_federation_ran_ends_by_its_record() {
    let _cluster = Cluster::take();
    let site = Site::new(SLURM, &["name: a, steps: 'true'", "name: b, steps: 'exit 3'"]);
    // So the cluster that took the job shows it, while it runs elsewhere and afterwards.
    site.stand_in("squeue", "$real \"$@\" | sed -E 's/RUNNING|COMPLETING|COMPLETED/REVOKED/'");
    assert_eq!(Vec::from_iter(site.run().into_iter().map(|ending| ending.state)), ["passed", "failed"]);
}
