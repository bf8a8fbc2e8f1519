//! What a commit says of its submodules: their versions in its tree, and their URLs in `.gitmodules`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::git::{leading_sha, records};
use super::mirror::Mirrors;
use super::tree_error::TreeError;
use crate::model::Sha;

const MAX_GITMODULES: u64 = 1 << 20;

/// One section of `.gitmodules`.
#[derive(Clone)]
pub(super) enum Declaration {
    /// The URL is resolved against the parent's.
    From(String),
    /// With `update = none`, which git leaves empty too.
    LeftEmpty,
}

impl Mirrors {
    /// The commit of each submodule, by its path.
    pub(super) async fn gitlinks(&self, url: &str, commit: &Sha) -> Result<BTreeMap<String, Sha>> {
        let listed = self.ask(url, &["ls-tree", "-r", "-d", "-z", commit.as_str()]).await?;
        let mut gitlinks = BTreeMap::new();
        for record in records(&listed) {
            if let Some((sha, path)) = record.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t')) {
                gitlinks.insert(path.to_owned(), leading_sha(sha.as_bytes())?);
            }
        }
        Ok(gitlinks)
    }

    /// The sections of a commit's `.gitmodules`, by path.
    pub(super) async fn declarations(
        &self,
        url: &str,
        commit: &Sha,
    ) -> Result<BTreeMap<String, Declaration>, TreeError> {
        let Some(file) = self.read_file(url, commit, ".gitmodules", MAX_GITMODULES).await? else {
            return Ok(BTreeMap::new());
        };
        let list = self.mirror(url).git().args(["config", "--no-includes", "--file", "-", "--list", "-z"]);
        let listed = list.input(file).output().await?;
        if !listed.status.success() {
            let advice =
                "Git cannot read .gitmodules. Run git config --list --file .gitmodules, and mend what it names.";
            return Err(TreeError::Unusable(advice.into()));
        }
        let settings: Vec<String> = records(&listed.stdout).collect();
        let settings: BTreeMap<&str, &str> = settings.iter().filter_map(|setting| setting.split_once('\n')).collect();
        let declarations = settings.iter().filter_map(|(key, path)| {
            let section = key.strip_suffix(".path")?;
            let setting = |name| settings.get(format!("{section}.{name}").as_str()).copied();
            let declaration = match setting("update") {
                Some("none") => Declaration::LeftEmpty,
                _ => Declaration::From(resolve(url, setting("url")?)),
            };
            Some((path.trim_start_matches("./").trim_end_matches('/').to_owned(), declaration))
        });
        Ok(declarations.collect())
    }
}

/// As git does it: the parent's URL counts as a folder.
fn resolve(parent: &str, declared: &str) -> String {
    if !declared.starts_with("./") && !declared.starts_with("../") {
        return declared.to_owned();
    }
    let mut url = format!("{}/", parent.trim_end_matches('/'));
    for part in declared.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            url.pop();
            url.truncate(url.rfind('/').or(url.rfind(':')).map_or(0, |separator| separator + 1));
        } else {
            url = format!("{url}{part}/");
        }
    }
    url.trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn relative_urls_start_at_the_parent() {
        for (parent, declared, url) in [
            ("https://example.org/a/b.git", "../c.git", "https://example.org/a/c.git"),
            ("https://example.org/a/b/", "../../x/c", "https://example.org/x/c"),
            ("git@example.org:a/b.git", "../../x/c.git", "git@example.org:x/c.git"),
            ("https://example.org/a/b", "./c", "https://example.org/a/b/c"),
            ("https://example.org/a/b", "git@example.org:c", "git@example.org:c"),
        ] {
            assert_eq!(resolve(parent, declared), url);
        }
    }
}
