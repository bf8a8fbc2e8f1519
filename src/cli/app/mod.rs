//! `autotester app`: registers the GitHub App by the manifest flow, and stores its secrets.

mod browser;
mod manifest;
pub(super) mod permissions;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tempfile::NamedTempFile;

use self::manifest::Wishes;
use super::{Finish, print, print_json};
use crate::github::{self, NewApp};

const KEY: &str = "app.pem";
const WEBHOOK_SECRET: &str = "webhook.secret";
const CLIENT_SECRET: &str = "client.secret";
/// The folder that `init` makes, and keeps out of git.
const INIT_DIR: &str = ".autotester";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register the App with the least permissions, and store its key
    Create(Create),
    /// Print the manifest that `create` would register
    Manifest(Wishes),
}

#[derive(clap::Args)]
pub struct Create {
    #[command(flatten)]
    wishes: Wishes,
    /// Where to store the key and the secrets [default: .autotester if it exists, else .]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// More certificate authorities to trust, in PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The loopback port of the page [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Finish a registration that was interrupted, with the code that GitHub gave within the last hour
    #[arg(long)]
    code: Option<String>,
}

pub async fn run(command: &Command) -> Result<Finish> {
    match command {
        Command::Create(args) => create(args).await?,
        Command::Manifest(wishes) => print_json(&wishes.manifest())?,
    }
    Ok(Finish::Success)
}

async fn create(args: &Create) -> Result<()> {
    let usual_dir = Path::new(if Path::new(INIT_DIR).is_dir() { INIT_DIR } else { "." });
    let dir = std::path::absolute(args.dir.as_deref().unwrap_or(usual_dir))?;
    let key_file = dir.join(KEY);
    let secret_file = args.wishes.webhook_url.as_ref().map(|_| dir.join(WEBHOOK_SECRET));
    let client_file = dir.join(CLIENT_SECRET);
    // GitHub gives the key only once, so all that could lose it is tried first.
    for file in [&key_file, &client_file].into_iter().chain(&secret_file) {
        let is_free = file.symlink_metadata().is_err();
        ensure!(is_free, "{} exists, and is never overwritten: move it, or choose another --dir", file.display());
    }
    let probe = std::fs::create_dir_all(&dir).and_then(|()| tempfile::tempfile_in(&dir));
    probe.with_context(|| format!("cannot write in {}", dir.display()))?;

    let code = match &args.code {
        Some(code) => code.trim().to_owned(),
        None => browser::await_code(&args.wishes, args.port.unwrap_or(0), &dir).await?,
    };
    let app = github::convert_manifest(&args.wishes.api_url, args.ca_file.as_deref(), &code).await;
    let app = app.with_context(|| format!("cannot get the App's key (to try again, add --code {code})"))?;
    let secret = secret_file.as_deref().zip(app.webhook_secret.as_ref());
    let client_secret = app.client.as_ref().map(|(_, secret)| (&*client_file, secret));
    let secrets = [Some((&*key_file, &app.pem)), secret, client_secret].into_iter().flatten();
    let stored = Vec::from_iter(secrets.map(|(file, secret)| store(file, secret)));
    print(&next_steps(args, &app, &key_file, secret.map(|(file, _)| file), &client_file))?;
    stored.into_iter().collect()
}

/// Writes a new file that only its owner can read.
fn store(path: &Path, secret: &SecretString) -> Result<()> {
    let cannot = || format!("cannot write {}; the App's settings page can make a new secret", path.display());
    let mut file = NamedTempFile::new_in(path.with_file_name("")).with_context(cannot)?;
    file.write_all(secret.expose_secret().as_bytes()).and_then(|()| file.as_file().sync_all()).with_context(cannot)?;
    let Err(refusal) = file.persist_noclobber(path) else { return Ok(()) };
    let (_, kept) = refusal.file.keep().with_context(cannot)?;
    Err(refusal.error).with_context(|| format!("what belongs in {} is in {}", path.display(), kept.display()))
}

fn next_steps(args: &Create, app: &NewApp, key_file: &Path, secret_file: Option<&Path>, client_file: &Path) -> String {
    let quoted = |path: &Path| json!(std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy());
    let mut settings = vec![
        "github:".to_owned(),
        format!("  api_url: {}", args.wishes.api_url.as_str().trim_end_matches('/')),
        format!("  app_id: {}", app.id),
        format!("  private_key_file: {}", quoted(key_file)),
    ];
    settings.extend(args.ca_file.as_deref().map(|file| format!("  ca_file: {}", quoted(file))));
    settings.extend(secret_file.map(|file| format!("webhook:\n  secret_file: {}", quoted(file))));
    let login = app.client.as_ref().map(|(id, _)| {
        format!(
            "\n\nTo have people sign in to the dashboard, put this in place of the `dashboard` section:\n\n\
             dashboard:\n  public_url: {}\n  login:\n    client_id: {id}\n    client_secret_file: {}",
            args.wishes.public_url.as_str().trim_end_matches('/'),
            quoted(client_file)
        )
    });
    format!(
        "Registered {}.\n\n1. Put this into the settings, in place of their `github` section:\n\n{}\n\n\
         2. Install the App on the repositories:  {}/installations/new\n\
         3. Check the set-up:  autotester doctor --create-labels{}",
        app.slug,
        settings.join("\n"),
        app.html_url,
        login.unwrap_or_default()
    )
}
