//! The events, each the same for both brokers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use kampa_harness::{Client, Kafka, Server, output_of, soon};

use crate::figures::Figures;

pub(crate) const EVENTS: [&str; 14] = [
    "bulk",
    "chatty",
    "steady",
    "wide",
    "lz4",
    "zstd",
    "ping",
    "catch-up",
    "sustained",
    "java",
    "start",
    "recover",
    "spread",
    "slow-disk",
];

/// The loads that need nothing but a topic.
const PLAIN_LOADS: &[&str] = EVENTS.split_at(7).0;

/// Retention that is checked often and frees files at once, as the topics' small segments need.
const BROKER_SETTINGS: &str =
    "log.retention.check.interval.ms=1000\nlog.initial.task.delay.ms=1000\nlog.segment.delete.delay.ms=0";

/// The first touch of a page costs more than the write to it, so both brokers reuse pages, as a long-running one does.
const TIGHT_RETENTION: &str = "segment.bytes=33554432,retention.bytes=67108864";

/// Records of 1 KiB that make 2 GB.
const STORED_RECORDS: &str = "2000000";

pub(crate) enum Contender {
    Kafka,
    Kampa(PathBuf),
}

/// What an acknowledgement means.
#[derive(Clone, Copy)]
enum Promise {
    Caching,
    Syncing,
}

impl Promise {
    const BOTH: [Self; 2] = [Self::Caching, Self::Syncing];

    fn name(self) -> &'static str {
        match self {
            Self::Caching => "caching",
            Self::Syncing => "syncing",
        }
    }

    fn setting(self, contender: &Contender) -> &'static str {
        match (self, contender) {
            (Self::Caching, Contender::Kampa(_)) => "write.caching=true",
            (Self::Syncing, Contender::Kafka) => "flush.messages=1",
            (Self::Caching, Contender::Kafka) | (Self::Syncing, Contender::Kampa(_)) => "",
        }
    }
}

pub(crate) struct Race {
    /// The load generator's binary.
    pub(crate) load: PathBuf,
    pub(crate) kafka: Kafka,
    pub(crate) seconds: u32,
    /// The events to run; all, if empty.
    pub(crate) events: Vec<String>,
}

impl Race {
    pub(crate) fn run(&self, contender: &Contender) -> Figures {
        eprintln!("{}", if matches!(contender, Contender::Kafka) { "Kafka" } else { "Kampa" });
        let mut heat = Heat { race: self, contender, figures: Figures::default(), topics: 0 };
        if self.includes("start") {
            heat.start();
        }
        if EVENTS.iter().take_while(|&&event| event != "start").any(|event| self.includes(event)) {
            heat.loads();
        }
        if self.includes("recover") {
            heat.recover();
        }
        if self.includes("spread") {
            heat.spread();
        }
        if self.includes("slow-disk") {
            heat.slow_disk();
        }
        heat.figures
    }

    fn includes(&self, event: &str) -> bool {
        self.events.is_empty() || self.events.iter().any(|wanted| wanted == event)
    }
}

/// One contender's turn.
struct Heat<'a> {
    race: &'a Race,
    contender: &'a Contender,
    figures: Figures,
    topics: u32,
}

