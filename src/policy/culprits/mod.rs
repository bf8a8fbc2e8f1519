//! The health of a branch: what is broken on it, which commit broke it, and when it is mended.

mod bisection;
mod breakage;
mod complaint;
mod health;
mod listing;
mod mending;

pub use bisection::{Search, SearchMove, Sides};
pub use breakage::{BranchTip, Breakage, BreakageId, Progress, Pursuit};
pub use complaint::{Complaint, ComplaintAsk};
pub use health::{BranchHealth, HealthFacts};
pub use listing::{JobCost, LandedPull, PastRun, cheapest_job, dependency_landings, landings, may_bisect, oldest_tip};
