use std::time::Duration;

use super::*;

#[test]
fn defaults_are_filled_in_and_paths_start_at_the_file() {
    let (folder, settings) = settings(
        "github: { app_id: 1, private_key_file: ./app.pem }
devices: { gpu: { ids: [00], health: ./ok.sh now } }
repositories: [{ name: example/my-kernels2, jobs: jobs.yaml, dependencies: { url: lib, ref: main } }]",
    );
    let settings = settings.unwrap();
    let here = folder.path();
    let github = settings.github.unwrap();
    assert_eq!(github.auth, GitHubAuth::App { id: 1, key: SecretSource::File(here.join("app.pem")) });
    assert_eq!((github.api_url.as_str(), github.timeout.as_secs()), ("https://api.github.com/", 30));
    assert_eq!(settings.state_dir, here.join("state"));
    let local = &settings.executors[&"local".into()];
    assert_eq!((local.slots, local.max_log), (2, 2 << 30));
    assert_eq!(local.host().unwrap().sandbox, Sandbox::Bubblewrap { binds: Vec::new(), network: false });
    let pool = &settings.devices[&"gpu".into()];
    assert_eq!(pool.ids, ["00".into()]);
    assert_eq!(shlex::split(pool.health.as_ref().unwrap()).unwrap(), [here.join("ok.sh").to_str().unwrap(), "now"]);
    let repository = &settings.repositories[0];
    assert_eq!(repository.alias.as_str(), "MYKERNELS2");
    let JobSource::File(jobs) = &repository.jobs else { panic!("the jobs are the operator's") };
    assert_eq!(jobs[0].dependencies[0].url, here.join("lib").to_str().unwrap());
}

#[test]
fn written_values_replace_the_defaults() {
    let (_folder, settings) = settings(
        "retention: { size: 1.5 GB }
labels: { wip: hold, stale: old }
executors: { big: { kind: slurm, cpus: 8, args: --exclusive, sandbox: none, max_log: 4MiB } }
repositories:
  - name: example/kernels
    jobs_in_repo: ci/jobs.yaml
    branches: release/*
    stale_after: never
    automerge: squash
    notify: no
    retry: { after: 0s }
    labels: { wip: wait }",
    );
    let settings = settings.unwrap();
    assert_eq!(settings.retention.size, 1_500_000_000);
    let big = &settings.executors[&"big".into()];
    let ExecutorKind::Slurm(slurm) = &big.kind else { panic!("it is Slurm") };
    assert_eq!((big.slots, big.max_log, &slurm.host.sandbox), (20, 4 << 20, &Sandbox::None));
    assert_eq!(slurm.defaults, SlurmOptions { cpus: Some(8), args: vec!["--exclusive".into()], ..Default::default() });
    let it = &settings.repositories[0];
    assert!(it.branches.as_ref().unwrap().matches("release/4"));
    assert_eq!((it.stale_after, it.automerge, it.notify), (None, Some(MergeMethod::Squash), false));
    assert_eq!(it.inherited.retry, Retry { after: Duration::ZERO, times: 1 });
    assert_eq!(it.labels, Labels { wip: "wait".into(), stale: "old".into(), ..Labels::default() });
}

#[test]
fn wrong_settings_get_their_line_and_cause() {
    let cases = [
        "state_dir: x\npol_interval: 1s #! nearest valid one is `poll_interval`",
        "state_dir: x\nstate_dir: y #! duplicate key `state_dir`",
        "state_dir: x\ngithub: { app_id: 1 } #! exactly one of",
        "github:\n  token_env: A\n  api_url: github.com #! https://",
        "retention:\n  size: 100 #! such as 500MB",
        "dashboard:\n  listen: 8080 #! address and port",
        "dashboard:\n  listen: 0.0.0.0:8080\n  login: { client_id: a, client_secret_file: s } #! `public_url`",
        "webhook: { secret_file: s }\ndashboard:\n  listen: 127.0.0.1:8081 #! a port each",
        "executors:\n  a:\n    slots: 0 #! from 1",
        "executors:\n  a:\n    kind: pbs #! local, slurm, jenkins",
        "executors:\n  a:\n    partition: ci #! kind local has no `partition`",
        "executors:\n  a:\n    sandbox: false #! bubblewrap, none",
        "executors:\n  a:\n    ssh: host #! needs a `work_dir`",
        "executors:\n  a:\n    ssh: -oProxyCommand=x #! does not start with `-`",
        "executors:\n  a:\n    ssh: host\n    work_dir: ci #! must be absolute",
        "executors:\n  a: #! `url` is missing\n    kind: jenkins",
        "devices:\n  a:\n    ids: [0]\n    executor: locl #! nearest valid one is `local`",
        "devices:\n  a:\n    ids: [0, 0] #! only once",
        "devices:\n  a:\n    ids: [0]\n    nodes: /dev/x{{ID}} #! no placeholder but {{id}}",
        "secrets:\n  A: {} #! either `file` or `env`",
        "state_dir: x\nlabels: { wip: 'at: stale' } #! the same name",
        "repositories:\n- name: kernels #! owner/name",
        "repositories:\n- name: a/b #! either `jobs` or `jobs_in_repo`",
        "repositories:\n- { name: a/3d, jobs: jobs.yaml } #! give an `alias`",
        "repositories:\n- name: a/b\n  jobs: none.yaml #! none.yaml: cannot read",
        "repositories:\n- { name: a/b, jobs: jobs.yaml }\n- { name: A/B, jobs: jobs.yaml } #! listed twice",
        "repositories:\n- name: a/b\n  jobs: jobs.yaml\n  dependencies: { url: /b, ref: x } #! alias of both",
    ];
    assert_faults(&cases, |text| settings(text).1);
}
