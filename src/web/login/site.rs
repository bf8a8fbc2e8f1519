//! The dashboard's address as browsers know it, and what follows from that: the callback and the cookies.

use std::net::SocketAddr;
use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use cookie::{Cookie, SameSite};
use url::Url;

/// Its path ends in a slash.
pub struct Site(Url);

impl Site {
    /// Without a public address, browsers come straight to where the dashboard listens.
    pub fn new(public_url: Option<&Url>, listen: SocketAddr) -> Self {
        public_url.map_or_else(|| Self(format!("http://{listen}/").parse().expect("a socket's address")), Self::at)
    }

    pub fn at(public_url: &Url) -> Self {
        let mut url = public_url.clone();
        url.set_path(&format!("{}/", public_url.path().trim_end_matches('/')));
        url.set_query(None);
        url.set_fragment(None);
        Self(url)
    }

    /// Where GitHub sends the browser back to.
    pub fn callback(&self) -> Url {
        self.page("/login/callback")
    }

    /// The address of a path and query. Whatever would lead out of the dashboard leads to its overview.
    pub(super) fn page(&self, path: &str) -> Url {
        let url = path.strip_prefix('/').and_then(|rest| Url::parse(&format!("{}{rest}", self.0)).ok());
        let is_inside = |url: &Url| url.as_str().strip_prefix(self.0.as_str()).is_some_and(|it| !it.starts_with('/'));
        url.filter(is_inside).unwrap_or_else(|| self.0.clone())
    }

    /// Whether a browser says that the request comes from another site's page. Its silence proves nothing: it calls
    /// even our own pages' origin `null`, since they send no referrer.
    pub(super) fn is_foreign(&self, headers: &HeaderMap) -> bool {
        let own = self.0.origin().ascii_serialization();
        headers.get(header::ORIGIN).is_some_and(|origin| origin != "null" && *origin != own)
    }

    /// The header that sets a cookie for the dashboard alone. A lifetime of zero removes it.
    pub(super) fn set_cookie(&self, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let cookie = Cookie::build((name, value))
            .path(Some(self.0.path().trim_end_matches('/')).filter(|prefix| !prefix.is_empty()).unwrap_or("/"))
            .secure(self.0.scheme() == "https")
            .http_only(true)
            // `Strict` would keep it from the links in a comment, and from the way back from GitHub.
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        (header::SET_COOKIE, cookie.build().encoded().to_string())
    }
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}
