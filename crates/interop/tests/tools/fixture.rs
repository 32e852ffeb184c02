//! Runs one command line through Kampa's tool and Kafka's, and compares what they do.
//!
//! A command line is a class and its arguments, quoted as for a shell: what follows `kafka-run-class.sh`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kampa_harness::{Profile, build_kampa};
use kampa_interop::{Program, Release};
use regex::Regex;

static KAMPA: LazyLock<PathBuf> = LazyLock::new(|| build_kampa(Profile::Dev));

/// What a finished tool did.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// The binary under test.
pub(crate) fn kampa() -> &'static Path {
    &KAMPA
}

/// Starts `kampa` with these arguments.
pub(crate) fn start_kampa(arguments: &str, input: &str) -> Program {
    Program::start(Command::new(kampa()).args(words(arguments)), input)
}

/// Starts one of Kafka's tools.
pub(crate) fn start_kafka(release: Release, line: &str, input: &str) -> Program {
    let words = words(line);
    Program::start(release.install().class(&words[0]).args(&words[1..]), input)
}

/// Runs `kampa` with these arguments.
pub(crate) fn subcommand(arguments: &str) -> Ran {
    Ran::of(start_kampa(arguments, ""))
}

/// Runs Kampa's tool.
pub(crate) fn ours(line: &str) -> Ran {
    subcommand(&format!("run-class {line}"))
}

/// Runs Kafka's tool.
pub(crate) fn theirs(release: Release, line: &str) -> Ran {
    Ran::of(start_kafka(release, line, ""))
}

/// Asserts that Kampa's tool does what Kafka 4.4's does, with a command line that changes nothing.
#[track_caller]
pub(crate) fn compare(line: &str) -> Ran {
    ours(line).same_as(&theirs(Release::V4_4, line))
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).expect("the quotes are balanced")
}

impl Ran {
    /// Closes the program's input, and waits for its end.
    pub(crate) fn of(mut program: Program) -> Self {
        let status = program.wait().code();
        let output = program.output();
        Self { status, stdout: output.stdout, stderr: output.stderr }
    }

    /// Asserts the same standard output and status. Standard error is where Kafka puts stack traces, so it may differ.
    #[track_caller]
    pub(crate) fn same_as(self, kafkas: &Self) -> Self {
        let is_same = (self.status, &self.stdout) == (kafkas.status, &kafkas.stdout);
        assert!(is_same, "Kampa's tool: {self:#?}\nKafka's tool: {kafkas:#?}");
        self
    }

    /// Like [`same_as`](Self::same_as), for a failure after which Kafka's tool exits with `status` and not with 1.
    #[track_caller]
    pub(crate) fn fails_as(self, kafkas: Self, status: i32) -> Self {
        assert_eq!(kafkas.status, Some(status), "{kafkas:#?}");
        self.same_as(&Self { status: Some(1), ..kafkas })
    }

    /// Replaces what differs from run to run, such as a time, on standard output.
    pub(crate) fn masking(self, pattern: &str) -> Self {
        Self { stdout: Regex::new(pattern).unwrap().replace_all(&self.stdout, "_").into_owned(), ..self }
    }

    /// Asserts success, and returns the standard output.
    #[track_caller]
    pub(crate) fn succeeded(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts a failure whose message has `part` in it, on either stream.
    #[track_caller]
    pub(crate) fn failed_with(&self, part: &str) {
        let is_said = self.stderr.contains(part) || self.stdout.contains(part);
        assert!(self.status == Some(1) && is_said, "wanted a failure with {part:?}: {self:#?}");
    }
}
