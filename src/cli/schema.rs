//! `autotester schema`.

use super::{Finish, print_json};
use crate::config::{FileKind, schema};
use crate::web::api_schema;

#[derive(clap::Args)]
pub struct Args {
    file: Described,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Described {
    Settings,
    Jobs,
    Api,
}

pub fn run(args: &Args) -> anyhow::Result<Finish> {
    print_json(&match args.file {
        Described::Settings => schema(FileKind::Settings),
        Described::Jobs => schema(FileKind::Jobs),
        Described::Api => api_schema(),
    })?;
    Ok(Finish::Success)
}
