//! The login node: its variables, its other clusters, its modules, and how often Slurm is asked there.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::site::{SLURM, Site, assert_all_passed, endings, slurm};
use crate::crash_rig::{HOLD, await_lines};
use crate::executors::cluster::Cluster;
use crate::installation::Process;
use crate::scene::{assert_has, eventually};

const THROUGH_SSH: &str = "ssh: login, work_dir: $SCENE/far";

/// An `ssh` whose logins have these variables.
fn log_in_with(site: &Site, variables: &str) {
    site.stand_in("ssh", &format!("{variables} exec bash -c \"${{!#}}\""));
}

#[test]
#[ignore = "needs Slurm"]
fn only_the_kept_variables_reach_slurm() {
    let _cluster = Cluster::take();
    let job = "name: a, timeout: 1m, steps: 'echo in $SLURM_JOB_PARTITION$OTHER.'";
    for (keys, partition) in [("", "ci"), ("keep_env: [SBATCH_PARTITION]", "short")] {
        let far = Site::new(&format!("{SLURM}, {THROUGH_SSH}, {keys}"), &[job]);
        log_in_with(&far, "SBATCH_PARTITION=short OTHER=1");
        let near = Site::new(&format!("{SLURM}, {keys}"), &[job]);
        let mut command = near.run_command();
        command.env("SBATCH_PARTITION", "short").env("OTHER", "1");
        for run in [far.start_run(), Process::start(command)] {
            assert_has(&endings(run)[0].log, &format!("in {partition}."));
        }
    }
}

#[test]
#[ignore = "needs Slurm"]
fn every_command_of_slurms_gets_the_same_variables() {
    let _cluster = Cluster::take();
    let site = Site::new(&format!("{SLURM}, {THROUGH_SSH}, keep_env: [SITE]"), &["name: a, steps: 'true'"]);
    log_in_with(&site, "SLURM_CLUSTERS=other SLURM_CONF_SERVER=head SITE=north");
    for name in ["sbatch", "squeue"] {
        site.stand_in(name, "echo \"$SLURM_CLUSTERS,$SLURM_CONF_SERVER,$SITE\" >>$SCENE/seen; exec $real \"$@\"");
    }
    assert_all_passed(&site.run());
    assert_has(&site.doctor(&[]), "ok     a: ");
    assert!(site.0.read("seen").lines().all(|line| line == ",head,north"), "{}", site.0.read("seen"));
}

#[test]
#[ignore = "needs Slurm"]
fn doctor_is_refused_where_jobs_are_and_names_the_variable_that_they_lack() {
    let _cluster = Cluster::take();
    for (keys, expected) in [("", "FAULT  a: "), ("keep_env: [SBATCH_ACCOUNT]", "ok     a: ")] {
        let site = Site::new(&format!("{SLURM}, {THROUGH_SSH}, {keys}"), &["name: a, steps: 'true'"]);
        log_in_with(&site, "SBATCH_ACCOUNT=physics");
        site.stand_in("sbatch", "[ $SBATCH_ACCOUNT ] || { echo 'name an account' >&2; exit 1; }; exec $real \"$@\"");
        let said = site.doctor(&[]);
        assert_has(&said, expected);
        assert_eq!(said.contains("SBATCH_ACCOUNT") && said.contains("keep_env"), keys.is_empty(), "{said}");
    }
}

