//! What `/api` answers and the pages show. These shapes are promised to users: fields are added, never changed,
//! and no stored type is let through. Their words come from `view`.

mod attempt;
mod cases;
mod health;
mod machines;
mod overview;
mod parts;
mod queue;
mod reported;
mod repos;
mod round;
mod round_list;
mod test_list;

pub use attempt::{AttemptBrief, AttemptJson};
pub use health::{DAYS, Health, JobHealth};
pub use machines::LiveJob;
pub use overview::{Overview, Polling, PullJson, verdict_name};
pub use reported::{MOST_HISTORY, ReportedRound};
pub use round::RoundJson;
pub use round_list::RoundList;
pub use test_list::TestList;
