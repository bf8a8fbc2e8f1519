//! Folders as a job may leave them.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::config::Globs;
use crate::model::FoundFiles;

fn find(root: &Path, pattern: &str) -> std::io::Result<FoundFiles> {
    find_files(root, &Globs::try_from(vec![pattern.to_owned()]).unwrap())
}

/// A workspace with a key beside it.
fn workspace() -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    let root = dir.path().join("src");
    for (path, text) in [("key", "secret"), ("src/lib/libk.so.1", "code"), ("src/.git/config", "")] {
        fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
        fs::write(dir.path().join(path), text).unwrap();
    }
    (dir, root)
}

#[test]
fn no_link_leads_out_of_a_workspace() {
    let (dir, root) = workspace();
    symlink("../key", root.join("relative.xml")).unwrap();
    symlink(dir.path().join("key"), root.join("absolute.xml")).unwrap();
    symlink(root.join("../key"), root.join("detour.xml")).unwrap();
    symlink("..", root.join("up")).unwrap();
    for path in ["relative.xml", "absolute.xml", "detour.xml", "up/key", "lib/../../key"] {
        let error = read_file(&root, Path::new(path), 99).unwrap_err().to_string();
        assert!(error.starts_with(path) && error.contains("out of the workspace"), "{error}");
    }
    let found = find(&root, "{*.xml,lib/*}").unwrap();
    assert_eq!(Vec::from_iter(found.files.iter().map(|file| &file.path)), [Path::new("lib/libk.so.1")]);
    let refused = Vec::from_iter(found.obstacles.iter().map(|obstacle| &obstacle.path));
    assert_eq!(refused, ["absolute.xml", "detour.xml", "relative.xml"].map(Path::new));
    let refused = Vec::from_iter(find(&root, "**/key").unwrap().obstacles.iter().map(ToString::to_string));
    assert_eq!(refused, ["up: it is a link out of the workspace, and files behind it match"]);
    fs::write(dir.path().join("large"), vec![1; 1 << 20])
        .and_then(|()| symlink("../large", root.join("large")))
        .unwrap();
    assert!(size_of(&root) < 1 << 20);

    remove_tree(&root).and_then(|()| symlink(".", &root)).unwrap();
    assert!(read_file(&root.join(""), Path::new("key"), 99).is_err());
    assert!(find(&root, "**").is_err());
    remove_tree(&root).and(remove_tree(&root)).unwrap();
    assert!(dir.path().join("key").exists());
}

#[test]
fn only_regular_files_within_the_limit_are_read() {
    let (_dir, root) = workspace();
    assert!(Command::new("mkfifo").arg(root.join("fifo")).status().unwrap().success());
    symlink("loop", root.join("loop")).unwrap();
    for path in ["fifo", "loop", "lib", "absent"] {
        assert!(open_file(&root, Path::new(path)).is_err(), "{path}");
    }
    assert_eq!(read_file(&root, Path::new("lib/libk.so.1"), 4).unwrap(), b"code");
    assert!(read_file(&root, Path::new("lib/libk.so.1"), 3).unwrap_err().to_string().contains("over the limit"));
}

#[test]
fn copies_work_and_never_pass_through_a_link_that_leads_out() {
    let (dir, root) = workspace();
    let library = root.join("lib/libk.so.1");
    let to = dir.path().join("to");
    fs::set_permissions(&library, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fs::File::open(&library).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    symlink("libk.so.1", root.join("lib/libk.so")).and(symlink(&library, root.join("lib/absolute.so"))).unwrap();
    symlink("lib", root.join("lib64")).unwrap();
    fs::create_dir_all(to.join("lib")).and_then(|()| symlink("../../key", to.join("lib/libk.so"))).unwrap();

    let files = Vec::from_iter(find(&root, "lib/**").unwrap().files.into_iter().map(|file| file.path));
    assert!(copy_files(&root, &to, &files, 11).unwrap_err().to_string().contains("over the limit"));
    assert_eq!(copy_files(&root, &to, &files, 12).unwrap(), 12);
    let copy = to.join("lib/libk.so").symlink_metadata().unwrap();
    assert_eq!((copy.len(), copy.mode() & 0o100, copy.mtime()), (4, 0o100, 0));
    assert_eq!(fs::read(dir.path().join("key")).unwrap(), b"secret");

    remove_tree(&to.join("lib")).and_then(|()| symlink("..", to.join("lib"))).unwrap();
    assert!(copy_files(&root, &to, &files, 12).is_err());
    assert!(!dir.path().join("libk.so").exists());

    remove_tree(&to.join("lib")).and_then(|()| symlink("build/out", to.join("lib"))).unwrap();
    copy_files(&root, &to, &files, 12).unwrap();
    assert_eq!(fs::read(to.join("build/out/libk.so")).unwrap(), b"code");
}

#[test]
fn closed_folders_are_measured_and_removed_and_a_file_counts_once() {
    let (_dir, root) = workspace();
    fs::write(root.join("lib/core"), vec![1; 1 << 20]).unwrap();
    (0..9).for_each(|n| fs::hard_link(root.join("lib/core"), root.join(format!("lib/core.{n}"))).unwrap());
    for folder in [root.join("lib"), root.clone()] {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o000)).unwrap();
    }
    assert!((1_000_000..2_000_000).contains(&size_of(&root)));
    remove_tree(&root).unwrap();
    assert!(!root.exists());
}

#[test]
fn a_glob_that_matches_too_many_files_is_an_error_and_not_a_shorter_list() {
    let root = tempfile::tempdir().unwrap();
    for thousand in 0..100 {
        let file = root.path().join(thousand.to_string());
        fs::write(&file, "").unwrap();
        (1..1000).for_each(|n| fs::hard_link(&file, file.with_extension(n.to_string())).unwrap());
    }
    assert_eq!(find(root.path(), "*").unwrap().files.len(), 100_000);
    fs::write(root.path().join("one more"), "").unwrap();
    assert_eq!(find(root.path(), "*").unwrap_err().to_string(), "more than 100000 files match");
}
