//! What the dashboard's first pages cost when the history is ten times as long.

use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use autotester::demo::repeat_history;

use crate::rig::{Process, Rig, median, visit};

const JOBS: usize = 2;
/// The rounds of `tell_story`. They have seven attempts of 29 cases, and so about 50 results each.
const STORY_ROUNDS: u32 = 4;
/// The repeated rounds are on commits that git does not have. These fill the page of branches.
const MERGES: usize = 30;
const TRIALS: usize = 21;

/// The file `broken` makes one case fail, and so does the rig's file `race`.
const HARNESS: &str = r#"
echo '<testsuite>'
for n in $(seq 29); do
  failure=
  if [ $n = 1 -a -e broken ] || [ $n = 2 -a -e "$1" ]; then failure="<failure>case $n differs</failure>"; fi
  echo "<testcase name='sparse_kernels.spmv_double_$n' time='1.$n'>$failure</testcase>"
done
echo '</testsuite>'
"#;

/// A bot that serves a history.
struct Site {
    address: SocketAddr,
    _process: Process,
    _rig: Rig,
}

fn settle(poll: &mut Command) {
    assert!(poll.status().unwrap().success());
}

/// A pull request fails and gets its control. It is mended and merged, and the merge is tested.
fn tell_story(rig: &Rig, poll: &mut Command) {
    let pull = rig.repos[0].propose("maintainer", [("broken", "")]);
    settle(poll);
    pull.force_push([("mended", "")]);
    settle(poll);
    pull.merge("maintainer");
    settle(poll);
}

fn merge(rig: &Rig, poll: &mut Command, number: usize) {
    let pull = rig.repos[0].propose("maintainer", [("merged", number.to_string())]);
    settle(poll);
    pull.merge("maintainer");
    settle(poll);
}

/// A case fails and then passes on the same inputs, so that the list has flakes.
fn add_flake(rig: &Rig, poll: &mut Command) {
    let pull = rig.repos[0].propose("maintainer", [("change", "")]);
    std::fs::write(rig.path("race"), "").unwrap();
    settle(poll);
    std::fs::remove_file(rig.path("race")).unwrap();
    pull.label("maintainer", "AT: RETEST");
    settle(poll);
}

impl Site {
    /// The story is told once an hour, so a longer history reaches further back.
    fn new(rounds: u32) -> Self {
        let rig = Rig::new(1);
        rig.repos[0].commit("main", [("harness", HARNESS)]);
        let mut poll = rig.autotester(
            &["poll", "--wait"],
            JOBS,
            &format!("sh harness {} > junit.xml", rig.path("race").display()),
        );
        let keys = r#""on":["pull_request","merged"],"results":[{"format":"junit","path":"junit.xml"}],"steps""#;
        rig.amend("jobs.yaml", r#""steps""#, keys);
        rig.amend_settings(r#""poll_interval""#, r#""retention":{"age":"3650d"},"poll_interval""#);
        let address = rig.add_dashboard();
        tell_story(&rig, &mut poll);
        assert_eq!(rig.number("SELECT count(*) FROM rounds"), f64::from(STORY_ROUNDS));

        let start = Instant::now();
        repeat_history(&rig.path("state"), rounds / STORY_ROUNDS, Duration::from_secs(3600)).unwrap();
        let seconds = start.elapsed().as_secs_f64();
        (0..MERGES).for_each(|number| merge(&rig, &mut poll, number));
        add_flake(&rig, &mut poll);
        let [rounds, results] = ["rounds", "case_results"].map(|it| rig.number(&format!("SELECT count(*) FROM {it}")));
        println!("  {rounds} rounds and {results} results, filled in {seconds:.0} s");

        Self { address, _process: rig.serve(), _rig: rig }
    }
}

/// Both bots run at once, and are asked in turns. `AUTOTESTER_BENCH_ROUNDS` sets another number than 100,000.
pub fn first_pages() {
    let rounds = std::env::var("AUTOTESTER_BENCH_ROUNDS").map_or(100_000, |number| number.parse().unwrap());
    let sites = [rounds / 10, rounds].map(Site::new);
    for (path, words, trials) in [
        ("/rounds", "Older", TRIALS),
        ("/api/rounds", "before=", TRIALS),
        ("/tests", "flaky, ", TRIALS),
        ("/api/tests", r#""is_flaky":true"#, TRIALS),
        ("/branches", "main", TRIALS),
        ("/health", "spmv_double_2", TRIALS),
        ("/rounds?q=differs", "Older", TRIALS),
        ("/rounds?q=nowhere", "No round matches", 3),
    ] {
        let both = |_| sites.each_ref().map(|site| visit(site.address, path, words)).into();
        let (short, long): (Vec<_>, Vec<_>) = (0..trials).map::<(f64, f64), _>(both).unzip();
        let (short, long) = (median(short), median(long));
        println!("  ms for {path}: {short:.1}, then {long:.1}, ratio {:.2}", long / short);
    }
}
