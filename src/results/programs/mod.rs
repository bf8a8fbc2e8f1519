//! The GoogleTest and Catch2 cases inside a CTest test, as its output shows them.

mod catch2;
mod ending;
mod googletest;
mod listing;
mod output;
mod unfolding;

pub(super) use ending::Ending;
pub(super) use listing::Room;
pub(super) use output::ProgramOutput;
pub(super) use unfolding::{Inside, Unfolded, unfold};
