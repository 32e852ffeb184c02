//! A run from its first node to its last check. The history is checked as it grows, so a breach ends the run at once.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use kampa_harness::Signal;
use kampa_protocol::Offset;
use kampa_simulator::Breach;

use crate::checker::{Checker, Verdict};
use crate::clients::{Client, LIBRARIES, Launcher, PARTITIONS, ROLES};
use crate::faults::Round;
use crate::health;
use crate::network::{NODES, Network};
use crate::node::Node;

/// How long a healed cluster may take over anything.
const PATIENCE: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_millis(100);

/// Several times what the clients write.
const DISK_BYTES_PER_SECOND: u64 = 128 << 10;
const DISK_BYTES_MIN: u64 = 256 << 20;

pub(crate) struct Run {
    pub(crate) checker: Checker,
    pub(crate) network: Network,
    pub(crate) nodes: [Node; NODES.len()],
    pub(crate) clients: Vec<Client>,
    launcher: Launcher,
    unchecked: BufReader<File>,
    /// The start of a line whose end has yet to be read.
    line: String,
}

impl Run {
    pub(crate) fn new(kampa: &Path, python: &Path, folder: &Path, duration: Duration) -> Self {
        let (path, disk_bytes) = (folder.join("history"), DISK_BYTES_MIN + DISK_BYTES_PER_SECOND * duration.as_secs());
        let history = File::options().create(true).append(true).open(&path).unwrap();
        Self {
            checker: Checker::default(),
            network: Network::build(),
            nodes: NODES.map(|id| Node::new(id, kampa, disk_bytes, folder)),
            clients: Vec::new(),
            launcher: Launcher { folder: folder.into(), python: python.into(), history, launched: 0 },
            unchecked: BufReader::new(File::open(path).unwrap()),
            line: String::new(),
        }
    }

    pub(crate) fn perform(&mut self, rounds: impl Iterator<Item = Round>, duration: Duration) -> Verdict {
        self.heal();
        self.await_whole()?;
        self.until(Breach::Unavailable, "the topic", |_| health::create_topic())?;
        for library in LIBRARIES {
            self.clients.extend(ROLES.map(|role| self.launcher.launch(library, role)));
        }
        self.until(Breach::Unavailable, "every client to get going", |run| run.checker.has_seen_all().then_some(()))?;

        let started = Instant::now();
        rounds.take_while(|_| started.elapsed() < duration).try_for_each(|round| self.play(round))?;
        self.await_whole()?;

        let ends = self.drain()?;
        self.compare_replicas(&ends)?;
        self.checker.finish()
    }

    /// Ends the writing, and waits until all consumers, and a new one, have read everything. Returns the logs' ends.
    fn drain(&mut self) -> Verdict<Vec<Offset>> {
        // Their open transactions are left for the coordinators to abort.
        self.clients.extract_if(.., |client| client.writes()).for_each(|mut client| client.signal(Signal::KILL));
        let (mut ends, mut serial) = (Vec::new(), 0);
        for partition in 0..PARTITIONS {
            // A consumer cannot tell a marker or an aborted record from one that it has yet to get.
            let offset = self.until(Breach::Unavailable, "a last record to be taken", |_| {
                serial += 1;
                health::append(partition, &format!("run/{serial}"))
            })?;
            self.note(format_args!("acked {partition} {offset} run/{serial}"))?;
            let what = "the last stable offset to reach the high watermark";
            ends.push(self.until(Breach::TransactionHangs, what, |_| health::stable_end(partition))?);
        }
        self.clients.push(self.launcher.launch(LIBRARIES[0], "reader"));
        let readers = self.clients.iter().filter(|client| client.role == "reader").map(|client| client.name.clone());
        for consumer in Vec::from_iter(readers.chain(LIBRARIES.map(String::from))) {
            let what = format!("{consumer} to read everything");
            self.until(Breach::RecordLost, &what, |run| run.checker.has_drained(&consumer).then_some(()))?;
        }
        Ok(ends)
    }

    fn compare_replicas(&mut self, ends: &[Offset]) -> Verdict {
        self.await_whole()?;
        self.clients.drain(..).for_each(|mut client| client.signal(Signal::KILL));
        for victim in 0..NODES.len() {
            self.stop(victim)?;
            for (partition, &end) in (0..).zip(ends) {
                let (id, digest) = (self.nodes[victim].id, self.nodes[victim].digest(partition, end));
                let (digest, _) = digest.map_err(|error| (Breach::UnsafeReplica, error.to_string()))?;
                self.note(format_args!("replica {partition} {digest} node{id}"))?;
            }
        }
        Ok(())
    }

    /// Stops a node in order.
    pub(crate) fn stop(&mut self, victim: usize) -> Verdict {
        let Node { id, server, .. } = &mut self.nodes[victim];
        let status = server.stop();
        // A process that has only just been launched has no handler for the signal yet.
        if status.success() || status.signal() == Some(Signal::TERM.as_raw()) {
            Ok(())
        } else {
            Err((Breach::Panic, format!("node {id} stopped with {status}")))
        }
    }

    pub(crate) fn heal(&mut self) {
        self.network.heal();
        self.nodes.iter_mut().for_each(Node::heal);
        self.clients.iter_mut().for_each(|client| client.signal(Signal::CONT));
        self.write(format_args!("healed"));
    }

    pub(crate) fn await_whole(&mut self) -> Verdict {
        self.until(Breach::Unavailable, "the cluster to be whole", |_| health::whole())
    }

    pub(crate) fn idle(&mut self, time: Duration) -> Verdict {
        let started = Instant::now();
        self.until(Breach::Unavailable, "time to pass", |_| (started.elapsed() >= time).then_some(()))
    }

    pub(crate) fn until<T>(
        &mut self,
        breach: Breach,
        what: &str,
        mut attempt: impl FnMut(&Self) -> Option<T>,
    ) -> Verdict<T> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            self.supervise()?;
            match attempt(self) {
                Some(found) => return Ok(found),
                None => std::thread::sleep(TICK),
            }
        }
        Err((breach, format!("waited {PATIENCE:?} for {what}")))
    }

    /// Adds a line of the run's own to the history.
    pub(crate) fn note(&mut self, event: fmt::Arguments<'_>) -> Verdict {
        self.write(event);
        self.check_history()
    }

    /// The time ties the history to the nodes' logs.
    fn write(&mut self, event: fmt::Arguments<'_>) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        self.launcher.history.write_all(format!("run {event} @{now:.3}\n").as_bytes()).unwrap();
    }

    fn supervise(&mut self) -> Verdict {
        for node in &mut self.nodes {
            if let Some(status) = node.server.try_wait() {
                return Err((Breach::Panic, format!("node {} ended by itself, with {status}", node.id)));
            }
        }
        for index in 0..self.clients.len() {
            let Some(status) = self.clients[index].try_wait() else { continue };
            let Client { library, role, name, .. } = &self.clients[index];
            // A timeout may end a transaction, but nothing that a fault does is a reason to refuse the others.
            if *role != "transactor" && status.signal() != Some(Signal::KILL.as_raw()) {
                return Err((Breach::Unavailable, format!("{name} ended with {status}; clients.log says why")));
            }
            let successor = self.launcher.launch(library, role);
            let ended = std::mem::replace(&mut self.clients[index], successor);
            self.write(format_args!("ended {}", ended.name));
        }
        self.check_history()
    }

    fn check_history(&mut self) -> Verdict {
        while self.unchecked.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            self.checker.take(&std::mem::take(&mut self.line))?;
        }
        Ok(())
    }
}
