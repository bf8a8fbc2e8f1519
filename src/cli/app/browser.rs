//! The browser's part of the manifest flow: a page that posts the manifest, and the way back with a code.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::manifest::Wishes;

/// Waits until the browser, or the person at the terminal, brings the code of a new App.
pub async fn await_code(wishes: &Wishes, port: u16, dir: &Path) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}: choose another with --port"))?;
    let address = listener.local_addr()?;
    // A login node's other users can reach the port, so the page that holds this is served only under it.
    let state = uuid::Uuid::new_v4().simple().to_string();
    let page = page(wishes, &format!("http://{address}/registered"), &state)?;
    let mut copy = tempfile::Builder::new().prefix("register-").suffix(".html").tempfile_in(dir)?;
    copy.write_all(page.as_bytes())?;

    let (codes_in, mut codes) = mpsc::unbounded_channel();
    let routes = routes(page, state.clone(), codes_in.clone());
    let done = CancellationToken::new();
    let server = tokio::spawn(
        axum::serve(listener, routes).with_graceful_shutdown(done.clone().cancelled_owned()).into_future(),
    );
    let mut interrupt = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let port = address.port();
    let copy_path = copy.path().display();
    eprintln!(
        "Open this in a browser that is signed in to GitHub:\n\n  http://{address}/{state}\n\n\
         If the browser is on another machine, either\n  \
         - forward the port from there first:  ssh -L {port}:{address} THIS_HOST\n  \
         - or copy {copy_path} there and open it.\n    \
         GitHub then ends on a page that does not load: paste its address here.\n"
    );
    // A thread of its own, since the runtime would wait for a read of standard input before it ends.
    std::thread::spawn(move || read_pasted(&state, &codes_in));

    let code = tokio::select! {
        Some(code) = codes.recv() => code,
        _ = interrupt.recv() => bail!("interrupted; if GitHub has registered the App, pass its code with --code"),
    };
    done.cancel();
    let _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    Ok(code)
}

fn page(wishes: &Wishes, way_back: &str, state: &str) -> Result<String> {
    let mut manifest = wishes.manifest();
    let mut form_url = wishes.form_url();
    manifest["redirect_url"] = way_back.into();
    form_url.query_pairs_mut().append_pair("state", state);
    let view = json!({ "json": manifest.to_string(), "manifest": manifest, "form_url": form_url });
    Ok(handlebars::Handlebars::new().render_template(include_str!("register.html.hbs"), &view)?)
}

fn routes(page: String, state: String, codes: mpsc::UnboundedSender<String>) -> Router {
    let start = Router::new().route(&format!("/{state}"), get(Html(page)));
    let back = move |RawQuery(query): RawQuery| async move {
        match code_in(&query.unwrap_or_default(), &state) {
            Ok(code) => {
                let _ = codes.send(code);
                (StatusCode::OK, "The App is registered. The terminal says what comes next.".to_owned())
            }
            Err(error) => (StatusCode::BAD_REQUEST, error.to_string()),
        }
    };
    start.route("/registered", get(back))
}

fn read_pasted(state: &str, codes: &mpsc::UnboundedSender<String>) {
    for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
        let code = match line.trim().split_once('?') {
            Some((_, query)) => code_in(query, state),
            None if line.trim().chars().all(|c| c.is_ascii_alphanumeric()) => Ok(line.trim().to_owned()),
            None => Err(anyhow!("that is neither the code nor an address that holds it")),
        };
        match code {
            Ok(code) => return drop(codes.send(code)),
            Err(error) => eprintln!("{error}; still waiting"),
        }
    }
}

/// The code in the query that GitHub sent the browser back with.
fn code_in(query: &str, state: &str) -> Result<String> {
    let value = |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, it)| it);
    ensure!(value("state").is_some_and(|given| given == state), "that address belongs to another registration");
    Ok(value("code").context("that address holds no code")?.into_owned())
}
