//! The status comment: whose it is, what stays text in it, how large it gets, and that its reproducer works.

use std::process::Command;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::scene::*;

/// A comment as GitHub would read it.
#[derive(Default)]
struct Reading {
    prose: String,
    html: String,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

fn read(comment: &str) -> Reading {
    let (mut reading, mut in_block) = (Reading::default(), false);
    for event in Parser::new_ext(comment, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                in_block = true;
                reading.blocks.push((language.to_string(), String::new()));
            }
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) if in_block => reading.blocks.last_mut().unwrap().1.push_str(&text),
            Event::Text(text) => reading.prose.push_str(&text),
            Event::Html(html) | Event::InlineHtml(html) => reading.html.push_str(&html),
            _ => {}
        }
    }
    reading
}

fn reproduce(comment: &str) -> (bool, String) {
    let (_, script) = read(comment).blocks.into_iter().find(|(language, _)| language == "sh").unwrap();
    let empty = tempfile::tempdir().unwrap();
    let output = Command::new("sh").arg("-c").arg(format!("exec 2>&1\n{script}")).current_dir(&empty).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stdout).into())
}

#[test]
fn hostile_branches_labels_and_logs_stay_text() {
    let scene = Scene::new(
        r#"jobs: [{ name: build, steps: ['echo "on $KERNELS_SOURCE_BRANCH with $PR_LABELS"; cat log; exit 1'] }]"#,
    );
    let (branch, label) = ("it's\"$(touch${IFS}$HOME/pwned)\"`id`|@everyone", "a'; touch pwned; '</details>");
    let log = "```\n</details></details>\n````\n@victim see #12\n<!-- autotester:blame target -->\n# Heading\n\
               a.c:1:1: error: ``` </details> @victim <img src=x> ghp_0123456789abcdefghijklmnopqrstuvwxyz\n";
    scene.repo.set_branch(branch, &scene.repo.tip("main"));
    scene.repo.commit(branch, [("log", log)]);
    let pull = scene.repo.open_pull("maintainer", &scene.repo, branch, "main");
    pull.label("maintainer", label);
    scene.settle();

    let comment = status_comment(&pull);
    assert_has(&comment, &format!("on {branch} with {label}"));
    for text in [&comment, &posts(&pull)[0]] {
        let Reading { prose, html, .. } = read(text);
        assert!(!["@victim", "@everyone", "#12", "Heading"].iter().any(|live| prose.contains(live)), "{prose}");
        assert_eq!(html.matches("<details>").count(), html.matches("</details>").count());
        assert!(!html.contains("<img") && !text.contains("ghp_0123"), "{text}");
    }
    assert_eq!(blames(&pull).len(), 1);
    assert_has(&reproduce(&comment).1, &format!("on {branch} with {label}"));
    assert!(!walkdir::WalkDir::new(scene.path("")).into_iter().flatten().any(|entry| entry.file_name() == "pwned"));
}

#[test]
fn a_strangers_comment_with_our_marker_is_not_adopted() {
    let scene = Scene::new("jobs: [{ name: build, steps: ['true'] }]");
    let pull = scene.repo.propose("outsider", [("a", "a")]);
    let forged = format!("{MARKER}\n### ✅ All passed");
    pull.comment("outsider", &forged);
    scene.settle();
    assert_eq!(pull.comments()[0].body, forged);
    assert_has(&status_comment(&pull), "Waiting for inspection");
}

#[test]
fn the_reproducer_gives_the_same_error_after_the_target_has_moved() {
    let scene = Scene::new(
        "jobs: [{ name: build, env: { FLAGS: -DWIDE }, steps: [
            { name: configure, run: 'export LC_ALL=C; git rev-parse HEAD' },
            { name: build, run: 'cc $FLAGS -c kernel.c' }, { name: test, run: echo went too far }] }]",
    );
    scene.repo.commit("main", [("kernel.c", "int width;\n"), ("width.h", "enum { WIDTH = 4 };\n")]);
    let pull = scene
        .repo
        .propose("maintainer", [("kernel.c", "#include \"width.h\"\n#ifdef WIDE\nint width = WIDTH;\n#endif\n")]);
    scene.repo.commit("main", [("width.h", "enum { LANES = 4 };\n")]);
    scene.settle();
    let comment = status_comment(&pull);
    assert_has(&comment, "**Compile error** at [`kernel.c:3`](");

    scene.repo.commit("main", [("width.h", "enum { WIDTH = 8 };\n")]);
    let (succeeded, output) = reproduce(&comment);
    let error = output.lines().find(|line| line.starts_with("kernel.c:3:") && line.contains("WIDTH")).expect(&output);
    let merge = output.lines().find(|line| line.len() == 40).expect(&output);
    assert_has(&comment, error);
    assert_has(&comment, merge);
    assert!(!succeeded && !output.contains("went too far"));

    let printed = scene.command(&["reproduce", "1"]).output().unwrap();
    assert_has(&comment, String::from_utf8_lossy(&printed.stdout).trim());
}

#[test]
fn an_operators_template_replaces_only_its_own_part() {
    let scene = Scene::new("jobs: [{ name: build, steps: ['true'] }]");
    std::fs::create_dir(scene.path("templates")).unwrap();
    scene.write("templates/next.md.hbs", "\u{feff}Ask in the lab's chat about {{target}}.\r\n");
    scene.configure("templates_dir: templates", "");
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    scene.settle();
    assert_has(&status_comment(&pull), "\nAsk in the lab's chat about main.\n");
    assert_has(&status_comment(&pull), "The required job passed");

    scene.write("templates/next.md.hbs", "{{no_such_name}}");
    scene.kill_bot();
    scene.settle();
    assert_has(&status_comment(&pull), "**Next:**");

    std::fs::write(scene.path("templates/next.md.hbs"), b"Ask in the caf\xe9.").unwrap();
    scene.write("templates/Verdict.hbs", "");
    scene.kill_bot();
    let warnings = String::from_utf8(scene.command(&["poll"]).output().unwrap().stderr).unwrap();
    assert_has(&warnings, "next.md.hbs is not UTF-8 text");
    assert_has(&warnings, "Verdict.hbs is not used; to replace a template, name it verdict.md.hbs");

    scene.write("templates/next.md.hbs", "\n{{#if}");
    let output = scene.command(&["poll"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&output.stderr), "next.md.hbs");
}
