//! Tests GitHub pull requests on compilers, clusters and accelerator boards.
//!
//! The product is the `autotester` command; this library offers nothing but its entry point.

mod bot;
mod cli;
mod config;
#[cfg(feature = "demo")]
#[doc(hidden)]
pub mod demo;
mod engine;
mod executor;
mod github;
mod model;
mod policy;
mod publish;
mod render;
mod results;
mod runner;
mod script;
#[cfg(test)]
mod simulation;
mod store;
mod system;
mod triage;
mod view;
mod web;
mod workspace;

pub use cli::main;
