//! An attempt's log and artifacts as files. Nothing else in the state folder is ever served.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio_util::io::ReaderStream;

use super::Backend;
use super::refused::not_found;
use crate::config::{Job, Settings};
use crate::model::{Attempt, JobCard, MaskedChunks};
use crate::policy::with_supplier_cards;

const CHUNK: usize = 256 << 10;

/// A plain file of the attempt's folder, reached without `..` or a link.
pub fn open_kept(settings: &Settings, attempt: &Attempt, name: impl AsRef<Path>) -> Option<File> {
    let path = settings.attempts_dir().canonicalize().ok()?.join(attempt.tag.as_str()).join(name);
    (path.canonicalize().ok()? == path && path.is_file()).then(|| File::open(path).ok())?
}

pub fn log(backend: &Backend, (card, attempt): &(JobCard, Attempt)) -> Result<Response> {
    let file = open_kept(&backend.settings, attempt, "log").ok_or_else(|| not_found("log"))?;
    let masked = if attempt.state.has_ended() { MaskedChunks::of_whole } else { MaskedChunks::of_growing };
    let body = streamed(masked(file, backend.masker.clone()));
    Ok(download(&format!("{}-{}.log", card.name, attempt.id), "text/plain; charset=utf-8", body))
}

pub fn artifact(backend: &Backend, (card, attempt): &(JobCard, Attempt), path: &str) -> Result<Response> {
    let listed = attempt.report.artifacts.iter().find(|listed| *listed == path);
    let file = listed.and_then(|path| open_kept(&backend.settings, attempt, format!("artifacts/{path}")));
    let file = file.ok_or_else(|| not_found("artifact"))?;
    // Masking could spoil a binary, so it is for the jobs that have a secret to give away.
    let body = if may_hold_secrets(backend, card, attempt)? {
        streamed(MaskedChunks::of_whole(file, backend.masker.clone()))
    } else {
        Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK))
    };
    Ok(download(path.rsplit('/').next().unwrap_or(path), "application/octet-stream", body))
}

fn download(name: &str, kind: &str, body: Body) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, disposition)], body).into_response()
}

fn streamed(chunks: MaskedChunks<File>) -> Body {
    let next = |mut chunks: MaskedChunks<File>| chunks.next().transpose().map(|chunk| Some((chunk?, chunks)));
    Body::from_stream(futures::stream::try_unfold(chunks, move |chunks| async move {
        tokio::task::spawn_blocking(move || next(chunks)).await?
    }))
}

/// Whether the job was given a secret, or the artifacts of a job that was.
fn may_hold_secrets(backend: &Backend, card: &JobCard, attempt: &Attempt) -> Result<bool> {
    let round = backend.store.round(attempt.round)?.ok_or_else(|| not_found("round"))?;
    for card in with_supplier_cards(&round, &card.name) {
        if !backend.store.definition::<Job>(&card.definition)?.secrets.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
