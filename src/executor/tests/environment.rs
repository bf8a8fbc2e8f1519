//! What a job is given: variables, modules, secrets and caches; and what is recorded of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::rig::{PLAIN, Rig, job};
use crate::config::{ExecutorKind, Host, Job};
use crate::executor::{CacheWrites, Launch};
use crate::script::tests::at_step;
use crate::script::{quote, rebuild_in_place};

#[tokio::test]
async fn the_environment_is_cleared() {
    let rig = Rig::plain();
    let ended = rig.run(job(&["compgen -e >names; echo \"$HOME\"; echo \"$PATH\""])).await.passed();
    let names = fs::read_to_string(ended.folder.checkout().join("names")).unwrap();
    let known = "AUTOTESTER_CACHE AUTOTESTER_EXPORTS HOME LOGNAME OLDPWD PATH PWD RIG SHLVL TMPDIR USER";
    assert!(names.lines().all(|name| known.split(' ').any(|known| known == name)), "{names}");
    let home = ended.folder.work().join("home").canonicalize().unwrap();
    ended.printed(home.to_str().unwrap()).printed(&std::env::var("PATH").unwrap());
}

#[tokio::test]
async fn setups_run_in_order_and_the_jobs_values_win() {
    let rig = Rig::new(|_| ExecutorKind::Local(Host { setup: Some("export ORDER=site CXX=g++".into()), ..PLAIN }));
    let mut job = Job { setup: Some("export ORDER=$ORDER,job,$TEXT".into()), ..job(&["echo \"$ORDER $CXX\""]) };
    job.env = [("CXX".into(), "icpx".into()), ("TEXT".into(), "$(literal)".into())].into();
    rig.run(job.clone()).await.passed().printed("site,job,$(literal) icpx");
    rig.run(Job { setup: Some("false".into()), ..job }).await.failed("setup", 1);
}

#[tokio::test]
async fn host_and_fingerprints_are_recorded_and_fail_nothing() {
    let fingerprint = ["echo \"$CXX 1.0\"", "echo no driver >&2; exit 1", "yes"].map(String::from).into();
    let job = Job { fingerprint, env: [("CXX".into(), "icpx".into())].into(), ..job(&["true"]) };
    let environment = Rig::plain().run(job).await.passed().collected.environment;
    let outputs: Vec<_> = environment.fingerprint.iter().map(|each| each.output.as_str()).collect();
    assert_eq!(outputs, ["icpx 1.0", "no driver", "y\n".repeat(2048).trim_end()]);
    assert_eq!(environment.host.unwrap(), fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
}

/// Shows that the job has the secret, and that no command line and no file in the rig does.
pub async fn keeps_secrets(rig: &Rig) {
    let secret = format!("it's\n{}", uuid::Uuid::new_v4());
    let steps = ["export HEADER=\"key $KEY\"", "echo ${#HEADER}; cat /proc/[0-9]*/cmdline >commands 2>&1 || :"];
    let launch = rig.launch(Job { secrets: vec!["KEY".into()], ..job(&steps) });
    let secrets = [("KEY".to_owned(), secret.as_str().into())].into();
    rig.complete(Launch { secrets, ..launch }).await.passed().printed("45");
    assert_in_no_file(rig, &secret[5..]);
}

pub fn assert_in_no_file(rig: &Rig, text: &str) {
    for entry in
        walkdir::WalkDir::new(rig.root.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let bytes = fs::read(entry.path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(text), "{}", entry.path().display());
    }
}

#[tokio::test]
async fn secrets_reach_the_job_and_nothing_else() {
    keeps_secrets(&Rig::plain()).await;
}

/// Shows that every attempt reads a cache, and that only those which may do so change it.
pub async fn keeps_caches(rig: &Rig) {
    for (word, scope, writes, content) in [
        ("a", "repo", CacheWrites::Keep, "a"),
        ("b", "repo", CacheWrites::Discard, "ab"),
        ("c", "other", CacheWrites::Keep, "c"),
        ("d", "repo", CacheWrites::Keep, "ad"),
    ] {
        let step = format!("cd \"$AUTOTESTER_CACHE/pip\"; printf {word} >>file; cat file");
        let mut launch = rig.launch(Job { cache: vec!["pip".into()], ..job(&[&step]) });
        (launch.cache.scope, launch.cache.writes) = (scope.into(), writes);
        rig.complete(launch).await.passed().printed(content);
    }
}

/// Shows that a job finds the history beside its workspace, and that the file which it shares stays as it is.
pub async fn shows_history(rig: &Rig, also: &str) {
    let shared = rig.path("pack");
    fs::write(&shared, "objects\n").unwrap();
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o444)).unwrap();
    let launch = rig.launch(job(&["cat ../../history/objects/pack", also]));
    fs::create_dir_all(launch.folder.history().join("objects")).unwrap();
    fs::hard_link(&shared, launch.folder.history().join("objects/pack")).unwrap();
    let tag = launch.tag.clone();
    let ended = rig.complete(launch).await.passed().printed("objects");
    rig.executor().bytes_elsewhere(&tag).await.unwrap();
    rig.executor().discard(&tag, &ended.folder.0).await.unwrap();
    assert_eq!(fs::read_to_string(&shared).unwrap(), "objects\n");
    assert_eq!(fs::metadata(&shared).unwrap().permissions().mode() & 0o777, 0o444);
    fs::remove_file(shared).unwrap();
}

