//! Hides known secrets, and text shaped like a token, in anything that people may read.

mod chunks;
mod escapes;
mod masker;
mod prints;
#[cfg(test)]
mod tests;
mod token_shapes;

pub use chunks::MaskedChunks;
pub use masker::{Masker, secret_lines};
pub use prints::SecretPrint;
