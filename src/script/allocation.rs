//! Shell for people who repeat a job that ran on Slurm.

use super::pieces::Pieces;
use super::quoting::{here_document, quote_all};
use crate::config::{ExecutorKind, Job};

const SHELL: Pieces = Pieces(include_str!("reproducer.sh"));

/// Lines that run `text` from the checkout, in an allocation like the job's. Absent if it had none.
pub fn in_allocation(job: &Job, executor: Option<&ExecutorKind>, text: &str) -> Option<String> {
    let ExecutorKind::Slurm(slurm) = executor? else { return None };
    let options = quote_all(job.sbatch_arguments(&slurm.defaults));
    let script = here_document("BATCH", &(SHELL.text("batch_start") + text));
    Some(SHELL.filled("batch", &[("OPTIONS", &options), ("SCRIPT", &script)]))
}
