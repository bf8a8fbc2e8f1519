//! What `/api` answers and the pages show. These shapes are promised to users: fields are added, never changed,
//! and no stored type is let through. Their words come from `view`.

mod attempt;
mod cases;
mod health;
mod overview;
mod parts;
mod repos;
mod round;
mod round_list;
mod test_list;

pub use attempt::{AttemptBrief, AttemptJson};
pub use health::{DAYS, Health, JobHealth};
pub use overview::{Overview, Polling, verdict_name};
pub use round::{JobJson, ReportedRound, RoundJson};
pub use round_list::RoundList;
pub use test_list::TestList;
