# yaml-language-server: $schema=schemas/settings.json
#
# Settings for a site with a cluster, boards and Jenkins; keep the parts that you have. Timings, counts and switches
# are shown at their defaults. Relative paths start at this file. See docs/settings.md, and after each change run
#   autotester check autotester.yaml

github:
  api_url: https://api.github.com # Enterprise: https://HOST/api/v3
  app_id: 12345 # `autotester app create` gives the id and the key
  private_key_file: app.pem
  # token_env: GITHUB_TOKEN # a machine account in place of an App; or token_file
  # ca_file: proxy-ca.pem # more certificate authorities to trust
  timeout: 30s
  write_interval: 1s

state_dir: /var/lib/autotester # `state` by default
poll_interval: 30s # polling alone is complete, and needs no inbound port

# A webhook makes the bot quicker, and brings the re-run buttons.
# webhook: { listen: "127.0.0.1:8081", secret_file: webhook.secret }

# The dashboard shows logs. Before others can reach it, give it a `login`, or a proxy that asks for a password.
dashboard:
  listen: "127.0.0.1:8080"
  # public_url: https://ci.example.org
  # login: # `autotester app create --public-url https://ci.example.org` gives the id and the secret
  #   client_id: Iv23liExample
  #   client_secret_file: client.secret
  #   read: write # who sees each repository: anyone, read or write
  #   metrics_token_file: metrics.token # Prometheus sends it with `authorization: { credentials_file: ... }`

# templates_dir: templates # replaces the built-in templates, file by file
# triage_rules: [site.rules] # come before the built-in rules

executors:
  local:
    kind: local
    slots: 2
    sandbox: bubblewrap
    binds: [] # such as /opt/toolchains
    network: false
    max_log: 2GiB

  # The same machine, for the few jobs that must reach a service.
  online: { kind: local, slots: 1, network: true, binds: [/opt/review] }

  boards:
    kind: local
    ssh: ci@board-host.example.org
    work_dir: /data/ci
    slots: 4
    setup: source /usr/local/Ascend/ascend-toolkit/set_env.sh
    binds: [/usr/local/Ascend]

  cluster:
    kind: slurm
    ssh: ci@login1.example.org
    work_dir: /scratch/ci # the compute nodes must see it too
    partition: ci
    max_jobs: 20
    # srun, and MPI across nodes, cannot work in a sandbox. Without one, `ci` must not be able to read the bot's key.
    sandbox: none
    # health: /opt/ci/node-ok.sh
    # container: /images/gcc13.sif # for the jobs that name no image
    # runtimes: { apptainer: { setup: "source /etc/profile.d/modules.sh; module load apptainer" } }

  jenkins:
    kind: jenkins
    url: https://jenkins.example.org
    user: autotester
    token_file: jenkins.token
    max_jobs: 20

devices:
  a3:
    executor: boards
    ids: [0, 1]
    env: ASCEND_RT_VISIBLE_DEVICES
    nodes: ["/dev/davinci{{id}}", /dev/davinci_manager, /dev/devmm_svm, /dev/hisi_hdc]
    health: /opt/board-ok.sh
    recheck: 1m

secrets:
  REVIEW_KEY: { file: review.key } # or { env: NAME }

retention: { age: 14d, size: 100GiB }

# Branch rules name the statuses, so change both together. A repository can have its own `labels` and `statuses`.
labels:
  inspected: "AT: PRE-TEST INSPECTED"
  retest: "AT: RETEST"
  wip: "AT: WIP"
  stale: "AT: STALE"
  automerge: "AT: AUTOMERGE"
statuses:
  inspection: Pre-Test Inspection
  tests: Pull Request AutoTester
  review: Pre-Merge Inspection
  check: AutoTester

repositories:
  - name: example/kernels
    jobs_in_repo: .autotester/jobs.yaml # on the target branch; or a file of your own, as in `jobs: jobs/kernels.yaml`
    alias: KERNELS
    branches: [develop, "release/*"] # all by default
    trusted: { teams: [example/core], users: [] } # besides those with write permission
    approvals: 1
    inspection_label: true
    label_quiet_period: 10m
    ignore_older_than: 14d
    advisory: false # true to comment only, for a trial beside another CI
    stale_after: 5d # or never
    stale_on_target_change: false
    retry: { after: 2h30m, times: 1 }
    controls: true
    submodules: false
    notify: true
    log_tail: 100
    fail_fast: false
    bisect: true
    overriders: { teams: [], users: [] } # who may set a job aside with /autotest override
    automerge: false # or merge, squash, rebase
    merge_batch: 1 # the most pull requests that automerge tests together
    github_merge_queue: false
    dependencies:
      - { alias: KOKKOS, url: "https://github.com/kokkos/kokkos.git", ref: develop }
