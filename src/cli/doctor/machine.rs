//! The bot's own machine, its executors and their devices.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use secrecy::ExposeSecret;

use super::finding::{Fault, Finding, Note, works};
use crate::config::{ExecutorKind, Host, Pool, Sandbox, SecretSource, Settings};
use crate::executor::{self, Health};
use crate::model::ExecutorName;
use crate::render::Templates;
use crate::store::Store;
use crate::triage::Rules;
use crate::workspace;

pub async fn check(settings: &Settings) -> Vec<Finding> {
    let mut findings =
        vec![workspace::git_version().await.map(Note::Works).map_err(Fault::plain), state_folder(&settings.state_dir)];
    findings.extend(settings.secret_sources().map(|(name, source)| secret(&name, source)));
    if let Some(dir) = &settings.templates_dir {
        let loaded = Templates::load(Some(dir)).map(|_| Note::Works("the templates load".into()));
        findings.push(
            loaded.map_err(|error| Fault::new(error, "correct the template, or remove it to get the built-in one")),
        );
    }
    if !settings.triage_rules.is_empty() {
        findings.push(
            Rules::load(&settings.triage_rules)
                .map(|_| Note::Works("the triage rules load".into()))
                .map_err(Fault::plain),
        );
    }
    findings
}

/// Makes nothing, since whoever runs this may not be the bot's user.
fn state_folder(dir: &Path) -> Finding {
    let nearest = dir.ancestors().find(|folder| folder.exists()).unwrap_or(dir);
    let disk = tempfile::tempfile_in(nearest).and_then(|probe| Ok(rustix::fs::fstatvfs(probe)?)).map_err(|error| {
        let what = format!("cannot write in {}: {}", nearest.display(), error.kind());
        Fault::new(what, "give the state folder to the bot's user, or choose another state_dir")
    })?;
    Store::copy_of(dir)
        .map_err(|error| Fault::new(error, "run the version that wrote the state, or restore a backup"))?;
    let free = indicatif::HumanBytes(disk.f_bavail * disk.f_frsize);
    works(format!("the state folder {} is usable, with {free} free", dir.display()))
}

fn secret(name: &str, source: &SecretSource) -> Finding {
    let remedy = match source {
        SecretSource::File(_) => "put the secret there, readable by the bot's user",
        SecretSource::Env(_) => "set that variable in the bot's environment",
    };
    let secret = source.read().map_err(|error| Fault::new(error.context(name.to_owned()), remedy))?;
    if secret.expose_secret().trim().is_empty() {
        return Err(Fault::new(format!("{name} is empty"), remedy));
    }
    if let SecretSource::File(path) = source {
        let file = path.metadata().map_err(Fault::plain)?;
        // As in OpenSSH: a file of another owner, such as root, may be lent through its group.
        let others = if file.uid() == rustix::process::geteuid().as_raw() { 0o077 } else { 0o007 };
        if file.mode() & others != 0 {
            let what = format!("{name} is open to other users (mode {:03o})", file.mode() & 0o777);
            return Err(Fault::new(what, format!("chmod 600 {}", crate::script::quote(path.to_string_lossy()))));
        }
    }
    works(format!("{name} is readable and private"))
}

pub async fn check_executor(settings: &Settings, name: &ExecutorName) -> Vec<Finding> {
    // It exists unasked, so a site that runs all its jobs elsewhere need not make it work.
    if name.as_str() == "local" && is_unused(settings, name) {
        return vec![Ok(Note::NotChecked("no job uses it"))];
    }
    let faults = match executor::open(name, settings) {
        Ok(executor) => executor.faults().await,
        Err(error) => return vec![Err(Fault::new(error, format!("correct executors.{name}")))],
    };
    if !faults.is_empty() {
        return faults.into_iter().map(Fault::plain).map(Err).collect();
    }
    let ready = match &settings.executors[name].kind {
        ExecutorKind::Local(host) if host.containers.default.is_some() => "ready, and the image starts",
        ExecutorKind::Local(Host { sandbox: Sandbox::Bubblewrap { .. }, .. }) => "ready, and the sandbox starts",
        ExecutorKind::Local(_) => "ready, without a sandbox",
        // Only the trials see its nodes.
        ExecutorKind::Slurm(_) => "ready, and Slurm answers",
        ExecutorKind::Jenkins(_) => "ready",
    };
    vec![works(ready)]
}

fn is_unused(settings: &Settings, name: &ExecutorName) -> bool {
    !settings.repositories.is_empty()
        && !settings.repositories.iter().any(|rules| rules.jobs.may_have(|job| job.executor == *name))
}

/// Quarantines and readmits nothing.
pub async fn check_pool(settings: &Settings, pool: &Pool) -> Vec<Finding> {
    let Some(command) = &pool.health else { return vec![Ok(Note::NotChecked("the pool has no `health`"))] };
    let unreached =
        |error: anyhow::Error| Fault::new(error.context("not checked"), format!("mend the executor {}", pool.executor));
    let mut findings = Vec::new();
    for id in &pool.ids {
        let env = pool.env.iter().map(|name| (name.clone(), id.to_string())).collect();
        let health = async { Ok(executor::open(&pool.executor, settings)?.check_device(command, &env).await?) };
        findings.push(match health.await {
            Ok(Health::Healthy) => works(format!("device {id} is healthy")),
            Ok(Health::Unhealthy(output)) => Err(Fault::new(
                format!("device {id} fails its health check: {output}"),
                "repair the device or the check, or take the id out of the pool",
            )),
            Err(error) => return findings.into_iter().chain([Err(unreached(error))]).collect(),
        });
    }
    findings
}
