//! An attempt's log and artifacts as files. Nothing else in the state folder is ever served.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio_util::io::ReaderStream;

use super::Backend;
use super::refused::not_found;
use crate::config::{Job, Settings};
use crate::model::{Attempt, JobCard, Masker};

const CHUNK: u64 = 256 << 10;
const LONGEST_LINE: u64 = 16 << 20;

/// A plain file of the attempt's folder, reached without `..` or a link.
pub fn open_kept(settings: &Settings, attempt: &Attempt, name: impl AsRef<Path>) -> Option<File> {
    let path = settings.attempts_dir().canonicalize().ok()?.join(attempt.tag.as_str()).join(name);
    (path.canonicalize().ok()? == path && path.is_file()).then(|| File::open(path).ok())?
}

pub fn log(backend: &Backend, (card, attempt): &(JobCard, Attempt)) -> Result<Response> {
    let file = open_kept(&backend.settings, attempt, "log").ok_or_else(|| not_found("log"))?;
    let body = masked(file, backend.masker.clone(), !attempt.state.has_ended());
    Ok(download(&format!("{}-{}.log", card.name, attempt.id), "text/plain; charset=utf-8", body))
}

pub fn artifact(backend: &Backend, (card, attempt): &(JobCard, Attempt), path: &str) -> Result<Response> {
    let listed = attempt.report.artifacts.iter().find(|listed| *listed == path);
    let file = listed.and_then(|path| open_kept(&backend.settings, attempt, format!("artifacts/{path}")));
    let file = file.ok_or_else(|| not_found("artifact"))?;
    // Masking could spoil a binary, so it is for the jobs that have a secret to give away.
    let body = if backend.store.definition::<Job>(&card.definition)?.secrets.is_empty() {
        Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK as usize))
    } else {
        masked(file, backend.masker.clone(), false)
    };
    Ok(download(path.rsplit('/').next().unwrap_or(path), "application/octet-stream", body))
}

fn download(name: &str, kind: &str, body: Body) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, disposition)], body).into_response()
}

/// Masks whole lines. The last line of a file that `grows` is held back until it ends: it may hold half a secret.
fn masked(file: File, masker: Masker, grows: bool) -> Body {
    let next = move |(mut reader, masker): (BufReader<File>, Masker)| {
        let mut chunk = Vec::new();
        reader.by_ref().take(CHUNK).read_to_end(&mut chunk)?;
        reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut chunk)?;
        let is_cut = grows && !chunk.ends_with(b"\n");
        if is_cut {
            chunk.truncate(memchr::memrchr(b'\n', &chunk).map_or(0, |end| end + 1));
        }
        let goes_on = !is_cut && !chunk.is_empty();
        io::Result::Ok(Some((masker.mask_bytes(&chunk).into_owned(), goes_on.then_some((reader, masker)))))
    };
    Body::from_stream(futures::stream::try_unfold(Some((BufReader::new(file), masker)), move |rest| async move {
        tokio::task::spawn_blocking(move || rest.map_or(Ok(None), next)).await?
    }))
}
