//! What is fixed when a round starts: its subject, why it runs, what lets it, and its code.

use serde::{Deserialize, Serialize};

use super::{
    Branch, DependencyPin, DisabledTest, Grant, JobName, Login, Pin, PullNumber, Purpose, RepoId, Request, RequestKind,
    Rerun, RoundId, Sha, Sources,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Pull(PullNumber),
    Merged(PullNumber),
    Schedule(Branch),
    Control,
    /// Pull requests that automerge tests together, in their order.
    Batch(Vec<PullNumber>),
    /// The members of a group of GitHub's merge queue, in their order. The plan's head is the group's commit.
    Group(Vec<PullNumber>),
    Local,
}

impl Subject {
    /// Whether the code is the target's own, so that the results are history for every pull request.
    pub fn is_target(&self) -> bool {
        matches!(self, Self::Merged(_) | Self::Schedule(_) | Self::Control)
    }

    /// Of a batch or a group, and none for any other.
    pub fn members(&self) -> &[PullNumber] {
        match self {
            Self::Batch(members) | Self::Group(members) => members,
            _ => &[],
        }
    }

    /// The pull request whose unmerged code it tests. Of several, the last.
    pub fn unmerged_pull(&self) -> Option<PullNumber> {
        self.pull().filter(|_| !self.is_target()).or(self.members().last().copied())
    }

    pub fn pull(&self) -> Option<PullNumber> {
        match self {
            Self::Pull(number) | Self::Merged(number) => Some(*number),
            _ => None,
        }
    }
}

/// "#3, #5".
pub fn numbers(pulls: &[PullNumber]) -> String {
    Vec::from_iter(pulls.iter().map(|number| format!("#{number}"))).join(", ")
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pull(number) => write!(f, "pull request {number}"),
            Self::Merged(number) => write!(f, "the merge of pull request {number}"),
            Self::Schedule(branch) => write!(f, "the schedule of {branch}"),
            Self::Control => f.write_str("a control"),
            Self::Batch(members) => write!(f, "the batch of {}", numbers(members)),
            Self::Group(members) => write!(f, "the merge group of {}", numbers(members)),
            Self::Local => f.write_str("a local run"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The first round of this head, target and `Depends-On`; for other subjects, their only one.
    First,
    /// After a hold or a close cancelled the last round.
    Resumed,
    Retry,
    /// The last round could not run, and the target has moved since.
    TargetMoved,
    TargetMended,
    MergeQueue,
    /// It was the bad entry of a batch, and keeps what that run showed.
    Batch(BatchRun),
    /// A `run` command has made a job pass that had blocked others.
    Unblocked,
    /// A control in the search for a culprit.
    Search,
    /// It only runs these cases again, on the parent of the commit that a search has found.
    Confirmation(Box<Rerun>),
    Requested(Request),
}

/// The run of a batch's prefix that ends with one pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchRun {
    pub round: RoundId,
    pub ahead: Vec<PullNumber>,
}

impl Trigger {
    pub fn is_automatic(&self) -> bool {
        self.request().is_none()
    }

    pub fn request(&self) -> Option<&Request> {
        let Self::Requested(request) = self else { return None };
        Some(request)
    }
}

/// What lets a round's code run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Admission {
    /// All of it comes from trusted people.
    Trusted,
    /// A person had to inspect some of it, so it gets no secrets and changes no cache.
    Inspected(Vec<Grant>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Absent for `autotester run`.
    pub repo: Option<RepoId>,
    pub subject: Subject,
    pub trigger: Trigger,
    pub admission: Admission,
    pub head: Sha,
    pub target: Branch,
    /// The heads of the open pull requests that `Depends-On` names.
    pub upstream: Vec<Sha>,
    /// The target's tip when the round started.
    pub tip: Sha,
    pub basis: Basis,
    /// How many lines of a failed log to keep for the comment.
    pub log_tail: usize,
    /// Absent for a round that is not a pull request's, and where it is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_file: Option<JobFileUse>,
    /// After a required job has failed, those that have not started wait for the blame.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fail_fast: bool,
}

/// Which definitions a pull request's round went by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFileUse {
    /// Of the target's jobs, also where the pull request's own were tried.
    pub stamp: JobsStamp,
    /// What the pull request changes in the job file. Absent if it leaves the file alone.
    pub changes: Option<JobChanges>,
    /// Who had the round run with the changed file. Without one, the changes were only parsed.
    pub tried_by: Option<Login>,
}

