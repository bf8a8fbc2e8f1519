//! What Slurm's word and the supervisor's record together mean for an attempt. Pure.

use std::time::Duration;

use super::obstacles::{self, Obstacle};
use super::queue::{ListedJob, State};
use crate::executor::progress::{Exit, Progress};

/// Slurm stops counting when it asks a job to pause, and stops the job two seconds later.
const COUNTING_ERROR: Duration = Duration::from_secs(3);

/// What is known of an attempt besides Slurm's word.
pub struct Evidence<'a> {
    /// The job that has begun the attempt.
    pub claim: Option<&'a str>,
    pub recorded: Option<Exit>,
    pub timeout: Duration,
    pub takes_less_time: bool,
}

impl Evidence<'_> {
    /// Of the jobs with the attempt's name, the one that has claimed it, or else the likeliest to.
    pub fn choose<'a>(&self, jobs: &'a [ListedJob]) -> Option<&'a ListedJob> {
        jobs.iter().min_by_key(|job| {
            let is_another = Some(job.number.as_str()) != self.claim;
            (is_another, job.state == State::Revoked, job.state.has_ended(), self.obstacle(job))
        })
    }

    /// What keeps a job from ever starting. Slurm goes on showing the reason after such a job is cancelled.
    pub fn obstacle(&self, job: &ListedJob) -> Option<Obstacle> {
        obstacles::of(job, self.takes_less_time).filter(|_| self.claim.is_none() && job.state != State::Live)
    }

    /// Slurm's word counts first, since a job that it kills may have time to record that as its own failure.
    pub fn progress(self, job: Option<&ListedJob>, record_is_overdue: impl FnOnce() -> bool) -> Progress {
        let Some(job) = job else {
            let vanished = || Exit::Lost("Slurm no longer knows the job, which left no result".to_owned());
            return Progress::Ended(self.recorded.unwrap_or_else(vanished));
        };
        let cannot_start = self.obstacle(job) == Some(Obstacle::Lasting);
        Progress::Ended(match (job.state, self.recorded) {
            (State::Waiting, _) => return Progress::Queued { reason: job.reason.clone() },
            (State::Live, _) => return Progress::Running,
            (State::Revoked, Some(exit)) => exit,
            (State::Revoked, None) if self.claim.is_some() => return Progress::Running,
            (State::Revoked, None) => {
                return Progress::Queued { reason: Some("passed on to another cluster of the federation".to_owned()) };
            }
            _ if cannot_start => never_starts(job),
            // In its grace time only a job's tasks are signalled. However they end, the job is then COMPLETED.
            _ if job.was_preempted && job.suspended.is_zero() => lost(job, "was preempted"),
            (State::Taken(how), _) => lost(job, how),
            (State::Timeout, _) => Exit::TimedOut,
            (State::OutOfMemory, _) => Exit::Failure { code: None, detail: Some("ran out of memory".to_owned()) },
            (State::Completed | State::Failed, Some(exit)) => allow_for_suspension(job, exit, self.timeout),
            (State::Completed, None) if !record_is_overdue() => return Progress::Running,
            (State::Completed | State::Failed, None) => {
                lost(job, "left no result: its node must share the attempt's folder, and the disk must have room")
            }
        })
    }
}

pub fn never_starts(job: &ListedJob) -> Exit {
    lost(job, &obstacles::explanation(job.reason.as_deref().unwrap_or_default()))
}

fn lost(job: &ListedJob, how: &str) -> Exit {
    Exit::Lost(format!("Slurm job {} {how}", job.number))
}

/// A job's own time limits and connections run out while it is suspended, so a failure afterwards proves nothing.
fn allow_for_suspension(job: &ListedJob, exit: Exit, timeout: Duration) -> Exit {
    let is_in_doubt = match exit {
        Exit::Failure { .. } => true,
        Exit::TimedOut => job.ran + COUNTING_ERROR < timeout,
        Exit::Success | Exit::Lost(_) | Exit::UnhealthyNode { .. } => false,
    };
    if job.suspended.is_zero() || !is_in_doubt {
        return exit;
    }
    lost(job, &format!("was suspended for {}, which may be why it failed", humantime::format_duration(job.suspended)))
}

#[cfg(test)]
mod tests {
    use super::super::queue::Queue;
    use super::*;

    const FAILURE: Exit = Exit::Failure { code: Some(143), detail: None };

    /// A line of `squeue` for a job that ran for ten seconds, from second 100 until `end`.
    fn line(number: u32, state: &str, end: u32, preempted: &str, reason: &str) -> String {
        format!("a|{number}|test|{state}|ci|normal|1:00|0:10|90|100|{end}|{preempted}|{reason}\n")
    }

    fn plain(state: &str) -> String {
        line(1, state, 110, "N/A", "None")
    }

