use std::time::Duration;

use super::*;
use crate::model::{ResultFormat, Severity, Timestamp};

fn jobs(text: &str) -> Vec<Job> {
    jobs_at(text, SiteSettings::Unknown).unwrap_or_else(|error| panic!("{error}"))
}

fn names(jobs: &[Job]) -> Vec<&str> {
    jobs.iter().map(|job| job.name.as_str()).collect()
}

fn needs(job: &Job) -> Vec<&str> {
    job.needs.iter().map(|name| name.as_str()).collect()
}

fn numbers(count: usize) -> String {
    format!("{:?}", Vec::from_iter(0..count))
}

#[test]
fn a_matrix_expands_in_order_with_values_as_typed() {
    let jobs = jobs(
        "jobs:
  - name: t
    matrix: { v: [7.10, 7.1, { name: 1e3, extra: 0x1F }], on: [yes, 010] }
    exclude: [{ v: 7.1, on: [yes, 010] }, { v: 1e3, on: yes }]
    include: [{ on: null, v: 1e3 }]
    env: { A: 1.50, B: True, C: ~, D: , E: '{{v}}' }
    steps: make",
    );
    assert_eq!(names(&jobs), ["t-7.10-yes", "t-7.10-010", "t-1e3-010", "t-1e3-null"]);
    assert_eq!(Vec::from_iter(jobs[3].matrix.keys()), ["v", "on"]);
    assert_eq!(Vec::from_iter(jobs[0].env.values()), ["1.50", "True", "~", "", "7.10"]);
}

#[test]
fn placeholders_fill_every_kind_of_value() {
    let job = &jobs(
        r#"jobs:
  - name: "{{c}}"
    matrix: { c: [{ name: gcc/13, exe: "g++ <&'>", modules: [gcc, blas], n: 4, t: 2h, on: cluster, must: false }] }
    include: { c: gcc/13 }
    exclude: { c: gcc/13 }
    modules: [cmake, "{{c.modules}}", last]
    cache: "{{ c.modules }}"
    timeout: "{{c.t}}"
    executor: "{{c.on}}"
    required: "{{c.must}}"
    device: { pool: "p{{c.n}}", count: "{{c.n}}" }
    slurm: { cpus: "{{c.n}}" }
    env: { "V{{c.n}}": x }
    steps: ['{{c.exe}} ${HOME} ${V{{c.n}}} ${{{c.on}}} a\b\\c \{{.Id}} \\{{c.n}} }}']"#,
    )[0];
    assert_eq!((job.name.as_str(), job.executor.as_str(), job.required), ("gcc/13", "cluster", false));
    assert_eq!(job.modules, ["cmake", "gcc", "blas", "last"]);
    assert_eq!(job.cache, ["gcc", "blas"]);
    assert_eq!((job.timeout.as_secs(), job.slurm.cpus, job.env["V4"].as_str()), (7200, Some(4), "x"));
    assert_eq!(job.device, Some(DeviceRequest { pool: "p4".into(), count: 4 }));
    assert_eq!(job.steps[0].run, r"g++ <&'> ${HOME} ${V4} ${cluster} a\b\\c {{.Id}} \4 }}");
}

#[test]
fn defaults_and_anchors_merge() {
    let jobs = jobs(
        "x-base: &base { env: { B: 7.10 }, timeout: 5m }
defaults: { env: { A: a, B: b }, modules: [one], timeout: 2h, steps: make, retry: { times: 3 } }
jobs:
  - { <<: *base, name: first, modules: [two], timeout: 30M }
  - { name: second, timeout: ~, fail_on: never, results: ctest }
  - { name: third, jenkins: { job: a/b } }",
    );
    assert_eq!(Vec::from_iter(jobs[0].env.values()), ["a", "7.10"]);
    assert_eq!((&jobs[0].modules[..], jobs[0].timeout.as_secs()), (&["two".to_owned()][..], 1800));
    assert_eq!(jobs[0].retry, Retry { after: Duration::from_secs(9000), times: 3 });
    assert_eq!((jobs[0].fail_on, jobs[1].fail_on, jobs[1].timeout.as_secs()), (Some(Severity::P1), None, 3600));
    assert_eq!(
        jobs[1].results,
        [ResultSource { format: ResultFormat::Ctest, path: Globs::default(), inherited: false }]
    );
    assert_eq!((jobs[2].steps.len(), jobs[2].executor.as_str()), (0, "jenkins"));
}

