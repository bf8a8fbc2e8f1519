//! What a job with `checkout: false` does without, so that nothing of a pull request reaches it.

use super::error::Fault;
use super::yaml::Node;
use super::{Job, LabelGlobs};

/// Takes from such a job what the defaults or its repository gave it. What its `own` entry asks for is a fault.
pub fn confine(job: &mut Job, own: &Node) -> Result<(), Fault> {
    if job.checkout {
        return Ok(());
    }
    let is_own = |key| own.get(key).is_some();
    let sees_labels = job.labels.as_ref().is_some_and(|globs| !globs.patterns().is_empty());
    let (key, why) = if job.jenkins.is_some() {
        ("jenkins", "a Jenkins job makes its own checkout")
    } else if job.history && is_own("history") {
        ("history", "it has no commits to read")
    } else if job.submodules && is_own("submodules") {
        ("submodules", "submodules are part of the checkout; make them `dependencies`")
    } else if sees_labels && is_own("labels") {
        ("labels", "it serves all pull requests, and sees the labels of none")
    } else if job.rerun.is_some() && is_own("rerun") {
        ("rerun", "it has no pull request's side to compare with the target's")
    } else {
        job.history = false;
        job.submodules = false;
        job.labels = Some(LabelGlobs::default());
        job.rerun = None;
        // Its steps may generate a list, but the repository's lists are not there.
        job.disabled_tests.retain(|_| is_own("disabled_tests"));
        return Ok(());
    };
    Err(own.at(key).fault(format_args!("the job `{}` has both `{key}` and `checkout: false`; {why}", job.name)))
}

/// A need's artifacts, and even its result, would bring a pull request's code to it.
pub fn check_need(job: &Job, need: &Job) -> Result<(), String> {
    if job.checkout || !need.checkout {
        return Ok(());
    }
    Err(format!("`{}` has `checkout: false`, so it cannot need `{}`, which has a checkout", job.name, need.name))
}
