//! `autotester tests`: the test cases with their history, as the state folder has them.

use anyhow::{Context, Result};
use serde::Serialize;

use super::{ConfigArg, Finish, print, print_json, table};
use crate::model::{JobName, LatestResult, Masker, RepoName, Search, clip};
use crate::store::{CaseQuery, Store};
use crate::view::TestHistory;

/// As text, unless `--limit` says otherwise.
const ROWS_SHOWN: u32 = 50;
/// Of each side.
const RESULTS_SHOWN: u32 = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Only this repository's
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Only this job's
    #[arg(long)]
    job: Option<String>,
    /// Only the flaky ones
    #[arg(long)]
    flaky: bool,
    /// How many to list [default: 50, or all with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Each must be in the name of the case, of its CTest test or of its job
    words: Vec<String>,
}

#[derive(Serialize)]
struct Tests {
    tests: Vec<TestHistory>,
}

pub fn run(args: &Args) -> Result<Finish> {
    let settings = args.config.load()?;
    let store = Store::open_or_empty(&settings.state_dir)?;
    let repos = Vec::from_iter(store.repos()?.into_iter().map(|watched| watched.repo));
    let find_repo = |name: &String| {
        let repo = repos.iter().find(|repo| repo.name == RepoName::from(name));
        repo.with_context(|| format!("the bot has not watched a repository named {name}"))
    };
    let job = args.job.as_ref().map(JobName::from);
    let most = args.limit.or((!args.json).then_some(ROWS_SHOWN)).map(|most| most as usize);
    let repo = args.repo.as_ref().map(find_repo).transpose()?;
    let query = CaseQuery {
        repos: repo.map_or(repos.iter().collect(), |repo| vec![repo]),
        job: job.as_ref(),
        search: Search::new(&args.words.join(" "), &Masker::default()),
        only_flaky: args.flaky,
        most,
        latest: RESULTS_SHOWN,
        ..CaseQuery::default()
    };
    let tests = Vec::from_iter(store.list_cases(&query)?.into_iter().map(TestHistory::from));
    if args.json {
        print_json(&Tests { tests })?;
    } else if tests.is_empty() {
        print("No such test case is known.")?;
    } else {
        let heading =
            ["TEST", "JOB", "FAILED", "FLAKY", "RERUNS", "MEAN", "TARGET", "PULLS", "CAUSE"].map(String::from);
        print(&table([heading].into_iter().chain(tests.iter().map(|test| row(test, repos.len() > 1)))))?;
        if most == Some(tests.len()) {
            print(&format!("These are the worst {}; --limit lists more.", tests.len()))?;
        }
    }
    Ok(Finish::Success)
}

fn row(test: &TestHistory, has_several_repos: bool) -> [String; 9] {
    let marks =
        |results: &[LatestResult]| results.iter().rev().map(|result| if result.passed { '.' } else { 'F' }).collect();
    [
        test.within.as_ref().map_or(test.name.clone(), |program| format!("{} in {program}", test.name)),
        if has_several_repos { format!("{} {}", test.repository, test.job) } else { test.job.to_string() },
        format!("{} of {}", test.failures, test.runs),
        test.flake.map_or("no".into(), |flake| format!("flaky, {} of {}", flake.failures, flake.runs)),
        test.reruns.to_string(),
        test.mean_millis.map(|millis| format!("{:.3} s", f64::from(millis) / 1000.)).unwrap_or_default(),
        marks(&test.on_target),
        marks(&test.on_pulls),
        test.causes.first().map(|cause| clip(&cause.signature.0, 80)).unwrap_or_default(),
    ]
}
