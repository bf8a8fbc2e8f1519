//! An attempt's artifacts on the bot's disk: keeping them, telling whether they are whole, and handing them over.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;

use super::left_files::LeftFiles;
use crate::config::Globs;
use crate::executor::Folder;
use crate::model::{Attempt, Obstacle, ObstacleKind};
use crate::workspace;

/// Copies a job's artifacts out of its checkout, all or none, and gives their paths.
pub(super) fn keep(left: &LeftFiles, limit: u64) -> Result<Vec<PathBuf>> {
    let LeftFiles { job, folder, .. } = left;
    let found = left.find(&job.artifacts)?;
    // Builds leave stale links about. Nothing is lost with one, unless the job names it as an artifact.
    let is_harmless = |obstacle: &Obstacle| {
        obstacle.kind == ObstacleKind::DanglingLink && !job.artifacts.plain_paths().any(|path| path == obstacle.path)
    };
    if let Some(obstacle) = found.obstacles.iter().find(|obstacle| !is_harmless(obstacle)) {
        bail!("{obstacle}");
    }
    // Too much is refused before any of it is copied.
    let mut size = 0_u64;
    for file in &found.files {
        size = size.saturating_add(file.size);
        ensure!(size <= limit, "{}: over the limit of {}", file.path.display(), HumanBytes(limit));
    }
    let paths = Vec::from_iter(found.files.into_iter().map(|file| file.path));
    workspace::remove_tree(&folder.artifacts())?;
    if let Err(error) = workspace::copy_files(&left.checkout(), &folder.artifacts(), &paths, limit) {
        workspace::remove_tree(&folder.artifacts())?;
        return Err(error.into());
    }
    let mut inventory = Vec::new();
    for path in &paths {
        let size = fs::metadata(folder.artifacts().join(path))?.len();
        inventory.extend([format!("{size} ").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
    }
    let unfinished = inventory_file(folder).with_extension("new");
    fs::write(&unfinished, inventory)?;
    fs::rename(unfinished, inventory_file(folder))?;
    Ok(paths)
}

/// It has `SIZE PATH\0` for every artifact, whereas an attempt's report names only the first few.
fn inventory_file(folder: &Folder) -> PathBuf {
    folder.0.join("artifacts.list")
}

#[derive(Clone)]
pub(super) struct KeptArtifacts {
    folder: Folder,
    /// Those that the attempt's report names.
    reported: Vec<String>,
}

impl KeptArtifacts {
    /// Absent for an attempt that left none.
    pub fn of(attempt: &Attempt, folder: Folder) -> Option<Self> {
        let reported = &attempt.report.artifacts;
        (!reported.is_empty()).then(|| Self { folder, reported: reported.clone() })
    }

    /// The paths of all of them, or an error that names the first that is gone or has another size.
    pub fn verify(&self) -> Result<Vec<PathBuf>> {
        let inventory = match fs::read(inventory_file(&self.folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return self.verify_by_report(),
            inventory => inventory?,
        };
        let mut paths = Vec::new();
        for entry in inventory.split_inclusive(|byte| *byte == 0) {
            let (size, path) = inventory_entry(entry).context("their list is damaged")?;
            ensure!(self.size_of(path)? == size, "{} has changed its size", path.display());
            paths.push(path.to_owned());
        }
        ensure!(paths.len() >= self.reported.len(), "their list is damaged");
        Ok(paths)
    }

    /// Attempts of earlier releases have no inventory.
    fn verify_by_report(&self) -> Result<Vec<PathBuf>> {
        for path in &self.reported {
            self.size_of(Path::new(path))?;
        }
        let everything = Globs::try_from(vec!["**".to_owned()])?;
        let found = workspace::find_files(&self.folder.artifacts(), &everything)?;
        if let Some(obstacle) = found.obstacles.first() {
            bail!("{obstacle}");
        }
        Ok(found.files.into_iter().map(|file| file.path).collect())
    }

    fn size_of(&self, path: &Path) -> Result<u64> {
        let metadata = fs::symlink_metadata(self.folder.artifacts().join(path)).ok().filter(fs::Metadata::is_file);
        Ok(metadata.with_context(|| format!("{} is missing", path.display()))?.len())
    }

    pub fn hand_over(&self, checkout: &Path) -> Result<()> {
        let paths = self.verify().context("the artifacts of a job that it needs are gone")?;
        workspace::copy_files(&self.folder.artifacts(), checkout, &paths, u64::MAX)?;
        Ok(())
    }
}

fn inventory_entry(entry: &[u8]) -> Option<(u64, &Path)> {
    let mut fields = entry.strip_suffix(b"\0")?.splitn(2, |byte| *byte == b' ');
    let size = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
    Some((size, Path::new(OsStr::from_bytes(fields.next()?))))
}

#[cfg(test)]
mod tests {
    use super::{Folder, KeptArtifacts, Path, fs};

    #[test]
    fn artifacts_without_an_inventory_are_checked_against_the_report() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder(root.path().into());
        let kept = KeptArtifacts { folder: folder.clone(), reported: vec!["a".into(), "b".into()] };
        fs::create_dir(folder.artifacts()).unwrap();
        for name in ["a", "b", "unreported"] {
            fs::write(folder.artifacts().join(name), "").unwrap();
        }
        assert_eq!(kept.verify().unwrap(), ["a", "b", "unreported"].map(Path::new));
        fs::remove_file(folder.artifacts().join("b")).unwrap();
        assert_eq!(kept.verify().unwrap_err().to_string(), "b is missing");
    }
}
