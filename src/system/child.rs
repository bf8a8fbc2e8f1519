//! Child processes that do not inherit the bot's environment, which may hold its credentials.

use tokio::process::Command;

/// A command that inherits `PATH` and the `kept` variables, and no other.
///
/// After `env_clear`, or any change to `PATH`, the standard library forks in place of spawning. A fork costs time
/// in proportion to the bot's memory, for each job, so the variables are removed one by one.
pub fn command_keeping(program: &str, kept: &[&str]) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name != "PATH" && !kept.iter().any(|kept| name == *kept) {
            command.env_remove(name);
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_child_sees_only_what_is_kept() {
        let printed = command_keeping("env", &["CARGO_PKG_NAME", "NEVER_SET"]).output().await.unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        let names = printed.lines().map(|line| line.split_once('=').unwrap().0);
        assert_eq!(std::collections::BTreeSet::from_iter(names), ["CARGO_PKG_NAME", "PATH"].into());
    }
}
