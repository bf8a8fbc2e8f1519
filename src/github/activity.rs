//! What people have done on a pull request. Anyone can add to it, so only so much is read, and little of that kept.

use super::error::{Result, optional};
use super::repo::RepoClient;
use super::wire;
use crate::model::{
    Activity, Comment, CommentId, Event, Flood, LONGEST_CONVERSATION, Login, MARKER_PREFIX, OVERLONG_COMMANDS,
    PullNumber, STATUS_MARKER,
};

impl RepoClient {
    /// If a list is longer than the limit of `flood`, the answer holds only that.
    pub async fn activity(&self, number: PullNumber, flood: Flood) -> Result<Activity> {
        let reviews = format!("pulls/{number}/reviews");
        let (events, comments, reviews) = tokio::join!(
            self.events(number, flood),
            self.comments(number.0, flood.limit()),
            self.list_up_to(&reviews, wire::Review::into_model, flood.limit()),
        );
        let (Some(events), Some(mut comments), Some(reviews)) = (events?, comments?, reviews?) else {
            return Ok(Activity { flood: Some(flood), ..Activity::default() });
        };
        comments.retain(|Comment { body, .. }| {
            !body.starts_with(MARKER_PREFIX) || body == STATUS_MARKER || body == OVERLONG_COMMANDS
        });
        let mut activity = Activity { events, comments, ..Activity::default() };
        for review in reviews {
            activity.reviews.extend(review.verdict);
            activity.review_texts.extend(review.text);
        }
        // A review is listed where it was begun, which may be long before it was submitted.
        activity.reviews.sort_by_key(|review| review.submitted_at);
        activity.review_texts.sort_by_key(|text| text.submitted_at);
        Ok(activity)
    }

    /// Absent if there are more than the limit of `flood`.
    pub async fn events(&self, number: PullNumber, flood: Flood) -> Result<Option<Vec<Event>>> {
        let route = format!("issues/{number}/events");
        let listed = optional(self.list_up_to(&route, wire::Event::into_model, flood.limit()).await)?;
        // Some emulators serve no events. A missing pull request still fails, on its comments.
        let mut events = listed.unwrap_or(Some(Vec::new()));
        events.iter_mut().for_each(|events| events.sort_by_key(|event| (event.at, event.id)));
        Ok(events)
    }

    /// The oldest comment on an issue or pull request that starts with `marker`. None is found in a flood.
    pub async fn find_comment(&self, number: u64, author: &Login, marker: &str) -> Result<Option<CommentId>> {
        let comments = self.comments(number, LONGEST_CONVERSATION).await?.unwrap_or_default();
        let is_it = |comment: &&Comment| comment.author.as_ref() == Some(author) && comment.body == marker;
        Ok(comments.iter().find(is_it).map(|comment| comment.id))
    }

    async fn comments(&self, number: u64, most: usize) -> Result<Option<Vec<Comment>>> {
        self.list_up_to(&format!("issues/{number}/comments"), wire::Comment::into_model, most).await
    }
}
