//! Carries one attempt from its slot to its result. Every step may be repeated after a crash.

mod attempt_driver;
mod concluding;
mod following;
mod life;
mod outage;
mod stop;
mod submitting;

pub(super) use attempt_driver::{AttemptDriver, Orders, Provenance};
