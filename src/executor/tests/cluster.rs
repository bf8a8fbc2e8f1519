//! The three-node Slurm that `.ci/slurm-cluster` starts. The integration tests include this file too.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

/// The cluster, for one test at a time, and whole again afterwards.
pub struct Cluster {
    pub folder: PathBuf,
    _lock: File,
}

impl Cluster {
    pub fn take() -> Self {
        let conf = PathBuf::from(std::env::var_os("SLURM_CONF").expect("see .ci/slurm-cluster"));
        let folder = conf.parent().unwrap().to_owned();
        assert!(folder.join("key/munge.key").exists(), "these tests stop nodes, so they use only .ci/slurm-cluster");
        let lock = File::open(conf).unwrap();
        lock.lock().unwrap();
        Self { folder, _lock: lock }
    }

    pub fn scontrol(&self, arguments: &str) -> String {
        String::from_utf8(Command::new("scontrol").args(arguments.split(' ')).output().unwrap().stdout).unwrap()
    }

    pub fn start_controller(&self) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/slurm-cluster");
        assert!(Command::new(script).arg("restart-ctld").arg(&self.folder).status().unwrap().success());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for node in ["cpu1", "cpu2", "dev1"] {
            self.scontrol(&format!("update nodename={node} state=resume"));
        }
        self.scontrol("update partition=serviced state=up");
    }
}
