//! The shell script of an attempt, and its reproducer. Pure.

mod attempt;
mod contained;
mod context;
mod filters;
mod last_command;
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
pub use quoting::{quote, quote_all};
pub use reproducer::{rebuild_in_place, reproducer};
