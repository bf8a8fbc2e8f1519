//! Tells before a round starts whether a change has made a tree that no machine could check out.

use anyhow::Result;

use super::git::Access;
use super::mirror::Mirrors;
use super::tree_error::TreeError;
use crate::model::Sha;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usability {
    Usable,
    /// Whole sentences for the change's author: what is wrong, and what to do.
    Unusable(String),
}

/// Whether any of a round's jobs gets the submodules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubmoduleUse {
    CheckedOut,
    LeftEmpty,
}

impl SubmoduleUse {
    /// From each job's `submodules` key.
    pub fn of(wishes: impl IntoIterator<Item = bool>) -> Self {
        if wishes.into_iter().any(|is_wanted| is_wanted) { Self::CheckedOut } else { Self::LeftEmpty }
    }
}

impl Mirrors {
    /// Judges only what `commit` changes against `target`. Trouble that is not the change's own is an error, as when a
    /// submodule's server does not answer.
    pub async fn usability(
        &self,
        url: &str,
        commit: &Sha,
        target: &Sha,
        submodules: SubmoduleUse,
        access: Option<&Access>,
    ) -> Result<Usability> {
        let check = async {
            self.check_paths(url, Some(target), commit).await?;
            if submodules == SubmoduleUse::CheckedOut {
                self.find_submodules(url, commit, target, access).await?;
            }
            Ok(())
        };
        match check.await {
            Ok(()) => Ok(Usability::Usable),
            Err(TreeError::Unusable(advice)) => Ok(Usability::Unusable(advice)),
            Err(TreeError::Trouble(error)) => Err(error),
        }
    }
}
