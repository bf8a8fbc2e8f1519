//! What decides a subcommand's exit status.

/// How a command that did its work ends. One that could not returns an error, and exits with 2.
pub enum Finish {
    Success,
    /// A required job or test failed.
    Failed,
}
