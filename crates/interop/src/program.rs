//! A client's process, which can neither hang a test nor outlive it.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};

use kampa_harness::soon;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

/// A running program. Dropping it kills the process.
pub struct Program {
    command_line: String,
    process: Child,
    // Files, since a pipe that nobody reads would stall the program.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// What a program has printed.
#[derive(Debug)]
pub struct Output {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Program {
    /// Starts a command, gives it `input`, and leaves its standard input open.
    pub fn start(command: &mut Command, input: &str) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("the temporary folder is writable"));
        let writer = |file: &NamedTempFile| file.reopen().expect("the file exists");
        command.stdin(Stdio::piped()).stdout(writer(&stdout)).stderr(writer(&stderr));
        let process = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let program = Self { command_line: format!("{command:?}"), process, stdout, stderr };
        program.feed(input.as_bytes());
        program
    }

    /// Gives it more input.
    pub fn feed(&self, input: &[u8]) {
        let mut stdin = self.process.stdin.as_ref().expect("the input is a pipe");
        stdin.write_all(input).expect("the program reads its input");
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).expect("the program is running");
    }

    /// What it has printed so far.
    pub fn output(&self) -> Output {
        let read = |file| String::from_utf8_lossy(&fs::read(file).expect("the file exists")).into_owned();
        Output { stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().expect("the process is our child").is_none()
    }

    /// Closes its input, and waits until it has succeeded.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        assert!(self.wait().success(), "the program failed");
        self.output()
    }

    /// Closes its input, and waits until it has failed.
    #[track_caller]
    pub fn fail(mut self) -> Output {
        assert!(!self.wait().success(), "the program should have failed");
        self.output()
    }

    /// Closes its input, and waits for its end.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        self.process.stdin = None;
        soon("the program to end", || self.process.try_wait().expect("the process is our child"))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let Output { stdout, stderr } = self.output();
            eprintln!("{} printed:\n{stdout}{stderr}", self.command_line);
        }
    }
}