    fn evidence(claim: Option<&str>, recorded: Option<Exit>) -> Evidence<'_> {
        Evidence { claim, recorded, timeout: Duration::from_secs(20), takes_less_time: false }
    }

    fn judge_by(evidence: Evidence, squeue: &str, sacct: &str, overdue: bool) -> Progress {
        let mut queue = Queue::from_squeue(squeue);
        queue.add(Queue::from_sacct(sacct));
        let job = evidence.choose(queue.named("a"));
        evidence.progress(job, || overdue)
    }

    fn judge(squeue: &str, sacct: &str, recorded: Option<Exit>, overdue: bool) -> Progress {
        judge_by(evidence(Some("1"), recorded), squeue, sacct, overdue)
    }

    fn is_lost(progress: &Progress, words: &str) -> bool {
        matches!(progress, Progress::Ended(Exit::Lost(why)) if why.contains(words))
    }

    #[test]
    fn what_slurm_took_away_is_lost_whatever_the_job_recorded() {
        for state in ["PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE", "CANCELLED by 1000"] {
            let accounted = format!("a|1|{state}|00:00:10|00:00:00");
            assert!(is_lost(&judge("", &accounted, Some(FAILURE), false), "Slurm job 1"), "{state}");
        }
        for recorded in [Exit::Success, FAILURE] {
            let preempted = line(1, "COMPLETED", 110, "109", "None");
            assert!(is_lost(&judge(&preempted, "", Some(recorded), false), "was preempted"));
        }
    }

    #[test]
    fn after_a_suspension_only_a_pass_or_a_spent_timeout_stands() {
        for preempted in ["N/A", "105"] {
            let suspended = line(1, "COMPLETED", 140, preempted, "None");
            assert_eq!(judge(&suspended, "", Some(Exit::Success), false), Progress::Ended(Exit::Success));
            for recorded in [FAILURE, Exit::TimedOut] {
                assert!(is_lost(&judge(&suspended, "", Some(recorded), false), "was suspended for 30s"));
            }
        }
        let spent = "a|1|COMPLETED|00:00:19|00:00:30";
        assert_eq!(judge("", spent, Some(Exit::TimedOut), false), Progress::Ended(Exit::TimedOut));
        assert!(is_lost(&judge("", spent, Some(FAILURE), false), "was suspended"));
        assert_eq!(judge(&plain("COMPLETED"), "", Some(FAILURE), false), Progress::Ended(FAILURE));
    }

    #[test]
    fn completed_is_no_pass_without_a_record() {
        assert_eq!(judge(&plain("COMPLETED"), "", None, false), Progress::Running);
        assert!(is_lost(&judge(&plain("COMPLETED"), "", None, true), "left no result"));
    }

    #[test]
    fn a_forgotten_job_is_judged_by_its_record() {
        let other = "other|1|TIMEOUT|00:01:00|00:00:00";
        assert_eq!(judge("", other, Some(Exit::Success), false), Progress::Ended(Exit::Success));
        assert!(is_lost(&judge("", "a|1|RUNNING|00:01:00|00:00:00", None, false), "no longer knows"));
    }

    #[test]
    fn limits_are_the_jobs_own_doing() {
        assert_eq!(judge(&plain("TIMEOUT"), "", None, false), Progress::Ended(Exit::TimedOut));
        let failure = Exit::Failure { code: None, detail: Some("ran out of memory".to_owned()) };
        assert_eq!(judge(&plain("OUT_OF_MEMORY"), "", None, false), Progress::Ended(failure));
    }

    #[test]
    fn an_unknown_state_is_live_and_a_duplicate_is_ignored() {
        let listed = line(2, "COMPLETED", 110, "N/A", "None") + &plain("NOVEL");
        assert_eq!(judge(&listed, "", None, true), Progress::Running);
    }

    #[test]
    fn in_a_federation_the_cluster_that_can_run_the_job_is_believed() {
        assert!(is_lost(&judge(&(plain("REVOKED") + &plain("NODE_FAIL")), "", Some(FAILURE), false), "its node"));
        assert_eq!(judge(&plain("REVOKED"), "", None, true), Progress::Running);
        let copies = ["PartitionTimeLimit", "Priority"].map(|reason| line(1, "PENDING", 110, "N/A", reason)).concat();
        let waits = Progress::Queued { reason: Some("Priority".into()) };
        assert_eq!(judge_by(evidence(None, None), &copies, "", false), waits);
    }

    #[test]
    fn a_job_that_was_cancelled_for_its_reason_keeps_it() {
        let cancelled = line(1, "CANCELLED", 110, "N/A", "PartitionTimeLimit");
        let progress = judge_by(evidence(None, None), &cancelled, "", false);
        assert!(is_lost(&progress, "can never start: PartitionTimeLimit"), "{progress:?}");
    }
}
