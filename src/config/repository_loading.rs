//! From an entry of `repositories` to a `Repository`, with the names of its labels and statuses.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::error::Fault;
use super::globs::compile;
use super::job_file;
use super::repository::{Inherited, JobSource, Labels, Repository, StatusNames};
use super::settings_file::{LabelKeys, RepositoryKeys, StatusKeys};
use super::values::Title;
use super::yaml::Node;
use crate::model::Label;

/// The jobs of an operator's file are left for the caller, which has the executors to check them against.
pub fn repository(
    folder: &Path,
    keys: RepositoryKeys,
    node: &Node,
    site_labels: &Labels,
    site_statuses: &StatusNames,
) -> Result<Repository, Fault> {
    let jobs = match (keys.jobs, keys.jobs_in_repo) {
        (Some(_), None) => JobSource::File(Arc::new([])),
        (None, Some(path)) => JobSource::InRepo(path.0),
        _ => return Err(node.fault("a repository needs either `jobs` or `jobs_in_repo`")),
    };
    if keys.branches.as_ref().is_some_and(Vec::is_empty) {
        return Err(node.at("branches").fault("no branch would be served; leave `branches` out to serve all"));
    }
    let usual = Repository::new(keys.name.0.into(), jobs);
    let alias = keys.alias.map_or(usual.alias, |alias| alias.0.into());
    job_file::check_alias(&alias, node)?;
    let merge_batch = keys.merge_batch.map_or(usual.merge_batch, |count| count.0);
    let github_merge_queue = keys.github_merge_queue.unwrap_or(usual.github_merge_queue);
    if merge_batch > 1 && github_merge_queue {
        return Err(node.at("merge_batch").fault("GitHub's merge queue makes its own groups; leave `merge_batch` out"));
    }
    Ok(Repository {
        alias,
        branches: keys.branches.map(|patterns| compile(patterns, node.at("branches"))).transpose()?,
        trusted_teams: keys.trusted.teams.into_iter().map(|team| team.0.into()).collect(),
        trusted_users: keys.trusted.users.into_iter().map(|user| user.0.into()).collect(),
        approvals: keys.approvals.unwrap_or(usual.approvals),
        inspection_label: keys.inspection_label.unwrap_or(usual.inspection_label),
        label_quiet_period: keys.label_quiet_period.map_or(usual.label_quiet_period, |wait| wait.0),
        ignore_older_than: keys.ignore_older_than.map_or(usual.ignore_older_than, |wait| wait.0),
        advisory: keys.advisory.unwrap_or(usual.advisory),
        stale_after: keys.stale_after.map_or(usual.stale_after, |lifetime| lifetime.0),
        stale_on_target_change: keys.stale_on_target_change.unwrap_or(usual.stale_on_target_change),
        notify: keys.notify.unwrap_or(usual.notify),
        log_tail: keys.log_tail.unwrap_or(usual.log_tail),
        automerge: keys.automerge.map_or(usual.automerge, |method| method.0),
        merge_batch,
        github_merge_queue,
        fail_fast: keys.fail_fast.unwrap_or(usual.fail_fast),
        bisect: keys.bisect.unwrap_or(usual.bisect),
        overrider_teams: keys.overriders.teams.into_iter().map(|team| team.0.into()).collect(),
        overrider_users: keys.overriders.users.into_iter().map(|user| user.0.into()).collect(),
        labels: labels(keys.labels, site_labels, node)?,
        statuses: status_names(keys.statuses, site_statuses, node)?,
        inherited: Inherited {
            retry: keys.retry.over(usual.inherited.retry),
            controls: keys.controls.unwrap_or(usual.inherited.controls),
            submodules: keys.submodules.unwrap_or(usual.inherited.submodules),
            dependencies: job_file::dependencies(keys.dependencies, node.at("dependencies"), Some(folder))?,
        },
        ..usual
    })
}

/// A dependency's variables would overwrite those of the pull request.
pub fn check_own_alias(repository: &Repository, node: &Node) -> Result<(), Fault> {
    let mut dependencies =
        repository.jobs.known().iter().flat_map(|job| &job.dependencies).chain(&repository.inherited.dependencies);
    if dependencies.any(|dependency| dependency.alias == repository.alias) {
        let cause = format!("`{}` is the alias of both the repository and a dependency", repository.alias);
        return Err(node.at("dependencies").fault(cause));
    }
    Ok(())
}

pub fn labels(keys: LabelKeys, usual: &Labels, parent: &Node) -> Result<Labels, Fault> {
    let or = |name: Option<Title>, usual: &Label| name.map_or_else(|| usual.clone(), |name| name.0.into());
    let labels = Labels {
        inspected: or(keys.inspected, &usual.inspected),
        retest: or(keys.retest, &usual.retest),
        wip: or(keys.wip, &usual.wip),
        stale: or(keys.stale, &usual.stale),
        automerge: or(keys.automerge, &usual.automerge),
    };
    if all_differ(&labels.all()) { Ok(labels) } else { Err(parent.at("labels").fault("two labels have the same name")) }
}

pub fn status_names(keys: StatusKeys, usual: &StatusNames, parent: &Node) -> Result<StatusNames, Fault> {
    let or = |name: Option<Title>, usual: &str| name.map_or_else(|| usual.to_owned(), |name| name.0);
    let names = StatusNames {
        inspection: or(keys.inspection, &usual.inspection),
        tests: or(keys.tests, &usual.tests),
        review: or(keys.review, &usual.review),
        check: or(keys.check, &usual.check),
    };
    // GitHub would let one overwrite the other, whatever their case.
    if all_differ(&[&names.inspection, &names.tests, &names.review].map(|name| name.to_lowercase())) {
        Ok(names)
    } else {
        Err(parent.at("statuses").fault("two statuses have the same name"))
    }
}

pub fn all_differ<T: Ord>(items: &[T]) -> bool {
    BTreeSet::from_iter(items).len() == items.len()
}