/// For [`shows_history`], in a sandbox or an image.
pub const HISTORY_IS_READ_ONLY: &str = "cd ../../history/objects; if chmod u+w pack || touch new; then exit 1; fi";

#[tokio::test]
async fn caches_last_unless_their_writes_are_discarded() {
    keeps_caches(&Rig::plain()).await;
}

#[tokio::test]
#[ignore = "needs ccache"]
async fn a_second_ccache_build_hits() {
    let mut rig = Rig::plain();
    rig.settings.state_dir = rig.path("state/../state");
    let step = "mkdir build; cd build; ccache cc -g -I\"$PWD/..\" -c \"${PWD%/*}/source.c\"; ccache --print-stats";
    let job = Job { cache: vec!["ccache".into()], ..job(&["touch -d yesterday source.c", step]) };
    rig.run(job.clone()).await.passed().printed("direct_cache_hit\t0");
    rig.run(job).await.passed().printed("direct_cache_hit\t1");
}

async fn loads_modules(init: &str) {
    let rig = Rig::plain();
    let tree = tempfile::tempdir().unwrap();
    fs::create_dir(tree.path().join("gcc")).unwrap();
    fs::write(tree.path().join("gcc/7.10"), "#%Module\nsetenv COMPILER gcc-7.10\n").unwrap();
    let setup = Some(format!("{init}\nmodule use {}", quote(tree.path().to_str().unwrap())));
    let steps = ["echo $COMPILER; module unload gcc", "echo ${COMPILER-unloaded}"];
    let job = Job { setup, modules: vec!["gcc/7.10".into()], ..job(&steps) };
    let ended = rig.run(job.clone()).await.passed().printed("gcc-7.10").printed("unloaded");
    assert_eq!(ended.collected.environment.modules, ["gcc/7.10"]);
    let missing = Job { modules: vec!["gcc".into(), "cuda/99".into()], ..job };
    rig.run(missing).await.failed("modules", 1).printed("error: cannot load module cuda/99");
}

#[tokio::test]
#[ignore = "needs environment-modules"]
async fn environment_modules_are_found_and_loaded() {
    loads_modules("").await;
}

#[tokio::test]
#[ignore = "needs Lmod, with its init/bash in LMOD_INIT"]
async fn lmod_modules_are_loaded() {
    // Debian cannot install both module systems, so this one may be anywhere.
    let init = std::env::var("LMOD_INIT").unwrap_or_else(|_| "/usr/share/lmod/lmod/init/bash".to_owned());
    loads_modules(&format!("source {}", quote(init))).await;
}

#[tokio::test]
async fn the_failed_step_can_be_rerun_in_place() {
    let job = job(&["export CODE=6; touch built", "test -f built; echo 'again'\nexit $CODE"]);
    let rig = Rig::plain();
    let workspace = rig.run(job.clone()).await.failed("s2", 6).collected.workspace.unwrap();
    for workspace in [format!("ssh://ci@host:22:{workspace}"), workspace] {
        let output = Command::new("bash")
            .args(["-c", &rebuild_in_place(&job, None, &workspace, &at_step("s2"))])
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stdout[..], &output.stderr[..]),
            (Some(6), &b"again\n"[..], &b""[..])
        );
    }
}
