//! The least that the App must be allowed for each feature. `app create` asks for it, and `doctor` checks it.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Testing and commenting, which is all that an advisory repository gets.
    Comments,
    Statuses,
    Webhook,
    Automerge,
    MergeGroupWebhook,
    Teams,
    Schedules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Read,
    Write,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub level: Level,
    pub purpose: &'static str,
}

impl Need {
    /// `granted` is a level in GitHub's words.
    pub fn is_met_by(self, granted: &str) -> bool {
        granted == self.level.as_str() || matches!(granted, "write" | "admin")
    }
}

/// Of two rows for one permission, the later asks for more.
const NEEDS: [(Feature, &str, Level, &str); 10] = [
    (Feature::Comments, "metadata", Level::Read, "looking up who is trusted"),
    (Feature::Comments, "contents", Level::Read, "fetching the code"),
    (Feature::Comments, "pull_requests", Level::Write, "comments and labels"),
    (Feature::Statuses, "statuses", Level::Write, "the three statuses"),
    (Feature::Statuses, "checks", Level::Write, "the check run"),
    (Feature::Webhook, "issues", Level::Read, "webhooks about comments"),
    (Feature::Automerge, "contents", Level::Write, "automerge"),
    (Feature::MergeGroupWebhook, "merge_queues", Level::Read, "webhooks about merge groups"),
    (Feature::Teams, "members", Level::Read, "trusted.teams"),
    (Feature::Schedules, "issues", Level::Write, "the tracking issue of scheduled jobs"),
];

/// By GitHub's name for each permission.
pub fn needed(is_used: impl Fn(Feature) -> bool) -> BTreeMap<&'static str, Need> {
    let rows = NEEDS.into_iter().filter(|(feature, ..)| is_used(*feature));
    let mut needs = BTreeMap::new();
    needs.extend(rows.map(|(_, name, level, purpose)| (name, Need { level, purpose })));
    needs
}
