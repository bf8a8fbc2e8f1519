//! Reads what `squeue`, `sacct` and `sinfo` print. Pure.

use std::collections::HashMap;
use std::time::Duration;

#[derive(Debug, Default)]
pub struct ListedJob {
    pub number: String,
    pub state: State,
    pub reason: Option<String>,
    /// Joined by commas, for a job that may start in any of several.
    pub partitions: String,
    /// It has a QOS, which every job has on a cluster with accounting.
    pub is_accounted: bool,
    pub time_limit: Option<Duration>,
    /// Since it was submitted.
    pub age: Duration,
    /// How long it ran, and how long it was suspended besides. Both are right only once it has ended.
    pub ran: Duration,
    pub suspended: Duration,
    /// Slurm has chosen it to make room for another job.
    pub was_preempted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    Waiting,
    /// Also any state that this program does not know.
    #[default]
    Live,
    /// Another cluster of the federation has it. This one says so during the job and after it.
    Revoked,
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
            "PENDING" | "CONFIGURING" | "REQUEUED" | "REQUEUE_FED" | "REQUEUE_HOLD" | "RESV_DEL_HOLD"
            | "SPECIAL_EXIT" => Self::Waiting,
            "REVOKED" => Self::Revoked,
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

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Live | Self::Revoked)
    }
}

/// Jobs by name. A name has several if it was submitted twice, or to each cluster of a federation.
#[derive(Default)]
pub struct Queue(HashMap<String, Vec<ListedJob>>);

impl Queue {
    /// Reads what `list_jobs` in `slurm.sh` prints.
    pub fn from_squeue(text: &str) -> Self {
        let now = text.lines().next().and_then(moment);
        Self::of(
            text.lines().filter_map(|line| {
                let [
                    name,
                    number,
                    _cluster,
                    state,
                    partitions,
                    qos,
                    limit,
                    used,
                    submitted,
                    start,
                    end,
                    preempted,
                    reason,
                ] = fields(line)?;
                let since = |later: Option<Duration>, earlier| later?.checked_sub(moment(earlier)?);
                let ran = duration(used);
                let job = ListedJob {
                    number: number.to_owned(),
                    state: State::parse(state),
                    reason: (!matches!(reason, "" | "None")).then(|| reason.to_owned()),
                    partitions: partitions.to_owned(),
                    is_accounted: !matches!(qos, "" | "(null)"),
                    time_limit: duration(limit),
                    age: since(now, submitted).unwrap_or_default(),
                    ran: ran.unwrap_or_default(),
                    suspended: since(moment(end), start).and_then(|held| held.checked_sub(ran?)).unwrap_or_default(),
                    was_preempted: moment(preempted).is_some(),
                };
                Some((name, job))
            }),
        )
    }

    /// Reads what `list_accounted_jobs` prints. Accounting can call a job running for ever after the controller has
    /// lost it, so only endings count.
    pub fn from_sacct(text: &str) -> Self {
        let jobs = text.lines().filter_map(|line| {
            let [name, number, state, ran, suspended] = fields(line)?;
            let [ran, suspended] = [ran, suspended].map(|time| duration(time).unwrap_or_default());
            let state = State::parse(state);
            Some((name, ListedJob { number: number.to_owned(), state, ran, suspended, ..ListedJob::default() }))
        });
        Self::of(jobs.filter(|(_, job)| job.state.has_ended()))
    }

    fn of<'a>(jobs: impl Iterator<Item = (&'a str, ListedJob)>) -> Self {
        let mut queue = Self::default();
        for (name, job) in jobs {
            queue.0.entry(name.to_owned()).or_default().push(job);
        }
        queue
    }

    pub fn add(&mut self, other: Self) {
        for (name, jobs) in other.0 {
            self.0.entry(name).or_default().extend(jobs);
        }
    }

    pub fn named(&self, name: &str) -> &[ListedJob] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The longest limit among lines of `partition|limit`, if each of `partitions` has one.
pub fn longest_time(text: &str, partitions: &str) -> Option<Duration> {
    let limits: HashMap<_, _> = text.lines().filter_map(fields).map(|[name, limit]| (name, limit)).collect();
    partitions.split(',').try_fold(Duration::ZERO, |longest, name| Some(longest.max(duration(limits.get(name)?)?)))
}

/// The last field may hold the separator.
fn fields<const COUNT: usize>(line: &str) -> Option<[&str; COUNT]> {
    Vec::from_iter(line.splitn(COUNT, '|').map(str::trim)).try_into().ok()
}

/// From seconds since 1970. Slurm writes words, such as "N/A", for a time that has not come.
fn moment(text: &str) -> Option<Duration> {
    text.trim().parse().ok().map(Duration::from_secs)
}

/// From `[DAYS-][HOURS:]MINUTES:SECONDS`. Absent for words, such as "UNLIMITED".
fn duration(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts = clock.rsplit(':').zip([1, 60, 3600]).chain([(days, 86_400)]);
    let seconds = parts.map(|(count, unit)| Some(u64::from(count.parse::<u32>().ok()?) * unit)).sum::<Option<u64>>();
    seconds.map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspension_is_the_time_that_a_job_was_held_and_did_not_run() {
        let queue = Queue::from_squeue(
            "2000\nCLUSTER: gpu\na|46|gpu|COMPLETED|ci|normal|1-02:00:00|1:08|900|1000|1075|N/A|None",
        );
        let [job] = queue.named("a") else { panic!() };
        let seconds = [job.time_limit.unwrap(), job.age, job.ran, job.suspended].map(|time| time.as_secs());
        assert_eq!((seconds, job.was_preempted, job.is_accounted), ([93_600, 1100, 68, 7], false, true));
    }

    #[test]
    fn a_partition_without_a_known_limit_may_take_any_job() {
        let listed = "short|5:00\nci|1:00:00\nlong|infinite\n";
        let longest = ["short,ci", "ci,long", "ci,hidden"].map(|partitions| longest_time(listed, partitions));
        assert_eq!(longest, [Some(Duration::from_secs(3600)), None, None]);
    }
}
