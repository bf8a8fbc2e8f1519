//! `autotester doctor`: tries all that the settings rely on, and says how to mend what fails.

mod attempt;
mod finding;
mod jobs;
mod login;
mod machine;
mod merging;
mod repository;
mod trial;

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::future::{FutureExt, LocalBoxFuture, join_all, ready};
use futures::stream::{FuturesOrdered, StreamExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::finding::{Fault, Finding, Note, works};
use self::jobs::{RepositoryJobs, Trials};
use self::repository::MissingLabels;
use super::{ConfigArg, Finish, print};
use crate::config::Settings;
use crate::github::GitHub;
use crate::model::Clock;

const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Create the bot's labels where a repository lacks them
    #[arg(long)]
    create_labels: bool,
    /// How long the trials of jobs may wait to start, and then as long again to end; with 0s none is made
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_wait)]
    wait: Duration,
}

fn parse_wait(text: &str) -> Result<Duration> {
    let wait = humantime::parse_duration(text)?;
    ensure!(wait <= LONGEST_WAIT, "it may be a day at most");
    Ok(wait)
}

type Section = (String, Vec<Finding>);

pub async fn run(args: &Args) -> Result<Finish> {
    let settings = args.config.load()?;
    let missing_labels = if args.create_labels { MissingLabels::Create } else { MissingLabels::Report };
    let mut tally = Tally::default();
    let repositories = check_site(&settings, missing_labels, &mut tally).await?;

    let interrupted = on_interruption()?;
    let trials = Trials::new(&settings, &repositories, args.wait, &interrupted);
    let sections = settings.executors.keys().map(|name| section(format!("Jobs on {name}"), trials.on(name)));
    // Nothing is printed before all have ended, so that a closed pipe cannot leave a trial behind.
    for section in join_all(sections).await.iter().filter(|(_, findings)| !findings.is_empty()) {
        tally.print(section)?;
    }
    ensure!(!interrupted.is_cancelled(), "interrupted");
    match tally {
        Tally { faults: 0, untried: 0 } => print("\nAll is well.").map(|()| Finish::Success),
        Tally { faults: 0, .. } => print("\nFound no fault, but could not try every job.").map(|()| Finish::Success),
        Tally { faults: 1, .. } => bail!("found 1 fault"),
        Tally { faults, .. } => bail!("found {faults} faults"),
    }
}

/// Checks all but the jobs, and gives those that it found on the way.
async fn check_site(settings: &Settings, missing: MissingLabels, tally: &mut Tally) -> Result<Vec<RepositoryJobs>> {
    let (github, signed_in) = sign_in(settings).await;
    let found = RefCell::new(Vec::new());
    let mut sections = vec![
        section("This machine".into(), machine::check(settings)),
        section("GitHub".into(), ready(vec![signed_in])),
    ];
    if let (Some(github), Some(dashboard)) = (&settings.github, &settings.dashboard)
        && let Some(login) = &dashboard.login
    {
        sections.push(section("Signing in to the dashboard".into(), login::check(github, dashboard, login)));
    }
    for rules in &settings.repositories {
        let findings = repository::check(settings, rules, github.as_ref(), missing).map(|(findings, jobs)| {
            found.borrow_mut().push(RepositoryJobs { alias: rules.alias.clone(), jobs });
            findings
        });
        sections.push(section(format!("Repository {}", rules.name), findings));
    }
    for name in settings.executors.keys() {
        sections.push(section(format!("Executor {name}"), machine::check_executor(settings, name)));
    }
    for (name, pool) in &settings.devices {
        sections.push(section(format!("Devices {name}"), machine::check_pool(settings, pool)));
    }

    // A host that does not answer takes a while, so all are asked at once.
    let mut sections = FuturesOrdered::from_iter(sections);
    while let Some(section) = sections.next().await {
        tally.print(&section)?;
    }
    Ok(found.take())
}

/// From now on a signal only cancels this token, so that the trials can be ended.
fn on_interruption() -> Result<CancellationToken> {
    let interrupted = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signal = signal(kind)?;
        let interrupted = interrupted.clone();
        tokio::spawn(async move {
            signal.recv().await;
            interrupted.cancel();
        });
    }
    Ok(interrupted)
}

/// Of the findings that have been printed.
#[derive(Default)]
struct Tally {
    faults: usize,
    untried: usize,
}

impl Tally {
    fn print(&mut self, (title, findings): &Section) -> Result<()> {
        self.faults += findings.iter().filter(|finding| finding.is_err()).count();
        self.untried += findings.iter().filter(|finding| matches!(finding, Ok(Note::NotTried(_)))).count();
        print(&Vec::from_iter([title.clone()].into_iter().chain(findings.iter().map(show))).join("\n"))
    }
}

fn section<'a>(title: String, findings: impl Future<Output = Vec<Finding>> + 'a) -> LocalBoxFuture<'a, Section> {
    findings.map(|findings| (title, findings)).boxed_local()
}

fn show(finding: &Finding) -> String {
    let text = match finding {
        Ok(Note::Works(what)) => format!("  ok     {what}"),
        Ok(Note::NotChecked(reason)) => format!("  -      not checked: {reason}"),
        Ok(Note::NotTried(reason)) => format!("  -      not checked: {reason}"),
        Ok(Note::Remark(what)) => format!("  note   {what}"),
        Err(Fault { what, remedy: None }) => format!("  FAULT  {what}"),
        Err(Fault { what, remedy: Some(remedy) }) => format!("  FAULT  {what}\nTo mend it: {remedy}"),
    };
    Vec::from_iter(text.lines().filter(|line| !line.is_empty())).join("\n         ")
}

/// The client, if GitHub accepts its credentials.
async fn sign_in(settings: &Settings) -> (Option<GitHub>, Finding) {
    let access = match (&settings.github, settings.repositories.is_empty()) {
        (Some(access), false) => access,
        (None, true) => return (None, Ok(Note::NotChecked("these settings serve only `autotester run`"))),
        (Some(_), true) => {
            return (None, Err(Fault::new("the settings name no repository", "add one under `repositories`")));
        }
        (None, false) => {
            return (None, Err(Fault::new("the settings have no `github` section", "run `autotester app create`")));
        }
    };
    let sign_in = async {
        let remedy =
            "supply what the settings' `github` section names, or register an App with `autotester app create`";
        let github = GitHub::new(access, Clock::default()).map_err(|error| Fault::new(error, remedy))?;
        Ok((github.login().await?, github))
    };
    match sign_in.await {
        Ok((login, github)) => (Some(github), works(format!("signed in to {} as {login}", access.api_url))),
        Err(fault) => (None, Err(fault)),
    }
}
