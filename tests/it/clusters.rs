//! Slurm as sites really run it, and what `doctor` finds out about each job there.

mod endings;
mod login;
mod site;
mod trials;
