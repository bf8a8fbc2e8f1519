//! What the tests of both kinds of file share.

use super::*;

mod containers;
mod jobs;
mod patterns;
mod settings;

fn jobs_at(text: &str, site: SiteSettings) -> Result<Vec<Job>, ConfigError> {
    parse_jobs("jobs.yaml", text.as_bytes(), &Inherited::default(), site)
}

/// Loads settings that have a job file, `jobs.yaml`, beside them.
fn settings(text: &str) -> (tempfile::TempDir, Result<Settings, ConfigError>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("jobs.yaml"), "jobs: [{ name: build, steps: make }]").unwrap();
    std::fs::write(folder.path().join("autotester.yaml"), text).unwrap();
    let settings = Settings::load(&folder.path().join("autotester.yaml"));
    (folder, settings)
}

/// Each case is a file with `#!` on its faulty line, followed by a part of the message.
#[track_caller]
fn assert_faults<T>(cases: &[impl AsRef<str>], load: impl Fn(&str) -> Result<T, ConfigError>) {
    let mut wrong = Vec::new();
    for text in cases.iter().map(AsRef::as_ref) {
        let (before, after) = text.split_once("#! ").unwrap();
        let line = before.split('\n').count();
        let part = after.lines().next().unwrap();
        match load(text) {
            Err(error) if error.line == Some(line) && error.cause.contains(part) => {}
            other => wrong.push(format!("{text}\n=> {:?}", other.err())),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
