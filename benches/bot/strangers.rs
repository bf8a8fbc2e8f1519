//! What a flood of comments costs, and what an idle `poll` from cron is billed.

use std::fs;
use std::time::{Duration, Instant};

use crate::peer::has_passed;
use crate::rig::{Process, Rig, Tool};

const MIB: f64 = 1024. * 1024.;

fn written_mib(process: &Process) -> f64 {
    let io = fs::read_to_string(format!("/proc/{}/io", process.0.id())).unwrap();
    io.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse::<f64>().unwrap() / MIB
}

/// Without the file that only keeps room on the disk.
fn state_mib(rig: &Rig) -> f64 {
    let entries = walkdir::WalkDir::new(rig.path("state")).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file() && entry.file_name() != "reserve");
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len() as f64).sum::<f64>() / MIB
}

/// A stranger posts 1,500 comments of 65,000 characters that start with a command: on one pull request, spread over
/// five, and in characters of four bytes.
pub fn huge_comments() {
    for (pulls, character) in [(1, "x"), (5, "x"), (1, "𝑥")] {
        let rig = Rig::new(1);
        let all = rig.repos[0].propose_many("outsider", pulls);
        let flooded = &all[0];
        let process = rig.start(Tool::Autotester, 1, "true");
        rig.wait_until("each has its comment", || all.iter().all(|pull| !pull.comments().is_empty()));
        let body = format!("/autotest {}", character.repeat(65_000));
        all.iter().cycle().take(1500).for_each(|pull| _ = pull.comment("outsider", &body));
        flooded.comment("maintainer", &format!("/autotest inspect {}", flooded.head()));
        let other = rig.repos[0].propose("maintainer", [("b", "b")]);
        let start = Instant::now();
        rig.wait_until("the other passes", || has_passed(&other, 1));
        let served = start.elapsed().as_secs_f64();
        rig.wait_until("the maintainer's command is obeyed", || has_passed(flooded, 1));
        rig.wait_until_idle();
        println!(
            "  1,500 comments of {} kB on {pulls}: another pull request passed after {served:.1} s",
            body.len() / 1000
        );
        println!("    peak {:.0} MiB, state folder {:.1} MiB", process.peak_mib(), state_mib(&rig));

        let cpu = process.cpu_seconds();
        let written = written_mib(&process);
        rig.hub.clear_log();
        flooded.comment("outsider", "hello");
        rig.wait_for_polls(12);
        println!(
            "    one more comment, with 12 polls: {:.2} processor seconds, {:.2} MiB written, {} requests billed",
            process.cpu_seconds() - cpu,
            written_mib(&process) - written,
            rig.hub.billed()
        );
    }
}

/// Each pull request has a reviewer, and twelve people share their authorship.
pub fn idle_cron_poll() {
    for open in [30, 1000] {
        let rig = Rig::new(1);
        for author in 0..12 {
            for pull in rig.repos[0].propose_many(&format!("outsider-{author}"), (open + author) / 12) {
                pull.approve("maintainer");
            }
        }
        let mut command = rig.autotester(&["poll"], 1, "true");
        let mut poll_after = |minutes: u64| {
            rig.hub.advance(Duration::from_secs(60 * minutes));
            rig.hub.clear_log();
            assert!(command.status().unwrap().success());
            rig.hub.billed()
        };
        // The second poll reads what the first wrote.
        poll_after(2);
        poll_after(2);
        let billed = [2, 2, 60].map(poll_after);
        assert!(rig.hub.writes().is_empty());
        println!("  {open} open: {billed:?} requests billed by idle polls after 2, 2 and 60 minutes");
    }
}
