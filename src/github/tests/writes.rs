//! Writing: what arrives, and that it fits GitHub's limits.

use secrecy::ExposeSecret;

use super::*;
use crate::config::MergeMethod;
use crate::demo::{CheckProgress, RuleKind};
use crate::model::StatusState;

#[tokio::test]
async fn our_comments_and_issues_are_found_by_author_and_marker() {
    let Scene { hub: _hub, repo, pull, client, .. } = scene().await;
    let bot = Hub::BOT.into();
    let forged = pull.comment("outsider", "<!-- autotester:mark -->");
    assert_eq!(client.find_comment(1, &bot, "<!-- autotester:mark -->").await, Ok(None));
    let id = client.create_comment(1, "<!-- autotester:mark --> one").await.unwrap();
    client.edit_comment(id, "<!-- autotester:mark --> two").await.unwrap();
    assert_eq!(client.find_comment(1, &bot, "<!-- autotester:mark -->").await, Ok(Some(id)));
    for reaction in [Reaction::Accepted, Reaction::Accepted, Reaction::Refused] {
        client.react(crate::model::CommentId(forged), reaction).await.unwrap();
    }
    assert_eq!(pull.reactions(forged), ["+1", "confused"]);
    assert_says(client.edit_comment(id, &"x".repeat(70_000)).await.unwrap_err(), "422: PATCH");
    pull.delete_comment(id.0);
    assert_eq!(client.edit_comment(id, "three").await, Err(GitHubError::NotFound));

    repo.propose(Hub::BOT, [("dot.c", "")]).describe("Not an issue", "<!-- autotester:main -->");
    let issue = client.create_issue("main is broken", "<!-- autotester:main -->").await.unwrap();
    repo.propose(Hub::BOT, [("nrm2.c", "")]).describe("Not an issue", "<!-- autotester:main -->");
    assert_eq!(client.find_issue(&bot, "<!-- autotester:main -->").await, Ok(Some(issue)));
    client.edit_issue(issue, "<!-- autotester:main --> mended", IssueState::Closed).await.unwrap();
    assert_eq!(client.find_issue(&bot, "<!-- autotester:main -->").await, Ok(None));
    assert_eq!(repo.issues()[0].body, "<!-- autotester:main --> mended");
}

#[tokio::test]
async fn label_changes_may_be_repeated() {
    let Scene { hub: _hub, pull, client, .. } = scene().await;
    let label = "AT: C++/RETEST?".into();
    for _ in 0..2 {
        client.create_label(&label, "#0e8a16", &"long ".repeat(40)).await.unwrap();
        client.add_label(FIRST, &label).await.unwrap();
    }
    assert_eq!(pull.labels(), [label.as_str()]);
    assert_eq!(client.label_names().await.unwrap(), std::slice::from_ref(&label));
    for _ in 0..2 {
        client.remove_label(FIRST, &label).await.unwrap();
    }
    assert!(pull.labels().is_empty());
}

#[tokio::test]
async fn a_status_description_is_made_to_fit() {
    let Scene { hub: _hub, pull, client, .. } = scene().await;
    let description = format!("🚀\n{}", "é".repeat(200));
    let status = Status { context: "Tests".into(), state: StatusState::Pending, description, url: None };
    client.set_status(&head(&pull), &status).await.unwrap();
    let shown = &pull.statuses()["Tests"];
    assert_eq!((shown.state.as_str(), &shown.description), ("pending", &format!("\u{fffd} {}…", "é".repeat(137))));
}

#[tokio::test]
async fn a_check_run_is_made_to_fit_and_found_again() {
    let Scene { hub: _hub, pull, client, .. } = scene().await;
    let queued = CheckRun { external_id: "1:7:2".into(), ..check(CheckState::Queued) };
    let head = head(&pull);
    let id = client.create_check(&head, &queued).await.unwrap();
    let found = FoundCheck { id, generation: 2, has_concluded: false, is_stale: false };
    assert_eq!(client.find_check(&head, &queued.name, "1:7").await, Ok(Some(found)));
    for other in ["1:8", "1:", "1"] {
        assert_eq!(client.find_check(&head, &queued.name, other).await, Ok(None));
    }

    let long = "€".repeat(30_000);
    let level = AnnotationLevel::Failure;
    let annotation = Annotation { path: "axpy.c".into(), line: 0, level, title: "t".repeat(300), message: "m".into() };
    let failed = CheckRun {
        annotations: vec![annotation; 60],
        buttons: vec![Button { id: "retest".into(), label: long.clone(), description: long.clone() }; 4],
        summary: long,
        url: Some("https://ci.example.org/1".into()),
        ..check(CheckState::Failure)
    };
    client.update_check(id, &failed).await.unwrap();
    let shown = &pull.checks()[0];
    assert_eq!((shown.state.as_str(), shown.summary.len()), ("failure", 64_998));
    assert_eq!((shown.annotations.len(), shown.actions.len(), &shown.url), (50, 3, &failed.url));
}

