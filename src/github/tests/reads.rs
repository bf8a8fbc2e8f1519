//! Reading: pages, ETags, and what becomes of GitHub's answers.

use serde_json::json;

use super::*;
use crate::demo::{Intercept, Reply};
use crate::model::{EventKind, OVERLONG_COMMANDS, PullState, ReviewVerdict, STATUS_MARKER, between, command_lines};

#[tokio::test]
async fn an_idle_poll_is_free_and_a_full_last_page_hides_nothing() {
    let Scene { hub, repo, client, .. } = scene().await;
    let pulls = repo.propose_many("maintainer", 199);
    let first = client.open_pulls().await.unwrap().value;
    assert!(first.iter().map(|pull| pull.number.0).eq(1..=200));

    hub.clear_log();
    let again = client.open_pulls().await.unwrap().value;
    assert_eq!((hub.billed(), again.len()), (0, 200));
    assert!(first.iter().zip(&again).all(|(first, again)| Arc::ptr_eq(first, again)), "parsed again");

    // Every entry embeds the count of open issues.
    repo.propose_many("maintainer", 1);
    assert_eq!(client.open_pulls().await.unwrap().value.len(), 201);
    assert_eq!(hub.billed(), 3);

    pulls[150].label("maintainer", "AT: WIP");
    assert!(client.open_pulls().await.unwrap().value[151].has(&"at: wip".into()));
    assert_eq!(hub.billed(), 4);
}

#[tokio::test]
async fn a_long_list_is_read_whole_when_its_latest_changes_may_not_tell_all() {
    let Scene { hub, repo, client, .. } = scene().await;
    let pulls = repo.propose_many("maintainer", 250);
    hub.advance(MINUTE);
    client.open_pulls().await.unwrap();
    repo.star();
    pulls[120..].iter().for_each(|pull| pull.label("maintainer", "bug"));
    let listed = client.open_pulls().await.unwrap().value;
    assert_eq!(listed.iter().filter(|pull| pull.has(&"bug".into())).count(), 130);

    // The deletion of a fork moves no `updated_at`.
    let from_fork = repo.propose("passer-by", [("dot.c", "")]);
    pulls[120..].iter().for_each(|pull| pull.unlabel("maintainer", "bug"));
    hub.advance(6 * MINUTE);
    client.open_pulls().await.unwrap();
    repo.star();
    from_fork.source().delete();
    hub.advance(6 * MINUTE);
    assert_eq!(client.open_pulls().await.unwrap().value[251].head_repo, None);
}

#[tokio::test]
async fn commands_are_kept_as_they_were_meant_and_nothing_around_them() {
    let Scene { hub: _hub, pull, client, .. } = scene().await;
    pull.comment("maintainer", "/autotest run a `\n\nText\n\n/autotest run b `\n```\n/autotest cancel\n```");
    pull.comment("outsider", &format!("<!-- autotester:reply 1 -->\n/autotest {}", "x".repeat(60_000)));
    pull.comment("outsider", &format!("/autotest {}", "é".repeat(60_000)));
    let comments = client.activity(FIRST, Flood::TooLong).await.unwrap().comments;
    assert_eq!(command_lines(&comments[0].body), ["/autotest run a `", "/autotest run b `"]);
    assert_eq!((comments.len(), comments[1].body.as_str()), (2, OVERLONG_COMMANDS));
}

