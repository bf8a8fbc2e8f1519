//! Who has signed in. Sessions are kept in memory alone, so they outlast a reload and end with the process.

use std::collections::HashMap;
use std::sync::Arc;

use oauth2::CsrfToken;
use parking_lot::Mutex;

use crate::config::Settings;
use crate::github::UserToken;
use crate::model::{Login, Permissions, Timestamp};

/// Anyone can have a GitHub account, and sign in without end.
const MOST_OF_ONE_PERSON: usize = 10;

pub struct Session {
    /// The value of its cookie.
    pub id: String,
    pub login: Login,
    /// It is only ever asked whose it is, which shows a change of name and a revoked authorisation.
    pub token: UserToken,
    /// The person's forms carry it, and no other site can read it.
    pub form_token: CsrfToken,
    pub ends_at: Timestamp,
    /// Locked during a lookup, so that the requests of one page share it.
    pub lookup: tokio::sync::Mutex<Option<Lookup>>,
}

/// What GitHub last said of a person.
#[derive(Clone)]
pub struct Lookup {
    pub login: Login,
    pub permissions: Permissions,
    pub at: Timestamp,
    pub under: Arc<Settings>,
}

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<HashMap<String, Arc<Session>>>>);

impl Session {
    pub fn new(login: Login, token: UserToken, ends_at: Timestamp) -> Self {
        let [id, form_token] = [(); 2].map(|()| CsrfToken::new_random_len(32));
        Self { id: id.into_secret(), login, token, form_token, ends_at, lookup: Default::default() }
    }
}

impl Sessions {
    /// Forgets those that have expired, and this person's oldest if there are too many.
    pub fn add(&self, session: Arc<Session>, now: Timestamp) {
        let mut all = self.0.lock();
        all.retain(|_, it| now < it.ends_at);
        let own = Vec::from_iter(all.values().filter(|it| it.login == session.login).cloned());
        if let Some(oldest) = own.iter().min_by_key(|it| it.ends_at).filter(|_| own.len() >= MOST_OF_ONE_PERSON) {
            all.remove(&oldest.id);
        }
        all.insert(session.id.clone(), session);
    }

    pub fn find(&self, id: &str, now: Timestamp) -> Option<Arc<Session>> {
        self.0.lock().get(id).filter(|it| now < it.ends_at).cloned()
    }

    pub fn end(&self, session: &Session) {
        self.0.lock().remove(&session.id);
    }
}
