//! What is known of an image's content. No runtime is needed for that.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use super::rig::{PLAIN, Rig, job};
use crate::config::{Container, ExecutorKind, Host, ImageContent, Job, Runtime, Ssh};
use crate::executor::pin_images;

async fn content(rig: &Rig, image: impl AsRef<Path>) -> Option<ImageContent> {
    let image = image.as_ref().display().to_string();
    let mut jobs =
        [Job { container: Some(Container { image, runtime: Runtime::Apptainer, content: None }), ..job(&[]) }];
    pin_images(&mut jobs, &rig.settings).await;
    jobs[0].container.take().unwrap().content
}

#[tokio::test]
async fn a_files_digest_is_noted_and_a_change_that_keeps_size_and_time_is_seen() {
    const OF_ABC: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let rig = Rig::plain();
    let link = rig.path("latest.sif");
    fs::write(rig.path("1.sif"), "abc").unwrap();
    symlink("1.sif", &link).unwrap();
    let memo = loop {
        assert_eq!(content(&rig, &link).await, Some(ImageContent::Digest(OF_ABC.into())));
        // It is noted once the file is two seconds old.
        let mut notes = fs::read_dir(rig.path("state/image-digests")).unwrap().map(|entry| entry.unwrap().path());
        match notes.find(|path| path.extension().is_none()) {
            Some(memo) => break memo,
            None => tokio::time::sleep(Duration::from_millis(500)).await,
        }
    };
    fs::write(&memo, fs::read_to_string(&memo).unwrap().replace(&OF_ABC[7..], "noted")).unwrap();
    assert_eq!(content(&rig, &link).await, Some(ImageContent::Digest("sha256:noted".into())));

    let modified = fs::metadata(&link).unwrap().modified().unwrap();
    fs::write(&link, "abd").unwrap();
    fs::File::open(&link).unwrap().set_modified(modified).unwrap();
    assert!(
        matches!(content(&rig, &link).await, Some(ImageContent::Digest(new)) if new.starts_with("sha256:a52d159f"))
    );
}

#[tokio::test]
async fn a_folder_counts_by_contents_names_modes_and_links_and_not_by_times() {
    let rig = Rig::plain();
    let folder = rig.path("image");
    let file = folder.join("bin/cc");
    fs::create_dir_all(folder.join("bin")).unwrap();
    let changes: [&dyn Fn() -> std::io::Result<()>; 5] = [
        &|| fs::write(&file, "1"),
        &|| fs::write(&file, "2"),
        &|| fs::set_permissions(&file, fs::Permissions::from_mode(0o750)),
        &|| symlink("cc", folder.join("bin/gcc")),
        &|| fs::remove_file(folder.join("bin/gcc")).and_then(|()| symlink("other", folder.join("bin/gcc"))),
    ];
    let mut seen = Vec::new();
    for change in changes {
        change().unwrap();
        let now = content(&rig, &folder).await;
        assert!(matches!(now, Some(ImageContent::Digest(_))) && !seen.contains(&now), "{now:?} after {seen:?}");
        seen.push(now);
    }
    fs::write(&file, "2").unwrap();
    assert_eq!(content(&rig, &folder).await, seen.pop().unwrap());
}

#[tokio::test]
async fn some_images_count_by_name_alone() {
    let rig = Rig::plain();
    fs::create_dir(rig.path("state")).unwrap();
    for image in ["docker://ubuntu:24.04", "/only/on/the/nodes.sif", "/dev/zero", "/"] {
        assert_eq!(content(&rig, image).await, None, "{image}");
    }
}

#[tokio::test]
async fn an_image_on_a_host_that_gives_no_answer_is_like_no_other() {
    let rig = Rig::new(|root| {
        // With its configuration missing, ssh gives up before it connects to anything.
        let ssh = Some(Ssh { destination: "board".into(), config: Some(root.join("missing")) });
        ExecutorKind::Local(Host { ssh, work_dir: Some(root.join("far")), ..PLAIN })
    });
    let first = content(&rig, "/image.sif").await;
    assert!(matches!(first, Some(ImageContent::Unknown(_))), "{first:?}");
    assert_ne!(content(&rig, "/image.sif").await, first);
}