#[tokio::test]
async fn each_merge_method_leaves_its_own_history() {
    for (method, commits) in [(MergeMethod::Merge, "5"), (MergeMethod::Squash, "3"), (MergeMethod::Rebase, "4")] {
        let Scene { hub: _hub, repo, pull, client, .. } = scene().await;
        pull.push([("dot.c", "")]);
        repo.commit("main", [("LICENSE", "")]);
        let answer = client.merge(FIRST, &head(&pull), method).await;
        assert_eq!(answer, Ok(MergeAnswer::Merged(repo.tip("main").parse().unwrap())));
        assert_eq!(repo.git(&["rev-list", "--count", "main"]), commits);
        assert_eq!(repo.git(&["ls-tree", "--name-only", "main"]), "LICENSE\nREADME.md\naxpy.c\ndot.c");
    }
}

#[tokio::test]
async fn a_merge_is_refused_until_the_required_checks_have_passed() {
    let Scene { hub: _hub, repo, pull, client, .. } = scene().await;
    let merge = async || client.merge(FIRST, &head(&pull), MergeMethod::Merge).await.unwrap();
    let refused = |message: &str| MergeAnswer::Refused(message.into());
    repo.require_checks(RuleKind::Ruleset, &["docs", "Tests & more"]);
    assert_eq!(
        merge().await,
        refused("Repository rule violations found\n\n2 of 2 required status checks are expected.\n\n")
    );
    repo.require_checks(RuleKind::BranchProtection, &["docs", "Tests & more"]);
    client.create_check(&head(&pull), &check(CheckState::Queued)).await.unwrap();
    assert_eq!(merge().await, refused("2 of 2 required status checks have not succeeded: 1 expected."));
    repo.require_checks(RuleKind::BranchProtection, &["docs"]);
    pull.report_check("docs", CheckProgress::InProgress);
    assert_eq!(merge().await, refused("Required status check \"docs\" is in progress."));
    pull.report_check("docs", CheckProgress::Passed);
    assert!(matches!(merge().await, MergeAnswer::Merged(_)));
}

#[tokio::test]
async fn a_merge_is_refused_for_a_moved_head_a_rule_or_a_conflict() {
    let Scene { hub: _hub, repo, pull, client, .. } = scene().await;
    let tested = head(&pull);
    pull.push([("dot.c", "")]);
    assert_eq!(client.merge(FIRST, &tested, MergeMethod::Merge).await, Ok(MergeAnswer::HeadMoved));
    let merge = async || client.merge(FIRST, &head(&pull), MergeMethod::Merge).await;
    repo.protect(Some("Two reviews are required."));
    assert_eq!(merge().await, Ok(MergeAnswer::Refused("Two reviews are required.".into())));
    repo.protect(None);
    repo.commit("main", [("axpy.c", "double axpy;\n")]);
    assert_eq!(merge().await, Ok(MergeAnswer::Refused("Pull Request is not mergeable".into())));
    assert!(pull.is_open());
}

#[tokio::test]
async fn the_git_token_fetches_a_forks_head_from_a_private_repository() {
    let Scene { hub, repo, pull, client, .. } = scene().await;
    repo.make_private();
    let clone = tempfile::tempdir().unwrap();
    let git = |args: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_TERMINAL_PROMPT", "0");
        let output = git.current_dir(&clone).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    let fetch = |token: &str| {
        let url = client.repo().clone_url.replace("//", &format!("//x-access-token:{token}@"));
        git(&["fetch", &url, "refs/pull/1/head"]).is_some()
    };
    git(&["init"]).unwrap();
    assert!(fetch(client.git_token().await.unwrap().expose_secret()));
    assert_eq!(git(&["rev-parse", "FETCH_HEAD"]).unwrap().trim(), pull.head());

    let old = client.git_token().await.unwrap();
    hub.advance(61 * MINUTE);
    assert!(!fetch(old.expose_secret()));
    assert!(fetch(client.git_token().await.unwrap().expose_secret()));
}
