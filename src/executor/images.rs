//! Finds out what the images of jobs hold, by asking the hosts of their executors.
//!
//! The host notes each digest with the times of the image's files, so only a changed image is read again, whichever
//! process asks.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::enclosure::image_functions;
use super::error::ExecutorResult;
use super::host::ShellHost;
use super::shell::Script;
use crate::config::{Container, ImageContent, Job, Settings};
use crate::model::{AttemptTag, ExecutorName};

/// Sets the `content` of each job's container to what its image holds now.
pub async fn pin_images(jobs: &mut [Job], settings: &Settings) {
    let mut sharers = BTreeMap::<_, Vec<&mut Container>>::new();
    for Job { executor, container, .. } in jobs {
        if let Some(container) = container {
            let key = (&*executor, container.runtime, container.image.clone());
            sharers.entry(key).or_default().push(container);
        }
    }
    let pinnings = sharers.into_iter().map(|((executor, ..), containers)| pin(executor, containers, settings));
    join_all(Vec::from_iter(pinnings)).await;
}

/// `containers` all name one image.
async fn pin(executor: &ExecutorName, containers: Vec<&mut Container>, settings: &Settings) {
    let content = match digest(executor, containers[0], settings).await {
        Ok(digest) => digest.map(ImageContent::Digest),
        Err(error) => {
            tracing::warn!(%executor, "cannot tell what the image {} holds: {error}", containers[0].image);
            Some(ImageContent::Unknown(AttemptTag::random().to_string()))
        }
    };
    for container in containers {
        container.content.clone_from(&content);
    }
}

async fn digest(name: &ExecutorName, container: &Container, settings: &Settings) -> ExecutorResult<Option<String>> {
    let Some(executor) = settings.executors.get(name) else { return Ok(None) };
    let Some(host) = executor.host() else { return Ok(None) };
    let ShellHost { transport, supervisor, .. } = ShellHost::new(host, executor.max_log, None, settings);
    let script = Script::default()
        .set_list("hidden", &supervisor.hidden)
        .then(&image_functions(container, &host.containers, &supervisor.memos))
        .call("answer_for_image", [""; 0]);
    // Reading a large image for the first time takes as long as a transfer.
    let mut answer = Vec::new();
    transport.transfer(&script, tokio::io::empty(), &mut answer, 1024).await?;
    let digest = String::from_utf8_lossy(&answer).trim().to_owned();
    Ok(Some(digest).filter(|digest| !digest.is_empty()))
}
