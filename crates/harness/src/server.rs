//! One broker process, Kampa's or Kafka's, with a port and a folder of its own.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{Client, Kafka, Port, output_of, soon, target_dir};

/// A node, which is a whole cluster unless its settings say otherwise. Dropping it kills the process and removes its files.
pub struct Server {
    command: Command,
    process: Option<Child>,
    port: Port,
    controller_port: Port,
    folder: TempDir,
}

impl Server {
    /// A Kampa that is ready to [`start`](Self::start), with `settings` as the last lines of its properties file.
    pub fn kampa(binary: &Path, settings: &str) -> Self {
        let mut command = Command::new(binary);
        command.arg("serve");
        Self::new(command, settings)
    }

    /// A Kafka, formatted and ready to [`start`](Self::start), with the same properties file as a Kampa gets.
    pub fn kafka(kafka: &Kafka, settings: &str) -> Self {
        let server = Self::unformatted_kafka(kafka, settings);
        server.format(kafka);
        server
    }

    pub(crate) fn unformatted_kafka(kafka: &Kafka, settings: &str) -> Self {
        let mut command = kafka.class("kafka.Kafka");
        command.env("KAFKA_HEAP_OPTS", "-Xmx1G -Xms1G");
        Self::new(command, settings)
    }

    pub(crate) fn format(&self, kafka: &Kafka) {
        let mut format = kafka.class("kafka.tools.StorageTool");
        output_of(format.args(["format", "-t", "a2FtcGEtdGVzdC1jbHVzdA", "-c"]).arg(self.properties()));
    }

    fn new(mut command: Command, settings: &str) -> Self {
        // The system's temporary folder is often in memory, where a sync means nothing.
        let scratch = target_dir().join("tmp");
        fs::create_dir_all(&scratch).unwrap();
        let (folder, port, controller_port) = (TempDir::new_in(scratch).unwrap(), Port::reserve(), Port::reserve());
        let (client, controller, home) = (port.number(), controller_port.number(), folder.path().display());
        let properties = format!(
            "process.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@127.0.0.1:{controller}\n\
             listeners=PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{controller}\n\
             controller.listener.names=CONTROLLER\nlog.dirs={home}/data\noffsets.topic.replication.factor=1\n\
             group.initial.rebalance.delay.ms=0\n{settings}\n"
        );
        command.arg("server.properties").current_dir(&folder).stdin(Stdio::null());
        let server = Self { command, process: None, port, controller_port, folder };
        fs::write(server.properties(), properties).unwrap();
        server
    }

    /// Adds lines to the properties file, which override earlier ones from the next start.
    pub fn configure(&self, settings: &str) {
        writeln!(File::options().append(true).open(self.properties()).unwrap(), "{settings}").unwrap();
    }

    /// Replaces the properties file.
    pub fn configure_anew(&self, settings: &str) {
        fs::write(self.properties(), format!("{settings}\n")).unwrap();
    }

    /// Adds arguments after the properties file.
    pub fn with_arguments(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    /// Has the process started through another program, which must keep its process id for it.
    pub fn run_through(&mut self, mut wrapper: Command) {
        wrapper.arg(self.command.get_program()).args(self.command.get_args());
        wrapper.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        wrapper.current_dir(&self.folder).stdin(Stdio::null());
        self.command = wrapper;
    }

    /// Starts the process, and returns at once.
    pub fn launch(&mut self) {
        assert!(self.process.is_none(), "the server is already running");
        let log = File::options().create(true).append(true).open(self.folder.path().join("server.log")).unwrap();
        self.process = Some(self.command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    /// Starts the process, and waits until it is ready.
    pub fn start(&mut self) {
        self.launch();
        self.wait_until_ready();
    }

    /// Waits until the process's Metadata reply lists a broker.
    pub fn wait_until_ready(&mut self) {
        soon("the server to start", || {
            let ended = self.process.as_mut()?.try_wait().unwrap();
            assert!(ended.is_none(), "the server ended with {ended:?}");
            Client::connect(&self.address()).ok()?.lists_a_broker().then_some(())
        });
    }

    /// This server, [started](Self::start).
    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().expect("the server is running")), signal).unwrap();
    }

    /// Waits for the process to end.
    pub fn wait(&mut self) -> ExitStatus {
        soon("the server to end", || self.try_wait())
    }

    /// How the process has ended, if it has since it was last waited for.
    pub fn try_wait(&mut self) -> Option<ExitStatus> {
        self.process.as_mut()?.try_wait().unwrap().inspect(|_| self.process = None)
    }

    /// Ends the process with SIGKILL.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    /// Ends the process with SIGTERM.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Whether the process has been launched, and not yet waited for.
    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// The process's id.
    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server is running").id()
    }

    /// A figure of the process's memory, by its label in Linux's `/proc/PID/status`.
    pub fn mebibytes(&self, label: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("the server is running");
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok());
        kibibytes.map(|kibibytes: f64| kibibytes / 1024.0).expect("Linux reports resident memory")
    }

    /// Where clients connect.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number())
    }

    /// Where its controller listener is, if it has one.
    pub fn controller_address(&self) -> String {
        format!("127.0.0.1:{}", self.controller_port.number())
    }

    /// The port of [`address`](Self::address).
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// A new connection.
    pub fn client(&self) -> Client {
        Client::connect(&self.address()).expect("the server accepts connections")
    }

    /// The process's working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The log directory, unless the settings name others.
    pub fn data_dir(&self) -> PathBuf {
        self.folder().join("data")
    }

    /// The properties file, which is read at each start.
    pub fn properties(&self) -> PathBuf {
        self.folder().join("server.properties")
    }

    /// All that the process has printed, in every run.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("server.log")).unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            eprintln!("The server at {} printed:\n{}", self.address(), self.log());
        }
    }
}
