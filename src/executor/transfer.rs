//! Carries a workspace to `work_dir`, and the wanted files back.

use std::fs;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::transport::Transport;
use super::{ExecutorError, ExecutorResult, Folder, listing};
use crate::config::Globs;
use crate::model::{AttemptTag, FoundFiles};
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
pub async fn bring(transport: &Transport, folder: &str, wanted: &Globs, local: &Folder) -> ExecutorResult<FoundFiles> {
    let enter =
        format!("cd {} && rm -f log && [[ ! -L work && ! -L work/src ]] && cd work/src || exit 0", quote(folder));
    let found = listing::find_files(transport, &enter, wanted).await?;
    let names = names_to_pack(&found)?;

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
    unpacked.map_err(|error| ExecutorError::Refused(format!("cannot unpack the job's files: {error}")))?;
    Ok(found)
}

/// The files' names, as `tar --null` reads them.
fn names_to_pack(found: &FoundFiles) -> ExecutorResult<Vec<u8>> {
    let files = found.files.len();
    let bytes = found.files.iter().fold(0_u64, |bytes, file| bytes.saturating_add(file.size));
    if files > MOST_FILES || bytes > MOST_BYTES {
        return Err(ExecutorError::Refused(format!(
            "the job's results, logs and artifacts are {files} files of {bytes} bytes; at most {MOST_FILES} files of {} \
             GiB are brought back",
            MOST_BYTES >> 30
        )));
    }
    Ok(found.files.iter().flat_map(|file| [b"./", file.path.as_os_str().as_bytes(), b"\0"].concat()).collect())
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
