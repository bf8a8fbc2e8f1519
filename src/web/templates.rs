//! The pages' Handlebars files and assets: built in, and replaced one by one from `templates_dir/web`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use handlebars::{Handlebars, handlebars_helper};
use serde_json::Value;

use crate::model::{self, Timestamp, between, brief, url_path};
use crate::render::Overrides;

macro_rules! built_in {
    ($suffix:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../templates/web/", $name, $suffix)))),*]
    };
}

const PAGES: [(&str, &str); 30] = built_in!(".html.hbs":
    "account", "artifacts", "attempt", "badge", "branches", "cause", "counts", "device_acts", "error", "files",
    "form_token", "health", "layout", "machine_time", "matches", "notice", "overview", "pager", "queue", "round",
    "round_acts", "round_list", "rounds", "samples", "search", "sign_in", "test_list", "topic", "whole_queue", "window"
);
const ASSETS: [(&str, &str); 9] = built_in!("":
    "branches.css", "copy.js", "icon.svg", "live.js", "log.js", "machine-time.css", "patch.js", "reader.js", "style.css"
);

pub struct PageTemplates {
    pages: Handlebars<'static>,
    assets: BTreeMap<&'static str, String>,
}

/// Also disarms the characters that turn the direction of the text around them.
pub fn escape(text: &str) -> String {
    handlebars::html_escape(
        &text.replace(|c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), "\u{fffd}"),
    )
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

// Each tone has a colour and an icon, and the state's name is always beside it.
handlebars_helper!(tone: |state: str| match state {
    "passed" | "nothing_to_test" | "free" | "idle" => "good",
    "failed" | "conflict" | "quarantined" => "bad",
    "error" | "troubled" | "bad_job_file" | "stale" | "blocked" | "exhausted" | "overridden" => "warn",
    "running" | "leased" | "busy" => "run",
    "waiting" | "queued" | "uninspected" => "wait",
    _ => "off",
});
handlebars_helper!(words: |name: str| name.replace('_', " "));
handlebars_helper!(short: |sha: str| sha.get(..7).unwrap_or(sha));
handlebars_helper!(moment: |at: Json| time(at).map(model::moment));
handlebars_helper!(seconds: |n: f64| brief(Duration::try_from_secs_f64(n.round()).unwrap_or_default()));
handlebars_helper!(hours: |n: f64| match n {
    ..1.0 => brief(Duration::from_secs((n * 3600.0) as u64)),
    1.0..100.0 => format!("{n:.1} h"),
    _ => format!("{} h", indicatif::HumanCount(n.round() as u64)),
});
// Rounded down, so that only a job without failures shows 100%.
handlebars_helper!(percent: |share: Json| share.as_f64().map_or("–".into(), |share| format!("{}%", (share * 100.0 + 1e-9).floor())));
handlebars_helper!(size: |bytes: u64| indicatif::HumanBytes(bytes).to_string());
handlebars_helper!(number: |n: u64| indicatif::HumanCount(n).to_string());
// From the first time to the next one that is given.
handlebars_helper!(span: |*args| match Vec::from_iter(args.into_iter().filter_map(time))[..] {
    [start, end, ..] => brief(between(start, end)),
    _ => String::new(),
});
handlebars_helper!(ago: |at: Json, now: Json| match time(at).zip(time(now)).map(|(at, now)| between(at, now).as_secs()) {
    Some(0..60) | None => "just now".into(),
    Some(age @ 60..3600) => format!("{} min ago", age / 60),
    Some(age @ 3600..172_800) => format!("{} h ago", age / 3600),
    Some(age) => format!("{} days ago", age / 86_400),
});
// Addresses come from GitHub and Jenkins, and only those of the web are linked.
handlebars_helper!(link: |url: str| if url.starts_with("https://") || url.starts_with("http://") { url } else { "" });
handlebars_helper!(encode: |text: str| url_path(text));
handlebars_helper!(first: |items: array, most: u64| Value::from(&items[..items.len().min(most as usize)]));
handlebars_helper!(beyond: |items: array, most: u64| Value::from(&items[items.len().min(most as usize)..]));

impl PageTemplates {
    pub fn load(templates_dir: Option<&Path>) -> Result<Self> {
        let files = PAGES.iter().map(|(name, _)| format!("{name}.html.hbs")).chain(ASSETS.map(|(name, _)| name.into()));
        let folder = templates_dir.map(|folder| folder.join("web")).filter(|folder| folder.is_dir());
        let own = Overrides::find(folder.as_deref(), &Vec::from_iter(files))?;
        let mut pages = Handlebars::new();
        pages.set_strict_mode(true);
        pages.set_prevent_indent(true);
        pages.register_escape_fn(escape);
        macro_rules! register {
            ($($helper:ident),*) => { $(pages.register_helper(stringify!($helper), Box::new($helper));)* };
        }
        register!(
            tone, words, short, moment, seconds, hours, percent, size, number, span, ago, link, encode, first, beyond
        );
        for (name, built_in) in PAGES {
            let file = format!("{name}.html.hbs");
            let source = own.read(&file, built_in)?;
            pages.register_template_string(name, source.trim_end()).with_context(|| format!("web/{file}"))?;
        }
        let assets = ASSETS.into_iter().map(|(name, built_in)| Ok((name, own.read(name, built_in)?)));
        Ok(Self { pages, assets: assets.collect::<Result<_>>()? })
    }

    pub fn render(&self, page: &str, view: Value) -> Result<String> {
        Ok(self.pages.render_with_context(page, &view.into())?)
    }

    /// With its content type.
    pub fn asset(&self, file: &str) -> Option<(&'static str, &str)> {
        let kind = match file.rsplit_once('.')?.1 {
            "css" => "text/css; charset=utf-8",
            "js" => "text/javascript; charset=utf-8",
            _ => "image/svg+xml",
        };
        Some((kind, self.assets.get(file)?))
    }
}
