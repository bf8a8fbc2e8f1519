//! `autotester devices`: lists, drains and resumes devices. A running bot notices within seconds.

use anyhow::Result;
use serde::Serialize;

use super::{ConfigArg, Finish, print, print_json, table};
use crate::config::Settings;
use crate::model::{Outage, OutageKind, Timestamp, UnitState, clip};
use crate::store::{self, Store};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each device's state (the default)
    List,
    /// Give a device no more jobs; one that runs on it may finish
    Drain {
        #[command(flatten)]
        name: Name,
        /// Shown in the list
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Take a drained or quarantined device back; it is still checked before its next job
    Resume(Name),
}

#[derive(clap::Args)]
struct Name {
    /// A device pool, or a Slurm executor
    pool: String,
    /// A device of the pool, or a node of the executor
    id: String,
}

#[derive(Serialize)]
struct Row {
    pool: String,
    id: String,
    /// `free`, `leased`, `quarantined` or `drained`.
    state: &'static str,
    job: Option<String>,
    reason: Option<String>,
}

pub fn run(args: &Args) -> Result<Finish> {
    let settings = args.config.load()?;
    match &args.action {
        None | Some(Action::List) => {}
        Some(Action::Drain { name, reason }) => {
            let outage = Outage {
                unit: settings.unit(&name.pool, &name.id)?,
                kind: OutageKind::Drained,
                reason: reason.clone(),
                at: Timestamp::now(),
            };
            store::begin_outage_in(&settings.state_dir, &outage)?;
        }
        Some(Action::Resume(name)) => {
            let unit = settings.unit(&name.pool, &name.id)?;
            for kind in [OutageKind::Drained, OutageKind::Quarantined] {
                store::end_outage_in(&settings.state_dir, &unit, kind)?;
            }
        }
    }
    let rows = rows(&settings, &Store::open_or_empty(&settings.state_dir)?)?;
    if args.json {
        print_json(&serde_json::json!({ "devices": rows }))?;
    } else if rows.is_empty() {
        print("The settings have no devices.")?;
    } else {
        let cells = |row: Row| {
            [
                row.pool,
                row.id,
                row.state.into(),
                row.job.unwrap_or_default(),
                clip(&row.reason.unwrap_or_default(), 100),
            ]
        };
        print(&table(rows.into_iter().map(cells)))?;
    }
    Ok(Finish::Success)
}

fn rows(settings: &Settings, store: &Store) -> Result<Vec<Row>> {
    let outages = store.outages()?;
    let open = store.open_rounds()?;
    let pools = settings.devices.iter().map(|(name, pool)| (name, &pool.ids[..]));
    let row = |unit: &UnitState| {
        let (pool, id) = unit.place();
        let job = unit.lease.map(|(round, job)| format!("{} for {}", job.card.name, round.plan.subject));
        Row { pool, id, state: unit.name(), job, reason: unit.outage.map(|outage| outage.reason.clone()) }
    };
    Ok(UnitState::all(pools, &outages, &open).iter().map(row).collect())
}
