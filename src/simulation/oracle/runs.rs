//! What really ran: each round's checkout, and what each attempt had before it.

use std::fmt;

use crate::model::{AttemptId, AttemptState, DeviceId, Label, Purpose, RoundId, Timestamp};
use crate::simulation::code::{Commit, Tree};
use crate::simulation::harness::Happened;
use crate::simulation::history::{Tag, Target};

/// The two labels that jobs may see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SeenLabels {
    is_fast: bool,
    is_bug: bool,
}

impl SeenLabels {
    /// With a `labels` key, the jobs see only one of the two.
    pub fn new(has: impl Fn(Tag) -> bool, has_labels_key: bool) -> Self {
        Self { is_fast: has(Tag::Fast), is_bug: has(Tag::Bug) && !has_labels_key }
    }

    pub fn among(labels: &[Label], has_labels_key: bool) -> Self {
        Self::new(|tag| labels.contains(&tag.label()), has_labels_key)
    }
}

/// All that can change a result in this world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conditions {
    pub tree: Tree,
    pub labels: SeenLabels,
    pub library: Option<Commit>,
    /// `build` has its other definition.
    pub is_rebuilt: bool,
}

impl Conditions {
    /// The part that reaches a job, by itself or through the artifacts that it is given.
    pub fn for_job(self, job: &str) -> Self {
        match job {
            "build" | "board" => self,
            "app" => Self { tree: self.tree.without_docs(), is_rebuilt: false, ..self },
            "kit" => Self { tree: Tree::NONE, labels: SeenLabels::default(), is_rebuilt: false, ..self },
            "vault" | "wrap" => Self { library: None, ..self.for_job("kit") },
            "nightly" | "burn" => Self { is_rebuilt: false, ..self },
            _ => Self { library: None, is_rebuilt: false, ..self },
        }
    }
}

#[derive(Clone, Debug)]
pub struct TrueRound {
    pub id: RoundId,
    pub purpose: Purpose,
    pub pull: Option<usize>,
    pub head: Commit,
    pub target: Target,
    pub tip: Commit,
    /// The head of the dependency's pull request, if it was tested along.
    pub upstream: Option<Commit>,
    /// Absent if nothing could run.
    pub checkout: Option<Checkout>,
    pub jobs: Vec<String>,
    pub started_at: Timestamp,
    /// It runs only some cases.
    pub is_partial: bool,
    pub is_automatic: bool,
    pub is_trusted: bool,
    /// Its jobs are not those of the target's file.
    pub is_tried: bool,
    /// The bot has read that it must stop.
    pub is_outdated: bool,
    pub is_cancelled: bool,
    pub is_over: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Checkout {
    pub commit: Commit,
    pub conditions: Conditions,
    /// The same without the change.
    pub base: Conditions,
}

/// An attempt that a machine has been given.
#[derive(Clone, Debug)]
pub struct TrueRun {
    pub id: AttemptId,
    pub round: RoundId,
    pub job: String,
    pub commit: Commit,
    pub conditions: Conditions,
    pub devices: Vec<DeviceId>,
    pub state: AttemptState,
    pub causes: Vec<String>,
    /// The run that built its workspace.
    pub workspace: AttemptId,
    /// It is no result of its job.
    pub is_sample: bool,
    pub happened: Happened,
    pub ended_at: Option<Timestamp>,
}

impl TrueRun {
    pub fn is_network_failure(&self) -> bool {
        !self.is_sample && self.causes == ["no route"]
    }
}

impl fmt::Display for TrueRound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, purpose, pull, head, target, tip, jobs, started_at, .. } = self;
        let library = self.checkout.and_then(|checkout| checkout.conditions.library);
        let state = match (self.is_cancelled, self.is_over) {
            (true, _) => "cancelled",
            (false, true) => "over",
            (false, false) => "open",
        };
        write!(f, "round {id}, {state}: {purpose:?} {pull:?} of {head:?} on {target:?} {tip:?} with {library:?}")?;
        write!(f, ", {} at {started_at}", jobs.join(" "))
    }
}

impl fmt::Display for TrueRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, job, workspace, state, causes, happened, .. } = self;
        write!(f, "{id} {job} in {workspace}: {state:?} {causes:?}, passed {:?}", happened.passed)
    }
}