/// Makes the real cluster one named `gpu`, beside an empty local one.
fn move_to_another_cluster(site: &Site) {
    let without_flag = r#"for word; do [ "$word" = --clusters=gpu ] && named=1 || words+=("$word"); done"#;
    site.stand_in(
        "sbatch",
        &format!(r#"{without_flag}; echo >>$SCENE/submitted; echo "$($real "${{words[@]}}");gpu""#),
    );
    for name in ["squeue", "scancel"] {
        site.stand_in(
            name,
            &format!(r#"{without_flag}; [ -z "$named" ] || $real "${{words[@]}}" | sed 's/|test|/|gpu|/'"#),
        );
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_is_followed_and_cancelled_on_the_cluster_that_took_it() {
    let _cluster = Cluster::take();
    let job = format!("name: a, steps: 'echo $SLURM_JOB_ID >>$SCENE/ids; {HOLD}'");
    // A site's own `sbatch` may choose the cluster unasked.
    for keys in ["args: ['--clusters=gpu']", ""] {
        let site = Site::new(&format!("{SLURM}, {keys}"), &[&job]);
        move_to_another_cluster(&site);
        let run = site.start_run();
        await_lines(&site.0, "ids", 1);
        run.signal(Signal::TERM);
        let state = format!("squeue -h -t all -o %T -j {}", site.0.read("ids").lines().next().unwrap());
        eventually("it is cancelled", || slurm(&state) == "CANCELLED");
        drop(run);

        site.0.write("go", "");
        assert_all_passed(&site.run());
        assert_eq!(site.0.read("submitted"), "\n\n");
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_submission_whose_answer_was_lost_is_found_on_the_other_cluster() {
    let _cluster = Cluster::take();
    let site = Site::new(SLURM, &["name: a, steps: 'true', slurm: { args: ['--begin=now+5', -M, gpu] }"]);
    move_to_another_cluster(&site);
    site.stand_in(
        "sbatch",
        r#"for word; do [[ $word == -M || $word == gpu ]] || words+=("$word"); done; echo >>$SCENE/submitted
        $real "${words[@]}" >/dev/null; echo 'Socket timed out on send/recv operation' >&2; exit 1"#,
    );
    assert_all_passed(&site.run());
    assert_eq!(site.0.read("submitted"), "\n");
}

#[test]
#[ignore = "needs Slurm"]
fn slurm_is_seldom_asked_about_a_job_that_runs() {
    let _cluster = Cluster::take();
    let job = format!("name: a, steps: 'echo >>$SCENE/began; {HOLD}'");
    let [usual, set] = ["", "poll_interval: 20s"].map(|keys| Site::new(&format!("{SLURM}, {keys}"), &[&job]));
    let runs = [&usual, &set].map(|site| {
        site.stand_in("squeue", "echo >>$SCENE/asked; exec $real \"$@\"");
        site.start_run()
    });
    for site in [&usual, &set] {
        await_lines(&site.0, "began", 1);
        site.0.write("asked", "");
    }
    sleep(Duration::from_secs(16));
    let asked = [&usual, &set].map(|site| site.0.read("asked").len());
    for (site, run) in [&usual, &set].into_iter().zip(runs) {
        site.0.write("go", "");
        assert_all_passed(&endings(run));
    }
    assert!(asked[0] <= 3 && asked[1] <= 1, "{asked:?}");
}

#[test]
#[ignore = "needs Slurm, bubblewrap and environment-modules"]
fn modules_load_where_the_profile_script_stands_aside_in_a_job() {
    let _cluster = Cluster::take();
    let steps = "modules: [mpi/4], steps: 'test $MPI = four; test $SLURM_NODELIST'";
    let site = Site::new(SLURM, &[&format!("name: a, {steps}"), &format!("name: b, setup: '. /etc/profile', {steps}")]);
    for folder in ["profile.d", "modules/mpi"] {
        fs::create_dir_all(site.0.path(folder)).unwrap();
    }
    site.0.write("modules/mpi/4", "#%Module\nsetenv MPI four\n");
    // An earlier script that defines nothing, and then one with OpenHPC's guard, which alone knows the site's modules.
    site.0.write("profile.d/modules.sh", "");
    site.0.write(
        "profile.d/lmod.sh",
        "if [ -n \"$SLURM_NODELIST\" ] || [ -n \"$PBS_NODEFILE\" ]; then return; fi\n\
         . /usr/share/modules/init/bash\nexport MODULEPATH=$SCENE/modules\n",
    );
    // The batch script asks for bash by name, so this gives the nodes their own /etc/profile.d.
    site.stand_in(
        "bash",
        r#"[ "$SLURM_JOB_ID" ] || exec $real "$@"
        exec bwrap --dev-bind / / --ro-bind $SCENE/profile.d /etc/profile.d $real "$@""#,
    );
    assert_all_passed(&site.run());
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_a_named_cluster_passed_on_is_asked_about_in_its_federation() {
    let _cluster = Cluster::take();
    let site = Site::new(SLURM, &["name: a, timeout: 3h, steps: 'true'"]);
    move_to_another_cluster(&site);
    site.stand_in(
        "squeue",
        r#"for word; do [ "$word" = --clusters=gpu ] && named=1 || words+=("$word"); done
        $real "${words[@]}" | if [ "$named" ]; then sed 's/PENDING/REVOKED/; s/[^|]*$/None/'; else cat; fi"#,
    );
    assert_has(&site.run()[0].note, "can never start: Partition");
}