/// Tells cheaply whether job definitions may have changed. Whether that touches a pass is for its identity to say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobsStamp {
    /// A digest of what the operator's settings say of jobs.
    pub settings: String,
    /// A digest of the repository's own job file. Absent where the operator has the file.
    pub file: Option<String>,
}

/// The jobs of a changed job file beside the target's. All are empty if only comments or layout differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobChanges {
    pub added: Vec<JobName>,
    pub removed: Vec<JobName>,
    pub changed: Vec<JobName>,
}

impl Plan {
    /// For code that needs no inspection: the target's own, or a local work tree.
    pub fn of_trusted(
        repo: Option<RepoId>,
        subject: Subject,
        branch: &Branch,
        commit: &Sha,
        basis: Basis,
        log_tail: usize,
    ) -> Self {
        let head = commit.clone();
        let tip = commit.clone();
        let target = branch.clone();
        Self {
            repo,
            subject,
            trigger: Trigger::First,
            admission: Admission::Trusted,
            head,
            target,
            upstream: Vec::new(),
            tip,
            basis,
            log_tail,
            job_file: None,
            fail_fast: false,
        }
    }

    pub fn code(&self) -> Option<&Code> {
        match &self.basis {
            Basis::Ready(code) => Some(code),
            _ => None,
        }
    }

    /// Such a round may be on any old commit.
    pub fn is_search(&self) -> bool {
        matches!(self.trigger, Trigger::Search | Trigger::Confirmation(_))
    }

    /// Whether its jobs are those of the pull request's own job file.
    pub fn is_tried(&self) -> bool {
        self.job_file.as_ref().is_some_and(|used| used.tried_by.is_some())
    }

    /// Whether its jobs without a checkout serve other rounds, and are served by them. Under `Depends-On` or
    /// `try-jobs` a pull request has a say in what they run.
    pub fn is_sharing(&self) -> bool {
        self.repo.is_some() && self.upstream.is_empty() && !self.is_tried()
    }

    /// Whether the pull request changes the job file, and the round went by the target's all the same.
    pub fn has_untried_changes(&self) -> bool {
        self.job_file.as_ref().is_some_and(|used| used.changes.is_some() && used.tried_by.is_none())
    }

    /// The cases of a `run` command, which are none for whole jobs. Absent for any other round.
    pub fn commanded_cases(&self) -> Option<&[String]> {
        match &self.trigger {
            Trigger::Requested(Request { kind: RequestKind::Run { cases, .. }, .. }) => Some(cases),
            _ => None,
        }
    }

    pub fn purpose(&self) -> Purpose {
        match self.subject {
            Subject::Pull(_) if self.commanded_cases().is_some() => Purpose::Command,
            Subject::Pull(_) | Subject::Batch(_) | Subject::Group(_) => Purpose::PullRequest,
            Subject::Merged(_) => Purpose::Merged,
            Subject::Schedule(_) => Purpose::Schedule,
            Subject::Control => Purpose::Control,
            Subject::Local => Purpose::Local,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Ready(Box<Code>),
    /// With the files in conflict.
    Conflict(Vec<String>),
    /// What is wrong with the target's job file.
    BadJobFile(String),
    /// What is wrong with the job file as the pull request leaves it, with file and line.
    BadJobChange(String),
    /// Why the tree cannot be checked out, which is for its author to mend.
    Unusable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    pub sources: Sources,
    /// Of all the round's jobs together.
    pub dependencies: Vec<DependencyPin>,
    /// What a control tests: this code without the change.
    pub base: Base,
    /// What the change adds to disabled-test lists.
    pub newly_disabled: Vec<DisabledTest>,
}

impl Code {
    /// Each repository that is tested, with its role: `source`, `target` or a dependency's alias.
    pub fn pins(&self) -> impl Iterator<Item = (&str, &Pin)> {
        let Sources { base, changes, .. } = &self.sources;
        let heads = changes.iter().map(|change| &change.head).filter(move |head| *head != base);
        let own = heads.map(|head| ("source", head)).chain([("target", base)]);
        own.chain(self.dependencies.iter().map(|dependency| (dependency.alias.as_str(), &dependency.pin)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub commit: Sha,
    pub tree: Sha,
    pub dependencies: Vec<DependencyPin>,
}
