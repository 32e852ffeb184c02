//! The events, each the same for both brokers.

mod stateful;

use std::path::PathBuf;
use std::process::Command;
use std::thread::{scope, sleep};
use std::time::Duration;

use kampa_harness::{Client, Cluster, Kafka, Signal, output_of, soon};

use crate::figures::{Figures, median};
use crate::system::{cpu_seconds, entries, evict, seconds_of};
use crate::tools;

/// The loads that need nothing but a topic.
const PLAIN_LOADS: [&str; 7] = ["bulk", "chatty", "steady", "wide", "lz4", "zstd", "ping"];

/// Further loads on the same brokers.
const OTHER_LOADS: [&str; 3] = ["catch-up", "sustained", "java"];

/// An event that has brokers of its own, and the sizes of cluster that it runs on.
type Event = (&'static str, &'static [usize], fn(&mut Heat<'_>));

const EVENTS: [Event; 13] = [
    ("start", &[1], |heat| heat.start()),
    ("recover", &[1], |heat| heat.recover()),
    ("spread", &[1], |heat| heat.spread()),
    ("slow-disk", &[1], |heat| heat.slow_disk()),
    ("tools", &[1], |heat| {
        tools::measure(heat.contender, &heat.race.kafka, &heat.cluster().started()[0], &mut heat.figures)
    }),
    ("transactions", &[1, 3], |heat| heat.transactions()),
    ("commits", &[1, 3], |heat| heat.commits()),
    ("compaction", &[1], |heat| heat.compaction()),
    ("settle", &[1], |heat| heat.settle()),
    ("takeover", &[1, 3], |heat| heat.takeover()),
    ("failover", &[3], |heat| heat.failover()),
    ("idle", &[3], |heat| heat.idle()),
    (ENDURANCE, &[3], |heat| heat.endurance()),
];

/// It takes ten minutes and has no rival, so it runs only when it is named.
const ENDURANCE: &str = "endurance";

pub(crate) fn event_names() -> impl Iterator<Item = &'static str> {
    PLAIN_LOADS.into_iter().chain(OTHER_LOADS).chain(EVENTS.map(|(name, ..)| name))
}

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
    pub(crate) fn run(&self, contender: &Contender, nodes: usize) -> Figures {
        eprintln!("{}, {nodes} nodes", if matches!(contender, Contender::Kafka) { "Kafka" } else { "Kampa" });
        let mut heat = Heat { race: self, contender, nodes, figures: Figures::default(), topics: 0 };
        if PLAIN_LOADS.iter().chain(&OTHER_LOADS).any(|load| self.includes(load)) {
            heat.loads();
        }
        for (.., event) in EVENTS.into_iter().filter(|(name, sizes, _)| sizes.contains(&nodes) && self.includes(name)) {
            event(&mut heat);
        }
        heat.figures
    }

    fn includes(&self, event: &str) -> bool {
        (self.events.is_empty() && event != ENDURANCE) || self.events.iter().any(|wanted| wanted == event)
    }
}

/// One contender's turn.
struct Heat<'a> {
    race: &'a Race,
    contender: &'a Contender,
    nodes: usize,
    figures: Figures,
    topics: u32,
}

