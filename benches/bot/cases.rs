//! What a long history of cases costs: in the database, for a red round, and for the list of cases.

use std::process::Command;
use std::time::{Duration, Instant};

use autotester::demo::repeat_history;

use crate::rig::{Rig, median};

const JOBS: usize = 10;
const CASES: usize = 5000;
const TRIALS: usize = 7;

/// Writes JUnit with long names and random durations. The file `broken` makes one case fail every time. While the
/// rig has a file `race`, ten cases each fail one time in three. A rerun runs only the cases that it is asked for.
const HARNESS: &str = r#"
BEGIN {
    srand(seed)
    if (asked != "") while ((getline name < asked) > 0) is_asked[name] = 1
    print "<testsuite>"
    for (n = 0; n < count; n++) {
        name = sprintf("sparse_kernels_%d.spmv_double_int_size_t_OpenMP_%d", n / 100, n)
        if (asked != "" && !(name in is_asked)) continue
        fails = broken && n == 1 || racy && n % (count / 10) == 0 && rand() < 1 / 3
        printf "<testcase name=\"%s\" time=\"%.3f\">%s</testcase>\n", name, 40 * rand(), fails ? "<failure>differs</failure>" : ""
    }
    print "</testsuite>"
}"#;

struct Site {
    rig: Rig,
    poll: Command,
    pulls: usize,
}

impl Site {
    fn new() -> Self {
        let rig = Rig::new(1);
        rig.repos[0].commit("main", [("harness.awk", HARNESS)]);
        let race = rig.path("race");
        let run = format!(
            "awk -f harness.awk -v count={CASES} -v seed=$RANDOM$RANDOM -v asked=${{AUTOTESTER_CASES_FILE-}} \
             -v broken=$(test -e broken && echo 1) -v racy=$(test -e {} && echo 1) > junit.xml",
            race.display()
        );
        let poll = rig.autotester(&["poll", "--wait"], JOBS, &run);
        let keys = format!(r#""results":[{{"format":"junit","path":"junit.xml"}}],"rerun":{{"run":"{run}"}},"steps""#);
        rig.amend("jobs.yaml", r#""steps""#, &keys);
        Self { rig, poll, pulls: 0 }
    }

    /// The seconds until a new pull request that adds `file` has its last report, and that comment.
    fn round(&mut self, file: &str) -> (f64, String) {
        self.pulls += 1;
        let pull = self.rig.repos[0].propose("maintainer", [(file, self.pulls.to_string())]);
        let start = Instant::now();
        assert!(self.poll.status().unwrap().success());
        let seconds = start.elapsed().as_secs_f64();
        pull.close("maintainer");
        (seconds, pull.comments().remove(0).body)
    }

    /// On a new commit of the target, so that it needs a control of its own.
    fn red_round(&mut self) -> f64 {
        self.rig.repos[0].commit("main", [("README", self.pulls.to_string())]);
        let (seconds, comment) = self.round("broken");
        assert!(comment.contains("autotester:blame change"), "{comment}");
        seconds
    }

    /// One round of the bot is repeated until there are so many results. Two more then bring flakes and their reruns.
    fn with_results(goal: f64) -> Self {
        let mut site = Self::new();
        site.round("change");
        assert!(site.poll.status().unwrap().success());
        let times = (goal / (JOBS * CASES) as f64).ceil() as u32;
        repeat_history(&site.rig.path("state"), times.saturating_sub(3), Duration::from_secs(3600)).unwrap();
        std::fs::write(site.rig.path("race"), "").unwrap();
        site.round("change");
        site.round("change");
        std::fs::remove_file(site.rig.path("race")).unwrap();
        site
    }

    fn results(&self) -> f64 {
        self.rig.number("SELECT count(*) FROM case_results")
    }

    /// The milliseconds that `tests` takes for its first page.
    fn first_page(&self) -> f64 {
        let mut tests = self.rig.command(&["tests"]);
        let time = |_| {
            let start = Instant::now();
            assert!(String::from_utf8(tests.output().unwrap().stdout).unwrap().contains("These are the worst 50"));
            start.elapsed().as_secs_f64() * 1000.
        };
        median((0..TRIALS).map(time).collect())
    }
}

/// `AUTOTESTER_BENCH_RESULTS` sets another number than five million.
pub fn history() {
    let goal: f64 = std::env::var("AUTOTESTER_BENCH_RESULTS").map_or(5e6, |number| number.parse().unwrap());
    let [short, mut long] = [goal / 10., goal].map(Site::with_results);
    let (fewer, early_page) = (short.results(), short.first_page());
    let (results, late_page) = (long.results(), long.first_page());
    let bytes = long.rig.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    println!("  {results} results: the whole database has {:.1} bytes for each", bytes / results);
    println!(
        "  ms for the first page of cases: {early_page:.1} at {fewer}, then {late_page:.1}, ratio {:.2}",
        late_page / early_page
    );

    let on_empty_history = || {
        let mut empty = Site::new();
        // A round without cases, so that the first fetch is not timed.
        empty.rig.amend("jobs.yaml", r#""matrix""#, r#""paths":["broken"],"matrix""#);
        empty.round("change");
        empty.red_round()
    };
    let (empty, full): (Vec<_>, Vec<_>) = (0..TRIALS).map(|_| (on_empty_history(), long.red_round())).unzip();
    let (empty, full) = (median(empty), median(full));
    println!(
        "  seconds for a red round: {empty:.2} on an empty history, {full:.2} on this one, ratio {:.2}",
        full / empty
    );
}
