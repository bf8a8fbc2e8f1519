//! Calls about the App, accounts and what they may do.

use serde_json::json;

use super::call::{Call, Outcome, not_found, require};
use crate::demo::hub::auth::{self, Caller, HOUR};
use crate::demo::hub::http::Reply;
use crate::demo::hub::records::Access;
use crate::demo::hub::shapes::joined;
use crate::demo::hub::world::World;

/// Hands out the credentials of the one App that there is.
pub fn convert_manifest(world: &mut World, code: &str) -> Reply {
    if !world.accounts.redeem_manifest_code(code) {
        return not_found();
    }
    let secrets = json!({"client_id": auth::CLIENT_ID, "client_secret": world.accounts.logins.secret,
                         "webhook_secret": uuid::Uuid::new_v4().simple().to_string(), "pem": auth::private_key()});
    Reply::json(201, joined([world.app_json(), secrets]))
}

impl Call<'_> {
    pub(super) fn create_token(&mut self, installation: u64) -> Outcome {
        self.world.repos.values().find(|repo| repo.installation == Some(installation)).ok_or_else(not_found)?;
        let expires = self.world.now() + HOUR;
        let accounts = &mut self.world.accounts;
        let token = accounts.issue(Caller::Installation(installation), Some(expires));
        Ok(Reply::json(201, json!({"token": token, "expires_at": expires, "permissions": accounts.app_permissions})))
    }

    pub(super) fn get_user(&self) -> Outcome {
        require(matches!(self.caller, Caller::User(_)), 403, "Resource not accessible by integration")?;
        self.found(self.world.profile_json(self.caller.login()))
    }

    fn authorize_teams(&self) -> Outcome<()> {
        let allowed =
            matches!(self.caller, Caller::User(_)) || self.world.accounts.app_permissions.contains_key("members");
        require(allowed, 403, "Resource not accessible by integration")
    }

    pub(super) fn get_team(&self, org: &str, team: &str) -> Outcome {
        self.authorize_teams()?;
        let name = format!("{org}/{team}").to_lowercase();
        self.world.teams.keys().find(|(its, _)| *its == name).ok_or_else(not_found)?;
        self.found(self.world.team_json(org, team))
    }

    pub(super) fn get_membership(&self, org: &str, team: &str, user: &str) -> Outcome {
        self.authorize_teams()?;
        let state = self.world.teams.get(&(format!("{org}/{team}").to_lowercase(), user.to_lowercase()));
        let state = state.copied().flatten().ok_or_else(not_found)?;
        self.found(json!({"state": state, "role": "member", "url": self.world.api_url() + &self.request.path}))
    }

    pub(super) fn get_permission(&self, repo: u64, user: &str) -> Outcome {
        require(!self.world.deleted_users.contains(user), 404, &format!("{user} is not a user"))?;
        let repo = &self.world.repos[&repo];
        let (permission, role) = match repo.access_of(user) {
            Access::Read if !Caller::User(user.into()).sees(repo) => ("none", ""),
            Access::Read => ("read", "read"),
            Access::Triage => ("read", "triage"),
            Access::Write => ("write", "write"),
            Access::Maintain => ("write", "maintain"),
            Access::Admin => ("admin", "admin"),
        };
        let user = joined([self.world.user_json(user), json!({"role_name": role})]);
        self.found(json!({"permission": permission, "role_name": role, "user": user}))
    }
}
