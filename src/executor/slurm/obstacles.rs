//! Which of Slurm's reasons for waiting no other job's end and no repair of a node will remove. Pure.
//!
//! The names are those of `src/common/job_state_reason.c` in Slurm's source. A reason that is not known here, a hold
//! that a person may release, and a limit that other jobs count towards, all leave the job waiting.

use std::time::Duration;

use super::queue::ListedJob;

/// At submission Slurm says `PartitionConfig` for any limit of a partition. Its scheduler then names the limit.
const FIRST_SCHEDULING: Duration = Duration::from_secs(5);

/// Reasons that hold for the job as a whole. Slurm puts a sentence in the place of some names.
const OF_THE_JOB: [&str; 7] = [
    "DependencyNeverSatisfied",
    "InvalidQOS",
    "JobHoldMaxRequeue",
    "launch failed requeued held",
    "job requeued in special exit state",
    "ReservationDeleted",
    "ReservationInvalid",
];

/// Reasons that hold in one partition, besides the limits of a QOS or an association.
const OF_A_PARTITION: [&str; 6] = [
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "BadConstraints",
    "MaxMemPerLimit",
    "AccountNotAllowed",
    "QOSNotAllowed",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// Slurm shows the reason of whichever partition it looked at last, so the others' limits decide.
    TooLongForOnePartition,
    Lasting,
}

/// A job that `takes_less_time` is started with a shorter limit, whatever Slurm says of the one that it asks for.
pub fn of(job: &ListedJob, takes_less_time: bool) -> Option<Obstacle> {
    let reason = job.reason.as_deref()?;
    // Without accounting, Slurm calls any account invalid until its backfill scheduler starts the job.
    let is_of_the_job = OF_THE_JOB.contains(&reason)
        || reason == "InvalidAccount" && job.is_accounted
        || reason.starts_with("Reservation ") && reason.ends_with(" was deleted");
    let is_of_a_partition = OF_A_PARTITION.contains(&reason)
        || reason == "PartitionConfig" && job.age >= FIRST_SCHEDULING
        || reason.starts_with("Job's ") && reason.contains(" use this partition")
        || limits_each_job(reason);
    let may_be_about_time = ["Time", "Wall", "Minutes", "PartitionConfig"].iter().any(|word| reason.contains(word));
    if is_of_the_job {
        Some(Obstacle::Lasting)
    } else if !is_of_a_partition || takes_less_time && may_be_about_time {
        None
    } else if job.partitions.contains(',') {
        (reason == "PartitionTimeLimit").then_some(Obstacle::TooLongForOnePartition)
    } else {
        Some(Obstacle::Lasting)
    }
}

/// Such as `QOSMaxWallDurationPerJobLimit`, `AssocMaxGRESPerNode` and `QOSMinGRES`, but not `QOSMaxCpuPerUserLimit`.
fn limits_each_job(reason: &str) -> bool {
    let name = reason.trim_end_matches("Limit");
    let is_maximum = name.starts_with("QOSMax") || name.starts_with("AssocMax");
    is_maximum && (name.ends_with("PerJob") || name.ends_with("PerNode")) || name.starts_with("QOSMin")
}

/// Why a job with this reason is given up, and what to do about it.
pub fn explanation(reason: &str) -> String {
    let advice = if reason.contains("TimeLimit") || reason.contains("WallDuration") {
        "shorten the job's `timeout`, or choose another partition or QOS"
    } else {
        "correct the job's `slurm` or its executor's keys"
    };
    format!("can never start: {reason}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting(reason: &str) -> ListedJob {
        ListedJob { reason: Some(reason.into()), is_accounted: true, age: FIRST_SCHEDULING, ..ListedJob::default() }
    }

    #[test]
    fn limits_of_one_job_last_and_those_that_it_shares_pass() {
        for reason in [
            "PartitionConfig",
            "InvalidAccount",
            "QOSMaxWallDurationPerJobLimit",
            "QOSMaxGRESPerJob",
            "QOSMaxCpuPerNode",
            "QOSMinCpuNotSatisfied",
            "AssocMaxBillingMinutesPerJob",
            "Reservation ci was deleted",
            "Job's QOS not permitted to use this partition (gpu allows high not normal)",
            "Job's account not known, so it can't use this partition (gpu allows physics)",
        ] {
            assert_eq!(of(&waiting(reason), false), Some(Obstacle::Lasting), "{reason}");
        }
        for reason in [
            "Resources",
            "JobHeldAdmin",
            "PartitionDown",
            "PartitionInactive",
            "Reservation",
            "ReqNodeNotAvail, Reserved for maintenance",
            "QOSMaxCpuPerUserLimit",
            "QOSMaxSubmitJobPerUserLimit",
            "AssocMaxJobsLimit",
            "AssocGrpCPUMinutesLimit",
            "MaxGRESPerAccount",
            "Novel",
        ] {
            assert_eq!(of(&waiting(reason), false), None, "{reason}");
        }
    }

    #[test]
    fn reasons_that_slurm_shows_for_jobs_that_will_start_are_doubted() {
        assert_eq!(of(&ListedJob { is_accounted: false, ..waiting("InvalidAccount") }, false), None);
        assert_eq!(of(&ListedJob { age: Duration::ZERO, ..waiting("PartitionConfig") }, false), None);
        assert_eq!(of(&ListedJob { partitions: "a,b".into(), ..waiting("BadConstraints") }, false), None);
        assert_eq!(of(&waiting("PartitionTimeLimit"), true), None);
        assert_eq!(of(&waiting("PartitionNodeLimit"), true), Some(Obstacle::Lasting));
    }
}
