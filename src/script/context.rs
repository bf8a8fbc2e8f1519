//! What an attempt tests, and the variables that tell its steps so.

use std::collections::BTreeMap;

use crate::config::Job;
use crate::model::{Alias, AttemptTag, DependencyPin, Label, Pin, Purpose, Sources, without_credentials};

/// What an attempt tests, and why.
pub struct Context<'a> {
    pub job: &'a Job,
    pub sources: &'a Sources,
    pub dependencies: &'a [DependencyPin],
    pub purpose: Purpose,
    pub tag: &'a AttemptTag,
    /// The cases that `/autotest run` named.
    pub cases: &'a [String],
}

/// The documented variables, but for those that depend on where the job runs: the script sets these.
pub fn variables(context: &Context) -> BTreeMap<String, String> {
    let sources = context.sources;
    let labels: Vec<_> = sources.labels.iter().filter(|label| context.job.sees(label)).map(Label::as_str).collect();
    let own = [
        ("PULLREQUESTNUM", sources.pull().map(|number| number.to_string()).unwrap_or_default()),
        ("PR_LABELS", labels.join(";")),
        ("TEST_REPO_ALIAS", sources.alias.to_string()),
        ("AUTOTESTER_ATTEMPT", context.tag.to_string()),
        ("AUTOTESTER_JOB", context.job.name.to_string()),
        ("AUTOTESTER_PURPOSE", context.purpose.as_str().to_owned()),
        ("AUTOTESTER_CASES", context.cases.join(" ")),
    ];
    let dependencies = context.dependencies.iter().flat_map(|each| pin_variables(&each.alias, "SOURCE", &each.pin));
    dependencies
        .chain(pin_variables(&sources.alias, "SOURCE", sources.source()))
        .chain(pin_variables(&sources.alias, "TARGET", &sources.base))
        .chain(own.map(|(name, value)| (name.to_owned(), value)))
        .collect()
}

fn pin_variables(alias: &Alias, side: &str, pin: &Pin) -> [(String, String); 3] {
    let url = without_credentials(&pin.url);
    [("REPO", url.as_str()), ("BRANCH", pin.branch.as_str()), ("SHA", pin.sha.as_str())]
        .map(|(part, value)| (format!("{alias}_{side}_{part}"), value.to_owned()))
}
