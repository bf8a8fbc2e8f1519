//! The repository on GitHub that a work tree is a clone of.

use std::path::Path;
use std::process::Command;

use regex::Regex;

#[derive(Debug, PartialEq, Eq)]
pub struct Remote {
    /// What git calls it, such as `origin`.
    pub label: String,
    /// `owner/name`.
    pub name: String,
    /// Absent for github.com.
    pub api_url: Option<String>,
}

impl Remote {
    /// In a fork's clone, pull requests go to `upstream`.
    pub fn of(dir: &Path) -> Option<Self> {
        let git = |args: &[&str]| {
            String::from_utf8(Command::new("git").arg("-C").arg(dir).args(args).output().ok()?.stdout).ok()
        };
        let listed = git(&["remote"])?;
        let mut remotes = ["upstream", "origin"].into_iter().chain(listed.lines());
        remotes.find_map(|remote| Self::parse(remote, git(&["remote", "get-url", "--", remote])?.trim()))
    }

    fn parse(label: &str, url: &str) -> Option<Self> {
        let pattern = r"^(?:(\w+)://)?(?:[^/]*@)?([\w.-]+)(:\d+)?[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?$";
        let parts = Regex::new(pattern).expect("the pattern is fixed").captures(url).filter(|_| url.contains(':'))?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        let scheme = part(1);
        let host = part(2);
        let port = part(3);
        // A host without a dot, or one such as `github.com-work`, is an alias in the user's SSH settings.
        let is_public = host.contains("github.com") || !host.contains('.') && !scheme.starts_with("http");
        let origin =
            if scheme.starts_with("http") { format!("{scheme}://{host}{port}") } else { format!("https://{host}") };
        let api_url = (!is_public).then(|| format!("{origin}/api/v3"));
        Some(Self { label: label.to_owned(), name: part(4).to_owned(), api_url })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_the_name_and_the_api() {
        for (url, api_url) in [
            ("https://github.com/example/ker.nels.git", None),
            ("https://bot:token@github.com/example/ker.nels/", None),
            ("git@github.com:example/ker.nels.git", None),
            ("work:example/ker.nels", None),
            ("ssh://git@git.example.org:2222/example/ker.nels.git", Some("https://git.example.org/api/v3")),
            ("https://git.example.org:8443/example/ker.nels", Some("https://git.example.org:8443/api/v3")),
        ] {
            let expected = Remote {
                label: "origin".into(),
                name: "example/ker.nels".to_owned(),
                api_url: api_url.map(str::to_owned),
            };
            assert_eq!(Remote::parse("origin", url), Some(expected), "{url}");
        }
        for local in ["/srv/git/kernels.git", "../example/kernels", "file:///srv/example/kernels"] {
            assert_eq!(Remote::parse("origin", local), None, "{local}");
        }
    }
}
