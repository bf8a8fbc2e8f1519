//! What GitHub is asked to register, and where.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use url::Url;

use super::permissions::{self, Feature};
use crate::github::web_page;
use crate::web::{MERGE_GROUP_EVENT, Site, WEBHOOK_EVENTS};

#[derive(clap::Args)]
pub struct Wishes {
    /// The organisation that will own the App; without it, your own account does
    #[arg(long)]
    org: Option<String>,
    /// The App's name, which no other App on that GitHub may have [default: ORG-autotester]
    #[arg(long)]
    name: Option<String>,
    /// For GitHub Enterprise Server: https://HOST/api/v3
    #[arg(long, value_name = "URL", default_value = "https://api.github.com", value_parser = http_url)]
    pub api_url: Url,
    /// Where GitHub can reach the bot's /webhook; without it, the bot only polls
    #[arg(long, value_name = "URL", value_parser = http_url)]
    pub webhook_url: Option<Url>,
    /// The dashboard's address, to which people come back after signing in
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080", value_parser = http_url)]
    pub public_url: Url,
    /// Allow merging, for `automerge`
    #[arg(long)]
    automerge: bool,
    /// Have the webhook tell of merge groups, for `github_merge_queue`
    #[arg(long, requires = "webhook_url")]
    merge_queue: bool,
    /// Allow reading the organisation's teams, for `trusted.teams`
    #[arg(long)]
    teams: bool,
    /// Allow writing issues, for the tracking issue of scheduled jobs
    #[arg(long)]
    scheduled: bool,
    /// Let other owners install it, for repositories in several organisations
    #[arg(long)]
    public: bool,
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an address that starts with https://")
}

impl Wishes {
    /// The manifest, but for the address to which the browser comes back.
    pub fn manifest(&self) -> Value {
        let needs = permissions::needed(|feature| match feature {
            Feature::Comments | Feature::Statuses => true,
            Feature::Webhook => self.webhook_url.is_some(),
            Feature::Automerge => self.automerge,
            Feature::MergeGroupWebhook => self.merge_queue,
            Feature::Teams => self.teams,
            Feature::Schedules => self.scheduled,
        });
        let levels: BTreeMap<_, _> = needs.into_iter().map(|(name, need)| (name, need.level.as_str())).collect();
        let usual_name = || self.org.as_ref().map_or("autotester".into(), |org| format!("{org}-autotester"));
        let mut manifest = json!({
            "name": self.name.clone().unwrap_or_else(usual_name),
            "description": "Tests pull requests on compilers, clusters and accelerator boards.",
            "url": web_page(&self.api_url, self.org.as_deref()),
            "callback_urls": [Site::at(&self.public_url).callback()],
            "public": self.public,
            "default_permissions": levels,
        });
        // GitHub refuses `hook_attributes` without an address, even when it is inactive.
        if let Some(url) = &self.webhook_url {
            manifest["hook_attributes"] = json!({ "url": url });
            manifest["default_events"] =
                WEBHOOK_EVENTS.into_iter().chain(self.merge_queue.then_some(MERGE_GROUP_EVENT)).collect();
        }
        manifest
    }

    /// Where a browser posts the manifest.
    pub fn form_url(&self) -> Url {
        let owner = self.org.iter().flat_map(|org| ["organizations", org]);
        web_page(&self.api_url, owner.chain(["settings", "apps", "new"]))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        wishes: Wishes,
    }

    #[test]
    fn the_form_is_on_the_web_site_that_goes_with_the_api() {
        for (line, form) in [
            ("", "https://github.com/settings/apps/new"),
            ("--org example", "https://github.com/organizations/example/settings/apps/new"),
            ("--api-url https://api.example.ghe.com", "https://example.ghe.com/settings/apps/new"),
            ("--api-url https://git.example.org:8443/api/v3/", "https://git.example.org:8443/settings/apps/new"),
            ("--api-url https://api.example.org/api/v3", "https://api.example.org/settings/apps/new"),
            ("--org a/b?c", "https://github.com/organizations/a%2Fb%3Fc/settings/apps/new"),
        ] {
            let Line { wishes } = Line::parse_from(["create"].into_iter().chain(line.split_whitespace()));
            assert_eq!(wishes.form_url().as_str(), form);
        }
    }
}
