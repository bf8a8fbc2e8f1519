//! `autotester doctor`: tries all that the settings rely on, and says how to mend what fails.

mod finding;
mod machine;
mod repository;

use anyhow::{Result, bail};
use futures::future::{FutureExt, LocalBoxFuture, ready};
use futures::stream::{FuturesOrdered, StreamExt};

use self::finding::{Fault, Finding, Note, works};
use self::repository::MissingLabels;
use super::{ConfigArg, Finish, print};
use crate::config::Settings;
use crate::github::GitHub;
use crate::model::Clock;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Create the bot's labels where a repository lacks them
    #[arg(long)]
    create_labels: bool,
}

pub async fn run(args: &Args) -> Result<Finish> {
    let settings = args.config.load()?;
    let settings = &*settings;
    let missing_labels = if args.create_labels { MissingLabels::Create } else { MissingLabels::Report };
    let (github, signed_in) = sign_in(settings).await;
    let github = github.as_ref();

    let mut sections = vec![
        section("This machine".into(), machine::check(settings)),
        section("GitHub".into(), ready(vec![signed_in])),
    ];
    for rules in &settings.repositories {
        let findings = repository::check(settings, rules, github, missing_labels);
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
    let mut faults = 0;
    while let Some((title, findings)) = sections.next().await {
        faults += findings.iter().filter(|finding| finding.is_err()).count();
        print(&Vec::from_iter([title].into_iter().chain(findings.iter().map(show))).join("\n"))?;
    }
    match faults {
        0 => print("\nAll is well.").map(|()| Finish::Success),
        1 => bail!("found 1 fault"),
        _ => bail!("found {faults} faults"),
    }
}

fn section<'a>(
    title: String,
    findings: impl Future<Output = Vec<Finding>> + 'a,
) -> LocalBoxFuture<'a, (String, Vec<Finding>)> {
    findings.map(|findings| (title, findings)).boxed_local()
}

fn show(finding: &Finding) -> String {
    let text = match finding {
        Ok(Note::Works(what)) => format!("  ok     {what}"),
        Ok(Note::NotChecked(reason)) => format!("  -      not checked: {reason}"),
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
