//! `autotester init`: settings and a job file for the project at hand.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::remote::Remote;
use super::{Finish, print};

mod cmake;
mod project;

use project::Project;

const SETTINGS: &str = "autotester.yaml";
const JOBS: &str = ".autotester/jobs.yaml";
const IGNORE: &str = ".autotester/.gitignore";

#[derive(clap::Args)]
pub struct Args {
    /// The root of a CMake, Cargo or Make project
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<Finish> {
    let dir = &args.dir;
    let project = Project::detect(dir)?;
    let remote = Remote::of(dir);
    if [SETTINGS, JOBS].iter().all(|name| dir.join(name).exists()) {
        bail!("{} and {JOBS} exist already, and init overwrites nothing", dir.join(SETTINGS).display());
    }
    let mut said = vec![format!("Found a {} project.", project.name())];
    if let Project::CMake(cmake) = &project
        && !cmake.test_options.is_empty()
    {
        said.push(format!("Its tests are built with {}.", cmake.test_options.join(" and ")));
    }
    std::fs::create_dir_all(dir.join(".autotester")).with_context(|| format!("cannot write in {}", dir.display()))?;
    for (name, text) in [(SETTINGS, project.settings(remote.as_ref())), (JOBS, project.jobs(dir))] {
        said.push(if create(&dir.join(name), &text)? { format!("Wrote {name}.") } else { format!("Kept {name}.") });
    }
    create(&dir.join(IGNORE), "# The bot's state and keys stay out of git.\n*\n!.gitignore\n!jobs.yaml\n")?;

    let mut steps = Vec::new();
    if dir != Path::new(".") {
        steps.push(format!("cd {}", shlex::try_quote(&dir.to_string_lossy())?));
    }
    steps.push(format!("Try the jobs on your work tree:  autotester run --jobs {JOBS} --config {SETTINGS}"));
    if remote.is_none() {
        steps.push(format!("No git remote names a repository, so put its name into {SETTINGS}."));
    }
    steps.push(format!("Export GITHUB_TOKEN, or register an App and name it in {SETTINGS}:  autotester app create"));
    steps.push(format!("Check the set-up:  autotester doctor --config {SETTINGS}"));
    steps.push(format!("Start the bot:  autotester serve --config {SETTINGS}"));
    said.push("\nNext:".to_owned());
    said.extend(steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}")));
    print(&said.join("\n"))?;
    Ok(Finish::Success)
}

/// False if the file exists.
fn create(path: &Path, text: &str) -> anyhow::Result<bool> {
    match std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot write {}", path.display())),
    }
}
