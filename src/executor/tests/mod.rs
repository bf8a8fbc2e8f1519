//! The executors, through their trait, against real processes, bubblewrap, sshd and Slurm.

mod cluster;
mod elsewhere;
mod environment;
mod lifecycle;
mod records;
mod rig;
mod sandbox;
mod slurm;
mod sshd;
mod steps;
