//! `/healthz` and Prometheus's `/metrics`. Both are read afresh at each request.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};
use serde_json::{Value, json};

use super::Backend;
use super::views::{Polling, verdict_name};
use crate::model::{AttemptId, AttemptState, Round, Saving, TimeKind, TimeUse, Timestamp, UnitState, between};
use crate::store::Store;

/// Polling has stalled when no repository has been swept for this many intervals, and at least this long.
const MISSED_SWEEPS: u32 = 5;
const LEAST_STALL: Duration = Duration::from_secs(30);

/// `since` is when serving began, which gives the first sweep its time.
pub fn healthz(backend: &Backend, since: Timestamp) -> (StatusCode, Value) {
    let repos = backend.handle.health();
    let last = repos.iter().filter_map(|repo| repo.swept_at).max().unwrap_or(since);
    let limit = backend.settings.poll_interval.saturating_mul(MISSED_SWEEPS).max(LEAST_STALL);
    let (code, status) = match between(last, backend.handle.now()) > limit {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stalled"),
        false if repos.iter().any(|repo| repo.error.is_some()) => (StatusCode::OK, "degraded"),
        false => (StatusCode::OK, "ok"),
    };
    (code, json!({ "status": status, "repositories": Vec::from_iter(repos.into_iter().map(Polling::from)) }))
}

type Counts = BTreeMap<(String, String), u64>;

/// The counts by executor and state up to some attempt, so that a scrape counts only those after it.
#[derive(Default)]
pub struct EndedAttempts(Mutex<(u64, Counts)>);

impl EndedAttempts {
    fn count(&self, store: &Store) -> Result<Counts> {
        let add = |counts: &mut Counts, more: Vec<_>| {
            more.into_iter().for_each(|(key, n): (_, u64)| *counts.entry(key).or_default() += n)
        };
        let (counted, settled) = &mut *self.0.lock();
        let first_live = store.first_live_attempt()?;
        add(settled, store.count_ended(AttemptId(*counted), Some(first_live))?);
        *counted = first_live.0;
        let mut all = settled.clone();
        add(&mut all, store.count_ended(first_live, None)?);
        Ok(all)
    }
}

