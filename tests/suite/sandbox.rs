//! An empty folder in which to run the real binary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// Settings that make the networks quick.
pub const BRIEF: &str = "--set lstm.epochs=3 --set lstm.ensemble=1 --set ann.epochs=3 --set ann.ensemble=1 \
                         --set soft-gbdt.epochs=3 --set soft-gbdt.ensemble=1";

pub struct Sandbox(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// With a copy of a folder at `place`.
    pub fn with_folder(self, folder: &Path, place: &Path) -> Self {
        std::fs::read_dir(folder).unwrap().map(Result::unwrap).fold(self, |sandbox, entry| {
            let (from, to) = (entry.path(), place.join(entry.file_name()));
            if from.is_dir() {
                sandbox.with_folder(&from, &to)
            } else {
                sandbox.with(to.to_str().unwrap(), std::fs::read(from).unwrap())
            }
        })
    }

    /// Starts a command, and hands it over once the condition holds.
    pub fn start_until(&self, line: &str, is_ripe: impl Fn() -> bool) -> std::process::Child {
        let mut child = self.command(line).spawn().unwrap();
        while !is_ripe() {
            assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        child
    }

    /// As `kill -9` does.
    pub fn kill_when(&self, line: &str, is_ripe: impl Fn() -> bool) {
        let mut child = self.start_until(line, is_ripe);
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Arguments are parted by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_subgrade"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn pipe(&self, line: &str, input: &str) -> Outcome {
        Outcome::of(&mut self.command(line), input)
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.pipe(line, "")
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).succeeds()).unwrap()
    }
}

impl Outcome {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        // A command that refuses its arguments never reads.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.out
    }

    /// Exit code 2, no result, and a message that holds `part`.
    #[track_caller]
    pub fn refused_with(self, part: &str) {
        assert_eq!((self.code, self.out.as_str()), (Some(2), ""), "{}", self.err);
        assert!(self.err.contains(part), "`{part}` is not in: {}", self.err);
    }
}

/// A column of CSV text, by name.
pub fn column(text: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let index = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
    reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
}

pub fn numbers(text: &str, name: &str) -> Vec<f64> {
    column(text, name).iter().map(|cell| cell.parse().unwrap()).collect()
}
