//! Running Kafka's tools against a broker, and reading what they print.

use kampa_interop::{Broker, Output, Program, Release, Tool};

/// One release's tools, pointed at one broker.
pub(crate) struct Shell {
    pub(crate) broker: Broker,
    release: Release,
}

impl Shell {
    pub(crate) fn new(release: Release) -> Self {
        Self { broker: Broker::start(), release }
    }

    /// Starts a tool with the words of `arguments`, and the broker's address.
    pub(crate) fn start(&self, tool: Tool, arguments: &str, input: &str) -> Program {
        let option = match (tool, self.release) {
            (Tool::ConsoleProducer, Release::V2_1 | Release::V0_11) => "--broker-list",
            _ => "--bootstrap-server",
        };
        self.release.start(tool, arguments.split_whitespace().chain([option, &self.broker.address()]), input)
    }

    /// Runs a tool, and returns the [`lines_of`] it.
    #[track_caller]
    pub(crate) fn run(&self, tool: Tool, arguments: &str) -> Vec<String> {
        lines_of(self.start(tool, arguments, ""))
    }
}

/// The lines that a tool prints on its way to success, without blank ones, and with one space between columns.
#[track_caller]
pub(crate) fn lines_of(tool: Program) -> Vec<String> {
    let Output { stdout, stderr } = tool.finish();
    // Several tools print an error and then succeed.
    assert!(!stderr.contains("ERROR") && !stderr.contains("Exception"), "{stdout}{stderr}");
    let lines = stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}

/// Asserts that one of the lines has `part` in it.
#[track_caller]
pub(crate) fn assert_mentions(lines: &[String], part: &str) {
    assert!(lines.iter().any(|line| line.contains(part)), "{part:?} is not in {lines:#?}");
}
