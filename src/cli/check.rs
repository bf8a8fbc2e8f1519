//! `autotester check`: validates a settings or job file, and lists its jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{Finish, print, print_json};
use crate::config::{FileKind, Inherited, Job, JobSource, LabelGlobs, Occasion, Settings, SiteSettings, load_jobs};

#[derive(clap::Args)]
pub struct Args {
    /// A settings file or a job file
    file: PathBuf,
    /// Settings whose executors, devices and secrets a job file must keep to
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the jobs as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<Finish> {
    let mut text = vec![format!("{} is valid.", args.file.display())];
    let mut jobs = Vec::new();
    match FileKind::of(&args.file)? {
        FileKind::Jobs => {
            let settings = args.config.as_deref().map(Settings::load).transpose()?;
            jobs = load_jobs(
                &args.file,
                &Inherited::default(),
                settings.as_ref().map_or(SiteSettings::Unknown, SiteSettings::Known),
            )?;
            text.push(listing(&jobs));
        }
        FileKind::Settings => {
            anyhow::ensure!(args.config.is_none(), "--config goes with a job file, and this is a settings file");
            for repository in &Settings::load(&args.file)?.repositories {
                let name = &repository.name;
                match &repository.jobs {
                    JobSource::File(own) => {
                        text.push(format!("{name}: {}", listing(own)));
                        jobs.extend_from_slice(own);
                    }
                    JobSource::InRepo(path) => text.push(format!("{name}: jobs come from {path} on the target branch")),
                }
            }
        }
    }
    for pattern in doubtful_patterns(&jobs) {
        eprintln!(
            "warning: `{pattern}` in `paths` may match no file, and then its job is always skipped; \
             write several patterns as a list in [ ], and folders with /"
        );
    }
    if args.json {
        let jobs: Vec<_> = jobs.iter().map(|job| Listed { name: job.name.as_str(), matrix: &job.matrix }).collect();
        print_json(&BTreeMap::from([("jobs", jobs)]))?;
    } else {
        print(&text.join("\n\n"))?;
    }
    Ok(Finish::Success)
}

/// Patterns that are valid, but look like a list without its brackets or like a Windows path.
fn doubtful_patterns(jobs: &[Job]) -> BTreeSet<&str> {
    let is_doubtful = |pattern: &&str| {
        let mut after_backslashes = pattern.split('\\').skip(1);
        pattern.contains(", ")
            || after_backslashes.any(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || c == '*'))
    };
    let patterns = jobs.iter().flat_map(|job| job.paths.patterns());
    // A bare name is there twice, as a file and as a folder.
    patterns.map(|pattern| pattern.trim_end_matches("/**")).filter(is_doubtful).collect()
}

#[derive(serde::Serialize)]
struct Listed<'a> {
    name: &'a str,
    matrix: &'a indexmap::IndexMap<String, String>,
}

fn listing(jobs: &[Job]) -> String {
    let width = jobs.iter().map(|job| job.name.as_str().chars().count()).max().unwrap_or_default();
    let lines = jobs.iter().map(|job| format!("\n  {:width$}  {}", job.name.as_str(), summary(job)));
    format!("{} {}{}", jobs.len(), if jobs.len() == 1 { "job" } else { "jobs" }, lines.collect::<String>())
}

/// What it runs, and whatever is unusual about it.
fn summary(job: &Job) -> String {
    let steps: Vec<_> = job.steps.iter().map(|step| step.name.as_str()).collect();
    let mut parts = vec![job.jenkins.as_ref().map_or_else(|| steps.join(", "), |jenkins| jenkins.job.clone())];
    if job.executor.as_str() != "local" {
        parts.push(format!("executor {}", job.executor));
    }
    parts.extend(job.device.as_ref().map(|device| format!("{} of pool {}", device.count, device.pool)));
    match job.needs.as_slice() {
        [] => {}
        [one] => parts.push(format!("needs {one}")),
        [first, rest @ ..] => parts.push(format!("needs {first} and {} more", rest.len())),
    }
    if job.on != [Occasion::PullRequest] {
        parts.push(format!("on {}", job.on.iter().map(|occasion| occasion.as_str()).collect::<Vec<_>>().join(", ")));
    }
    match job.labels.as_ref().map(LabelGlobs::patterns) {
        _ if !job.checkout => parts.push("no checkout, so it is shared".to_owned()),
        None => {}
        Some([]) => parts.push("sees no labels".to_owned()),
        Some(patterns) => parts.push(format!("sees labels {}", patterns.join(", "))),
    }
    if job.history {
        parts.push("reads history".to_owned());
    }
    if !job.required {
        parts.push("optional".to_owned());
    }
    parts.join("; ")
}
