//! The same measures of autotester and of Buildbot, one after the other.
//!
//! Buildbot runs with its GitHub poller, its status reporter and a worker in the same process. The time to a job's
//! first command includes autotester's fetch, merge and checkout, while Buildbot's build checks nothing out.

use std::time::{Duration, UNIX_EPOCH};

use autotester::demo::HubPull;

use crate::rig::{Rig, Tool, median};

fn compare<const N: usize>(names: [&str; N], measure: impl Fn(Tool) -> [f64; N]) {
    let [ours, theirs] = [Tool::Autotester, Tool::Buildbot].map(measure);
    for ((name, ours), theirs) in names.iter().zip(ours).zip(theirs) {
        println!("  {name}: autotester {ours:.1}, Buildbot {theirs:.1}, ratio {:.3}", ours / theirs);
    }
}

pub fn requests_and_memory() {
    const POLLS: usize = 10;
    compare(["billed requests per idle poll, 1,000 open", "pull requests seen", "peak MiB"], |tool| {
        let rig = Rig::new(1);
        let pulls = rig.repos[0].propose_many("outsider", 1000);
        let process = rig.start(tool, 1, "true");
        rig.wait_until_idle();
        rig.hub.clear_log();
        rig.wait_for_polls(POLLS);
        let seen = pulls.iter().filter(|pull| !pull.statuses().is_empty()).count();
        [rig.hub.billed() as f64 / POLLS as f64, seen as f64, process.peak_mib()]
    });
}

pub fn idle_cpu() {
    const POLLS: usize = 40;
    compare(["ms of processor time per idle poll, 100 open"], |tool| {
        let rig = Rig::new(1);
        rig.repos[0].propose_many("outsider", 100);
        let process = rig.start(tool, 1, "true");
        rig.wait_until_idle();
        let before = process.cpu_seconds();
        rig.wait_for_polls(POLLS);
        [(process.cpu_seconds() - before) * 1000. / POLLS as f64]
    });
}

pub fn latency() {
    compare(["ms from the poll to the job's first command, median of 11"], |tool| {
        let rig = Rig::new(1);
        let stamp = rig.path("stamp");
        let _process = rig.start(tool, 1, &format!("date +%s%N > {}", stamp.display()));
        let trial = |n: usize| {
            std::fs::write(&stamp, "").unwrap();
            rig.wait_for_polls(3);
            std::thread::sleep(Duration::from_millis(300));
            let pull = rig.repos[0].propose("maintainer", [("a", n.to_string())]);
            let next_poll = rig.polls.lock().len();
            let read = || std::fs::read_to_string(&stamp).unwrap().trim().parse::<u64>();
            rig.wait_until("the job runs", || read().is_ok());
            let began =
                (UNIX_EPOCH + Duration::from_nanos(read().unwrap())).duration_since(rig.polls.lock()[next_poll]);
            rig.wait_until("the job passes", || has_passed(&pull, 1));
            pull.close("maintainer");
            began.unwrap().as_secs_f64() * 1000.
        };
        [median((0..11).map(trial).collect())]
    });
}

pub fn has_passed(pull: &HubPull, jobs: usize) -> bool {
    let statuses = pull.statuses();
    match statuses.get("Pull Request AutoTester") {
        Some(status) => status.state == "success",
        None => {
            statuses
                .values()
                .filter(|status| status.context.starts_with("buildbot") && status.state == "success")
                .count()
                == jobs
        }
    }
}

pub fn writes() {
    compare(["writes to GitHub for a round of 40 short jobs"], |tool| {
        let rig = Rig::new(1);
        let _process = rig.start(tool, 40, "true");
        rig.wait_for_polls(2);
        let pull = rig.repos[0].propose("maintainer", [("a", "a")]);
        rig.wait_until("the jobs pass", || has_passed(&pull, 40));
        rig.wait_for_polls(10);
        [rig.hub.writes().len() as f64]
    });
}