#[tokio::test]
async fn activity_keeps_what_the_rules_need() {
    let Scene { hub, repo, pull, client, .. } = scene().await;
    pull.label("maintainer", "AT: RETEST");
    pull.unlabel("maintainer", "AT: RETEST");
    pull.push([("axpy.c", "long axpy;\n")]);
    pull.force_push([("dot.c", "int dot;\n")]);
    repo.commit("release/1", [("VERSION", "1")]);
    pull.retarget("outsider", "release/1");
    pull.comment(Hub::BOT, &format!("{STATUS_MARKER}\n/autotest inspect SHA"));
    for _ in 0..100 {
        pull.comment("outsider", "Is /autotest a command?");
    }
    pull.comment("maintainer", "Thanks.\r\n/autotest retest");
    for state in ["COMMENTED", "PENDING", "NOT_YET_INVENTED", "CHANGES_REQUESTED", "APPROVED"] {
        pull.review("maintainer", state);
    }
    pull.dismiss_review(pull.approve("maintainer"));

    let activity = client.activity(FIRST, Flood::TooLong).await.unwrap();
    let kinds: Vec<_> = activity.events.iter().map(|event| event.kind.clone()).collect();
    let added = EventKind::Labeled("AT: RETEST".into());
    let removed = EventKind::Unlabeled("AT: RETEST".into());
    assert_eq!(kinds, [added, removed, EventKind::ForcePushed, EventKind::Retargeted]);
    let bodies: Vec<_> = activity.comments.iter().map(|comment| comment.body.as_str()).collect();
    assert_eq!(bodies, [STATUS_MARKER, "/autotest retest"]);
    let verdicts: Vec<_> = activity.reviews.iter().map(|review| review.verdict).collect();
    assert_eq!(verdicts, [ReviewVerdict::ChangesRequested, ReviewVerdict::Approved, ReviewVerdict::Dismissed]);
    assert_eq!(activity.reviews[0].commit, Some(head(&pull)));

    hub.clear_log();
    assert_eq!((client.activity(FIRST, Flood::TooLong).await.unwrap(), hub.billed()), (activity, 0));
}

