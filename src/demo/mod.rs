//! The loopback GitHub stand-in and the story of the demo. Not a public interface: the integration tests use it.

mod compilers;
mod folder;
mod hub;
mod jenkins;
mod live_bot;
mod long_history;
mod pages;
mod stage;
mod step;
mod story;

pub use hub::*;
pub use jenkins::*;
pub use live_bot::{LiveBot, WebAddresses};
pub use long_history::repeat_history;
pub use stage::Stage;
pub use step::Step;

pub use crate::web::route_paths;
