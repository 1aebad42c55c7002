//! Runs the binary in a folder of its own.
#![allow(dead_code)]

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

/// The example backend with a fault, for `--backend`.
pub fn faulty(fault: &str) -> String {
    format!("exec:python3 '{}/tests/faulty_backend.py' {fault}", env!("CARGO_MANIFEST_DIR"))
}

pub struct Folder(pub TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

impl Folder {
    /// With `text` in `k.cube`.
    pub fn new(text: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("k.cube", text);
        folder
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    /// `arguments` are split at spaces.
    pub fn refcube(&self, arguments: &str) -> Ran {
        self.refcube_with(&arguments.split(' ').collect::<Vec<_>>())
    }

    pub fn refcube_with(&self, arguments: &[&str]) -> Ran {
        let output = Command::new(env!("CARGO_BIN_EXE_refcube"))
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, status: i32, cause: &str) {
        let ran = self.refcube(arguments);
        assert!(ran.status == status && ran.err.contains(cause), "{arguments}: {}\n{}", ran.status, ran.err);
    }
}
