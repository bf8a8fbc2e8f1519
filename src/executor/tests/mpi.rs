//! MPI on one node, in the default sandbox. Under Slurm its launchers would call `srun`, which cannot work there.

use std::fs;
use std::time::Duration;

use super::cluster::Cluster;
use super::rig::{Rig, job, on_slurm};
use super::sandbox::sandboxed;
use crate::config::{ExecutorKind, Job};

const SUM_OF_RANKS: &str = r#"#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int one = 1, ranks;
    MPI_Init(&argc, &argv);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d ranks\n", ranks);
    return MPI_Finalize();
}
"#;

/// `flavour` ends the names of Debian's programs.
async fn runs_two_ranks(rig: &Rig, flavour: &str) {
    let step = format!("mpicc.{flavour} sum.c; mpirun.{flavour} -np 2 ./a.out");
    let allowed = ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"];
    let env = allowed.map(|name| (name.to_owned(), "1".to_owned())).into();
    let launch = rig.launch(Job { env, timeout: Duration::from_secs(60), ..job(&[&step]) });
    fs::write(launch.folder.checkout().join("sum.c"), SUM_OF_RANKS).unwrap();
    rig.complete(launch).await.passed().printed("2 ranks");
}

#[tokio::test]
#[ignore = "needs bubblewrap, Open MPI and MPICH"]
async fn both_run_in_the_sandbox() {
    let rig = Rig::new(|_| ExecutorKind::Local(sandboxed(Vec::new())));
    runs_two_ranks(&rig, "openmpi").await;
    runs_two_ranks(&rig, "mpich").await;
}

#[tokio::test]
#[ignore = "needs Slurm, bubblewrap and Open MPI"]
async fn open_mpi_runs_in_the_sandbox_under_slurm() {
    let _cluster = Cluster::take();
    runs_two_ranks(&Rig::new(|_| on_slurm(sandboxed(Vec::new()))), "openmpi").await;
}

#[tokio::test]
#[ignore = "needs Slurm, bubblewrap and MPICH"]
async fn mpich_runs_in_the_sandbox_under_slurm() {
    let _cluster = Cluster::take();
    runs_two_ranks(&Rig::new(|_| on_slurm(sandboxed(Vec::new()))), "mpich").await;
}
