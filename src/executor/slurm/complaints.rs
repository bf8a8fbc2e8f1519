//! Whether asking Slurm again can help. Its commands exit 1 for everything, so only their words tell. Pure.
//!
//! The words are those of `src/common/slurm_errno.c` in Slurm's source.

use crate::executor::error::ExecutorError::{self, Refused, Unreachable};
use crate::executor::progress::Appraisal;

/// The controller is away or busy, the site is being serviced, or enough jobs are queued for now.
const PASSING: [&str; 19] = [
    "unable to contact",
    "timed out",
    "temporarily",
    "try again",
    "zero bytes were transmitted",
    "connection",
    "standby mode",
    "talking to the database",
    "maxsubmit",
    "grpsubmit",
    "inactive or drain",
    "partition in down state",
    "system submissions disabled",
    "operation is presently disabled",
    "down, drained or reserved",
    "maintenance reservation",
    "reservation not usable now",
    "nodes are busy",
    "queue full",
];

/// The controller does not accept this user, or the commands are not the ones that it takes.
const LASTING: [&str; 9] = [
    "access/permission denied",
    "invalid user",
    "invalid authentication credential",
    "authentication credential invalid",
    "protocol authentication error",
    "incompatible versions",
    "unrecognized option",
    "invalid job format specification",
    "unable to process configuration file",
];

const UNKNOWN_CLUSTER: &str = "invalid entry for --cluster";

fn says(complaint: &str, phrases: &[&str]) -> bool {
    let complaint = complaint.to_lowercase();
    phrases.iter().any(|phrase| complaint.contains(phrase))
}

/// A question that fails is an outage unless it is known to be none, since jobs may be running meanwhile.
pub fn of_question(error: ExecutorError) -> ExecutorError {
    match error {
        Unreachable(why) if says(&why, &LASTING) && !says(&why, &PASSING) => Refused(why),
        error => error,
    }
}

/// A submission that fails is refused unless the trouble is known to pass.
pub fn of_submission(error: ExecutorError) -> ExecutorError {
    match of_question(error) {
        Refused(why) if says(&why, &PASSING) => Unreachable(why),
        // From the search for an earlier submission, which comes first.
        Unreachable(why) if says(&why, &[UNKNOWN_CLUSTER]) && !says(&why, &PASSING) => Refused(why),
        error => error,
    }
}

/// What the answer of `sbatch --test-only` means.
pub fn appraise(answer: Result<String, ExecutorError>) -> Appraisal {
    match answer {
        Ok(said) if said.contains("Preempts:") => {
            Appraisal::Untriable("Slurm takes the request, but a trial would preempt other jobs".to_owned())
        }
        Ok(_) => Appraisal::Triable,
        // It says so of nodes that are only drained, too. A real submission tells the two apart.
        Err(Refused(why)) if says(&why, &["configuration is not available", "configuration not available"]) => {
            Appraisal::Triable
        }
        Err(Refused(why)) => Appraisal::Refused(format!("Slurm refuses the request ({why})")),
        Err(Unreachable(why)) => Appraisal::Untriable(format!("Slurm takes no such job now ({why})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_or_serviced_cluster_is_asked_again() {
        let again = |why: &str| matches!(of_submission(Refused(format!("sbatch: error: {why}"))), Unreachable(_));
        for why in [
            "Batch job submission failed: Socket timed out on send/recv operation",
            "Batch job submission failed: Required partition not available (inactive or drain)",
            "Batch job submission failed: System submissions disabled",
            "QOSMaxSubmitJobPerUserLimit",
            "AssocGrpSubmitJobsLimit",
        ] {
            assert!(again(why), "{why}");
        }
        assert!(!again("invalid partition specified: cj"));
        assert!(!again("QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy (job submit limit, ...)"));
    }

    #[test]
    fn only_a_known_refusal_of_a_question_is_one() {
        let is_refusal = |why: &str| matches!(of_question(Unreachable(why.into())), Refused(_));
        assert!(is_refusal("slurm_load_jobs error: Access/permission denied"));
        assert!(is_refusal("squeue: error: Invalid user: 1000"));
        assert!(!is_refusal("slurm_load_jobs error: Unable to contact slurm controller (connect failure)"));
        assert!(!is_refusal("The cluster is closed until Monday"));
    }

    #[test]
    fn an_unknown_cluster_refuses_a_submission_but_loses_no_job() {
        let error = || Unreachable("'gpu' can't be reached now, or it is an invalid entry for --cluster.".into());
        assert!(matches!((of_submission(error()), of_question(error())), (Refused(_), Unreachable(_))));
    }
}
