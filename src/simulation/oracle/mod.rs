//! Judges the bot by the promises of the design. It goes by the world's true history and by what the bot does and
//! shows. It calls no rule of the policy, and takes nothing on the word of the bot's record.

mod batches;
mod blame;
mod books;
mod consent;
mod culprits;
mod early;
mod earned;
mod excuses;
mod groups;
mod requests;
mod runs;
mod sharing;
mod waiting;
mod watch;

pub use books::{Oracle, Promise};
