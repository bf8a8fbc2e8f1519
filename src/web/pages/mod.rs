//! What each page adds to its view: a bounded share of long lists, and things to draw.

mod artifacts;
mod attempt;
mod branches;
mod health;
mod log_rows;
mod machine_time;
mod matches;
mod overview;
mod paging;
mod round;
mod round_list;
mod test_list;
mod with;

pub use artifacts::artifacts;
pub use attempt::attempt;
pub use branches::branches;
pub use health::health;
pub use machine_time::machine_time;
pub use matches::{found_in, matches};
pub use overview::{overview, queue};
pub use round::round;
pub use round_list::round_list;
pub use test_list::test_list;
