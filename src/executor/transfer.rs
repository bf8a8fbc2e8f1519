//! Carries a workspace to `work_dir`, and the wanted files back.

use std::fs;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::transport::Transport;
use super::{ExecutorError, ExecutorResult, Folder};
use crate::config::Globs;
use crate::model::AttemptTag;
use crate::script::quote;

/// What may come back from one attempt.
const MOST_BYTES: u64 = 16 << 30;
const MOST_FILES: usize = 200_000;

/// Makes `folder/work` a copy of `work`. It appears whole or not at all, and one that is there already stays.
pub async fn send(transport: &Transport, work: &Path, folder: &str) -> ExecutorResult<()> {
    let mut tar = Command::new("tar");
    tar.args(["-cf", "-", "-C"]).arg(work).arg(".").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tar = tar.kill_on_drop(true).spawn()?;
    let archive = tar.stdout.take().expect("it is a pipe");
    let (folder, incoming) = (quote(folder), format!("incoming-{}", AttemptTag::random()));
    // With -i, tar reads to the very end, so the one that writes meets no closed pipe.
    let unpack = format!("mkdir -p {folder}/{incoming}; tar -xif - --no-same-owner -C {folder}/{incoming}");
    let (sent, packed) =
        tokio::join!(transport.transfer(&unpack, archive, tokio::io::sink(), 0), tar.wait_with_output());
    sent?;
    let packed = packed?;
    if !packed.status.success() {
        let complaint = String::from_utf8_lossy(&packed.stderr);
        return Err(ExecutorError::Refused(format!("cannot pack the workspace: {}", complaint.trim())));
    }
    transport.run(&format!("cd {folder}; [ -e work ] || mv -T {incoming} work; rm -rf {incoming}")).await.map(drop)
}

/// Replaces the local checkout by the `wanted` files of the one in `folder`, so that neither a link nor a stale
/// result from the pull request's own tree is left in their way. Removes the log there, which nothing masks.
pub async fn bring(transport: &Transport, folder: &str, wanted: &Globs, local: &Folder) -> ExecutorResult<()> {
    let enter =
        format!("cd {} && rm -f log && [[ ! -L work && ! -L work/src ]] && cd work/src || exit 0", quote(folder));
    let list = if wanted.is_empty() { String::new() } else { list(wanted) };
    let listing = transport.run(&format!("{enter}\n{list}")).await?;
    let names = choose(&listing, wanted)?;

    let mut archive = tempfile::tempfile_in(&local.0)?;
    if !names.is_empty() {
        let pack = format!("{enter}\ntar -chf - --no-recursion --hard-dereference --ignore-failed-read --null -T -");
        let file = tokio::fs::File::from_std(archive.try_clone()?);
        transport.transfer(&pack, &names[..], file, 2 * MOST_BYTES).await?;
    }
    archive.rewind()?;
    let (work, checkout, wanted) = (local.work(), local.checkout(), wanted.clone());
    let replace = move || {
        if work.exists() {
            fs::remove_dir_all(&work)?;
        }
        fs::create_dir_all(&checkout)?;
        unpack(archive, &wanted, &checkout)
    };
    let unpacked = tokio::task::spawn_blocking(replace).await.map_err(io::Error::other)?;
    unpacked.map_err(|error| ExecutorError::Refused(format!("cannot unpack the job's files: {error}")))
}

/// Shell that prints the size and name of each file that begins as one of the patterns does.
fn list(wanted: &Globs) -> String {
    let start = |pattern: &String| format!("./{}*", pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or(""));
    let paths: String =
        wanted.patterns().iter().map(|pattern| format!(" -o -path {}", quote(start(pattern)))).collect();
    format!("paths=(-false{paths})\n{}", include_str!("listing.sh"))
}

/// The wanted names of a listing, as `tar --null` reads them.
fn choose(listing: &[u8], wanted: &Globs) -> ExecutorResult<Vec<u8>> {
    let (mut names, mut files, mut bytes) = (Vec::new(), 0, 0u64);
    for entry in listing.split(|&byte| byte == 0) {
        let Some(space) = memchr::memchr(b' ', entry) else { continue };
        let (size, name) = (String::from_utf8_lossy(&entry[..space]), &entry[space + 1..]);
        if wanted.matches(std::ffi::OsStr::from_bytes(name)) {
            names.extend([b"./", name, b"\0"].concat());
            files += 1;
            bytes = bytes.saturating_add(size.parse().unwrap_or(u64::MAX));
        }
    }
    if files > MOST_FILES || bytes > MOST_BYTES {
        return Err(ExecutorError::Refused(format!(
            "the job's results, logs and artifacts are {files} files of {bytes} bytes; at most {MOST_FILES} files of {} \
             GiB are brought back",
            MOST_BYTES >> 30
        )));
    }
    Ok(names)
}

/// Takes only wanted, plain files, whatever else the archive holds.
fn unpack(archive: impl io::Read, wanted: &Globs, checkout: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(archive).entries()?.take(MOST_FILES) {
        let mut entry = entry?;
        let path = entry.path()?;
        if entry.header().entry_type().is_file() && wanted.matches(path.strip_prefix(".").unwrap_or(&path)) {
            entry.unpack_in(checkout)?;
        }
    }
    Ok(())
}
