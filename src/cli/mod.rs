//! The command line: one file a subcommand.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use tracing_subscriber::EnvFilter;

use self::config_arg::ConfigArg;
use self::finish::Finish;
use self::output::{print, print_json, table};
use crate::runner::{REHEARSE_COMMAND, rehearse};

mod app;
mod backup;
mod check;
mod completions;
mod config_arg;
#[cfg(feature = "demo")]
mod demo;
mod devices;
mod doctor;
mod finish;
mod init;
mod output;
mod poll;
mod remote;
mod reproduce;
mod results;
mod run;
mod schema;
mod serve;
mod status;
mod tests;
mod triage;

/// Tests GitHub pull requests on compilers, clusters and accelerator boards.
#[derive(Parser)]
#[command(name = "autotester", version)]
struct Cli {
    /// The form of the log on standard error; AUTOTESTER_LOG sets its level
    #[arg(long, global = true, value_enum, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Play a pull request's life on this machine, with real git and compilers
    #[cfg(feature = "demo")]
    Demo(demo::Args),
    /// Run the bot until SIGTERM
    Serve(serve::Args),
    /// Make one sweep, as from cron
    Poll(poll::Args),
    /// Run a job file on a copy of a local work tree, without GitHub
    Run(run::Args),
    /// Show the open pull requests and the jobs in hand
    Status(status::Args),
    /// List test cases with their history, the worst first
    Tests(tests::Args),
    /// Print the shell block that repeats a pull request's job
    Reproduce(reproduce::Args),
    /// List, drain or resume devices
    Devices(devices::Args),
    /// Write settings and a job file for a CMake, Cargo or Make project
    Init(init::Args),
    /// Register the GitHub App
    #[command(subcommand)]
    App(Box<app::Command>),
    /// Check credentials, permissions, labels, git, executors and devices
    Doctor(doctor::Args),
    /// Copy the state database, also while the bot serves
    Backup(backup::Args),
    /// Validate a settings or job file, and list its jobs
    Check(check::Args),
    /// Print the JSON Schema of the settings, of a job file, or of the dashboard's API
    Schema(schema::Args),
    /// Count the cases in a test-result file
    Results(results::Args),
    /// Say what went wrong in build or test logs
    Triage(triage::Args),
    /// Print completions for a shell
    Completions(completions::Args),
    /// The bot runs this itself, to try out a reading that it did not live through
    #[command(name = REHEARSE_COMMAND, hide = true)]
    Rehearse,
}

impl Command {
    /// The bot's log is all that it says. The other commands speak for themselves.
    fn is_the_bot(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Poll(_))
    }
}

/// Runs the `autotester` command with the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.log_format, if cli.command.is_the_bot() { "info" } else { "warn" });
    // The work is mostly waiting. A login node has a hundred cores, and each thread would keep memory of its own.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(dispatch(cli.command))) {
        Ok(Finish::Success) => ExitCode::SUCCESS,
        Ok(Finish::Failed) => ExitCode::from(1),
        Err(error) => {
            match cli.log_format {
                LogFormat::Text => eprintln!("error: {error:#}"),
                LogFormat::Json => tracing::error!("{error:#}"),
            }
            ExitCode::from(2)
        }
    }
}

async fn dispatch(command: Command) -> anyhow::Result<Finish> {
    if matches!(command, Command::Serve(_) | Command::Poll(_) | Command::Run(_)) {
        crate::workspace::git_version().await?;
    }
    match command {
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args).await,
        Command::Serve(args) => serve::run(&args).await,
        Command::Poll(args) => poll::run(&args).await,
        Command::Run(args) => run::run(&args).await,
        Command::Status(args) => status::run(&args),
        Command::Tests(args) => tests::run(&args),
        Command::Reproduce(args) => reproduce::run(&args),
        Command::Devices(args) => devices::run(&args),
        Command::Init(args) => init::run(&args),
        Command::App(command) => app::run(&command).await,
        Command::Doctor(args) => doctor::run(&args).await,
        Command::Backup(args) => backup::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Results(args) => results::run(&args),
        Command::Triage(args) => triage::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
        Command::Rehearse => rehearse().map(|()| Finish::Success),
    }
}

fn start_logging(format: LogFormat, level: &str) {
    let filter = EnvFilter::try_from_env("AUTOTESTER_LOG")
        .unwrap_or_else(|_| format!("warn,octocrab=off,autotester={level}").into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).with_target(false).init(),
        LogFormat::Json => log.json().init(),
    }
}
