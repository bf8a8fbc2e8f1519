//! Health checks: the only thing that quarantines a device, and the only thing that readmits it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::shared::{Message, Shared};
use super::watch::Watch;
use crate::config::Pool;
use crate::executor::{ExecutorError, Health};
use crate::model::{DeviceId, Outage, OutageKind, PoolName, Timestamp, Unit, Work, between};

/// A node is checked by the next job that lands on it, so its quarantine simply runs out.
const NODE_QUARANTINE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, thiserror::Error)]
pub(super) enum CheckError {
    /// The check could not be run.
    #[error(transparent)]
    Executor(#[from] ExecutorError),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

/// A pool, and the executor on whose host its devices are.
#[derive(Clone, Copy)]
pub(super) struct Checker<'a> {
    pub pool: &'a Pool,
    pub watch: &'a Watch,
}

/// Checks one device and records the result. One whose pool is gone counts as healthy.
pub(super) async fn check(
    shared: &Shared,
    checker: Option<Checker<'_>>,
    pool: &PoolName,
    id: &DeviceId,
) -> Result<Health, CheckError> {
    let health = match checker.and_then(|checker| Some((checker, checker.pool.health.as_ref()?))) {
        Some((Checker { pool, watch }, command)) => {
            let env: BTreeMap<_, _> = pool.env.iter().map(|name| (name.clone(), id.to_string())).collect();
            watch.executor.check_device(command, &env).await?
        }
        None => Health::Healthy,
    };
    let unit = Unit::Device { pool: pool.clone(), id: id.clone() };
    match &health {
        Health::Healthy => shared.context.store.end_outage(&unit, OutageKind::Quarantined)?,
        Health::Unhealthy(output) => quarantine(shared, unit, output)?,
    }
    Ok(health)
}

pub(super) fn quarantine(shared: &Shared, unit: Unit, output: &str) -> Result<()> {
    let reason = shared.site.masker.mask(output.trim());
    tracing::warn!(%unit, reason, "failed its health check");
    shared.context.store.begin_outage(&Outage {
        unit,
        kind: OutageKind::Quarantined,
        reason,
        at: shared.context.clock.now(),
    })
}

/// Looks at quarantined devices again: once when the process starts, and then at each pool's pace.
#[derive(Default)]
pub(super) struct Rechecks {
    /// Absent before the first look.
    last: Option<BTreeMap<Unit, Timestamp>>,
    under_way: Arc<Mutex<BTreeSet<Unit>>>,
}

impl Rechecks {
    pub fn start_due(&mut self, shared: &Arc<Shared>, outages: &[Outage], tasks: &mut JoinSet<()>) -> Result<()> {
        let site = shared.site.clone();
        let now = shared.context.clock.now();
        let is_first_look = self.last.is_none();
        let last = self.last.get_or_insert_default();
        for outage in outages.iter().filter(|outage| outage.kind == OutageKind::Quarantined) {
            let unit = outage.unit.clone();
            let age = between(last.get(&unit).map_or(outage.at, |&at| at.max(outage.at)), now);
            let Unit::Device { pool, id } = unit.clone() else {
                if age >= NODE_QUARANTINE {
                    shared.context.store.end_outage(&unit, outage.kind)?;
                }
                continue;
            };
            let is_due = is_first_look || site.settings.devices.get(&pool).is_none_or(|pool| age >= pool.recheck);
            if !is_due || !self.under_way.lock().insert(unit.clone()) {
                continue;
            }
            last.insert(unit.clone(), now);
            let shared = shared.clone();
            let site = site.clone();
            let under_way = self.under_way.clone();
            let guard = shared.context.in_flight.begin(Work::Active);
            tasks.spawn(async move {
                let present = site.settings.devices.get(&pool);
                let checker =
                    present.and_then(|pool| Some(Checker { pool, watch: site.executor(&pool.executor).ok()? }));
                match check(&shared, checker, &pool, &id).await {
                    Ok(Health::Healthy) => tracing::info!(%unit, "passed its health check, and is readmitted"),
                    Ok(Health::Unhealthy(_)) => {}
                    Err(error) => tracing::warn!(%unit, "cannot be checked: {error:#}"),
                }
                under_way.lock().remove(&unit);
                shared.send(Message::Look);
                drop(guard);
            });
        }
        Ok(())
    }
}
