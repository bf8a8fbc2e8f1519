//! What `sbatch` is asked, and how it names the job. Pure.

use crate::config::SlurmOptions;
use crate::executor::launch::Launch;
use crate::model::Handle;

pub struct Request {
    pub name: String,
    pub arguments: Vec<String>,
}

impl Request {
    /// Jobs are found by their name, which holds the attempt's tag, because Slurm uses its ids again.
    pub fn of(launch: &Launch, defaults: &SlurmOptions) -> Self {
        Self::named(format!("autotester-{}", launch.tag), launch, defaults)
    }

    /// The last of two equal flags wins, so `args` may change the time limit but not how the job is tracked.
    pub fn named(name: String, launch: &Launch, defaults: &SlurmOptions) -> Self {
        let mut arguments = launch.job.sbatch_arguments(defaults);
        if !launch.avoid_nodes.is_empty() {
            let listed = last_value(&arguments, &["--exclude"], "-x");
            let nodes: Vec<_> = listed.into_iter().chain(launch.avoid_nodes.iter().map(String::as_str)).collect();
            arguments.push(format!("--exclude={}", nodes.join(",")));
        }
        // The environment that is exported has been cleared, and this keeps the secrets in it out of the script.
        let fixed =
            ["--parsable", "--no-requeue", "--export=ALL", "--output=messages", "--open-mode=append", "--chdir=."];
        arguments.extend(fixed.map(str::to_owned));
        arguments.push(format!("--job-name={name}"));
        Self { name, arguments }
    }

    pub fn clusters(&self) -> Option<&str> {
        clusters(&self.arguments)
    }

    /// Slurm may start it with less time than it asks for.
    pub fn takes_less_time(&self) -> bool {
        self.arguments.iter().any(|argument| argument.starts_with("--time-min"))
    }
}

/// The clusters that these arguments of `sbatch` name.
pub fn clusters(arguments: &[String]) -> Option<&str> {
    last_value(arguments, &["--clusters", "--cluster"], "-M")
}

/// The value of a flag, in any of the forms `--long=VALUE`, `--long VALUE`, `-sVALUE` and `-s VALUE`.
fn last_value<'a>(arguments: &'a [String], long: &[&str], short: &str) -> Option<&'a str> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| {
        if argument == short || long.contains(&argument.as_str()) {
            return arguments.get(index + 1).map(String::as_str);
        }
        let joined = argument.split_once('=').filter(|(flag, _)| long.contains(flag)).map(|(_, value)| value);
        joined.or(argument.strip_prefix(short))
    })
}

/// A job as `sbatch --parsable` names it, and as its handle does: `812`, or `812;gpu` on another cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlurmId {
    pub number: String,
    pub cluster: Option<String>,
}

impl SlurmId {
    pub fn parse(text: &str) -> Self {
        let (number, cluster) = text.trim().split_once(';').unwrap_or((text.trim(), ""));
        Self { number: number.to_owned(), cluster: (!cluster.is_empty()).then(|| cluster.to_owned()) }
    }

    /// A site's wrapper may surround it with other lines.
    pub fn among(printed: &str) -> Option<Self> {
        printed.lines().map(Self::parse).rfind(|id| id.number.parse::<u64>().is_ok())
    }

    pub fn handle(&self) -> Handle {
        let cluster = self.cluster.as_ref().map(|cluster| format!(";{cluster}")).unwrap_or_default();
        format!("{}{cluster}", self.number).into()
    }

    pub fn label(&self) -> String {
        let cluster = self.cluster.as_ref().map(|cluster| format!(" on {cluster}")).unwrap_or_default();
        format!("Slurm job {}{cluster}", self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_and_its_cluster_are_found_among_a_wrappers_lines() {
        let handle = |printed| SlurmId::among(printed).map(|id| id.handle().to_string());
        assert_eq!(handle("Checking your quota\n812;summit\nThank you\n").unwrap(), "812;summit");
        assert_eq!(handle("812\n").unwrap(), "812");
        assert_eq!(handle("\n"), None);
    }

    #[test]
    fn clusters_are_named_in_many_ways() {
        let named = |line: &str| clusters(&Vec::from_iter(line.split(' ').map(String::from))).map(String::from);
        for line in ["-M a,b", "-Ma,b", "--clusters a,b --hold", "--clusters=c --cluster=a,b"] {
            assert_eq!(named(line).as_deref(), Some("a,b"), "{line}");
        }
        assert_eq!(named("--cluster-constraint=gpu --mem=4M"), None);
    }
}
