//! Slurm and Jenkins as real sites have them.
