//! `autotester completions`.

use super::{Finish, print};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> anyhow::Result<Finish> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "autotester", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(Finish::Success)
}
