//! Machine time in words.

use crate::model::TimeUse;

pub fn time_use_title(purpose: TimeUse) -> &'static str {
    match purpose {
        TimeUse::PullRequest => "Pull requests",
        TimeUse::Batch => "Batches",
        TimeUse::MergeGroup => "Merge groups",
        TimeUse::Control => "Controls",
        TimeUse::Bisection => "Bisections",
        TimeUse::Rerun => "Reruns of cases",
        TimeUse::Merged => "After merges",
        TimeUse::Schedule => "Schedules",
    }
}
