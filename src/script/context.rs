//! What an attempt tests, and the variables that tell its steps so.

use std::collections::BTreeMap;

use crate::config::Job;
use crate::model::{Alias, AttemptTag, DependencyPin, Label, Pin, PullNumber, Purpose, Sources, without_credentials};

/// What an attempt tests, and why.
pub struct Context<'a> {
    pub job: &'a Job,
    pub sources: &'a Sources,
    pub dependencies: &'a [DependencyPin],
    pub purpose: Purpose,
    pub tag: &'a AttemptTag,
    /// The cases that `/autotest run` named.
    pub cases: &'a [String],
    /// Those of a batch or a merge group.
    pub members: &'a [PullNumber],
}

const PIN_PARTS: [&str; 3] = ["REPO", "BRANCH", "SHA"];

/// How a variable gets its value.
type Value = fn(&Context) -> String;

const OWN_VARIABLES: [(&str, Value); 8] = [
    ("PULLREQUESTNUM", |context| {
        let pull = context.sources.pull().filter(|_| context.members.is_empty());
        pull.map(|number| number.to_string()).unwrap_or_default()
    }),
    ("AUTOTESTER_PULLS", |context| Vec::from_iter(context.members.iter().map(PullNumber::to_string)).join(" ")),
    ("PR_LABELS", labels),
    ("TEST_REPO_ALIAS", |context| context.sources.alias.to_string()),
    ("AUTOTESTER_ATTEMPT", |context| context.tag.to_string()),
    ("AUTOTESTER_JOB", |context| context.job.name.to_string()),
    ("AUTOTESTER_PURPOSE", |context| context.purpose.as_str().to_owned()),
    ("AUTOTESTER_CASES", |context| context.cases.join(" ")),
];

/// They are empty for a job without a checkout.
const OF_PULL_REQUESTS: [&str; 4] = ["PULLREQUESTNUM", "AUTOTESTER_PULLS", "PR_LABELS", "AUTOTESTER_CASES"];

/// The documented variables, but for those that depend on where the job runs: the script sets these.
pub fn variables(context: &Context) -> BTreeMap<String, String> {
    let Context { job, sources, .. } = context;
    let dependencies = context.dependencies.iter().flat_map(|each| pin_variables(&each.alias, "SOURCE", &each.pin));
    let sides = [("SOURCE", sources.source()), ("TARGET", &sources.base)].into_iter().filter(|_| job.checkout);
    let own = OWN_VARIABLES.map(|(name, value)| {
        let is_withheld = !job.checkout && OF_PULL_REQUESTS.contains(&name);
        (name.to_owned(), if is_withheld { String::new() } else { value(context) })
    });
    dependencies.chain(sides.flat_map(|(side, pin)| pin_variables(&sources.alias, side, pin))).chain(own).collect()
}

/// Whether it is one of [`variables`]. A rerun keeps those that its workspace was built with.
pub fn describes_the_round(name: &str) -> bool {
    let is_of_a_pin = PIN_PARTS.iter().any(|part| name.ends_with(&format!("_{part}")));
    is_of_a_pin || OWN_VARIABLES.iter().any(|(own, _)| *own == name)
}

fn labels(context: &Context) -> String {
    let seen = context.sources.labels.iter().filter(|label| context.job.sees(label));
    Vec::from_iter(seen.map(Label::as_str)).join(";")
}

fn pin_variables(alias: &Alias, side: &str, pin: &Pin) -> impl Iterator<Item = (String, String)> {
    let names = PIN_PARTS.map(|part| format!("{alias}_{side}_{part}"));
    names.into_iter().zip([without_credentials(&pin.url), pin.branch.to_string(), pin.sha.to_string()])
}
