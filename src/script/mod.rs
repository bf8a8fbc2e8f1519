//! The shell script of an attempt, and its reproducer. Pure.

mod allocation;
mod attempt;
mod contained;
mod context;
mod filters;
mod in_place;
mod last_command;
mod narrowing;
mod pieces;
mod plain_step;
mod quoting;
mod reproducer;
mod stages;
#[cfg(test)]
pub mod tests;
#[cfg(test)]
mod text_tests;

pub use attempt::{Placement, attempt};
pub use context::{Context, variables};
pub use in_place::rebuild_in_place;
pub use narrowing::Failure;
pub use quoting::{quote, quote_all};
pub use reproducer::{Part, reproducer};
