//! What people do to a pull request of the stand-in, and what they see there. `user` is who acts.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::git::Commit;
use super::records::{HubCheck, HubComment, HubIssue, HubStatus, Review};
use super::repo::HubRepo;
use super::required_checks::CheckProgress;
use super::world::{IssueKey, World};

#[derive(Clone)]
pub struct HubPull {
    pub(super) world: Arc<Mutex<World>>,
    pub(super) key: IssueKey,
}

impl HubPull {
    fn record(&self) -> MappedMutexGuard<'_, HubIssue> {
        MutexGuard::map(self.world.lock(), |world| world.issue_mut(self.key))
    }

    fn repo(&self) -> HubRepo {
        HubRepo { world: self.world.clone(), id: self.key.0 }
    }

    /// The repository that holds the head branch.
    pub fn source(&self) -> HubRepo {
        HubRepo { world: self.world.clone(), id: self.record().pull().head_repo }
    }

    pub fn number(&self) -> u64 {
        self.key.1
    }

    pub fn url(&self) -> String {
        self.world.lock().html_url(self.key)
    }

    pub fn head(&self) -> String {
        self.record().pull().head.clone()
    }

    pub fn branch(&self) -> String {
        self.record().pull().head_branch.clone()
    }

    /// Adds a commit, and gives the new head.
    pub fn push(&self, commit: impl Into<Commit>) -> String {
        self.source().commit(&self.branch(), commit)
    }

    /// Replaces all commits by one on the target's tip, and gives the new head.
    pub fn force_push(&self, commit: impl Into<Commit>) -> String {
        let target = self.record().pull().target.clone();
        let tip = self.repo().tip(&target);
        let head = self.world.lock().commit(Some(&tip), commit.into());
        self.reset_to(&head);
        head
    }

    /// Pushes a commit that exists, such as an earlier head.
    pub fn reset_to(&self, commit: &str) {
        self.source().set_branch(&self.branch(), commit);
    }

    pub fn describe(&self, title: &str, body: &str) {
        let mut world = self.world.lock();
        let issue = world.touch(self.key);
        issue.title = title.into();
        issue.body = body.into();
    }

    pub fn retarget(&self, user: &str, target: &str) {
        let tip = self.repo().tip(target);
        let mut world = self.world.lock();
        let pull = world.issue_mut(self.key).pull_mut();
        pull.target = target.into();
        pull.base_sha = tip;
        world.add_event(self.key, "base_ref_changed", user, None);
    }

    pub fn set_draft(&self, user: &str, draft: bool) {
        let mut world = self.world.lock();
        world.issue_mut(self.key).pull_mut().draft = draft;
        world.add_event(self.key, if draft { "convert_to_draft" } else { "ready_for_review" }, user, None);
    }

    pub fn label(&self, user: &str, label: &str) {
        self.world.lock().add_label(self.key, user, label);
    }

    pub fn unlabel(&self, user: &str, label: &str) {
        self.world.lock().remove_label(self.key, user, label);
    }

    /// Gives the comment's id.
    pub fn comment(&self, user: &str, body: &str) -> u64 {
        self.world.lock().add_comment(self.key, user, body)
    }

    pub fn edit_comment(&self, id: u64, body: &str) {
        self.world.lock().edit_comment(self.key, id, body);
    }

    pub fn delete_comment(&self, id: u64) {
        self.world.lock().touch(self.key).comments.retain(|comment| comment.id != id);
    }

    /// Reviews the head with one of GitHub's states, such as `CHANGES_REQUESTED`, and gives the review's id.
    pub fn review(&self, user: &str, state: &str) -> u64 {
        self.review_saying(user, state, "")
    }

    /// Like [`Self::review`], with the text that the reviewer typed above the verdict.
    pub fn review_saying(&self, user: &str, state: &str, body: &str) -> u64 {
        let mut world = self.world.lock();
        let id = world.new_id();
        let at = world.now();
        let pull = world.touch(self.key).pull_mut();
        let commit = pull.head.clone();
        pull.reviews.push(Review { id, author: user.into(), state: state.into(), body: body.into(), commit, at });
        id
    }

    /// Submits a `PENDING` review. It keeps its id and its place in the list.
    pub fn submit_review(&self, id: u64, state: &str) {
        let now = self.world.lock().now();
        self.change_review(id, |review| {
            review.state = state.into();
            review.at = now;
        });
    }

    /// As on GitHub, nothing in the review shows that it was edited.
    pub fn edit_review(&self, id: u64, body: &str) {
        self.change_review(id, |review| review.body = body.into());
    }

    fn change_review(&self, id: u64, change: impl FnOnce(&mut Review)) {
        let mut world = self.world.lock();
        let mut reviews = world.touch(self.key).pull_mut().reviews.iter_mut();
        change(reviews.find(|review| review.id == id).expect("no such review"));
    }

    pub fn approve(&self, user: &str) -> u64 {
        self.review(user, "APPROVED")
    }

    pub fn dismiss_review(&self, id: u64) {
        self.change_review(id, |review| review.state = "DISMISSED".into());
    }

    /// Another service reports on the head. As on GitHub, the pull request's `updated_at` does not move.
    pub fn report_check(&self, name: &str, progress: CheckProgress) {
        let key = (self.head(), name.into());
        self.world.lock().repo(self.key.0).required_checks.reported_by_others.insert(key, progress);
    }

    /// Makes old reviews name the current head, as GitHub may after "Update branch".
    pub fn move_reviews_to_head(&self) {
        let head = self.head();
        self.record().pull_mut().reviews.iter_mut().for_each(|review| review.commit.clone_from(&head));
    }

    pub fn close(&self, user: &str) {
        self.world.lock().set_open(self.key, user, false);
    }

    /// The head catches up with what was pushed meanwhile.
    pub fn reopen(&self, user: &str) {
        let tip = self.source().tip(&self.branch());
        let mut world = self.world.lock();
        world.set_open(self.key, user, true);
        world.set_head(self.key, &tip);
    }

    /// Merges by hand, and gives the merge commit.
    pub fn merge(&self, user: &str) -> String {
        self.world.lock().merge(self.key, user, "merge").expect("a pull request that merges cleanly")
    }

    /// Its title, author, times and the rest of its conversation.
    pub fn issue(&self) -> HubIssue {
        self.record().clone()
    }

    pub fn is_open(&self) -> bool {
        self.record().is_open()
    }

    pub fn merge_commit(&self) -> Option<String> {
        self.record().pull().merge_commit.clone()
    }

    pub fn labels(&self) -> Vec<String> {
        self.record().labels.clone()
    }

    pub fn comments(&self) -> Vec<HubComment> {
        self.record().comments.clone()
    }

    /// The reactions to a comment, such as `+1`.
    pub fn reactions(&self, comment: u64) -> Vec<String> {
        self.world.lock().comment(self.key, comment).reactions.iter().map(|(_, content)| content.clone()).collect()
    }

    /// The head's latest status of each context.
    pub fn statuses(&self) -> BTreeMap<String, HubStatus> {
        self.repo().statuses(&self.head())
    }

    /// The head's check runs, oldest first.
    pub fn checks(&self) -> Vec<HubCheck> {
        self.repo().checks(&self.head())
    }
}
