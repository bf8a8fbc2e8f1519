//! The submodules of a tested commit. The commit chooses their versions, but only the target says where they come from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::fetch::Presence;
use super::git::Access;
use super::gitmodules::Declaration;
use super::mirror::Mirrors;
use super::tree_error::TreeError;
use crate::model::{Sha, Submodule, clip, without_credentials};

/// Far deeper than projects nest. A repository can be made its own submodule at every commit of its history.
const MAX_NESTING: usize = 32;

/// The tested repository, or one of its submodules, as the search meets it.
struct Parent {
    /// Its path in the checkout with a final `/`, or nothing for the tested repository.
    prefix: String,
    depth: usize,
    url: String,
    commit: Sha,
    /// The version that the target has, if it has one.
    trusted: Option<Sha>,
    /// The URLs that the target names here and further up.
    known_urls: Vec<String>,
}

/// What the target says of the submodules of one repository.
#[derive(Default)]
struct Trusted {
    declarations: BTreeMap<String, Declaration>,
    gitlinks: BTreeMap<String, Sha>,
}

impl Trusted {
    fn urls(&self) -> impl Iterator<Item = (&String, &String)> {
        self.declarations.iter().filter_map(|(path, declaration)| match declaration {
            Declaration::From(url) => Some((path, url)),
            Declaration::LeftEmpty => None,
        })
    }

    /// The target's version of a submodule, which it may have under another path.
    fn version(&self, path: &str, url: &str) -> Option<&Sha> {
        let mut elsewhere = self.urls().filter(|(_, known)| *known == url);
        self.gitlinks.get(path).or_else(|| elsewhere.find_map(|(path, _)| self.gitlinks.get(path)))
    }
}

impl Mirrors {
    /// Fetches each into its own mirror, and only from URLs that `target` names. Nested ones follow their parents.
    pub async fn submodules(
        &self,
        url: &str,
        commit: &Sha,
        target: &Sha,
        access: Option<&Access>,
    ) -> Result<Vec<Submodule>> {
        Ok(self.find_submodules(url, commit, target, access).await?)
    }

    pub(super) async fn find_submodules(
        &self,
        url: &str,
        commit: &Sha,
        target: &Sha,
        access: Option<&Access>,
    ) -> Result<Vec<Submodule>, TreeError> {
        let root = Parent {
            prefix: String::new(),
            depth: 0,
            url: url.to_owned(),
            commit: commit.clone(),
            trusted: Some(target.clone()),
            known_urls: Vec::new(),
        };
        self.submodules_of(root, access).await
    }

    async fn submodules_of(&self, mut parent: Parent, access: Option<&Access>) -> Result<Vec<Submodule>, TreeError> {
        let gitlinks = self.gitlinks(&parent.url, &parent.commit).await?;
        if gitlinks.is_empty() {
            return Ok(Vec::new());
        }
        if parent.depth == MAX_NESTING {
            let advice = format!("Submodules nest more than {MAX_NESTING} deep. Nest fewer, and push again.");
            return Err(TreeError::Unusable(advice));
        }
        let trusted = self.trusted(&parent).await?;
        parent.known_urls.extend(trusted.urls().map(|(_, url)| url.clone()));
        let mut found = Vec::new();
        for (path, sha) in gitlinks {
            let Some(declared) = self.url_of(&parent, &trusted, &path).await? else { continue };
            let url = source_of(&parent.url, &path, &declared).await?;
            let submodule = Submodule { path: format!("{}{path}", parent.prefix), url, sha };
            let trusted_version = self.fetch_versions(&submodule, trusted.version(&path, &declared), access).await?;
            let nested = Parent {
                prefix: format!("{}/", submodule.path),
                depth: parent.depth + 1,
                url: submodule.url.clone(),
                commit: submodule.sha.clone(),
                trusted: trusted_version,
                known_urls: parent.known_urls.clone(),
            };
            found.push(submodule);
            found.extend(Box::pin(self.submodules_of(nested, access)).await?);
        }
        Ok(found)
    }

    async fn trusted(&self, parent: &Parent) -> Result<Trusted> {
        let Some(commit) = &parent.trusted else { return Ok(Trusted::default()) };
        let declarations = self.declarations(&parent.url, commit).await;
        Ok(Trusted {
            declarations: declarations.with_context(|| format!("{}.gitmodules of the target", parent.prefix))?,
            gitlinks: self.gitlinks(&parent.url, commit).await?,
        })
    }

