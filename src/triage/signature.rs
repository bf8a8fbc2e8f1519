//! Takes out of a cause what changes from run to run, so that one fault has one signature.
//!
//! | Cause | Its signature is made of |
//! |---|---|
//! | an unknown name or header | the file and the name |
//! | an error in a library's template | the project's file, what it calls there, and the operand's type |
//! | another compile error | the file and the source line that the compiler quotes, or else the message |
//! | a failed test, a signal, a hang | the name of the case or test |
//! | any other | the file, symbol, asserted condition or error code |

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use crate::model::{CauseKind, Signature};

const LONGEST: usize = 200;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?-u)(?<code>\b(?i:code|status|error|errno|exit|signal|failed|result|ret|rc|http)[ :=(#]+-?(?:0x[0-9a-fA-F]{1,8}|\d+)\b)",
        r"|(?<host>\b[a-z]+://[\w.-]+)[!#-&*+--~]*",
        r"|(?<id>\b0x[0-9a-fA-F]{6,}\b|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b[0-9a-f]{12,}\b|/tmp/(?:cc|tmp\.?)\w{6,10}\b)",
        r"|\B(?:\.\.?)?/(?:[\w.@+~-]+/)+",
        r"|(?<source>\.[a-zA-Z+]\w{0,3})(?::\d+)+",
        r"|(?<number>\b\d+(?:\.\d+)*(?:[mun]?s|[KMG]i?B?)?\b)",
    ))
    .expect("the pattern is fixed")
});

pub fn of(kind: CauseKind, group: &str) -> Signature {
    let mut text = group.split_whitespace().collect::<Vec<_>>().join(" ").replace(['‘', '’', '`', '"'], "'");
    if kind == CauseKind::Test {
        // Where a console says `tests/a.py::b`, a result file says `tests.a.b`; Catch2's adds `PROGRAM.global.`.
        let name = text.split_once(".global.").map_or(text.as_str(), |(_, name)| name);
        text = name.replace(".py::", ".").replace("::", ".").replace(['/', ' '], ".");
    }
    if text.len() > LONGEST {
        let digest = hex::encode(&Sha256::digest(&text)[..8]);
        text = text.chars().take(LONGEST / 2).chain(['…']).chain(digest.chars()).collect();
    }
    Signature(format!("{}: {text}", kind.as_str()))
}

/// What a result file calls a test that the log reports as crashed or timed out.
pub fn as_failed_test(signature: &Signature) -> Option<Signature> {
    let (kind, name) = signature.0.split_once(": ")?;
    [CauseKind::Crash, CauseKind::Timeout].iter().any(|end| end.as_str() == kind).then(|| of(CauseKind::Test, name))
}

/// Without folders, line numbers, ids and quantities. Error codes stay, and so do a compiler's numbers,
/// which come from the source.
pub fn steady_message(kind: CauseKind, message: &str) -> String {
    let from_source = matches!(kind, CauseKind::Compile | CauseKind::Link);
    let steady = VARIABLE.replace_all(message, |found: &Captures| {
        let kept = ["code", "host", "source"].iter().find_map(|name| found.name(name));
        match kept.or(found.name("number").filter(|_| from_source)) {
            Some(kept) => kept.as_str().to_owned(),
            None if found.name("id").or(found.name("number")).is_some() => "#".to_owned(),
            None => String::new(),
        }
    });
    steady.into_owned()
}

/// A path in the checkout stays whole. Of any other we cannot tell which folders belong to the machine.
pub fn steady_file(mut file: &str) -> &str {
    if file.starts_with('/') || file.contains(":\\") {
        return file.rsplit(['/', '\\']).next().unwrap_or(file);
    }
    while let Some(rest) = file.strip_prefix("../").or(file.strip_prefix("./")) {
        file = rest;
    }
    file
}