type Labels = Vec<(&'static str, String)>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

struct Metrics(Registry);

impl Metrics {
    /// A counter's name gets `_total`.
    fn family<M: Default>(&mut self, name: &str, help: &str) -> Family<Labels, M>
    where
        Family<Labels, M>: Metric,
    {
        let family = Family::default();
        self.0.register(name, help, family.clone());
        family
    }

    fn gauges(&mut self, name: &str, help: &str) -> Family<Labels, Gauge> {
        self.family(name, help)
    }

    fn counters(&mut self, name: &str, help: &str) -> Family<Labels, Counter> {
        self.family(name, help)
    }

    fn timers(&mut self, name: &str, help: &str) -> Family<Labels, Counter<f64, AtomicU64>> {
        self.family(name, help)
    }

    /// Prometheus keeps the label `job` for itself.
    fn add_machine_time(&mut self, Backend { store, masker, .. }: &Backend) -> Result<()> {
        let spent = self.timers("machine_seconds", "The run time of the attempts that have ended");
        let saved = self.timers("saved_seconds", "The run time of the passes that rounds reused");
        let batched = self.timers("batched_retest_seconds", "The retests that merged members of batches did without");
        let balance = self.gauges("batch_saved_seconds", "Those retests less the time of all batches; may be negative");
        for repo in store.repos()?.into_iter().map(|watched| watched.repo) {
            let name = ("repository", repo.name.as_str());
            let mut batch_seconds = 0.0;
            for sum in store.machine_totals(repo.id)? {
                let seconds = sum.time.as_secs_f64();
                let job = masker.mask(sum.job.as_str());
                let of_job = labels([name, ("ci_job", &job), ("executor", sum.executor.as_str())]);
                let (family, more) = match sum.kind {
                    TimeKind::Spent(purpose) => {
                        (&spent, labels([("purpose", purpose.as_str()), ("outcome", sum.outcome.as_str())]))
                    }
                    TimeKind::Saved(Saving::KeptPass) => (&saved, labels([("by", "kept_pass")])),
                    TimeKind::Saved(Saving::SharedJob) => (&saved, labels([("by", "shared_job")])),
                    TimeKind::Saved(Saving::BatchedRetest) => (&batched, Labels::new()),
                };
                family.get_or_create(&[of_job, more].concat()).inc_by(seconds);
                batch_seconds += match sum.kind {
                    TimeKind::Saved(Saving::BatchedRetest) => seconds,
                    TimeKind::Spent(TimeUse::Batch) => -seconds,
                    _ => 0.0,
                };
            }
            balance.get_or_create(&labels([name])).set(batch_seconds.round() as i64);
        }
        Ok(())
    }

    fn add_repositories(&mut self, Backend { handle, store, .. }: &Backend) -> Result<()> {
        let swept = self.gauges("last_sweep_timestamp_seconds", "When the last good sweep ended, or 0");
        let sweeps = self.counters("sweeps", "Sweeps, good and failed");
        let failed = self.counters("failed_sweeps", "Sweeps that failed");
        let failing =
            self.gauges("failing_reconciles", "Pull requests, branches and their errands whose last reconcile failed");
        let failures = self.counters("failed_reconciles", "Reconciles that failed");
        let quota = self.gauges("github_quota_left", "What is left of the hour's requests to GitHub");
        let pulls = self.gauges("open_pulls", "Open pull requests");
        for repo in handle.health() {
            let name = ("repository", repo.name.as_str());
            swept.get_or_create(&labels([name])).set(repo.swept_at.map_or(0, Timestamp::as_second));
            sweeps.get_or_create(&labels([name])).inc_by(repo.sweeps);
            failed.get_or_create(&labels([name])).inc_by(repo.failed_sweeps);
            failing.get_or_create(&labels([name])).set(repo.failing_tasks.len() as i64);
            failures.get_or_create(&labels([name])).inc_by(repo.failed_reconciles);
            if let Some(left) = repo.quota_left {
                quota.get_or_create(&labels([name])).set(left.cast_signed());
            }
            for row in repo.id.map(|id| store.open_standings(id)).transpose()?.into_iter().flatten() {
                let verdict = row.map_or("asleep", |(pull, standing)| verdict_name(&pull, standing.as_ref()).as_str());
                pulls.get_or_create(&labels([name, ("verdict", verdict)])).inc();
            }
        }
        Ok(())
    }

    fn add_writes(&mut self, Backend { handle, .. }: &Backend) {
        let refused = <Counter>::default();
        refused.inc_by(handle.refused_writes.get());
        self.0.register("refused_writes", "Writes that GitHub refused, as for lack of a permission", refused);
        let failed = <Counter>::default();
        failed.inc_by(handle.failed_writes.get());
        self.0.register("failed_writes", "Writes to GitHub that failed in any other way", failed);
    }

    fn add_executors(&mut self, backend: &Backend, open: &[Round], ended: &Counts) {
        let live = self.gauges("attempts", "Attempts that have not ended");
        let total = self.counters("ended_attempts", "Attempts that have ended");
        let oldest = self.gauges("oldest_waiting_seconds", "How long the oldest attempt without a slot has waited");
        let slots = self.gauges("slots", "How many attempts an executor holds at once");
        // A series that appears only with its first event would hide that event from `increase()`.
        for (name, executor) in &backend.settings.executors {
            let name = ("executor", name.as_str());
            slots.get_or_create(&labels([name])).set(executor.slots as i64);
            oldest.get_or_create(&labels([name])).set(0);
            for state in ["waiting", "queued", "running"] {
                live.get_or_create(&labels([name, ("state", state)])).set(0);
            }
            for state in ["passed", "failed", "error", "cancelled", "skipped", "blocked"] {
                total.get_or_create(&labels([name, ("state", state)])).inc_by(0);
            }
        }
        for ((executor, state), count) in ended {
            total.get_or_create(&labels([("executor", executor), ("state", state)])).inc_by(*count);
        }
        for job in open.iter().flat_map(|round| &round.jobs) {
            let Some(attempt) = job.newest().filter(|attempt| !attempt.state.has_ended()) else { continue };
            let name = ("executor", job.card.executor.as_str());
            live.get_or_create(&labels([name, ("state", attempt.state.shown())])).inc();
            if attempt.state == AttemptState::Waiting {
                let longest = oldest.get_or_create(&labels([name]));
                longest.set(longest.get().max(between(attempt.created_at, backend.handle.now()).as_secs() as i64));
            }
        }
    }

    fn add_devices(&mut self, Backend { settings, store, .. }: &Backend, open: &[Round]) -> Result<()> {
        let devices = self.gauges("devices", "Devices, and Slurm nodes that are out");
        let pools = settings.devices.iter().map(|(name, pool)| (name, &pool.ids[..]));
        for unit in UnitState::all(pools, &store.outages()?, open) {
            for state in UnitState::NAMES {
                let gauge = devices.get_or_create(&labels([("pool", &unit.place().0), ("state", state)]));
                gauge.inc_by((state == unit.name()).into());
            }
        }
        Ok(())
    }
}

pub fn metrics(backend: &Backend, ended: &EndedAttempts) -> Result<Response> {
    let mut metrics = Metrics(Registry::with_prefix("autotester"));
    let open = backend.store.open_rounds()?;
    metrics.add_repositories(backend)?;
    metrics.add_writes(backend);
    metrics.add_executors(backend, &open, &ended.count(&backend.store)?);
    metrics.add_devices(backend, &open)?;
    metrics.add_machine_time(backend)?;
    let kept = <Gauge>::default();
    kept.set(backend.store.total_kept_bytes()?);
    metrics.0.register("kept_bytes", "The size of the logs, artifacts and workspaces of ended attempts", kept);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics.0)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
