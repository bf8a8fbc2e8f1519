//! Through a proxy, with a private certificate authority, and against an emulator that we did not write.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use super::*;

/// Starts a server, and gives what follows `prefix` in the first line of its output that has it.
async fn start(command: &mut Command, prefix: &str) -> (Child, String) {
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    loop {
        if let Some(rest) = lines.next_line().await.unwrap().expect("the server ended").strip_prefix(prefix) {
            return (server, rest.into());
        }
    }
}

/// A process cannot safely change its own environment, so this test runs a copy of itself as the client.
#[tokio::test]
async fn https_proxy_is_used_but_not_for_loopback() {
    const TARGET: &str = "AUTOTESTER_PROXIED_URL";
    if let Ok(url) = std::env::var(TARGET) {
        let hub = Hub::start().unwrap();
        machine_account(&hub.api_url(), &hub.token_for("machine")).login().await.unwrap();
        return assert_says(machine_account(&url, "token").login().await.unwrap_err(), "tunnel");
    }
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = proxy.local_addr().unwrap();
    let target = format!("github.localhost:{}", address.port());
    let mut client = Command::new(std::env::current_exe().unwrap());
    client.arg("https_proxy_is_used_but_not_for_loopback").env(TARGET, format!("https://{target}/api/v3"));
    client.envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, format!("http://{address}"))));
    let mut client = std::pin::pin!(client.env_remove("NO_PROXY").env_remove("no_proxy").output());
    let mut asked = Vec::new();
    let output = loop {
        tokio::select! {
            output = &mut client => break output.unwrap(),
            Ok((mut stream, _)) = proxy.accept() => {
                asked.extend(BufReader::new(&mut stream).lines().next_line().await.unwrap());
                stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await.unwrap();
            }
        }
    };
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    asked.dedup();
    assert_eq!(asked, [format!("CONNECT {target} HTTP/1.1")]);
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn a_private_authority_is_trusted_only_when_named() {
    let dir = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.current_dir(&dir).args(arguments.split_whitespace()).stderr(Stdio::null());
        command
    };
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    assert!(openssl(certify).status().await.unwrap().success());
    let answer = r#"{"login": "machine"}"#;
    std::fs::write(dir.path().join("user"), format!("HTTP/1.0 200 OK\r\ncontent-length: 20\r\n\r\n{answer}")).unwrap();
    let serve = "s_server -HTTP -accept 127.0.0.1:0 -cert ca.pem -key key.pem";
    let (_server, address) = start(&mut openssl(serve), "ACCEPT ").await;

    let url = format!("https://{address}");
    assert_says(machine_account(&url, "token").login().await.unwrap_err(), "set github.ca_file");
    let ca_file = Some(dir.path().join("ca.pem"));
    let trusting = |token| GitHubSettings { ca_file, ..settings(&url, GitHubAuth::Token(token)) };
    assert_eq!(connect("token", Clock::default(), trusting).unwrap().login().await, Ok("machine".into()));
}

#[tokio::test]
#[ignore = "needs Node, and emulate@0.12.2 under $AUTOTESTER_NODE_MODULES"]
async fn the_app_works_against_an_independent_emulator() {
    let modules = std::env::var("AUTOTESTER_NODE_MODULES").expect("AUTOTESTER_NODE_MODULES");
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let url = format!("http://127.0.0.1:{port}");
    let permissions = serde_json::json!({"checks": "write", "contents": "read", "issues": "write", "metadata": "read"});
    let installation = serde_json::json!({"installation_id": 9, "account": "example", "repository_selection": "all"});
    let options = serde_json::json!({"service": "github", "port": port, "baseUrl": url, "seed": {"github": {
        "orgs": [{"login": "example"}],
        "repos": [{"owner": "example", "name": "kernels", "auto_init": true}],
        "apps": [{"app_id": 7, "slug": "tester", "name": "Tester", "permissions": permissions, "installations": [installation]}],
    }}});
    let script = format!(
        "import('emulate').then(m => m.createEmulator({options})).then(e => console.log('KEY', JSON.stringify(e.generatedSecrets[0].value)))"
    );
    let (_server, key) = start(Command::new("node").current_dir(modules).args(["-e", &script]), "KEY ").await;
    let key: String = serde_json::from_str(&key).unwrap();

    let github = connect(key, Clock::default(), |key| settings(&url, GitHubAuth::App { id: 7, key })).unwrap();
    let bot = github.login().await.unwrap();
    let client = github.repository(&"example/kernels".into()).await.unwrap();
    assert_eq!((bot.as_str(), client.installation()), ("tester[bot]", Some(9)));
    assert_eq!(client.open_pulls().await.unwrap().value, []);

    let issue = client.create_issue("main is broken", "<!-- autotester:main -->").await.unwrap();
    assert_eq!(client.find_issue(&bot, "<!-- autotester:main -->").await, Ok(Some(issue)));
    let comment = client.create_comment(issue.0, "one").await.unwrap();
    client.edit_comment(comment, "<!-- autotester:two -->").await.unwrap();
    assert_eq!(client.find_comment(issue.0, &bot, "<!-- autotester:two -->").await, Ok(Some(comment)));

    let label = "AT: RETEST".into();
    client.create_label(&label, "0e8a16", "Test again").await.unwrap();
    assert!(client.label_names().await.unwrap().contains(&label));
    let labelled = async || client.account.get::<serde_json::Value>("repos/example/kernels/issues/1").await.unwrap();
    client.add_label(PullNumber(issue.0), &label).await.unwrap();
    assert_eq!(labelled().await["labels"][0]["name"], "AT: RETEST");
    client.remove_label(PullNumber(issue.0), &label).await.unwrap();
    assert!(labelled().await["labels"][0].is_null());

    let tip = client.branch_tip(&client.repo().default_branch).await.unwrap().unwrap();
    let running = check(CheckState::InProgress);
    let id = client.create_check(&tip, &running).await.unwrap();
    client.update_check(id, &CheckRun { external_id: "done:0".into(), ..check(CheckState::Success) }).await.unwrap();
    let found = FoundCheck { id, generation: 0, has_concluded: true, is_stale: false };
    assert_eq!(client.find_check(&tip, &running.name, "done").await, Ok(Some(found)));
}
