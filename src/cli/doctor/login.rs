//! The doctor's checks of signing in to the dashboard.

use super::finding::{Fault, Finding, Note, works};
use crate::config::{DashboardSettings, GitHubSettings, LoginSettings, Readers};
use crate::github::{OAuthApp, SignInError};
use crate::system::is_loopback;
use crate::web::Site;

pub async fn check(github: &GitHubSettings, dashboard: &DashboardSettings, login: &LoginSettings) -> Vec<Finding> {
    let callback = Site::new(dashboard.public_url.as_ref(), dashboard.listen).callback();
    let register = format!("add {callback} to the callback URLs on the App's settings page");
    let app = match OAuthApp::new(github, login, callback.clone()) {
        Ok(app) => app,
        Err(error) => return vec![Err(Fault::new(error, "make a client secret on the App's settings page"))],
    };
    // Only a person can get a true code. GitHub complains of a false one once it has accepted the client.
    let mut findings = vec![match app.finish(app.begin().1, "doctor").await {
        Ok(_) | Err(SignInError::BadCode) => {
            works(format!("GitHub has no complaint of the client {}", login.client_id))
        }
        Err(error @ SignInError::BadClient) => Err(Fault::new(
            error,
            "copy the client id, which is not the App id, and a secret from the App's settings page",
        )),
        Err(error @ SignInError::BadCallback) => Err(Fault::new(error, register)),
        Err(error @ SignInError::Other(_)) => Err(Fault::new(error, "check github.api_url and the client id")),
    }];
    let remarks = [
        (true, format!("the App's callback URLs must include {callback}")),
        (
            callback.scheme() == "http" && !is_loopback(&callback),
            "the dashboard's address is not https, so sessions cross the network in the clear".into(),
        ),
        (
            login.read == Readers::Anyone,
            "with `read: anyone`, strangers see the logs of private repositories too".into(),
        ),
        (login.read == Readers::Read, "with `read: read`, every GitHub account sees a public repository's logs".into()),
        (
            login.read != Readers::Anyone && login.metrics_token.is_none(),
            "no scraper can read /metrics without dashboard.login.metrics_token_file".into(),
        ),
    ];
    findings.extend(remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| Ok(Note::Remark(remark))));
    findings
}
