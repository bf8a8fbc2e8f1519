//! Carries a workspace to `work_dir`, and the wanted files back.

use std::fs;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::blocking::blocking;
use super::error::{ExecutorError, ExecutorResult};
use super::launch::Folder;
use super::listing;
use super::shell::{self, Script};
use super::supervisor::HostFolders;
use super::transport::Transport;
use crate::config::Globs;
use crate::model::{AttemptTag, FoundFiles};

/// What may come back from one attempt.
const MOST_BYTES: u64 = 16 << 30;
const MOST_FILES: usize = 200_000;

/// Gives `folder` the `work` and the `history` of `local`. Each appears whole or not at all, and one that is there
/// already stays.
pub async fn send(transport: &Transport, local: &Folder, folder: &str) -> ExecutorResult<()> {
    let has_history = tokio::fs::try_exists(local.history()).await?;
    let is_here = transport.destination().is_none();
    let mut tar = Command::new("tar");
    tar.args(["-cf", "-", "-C"]).arg(&local.0).arg("work").args((has_history && !is_here).then_some("history"));
    tar.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tar = tar.kill_on_drop(true).spawn()?;
    let archive = tar.stdout.take().expect("it is a pipe");
    let incoming = format!("incoming-{}", AttemptTag::random());
    let mut unpack = Script::new(shell::TRANSFER).call("unpack_workspace", [folder, &incoming]);
    if has_history && is_here {
        let history = std::path::absolute(local.history())?;
        unpack = unpack.call("link_history", [folder, &incoming, &history.to_string_lossy()]);
    }
    let (sent, packed) =
        tokio::join!(transport.transfer(&unpack, archive, tokio::io::sink(), 0), tar.wait_with_output());
    sent?;
    let packed = packed?;
    if !packed.status.success() {
        let complaint = String::from_utf8_lossy(&packed.stderr);
        return Err(ExecutorError::Refused(format!("cannot pack the workspace: {}", complaint.trim())));
    }
    transport.run(&Script::new(shell::TRANSFER).call("adopt_workspace", [folder, &incoming])).await.map(drop)
}

/// Replaces the local checkout by the `wanted` files of the one on the host, so that neither a link nor a stale
/// result from the pull request's own tree is left in their way. Removes the log there, which nothing masks.
pub async fn bring(
    transport: &Transport,
    folders: &HostFolders,
    wanted: &Globs,
    local: &Folder,
) -> ExecutorResult<FoundFiles> {
    let enter =
        Script::new(shell::TRANSFER).call("remove_log", [&folders.own]).call("enter_checkout", [folders.work()]);
    let found = listing::find_files(transport, &enter, wanted).await?;
    let names = names_to_pack(&found)?;

    let local_folder = local.0.clone();
    let mut archive = tokio::fs::File::from_std(blocking(move || tempfile::tempfile_in(local_folder)).await?);
    if !names.is_empty() {
        let pack = Script::new(shell::TRANSFER).call("pack_files", [folders.work()]);
        transport.transfer(&pack, &names[..], &mut archive, 2 * MOST_BYTES).await?;
    }
    let mut archive = archive.into_std().await;
    let mut remove = Script::new(shell::TREES);
    for sent in [local.work(), local.history()] {
        remove = remove.call_on_path("remove_tree", &std::path::absolute(sent)?, &[]);
    }
    Transport::Here.run(&remove).await?;
    let local = local.clone();
    let wanted = wanted.clone();
    let replace = move || {
        fs::create_dir_all(local.checkout())?;
        archive.rewind()?;
        unpack(archive, &wanted, &local.checkout())
    };
    blocking(replace)
        .await
        .map_err(|error| ExecutorError::Refused(format!("cannot unpack the job's files: {error}")))?;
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
