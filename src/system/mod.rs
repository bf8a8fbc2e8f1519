//! What several modules ask of the machine in the same way: child processes, HTTP clients, loops and text files.

mod child;
mod http;
mod loops;
mod text;

pub use child::command_keeping;
pub use http::{http_client, is_loopback};
pub use loops::{Loops, LoopsOwner};
pub use text::read_text;
