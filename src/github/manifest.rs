//! The last step of registering an App from a manifest: trading the browser's code for its credentials.

use std::path::Path;
use std::time::Duration;

use http::Method;
use secrecy::SecretString;
use url::Url;

use super::transport::{Request, Transport};
use super::wire;
use crate::model::{Clock, url_part};

#[derive(Debug)]
pub struct NewApp {
    pub id: u64,
    pub slug: String,
    pub html_url: String,
    pub pem: SecretString,
    pub webhook_secret: Option<SecretString>,
    /// The id and the secret with which people are signed in.
    pub client: Option<(String, SecretString)>,
}

pub async fn convert_manifest(api_url: &Url, ca_file: Option<&Path>, code: &str) -> anyhow::Result<NewApp> {
    let transport = Transport::new(api_url, ca_file, Duration::from_secs(60), Clock::default())?;
    let url = transport.url(&format!("app-manifests/{}/conversions", url_part(code)));
    let answer = transport.send(&Request::write(Method::POST, url, None), None).await?.success();
    let advice = "the registration code is unknown, used or over an hour old: start again";
    let wire::NewApp { id, slug, html_url, pem, webhook_secret, client_id, client_secret } =
        answer.map_err(|error| error.explain_missing(advice.into()))?.json()?;
    let client = client_id.zip(client_secret.map(SecretString::from));
    Ok(NewApp { id, slug, html_url, pem: pem.into(), webhook_secret: webhook_secret.map(SecretString::from), client })
}
