//! A build's console: copied to the local log without Jenkins' notes, and searched for its reproducer and its end.

use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use reqwest::Response;
use serde::{Deserialize, Serialize};
use tokio::fs::OpenOptions;
use tokio::io::AsyncWriteExt;

use super::api::broken;
use crate::executor::{ExecutorError, ExecutorResult};

/// A console note, or the CR that Jenkins puts before each LF.
static ADDED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\x1b\[8mha:[^\x1b]*\x1b\[0m|\r(\n)").expect("the pattern is fixed"));

const MAX_LINE: usize = 1 << 20;
const MAX_REPRODUCER_LINES: usize = 100;

/// How far the copy has got.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// In Jenkins' own file, whose bytes are not those that it sends.
    pub offset: u64,
    /// Of the local log. Anything beyond was written just before a crash, and will come again.
    pub length: u64,
    /// The log is the finished console, as one answer gave it. Pages of a running one may leave gaps: since 2.509
    /// Jenkins gives the console's length as the next offset, though a page ends at a line end, the 10,000th at most.
    #[serde(default)]
    pub is_whole: bool,
}

/// Appends one answer of `progressiveText`, stopping once the log is longer than `limit`. Says if more is to come.
pub async fn append(mut response: Response, log: &Path, position: &mut Position, limit: u64) -> ExecutorResult<bool> {
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let more = header("x-more-data") == Some("true");
    let offset = header("x-text-size").and_then(|size| size.parse::<u64>().ok());
    let offset = offset.ok_or_else(|| ExecutorError::Refused("Jenkins sent a console without X-Text-Size".into()))?;
    // Asked for more than it has, Jenkins starts again.
    let mut length = if offset < position.offset { 0 } else { position.length };
    let mut file = OpenOptions::new().create(true).append(true).open(log).await?;
    file.set_len(length).await?;
    let mut pending = Vec::new();
    let mut ended = false;
    while !ended && length <= limit {
        match response.chunk().await.map_err(broken)? {
            Some(chunk) => pending.extend(chunk),
            None => ended = true,
        }
        // Whole lines only, so that no note is cut in two.
        let lines = memchr::memrchr(b'\n', &pending).map_or(0, |end| end + 1);
        let ready = if ended || pending.len() - lines > MAX_LINE { pending.len() } else { lines };
        let text = ADDED.replace_all(&pending[..ready], &b"$1"[..]);
        file.write_all(&text).await?;
        file.flush().await?;
        length += text.len() as u64;
        pending.drain(..ready);
    }
    *position = Position { offset, length, is_whole: ended && !more && position.offset == 0 };
    Ok(more)
}

/// The first "Reproducer instructions" block, as Kokkos' test scripts print it: it ends at a row of `#`.
pub fn reproducer(mut log: impl BufRead) -> io::Result<Option<String>> {
    let start = memchr::memmem::Finder::new("Reproducer instructions");
    let mut block = Vec::new();
    let mut line = Vec::new();
    while block.len() < MAX_REPRODUCER_LINES && log.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if !block.is_empty() || start.find(&line).is_some() {
            let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&line)).to_string();
            if block.len() > 1 && text.trim_end().ends_with("##########") {
                break;
            }
            block.push(text);
        }
        line.clear();
    }
    Ok((!block.is_empty()).then(|| block.concat().trim_end().to_owned()))
}

/// Whether the Build Timeout plugin aborted the build, which it tells only in the console.
pub fn tells_of_timeout(mut log: impl BufRead) -> io::Result<bool> {
    let words = memchr::memmem::Finder::new("Build timed out (after ");
    let mut line = Vec::new();
    while log.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if words.find(&line).is_some() {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}
