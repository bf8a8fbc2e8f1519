//! The executors, through their trait, against real processes, bubblewrap, container runtimes, sshd and Slurm.

mod cluster;
mod containers;
mod digests;
mod elsewhere;
mod environment;
mod filters;
mod grace;
mod hostile_trees;
mod image;
mod lifecycle;
mod mpi;
mod records;
mod reruns;
mod rig;
mod sandbox;
mod slurm;
mod sshd;
mod steps;
