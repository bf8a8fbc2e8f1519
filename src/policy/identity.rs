//! What a job's result stands for. Two runs with one identity are runs of the same thing, so a pass may be kept
//! and a control may be shared.
//!
//! Identities are stored. What they hold is written out here by hand and pinned by a test, and a key that is absent
//! does not count, so that a new key changes no old identity.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::tree_parts::reads;
use crate::config::{Job, LabelGlobs, Settings};
use crate::model::{
    Code, DependencyPin, Inputs, JobCard, JobName, Label, Reads, Recipe, RerunRule, Sha, Sources, TagSet, digest,
};

/// What the jobs of a round have before them.
#[derive(Clone, Copy)]
pub struct Exposure<'a> {
    pub commit: &'a Sha,
    pub tree: &'a Sha,
    /// They know the parts of `tree`.
    pub sources: &'a Sources,
    pub tags: Option<&'a TagSet>,
    pub dependencies: &'a [DependencyPin],
    pub labels: &'a [Label],
}

impl<'a> Exposure<'a> {
    pub fn of(code: &'a Code) -> Self {
        let sources @ Sources { commit, tree, tags, labels, .. } = &code.sources;
        Self { commit, tree, sources, tags: tags.of_commit.as_ref(), dependencies: &code.dependencies, labels }
    }

    /// That of a control: the round's base, with these dependency commits.
    pub fn of_base(code: &'a Code, dependencies: &'a [DependencyPin]) -> Self {
        let sources @ Sources { tags, labels, .. } = &code.sources;
        Self {
            commit: &code.base.commit,
            tree: &code.base.tree,
            sources,
            tags: tags.of_base.as_ref(),
            dependencies,
            labels,
        }
    }
}

/// The fields of a struct that have a value other than null, false or empty.
fn present(fields: &impl Serialize) -> BTreeMap<String, Value> {
    let Value::Object(fields) = json!(fields) else { return BTreeMap::new() };
    let has_value = |(_, value): &(String, Value)| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::Bool(true) | Value::Number(_) | Value::String(_) => true,
    };
    fields.into_iter().filter(has_value).collect()
}

/// The digest of the job's keys and its executor's setup, without the keys that only say when it runs or what follows.
pub fn recipe(job: &Job, settings: &Settings) -> Recipe {
    // Every field is named, so that a new key does not compile until someone has decided whether it counts.
    let Job {
        name,
        matrix,
        executor,
        setup,
        modules,
        env,
        steps,
        jenkins,
        timeout,
        results,
        fail_on,
        disabled_tests,
        logs,
        artifacts,
        cache,
        fingerprint,
        secrets,
        device,
        slurm,
        needs,
        paths_ignore,
        submodules,
        dependencies,
        labels,
        history,
        container,
        rerun,
        checkout,
        required: _,
        retry: _,
        schedule: _,
        on: _,
        paths: _,
        controls: _,
        queue_timeout: _,
    } = job;
    let executor_setup = settings.executors.get(executor).and_then(|executor| executor.host()?.setup.as_ref());
    let keys = json!({
        "name": name,
        "matrix": BTreeMap::from_iter(matrix),
        "executor": executor,
        "executor_setup": executor_setup,
        "setup": setup,
        "modules": modules,
        "env": env,
        "steps": Vec::from_iter(steps.iter().map(present)),
        "jenkins": present(jenkins),
        "timeout": timeout.as_secs_f64(),
        "results": Vec::from_iter(results.iter().map(present)),
        "fail_on": fail_on,
        "disabled_tests": disabled_tests,
        "logs": logs,
        "artifacts": artifacts,
        "cache": cache,
        "fingerprint": fingerprint,
        "secrets": secrets,
        "device": present(device),
        "slurm": present(slurm),
        "needs": needs,
        "paths_ignore": paths_ignore,
        "submodules": submodules,
        "dependencies": Vec::from_iter(dependencies.iter().map(present)),
        // An empty list is not an absent one: it means no labels, where that means all.
        "labels": labels.as_ref().map(|globs| [globs]),
        "history": history,
        // With what its image held when the round began.
        "container": present(container),
        "rerun": present(rerun),
        "no_checkout": !checkout,
    });
    Recipe(digest(&present(&keys)).into())
}

/// Those of `labels` that reach the job.
pub(super) fn labels_seen<'l>(card: &JobCard, labels: &'l [Label]) -> BTreeSet<&'l Label> {
    if labels.is_empty() {
        return BTreeSet::new();
    }
    let globs = card.labels.clone().and_then(|patterns| LabelGlobs::try_from(patterns).ok());
    labels.iter().filter(|label| globs.as_ref().is_none_or(|globs| globs.matches(label))).collect()
}

