//! What one hostile job costs the bot, and whether another pull request is still served.

use std::process::Command;
use std::time::Instant;

use autotester::demo::HubPull;

use crate::rig::{Process, Rig};

const TESTS: &str = "Pull Request AutoTester";

/// Each kind, with what its job does.
const JOBS: [(&str, &str); 5] = [
    (
        "15,000 nested folders",
        "deep=$(printf 'd/%.0s' {1..1000}); mkdir t; for _ in {1..15}; do mkdir -p n/$deep; mv t n/$deep; mv n t; done",
    ),
    ("40 result files of 999,999 cases", "cases '<testcase name=\"t&\"/>'; for n in {1..39}; do ln 0.xml $n.xml; done"),
    (
        "16 such files, which are within the limit",
        "cases '<testcase name=\"t&\"/>'; for n in {1..15}; do ln 0.xml $n.xml; done",
    ),
    ("999,999 failed cases", "cases '<testcase name=\"t&\"><failure/></testcase>'"),
    ("a full disk", "cat /dev/zero >big || { truncate -s -1M big; false; }"),
];

fn verdict(pull: &HubPull) -> Option<String> {
    pull.statuses().remove(TESTS).map(|status| status.state).filter(|state| state != "pending")
}

/// It needs the privilege to mount, since the state folder is a file system of 200 MB.
pub fn jobs() {
    for (kind, script) in JOBS {
        let rig = Rig::new(1);
        let cases = "cases() { { echo '<testsuite>'; seq 999999 | sed \"s|.*|$1|\"; echo '</testsuite>'; } >0.xml; }";
        let one_case = "echo '<testsuite><testcase name=\"a\"/></testsuite>' >0.xml";
        let serve =
            rig.autotester(&["serve"], 1, &format!("{cases}; {one_case}; if test -e hostile; then {script}; fi"));
        rig.amend("jobs.yaml", "\"steps\"", r#""results":[{"format":"junit","path":"**/*.xml"}],"steps""#);
        let mut on_a_small_disk = Command::new("unshare");
        let mount = "mkdir state && mount -t tmpfs -o size=200m tmpfs state && exec \"$0\" serve";
        on_a_small_disk.args(["--mount", "sh", "-c", mount]).arg(serve.get_program()).current_dir(rig.path(""));
        let process = Process(on_a_small_disk.env("AUTOTESTER_LOG", "error").spawn().unwrap());

        let start = Instant::now();
        let hostile = rig.repos[0].propose("maintainer", [("hostile", "")]);
        rig.wait_until("the hostile job has its verdict", || verdict(&hostile).is_some());
        let seconds = start.elapsed().as_secs_f64();
        let other = rig.repos[0].propose("maintainer", [("a", "")]);
        rig.wait_until("the other pull request has its verdict", || verdict(&other).is_some());
        println!(
            "  {kind}: {} after {seconds:.1} s; peak {:.0} MiB; then another pull request: {}",
            verdict(&hostile).unwrap(),
            process.peak_mib(),
            verdict(&other).unwrap()
        );
    }
}
