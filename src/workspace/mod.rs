//! Git mirrors, merges and checkouts, and safe reading of what a job left.

mod blocking;
mod checkout;
mod dates;
mod differences;
mod disposal;
mod fetch;
mod first_parents;
mod git;
mod gitmodules;
mod history;
mod hostile;
#[cfg(test)]
mod hostile_tests;
mod layers;
mod lineage;
mod listing;
mod merging;
mod mirror;
mod path_limits;
mod probe;
mod pruning;
mod queue_line;
mod search;
mod shelf;
mod snapshot;
mod stacking;
mod submodules;
mod tags;
#[cfg(test)]
mod tests;
mod tree_error;
mod tree_walk;
mod usability;

pub use checkout::Checkout;
pub use disposal::{remove_tree, size_of};
pub use git::Access;
pub use hostile::{copy_files, open_file, read_file};
pub use lineage::{branch_points, has_foreign_commits};
pub use merging::Merge;
pub use mirror::Mirrors;
pub use probe::{git_version, probe_file, probe_reference};
pub use search::find_files;
pub use usability::{SubmoduleUse, Usability};
