//! The HTTP client for one server: whom it trusts, and whether it goes through a proxy.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, ClientBuilder, redirect};
use url::{Host, Url};

/// It follows no redirect, since that would turn a POST into a GET and could carry credentials elsewhere.
pub fn http_client(server: &Url, ca_file: Option<&Path>) -> Result<ClientBuilder> {
    let mut client = ClientBuilder::new().redirect(redirect::Policy::none());
    if is_loopback(server) {
        client = client.no_proxy();
    }
    Ok(match ca_file {
        Some(path) => {
            let authorities = Certificate::from_pem_bundle(super::read_text(path)?.as_bytes());
            let authorities = authorities.with_context(|| format!("{} holds a damaged certificate", path.display()))?;
            ensure!(!authorities.is_empty(), "{} holds no certificate in PEM form", path.display());
            client.tls_certs_merge(authorities)
        }
        // Plain HTTP must also work on a machine that has no certificate store.
        None if server.scheme() == "http" => client.tls_certs_only([]),
        None => client,
    })
}

/// This machine's own addresses are never reached through a proxy.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