/// Works out the identities of a round's jobs under one exposure, each once.
pub struct Identities<'a> {
    cards: HashMap<&'a JobName, &'a JobCard>,
    exposure: Exposure<'a>,
    known: HashMap<&'a JobName, Inputs>,
}

impl<'a> Identities<'a> {
    pub fn new(cards: impl IntoIterator<Item = &'a JobCard>, exposure: Exposure<'a>) -> Self {
        Self { cards: cards.into_iter().map(|card| (&card.name, card)).collect(), exposure, known: HashMap::new() }
    }

    /// Job files have no circles of needs, so this ends.
    pub fn of(&mut self, card: &'a JobCard) -> Inputs {
        if let Some(known) = self.known.get(&card.name) {
            return known.clone();
        }
        let suppliers = Vec::from_iter(card.suppliers.iter().filter_map(|name| self.cards.get(name).copied()));
        let supplies = BTreeSet::from_iter(suppliers.into_iter().map(|supplier| self.of(supplier)));
        let Exposure { commit, tree, sources, tags, dependencies, labels } = self.exposure;
        let tree = match &card.reads {
            Reads::Everything => tree.as_str(),
            Reads::AllBut(ignored) => sources.part(tree, ignored).map_or(tree.as_str(), String::as_str),
            Reads::Nothing => "",
        };
        let used = dependencies.iter().filter(|dependency| card.dependencies.contains(&dependency.alias));
        let commits = BTreeMap::from_iter(used.map(|dependency| (&dependency.alias, &dependency.pin.sha)));
        let history = card.history.then(|| tags.map_or(json!(commit), |tags| json!([commit, tags])));
        let identity =
            Inputs::from(digest(&(&card.recipe, tree, history, commits, labels_seen(card, labels), supplies)));
        self.known.insert(&card.name, identity.clone());
        identity
    }
}

/// Sets each card's identity to what it is under `exposure`.
pub fn expose(cards: &mut [JobCard], exposure: Exposure) {
    let mut identities = Identities::new(&*cards, exposure);
    let all = Vec::from_iter(cards.iter().map(|card| identities.of(card)));
    for (card, inputs) in cards.iter_mut().zip(all) {
        card.inputs = inputs;
    }
}

/// The cards of a round's jobs, in their order.
pub fn cards(jobs: &[&Job], settings: &Settings, code: &Code) -> Vec<JobCard> {
    let with_artifacts = BTreeSet::from_iter(jobs.iter().filter(|job| !job.artifacts.is_empty()).map(|job| &job.name));
    let card = |job: &&Job| JobCard {
        name: job.name.clone(),
        matrix: job.matrix.clone(),
        definition: digest(job).into(),
        recipe: recipe(job, settings),
        inputs: "".into(),
        required: job.required,
        needs: job.needs.clone(),
        suppliers: job.needs.iter().filter(|need| with_artifacts.contains(need)).cloned().collect(),
        executor: job.executor.clone(),
        devices: job.device.as_ref().map(|device| (device.pool.clone(), device.count)),
        dependencies: job.dependencies.iter().map(|dependency| dependency.alias.clone()).collect(),
        labels: job.labels.as_ref().map(|globs| globs.patterns().to_vec()),
        history: job.history,
        reads: reads(job, &code.sources.parts),
        retry_after: job.retry.after,
        retry_times: job.retry.times,
        controls: job.controls,
        priority: 0,
        unpinned: job.jenkins.as_ref().is_some_and(|jenkins| !jenkins.pinned),
        rerun: job.rerun.as_ref().map(|rerun| RerunRule {
            times: rerun.times,
            excuse: rerun.excuse,
            timeout: job.timeout,
            steps: job.steps.len(),
            has_artifacts: !job.artifacts.is_empty(),
        }),
    };
    let mut cards = Vec::from_iter(jobs.iter().map(card));
    expose(&mut cards, Exposure::of(code));
    cards
}

/// The identities that these jobs had in releases that counted the whole tree, by their present ones.
pub(super) fn identities_by_whole_tree(cards: &[JobCard], code: &Code) -> HashMap<Inputs, Inputs> {
    if code.sources.parts.is_empty() {
        return HashMap::new();
    }
    let sources = &Sources { parts: Vec::new(), ..code.sources.clone() };
    let mut identities = Identities::new(cards, Exposure { sources, ..Exposure::of(code) });
    cards.iter().map(|card| (card.inputs.clone(), identities.of(card))).collect()
}
