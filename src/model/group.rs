//! The groups of GitHub's merge queue: commits that GitHub makes of a target and the entries of its queue.

use serde::{Deserialize, Serialize};

use super::{Branch, Gates, JobName, MergeBid, PullNumber, RoundId, Sha, StatusState, Tally, Verdict};

/// Starts the name of each group's temporary branch.
pub const QUEUE_BRANCH_PREFIX: &str = "gh-readonly-queue/";

/// The temporary branch of one group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueBranch {
    pub name: Branch,
    pub target: Branch,
    pub commit: Sha,
}

impl QueueBranch {
    /// Absent unless the name is a group's.
    pub fn new(name: &str, commit: Sha) -> Option<Self> {
        let (target, _) = name.strip_prefix(QUEUE_BRANCH_PREFIX)?.rsplit_once('/')?;
        Some(Self { name: name.into(), target: target.into(), commit })
    }

    /// The pull request that the name points to. GitHub does not promise this form, so it is only a hint.
    pub fn named_pull(&self) -> Option<PullNumber> {
        let (_, last) = self.name.as_str().rsplit_once('/')?;
        last.strip_prefix("pr-")?.split('-').next()?.parse().ok().map(PullNumber)
    }
}

/// A commit on the first-parent line from a target to a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueCommit {
    pub commit: Sha,
    pub parent: Sha,
    /// Its other parents. A squash or a rebase has none.
    pub merged: Vec<Sha>,
}

/// What the bot remembers of a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeGroup {
    pub branch: QueueBranch,
    /// Absent until the commit is shown to hold these heads and nothing else.
    pub lineup: Option<Lineup>,
    pub standing: GroupStanding,
    /// GitHub has merged or dropped it.
    pub is_gone: bool,
}

impl MergeGroup {
    pub fn new(branch: QueueBranch) -> Self {
        Self { branch, lineup: None, standing: GroupStanding::default(), is_gone: false }
    }

    /// In the order of the queue. It is empty while they are not known.
    pub fn entries(&self) -> &[GroupEntry] {
        self.lineup.as_ref().map_or(&[], |lineup| &lineup.entries)
    }

    pub fn members(&self) -> Vec<PullNumber> {
        self.entries().iter().map(|entry| entry.number).collect()
    }

    /// The pull request that it was made for. The others are ahead of that one.
    pub fn pull(&self) -> Option<PullNumber> {
        self.entries().last().map(|entry| entry.number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineup {
    /// The commit of the target that it builds on.
    pub base: Sha,
    pub entries: Vec<GroupEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupEntry {
    pub number: PullNumber,
    pub head: Sha,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupStanding {
    pub verdict: GroupVerdict,
    /// The first member whose head is not admitted, and the first that is not approved.
    pub uninspected: Option<PullNumber>,
    pub unapproved: Option<PullNumber>,
    /// The round that the verdict is of.
    pub round: Option<RoundId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupVerdict {
    /// Its commit is not known to be the target and the present heads of open pull requests, and nothing else.
    #[default]
    Unidentified,
    /// This member is uninspected or held.
    Awaits(PullNumber),
    Testing,
    /// A required job, with the reason.
    CannotRun(JobName, String),
    /// What its rounds have come to.
    Tested(Verdict, Tally),
}

impl GroupVerdict {
    pub fn state(&self) -> StatusState {
        match self {
            Self::Unidentified | Self::Awaits(_) | Self::Testing => StatusState::Pending,
            Self::CannotRun(..) => StatusState::Failure,
            Self::Tested(verdict, _) => verdict.state(),
        }
    }

    pub fn is_red(&self) -> bool {
        self.state() > StatusState::Pending
    }

    pub fn description(&self) -> String {
        match self {
            Self::Unidentified => "Waiting: this commit is not just the target and open pull requests".into(),
            Self::Awaits(number) => format!("Waiting: #{number} may not be tested yet"),
            Self::Testing => "Testing".into(),
            Self::CannotRun(job, reason) => format!("The required job {job} cannot run: {reason}"),
            Self::Tested(verdict, tally) => verdict.line(*tally),
        }
    }
}

impl GroupStanding {
    /// The state and description of each status.
    pub fn statuses(&self) -> Gates<(StatusState, String)> {
        let tests = (self.verdict.state(), self.verdict.description());
        let gate = |lacking: Option<PullNumber>, word: &str| match lacking {
            _ if self.verdict == GroupVerdict::Unidentified => tests.clone(),
            Some(number) => (StatusState::Pending, format!("Waiting: #{number} is not {word}")),
            None => (StatusState::Success, format!("Every pull request of the group is {word}")),
        };
        Gates { inspection: gate(self.uninspected, "cleared to run"), review: gate(self.unapproved, "approved"), tests }
    }
}

/// Where a pull request stands in GitHub's merge queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueuePlace {
    /// The bot is about to ask GitHub to take it.
    Entering,
    /// GitHub does not take it for a reason that passes by itself; with that reason.
    Delayed(String),
    /// GitHub has taken the request, and shows no group of it yet.
    Entered,
    Grouped {
        ahead: Vec<PullNumber>,
        verdict: GroupVerdict,
    },
    /// Its group has vanished, with this last verdict, and it was not merged.
    Dropped(GroupVerdict),
}

impl QueuePlace {
    /// Whether it takes a person to get it any further.
    pub fn is_out(&self) -> bool {
        match self {
            Self::Entering | Self::Delayed(_) | Self::Entered => false,
            Self::Grouped { verdict, .. } => verdict.is_red(),
            Self::Dropped(_) => true,
        }
    }
}

/// A request that GitHub put a pull request into its queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub bid: MergeBid,
    /// The commit of the head's last group before it.
    pub earlier_group: Option<Sha>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnqueueAnswer {
    Taken,
    /// With GitHub's reason.
    Refused(String),
    /// Nothing was sent, since GitHub does not show the three statuses green.
    StatusesNotShown,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_names_its_target_and_may_name_its_pull_request() {
        let parts = |name: &str| {
            let branch = QueueBranch::new(name, "a".repeat(40).parse().unwrap())?;
            Some((branch.target.to_string(), branch.named_pull().map(|number| number.0)))
        };
        assert_eq!(parts("gh-readonly-queue/release/4.1/pr-12-abc"), Some(("release/4.1".into(), Some(12))));
        assert_eq!(parts("gh-readonly-queue/pr-1-x/entry"), Some(("pr-1-x".into(), None)));
        assert_eq!([parts("gh-readonly-queue/main"), parts("main/pr-12-abc")], [None, None]);
    }
}
