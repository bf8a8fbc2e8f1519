//! The stored sample of `upgrade.rs`: what the released binary wrote to GitHub, and left in its state folder.
//!
//! In the files, `$SCENE` stands for the scene's folder and `$HUB` for the stand-in's address.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Child, Command};

use autotester::demo::{Hub, HubPull};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use regex::{Captures, Regex};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::scene::Scene;
use crate::stored_state::dump;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/fixtures/upgrade");
const DATABASE: &str = "state/autotester.db";

#[derive(Default, Serialize, Deserialize)]
pub struct Sample {
    saved_at: Timestamp,
    /// Those of the bot's comments and check runs, which the database remembers.
    ids: Vec<u64>,
    /// The bot's writes to GitHub in each of its turns.
    turns: Vec<Vec<Write>>,
    /// By their paths in the scene: the logs and artifacts, and the running job's scripts and work tree.
    files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Write {
    method: String,
    path: String,
    /// JSON.
    body: String,
}

impl Sample {
    /// Takes the writes since the last turn from the stand-in's log.
    pub fn note_turn(&mut self, scene: &Scene) {
        let requests = scene.hub.writes().into_iter().map(|exchange| exchange.request);
        let writes = requests.map(|request| Write {
            body: request.json().to_string(),
            method: request.method,
            path: request.path,
        });
        self.turns.push(writes.collect());
        scene.hub.clear_log();
    }

    pub fn save(mut self, scene: &Scene, pulls: &[&HubPull]) {
        self.saved_at = Timestamp::now();
        self.ids = ids(pulls);
        for attempt in fs::read_dir(scene.path("state/attempts")).unwrap() {
            self.note_files(scene, &attempt.unwrap().path());
        }
        let database = dump(&Connection::open(scene.path(DATABASE)).unwrap());
        fs::create_dir_all(FOLDER).unwrap();
        fs::write(format!("{FOLDER}/database.sql"), without_places(scene, &database)).unwrap();
        let rest = serde_json::to_string_pretty(&self).unwrap() + "\n";
        fs::write(format!("{FOLDER}/sample.json"), without_places(scene, &rest)).unwrap();
    }

    fn note_files(&mut self, scene: &Scene, attempt: &Path) {
        let is_running = attempt.join("control/claim").is_symlink() && !attempt.join("control/exit").exists();
        let parts: &[&str] =
            if is_running { &["control/job.sh", "control/supervisor.sh", "work/src"] } else { &["log", "artifacts"] };
        for part in parts {
            let entries = walkdir::WalkDir::new(attempt.join(part)).into_iter();
            let entries = entries.filter_entry(|entry| entry.file_name() != ".git").flatten();
            for file in entries.filter(|entry| entry.file_type().is_file()) {
                let path = file.path().strip_prefix(scene.path("")).unwrap().to_str().unwrap();
                self.files.insert(path.into(), scene.read(path));
            }
        }
    }

    pub fn load() -> Self {
        serde_json::from_str(&fs::read_to_string(format!("{FOLDER}/sample.json")).unwrap()).unwrap()
    }

    /// Sends the writes of one turn to the stand-in, as the App.
    pub fn play_back(&self, scene: &Scene, turn: usize) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let send = |method: &str, path: &str, token: &str, body: String| -> Value {
            let request = client.request(method.parse().unwrap(), scene.hub.api_url() + path).bearer_auth(token);
            let request = request.header("content-type", "application/json").header("user-agent", "test").body(body);
            runtime.block_on(async { request.send().await?.error_for_status()?.json().await }).unwrap()
        };
        let app = app_token(&scene.hub);
        let installation = send("GET", &format!("/repos/{}/installation", scene.repo.name()), &app, String::new());
        let grant =
            send("POST", &format!("/app/installations/{}/access_tokens", installation["id"]), &app, "{}".into());
        for Write { method, path, body } in &self.turns[turn] {
            send(method, path, grant["token"].as_str().unwrap(), with_places(scene, body));
        }
    }

    /// Lays out the state folder as if it had been saved just now, and starts the job that was running. Its scripts are
    /// the old binary's, so its supervisor leaves the records that one of that version would.
    pub fn restore(&self, scene: &Scene, pulls: &[&HubPull]) -> Child {
        assert_eq!(ids(pulls), self.ids, "the stand-in gives out other ids now: see upgrade.rs for a new sample");
        // A supervisor ends every process of the machine that has its mark, and another run of this test may be one.
        let mark = Regex::new(r"(?m)^mark=\d+$").unwrap();
        let own_mark = format!("mark={}", fastrand::u64(1 << 56..1 << 57));
        for (path, text) in &self.files {
            fs::create_dir_all(scene.path(path).parent().unwrap()).unwrap();
            scene.write(path, &mark.replace(&with_places(scene, text), &own_mark));
        }
        let database = with_places(scene, &fs::read_to_string(format!("{FOLDER}/database.sql")).unwrap());
        let database = with_times_moved(&database, self.saved_at, scene.hub.clock().now());
        Connection::open(scene.path(DATABASE)).unwrap().execute_batch(&database).unwrap();
        let supervisor = self.files.keys().find(|path| path.ends_with("/supervisor.sh")).unwrap();
        Command::new("bash").arg("--norc").arg(scene.path(supervisor)).spawn().unwrap()
    }
}

fn ids(pulls: &[&HubPull]) -> Vec<u64> {
    let comments = pulls.iter().flat_map(|pull| pull.comments()).map(|comment| comment.id);
    let checks = pulls.iter().flat_map(|pull| pull.checks()).map(|check| check.id);
    comments.chain(checks).collect()
}

fn app_token(hub: &Hub) -> String {
    let now = Timestamp::now().as_second();
    let claims = json!({ "iss": Hub::APP_ID.to_string(), "iat": now - 60, "exp": now + 540 });
    let key = EncodingKey::from_rsa_pem(hub.app_key().as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap()
}

/// What differs from scene to scene, each with the word that stands for it.
fn places(scene: &Scene) -> [(&'static str, String); 2] {
    let folder = scene.path("").to_str().unwrap().trim_end_matches('/').to_owned();
    let hub = scene.hub.api_url().trim_end_matches("/api/v3").to_owned();
    [("$SCENE", folder), ("$HUB", hub)]
}

fn with_places(scene: &Scene, text: &str) -> String {
    places(scene).iter().fold(text.into(), |text, (word, place)| text.replace(word, place))
}

/// The machine's name goes too.
fn without_places(scene: &Scene, text: &str) -> String {
    let text = Regex::new(r#"("host":"|host `)[^"`]*"#).unwrap().replace_all(text, "${1}ci");
    places(scene).iter().fold(text.into(), |text, (word, place)| text.replace(place, word))
}

/// Moves the times in a dump, which are text or milliseconds, as far as it is from `from` to `to`.
fn with_times_moved(dump: &str, from: Timestamp, to: Timestamp) -> String {
    let distance = SignedDuration::from_secs(to.as_second() - from.as_second());
    // The fixed date of a merge, which reproducers hold, stays.
    let moved = |time: Timestamp| if time.duration_until(from).as_hours() < 24 { time + distance } else { time };
    let times = Regex::new(r"(?<text>\d{4}-\d\d-\d\dT[\d:.]+Z)|\b\d{13}\b").unwrap();
    let replacement = |found: &Captures| match found.name("text") {
        Some(text) => moved(text.as_str().parse().unwrap()).to_string(),
        None => moved(Timestamp::from_millisecond(found[0].parse().unwrap()).unwrap()).as_millisecond().to_string(),
    };
    times.replace_all(dump, replacement).into()
}