impl Heat<'_> {
    /// A fresh broker, on a disk that owes nothing for its predecessor's writes.
    fn server(&self) -> Server {
        let server = match self.contender {
            Contender::Kafka => Server::kafka(&self.race.kafka, BROKER_SETTINGS),
            Contender::Kampa(binary) => Server::kampa(binary, BROKER_SETTINGS),
        };
        rustix::fs::sync();
        server
    }

    fn drive(&self, server: &Server, topic: &str, arguments: &[&str]) -> String {
        output_of(Command::new(&self.race.load).args(["-broker", &server.address(), "-topic", topic]).args(arguments))
    }

    fn new_topic(&mut self) -> String {
        self.topics += 1;
        format!("load-{}", self.topics)
    }

    fn measure(&mut self, server: &Server, event: &str, promise: Promise, retention: &str, arguments: &[&str]) {
        // Both brokers remove a deleted topic's files in the background.
        let is_left_over =
            |path: PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"load-"));
        soon("the last load's files to go", || (!entries(&server.data_dir()).any(is_left_over)).then_some(()));
        rustix::fs::sync();
        let (topic, duration) = (self.new_topic(), format!("{}s", self.race.seconds));
        let settings = format!("{retention},{}", promise.setting(self.contender));
        let said = self.drive(server, &topic, &[&["-settings", &settings, "-duration", &duration], arguments].concat());
        self.figures.record_all(Figures::parse(&format!("{event}/{}/", promise.name()), &said));
    }

    /// Gives Kafka's JIT compiler six seconds of each load.
    fn warm(&mut self, server: &Server, loads: &[&str]) {
        for load in loads.iter().filter(|_| matches!(self.contender, Contender::Kafka)) {
            let topic = self.new_topic();
            self.drive(server, &topic, &["-settings", TIGHT_RETENTION, "-duration", "3s", load]);
        }
    }

    fn start(&mut self) {
        let mut starts: Vec<(f64, Server)> = (0..3)
            .map(|_| {
                let mut server = self.server();
                let seconds = seconds_of(|| server.start());
                std::thread::sleep(Duration::from_secs(2));
                (seconds, server)
            })
            .collect();
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, median) = &starts[1];
        self.figures.record("start/seconds", *seconds);
        self.figures.record("memory/idle", mebibytes(median, "VmRSS:"));
    }

    fn loads(&mut self) {
        let server = self.server().started();
        self.warm(&server, &["chatty", "steady", "zstd", "wide", "bulk"]);
        for load in PLAIN_LOADS.iter().filter(|load| self.race.includes(load)) {
            for promise in Promise::BOTH {
                // Bulk reaches its retention, and so begins to reuse pages, only after some seconds.
                let warm_up = if *load == "bulk" { "8s" } else { "3s" };
                self.measure(&server, load, promise, TIGHT_RETENTION, &["-warm-up", warm_up, load]);
            }
        }
        if self.race.includes("catch-up") {
            self.drive(&server, "history", &["-records", STORED_RECORDS, "bulk"]);
            for promise in Promise::BOTH {
                evict(&server.data_dir());
                self.measure(&server, "catch-up", promise, TIGHT_RETENTION, &["-history", "history", "steady"]);
            }
        }
        if self.race.includes("sustained") {
            // With no retention the page cache cannot absorb the load, and the disk sets the pace.
            for promise in Promise::BOTH {
                self.measure(&server, "sustained", promise, "", &["-warm-up", "10s", "bulk"]);
            }
        }
        if self.race.includes("java") {
            self.java(&server);
        }
        self.figures.record("memory/peak", mebibytes(&server, "VmHWM:"));
    }

    /// Kafka's own producer benchmark, with the client's defaults, against each broker as shipped.
    fn java(&mut self, server: &Server) {
        let topic = self.new_topic();
        self.drive(server, &topic, &["-settings", TIGHT_RETENTION, "-records", "1", "bulk"]);
        let mut tool = self.race.kafka.class("org.apache.kafka.tools.ProducerPerformance");
        tool.env("KAFKA_HEAP_OPTS", "-Xmx512M").args(["--topic", &topic, "--bootstrap-server", &server.address()]);
        let said = output_of(tool.args(["--num-records", "3000000", "--record-size", "1024", "--throughput", "-1"]));
        // The last line reads "3000000 records sent, 123456.7 records/sec (...".
        let rate = said.lines().last().and_then(|summary| summary.split(' ').nth(3)?.parse().ok());
        self.figures.record("java/rate", rate.unwrap_or_else(|| panic!("no rate in {said:?}")));
    }

    fn recover(&mut self) {
        let mut server = self.server().started();
        self.drive(&server, "stored", &["-records", STORED_RECORDS, "bulk"]);
        server.kill();
        let seconds = seconds_of(|| {
            server.launch();
            soon("a record", || Client::connect(&server.address()).ok()?.has_a_record("stored").then_some(()));
        });
        self.figures.record("recover/seconds", seconds);
    }

    /// Every call that syncs takes 5 ms longer, as on a cloud disk. Only those calls are traced.
    fn slow_disk(&mut self) {
        const SYNCS: &str = "fsync,fdatasync,syncfs,msync,pwritev2";
        let mut strace = Command::new("strace");
        strace.args(["--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null"]);
        strace.args([format!("--trace={SYNCS}"), format!("--inject={SYNCS}:delay_exit=5ms")]);
        let server = self.server().through(strace).started();
        self.warm(&server, &["chatty", "chatty", "steady", "steady"]);
        for load in ["chatty", "steady"] {
            self.measure(&server, &format!("{load} on a slow disk"), Promise::Syncing, TIGHT_RETENTION, &[load]);
        }
    }

    fn spread(&mut self) {
        let said = self.drive(&self.server().started(), "spread", &["-records", "8000", "spread"]);
        self.figures.record_all(Figures::parse("spread/", &said));
    }
}

fn seconds_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn mebibytes(server: &Server, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).expect("the broker is running");
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kibibytes.map(|kibibytes: f64| kibibytes / 1024.0).expect("Linux reports resident memory")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Drops every partition's files from the page cache.
fn evict(data_dir: &Path) {
    rustix::fs::sync();
    for file in entries(data_dir).flat_map(|partition| entries(&partition)).filter_map(|path| File::open(path).ok()) {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).expect("the kernel takes advice");
    }
}
