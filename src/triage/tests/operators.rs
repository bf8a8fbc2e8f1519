//! Operators' rule files.

use super::*;

fn load(bytes: impl AsRef<[u8]>) -> Result<Rules, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("site.rules");
    std::fs::write(&file, bytes).unwrap();
    Rules::load(&[file]).map_err(|why| format!("{why:#}").replace(&format!("{}/", folder.path().display()), ""))
}

#[test]
fn the_manuals_example_works_however_it_is_saved() {
    let manual = include_str!("../../../docs/triage.md");
    let example = manual.split("```ini\n").nth(1).unwrap().split("```").next().unwrap();
    let windows = format!("\u{feff}{}", example.replace('\n', " \r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let log = "fpga0: link down (E17)\nfpga3: link down (E17)\nprobe.c:1:1: error: expected\n";
    for file in [example.as_bytes(), windows.as_bytes(), &utf16, example.replace('\n', "\r").as_bytes()] {
        let found = read(log.as_bytes(), &load(file).unwrap(), &Masker::default()).unwrap();
        assert_eq!(summary(&found.causes), ["device - FPGA link down, E17 x2"]);
    }
}

#[test]
fn a_rule_needs_no_words_and_comes_before_the_built_in_ones() {
    let rules = load("[resource]\nmatch = (?<message>no licence)").unwrap();
    let found = read(&b"a.c:1:1: error: no licence\nno licence"[..], &rules, &Masker::default()).unwrap();
    assert_eq!(summary(&found.causes), ["resource - no licence x2"]);
}

#[test]
fn a_bad_file_gives_line_and_cause() {
    let cases = [
        ("match = x", "site.rules:1: expected the start of a rule"),
        ("# why\n[devise]\nmatch = x", "site.rules:2: unknown variant `devise`, expected one of `configure`"),
        ("[link]\nmatches = x", "site.rules:2: unknown key `matches`; did you mean `match`?"),
        ("[link]\nmatch: x", "site.rules:2: expected `key = value`"),
        ("[link]\n\nmatch = (x", "site.rules:3: regex parse error"),
        ("[link]\nmatch = 'x'", "site.rules:2: write the pattern without quotes"),
        ("[link]\nwords = link", "site.rules:1: this rule has no `match`"),
        ("[link]\nwords = ld", "site.rules:2: the word `ld` is shorter"),
        ("[link]\nmatch = x\ngroup = $code", "site.rules:3: no pattern of this rule has a group"),
        ("[link]\nrank = echo\nrank = echo", "site.rules:3: `rank` is given twice"),
        ("[link]\nwords = link down  # rack 3\nmatch = x", "site.rules:2: a comment takes a whole line"),
        ("[link]\nmatch = ^link down # seen (once)", "site.rules:2: a comment takes a whole line"),
        ("[link]\nmatch = x\nmessage = down #note", "site.rules:3: a comment takes a whole line"),
        ("[hint]\nweight = 101", "site.rules:2: `weight` must be from 0 to 100"),
    ];
    for (text, start) in cases {
        let error = load(text).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_hash_that_a_log_prints_is_no_comment() {
    let rules = "[device] # ours\nwords = error #, Test #3\nmatch = ^Test #3 error #\\d+ # TODO|x [#] later";
    let found = read(&b"Test #3 error #7 # TODO"[..], &load(rules).unwrap(), &Masker::default()).unwrap();
    assert_eq!(summary(&found.causes), ["device - Test #3 error #7 # TODO"]);
}
