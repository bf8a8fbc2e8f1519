//! Git mirrors, merges and checkouts, and safe reading of what a job left.

mod blocking;
mod checkout;
mod differences;
mod disposal;
mod fetch;
mod git;
mod gitmodules;
mod history;
mod hostile;
#[cfg(test)]
mod hostile_tests;
mod mirror;
mod path_limits;
mod probe;
mod search;
mod snapshot;
mod submodules;
#[cfg(test)]
mod tests;
mod tree_error;
mod tree_walk;
mod usability;

pub use disposal::{remove_tree, size_of};
pub use git::Access;
pub use history::Merge;
pub use hostile::{copy_files, open_file, read_file};
pub use mirror::Mirrors;
pub use probe::{git_version, probe_file, probe_reference};
pub use search::find_files;
pub use usability::{SubmoduleUse, Usability};
