//! What a search in a huge log costs, beside `grep -c` on the same file.

use std::fs;
use std::process::Command;
use std::time::Instant;

use crate::rig::{Rig, median, visit};

const TRIALS: usize = 3;

/// A build's output of `mib` MiB. Of a thousand lines, one is a coloured warning and five have escapes that could
/// spell a secret. One in a million is an error.
const BUILD: &str = r#"
BEGIN {
  for (n = 1; size < mib * 1048576; n++) {
    if (n % 1000000 == 500) line = "gemm.cpp:7:3: \033[01;31merror:\033[m no member named lanes"
    else if (n % 1000 == 0) line = "gemm.cpp:" n ":3: \033[01;35mwarning:\033[m unused variable"
    else if (n % 200 == 1) line = "c++ -DNAME=\\\"gemm\\\" -O2 -c gemm_" n ".cpp -o gemm.cpp.o"
    else line = "[ " n % 100 "%] " on "Building CXX object kernels/CMakeFiles/blas.dir/impl/gemm_" n ".cpp.o" off
    print line
    size += length(line) + 1
  }
}"#;

/// `AUTOTESTER_BENCH_LOG_MIB` sets another size than 1,024 MiB.
pub fn beside_grep() {
    let mib = std::env::var("AUTOTESTER_BENCH_LOG_MIB").unwrap_or("1024".into());
    for (kind, colours) in [("mostly plain", ""), ("every line coloured", r"-v on='\033[32m' -v off='\033[0m'")] {
        let rig = Rig::new(1);
        fs::write(rig.path("build.awk"), BUILD).unwrap();
        let build = format!("awk -v mib={mib} {colours} -f {}", rig.path("build.awk").display());
        let mut poll = rig.autotester(&["poll", "--wait"], 1, &build);
        rig.amend_settings(r#""slots""#, r#""max_log":"4GiB","slots""#);
        let dashboard = rig.add_dashboard();
        rig.repos[0].propose("maintainer", [("a", "")]);
        assert!(poll.status().unwrap().success());
        let log = fs::read_dir(rig.path("state/attempts")).unwrap().next().unwrap().unwrap().path().join("log");
        println!("  {kind}, {} MiB", fs::metadata(&log).unwrap().len() >> 20);

        for word in ["lanes", "warning", "gemm_1", "Building"] {
            let (mut greps, mut searches, mut pages) = (Vec::new(), Vec::new(), Vec::new());
            let (mut count, mut peak) = (String::new(), 0_f64);
            for _ in 0..TRIALS {
                let start = Instant::now();
                let output = Command::new("grep").args(["-c", word]).arg(&log).output().unwrap();
                greps.push(start.elapsed().as_secs_f64() * 1000.);
                count = String::from_utf8(output.stdout).unwrap().trim().into();
                // A search keeps nothing, and a new process has no index. So each of these is a first visit.
                let process = rig.serve();
                searches.push(visit(
                    dashboard,
                    &format!("/api/attempts/1/search?q={word}"),
                    &format!(r#""total":{count}"#),
                ));
                pages.push(visit(dashboard, &format!("/attempts/1?q={word}"), "Match 1 of"));
                peak = peak.max(process.peak_mib());
            }
            let [grep, search, page] = [greps, searches, pages].map(median);
            println!(
                "    {word}, in {count} lines: grep {grep:.0} ms; ratio {:.2} for the search, {:.2} for the attempt's \
                 page with it; peak {peak:.0} MiB",
                search / grep,
                page / grep
            );
        }
    }
}
