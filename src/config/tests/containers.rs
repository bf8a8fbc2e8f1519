//! The key `container`, of a job and of an executor.

use super::*;

const SITE: &str = "executors:
  local: { container: { image: localhost/tools:3, runtime: podman } }
  bare: { sandbox: none, network: true, binds: [/opt], runtimes: { apptainer: { args: --unsquash } } }
  far: { ssh: login, work_dir: /scratch }
  jenkins: { kind: jenkins, url: 'https://ci.example.org', user: bot, token_file: token }";

fn images(jobs: &[Job]) -> Vec<Option<(&str, Runtime)>> {
    jobs.iter().map(|job| job.container.as_ref().map(|it| (it.image.as_str(), it.runtime))).collect()
}

#[test]
fn a_job_has_its_own_image_or_else_its_executors() {
    let site = settings(SITE).1.unwrap();
    let text = "defaults: { steps: make }\njobs:
- { name: a }
- { name: b, container: '/images/{{cuda}}.sif', matrix: { cuda: [12.10] } }
- { name: c, executor: bare }
- { name: d, executor: bare, container: { image: 'docker://ubuntu:24.04' } }
- { name: e, executor: jenkins, jenkins: { job: Kernels } }";
    let expected = [
        Some(("localhost/tools:3", Runtime::Podman)),
        Some(("/images/12.10.sif", Runtime::Apptainer)),
        None,
        Some(("docker://ubuntu:24.04", Runtime::Apptainer)),
        None,
    ];
    assert_eq!(images(&jobs_at(text, SiteSettings::Known(&site)).unwrap()), expected);

    let bare = &site.executors[&"bare".into()].host().unwrap().containers;
    assert_eq!((bare.network, &bare.binds[..]), (true, &["/opt".into()][..]));
    assert_eq!(bare.runtimes.of(Runtime::Apptainer).args, ["--unsquash"]);
}

#[test]
fn a_relative_path_starts_at_the_file_that_names_it() {
    for (written, name) in [("images/a.sif", "images/a.sif"), ("{ image: ./root/, runtime: podman }", "root")] {
        let (folder, settings) = settings(&format!("executors: {{ local: {{ container: {written} }} }}"));
        let container = settings.unwrap().executors[&"local".into()].host().unwrap().containers.default.clone();
        assert_eq!(container.unwrap().image, folder.path().join(name).display().to_string());
    }
}

#[test]
fn a_jenkins_job_takes_no_image_from_the_defaults() {
    let text = "defaults: { container: /a.sif }\njobs: [{ name: a, jenkins: { job: Kernels } }]";
    assert_eq!(images(&jobs_at(text, SiteSettings::Unknown).unwrap()), [None]);
}

#[test]
fn wrong_containers_get_their_line_and_cause() {
    let site = settings(SITE).1.unwrap();
    let cases = [
        "container: { runtime: podman } #! `image` is missing",
        "container: { image: /a, runtime: docker } #! apptainer, podman",
        "container: { image: /a, args: --privileged } #! unknown key `args`",
        "container: --privileged #! no `-` first",
        "container: { image: '' } #! an image's path or name",
        "container: \"/a\\nb\" #! on one line",
        "container: instance://other #! running instance",
        "container: a.sif #! by a relative path",
        "executor: far\n  container: a.sif #! must be absolute",
    ];
    let cases = cases.map(|keys| format!("jobs:\n- name: a\n  steps: make\n  {keys}"));
    assert_faults(&cases, |text| jobs_at(text, SiteSettings::Known(&site)));
    let jenkins = "jobs:\n- name: a\n  jenkins: { job: K }\n  container: /a #! both `container` and `jenkins`";
    assert_faults(&[jenkins], |text| jobs_at(text, SiteSettings::Unknown));
}