#[tokio::test]
async fn every_submitted_review_with_a_command_is_kept_in_the_order_of_submission() {
    let Scene { hub, pull, client, .. } = scene().await;
    let body = "I read all of it.\r\n\r\n/autotest retest";
    let begun_first = pull.review_saying("maintainer", "PENDING", body);
    pull.review_saying("maintainer", "PENDING", body);
    pull.review_saying("maintainer", "APPROVED", "Is /autotest a command?");
    let states = ["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "APPROVED"];
    let mut expected = states.map(|state| pull.review_saying("maintainer", state, body)).to_vec();
    pull.dismiss_review(expected[3]);
    hub.advance(MINUTE);
    pull.submit_review(begun_first, "COMMENTED");
    expected.push(begun_first);

    let texts = client.activity(FIRST, Flood::TooLong).await.unwrap().review_texts;
    assert_eq!(Vec::from_iter(texts.iter().map(|text| text.id.0)), expected);
    assert!(texts.iter().all(|text| text.body == "/autotest retest" && text.author == Some("maintainer".into())));
    assert_eq!(hub.requests().iter().filter(|exchange| exchange.request.path.ends_with("/reviews")).count(), 1);
}

#[tokio::test]
async fn deleted_users_and_forks_are_nobody() {
    let Scene { hub, pull, client, .. } = scene().await;
    let before = client.pull(FIRST).await.unwrap().value;
    assert_eq!(before.head_repo.as_ref().unwrap().owner, Some("outsider".into()));
    pull.label("outsider", "bug");
    pull.comment("outsider", "/autotest help");
    pull.approve("outsider");
    pull.source().delete();
    hub.delete_user("outsider");

    let listed = client.open_pulls().await.unwrap().value;
    let single = client.pull(FIRST).await.unwrap().value;
    assert_eq!((&single.author, &single.head_repo, &listed[0]), (&None, &None, &single));
    let activity = client.activity(FIRST, Flood::TooLong).await.unwrap();
    assert_eq!([&activity.events[0].actor, &activity.comments[0].author, &activity.reviews[0].author], [&None; 3]);
    assert_eq!(client.can_write(&"outsider".into()).await, Ok(false));
}

#[tokio::test]
async fn a_sparse_answer_is_enough() {
    let Scene { hub, client, .. } = scene().await;
    let sha = "a".repeat(40);
    let pull = |number| {
        json!({"number": number, "updated_at": "2026-01-01T00:00:00Z", "merge_commit_sha": sha, "labels": null,
               "head": {"sha": sha, "ref": "topic"}, "base": {"ref": "main"},
               "body": "Text\r\ndepends-on:  https://example.org/pull/3 \r\n> Depends-On: quoted\nDepends-On:"})
    };
    let pulls = Reply::json(200, (1..=100).map(pull).collect()).with_header("etag", "\"same\"");
    hub.set_hook(move |_| Intercept::Instead(pulls.clone()));
    let pulls = client.open_pulls().await.unwrap().value;
    assert_eq!((pulls.len(), &pulls[0].state), (100, &PullState::Open));
    assert_eq!(pulls[0].depends_on, ["https://example.org/pull/3"]);
}

#[tokio::test]
async fn closed_and_merged_pull_requests_come_newest_first() {
    let Scene { hub: _hub, repo, pull, client, .. } = scene().await;
    repo.propose("maintainer", [("dot.c", "")]).close("maintainer");
    let merged = pull.merge("maintainer").parse().unwrap();
    let states: Vec<_> = client.recently_closed().await.unwrap().iter().map(|pull| pull.state.clone()).collect();
    assert_eq!(states, [PullState::Merged { commit: merged, at: pull.issue().closed_at.unwrap() }, PullState::Closed]);
    assert_eq!(client.pull(PullNumber(9)).await, Err(GitHubError::NotFound));
    assert_eq!(client.activity(PullNumber(9), Flood::TooLong).await, Err(GitHubError::NotFound));
}

#[tokio::test]
async fn trust_needs_write_access_or_an_active_membership() {
    let Scene { hub, repo, client, .. } = scene().await;
    repo.grant("triager", Access::Triage);
    hub.set_team_member("example/core", "maintainer", Some("active"));
    hub.set_team_member("example/core", "triager", Some("pending"));
    for (user, trusted) in [("maintainer", true), ("triager", false), ("other[bot]", false)] {
        assert_eq!(client.can_write(&user.into()).await, Ok(trusted), "{user}");
        assert_eq!(client.in_team(&"example/core".into(), &user.into()).await, Ok(trusted), "{user}");
    }
    repo.grant("maintainer", Access::Read);
    assert_eq!(client.can_write(&"maintainer".into()).await, Ok(false));
}

#[tokio::test]
async fn odd_branch_names_stay_names() {
    let Scene { hub: _hub, repo, client, .. } = scene().await;
    let branch = "release/a#b%2F+'$(ü)\"";
    let tip = repo.commit(branch, [("VERSION", "1")]);
    assert_eq!(client.branch_tip(&branch.into()).await, Ok(Some(tip.parse().unwrap())));
    repo.delete_branch(branch);
    assert_eq!(client.branch_tip(&branch.into()).await, Ok(None));
}

#[tokio::test]
async fn time_goes_by_githubs_clock_even_when_ours_is_wrong() {
    let Scene { hub, pull, .. } = scene().await;
    hub.advance(600 * MINUTE);
    pull.comment("outsider", "Ping");
    let ours = Clock::default();
    let github = connect(hub.app_key(), ours.clone(), |key| app_settings(&hub, key)).unwrap();
    let client = github.repository(&"example/kernels".into()).await.unwrap();
    let seen = client.pull(FIRST).await.unwrap();
    assert!(seen.value.updated_at <= seen.at && seen.at <= hub.clock().now());
    ours.advance(10 * MINUTE);
    assert!((10 * MINUTE..20 * MINUTE).contains(&between(seen.at, client.now())));
}

#[tokio::test]
async fn the_app_and_a_machine_account_know_who_they_are() {
    let Scene { hub, github, client, .. } = scene().await;
    assert_eq!((github.is_app(), github.login().await), (true, Ok(Hub::BOT.into())));
    assert_eq!(client.permissions().await.unwrap()["checks"], "write");

    let machine = machine_account(&format!("{}/", hub.api_url()), &hub.token_for("machine"));
    assert_eq!((machine.is_app(), machine.login().await), (false, Ok("machine".into())));
    let other = machine.repository(&"Example/Kernels".into()).await.unwrap();
    assert_eq!((other.repo(), other.installation()), (client.repo(), None));
}

#[tokio::test]
async fn a_manifest_code_gives_a_working_key_once() {
    let hub = Hub::start().unwrap();
    let url = hub.api_url().parse().unwrap();
    let code = hub.manifest_code();
    let app = convert_manifest(&url, None, &code).await.unwrap();
    let pem = secrecy::ExposeSecret::expose_secret(&app.pem);
    let github = connect(pem, hub.clock(), |key| settings(url.as_str(), GitHubAuth::App { id: app.id, key })).unwrap();
    assert_eq!(github.login().await, Ok(format!("{}[bot]", app.slug).into()));
    assert_says(convert_manifest(&url, None, &code).await.unwrap_err(), "start again");
}
