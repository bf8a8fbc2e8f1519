//! Jenkins' remote API, and the parts of its answers that we use.
//!
//! Every address is built from the operator's URL, never taken from an answer, so the token goes nowhere else.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use percent_encoding::percent_decode_str;
use reqwest::{Client, RequestBuilder, Response, StatusCode, header};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::JenkinsSettings;
use crate::executor::ExecutorError::{self, Refused, Unreachable};
use crate::executor::ExecutorResult;
use crate::executor::blocking::blocking;
use crate::system::http_client;

/// The longest silence. A long console may take any time, as long as it flows.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_ANSWER: usize = 128 << 20;
const PARAMETERS: &str = "actions[parameters[name,value]]";

pub type Parameters = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub next_build_number: u64,
    /// False while it is disabled.
    pub buildable: Option<bool>,
    #[serde(default)]
    property: Vec<Property>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Property {
    #[serde(default)]
    parameter_definitions: Vec<Declared>,
}

#[derive(Deserialize)]
pub struct Declared {
    name: String,
    pub choices: Option<Vec<String>>,
}

impl Definition {
    pub fn declared(&self, name: &str) -> Option<&Declared> {
        self.property.iter().flat_map(|property| &property.parameter_definitions).find(|it| it.name == name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct QueueItem {
    pub id: u64,
    pub why: Option<String>,
    pub cancelled: bool,
    pub executable: Option<Executable>,
    pub actions: Actions,
    task: Task,
}

#[derive(Deserialize)]
pub struct Executable {
    pub number: u64,
}

#[derive(Default, Deserialize)]
struct Task {
    url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    pub building: bool,
    /// May be set while it is still building.
    pub result: Option<String>,
    /// In milliseconds, once it has ended.
    #[serde(default)]
    pub duration: u64,
    pub queue_id: Option<i64>,
    pub built_on: Option<String>,
    #[serde(default)]
    pub actions: Actions,
}

/// Where a build or a queue item keeps its parameters and its causes.
#[derive(Default, Deserialize)]
pub struct Actions(Vec<Option<Action>>);

#[derive(Deserialize)]
struct Action {
    #[serde(default)]
    parameters: Vec<Parameter>,
    /// Of the build's start, or of its interruption.
    #[serde(default)]
    causes: Vec<Option<Cause>>,
}

#[derive(Deserialize)]
struct Cause {
    #[serde(default, rename = "_class")]
    class: String,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    #[serde(default)]
    value: serde_json::Value,
}

impl Actions {
    /// Only text is compared: Jenkins hides passwords, and rewrites switches.
    pub fn hold(&self, name: &str, sent: &str) -> bool {
        let mut parameters = self.0.iter().flatten().flat_map(|action| &action.parameters);
        parameters.any(|it| it.name == name && it.value.as_str().is_none_or(|value| value.trim() == sent.trim()))
    }

    pub fn hold_all(&self, sent: &Parameters) -> bool {
        sent.iter().all(|(name, value)| self.hold(name, value))
    }

    /// Whether a Pipeline's `timeout` step interrupted the build.
    pub fn have_timeout(&self) -> bool {
        let mut causes = self.0.iter().flatten().flat_map(|action| action.causes.iter().flatten());
        causes.any(|cause| cause.class.ends_with("TimeoutStepExecution$ExceededTimeout"))
    }
}

pub struct Api {
    client: Client,
    settings: JenkinsSettings,
}

impl Api {
    pub fn new(settings: &JenkinsSettings) -> anyhow::Result<Self> {
        anyhow::ensure!(matches!(settings.url.scheme(), "http" | "https"), "{} is not a web address", settings.url);
        let client =
            http_client(&settings.url, settings.ca_file.as_deref())?.connect_timeout(PATIENCE).read_timeout(PATIENCE);
        Ok(Self { client: client.build().context("cannot set up HTTPS for Jenkins")?, settings: settings.clone() })
    }

    fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.settings.url.clone();
        url.path_segments_mut().expect("a web address has a path").pop_if_empty().extend(segments);
        url
    }

    /// The address of `page`, such as `7/stop`, under a job such as `folder/name`.
    pub fn job_url(&self, job: &str, page: &str) -> Url {
        let folders = job.split('/').filter(|name| !name.is_empty()).flat_map(|name| ["job", name]);
        self.url(folders.chain(page.split('/')))
    }

    /// Proves that it is Jenkins that answers, and that it knows us.
    pub async fn greet(&self) -> ExecutorResult<()> {
        let root = self.get::<serde_json::Value>(self.url(["api", "json"]), "mode").await?;
        root.map(drop).ok_or_else(|| Unreachable(format!("there is no Jenkins at {}", self.settings.url)))
    }

    pub async fn definition(&self, job: &str) -> ExecutorResult<Option<Definition>> {
        let tree = "nextBuildNumber,buildable,property[parameterDefinitions[name,choices]]";
        self.get(self.job_url(job, "api/json"), tree).await
    }

    /// Gives the queue item, which is an earlier one if that has the same parameters.
    pub async fn enqueue(&self, job: &str, parameters: &Parameters) -> ExecutorResult<u64> {
        let request = self.client.post(self.job_url(job, "buildWithParameters")).query(&[("delay", "0")]);
        let response = self.send(request.form(parameters)).await?;
        let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let item = location.and_then(|it| it.rsplit_once("queue/item/")?.1.trim_end_matches('/').parse().ok());
        item.ok_or_else(|| match response.status() {
            StatusCode::CONFLICT => Refused(format!("the Jenkins job {job} is disabled")),
            status => Refused(format!("Jenkins did not queue {job}: it answered {status}")),
        })
    }

    /// Nothing once Jenkins has forgotten it, five minutes after it left the queue.
    pub async fn queue_item(&self, id: u64) -> ExecutorResult<Option<QueueItem>> {
        self.get(self.url(["queue", "item", &id.to_string(), "api", "json"]), "id,why,cancelled,executable[number]")
            .await
    }

    pub async fn queued(&self, job: &str) -> ExecutorResult<Vec<QueueItem>> {
        #[derive(Deserialize)]
        struct Queue {
            items: Vec<QueueItem>,
        }
        let tree = format!("items[id,task[url],{PARAMETERS}]");
        let queue = self.get::<Queue>(self.url(["queue", "api", "json"]), &tree).await?;
        let queue = queue.ok_or_else(|| Unreachable("Jenkins does not show its queue".into()))?;
        let wanted = job_path(self.job_url(job, "").as_str());
        Ok(queue.items.into_iter().filter(|item| item.task.url.as_deref().and_then(job_path) == wanted).collect())
    }

    pub async fn build(&self, job: &str, number: u64) -> ExecutorResult<Option<Build>> {
        // Jenkins adds `_class` to each cause.
        let tree = "building,result,duration,queueId,builtOn,actions[parameters[name,value],causes[shortDescription]]";
        self.get(self.job_url(job, &format!("{number}/api/json")), tree).await
    }

    pub async fn console(&self, job: &str, number: u64, start: u64) -> ExecutorResult<Option<Response>> {
        let url = self.job_url(job, &format!("{number}/logText/progressiveText"));
        found(self.send(self.client.get(url).query(&[("start", start)])).await?)
    }

    /// Jenkins answers 404 or 500 when it is too late, so only the item itself tells what happened.
    pub async fn dequeue(&self, id: u64) -> ExecutorResult<()> {
        match self.send(self.client.post(self.url(["queue", "cancelItem"])).query(&[("id", id)])).await {
            Err(refusal @ Refused(_)) => Err(refusal),
            Ok(_) | Err(Unreachable(_)) => Ok(()),
        }
    }

    /// Only Pipelines know the verbs `term` and `kill`; other jobs are told to `stop` again.
    pub async fn halt(&self, job: &str, number: u64, verb: &str) -> ExecutorResult<()> {
        let post = |verb| self.send(self.client.post(self.job_url(job, &format!("{number}/{verb}"))));
        if post(verb).await?.status() == StatusCode::NOT_FOUND {
            post("stop").await?;
        }
        Ok(())
    }

    /// Nothing for 404.
    pub async fn get<T: DeserializeOwned>(&self, url: Url, tree: &str) -> ExecutorResult<Option<T>> {
        let Some(mut response) = found(self.send(self.client.get(url.clone()).query(&[("tree", tree)])).await?)? else {
            return Ok(None);
        };
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend(chunk);
            if body.len() > MAX_ANSWER {
                return Err(Refused(format!("{url} is over the limit of {} MiB", MAX_ANSWER >> 20)));
            }
        }
        serde_json::from_slice(&body).map_err(|error| Refused(format!("{url} is not what Jenkins gives: {error}")))
    }

    /// Sends once, since a submission must not be repeated blindly. The token is read anew, so it can be replaced.
    async fn send(&self, request: RequestBuilder) -> ExecutorResult<Response> {
        let JenkinsSettings { user, token, .. } = &self.settings;
        let source = token.clone();
        let token = blocking(move || source.read().map_err(|error| io::Error::other(format!("{error:#}")))).await;
        let token = token.map_err(|error| Refused(format!("Jenkins' token: {error}")))?;
        let response = request.basic_auth(user, Some(token.expose_secret())).send().await.map_err(broken)?;
        let status = response.status();
        let path = response.url().path();
        match status.as_u16() {
            401 => Err(Refused(format!("Jenkins does not accept the API token of {user}"))),
            403 => Err(Refused(format!(
                "Jenkins forbids {path} to {user}, who needs an API token and the permissions Read, Build and Cancel"
            ))),
            408 | 429 | 500.. => Err(Unreachable(format!("Jenkins answered {status} for {path}"))),
            _ => Ok(response),
        }
    }
}

/// What names a job in its URL, since Jenkins may know itself by another host, prefix and escaping than we do.
fn job_path(url: &str) -> Option<PathBuf> {
    let (_, path) = url.split_once("/job/")?;
    Some(percent_decode_str(path).decode_utf8_lossy().into_owned().into())
}

fn found(response: Response) -> ExecutorResult<Option<Response>> {
    match response.status() {
        StatusCode::OK => Ok(Some(response)),
        StatusCode::NOT_FOUND => Ok(None),
        status => Err(Refused(format!("Jenkins answered {status} for {}; check its `url`", response.url().path()))),
    }
}

pub fn broken(error: reqwest::Error) -> ExecutorError {
    Unreachable(format!("cannot reach Jenkins: {:#}", anyhow::Error::from(error.without_url())))
}
