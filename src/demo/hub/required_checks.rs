//! Required status checks, and GitHub's words when they keep a pull request from merging.

use std::collections::BTreeMap;

/// Where a repository's owner has set a rule. GitHub words its refusals differently for the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RuleKind {
    #[default]
    BranchProtection,
    Ruleset,
}

/// How far a commit status or a check run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckProgress {
    /// Nothing has been reported under its name.
    Expected,
    Queued,
    InProgress,
    /// What a commit status says until it has ended.
    Pending,
    Failing,
    Passed,
}

impl CheckProgress {
    /// From a commit status's state, or a check run's status or conclusion.
    pub(super) fn of(state: &str) -> Self {
        match state {
            "" | "queued" => Self::Queued,
            "in_progress" => Self::InProgress,
            "pending" => Self::Pending,
            "success" | "neutral" | "skipped" => Self::Passed,
            _ => Self::Failing,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Expected => "expected",
            Self::Queued => "queued",
            Self::InProgress => "in progress",
            Self::Pending => "pending",
            Self::Failing => "failing",
            Self::Passed => "successful",
        }
    }
}

#[derive(Default)]
pub struct RequiredChecks {
    pub names: Vec<String>,
    pub kind: RuleKind,
    /// A pull request must hold its target's tip.
    pub is_strict: bool,
    /// What other services have reported, by commit and name.
    pub reported_by_others: BTreeMap<(String, String), CheckProgress>,
}

impl RequiredChecks {
    /// The message of the 405, unless every required check has passed.
    pub fn refusal(&self, progress_of: impl Fn(&str) -> CheckProgress) -> Option<String> {
        let mut unmet = BTreeMap::<CheckProgress, Vec<&str>>::new();
        for name in &self.names {
            unmet.entry(progress_of(name)).or_default().push(name);
        }
        unmet.remove(&CheckProgress::Passed);
        let (first, names) = unmet.first_key_value()?;
        let count: usize = unmet.values().map(Vec::len).sum();
        let share = format!("{count} of {} required status checks", self.names.len());
        let reason = if count == 1 {
            format!("Required status check \"{}\" is {}.", names[0], first.words())
        } else if unmet.len() == 1 {
            format!("{share} are {}.", first.words())
        } else {
            // GitHub leaves check runs that are under way out of this tally.
            let is_tallied = |progress| !matches!(progress, CheckProgress::Queued | CheckProgress::InProgress);
            let tallied = unmet.iter().filter(|(progress, _)| is_tallied(**progress));
            let tally =
                Vec::from_iter(tallied.map(|(progress, names)| format!("{} {}", names.len(), progress.words())));
            format!("{share} have not succeeded: {}.", tally.join(" and "))
        };
        Some(match self.kind {
            RuleKind::BranchProtection => reason,
            RuleKind::Ruleset => format!("Repository rule violations found\n\n{reason}\n\n"),
        })
    }
}