    /// The URL that the target gives this submodule. Absent for one that is meant to stay empty.
    async fn url_of(&self, parent: &Parent, trusted: &Trusted, path: &str) -> Result<Option<String>, TreeError> {
        match trusted.declarations.get(path) {
            Some(Declaration::From(url)) => return Ok(Some(url.clone())),
            Some(Declaration::LeftEmpty) => return Ok(None),
            None => {}
        }
        let shown = clip(&format!("{}{path}", parent.prefix), 200);
        match self.declarations(&parent.url, &parent.commit).await?.remove(path) {
            Some(Declaration::LeftEmpty) => Ok(None),
            Some(Declaration::From(url)) => match parent.known_urls.iter().find(|known| is_same_url(known, &url)) {
                Some(known) => Ok(Some(known.clone())),
                None => Err(TreeError::Unusable(format!(
                    "The submodule {shown} comes from {}, and submodules are fetched only from URLs that the target \
                     branch names. Add an entry with that URL to .gitmodules there first, in a pull request that does \
                     not add the submodule itself, and then ask for a retest.",
                    clip(&without_credentials(&url), 200)
                ))),
            },
            // The target has it without a URL too, so the change is not to blame.
            None if trusted.gitlinks.contains_key(path) => {
                tracing::warn!("{shown} stays empty: it is a git repository that .gitmodules does not name");
                Ok(None)
            }
            None => Err(TreeError::Unusable(format!(
                "The path {shown} is a submodule that .gitmodules gives no URL. Add it with git submodule add, or \
                 remove it with git rm --cached, and push again."
            ))),
        }
    }

    /// Fetches and checks the tested version. It gives the target's version too, unless the server has lost that.
    async fn fetch_versions(
        &self,
        submodule: &Submodule,
        trusted: Option<&Sha>,
        access: Option<&Access>,
    ) -> Result<Option<Sha>, TreeError> {
        let Submodule { path, url, sha } = submodule;
        let fetch = async |commit| {
            self.fetch_commit_if_there(url, commit, access).await.with_context(|| format!("submodule {path}"))
        };
        let is_unchanged = trusted == Some(sha);
        if fetch(sha).await? == Presence::Missing {
            let lack = format!("{path} is at commit {sha}, which {} does not have", without_credentials(url));
            return Err(if is_unchanged {
                anyhow!("the target's submodule {lack}").into()
            } else {
                TreeError::Unusable(format!("The submodule {lack}. Push that commit there, and then ask for a retest."))
            });
        }
        if is_unchanged {
            return Ok(trusted.cloned());
        }
        let trusted = match trusted {
            Some(commit) if fetch(commit).await? == Presence::Present => Some(commit),
            _ => None,
        };
        match self.check_paths(url, trusted, sha).await {
            Ok(()) => Ok(trusted.cloned()),
            Err(TreeError::Unusable(advice)) => {
                Err(TreeError::Unusable(format!("The submodule {path} cannot be checked out. {advice}")))
            }
            Err(trouble) => Err(trouble),
        }
    }
}

/// Where to fetch the submodule at `path` of the repository at `parent`.
async fn source_of(parent: &str, path: &str, url: &str) -> Result<String> {
    // A user's own checkout of it may hold commits that are not pushed yet.
    if is_local(parent) && tokio::fs::metadata(Path::new(parent).join(path).join(".git")).await.is_ok() {
        return Ok(format!("{parent}/{path}"));
    }
    ensure!(is_local(parent) || !is_local(url), "submodule {path} names a folder on the bot's machine: {url}");
    Ok(url.to_owned())
}

fn is_local(url: &str) -> bool {
    url.starts_with("file:") || !url.split('/').next().is_some_and(|start| start.contains(':'))
}

/// Servers give one repository with and without a final `.git`.
fn is_same_url(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|url| url.trim_end_matches('/').trim_end_matches(".git"));
    one == other
}

#[cfg(test)]
mod tests {
    use super::source_of;

    #[tokio::test]
    async fn a_remote_repository_cannot_name_a_local_folder() {
        for declared in ["/srv/private", "file:///srv/private", "private"] {
            assert!(source_of("https://example.org/a/b", "sub", declared).await.is_err(), "{declared}");
        }
    }
}
