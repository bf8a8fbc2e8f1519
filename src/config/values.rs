//! Single values that are checked as they are read, so that a wrong one is reported on its own line.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::{MergeMethod, Schedule};
use crate::model::Severity;

/// Declares a type that is read from text by a function, and what to say when that gives `None`.
macro_rules! value {
    ($(#[$more:meta])? $name:ident($type:ty), $expected:literal, $parse:expr) => {
        $(#[$more])?
        pub struct $name(pub $type);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let (text, parse): (String, fn(&str) -> Option<$type>) = (String::deserialize(input)?, $parse);
                let wrong = || format!("expected {}, but found `{}`", $expected, super::error::shortened(&text));
                parse(&text).map(Self).ok_or_else(|| de::Error::custom(wrong()))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "description": $expected })
            }
        }
    };
}

/// For a value that is kept as text if it matches a pattern.
macro_rules! matching {
    ($pattern:literal) => {
        |text| {
            static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is fixed"));
            PATTERN.is_match(text).then(|| text.to_owned())
        }
    };
}

value!(Wait(Duration), "a time such as 0s, 10m, 2h30m or 5d", duration);
value!(Period(Duration), "a time above zero, such as 30s, 10m, 2h30m or 5d", period);
value!(Lifetime(Option<Duration>), "a time such as 12h or 5d, or never", |text| match text {
    "never" => Some(None),
    _ => period(text).map(Some),
});
value!(Size(u64), "a size above zero, such as 500MB or 2GiB", size);
value!(Reruns(u32), "a whole number from 1 to 100", |text| text.parse().ok().filter(|n| (1..=100).contains(n)));
value!(Count(usize), "a whole number from 1 to 100000", |text| text.parse().ok().filter(|n| (1..=100_000).contains(n)));
value!(Address(SocketAddr), "an IP address and port, such as 127.0.0.1:8080", |text| {
    text.replacen("localhost:", "127.0.0.1:", 1).parse().ok()
});
value!(WebUrl(Url), "a URL that starts with https:// or http://", |text| {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"))
});
value!(Threshold(Option<Severity>), "P1, P2, P3 or never", |text| match text.to_lowercase().as_str() {
    "p1" => Some(Some(Severity::P1)),
    "p2" => Some(Some(Severity::P2)),
    "p3" => Some(Some(Severity::P3)),
    "never" => Some(None),
    _ => None,
});
value!(Automerge(Option<MergeMethod>), "false, true, merge, squash or rebase", |text| match text {
    "merge" => Some(Some(MergeMethod::Merge)),
    "squash" => Some(Some(MergeMethod::Squash)),
    "rebase" => Some(Some(MergeMethod::Rebase)),
    _ => switch(text).map(|on| on.then_some(MergeMethod::Merge)),
});
value!(CronLine(Schedule), "a cron line of five fields that can fire, such as \"0 2 * * *\"", Schedule::new);
value!(Filled(String), "some text", |text| (!text.trim().is_empty()).then(|| text.to_owned()));
value!(Title(String), "a name of 1 to 200 characters on one line", |text| {
    let fits = (1..=200).contains(&text.trim().chars().count()) && !text.trim().contains(char::is_control);
    fits.then(|| text.trim().to_owned())
});
value!(
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    Variable(String),
    "a variable name (letters, digits and _, no digit first)",
    matching!("^[A-Za-z_][A-Za-z0-9_]*$")
);
value!(
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    Word(String),
    "a name of letters, digits, `.`, `_` and `-`",
    matching!("^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$")
);
value!(Argument(String), "one word that does not start with `-`", matching!(r"^[^-\s]\S*$"));
value!(
    Image(String),
    "an image's path or name, on one line and with no `-` first",
    matching!(r"^[^-\s\p{Cc}]\P{Cc}*$")
);
value!(Device(String), "a device id, without spaces or commas", matching!(r"^[^\s,]+$"));
value!(Account(String), "a GitHub login, without `@`", matching!(r"^[A-Za-z0-9_-]+(\[bot\])?$"));
value!(
    OwnerAndName(String),
    "a name of the form owner/name",
    matching!(r"^[A-Za-z0-9_-]+/\.?[A-Za-z0-9_-][A-Za-z0-9._-]*$")
);
value!(Reference(String), "a branch, a tag or a full commit SHA", |text| {
    let odd = text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c)) || text.contains("..");
    (!odd && !text.is_empty() && !text.starts_with(['-', '+', '/'])).then(|| text.to_owned())
});
value!(Inside(String), "a relative path that stays inside the checkout", |text| {
    let path = text.trim_start_matches("./");
    let leaves = path.starts_with('/') || path.starts_with("~/") || path.split('/').any(|part| part == "..");
    (!leaves && !path.is_empty()).then(|| path.to_owned())
});

pub fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn duration(text: &str) -> Option<Duration> {
    // Adding more than this to a clock could overflow it.
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    // To humantime `30M` is thirty months, which nobody means here.
    humantime::parse_duration(&text.to_lowercase()).ok().filter(|time| *time <= CENTURY)
}

fn period(text: &str) -> Option<Duration> {
    duration(text).filter(|time| !time.is_zero())
}

fn size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit = unit.to_lowercase();
    let (prefix, rest) = unit.split_at_checked(1)?;
    let base: f64 = match rest {
        "b" => 1000.0,
        "ib" | "i" | "" => 1024.0,
        _ => return None,
    };
    let bytes = number.trim().parse::<f64>().ok()? * base.powi("bkmgt".find(prefix)? as i32);
    (bytes >= 1.0).then_some(bytes as u64)
}

/// A map whose main key may be written alone: `device: a3` for `device: { pool: a3 }`.
pub trait MainKey {
    const MAIN_KEY: &str;
}

pub struct Short<T>(pub T);

impl<'de, T: MainKey + Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: MainKey + Deserialize<'de>> de::Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "text, or keys such as `{}`", T::MAIN_KEY)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
                T::deserialize(MapDeserializer::new(std::iter::once((T::MAIN_KEY, text))))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        input.deserialize_any(Either(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
    }
}

/// The folder where a file's relative paths start.
pub fn folder_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    file.parent().unwrap_or(&file).to_owned()
}

/// A path on this machine, as written in a file in `folder`.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(path)).components().collect()
}
