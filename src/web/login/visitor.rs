//! Who is asking, and so what they are shown.

use axum::http::{Method, StatusCode, request};
use oauth2::CsrfToken;
use serde::Serialize;

use crate::config::Readers;
use crate::model::{Login, Permissions, url_part};
use crate::policy::access::{may_manage_devices, readable_repos, reads_every_repo};
use crate::web::backend::Sight;
use crate::web::refused::Refused;

pub struct Asker {
    pub request: request::Parts,
    pub visitor: Visitor,
}

pub enum Visitor {
    /// Anyone at all, where the dashboard has no login.
    Unasked,
    Stranger(Readers),
    /// It has shown the token for the metrics.
    Scraper(Readers),
    Person(Readers, Person),
}

#[derive(Clone)]
pub struct Person {
    pub login: Login,
    pub permissions: Permissions,
    pub form_token: CsrfToken,
}

/// What every page's template knows as `account`.
#[derive(Serialize)]
pub struct Account<'a> {
    /// Absent until someone has signed in.
    login: Option<&'a Login>,
    form_token: Option<&'a CsrfToken>,
    manages_devices: bool,
    /// Relative to the root. It leads back to this page.
    sign_in: String,
}

fn sign_in_first() -> Refused {
    Refused(StatusCode::UNAUTHORIZED, "You have not signed in, or your session has ended.".into())
}

impl Asker {
    /// The path of the page whose form this request brings, if it brings one.
    pub fn form_page(&self) -> Option<&str> {
        let (page, _) = self.request.uri.path().rsplit_once('/').filter(|_| self.request.method == Method::POST)?;
        Some(if page.is_empty() { "/" } else { page })
    }

    /// The path and query to come back to after signing in.
    pub fn page(&self) -> &str {
        self.form_page().or(self.request.uri.path_and_query().map(|page| page.as_str())).unwrap_or("/")
    }
}

impl Visitor {
    fn readers(&self) -> Readers {
        match self {
            Self::Unasked => Readers::Anyone,
            Self::Stranger(readers) | Self::Scraper(readers) | Self::Person(readers, _) => *readers,
        }
    }

    /// For the pages, their JSON and their files.
    pub fn sight(&self) -> Result<Sight, Refused> {
        if self.readers() == Readers::Anyone {
            return Ok(Sight::Everything);
        }
        let repos = readable_repos(self.readers(), &self.person()?.permissions);
        // Someone who surely sees nothing has no session.
        if repos.is_empty() { Err(Refused::for_lack_of_github()) } else { Ok(Sight::Only(repos)) }
    }

    /// For what tells of all repositories at once, and so is shown whole or not at all.
    pub fn whole_sight(&self) -> Result<Sight, Refused> {
        match self {
            Self::Scraper(_) => Ok(Sight::Everything),
            Self::Person(readers @ (Readers::Read | Readers::Write), person)
                if !reads_every_repo(*readers, &person.permissions) =>
            {
                let reason = "This is for a scraper with its token, and for those who may see every repository.";
                Err(Refused(StatusCode::FORBIDDEN, reason.into()))
            }
            _ => self.sight(),
        }
    }

    pub fn person(&self) -> Result<&Person, Refused> {
        match self {
            Self::Person(_, person) => Ok(person),
            _ => Err(sign_in_first()),
        }
    }

    /// Absent where the dashboard has no login.
    pub fn account(&self, page: &str) -> Option<Account<'_>> {
        let person = self.person().ok();
        (!matches!(self, Self::Unasked)).then(|| Account {
            login: person.map(|person| &person.login),
            form_token: person.map(|person| &person.form_token),
            manages_devices: person.is_some_and(|person| may_manage_devices(&person.permissions)),
            sign_in: format!("login?next={}", url_part(page)),
        })
    }
}
