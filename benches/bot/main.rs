//! Measures the built bot against the GitHub stand-in: beside Buildbot, at ten times its usual size, and under abuse.
//!
//! `cargo bench --bench bot -- [WORD]` runs the measures whose names hold WORD. The comparisons need `buildbot`
//! on PATH; see docs/testing.md.
//!
//! The bot polls each second, with no gap between writes and with two unsandboxed slots. `AUTOTESTER_BENCH_BINARY`
//! names another release's binary to measure in its place.

mod cases;
mod history;
mod hostile;
mod lists;
mod log_search;
mod peer;
mod rig;
mod scale;
mod strangers;
mod week;

fn main() {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with("--")).unwrap_or_default();
    let measures: [(&str, fn()); _] = [
        ("peer-requests-and-memory", peer::requests_and_memory),
        ("peer-idle-cpu", peer::idle_cpu),
        ("peer-latency", peer::latency),
        ("peer-writes", peer::writes),
        ("scale-pulls", scale::pulls),
        ("scale-quota", scale::quota),
        ("scale-matrix", scale::matrix),
        ("scale-history", scale::history),
        ("scale-cases", cases::history),
        ("scale-lists", lists::first_pages),
        ("scale-checkout", scale::checkout),
        ("log-search", log_search::beside_grep),
        ("hostile-jobs", hostile::jobs),
        ("hostile-comments", strangers::huge_comments),
        ("idle-cron-poll", strangers::idle_cron_poll),
        ("week", week::cost),
        ("heavy-history", history::checkouts),
    ];
    for (name, measure) in measures.into_iter().filter(|(name, _)| name.contains(&word)) {
        println!("\n{name}");
        measure();
    }
}
