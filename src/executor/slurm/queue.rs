//! What `squeue` and `sacct` say of jobs, and what that means for an attempt. Pure.

use std::collections::HashMap;

use crate::executor::{Exit, Progress};

#[derive(Debug)]
pub struct ListedJob {
    pub id: String,
    state: State,
    reason: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum State {
    Waiting,
    /// Also any state that this program does not know.
    Live,
    /// The supervisor exited 0, which it does when it has written its record.
    Completed,
    Failed,
    Timeout,
    OutOfMemory,
    /// Slurm or a person ended it, for this reason.
    Taken(&'static str),
}

impl State {
    fn parse(text: &str) -> Self {
        match text.split(' ').next().unwrap_or_default() {
            "PENDING" | "CONFIGURING" | "REQUEUED" | "REQUEUE_HOLD" | "RESV_DEL_HOLD" => Self::Waiting,
            "COMPLETED" => Self::Completed,
            "FAILED" => Self::Failed,
            "TIMEOUT" => Self::Timeout,
            "OUT_OF_MEMORY" => Self::OutOfMemory,
            "CANCELLED" => Self::Taken("was cancelled"),
            "NODE_FAIL" => Self::Taken("lost its node"),
            "BOOT_FAIL" => Self::Taken("got a node that did not boot"),
            "DEADLINE" => Self::Taken("missed its deadline"),
            "PREEMPTED" => Self::Taken("was preempted"),
            _ => Self::Live,
        }
    }

    fn has_ended(&self) -> bool {
        !matches!(self, Self::Waiting | Self::Live)
    }
}

/// Jobs by name.
pub struct Queue(HashMap<String, Vec<ListedJob>>);

impl Queue {
    /// Reads lines of `name|id|state`, with `|reason` or without.
    pub fn parse(text: &str) -> Self {
        let mut jobs: HashMap<_, Vec<_>> = HashMap::new();
        for line in text.lines() {
            let mut fields = line.splitn(4, '|').map(str::trim);
            if let (Some(name), Some(id), Some(state)) = (fields.next(), fields.next(), fields.next()) {
                let reason = fields.next().filter(|reason| !matches!(*reason, "" | "None")).map(str::to_owned);
                let job = ListedJob { id: id.to_owned(), state: State::parse(state), reason };
                jobs.entry(name.to_owned()).or_default().push(job);
            }
        }
        Self(jobs)
    }

    /// Accounting can call a job running for ever after the controller has lost it, so only endings count.
    pub fn add_ended(&mut self, accounted: Self) {
        for (name, entries) in accounted.0 {
            self.0.entry(name).or_default().extend(entries.into_iter().filter(|entry| entry.state.has_ended()));
        }
    }

    /// Should a name have been submitted twice: the job that claimed the attempt, or else one that still may.
    pub fn entry(&self, name: &str, claim: Option<&str>) -> Option<&ListedJob> {
        self.0.get(name)?.iter().min_by_key(|entry| (Some(entry.id.as_str()) != claim, entry.state.has_ended()))
    }
}

/// Slurm's word counts first, since a job that it kills may have time to record that as its own failure.
pub fn progress(
    entry: Option<&ListedJob>,
    recorded: Option<Exit>,
    record_is_overdue: impl FnOnce() -> bool,
) -> Progress {
    let Some(ListedJob { id, state, reason }) = entry else {
        let vanished = || Exit::Lost("Slurm no longer knows the job, which left no result".to_owned());
        return Progress::Ended(recorded.unwrap_or_else(vanished));
    };
    Progress::Ended(match (state, recorded) {
        (State::Waiting, _) => return Progress::Queued { reason: reason.clone() },
        (State::Live, _) => return Progress::Running,
        (State::Taken(how), _) => Exit::Lost(format!("Slurm job {id} {how}")),
        (State::Timeout, _) => Exit::TimedOut,
        (State::OutOfMemory, _) => Exit::Failure { code: None, detail: Some("ran out of memory".to_owned()) },
        (State::Completed | State::Failed, Some(exit)) => exit,
        (State::Completed, None) if !record_is_overdue() => return Progress::Running,
        (State::Completed | State::Failed, None) => Exit::Lost(format!(
            "Slurm job {id} left no result: its node must share the attempt's folder, and the disk must have room"
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(squeue: &str, sacct: &str, recorded: Option<Exit>, overdue: bool) -> Progress {
        let mut queue = Queue::parse(squeue);
        queue.add_ended(Queue::parse(sacct));
        progress(queue.entry("a", Some("1")), recorded, || overdue)
    }

    fn is_lost(progress: &Progress) -> bool {
        matches!(progress, Progress::Ended(Exit::Lost(_)))
    }

    #[test]
    fn what_slurm_took_away_is_lost_whatever_the_job_recorded() {
        for state in ["PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE", "CANCELLED by 1000"] {
            let killed = Exit::Failure { code: Some(143), detail: None };
            assert!(is_lost(&judge("", &format!("a|1|{state}"), Some(killed), false)), "{state}");
        }
    }

    #[test]
    fn completed_is_no_pass_without_a_record() {
        assert_eq!(judge("a|1|COMPLETED|None", "", None, false), Progress::Running);
        assert!(is_lost(&judge("a|1|COMPLETED|None", "", None, true)));
    }

    #[test]
    fn a_forgotten_job_is_judged_by_its_record() {
        assert_eq!(judge("", "other|1|TIMEOUT", Some(Exit::Success), false), Progress::Ended(Exit::Success));
        assert!(is_lost(&judge("", "a|1|RUNNING", None, false)));
    }

    #[test]
    fn limits_are_the_jobs_own_doing() {
        assert_eq!(judge("a|1|TIMEOUT|TimeLimit", "", None, false), Progress::Ended(Exit::TimedOut));
        let detail = Some("ran out of memory".to_owned());
        assert_eq!(judge("a|1|OUT_OF_MEMORY|", "", None, false), Progress::Ended(Exit::Failure { code: None, detail }));
    }

    #[test]
    fn an_unknown_state_is_live_and_a_duplicate_is_ignored() {
        assert_eq!(judge("a|2|COMPLETED|None\na|1|NOVEL|None", "", None, true), Progress::Running);
    }
}
