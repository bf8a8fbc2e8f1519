//! Signing in with GitHub, and who is asking.

mod fields;
mod gate;
mod handshake;
mod sessions;
mod site;
mod visitor;

pub use fields::Fields;
pub use gate::Gate;
pub use handshake::Leg;
pub use site::Site;
pub use visitor::{Asker, Person, Visitor};
