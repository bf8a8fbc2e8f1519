//! Decides what a Jenkins job is sent, and what its build's end means. No I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use super::api::{Build, Definition, Parameters};
use super::record::Stop;
use crate::config::JenkinsJob;
use crate::executor::Exit;

/// The variables whose values the build must get unchanged, or else its verdict is on other code.
pub fn essential(job: &JenkinsJob, variables: &Parameters) -> Vec<String> {
    let alias = variables.get("TEST_REPO_ALIAS").map_or("", String::as_str);
    [format!("{alias}_SOURCE_SHA")].into_iter().chain(job.pinned.then(|| format!("{alias}_TARGET_SHA"))).collect()
}

/// The parameters that the job declares, or why it must not run. Jenkins drops the others without a word.
pub fn parameters(job: &JenkinsJob, variables: &Parameters, definition: &Definition) -> Result<Parameters, String> {
    if definition.buildable == Some(false) {
        return Err("is disabled".to_owned());
    }
    let essential = essential(job, variables);
    if let Some(name) = essential.iter().find(|name| job.parameters.contains_key(*name)) {
        return Err(format!("is given {name} in `parameters`, which would replace the commit under test"));
    }
    if let Some(name) = essential.iter().chain(job.parameters.keys()).find(|name| definition.declared(name).is_none()) {
        return Err(format!("would silently drop {name}: add a string parameter of that name to it"));
    }
    let mut sent = Parameters::new();
    for (name, value) in variables.iter().chain(&job.parameters).collect::<BTreeMap<_, _>>() {
        let Some(declared) = definition.declared(name) else { continue };
        if let Some(choices) = declared.choices.as_ref().filter(|choices| !choices.contains(value)) {
            return Err(format!("does not take {value:?} for {name}, only {}", choices.join(", ")));
        }
        sent.insert(name.clone(), value.clone());
    }
    Ok(sent)
}

/// `has_timed_out` says that a limit of the Jenkins job's own aborted the build.
pub fn exit(build: &Build, stop: Option<Stop>, has_timed_out: bool, timeout: Duration, max_log: u64) -> Exit {
    let failure = |detail| Exit::Failure { code: None, detail: Some(detail) };
    match (stop, build.result.as_deref()) {
        (Some(Stop::Flooded), _) => {
            failure(format!("printed more than the {} KiB that `max_log` allows", max_log / 1024))
        }
        (Some(Stop::TimedOut), _) => Exit::TimedOut,
        // Nobody was watching when its time ran out.
        _ if Duration::from_millis(build.duration) > timeout => Exit::TimedOut,
        (_, Some("SUCCESS")) => Exit::Success,
        (_, Some(result @ ("FAILURE" | "UNSTABLE"))) => failure(format!("the Jenkins build ended as {result}")),
        (None, _) if has_timed_out => failure("the Jenkins build ran past its own timeout".to_owned()),
        (_, result) => Exit::Lost(format!("the Jenkins build ended as {}", result.unwrap_or("nothing"))),
    }
}