#[test]
fn needs_are_globs_or_names() {
    let jobs = jobs(
        "defaults: { steps: make }
jobs:
  - { name: all, needs: '*' }
  - { name: 'b/{{c}}', matrix: { c: [gcc/7, 'x[1]'] } }
  - { name: one, needs: ['b/x[1]'] }
  - { name: both, needs: ['b/*', b/gcc/7] }",
    );
    assert_eq!(needs(&jobs[0]), ["b/gcc/7", "b/x[1]", "one", "both"]);
    assert_eq!(needs(&jobs[3]), ["b/x[1]"]);
    assert_eq!(needs(&jobs[4]), ["b/gcc/7", "b/x[1]"]);
}

#[test]
fn a_folder_in_paths_covers_its_files() {
    let paths = &jobs("jobs: [{ name: a, steps: make, paths: [./src, include/, '*.txt'] }]")[0].paths;
    assert!(["src/a/b.c", "include/a.h", "notes.txt"].iter().all(|path| paths.matches(path)));
    assert!(!["srcs/a.c", "docs/notes.txt"].iter().any(|path| paths.matches(path)));
}

#[test]
fn own_dependencies_replace_the_inherited() {
    let inherited = Dependency { alias: "A".into(), url: "/a".to_owned(), reference: "main".into() };
    let inherited = Inherited { dependencies: vec![inherited], ..Inherited::default() };
    let text = "defaults: { steps: make }
jobs: [{ name: a }, { name: b, dependencies: [] }, { name: c, dependencies: { url: 'git@host:o/my-lib.git', ref: 1.10 } }]";
    let jobs = parse_jobs("jobs.yaml", text.as_bytes(), &inherited, SiteSettings::Unknown).unwrap();
    assert_eq!((&jobs[0].dependencies, jobs[1].dependencies.len()), (&inherited.dependencies, 0));
    let own = Dependency { alias: "MYLIB".into(), url: "git@host:o/my-lib.git".to_owned(), reference: "1.10".into() };
    assert_eq!(jobs[2].dependencies, [own]);
}

#[test]
fn a_default_rerun_reaches_the_jobs_that_can_have_one() {
    let jobs = jobs(
        "defaults: { steps: make, rerun: { run: make check, excuse: false } }
jobs:
- { name: unit, results: tap, rerun: { times: 100 } }
- { name: short, results: tap, rerun: ./again }
- { name: build }
- { name: far, results: tap, jenkins: { job: x } }
- { name: off, results: tap, rerun: ~ }",
    );
    let reruns = Vec::from_iter(jobs.iter().map(|job| job.rerun.as_ref().map(|it| (&*it.run, it.times, it.excuse))));
    assert_eq!(reruns, [Some(("make check", 100, false)), Some(("./again", 10, true)), None, None, None]);
}

#[test]
fn a_schedule_knows_its_next_firing() {
    let job = &jobs("jobs: [{ name: a, steps: make, on: schedule, schedule: 0 2 * * MON }]")[0];
    let at = |text: &str| text.parse::<Timestamp>().unwrap();
    let next = |time| job.schedule.as_ref().unwrap().next_after(at(time));
    assert_eq!(next("2024-01-08T01:59:59.9Z"), Some(at("2024-01-08T02:00:00Z")));
    assert_eq!(next("2024-01-08T02:00:00.5Z"), Some(at("2024-01-15T02:00:00Z")));
}

