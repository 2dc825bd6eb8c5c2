//! The commands, as users run them in an empty folder and offline.

mod bad_input;
mod budget;
mod cluster;
mod compare;
mod datasets;
mod deploy;
mod devices;
mod formats;
mod report;
mod resume;
mod runs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use image::{GrayImage, Luma};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

/// A search of a second or less.
const TINY: &str = "--config quick --population 4 --generations 2 --max-macs 300k --set training.epochs=4 \
                    --set fitness.narrowing=1";

/// Sends `signal` to a command, and returns its exit status and standard error.
fn stop(child: Child, signal: &str) -> (Option<i32>, String) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn copy_folder(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)
        } else {
            fs::copy(entry.path(), copy).map(drop)
        }
        .unwrap();
    }
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Writes noisy images of a line, across or down, into a folder for each class.
    fn draw_lines(&self, name: &str, count: u32, seed: u64) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        for index in 0..count {
            let (class, at) = (["across", "down"][index as usize % 2], rng.random_range(0..12));
            let is_on_line = |x, y| at == if class == "across" { y } else { x };
            let image = GrayImage::from_fn(12, 12, |x, y| {
                Luma([rng.random_range(0..100) + 150 * u8::from(is_on_line(x, y))])
            });
            fs::create_dir_all(self.path(name).join(class)).unwrap();
            image.save(self.path(&format!("{name}/{class}/{index}.png"))).unwrap();
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evocnn"));
        command.env("EVOCNN_MIRROR", "http://127.0.0.1:9").env("EVOCNN_DATA_DIR", self.path("cache"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0);
        command
    }

    fn launch(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Starts a command, and returns once it `is_there`.
    fn start_until(&self, line: &str, is_there: impl Fn() -> bool) -> Child {
        let mut child = self.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        while !is_there() {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{line} ended first: {:?}",
                child.wait_with_output()
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        child
    }

    /// The whole lines of a run's journal.
    fn scored(&self, run: &str) -> usize {
        let journal = fs::read(self.path(run).join("candidates.jsonl")).unwrap_or_default();
        journal.iter().filter(|byte| **byte == b'\n').count()
    }

    fn assert_same_result(&self, run: &str, other: &str) {
        for file in ["best.json", "model.safetensors", "candidates.jsonl", "epochs.jsonl"] {
            assert!(
                self.read(&format!("{run}/{file}")) == self.read(&format!("{other}/{file}")),
                "{run}/{file}"
            );
        }
    }

    /// Standard output and standard error of a command that succeeds.
    fn run(&self, line: &str) -> [String; 2] {
        let Output { status, stdout, stderr } = self.launch(line);
        let streams = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.success(), "{line}: {}", streams[1]);
        streams
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))[0]).unwrap()
    }

    fn assert_fails(&self, line: &str, status: i32, parts: &[&str]) {
        let output = self.launch(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{line}: {message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{line}: {message}");
    }
}
