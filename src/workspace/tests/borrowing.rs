//! The packs that checkouts share.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Repo, check_out, files_in, git, main, mirrors};
use crate::model::Sha;
use crate::workspace::remove_tree;

/// The files of the packs that the checkout at `into` borrows, as the file system knows them.
fn borrowed(into: &Path) -> BTreeSet<u64> {
    files_in(&into.with_extension("history")).iter().map(|file| file.metadata().unwrap().ino()).collect()
}

fn assert_holds_just_its_history(checkout: &Path) {
    let sorted = |args: &[&str]| BTreeSet::from_iter(git(checkout, args).lines().map(String::from));
    let held = sorted(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
    assert_eq!(held, sorted(&["rev-list", "--objects", "--no-object-names", "--all", "HEAD"]));
}

#[tokio::test]
async fn an_older_commit_shares_the_layers_below_it_and_gets_none_above() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let commits = Vec::from_iter((0..18).map(|number| repo.commit(&[("a", &number.to_string())])));
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    let [new, old] = ["new", "old"].map(|name| dir.path().join(name));
    check_out(&mirrors, url, &commits[17], &new).await.unwrap();
    check_out(&mirrors, url, &commits[5], &old).await.unwrap();
    assert_eq!(borrowed(&new).intersection(&borrowed(&old)).count(), 2);
    assert_holds_just_its_history(&old);
    assert_holds_just_its_history(&new);
}

#[tokio::test]
async fn pull_requests_share_all_of_their_targets_layers_however_often_it_moves() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let mirror = mirrors.mirror(url);
    let layers_of = async |commit: &Sha| {
        let _shelving = mirror.shelving.lock().await;
        Vec::from_iter(mirror.layers_of(commit).await.unwrap().into_iter().map(|layer| layer.tip))
    };
    let tips = Vec::from_iter((0..50).map(|_| repo.commit(&[])));
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    let tree = mirrors.tree(url, &tips[0]).await.unwrap();
    let mut counts = Vec::new();
    for tip in &tips {
        let merge = mirror.commit(&tree, [tip], "Merge").await.unwrap();
        let layers = layers_of(&merge).await;
        assert_eq!(layers, [layers_of(tip).await, vec![merge]].concat());
        counts.push(layers.len());
    }
    assert!(counts.is_sorted_by(|one, next| one < next || *one == 49) && counts[49] < 49, "{counts:?}");
    check_out(&mirrors, url, &tips[49], &dir.path().join("src")).await.unwrap();
    git(&dir.path().join("src"), &["fsck"]);
}

#[tokio::test]
async fn a_tag_of_a_tag_comes_whole_and_a_tag_of_a_file_is_no_reference() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let tip = repo.commit(&[("key", "public")]);
    repo.git(&["tag", "-a", "-m", "Candidate", "rc"]);
    repo.git(&["tag", "-a", "-m", "Release", "v1", "rc"]);
    repo.git(&["tag", "-d", "rc"]);
    repo.git(&["tag", "key", "HEAD:key"]);
    assert!(mirrors.fetch_reference(url, &"key".into(), None).await.is_err());
    let into = dir.path().join("src");
    check_out(&mirrors, url, &tip, &into).await.unwrap();
    assert_eq!(git(&into, &["rev-parse", "v1^{commit}"]), tip.as_str());
    assert_eq!(git(&into, &["tag"]), "v1");
    assert_holds_just_its_history(&into);
}

#[tokio::test]
async fn a_mirror_from_before_tags_gets_them_for_a_commit_that_it_has() {
    let (repo, (_dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let tip = repo.commit(&[]);
    mirrors.fetch_commit(url, &tip, None).await.unwrap();
    fs::remove_file(mirrors.mirror(url).dir.join("has-tags")).unwrap();
    repo.git(&["tag", "v1"]);
    mirrors.fetch_commit(url, &tip, None).await.unwrap();
    assert!(mirrors.tags(url, &tip).await.unwrap().is_some());
}

#[tokio::test]
async fn a_damaged_pack_is_made_again() {
    let (repo, (dir, mirrors)) = (Repo::new(), mirrors());
    let url = &repo.url();
    let tip: Sha = repo.commit(&[("a", "1")]);
    mirrors.fetch_branch(url, &main(), None).await.unwrap();
    let into = dir.path().join("src");
    let check_out_anew = async || {
        remove_tree(&into).and(remove_tree(&into.with_extension("history"))).unwrap();
        check_out(&mirrors, url, &tip, &into).await
    };
    let spoil = |more: usize| {
        for file in files_in(&mirrors.mirror(url).dir.join("shelf/packs")) {
            let rot = vec![b'x'; file.metadata().unwrap().len() as usize + more];
            fs::remove_file(&file).and_then(|()| fs::write(file, rot)).unwrap();
        }
    };
    check_out_anew().await.unwrap();
    spoil(1);
    check_out_anew().await.expect("its size gives it away");
    spoil(0);
    assert!(check_out_anew().await.is_err());
    check_out_anew().await.unwrap();
    git(&into, &["fsck"]);
}
