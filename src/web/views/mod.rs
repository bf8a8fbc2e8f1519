//! What `/api` answers and the pages show. These shapes are promised to users: fields are added, never changed,
//! and no stored type is let through. Their words come from `view`.

mod attempt;
mod branches;
mod cases;
mod commits;
mod health;
mod machine_time;
mod machines;
mod merge_queue;
mod overview;
mod parts;
mod queue;
mod reported;
mod repos;
mod round;
mod round_list;
mod test_list;

pub use attempt::{AttemptBrief, AttemptJson};
pub use branches::{BranchJson, Branches, branch_label};
pub use commits::CommitJson;
pub use health::{DAYS, Health, JobHealth};
pub use machine_time::{MachineTime, SpentTime};
pub use machines::LiveJob;
pub use overview::{Overview, Polling, PullJson, verdict_name};
pub use reported::{MOST_HISTORY, ReportedRound};
pub use round::RoundJson;
pub use round_list::RoundList;
pub use test_list::TestList;
