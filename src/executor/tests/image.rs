//! The image that `.ci/make-image` makes, and runtimes that keep their state beside it. The integration tests
//! include this file too.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub struct TestImage {
    home: TempDir,
}

impl TestImage {
    pub fn new() -> Self {
        let image = Self { home: TempDir::new().unwrap() };
        fs::set_permissions(image.home.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let home = image.home.path().display();
        let storage = format!("[storage]\ndriver = 'vfs'\ngraphroot = '{home}/store'\nrunroot = '{home}/run'\n");
        fs::write(image.path("storage.conf"), storage).unwrap();
        fs::write(image.path("containers.conf"), format!("[network]\nnetwork_config_dir = '{home}/net'\n")).unwrap();
        fs::write(image.path("policy.json"), r#"{"default": [{"type": "insecureAcceptAnything"}]}"#).unwrap();
        image.shell(concat!("'", env!("CARGO_MANIFEST_DIR"), "/.ci/make-image' folder"));
        image
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn folder(&self) -> String {
        self.path("folder").display().to_string()
    }

    /// Shell, on one line, after which both runtimes work.
    pub fn setup(&self) -> String {
        let programs = std::env::var("CONTAINER_RUNTIMES").expect("it names the folder with apptainer and podman");
        let home = self.home.path().display();
        format!(
            "export PATH=$PATH:{programs} XDG_RUNTIME_DIR={home} CONTAINERS_STORAGE_CONF={home}/storage.conf \
             CONTAINERS_CONF_OVERRIDE={home}/containers.conf"
        )
    }

    /// Runs in the image's home, and gives what was printed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let script = format!("{}\n{script}", self.setup());
        let output = Command::new("bash").args(["-ec", &script]).current_dir(&self.home).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