#[test]
fn files_load_however_they_were_saved() {
    let text = "jobs:\n  - name: größe\n    steps:\n      - run: |\n          one\n          two\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(parse_jobs("jobs.yaml", bytes, &Inherited::default(), SiteSettings::Unknown).unwrap(), jobs(text));
    }
    let latin1 = parse_jobs("jobs.yaml", b"jobs:\n  - name: gr\xf6", &Inherited::default(), SiteSettings::Unknown);
    assert_eq!(latin1.unwrap_err().to_string(), "jobs.yaml:2: this is not UTF-8 text; save the file as UTF-8");
}

#[test]
fn a_wrong_key_of_a_job_gets_its_line_and_cause() {
    let (_folder, settings) = settings(
        "executors: { far: { kind: jenkins, url: 'http://localhost', user: bot, token_file: t }, boards: {} }
devices: { a3: { executor: boards, ids: [0, 1] } }
secrets: { KEY: { env: KEY } }",
    );
    let settings = settings.unwrap();
    let start = "defaults:\n  steps: make\njobs:\n- name: other\n- name: a\n  ";
    let load = |text: &str| jobs_at(text, SiteSettings::Known(&settings));
    assert_eq!(load(&format!("{start}device: a3")).unwrap()[1].executor.as_str(), "boards");
    let cases = [
        "timout: 1h #! unknown key `timout`; the nearest valid one is `timeout`",
        "timout: #! unknown key `timout`",
        "steps:\n  - name: x\n    rn: make #! nearest valid one is `run`",
        "name: b #! duplicate key `name`",
        "env:\n    A: 1\n    A: 2 #! duplicate key `A`",
        "env:\n    A: 1\n    A-B: 2 #! a variable name",
        "env: [A=1] #! expected keys with values",
        "timeout: 60 #! such as 30s",
        "timeout: 0s #! above zero",
        "required: maybe #! true or false",
        "setup: {{x}} #! put quotes around",
        "setup: {{x}}-y #! put quotes around",
        "setup: ! grep x #! put quotes around",
        "matrix: { x: a }\n  setup: '{{{x}}}' #! is not a placeholder",
        "setup: 'a {{x' #! is not a placeholder",
        "matrix: { compiler: [a] }\n  setup: '{{compilr}}' #! nearest valid one is `compiler`",
        "matrix: { c: [{ name: a, exe: b }] }\n  setup: '{{c.ex}}' #! nearest valid one is `exe`",
        "matrix: { c: [{ name: a, l: [b] }] }\n  setup: 'x {{c.l}}' #! is a list",
        "matrix:\n    c: [] #! has no values",
        "matrix:\n    c:\n    - a\n    - a #! has `a` twice",
        "matrix:\n    c: [{ exe: a }] #! needs a `name`",
        "matrix:\n    c: [a]\n    exclude: [] #! beside `matrix`",
        "matrix: { c: [a, b] }\n  exclude:\n  - d: a #! unknown axis `d`",
        "matrix: { c: [7.10, b] }\n  exclude:\n  - c: 7.1 #! nearest valid one is `7.10`",
        "matrix: { c: [a] }\n  exclude: { c: a } #! leaves no job",
        "matrix: { c: [a], d: [b] }\n  include:\n  - c: x #! no value for `d`",
        "executor: locl #! nearest valid one is `local`",
        "executor: far\n  steps: make #! takes `jenkins`",
        "executor: local\n  jenkins: { job: x } #! not of kind jenkins",
        "jenkins: { job: x }\n  steps: make #! both",
        "rerun: make check #! no `results` with test cases",
        "results: sarif\n  rerun: make check #! no `results` with test cases",
        "jenkins: { job: x }\n  rerun: make check #! both `rerun` and `jenkins`",
        "results: tap\n  rerun:\n    run: make check\n    times: 101 #! from 1 to 100,",
        "results: tap\n  rerun:\n    run: make check\n    times: 0 #! from 1 to 100,",
        "results: tap\n  rerun: { times: 3 } #! `run` is missing",
        "steps: [] #! has no `steps`",
        "steps:\n  - { name: x, run: a }\n  - { name: x, run: b } #! two steps",
        "device: a2 #! unknown device pool",
        "device:\n    pool: a3\n    count: 3 #! has 2",
        "device: a3\n  executor: local #! is on the executor `boards`",
        "secrets:\n  - KEY\n  - KEYS #! unknown secret",
        "cache: ../x #! a name of letters",
        "artifacts:\n  - ok\n  - a/../../b #! inside the checkout",
        "results: { format: junit, path: /etc/passwd } #! inside the checkout",
        "results: xunit #! is not one of junit",
        "paths: ['a['] #! unclosed character class",
        "paths: ['!docs'] #! cannot be negated",
        "needs:\n  - other\n  - othr #! matches no job",
        "needs: a #! cycle: a -> a",
        "on: merged\n  needs: other #! runs on merged and needs `other`",
        "on: [] #! never run",
        "on: schedule #! no cron line",
        "schedule: 0 2 * * * #! `schedule` in `on`",
        "on: schedule\n  schedule: 0 25 * * * #! cron line",
        "on: schedule\n  schedule: 0 2 30 2 * #! cron line",
        "dependencies: { url: --upload-pack=x, ref: a } #! a git URL",
        "dependencies: { url: 'ext::sh', ref: a } #! a git URL",
        "dependencies: { url: ../a, ref: a } #! relative path",
        "dependencies: { url: /a, ref: -a } #! a branch",
    ];
    assert_faults(&cases.map(|case| format!("{start}{case}")), load);
}

