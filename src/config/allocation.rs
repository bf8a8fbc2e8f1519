//! What a job asks of Slurm.

use super::{Job, SlurmOptions};

impl Job {
    /// The arguments of `sbatch` that describe its allocation, over the executor's `defaults`.
    pub fn sbatch_arguments(&self, defaults: &SlurmOptions) -> Vec<String> {
        // No margin is added: a timeout equal to the partition's limit could then never start.
        let mut arguments = vec![format!("--time={}", self.timeout.as_secs().div_ceil(60).max(1))];
        arguments.extend(options(&self.slurm, defaults));
        arguments
    }
}

/// The arguments for a job's own options, and the executor's where it has none.
fn options(own: &SlurmOptions, defaults: &SlurmOptions) -> Vec<String> {
    let flags = |options: &SlurmOptions| {
        [
            ("partition", options.partition.clone()),
            ("constraint", options.constraint.clone()),
            ("gres", options.gres.clone()),
            ("cpus-per-task", options.cpus.map(|count| count.to_string())),
            ("mem", options.memory.clone()),
            ("nodes", options.nodes.map(|count| count.to_string())),
            ("account", options.account.clone()),
            ("qos", options.qos.clone()),
        ]
    };
    let chosen = flags(own).into_iter().zip(flags(defaults)).filter_map(|((flag, own), (_, default))| {
        // A placeholder that is empty in this cell of the matrix asks for nothing.
        own.or(default).filter(|value| !value.is_empty()).map(|value| format!("--{flag}={value}"))
    });
    chosen.chain(defaults.args.iter().chain(&own.args).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_options_go_over_the_executors() {
        let text = |value: &str| Some(value.to_owned());
        let defaults =
            SlurmOptions { qos: text("low"), gres: text("gpu:1"), account: text("ci"), ..Default::default() };
        let own = SlurmOptions { qos: text("high"), gres: text(""), memory: text("4G"), ..Default::default() };
        assert_eq!(options(&own, &defaults), ["--mem=4G", "--account=ci", "--qos=high"]);
    }
}
