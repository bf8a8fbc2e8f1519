//! The production engine and policy in a small world in memory, over seeded random histories, judged by an oracle.
//!
//! Only what does I/O is replaced: GitHub, git, the machines and, for speed, SQLite. Nothing is reconciled unless the
//! engine's own sweep, a webhook or a round's news has woken it.
//!
//! `AUTOTESTER_HISTORIES` sets how many are played, and `AUTOTESTER_FIRST_SEED` where they begin. A failure
//! prints its seed and its history, shrunk, in the words that the tests of `regressions` use.

mod batches;
mod code;
mod coverage;
mod early;
mod flake_rates;
mod harness;
mod history;
mod host;
mod machines;
mod memory_storage;
mod oracle;
mod play;
mod pressed_cancels;
mod process;
mod queue;
mod regressions;
mod sabotage;
mod searches;
mod sharing;
mod sink;
mod site;
mod state;
mod storage;
mod tests;
mod world;
