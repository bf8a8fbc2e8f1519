//! The rules of GitHub's merge queue: what a group holds, when it runs, what it shows, and who is put into the queue.

mod decision;
mod enqueuing;
mod jobs;
mod lineup;
mod reporting;

pub use decision::{GroupDecision, GroupMember, GroupSituation, GroupStart, decide_group};
pub use enqueuing::note_enqueue_answer;
pub use jobs::fit_to_group;
pub use lineup::claims;
pub use reporting::{group_round_to_explain, is_group_of, red_group, shown_on_commit};