#[test]
fn a_wrong_file_gets_its_line_and_cause() {
    let cases = [
        "#! the file is empty",
        "```yaml #! Markdown fence",
        "jobs:\n- name:\u{a0}a\n  steps: make #! no-break space",
        "jobs: [] #! no jobs",
        "job: [] #! nearest valid one is `jobs`",
        "jobs:\n- steps: make #! `name` is missing",
        "jobs:\n\t- name: a #! spaces, not tabs",
        "defaults:\n  steps: make\n  timout: 1h #! unknown key\njobs: [{ name: a }]",
        "defaults: { steps: make }\njobs:\n- name: a\n- name: a #! two jobs are named `a`",
        "defaults: { steps: make }\njobs:\n- { name: z, needs: a }\n- { name: a, needs: b } #! cycle: a -> b -> c -> a
- { name: b, needs: c }\n- { name: c, needs: a }",
        "defaults: { steps: make }\njobs:\n- { name: a, dependencies: { url: /lib, ref: one } }
- { name: b, dependencies: { url: /lib, ref: two } } #! `LIB` is /lib at one",
    ];
    assert_faults(&cases, |text| jobs_at(text, SiteSettings::Unknown));
}

#[test]
fn large_matrices_link_up() {
    let jobs = jobs(&format!(
        "defaults: {{ steps: make, matrix: {{ n: {} }} }}\njobs: [{{ name: b }}, {{ name: t, needs: 'b-{{{{n}}}}' }}]",
        numbers(1000)
    ));
    assert_eq!((jobs.len(), needs(&jobs[1999])), (2000, vec!["b-999"]));
}

#[test]
fn files_beyond_the_limits_are_refused() {
    let axis = numbers(100);
    for text in [
        format!("jobs: [{{ name: a, steps: make, matrix: {{ a: {axis}, b: {axis}, c: {axis}, d: {axis} }} }}]"),
        format!("x-a: &a {}\nx-b: [{}]", "x".repeat(100_000), "*a,".repeat(1000)),
        format!("x-a: &a {}\nx-b: [{}]", numbers(1001), "*a,".repeat(1000)),
        format!("jobs: {}", "[".repeat(100_000)),
        format!("jobs: {{ name: a, matrix: {{ a: {} }}, steps: '{}' }}", "x".repeat(1 << 20), "{{a}}".repeat(300)),
        "#".repeat(5 << 20),
    ] {
        let error = jobs_at(&text, SiteSettings::Unknown).unwrap_err();
        assert!(error.cause.contains("the limit of"), "{error}");
    }
}
