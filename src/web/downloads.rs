//! An attempt's log, artifacts and reproducer as files. Nothing else in the state folder is ever served.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio_util::io::ReaderStream;
use walkdir::WalkDir;

use super::Backend;
use super::refused::not_found;
use crate::config::{Job, Settings};
use crate::model::{Attempt, JobCard, MaskedChunks, url_part};
use crate::policy::with_supplier_cards;

const CHUNK: usize = 256 << 10;
const TEXT: &str = "text/plain; charset=utf-8";

/// A plain file of the attempt's folder, reached without `..` or a link.
pub fn open_kept(settings: &Settings, attempt: &Attempt, name: impl AsRef<Path>) -> Option<File> {
    let path = settings.attempts_dir().canonicalize().ok()?.join(attempt.tag.as_str()).join(name);
    (path.canonicalize().ok()? == path && path.is_file()).then(|| File::open(path).ok())?
}

pub fn log(backend: &Backend, (card, attempt): &(JobCard, Attempt)) -> Result<Response> {
    let file = open_kept(&backend.settings, attempt, "log").ok_or_else(|| not_found("log"))?;
    let masked = if attempt.state.has_ended() { MaskedChunks::of_whole } else { MaskedChunks::of_growing };
    let body = streamed(masked(file, backend.masker.clone()));
    Ok(download(&format!("{}-{}.log", card.name, attempt.id), TEXT, body))
}

pub fn reproducer(backend: &Backend, attempt: &Attempt) -> Result<Response> {
    let script = backend.store.transcript(attempt.id)?.and_then(|transcript| transcript.reproducer);
    let script = script.ok_or_else(|| not_found("reproducer"))?;
    Ok(([(header::CONTENT_TYPE, TEXT)], backend.masker.mask(&script)).into_response())
}

/// The paths of all the artifacts that are kept, in order. The attempt's report names only the first of them.
pub fn artifact_paths(settings: &Settings, attempt: &Attempt) -> Vec<String> {
    if attempt.report.artifacts.is_empty() {
        return Vec::new();
    }
    let folder = settings.attempts_dir().join(attempt.tag.as_str()).join("artifacts");
    let entries = WalkDir::new(&folder).follow_root_links(false).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some(file.path().strip_prefix(&folder).ok()?.display().to_string())).collect()
}

pub fn artifact(backend: &Backend, (card, attempt): &(JobCard, Attempt), path: &str) -> Result<Response> {
    let file = open_kept(&backend.settings, attempt, format!("artifacts/{path}"));
    let file = file.filter(|_| !attempt.report.artifacts.is_empty()).ok_or_else(|| not_found("artifact"))?;
    // Masking could spoil a binary, so it is for the jobs that have a secret to give away.
    let body = if may_hold_secrets(backend, card, attempt)? {
        streamed(MaskedChunks::of_whole(file, backend.masker.clone()))
    } else {
        Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK))
    };
    Ok(download(path.rsplit('/').next().unwrap_or(path), "application/octet-stream", body))
}

fn download(name: &str, kind: &str, body: Body) -> Response {
    // Browsers take the second name. The first is for the programs that know only ASCII.
    let ascii = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_");
    let disposition = format!("attachment; filename=\"{ascii}\"; filename*=UTF-8''{}", url_part(name));
    ([(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, disposition)], body).into_response()
}

fn streamed(chunks: MaskedChunks<File>) -> Body {
    let next = |mut chunks: MaskedChunks<File>| chunks.next().transpose().map(|chunk| Some((chunk?, chunks)));
    Body::from_stream(futures::stream::try_unfold(chunks, move |chunks| async move {
        tokio::task::spawn_blocking(move || next(chunks)).await?
    }))
}

/// Whether the job was given a secret, or the artifacts of a job that was.
pub fn may_hold_secrets(backend: &Backend, card: &JobCard, attempt: &Attempt) -> Result<bool> {
    let round = backend.store.round(attempt.round)?.ok_or_else(|| not_found("round"))?;
    for card in with_supplier_cards(&round, &card.name) {
        if !backend.store.definition::<Job>(&card.definition)?.secrets.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