impl Heat<'_> {
    /// Fresh nodes, on a disk that owes nothing for their predecessors' writes.
    fn cluster(&self) -> Cluster {
        let (replicas, in_sync) = (self.nodes, self.nodes.min(2));
        let settings = &format!(
            "{BROKER_SETTINGS}\nmin.insync.replicas={in_sync}\noffsets.topic.replication.factor={replicas}\n\
             transaction.state.log.replication.factor={replicas}\ntransaction.state.log.min.isr={in_sync}"
        );
        let cluster = match self.contender {
            Contender::Kafka => Cluster::kafka(&self.race.kafka, self.nodes, settings),
            Contender::Kampa(binary) => Cluster::kampa(binary, self.nodes, settings),
        };
        rustix::fs::sync();
        cluster
    }

    fn load(&self, cluster: &Cluster, topic: &str, arguments: &[&str]) -> Command {
        let mut load = Command::new(&self.race.load);
        load.args(["-brokers", &cluster.bootstrap(), "-topic", topic]).args(arguments);
        load
    }

    fn drive(&self, cluster: &Cluster, topic: &str, arguments: &[&str]) -> String {
        output_of(&mut self.load(cluster, topic, arguments))
    }

    fn new_topic(&mut self) -> String {
        self.topics += 1;
        format!("load-{}", self.topics)
    }

    fn measure(&mut self, cluster: &Cluster, event: &str, promise: Promise, retention: &str, arguments: &[&str]) {
        // Both brokers remove a deleted topic's files in the background.
        let is_left_over =
            |path: PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"load-"));
        let files = || cluster.iter().flat_map(|node| entries(&node.data_dir()));
        soon("the last load's files to go", || (!files().any(is_left_over)).then_some(()));
        rustix::fs::sync();
        let (topic, duration) = (self.new_topic(), format!("{}s", self.race.seconds));
        let settings = format!("{retention},{}", promise.setting(self.contender));
        let said =
            self.drive(cluster, &topic, &[&["-settings", &settings, "-duration", &duration], arguments].concat());
        self.figures.record_all(Figures::parse(&format!("{event}/{}/", promise.name()), &said));
    }

    /// Gives Kafka's JIT compiler six seconds of each load for each node, since they share the cores.
    fn warm(&mut self, cluster: &Cluster, loads: &[&str]) {
        for load in loads.repeat(self.nodes).iter().filter(|_| matches!(self.contender, Contender::Kafka)) {
            let topic = self.new_topic();
            self.drive(cluster, &topic, &["-settings", TIGHT_RETENTION, "-duration", "3s", load]);
        }
    }

    fn start(&mut self) {
        let mut starts: Vec<(f64, Cluster)> = (0..3)
            .map(|_| {
                let mut cluster = self.cluster();
                let seconds = seconds_of(|| cluster[0].start());
                sleep(Duration::from_secs(2));
                (seconds, cluster)
            })
            .collect();
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, median) = &starts[1];
        self.figures.record("start/seconds", *seconds);
        self.figures.record("memory/idle", median[0].mebibytes("VmRSS:"));
    }

    fn loads(&mut self) {
        let cluster = self.cluster().started();
        self.warm(&cluster, &["chatty", "steady", "zstd", "wide", "bulk"]);
        for load in PLAIN_LOADS.iter().filter(|load| self.race.includes(load)) {
            for promise in Promise::BOTH {
                // Bulk reaches its retention, and so begins to reuse pages, only after some seconds.
                let warm_up = if *load == "bulk" { "8s" } else { "3s" };
                self.measure(&cluster, load, promise, TIGHT_RETENTION, &["-warm-up", warm_up, load]);
            }
        }
        if self.race.includes("catch-up") {
            self.drive(&cluster, "history", &["-records", STORED_RECORDS, "bulk"]);
            for promise in Promise::BOTH {
                cluster.iter().for_each(|node| evict(&node.data_dir()));
                self.measure(&cluster, "catch-up", promise, TIGHT_RETENTION, &["-history", "history", "steady"]);
            }
        }
        if self.race.includes("sustained") && self.nodes == 1 {
            // With no retention the page cache cannot absorb the load, and the disk sets the pace.
            for promise in Promise::BOTH {
                self.measure(&cluster, "sustained", promise, "", &["-warm-up", "10s", "bulk"]);
            }
        }
        if self.race.includes("java") {
            self.java(&cluster);
        }
        self.figures.record("memory/peak", cluster.iter().map(|node| node.mebibytes("VmHWM:")).fold(0.0, f64::max));
    }

    /// Kafka's own producer benchmark, with the client's defaults, against each broker as shipped.
    fn java(&mut self, cluster: &Cluster) {
        let topic = self.new_topic();
        self.drive(cluster, &topic, &["-settings", TIGHT_RETENTION, "-records", "1", "bulk"]);
        let mut tool = self.race.kafka.class("org.apache.kafka.tools.ProducerPerformance");
        tool.env("KAFKA_HEAP_OPTS", "-Xmx512M").args(["--topic", &topic, "--bootstrap-server", &cluster.bootstrap()]);
        let said = output_of(tool.args(["--num-records", "3000000", "--record-size", "1024", "--throughput", "-1"]));
        // The last line reads "3000000 records sent, 123456.7 records/sec (...".
        let rate = said.lines().last().and_then(|summary| summary.split(' ').nth(3)?.parse().ok());
        self.figures.record("java/rate", rate.unwrap_or_else(|| panic!("no rate in {said:?}")));
    }

    fn recover(&mut self) {
        let mut cluster = self.cluster().started();
        self.drive(&cluster, "stored", &["-records", STORED_RECORDS, "bulk"]);
        let server = &mut cluster[0];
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
        let mut cluster = self.cluster();
        cluster[0].run_through(strace);
        cluster.start();
        self.warm(&cluster, &["chatty", "chatty", "steady", "steady"]);
        for load in ["chatty", "steady"] {
            self.measure(&cluster, &format!("{load} on a slow disk"), Promise::Syncing, TIGHT_RETENTION, &[load]);
        }
    }

    fn spread(&mut self) {
        let said = self.drive(&self.cluster().started(), "spread", &["-records", "8000", "spread"]);
        self.figures.record_all(Figures::parse("spread/", &said));
    }

    fn failover(&mut self) {
        let mut cluster = self.cluster().started();
        self.warm(&cluster, &["light"]);
        for (name, signal) in [("stop", Signal::TERM), ("kill", Signal::KILL)] {
            let longest = median([(); 3].map(|()| self.longest_delivery(&mut cluster, signal)));
            self.figures.record(&format!("{name}/seconds"), longest);
        }
    }

    /// Ends the node that is the active controller, under a light load, and starts it again afterwards.
    fn longest_delivery(&mut self, cluster: &mut Cluster, signal: Signal) -> f64 {
        let (topic, controller) = (self.new_topic(), cluster.quorum().leader_id as usize - 1);
        let mut load = self.load(cluster, &topic, &["-warm-up", "2s", "-duration", "6s", "light"]);
        let said = scope(|scope| {
            let said = scope.spawn(|| output_of(&mut load));
            sleep(Duration::from_secs(5));
            cluster[controller].signal(signal);
            cluster[controller].wait();
            said.join().expect("the load runs to its end")
        });
        cluster.start();
        Figures::parse("", &said).get("longest").expect("the load reports its longest delivery")
    }

    fn idle(&mut self) {
        const PERIOD: Duration = Duration::from_secs(20);
        let cluster = self.cluster().started();
        self.drive(&cluster, "spread", &["-records", "8000", "spread"]);
        // By then the records have reached their segments, and a checkpoint has been taken.
        sleep(2 * PERIOD);
        let before = Vec::from_iter(cluster.iter().map(cpu_seconds));
        sleep(PERIOD);
        let busiest = cluster.iter().zip(before).map(|(node, before)| cpu_seconds(node) - before).fold(0.0, f64::max);
        self.figures.record("idle/percent", 100.0 * busiest / PERIOD.as_secs_f64());
    }

    /// Fails unless ten minutes of loads that saturate the machine pass with no election and no change of an ISR.
    fn endurance(&mut self) {
        let Contender::Kampa(_) = self.contender else { return };
        let cluster = self.cluster().started();
        let term = cluster.quorum().leader_epoch;
        for load in ["bulk", "chatty"] {
            let topic = self.new_topic();
            let said = self.drive(&cluster, &topic, &["-settings", TIGHT_RETENTION, "-duration", "300s", load]);
            self.figures.record_all(Figures::parse(&format!("{ENDURANCE}/{load}/"), &said));
        }
        assert_eq!(cluster.quorum().leader_epoch, term, "the controllers have held an election");
        assert!(cluster.iter().all(|node| !node.log().contains(": ISR [")), "an ISR has changed");
    }
}
