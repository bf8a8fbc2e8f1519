//! The ways in which people write `Depends-On`.

use crate::github::depends_on::{dependencies, pull_named_by};

const URL: &str = "https://github.com/example/core/pull/7";

/// What the description declares, with `URL` filled in. What is not understood starts with `?`.
fn read(description: &str) -> Vec<String> {
    let show = |address: String| match pull_named_by(&address) {
        Some((repo, number)) => format!("{repo}#{number}"),
        None => format!("?{address}"),
    };
    dependencies(&description.replace("URL", URL)).into_iter().map(show).collect()
}

#[test]
fn each_way_to_name_one_pull_request_is_understood() {
    for description in [
        "Depends-On: URL",
        "Text\r\nDEPENDS-ON:URL\r\nMore text",
        "depends on: example/core#7",
        "Depends on URL",
        "Depends on PR example/core#7",
        "DependsOn : github.com/example/core/pull/7",
        "Depends-On: <URL>",
        "Depends-On: URL/files#diff-1.",
        "Depends-On: URL—the header",
        "Depends-On: (example/core#7), which fixes #3; see https://example.org/why",
        "Depends-On: the new header in URL!",
        "  Depends-On: `example/core#7`",
        "`Depends-On:` URL",
        "- Depends-On: URL",
        "- a\n  * [ ] Depends-On: URL\n- b",
        "1. First\n\n2) Depends-On: URL",
        "**Depends-On:** URL",
        "__Depends-On__: _URL_",
        "*Depends on: example/core#7*",
        "### ⚠️ Depends-On: URL",
        "| Depends on | URL |",
        "Depends-On: [#3 of the core](URL)",
        "Depends-On: [the header][1]\n\n[1]: URL",
        "[Depends-On: the header](URL)",
        "Adds a kernel. Depends-On: URL",
        "Adds a kernel.<br><b>Depends-On:</b> URL",
        "<img src=a.png>\nDepends-On: <a href=\"URL\">#7</a>",
        "<!-- a -->\nDepends-On: URL <!-- example/core#8 -->",
        "> quoted\nDepends-On: URL",
        "Depends-On: ~~example/core#6~~ URL",
        "Depends-On:\nURL",
        "Depends-On: URL\n\nexample/core#6 was an earlier try.",
        "Depends-On: URL\nDepends-On: Example/Core#7, URL/commits",
    ] {
        assert_eq!(read(description), ["example/core#7"], "{description}");
    }
}

#[test]
fn several_are_read_in_their_order() {
    for description in [
        "Depends-On: URL example/io#2",
        "Depends-On: URL,example/io#2",
        "Depends-On: URL (the header) and example/io#2 (the reader).",
        "Depends-On: URL Depends-On: example/io#2",
        "Depends-On: URL,\nexample/io#2",
        "Depends on:\n- URL\n- the reader, example/io#2\n\nFixes example/io#3",
        "## Depends on\n\n1. URL\n\n2. example/io#2",
    ] {
        assert_eq!(read(description), ["example/core#7", "example/io#2"], "{description}");
    }
}

#[test]
fn what_is_not_understood_is_kept() {
    for (description, expected) in [
        ("Depends-On: the other one", vec!["?the other one"]),
        ("- **Depends on:** core 7", vec!["?core 7"]),
        ("Depends on #12.", vec!["?#12"]),
        ("Depends-On: core#7", vec!["?core#7"]),
        ("Depends-On: URLx", vec!["?https://github.com/example/core/pull/7x"]),
        ("Depends-On: example/core#99999999999999999999", vec!["?example/core#99999999999999999999"]),
        ("Depends-On: https://github.com/example/core/issues/7.", vec!["?https://github.com/example/core/issues/7"]),
        ("Depends-On: URL (the header) and #12", vec!["example/core#7", "?#12"]),
    ] {
        assert_eq!(read(description), expected, "{description}");
    }
}

#[test]
fn talk_declares_nothing() {
    for description in [
        "Depends on the compiler version",
        "Depends on the compiler version, see URL",
        "Depends on https://example.org/compiler being up",
        "The speed depends on: the compiler",
        "It no longer depends on URL",
        "Depends-On lines are read in lists now",
        "`Depends-On:` is read in lists now",
        "Write `Depends-On: URL` for that",
        "`Depends-On: URL`",
        "```\nDepends-On: URL\n```",
        "- a\n  ```\n  Depends-On: URL\n  ```",
        "Text\n\n    Depends-On: URL",
        "> Depends-On: URL",
        "- > > a\n  >\n  > Depends-On: URL",
        "<!--\n\nDepends-On: URL\n-->",
        "so <!--\nDepends-On: URL\n-->",
        "<details><blockquote>\n<p>Depends on URL</p>\n</blockquote></details>",
        "~~Depends-On: URL~~",
        "Depends-On: <!-- the address -->\nFixes: example/io#3",
        "Depends on: N/A",
        "Depends-On: none.",
    ] {
        assert_eq!(read(description), [""; 0], "{description}");
    }
}
