//! Limits, expiry, outages, renames and wrong settings.

use std::sync::atomic::{AtomicUsize, Ordering};

use secrecy::ExposeSecret;

use super::*;
use crate::demo::{Intercept, Reply};
use crate::model::between;

/// Treats the next `count` requests so.
fn intercept(hub: &Hub, count: usize, how: Intercept) {
    let seen = AtomicUsize::new(0);
    hub.set_hook(move |_| if seen.fetch_add(1, Ordering::Relaxed) < count { how.clone() } else { Intercept::Proceed });
}

/// The wait that a refused call asks for, in whole minutes.
async fn minutes_to_wait(hub: &Hub, client: &RepoClient) -> u64 {
    match client.create_comment(1, "Text").await {
        Err(GitHubError::RateLimited { until }) => between(hub.clock().now(), until).as_secs().div_ceil(60),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_spent_quota_stops_one_installation_until_its_reset() {
    let Scene { hub, github, client, .. } = scene().await;
    let [sibling, foreign] = ["example/solvers", "other/solvers"].map(|name| hub.create_repo(name, [("README", "")]));
    let sibling = github.repository(&sibling.name().into()).await.unwrap();
    let foreign = github.repository(&foreign.name().into()).await.unwrap();
    assert_eq!((client.quota_left(), foreign.quota_left()), (Some(4998), Some(4999)));
    hub.set_quota(2);
    hub.advance(20 * MINUTE);
    assert_eq!(minutes_to_wait(&hub, &client).await, 40);

    hub.clear_log();
    assert!(matches!(sibling.open_pulls().await, Err(GitHubError::RateLimited { .. })));
    assert!(hub.requests().is_empty());
    foreign.open_pulls().await.unwrap();
    hub.advance(41 * MINUTE);
    assert_eq!(client.quota_left(), None);
    client.open_pulls().await.unwrap();
}

#[tokio::test]
async fn a_secondary_limit_is_obeyed_or_backed_off_from() {
    let Scene { hub, pull, client, .. } = scene().await;
    intercept(&hub, 3, Intercept::Instead(Reply::error(403, "You have exceeded a secondary rate limit.")));
    for minutes in [1, 2, 4] {
        assert_eq!(minutes_to_wait(&hub, &client).await, minutes);
        hub.advance(minutes as u32 * MINUTE);
    }
    client.pull(FIRST).await.unwrap();
    intercept(&hub, 1, Intercept::Instead(Reply::raw(429, "")));
    assert_eq!(minutes_to_wait(&hub, &client).await, 1);
    hub.advance(MINUTE);
    intercept(&hub, 1, Intercept::Instead(Reply::raw(403, "").with_header("retry-after", 600)));
    assert_eq!(minutes_to_wait(&hub, &client).await, 10);
    assert!(pull.comments().is_empty());
}

#[tokio::test]
async fn a_token_is_renewed_once_before_it_expires_or_when_it_is_rejected() {
    let Scene { hub, pull, client, .. } = scene().await;
    let count = |status| hub.requests().iter().filter(|exchange| exchange.status == Some(status)).count();
    hub.advance(55 * MINUTE);
    client.activity(FIRST, Flood::TooLong).await.unwrap();
    assert_eq!((count(201), count(401)), (1, 0));
    hub.advance(MINUTE);
    hub.expire_tokens();
    client.activity(FIRST, Flood::TooLong).await.unwrap();
    assert_eq!(count(201), 2);
    hub.advance(MINUTE);
    hub.expire_tokens();
    client.create_comment(1, "Text").await.unwrap();
    assert_eq!(pull.comments().len(), 1);
}

#[tokio::test]
async fn asking_for_a_token_outlasts_an_outage_and_obeys_a_limit() {
    let Scene { hub, client, .. } = scene().await;
    let first = client.git_token().await.unwrap();
    hub.advance(55 * MINUTE);
    intercept(&hub, 2, Intercept::Instead(Reply::raw(502, "<html>")));
    assert_ne!(client.git_token().await.unwrap().expose_secret(), first.expose_secret());

    hub.advance(55 * MINUTE);
    intercept(&hub, 1, Intercept::Instead(Reply::error(403, "You have exceeded a secondary rate limit.")));
    assert_eq!(minutes_to_wait(&hub, &client).await, 1);
    hub.clear_log();
    assert_eq!(minutes_to_wait(&hub, &client).await, 1);
    assert!(hub.requests().is_empty());
    hub.advance(MINUTE);
    client.pull(FIRST).await.unwrap();
}

#[tokio::test]
async fn a_clock_that_is_fast_is_corrected_at_the_first_refusal() {
    let Scene { hub, .. } = scene().await;
    let fast = Clock::default();
    fast.advance(5 * MINUTE);
    let github = connect(hub.app_key(), fast, |key| app_settings(&hub, key)).unwrap();
    github.repository(&"example/kernels".into()).await.unwrap().pull(FIRST).await.unwrap();
    assert_eq!(hub.requests().iter().filter(|exchange| exchange.status == Some(401)).count(), 1);
}

#[tokio::test]
async fn reads_are_tried_again_and_writes_never() {
    let Scene { hub, pull, client, .. } = scene().await;
    let outage = Intercept::After(Reply::raw(502, "<html>"));
    intercept(&hub, 2, outage.clone());
    client.pull(FIRST).await.unwrap();
    intercept(&hub, 3, outage.clone());
    assert_says(client.pull(FIRST).await.unwrap_err(), "GET /api/v3/repos/example/kernels/pulls/1: 502 Bad Gateway");
    for (round, fault) in [outage, Intercept::After(Reply::raw(201, "{\"id\""))].into_iter().enumerate() {
        intercept(&hub, 1, fault);
        assert!(matches!(client.create_comment(1, "Text").await, Err(GitHubError::Unavailable(_))));
        assert_eq!(pull.comments().len(), round + 1);
    }
}

#[tokio::test]
async fn large_answers_take_turns_and_one_past_the_limit_is_refused() {
    let Scene { hub, client, .. } = scene().await;
    let padded = |bytes| Intercept::Instead(Reply::raw(200, format!("[]{}", " ".repeat(bytes))));
    let account = &client.account;
    let request = transport::Request::get(client.url("labels"));
    intercept(&hub, 2, padded(4 << 20));
    let first = account.send(&request).await.unwrap();
    let mut second = std::pin::pin!(account.send(&request));
    assert!(tokio::time::timeout(Duration::from_secs(1), &mut second).await.is_err());
    client.pull(FIRST).await.unwrap();
    drop(first);
    second.await.unwrap();

    intercept(&hub, 1, padded(64 << 20));
    assert_says(account.send(&request).await.err().unwrap(), "larger than 64 MiB");
}

#[tokio::test]
async fn a_hung_connection_times_out() {
    let hub = Hub::start().unwrap();
    hub.set_hook(|_| Intercept::Hang);
    let timeout = Duration::from_millis(50);
    let impatient = |token| GitHubSettings { timeout, ..settings(&hub.api_url(), GitHubAuth::Token(token)) };
    let github = connect(hub.token_for("machine"), hub.clock(), impatient).unwrap();
    assert_says(github.login().await.unwrap_err(), "timed out");
}

#[tokio::test]
async fn a_renamed_repository_is_followed_by_writes_and_reads() {
    let Scene { hub, repo, pull, github, client } = scene().await;
    repo.rename("example/blas");
    client.create_comment(1, "Text").await.unwrap();
    assert_eq!(pull.comments().len(), 1);
    assert!(client.open_pulls().await.unwrap().value[0].html_url.ends_with("/example/blas/pull/1"));
    client.open_pulls().await.unwrap();
    hub.clear_log();
    client.open_pulls().await.unwrap();
    assert_eq!(hub.billed(), 0);
    let found = github.repository(&"example/kernels".into()).await.unwrap();
    assert_eq!((found.repo().id, found.repo().name.as_str()), (client.repo().id, "example/blas"));
}

#[tokio::test]
async fn the_token_goes_to_no_other_server() {
    let (Scene { hub, client, .. }, other) = (scene().await, Hub::start().unwrap());
    let elsewhere = format!("{}/user?page=2", other.api_url());
    intercept(&hub, 1, Intercept::Instead(Reply::raw(307, "").with_header("location", &elsewhere)));
    assert_says(client.pull(FIRST).await.unwrap_err(), "redirected to another server");
    let link = format!("<{elsewhere}>; rel=\"next\"");
    intercept(&hub, 1, Intercept::Instead(Reply::raw(200, "[]").with_header("link", link)));
    client.open_pulls().await.unwrap();
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_wrong_set_up_says_how_to_mend_it() {
    let Scene { hub, repo, pull, github, client } = scene().await;
    hub.set_app_permission("checks", Some("read"));
    let refused = client.create_check(&head(&pull), &check(CheckState::Queued)).await.unwrap_err();
    assert_says(refused, "grant the permission checks=write");

    repo.uninstall_app();
    hub.advance(MINUTE);
    hub.expire_tokens();
    assert_says(client.branch_tip(&"main".into()).await.unwrap_err(), "install the App again");
    assert_says(github.repository(&repo.name().into()).await.err().unwrap(), "not installed on example/kernels");
    assert_says(machine_account(&hub.api_url(), "wrong").login().await.unwrap_err(), "check the token");

    let app = |key| app_settings(&hub, key);
    assert_says(connect("ghp_token", hub.clock(), app).err().unwrap(), "github.private_key_file is not");
    let token = |token| settings(&hub.api_url(), GitHubAuth::Token(token));
    assert_says(connect("\n", hub.clock(), token).err().unwrap(), "token is empty");
    let with_ca = |key| GitHubSettings { ca_file: Some(repo.git_dir().join("HEAD")), ..app(key) };
    assert_says(connect(hub.app_key(), hub.clock(), with_ca).err().unwrap(), "holds no certificate");
}

#[tokio::test]
async fn a_key_works_however_an_editor_saved_it() {
    let hub = Hub::start().unwrap();
    let windows = format!("\u{feff}{}\r\n", hub.app_key().replace('\n', " \r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf16] {
        let github = connect(saved, hub.clock(), |key| app_settings(&hub, key)).unwrap();
        assert_eq!(github.login().await, Ok(Hub::BOT.into()));
    }
}
