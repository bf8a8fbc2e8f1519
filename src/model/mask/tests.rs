use super::{MaskedChunks, Masker, SecretPrint};

const SECRET: &str = "pa<ss&'w\"ö/rd 1";

/// One that has the secret, and one that has only its print.
fn maskers() -> [Masker; 2] {
    [Masker::new([SECRET]), Masker::default().with_former_secrets(["other", SECRET].map(SecretPrint::of))]
}

#[test]
fn hides_secrets_line_by_line_and_where_they_overlap() {
    let masker = Masker::new(["first line\nsecond line\n", "no", "line, then"]);
    assert_eq!(masker.mask("a second line, no more"), "a ***, no more");
    assert_eq!(masker.mask("a second line, then more"), "a *** more");
}

#[test]
fn hides_a_secret_however_it_is_spelled_and_nothing_around_it() {
    for spelling in [
        SECRET,
        "pa<\x1b[01;31m\x1b[Kss\x1b[m\x1b[K&'w\"ö/rd 1",
        "pa&lt;ss&amp;&apos;w&quot;&#246;&#x2F;rd 1",
        "pa&amp;lt;ss&amp;amp;'w\"ö/rd 1",
        "pa&lt;[NON-XML-CHAR-0x1B][31mss&amp;'w\"ö/rd 1",
        "pa&lt;[31mss[0m&amp;'w\"ö/rd 1",
        "pa<ss]]><![CDATA[&'w\"ö/rd 1",
        r#"pa\u003css\u001b[1m&'w\"\u00f6\/rd 1"#,
        r#"pa&lt;ss&amp;'w\&quot;ö/rd 1"#,
        r#"pa\<ss\&\'w\"\303\266/rd\ 1"#,
        r#"pa<ss&'\''w"ö/rd 1"#,
        r#"pa<ss&'w""ö/rd 1"#,
        "pa%3Css%26%27w%22%C3%B6%2Frd%201",
    ] {
        for masker in maskers() {
            assert_eq!(masker.mask(&format!("&lt;\x1b[1m{spelling}\x1b[0m%20\\n")), "&lt;\x1b[1m***\x1b[0m%20\\n");
            assert_eq!(masker.mask(spelling), "***");
            for padding in 110..130 {
                let text = format!("{}\n{spelling}\nplain\n", "x".repeat(padding));
                assert_eq!(masker.hidden_starts(text.as_bytes()).first(), Some(&(padding + 1)), "{spelling}");
            }
        }
    }
}

#[test]
fn a_stored_print_is_still_recognised_and_does_not_hold_its_secret() {
    let stored = r#"{"length":7,"hint":52515,"salt":"s","digest":"13c56507d9f3acf9ce134942b90b859126076bf6870df41c5a60fa07cb37fc07"}"#;
    let masker = Masker::default().with_former_secrets([serde_json::from_str(stored).unwrap()]);
    assert_eq!(masker.mask("hunter1 hunter2 hunter"), "hunter1 *** hunter");
    assert!(!serde_json::to_string(&SecretPrint::of("hunter2")).unwrap().contains("hunter"));
}

#[test]
fn no_secret_is_cut_between_chunks() {
    for masker in maskers() {
        for padding in [(192 << 10) - 5, (256 << 10) - 5, 512 << 10] {
            let text = |middle| format!("{}{middle}{}\nunfinished", "x".repeat(padding), "y".repeat(300 << 10));
            let join = |chunks: MaskedChunks<_>| chunks.flat_map(Result::unwrap).collect::<Vec<u8>>();
            let input = text(SECRET);
            assert!(join(MaskedChunks::of_whole(input.as_bytes(), masker.clone())) == text("***").as_bytes());
            assert!(join(MaskedChunks::of_growing(input.as_bytes(), masker.clone())).ends_with(b"yy\n"));
        }
    }
}

#[test]
fn hides_token_shapes() {
    let masker = Masker::default();
    let random = "R7fq2Zk9LmX0pVb3TyH8cWn5";
    for token in [
        format!("ghs_{}", "12345_eyJh.bG-ci".repeat(30)),
        format!("ghp_{random}aB3dE6gH9jK2"),
        format!("ghp_{}", "a".repeat(36)),
        format!("github_pat_{random}_{random}"),
        format!("glpat-{random}"),
        format!("xoxb-1234567890-{random}"),
        format!("sk-proj-{random}-{random}"),
    ] {
        assert_eq!(masker.mask(&format!("KEY={token} \x1b[1m{token}")), "KEY=*** \x1b[1m***");
    }
    assert_eq!(masker.mask("https://bot:hunter2@example.org/x"), "https://bot:***@example.org/x");
    assert_eq!(masker.mask("Authorization: Bearer abcdefgh123"), "Authorization: Bearer ***");
}

#[test]
fn leaves_names_that_only_look_like_tokens() {
    for name in [
        "src/highs_simplex_solver_interface.cpp:10:2",
        "thighs_0123456789abcdefghijklmnop",
        "ghs_multi_toolchain_2018_solver2d.cmake",
        "ghs_SimplexSolver2DInterfaceImplementation.hpp",
        "test/github_pat_validation_helper_test.py",
        "sk-learn-compatible-estimator-interface-tests",
        "xoxa-board-support-package",
        "http://localhost:8080/a@b",
    ] {
        assert_eq!(Masker::default().mask(name), name);
    }
}
