//! What people do to a repository of the stand-in, and what they see there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::git::Commit;
use super::records::{Access, HubCheck, HubIssue, HubStatus, Pull, Repo};
use super::required_checks::RuleKind;
use super::world::World;

#[derive(Clone)]
pub struct HubRepo {
    pub(super) world: Arc<Mutex<World>>,
    pub(super) id: u64,
}

impl HubRepo {
    pub(super) fn record(&self) -> MappedMutexGuard<'_, Repo> {
        MutexGuard::map(self.world.lock(), |world| world.repo(self.id))
    }

    /// For a change that shows in every listed pull request.
    fn alter(&self, change: impl FnOnce(&mut Repo)) {
        let mut world = self.world.lock();
        change(world.repo(self.id));
        world.epoch += 1;
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn name(&self) -> String {
        self.record().name.clone()
    }

    pub fn clone_url(&self) -> String {
        let name = self.name();
        format!("{}/{name}.git", self.world.lock().url)
    }

    /// The bare repository.
    pub fn git_dir(&self) -> PathBuf {
        self.world.lock().git.dir(self.id)
    }

    /// What git prints there, trimmed. It is for looking: the API would not notice a change.
    pub fn git(&self, args: &[&str]) -> String {
        self.world.lock().git.ask(self.id, args).expect("git").trim().into()
    }

    /// What `git show` prints of a commit, a range or `COMMIT:PATH`, if there is such a thing.
    pub fn show(&self, object: &str) -> Option<String> {
        self.world.lock().git.ask(self.id, &["show", "--end-of-options", object, "--"]).ok()
    }

    pub fn grant(&self, user: &str, access: Access) {
        self.record().access.insert(user.to_lowercase(), access);
    }

    /// Of a private repository, the user then sees nothing.
    pub fn revoke(&self, user: &str) {
        self.record().access.remove(&user.to_lowercase());
    }

    /// From now on, git needs credentials too.
    pub fn make_private(&self) {
        self.alter(|repo| repo.private = true);
    }

    pub fn star(&self) {
        self.record().stars += 1;
    }

    pub fn uninstall_app(&self) {
        self.record().installation = None;
    }

    /// Makes branch protection refuse every merge through the API with this reason, or lifts it.
    pub fn protect(&self, reason: Option<&str>) {
        self.record().protection = reason.map(Into::into);
    }

    /// Refuses merges through the API until the head has passed under each of these names. They may be the bot's
    /// own statuses and check run, or those of `HubPull::report_check`.
    pub fn require_checks(&self, kind: RuleKind, names: &[&str]) {
        let required = &mut self.record().required_checks;
        required.kind = kind;
        required.names = names.iter().map(|&name| name.into()).collect();
    }

    /// The old name redirects.
    pub fn rename(&self, name: &str) {
        self.alter(|repo| repo.former_names.push(std::mem::replace(&mut repo.name, name.into())));
    }

    /// Pull requests from it stay, without a head repository.
    pub fn delete(self) {
        let mut world = self.world.lock();
        world.repos.remove(&self.id);
        world.epoch += 1;
    }

    /// The fork that `owner` has, made now if need be.
    pub fn fork(&self, owner: &str) -> Self {
        let name = self.name().split('/').nth(1).map(|name| format!("{owner}/{name}")).expect("owner/name");
        let mut world = self.world.lock();
        let id = world.find_repo(&name).map(|fork| fork.id).unwrap_or_else(|| {
            let id = world.add_repo(&name);
            let branches = world.repo(self.id).branches.clone();
            world.git.set_refs(id, branches.iter().map(|(name, tip)| (format!("refs/heads/{name}"), Some(&**tip))));
            let fork = world.repo(id);
            fork.fork_of = Some(self.id);
            fork.installation = None;
            fork.branches = branches;
            id
        });
        Self { world: self.world.clone(), id }
    }

    pub fn tip(&self, branch: &str) -> String {
        self.record().branches.get(branch).cloned().expect("no such branch")
    }

    pub(super) fn default_branch(&self) -> String {
        self.record().default_branch.clone()
    }

    /// Creates the branch if need be.
    pub fn set_default_branch(&self, branch: &str) {
        if !self.record().branches.contains_key(branch) {
            self.set_branch(branch, &self.tip(&self.default_branch()));
        }
        self.git(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]);
        self.alter(|repo| repo.default_branch = branch.into());
    }

    /// Pushes a commit and gives its SHA. A new branch starts from the default one.
    pub fn commit(&self, branch: &str, commit: impl Into<Commit>) -> String {
        let mut world = self.world.lock();
        let Repo { branches, default_branch, .. } = world.repo(self.id);
        let parent = branches.get(branch).or(branches.get(default_branch)).cloned();
        let sha = world.commit(parent.as_deref(), commit.into());
        world.set_branch(self.id, branch, &sha);
        sha
    }

    /// Creates a branch or moves it anywhere, by force if need be.
    pub fn set_branch(&self, branch: &str, commit: &str) {
        self.world.lock().set_branch(self.id, branch, commit);
    }

    /// As on GitHub, this closes the pull requests from it and to it.
    pub fn delete_branch(&self, branch: &str) {
        let mut world = self.world.lock();
        world.git.set_refs(self.id, [(format!("refs/heads/{branch}"), None)]);
        world.repo(self.id).branches.remove(branch);
        let owner = world.repo(self.id).owner().to_owned();
        let affected = |repo, issue: &HubIssue| {
            let Pull { head_repo, head_branch, target, .. } = issue.pull();
            [(*head_repo, head_branch.as_str()), (repo, target.as_str())].contains(&(self.id, branch))
        };
        for key in world.open_pulls(affected) {
            world.set_open(key, &owner, false);
        }
    }

    /// The labels that the repository has.
    pub fn labels(&self) -> Vec<String> {
        self.record().labels.clone()
    }

    /// Open and closed ones, without the pull requests.
    pub fn issues(&self) -> Vec<HubIssue> {
        self.record().issues.values().filter(|issue| issue.pull.is_none()).cloned().collect()
    }

    /// Every status that was set on a commit, oldest first.
    pub fn status_history(&self, commit: &str) -> Vec<HubStatus> {
        self.record().statuses.iter().filter(|status| status.commit == commit).cloned().collect()
    }

    /// The latest status of each context.
    pub fn statuses(&self, commit: &str) -> BTreeMap<String, HubStatus> {
        self.status_history(commit).into_iter().map(|status| (status.context.clone(), status)).collect()
    }

    /// Oldest first; GitHub shows the last of each name.
    pub fn checks(&self, commit: &str) -> Vec<HubCheck> {
        let now = self.world.lock().now();
        self.record().age_checks(now);
        self.record().checks.iter().filter(|check| check.commit == commit).cloned().collect()
    }
}
