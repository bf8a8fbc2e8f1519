//! Where a commit, or a place in the source, is on the web.

use std::path::{Component, Path};

use crate::model::{Plan, Repo, Sha, url_path};

pub fn commit_url(repo: &Repo, commit: &Sha) -> String {
    format!("{}/commit/{commit}", repo.html_url)
}

/// The file at the tested head, in the repository with this web address. Absent unless the path lies in the checkout,
/// and outside its submodules.
pub fn place_url(repository: &str, plan: &Plan, file: &str, line: Option<u32>) -> Option<String> {
    let file = file.trim_start_matches("./");
    let path = Path::new(file);
    let is_inside = !file.is_empty() && path.components().all(|part| matches!(part, Component::Normal(_)));
    let is_in_submodule = plan.code()?.sources.submodules.iter().any(|submodule| path.starts_with(&submodule.path));
    // A linker names a source without its folder, and gives no line.
    let lacks_its_folder = line.is_none() && !file.contains('/');
    // GitHub shows some files rendered, and so without their lines, unless it is asked for the plain text.
    let is_rendered = path.extension().is_some_and(|extension| extension == "md" || extension == "rst");
    let query = if is_rendered { "?plain=1" } else { "" };
    let anchor = line.map_or(String::new(), |line| format!("{query}#L{line}"));
    (is_inside && !is_in_submodule && !lacks_its_folder)
        .then(|| format!("{repository}/blob/{}/{}{anchor}", plan.head, url_path(file)))
}
