//! The bot at its usual size and at ten times that.

use std::process::Command;
use std::time::{Duration, Instant};

use autotester::demo::{Commit, HubPull};

use crate::peer::has_passed;
use crate::rig::{Process, Rig, Tool, median, visit};

fn grow<const N: usize>(what: &str, usual: usize, names: [&str; N], measure: impl Fn(usize) -> [f64; N]) {
    let [small, large] = [usual, 10 * usual].map(measure);
    for ((name, small), large) in names.iter().zip(small).zip(large) {
        println!("  {name}: {small:.2} at {usual} {what}, {large:.2} at {}, ratio {:.1}", 10 * usual, large / small);
    }
}

/// Strangers' pull requests, 200 to a repository.
fn crowd(pulls: usize) -> (Rig, Vec<HubPull>) {
    let rig = Rig::new(pulls / 200);
    let pulls = rig.repos.iter().flat_map(|repo| repo.propose_many("outsider", 200)).collect();
    (rig, pulls)
}

pub fn pulls() {
    let names =
        ["processor seconds for a cold start", "peak MiB", "ms of processor time per idle poll of all repositories"];
    grow("open pull requests", 1000, names, |count| {
        let (rig, mut pulls) = crowd(count);
        let process = rig.start(Tool::Autotester, 1, "true");
        rig.wait_until("each has its statuses", || {
            rig.hub.clear_log();
            while pulls.pop_if(|pull| pull.statuses().len() == 3).is_some() {}
            pulls.is_empty()
        });
        rig.wait_until_idle();
        let cold = process.cpu_seconds();
        rig.wait_for_polls(10);
        [cold, process.peak_mib(), (process.cpu_seconds() - cold) * 1000. / 10.]
    });
}

/// A cold start under GitHub's real limits: 5,000 requests an hour, and a write a second.
pub fn quota() {
    let (rig, pulls) = crowd(10_000);
    let recent = Vec::from_iter(pulls.iter().step_by(1000));
    // The stand-in's clock only goes forward, so the others' last activity comes to lie two hours back.
    rig.hub.advance(Duration::from_secs(2 * 3600));
    recent.iter().for_each(|pull| drop(pull.push([("a", "a")])));
    rig.hub.set_quota(5000);
    let mut command = rig.autotester(&["serve"], 1, "true");
    rig.amend_settings("\"1s\"", "\"30s\"");
    rig.amend_settings("\"0s\"", "\"1s\"");
    let _process = Process(command.spawn().unwrap());
    rig.wait_until("the recent ones have their comments", || recent.iter().all(|pull| !pull.comments().is_empty()));
    let others = pulls.iter().filter(|pull| !pull.comments().is_empty()).count() - recent.len();
    rig.wait_for_polls(2);
    let limited = rig.hub.requests().iter().filter(|exchange| matches!(exchange.status, Some(403 | 429))).count();
    println!("  10,000 open: the 10 with recent activity got their comments with {others} others served before them");
    println!("  two polls later: {} of 5,000 requests billed, {limited} refused", rig.hub.billed());
}

pub fn matrix() {
    grow("jobs", 200, ["seconds", "processor seconds of the bot itself", "peak MiB", "writes"], |jobs| {
        let rig = Rig::new(1);
        let pull = rig.repos[0].propose("maintainer", [("a", "a")]);
        let start = Instant::now();
        let process = rig.start(Tool::Autotester, jobs, "true");
        rig.wait_until("the jobs pass", || has_passed(&pull, jobs));
        [start.elapsed().as_secs_f64(), process.cpu_seconds(), process.peak_mib(), rig.hub.writes().len() as f64]
    });
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    start.elapsed().as_secs_f64()
}

/// The time of a whole `poll --wait` in which a job fails and gets its control, so that history is searched,
/// and that of the pages which sum it up. Each is the median of five.
pub fn history() {
    let names = [
        "seconds for a round that fails",
        "ms for the overview",
        "ms for Health",
        "ms for /metrics",
        "peak MiB of `serve`",
    ];
    grow("stored attempts", 10_000, names, |attempts| {
        let rig = Rig::new(1);
        let mut poll = rig.autotester(&["poll", "--wait"], 10, "test ! -e broken");
        let first = rig.repos[0].propose("maintainer", [("a", "a")]);
        seconds(&mut poll);
        first.close("maintainer");
        let database = rusqlite::Connection::open(rig.path("state/autotester.db")).unwrap();
        let copied_columns = |table: &str| -> String {
            let sql = "SELECT group_concat(name) FROM pragma_table_info(?) WHERE name NOT IN ('id', 'round', 'inputs')";
            database.query_row(sql, [table], |row| row.get(0)).unwrap()
        };
        let of_jobs = copied_columns("jobs");
        let of_attempts = copied_columns("attempts");
        let copies = format!(
            "CREATE TEMP TABLE copies AS WITH RECURSIVE c(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM c WHERE n < {}) SELECT n FROM c;
             INSERT INTO rounds (id, repo, pull, purpose, target, started_at, ended_at, plan, tally)
                 SELECT n, repo, 1000 + n, purpose, target, started_at, ended_at, plan, tally FROM copies, rounds WHERE id = 1;
             INSERT INTO jobs (round, inputs, {of_jobs}) SELECT n, inputs || n, {of_jobs} FROM copies, jobs WHERE round = 1;
             INSERT INTO attempts (round, {of_attempts}) SELECT n, {of_attempts} FROM copies, attempts WHERE round = 1;",
            attempts / 10
        );
        database.execute_batch(&copies).unwrap();
        drop(database);
        let trial = |n: usize| {
            let pull = rig.repos[0].propose("maintainer", [("broken", n.to_string())]);
            let taken = seconds(&mut poll);
            assert!(pull.comments()[0].body.contains("autotester:blame change"));
            pull.close("maintainer");
            taken
        };
        let round = median((0..5).map(trial).collect());

        let address = rig.add_dashboard();
        let process = rig.serve();
        let [overview, health, metrics] = ["/", "/health", "/metrics"]
            .map(|path| median((0..5).map(|_| visit(address, path, "autotester")).collect()));
        [round, overview, health, metrics, process.peak_mib()]
    });
}

pub fn checkout() {
    let rig = Rig::new(1);
    let files = (0..50_000)
        .map(|n| (format!("src/{}/{n}.c", n / 100), format!("int kernel_{n}(void) {{ return {n}; }}\n").repeat(30)));
    rig.repos[0].commit("main", Commit::from(files));
    let pull = rig.repos[0].propose("maintainer", [("a", "a")]);
    let start = Instant::now();
    let mut bot = rig.autotester(&["poll", "--wait"], 20, "test -e src/499/49999.c").spawn().unwrap();
    rig.wait_until("the jobs pass", || has_passed(&pull, 20));
    let verdict = start.elapsed().as_secs_f64();
    assert!(bot.wait().unwrap().success());
    let tidy = start.elapsed().as_secs_f64();
    let clones = "seq 20 | xargs -P 2 -I N sh -c 'git clone -q \"$0\" clone-N && rm -rf clone-N' \"$0\"";
    let git = seconds(Command::new("sh").args(["-c", clones, &rig.repos[0].clone_url()]).current_dir(rig.path("")));
    println!("  50,000 files, two at a time: 20 plain clones and removals take {git:.1} s");
    for (what, ours) in [("the verdict of 20 jobs", verdict), ("the removal of their last workspace", tidy)] {
        println!("  until {what}: {ours:.1} s, ratio {:.2}", ours / git);
    }
}
