//! What an App proves itself with: the JWT that it signs, and the tokens that it gets for an installation.

use jiff::SignedDuration;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::json;

use super::error::{GitHubError, Result};
use super::wire;
use crate::model::Timestamp;

/// GitHub tolerates a minute either way, so a smaller error of the clock explains no refusal.
const HARMLESS_SKEW: SignedDuration = SignedDuration::from_secs(10);
const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// What is left of a token's hour when it is replaced. It lets a git fetch finish.
const RENEW_EARLY: SignedDuration = SignedDuration::from_mins(6);
/// How long GitHub's own client puts a refusal down to a new token not having reached every server.
const REPLICATION: SignedDuration = SignedDuration::from_secs(5);

pub struct AppKey {
    pub id: u64,
    key: EncodingKey,
    /// How far GitHub's clock was ahead of the bot's when it last refused a JWT.
    skew: Mutex<SignedDuration>,
}

impl AppKey {
    pub fn from_pem(id: u64, pem: &[u8]) -> anyhow::Result<Self> {
        let key = Self { id, key: EncodingKey::from_rsa_pem(pem)?, skew: Mutex::default() };
        key.sign(Timestamp::UNIX_EPOCH)?;
        Ok(key)
    }

    pub fn skew(&self) -> SignedDuration {
        *self.skew.lock()
    }

    /// Takes note of the clocks' difference, and tells whether it explains the refusal of a JWT signed with `used`.
    pub fn correct_skew(&self, used: SignedDuration, found: SignedDuration) -> bool {
        let is_off = (found - used).abs() > HARMLESS_SKEW;
        if is_off {
            *self.skew.lock() = found;
        }
        is_off
    }

    /// `now` goes by the bot's clock.
    pub fn sign(&self, now: Timestamp) -> Result<SecretString> {
        let second = now.as_second() + self.skew().as_secs();
        let claims = json!({"iss": self.id, "iat": second - 60, "exp": second + 9 * 60});
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key)
            .map(SecretString::from)
            .map_err(|error| GitHubError::Unavailable(format!("cannot sign with the App's key: {error}")))
    }
}

/// Its times go by the bot's clock.
#[derive(Clone)]
pub struct InstallationToken {
    pub secret: SecretString,
    received_at: Timestamp,
    life: SignedDuration,
}

impl InstallationToken {
    /// `issued_at` is the time of GitHub's answer by its own clock, and `now` the same moment by the bot's.
    pub fn new(granted: wire::Token, issued_at: Timestamp, now: Timestamp) -> Self {
        let life = granted.expires_at.map_or(TOKEN_LIFE, |end| end.duration_since(issued_at));
        Self { secret: granted.token.into(), received_at: now, life }
    }

    pub fn is_worth_keeping(&self, now: Timestamp) -> bool {
        now.duration_since(self.received_at) < self.life - RENEW_EARLY
    }

    pub fn may_be_too_new(&self, now: Timestamp) -> bool {
        now.duration_since(self.received_at) < REPLICATION
    }
}
