//! The last word on a pull request whose repository is no longer watched.

use anyhow::Result;

use super::context::PublisherContext;
use super::shown::{CheckShown, CommentShown, StatusShown, check_slot, comment_slot, status_slot};
use crate::github::{RepoClient, Status};
use crate::model::{Pull, STATUS_MARKER, Standing, StatusState, Verdict};
use crate::render::{NO_LONGER_TESTED, NO_LONGER_TESTED_DETAIL};

/// Ends the status, the check run and the comment that promise a result which will not come. The names of those are
/// gone with the settings, so it goes by what was written. Each is noted as unknown first, and so is written anew if
/// the repository comes back.
pub async fn sign_off(context: &PublisherContext, client: &RepoClient, pull: &Pull, standing: &Standing) -> Result<()> {
    if !matches!(standing.verdict, Verdict::Starting | Verdict::Running) {
        return Ok(());
    }
    let store = &context.store;
    let repo = client.repo().id;
    let number = pull.number;
    let testing = Some((StatusState::Pending, standing.descriptions().tests));
    let prefix = status_slot(&pull.head, "");
    for slot in store.published_slots(repo, number, &prefix)? {
        if store.published::<StatusShown>(repo, &slot)?.is_some_and(|shown| shown.status == testing) {
            store.set_published(repo, &slot, Some(number), &StatusShown::default())?;
            let name = slot[prefix.len()..].to_owned();
            let status =
                Status { context: name, state: StatusState::Error, description: NO_LONGER_TESTED.into(), url: None };
            tokio::time::sleep(context.write_interval).await;
            client.set_status(&pull.head, &status).await?;
        }
    }
    let slot = comment_slot(number);
    if let Some(id) = store.published::<CommentShown>(repo, &slot)?.and_then(|shown| shown.id) {
        store.set_published(repo, &slot, Some(number), &CommentShown { id: Some(id), ..CommentShown::default() })?;
        tokio::time::sleep(context.write_interval).await;
        client
            .edit_comment(id, &format!("{STATUS_MARKER}\n### 🚫 {NO_LONGER_TESTED}\n\n{NO_LONGER_TESTED_DETAIL}"))
            .await?;
    }
    let slot = check_slot(number, &pull.head);
    if let Some(shown @ CheckShown { id: Some(id), may_have_concluded: false, .. }) = store.published(repo, &slot)? {
        store.set_published(
            repo,
            &slot,
            Some(number),
            &CheckShown { digest: None, may_have_concluded: true, ..shown },
        )?;
        tokio::time::sleep(context.write_interval).await;
        client.cancel_check(id, NO_LONGER_TESTED, NO_LONGER_TESTED_DETAIL).await?;
    }
    Ok(())
}
