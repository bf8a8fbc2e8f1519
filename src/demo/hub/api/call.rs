//! One call to the REST API, and what all calls share: permissions, pages, ETags and refusals.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::demo::hub::auth::Caller;
use crate::demo::hub::http::{Reply, Request};
use crate::demo::hub::records::Access;
use crate::demo::hub::world::World;

/// A refusal is an error, so that `?` ends the call with it.
pub type Outcome<T = Reply> = Result<T, Reply>;

pub struct Call<'a> {
    pub world: &'a mut World,
    pub request: &'a Request,
    pub caller: Caller,
    pub body: Value,
}

impl Call<'_> {
    /// A write needs `permission` of an installation, or `access` of a user.
    pub fn authorize(&self, repo: u64, permission: &str, access: Access) -> Outcome<()> {
        let repo = &self.world.repos[&repo];
        let Caller::Installation(id) = self.caller else {
            return require(repo.access_of(self.caller.login()) >= access, 403, "Must have more access to do this");
        };
        let granted = self.world.accounts.app_permissions.get(permission) == Some(&"write");
        require(granted && repo.installation == Some(id), 403, "Resource not accessible by integration")
            .map_err(|refusal| refusal.with_header("x-accepted-github-permissions", format!("{permission}=write")))
    }

    /// A required text of the request's body.
    pub fn text(&self, field: &str) -> Outcome<String> {
        self.body[field]
            .as_str()
            .filter(|text| !text.is_empty())
            .map(Into::into)
            .ok_or_else(|| invalid(field, "missing_field"))
    }

    pub fn found(&self, body: Value) -> Outcome {
        let reply = Reply::json(200, body);
        Ok(self.conditional(digest(&reply.body), || reply))
    }

    /// `content` stands for the body. As on GitHub, the ETag covers the token and leaves out the `Link` header.
    pub fn conditional(&self, content: impl Hash, reply: impl FnOnce() -> Reply) -> Reply {
        let etag = format!("W/\"{:016x}\"", digest((content, self.request.header("authorization"))));
        let known = self.request.header("if-none-match") == Some(&etag);
        if known { Reply::raw(304, "") } else { reply() }.with_header("etag", etag)
    }

    pub fn list<T>(&self, all: &[T], json: impl Fn(&T) -> Value) -> Outcome {
        let (page, link) = self.page(all);
        self.found(page.iter().map(json).collect()).map(link)
    }

    /// The page that was asked for, and what adds the link to the next one to a reply.
    pub fn page<'t, T>(&self, all: &'t [T]) -> (&'t [T], impl FnOnce(Reply) -> Reply) {
        let count = |name, default: usize| {
            self.request.parameter(name).and_then(|n| n.parse::<usize>().ok()).unwrap_or(default).max(1)
        };
        let size = count("per_page", 30).min(100);
        let page = count("page", 1);
        let others: String =
            self.request.query.split('&').filter(|p| !p.starts_with("page=")).flat_map(|p| [p, "&"]).collect();
        let address = format!("{}{}?{others}page=", self.world.api_url(), self.request.path);
        let last = all.len().div_ceil(size);
        let link = move |reply: Reply| match reply.status {
            200 if page < last => reply
                .with_header("link", format!(r#"<{address}{}>; rel="next", <{address}{last}>; rel="last""#, page + 1)),
            _ => reply,
        };
        (all.chunks(size).nth(page - 1).unwrap_or_default(), link)
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn number(segment: &str) -> Outcome<u64> {
    segment.parse().map_err(|_| not_found())
}

pub fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}

pub fn require(condition: bool, status: u16, message: &str) -> Outcome<()> {
    if condition { Ok(()) } else { Err(Reply::error(status, message)) }
}

pub fn invalid(field: &str, code: &str) -> Reply {
    let errors = json!([{"field": field, "code": code}]);
    Reply::json(422, json!({"message": "Validation Failed", "errors": errors, "documentation_url": ""}))
}

pub fn valid(condition: bool, field: &str) -> Outcome<()> {
    if condition { Ok(()) } else { Err(invalid(field, "invalid")) }
}
