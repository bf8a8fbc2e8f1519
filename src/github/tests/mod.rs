//! The client against the loopback stand-in, and against servers that others wrote.

mod depends_on;
mod faults;
mod foreign;
mod reads;
mod writes;

use std::time::Duration;

use super::*;
use crate::config::{GitHubAuth, SecretSource};
use crate::demo::{Access, Hub, HubPull, HubRepo};
use crate::model::{Flood, Sha};

const MINUTE: Duration = Duration::from_secs(60);

fn settings(api_url: &str, auth: GitHubAuth) -> GitHubSettings {
    let timeout = MINUTE;
    GitHubSettings { api_url: api_url.parse().unwrap(), auth, ca_file: None, timeout, write_interval: Duration::ZERO }
}

/// Makes a client whose key or token is in a file with this content.
fn connect(
    secret: impl AsRef<[u8]>,
    clock: Clock,
    settings: impl FnOnce(SecretSource) -> GitHubSettings,
) -> anyhow::Result<GitHub> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, secret)?;
    GitHub::new(&settings(SecretSource::File(file.path().into())), clock)
}

fn app_settings(hub: &Hub, key: SecretSource) -> GitHubSettings {
    settings(&hub.api_url(), GitHubAuth::App { id: Hub::APP_ID, key })
}

fn machine_account(api_url: &str, token: &str) -> GitHub {
    connect(token, Clock::default(), |token| settings(api_url, GitHubAuth::Token(token))).unwrap()
}

/// A repository with one pull request by an outsider, and the App's client of it.
struct Scene {
    hub: Hub,
    repo: HubRepo,
    pull: HubPull,
    github: GitHub,
    client: RepoClient,
}

const FIRST: PullNumber = PullNumber(1);

async fn scene() -> Scene {
    let hub = Hub::start().unwrap();
    let repo = hub.create_repo("example/kernels", [("README.md", "Kernels\n")]);
    repo.grant("maintainer", Access::Maintain);
    let pull = repo.propose("outsider", [("axpy.c", "int axpy;\n")]);
    let github = connect(hub.app_key(), hub.clock(), |key| app_settings(&hub, key)).unwrap();
    let client = github.repository(&"example/kernels".into()).await.unwrap();
    hub.clear_log();
    Scene { hub, repo, pull, github, client }
}

fn head(pull: &HubPull) -> Sha {
    pull.head().parse().unwrap()
}

fn check(state: CheckState) -> CheckRun {
    CheckRun {
        name: "Tests & more".into(),
        external_id: "1:7".into(),
        state,
        title: "Title".into(),
        summary: "Summary".into(),
        url: None,
        annotations: Vec::new(),
        buttons: Vec::new(),
    }
}

#[track_caller]
fn assert_says(error: impl std::fmt::Display, text: &str) {
    assert!(format!("{error:#}").contains(text), "{error:#}");
}
