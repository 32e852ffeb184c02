//! The faults, and which may come together.
//!
//! Faults that leave every disk as it was synced may stop the cluster but never cost it a record, so they come in any
//! pair, and before the cluster has got over the last. One that destroys a copy comes alone, to a whole cluster.

use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;
use kampa_harness::Signal;
use kampa_protocol::Offset;
use kampa_simulator::Breach;

use crate::checker::Verdict;
use crate::clients::PARTITIONS;
use crate::network::{CLIENTS, NODES};
use crate::run::Run;

/// Longer than every timeout that the nodes and the clients are given.
const HOLD_MAX: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Fault {
    /// A node is cut off from everyone
    Isolation,
    /// A node is cut off from its peers, but not from clients
    Partition,
    /// Packets are lost in one direction, between a node and one other host
    OneWayCut,
    /// Packets to a node or to the clients are delayed and lost
    Congestion,
    /// Another program fills a node's disk
    FullDisk,
    /// SIGKILL for a client
    ClientKill,
    /// SIGSTOP for a client
    ClientPause,
    /// SIGKILL for a node
    Kill,
    /// SIGSTOP for a node
    Pause,
    /// SIGTERM for a node
    Restart,
    /// A node loses its process and its page cache
    PowerCut,
    /// All nodes do
    Blackout,
    /// A node returns with an empty disk
    Wipe,
    /// A node returns with an older copy of its disk
    Rollback,
    /// A bit flips in a closed segment of a stopped node
    BitFlip,
}

impl Fault {
    fn destroys_a_copy(self) -> bool {
        matches!(self, Self::Wipe | Self::Rollback | Self::BitFlip)
    }

    fn leaves_nodes_running(self) -> bool {
        use Fault::{Blackout, Kill, Pause, PowerCut, Restart};
        !self.destroys_a_copy() && !matches!(self, Kill | Pause | Restart | PowerCut | Blackout)
    }
}

/// Faults that are caused in order, held together, and then healed.
pub(crate) struct Round {
    faults: Vec<Fault>,
    hold: Duration,
    awaits_recovery: bool,
    /// For the victims, so that no round's choices depend on how an earlier one went.
    random: Rng,
}

/// Rounds without end. They go through the `chosen` faults, or all, in one shuffled order after another.
pub(crate) fn plan(seed: u64, chosen: &[Fault], duration: Duration) -> impl Iterator<Item = Round> {
    let faults = if chosen.is_empty() { Fault::value_variants() } else { chosen };
    let (mut random, mut deck) = (Rng::with_seed(seed), Vec::new());
    std::iter::repeat_with(move || {
        if deck.is_empty() {
            deck.extend(faults);
            random.shuffle(&mut deck);
        }
        let main: Fault = deck.pop().expect("the deck has been filled");
        let is_beside = |it: &Fault| *it != main && it.leaves_nodes_running() && !main.destroys_a_copy();
        let beside = random.choice(faults).copied().filter(is_beside);
        let hold = HOLD_MAX.min(duration / 3).mul_f64(random.f64());
        let awaits_recovery = main.destroys_a_copy() || random.bool();
        Round { faults: beside.into_iter().chain([main]).collect(), hold, awaits_recovery, random: random.fork() }
    })
}

impl Run {
    pub(crate) fn play(&mut self, Round { faults, hold, awaits_recovery, mut random }: Round) -> Verdict {
        for fault in faults {
            if fault.destroys_a_copy() {
                self.await_whole()?;
            }
            self.cause(fault, &mut random)?;
        }
        self.idle(hold)?;
        self.heal();
        if awaits_recovery {
            self.await_whole()?;
        }
        self.idle(hold / 2)
    }

    fn cause(&mut self, fault: Fault, random: &mut Rng) -> Verdict {
        let victim = random.usize(..NODES.len());
        let (node, client) = (&mut self.nodes[victim], random.usize(..self.clients.len()));
        let id = node.id;
        let mut others = Vec::from_iter(NODES.into_iter().chain([CLIENTS]).filter(|&host| host != id));
        let mut whom = format!("node{id}");
        match fault {
            Fault::Isolation | Fault::Partition => {
                others.retain(|&host| host != CLIENTS || fault == Fault::Isolation);
                others.iter().flat_map(|&it| [(id, it), (it, id)]).for_each(|(from, to)| self.network.cut(from, to));
            }
            Fault::OneWayCut => {
                let mut ends = [id, others[random.usize(..others.len())]];
                random.shuffle(&mut ends);
                self.network.cut(ends[0], ends[1]);
                whom = format!("host{} to host{}", ends[0], ends[1]);
            }
            Fault::Congestion => {
                let host = random.usize(NODES[0]..=CLIENTS);
                self.network.congest(host, random.u32(20..400));
                whom = format!("host{host}");
            }
            Fault::FullDisk => node.fill_disk(),
            Fault::ClientKill | Fault::ClientPause => {
                let client = &mut self.clients[client];
                // A new reader would read everything again.
                let is_killed = fault == Fault::ClientKill && client.role != "reader";
                client.signal(if is_killed { Signal::KILL } else { Signal::STOP });
                let (fault, name) = (if is_killed { fault } else { Fault::ClientPause }, client.name.clone());
                return self.note_fault(fault, &name);
            }
            Fault::Kill => node.server.kill(),
            Fault::Pause => node.server.signal(Signal::STOP),
            Fault::Restart => self.stop(victim)?,
            Fault::PowerCut => self.cut_power(victim..victim + 1),
            Fault::Blackout => {
                self.cut_power(0..NODES.len());
                whom = "all".into();
            }
            Fault::Wipe => {
                node.server.kill();
                node.replace_disk(None);
            }
            Fault::Rollback => self.roll_back(victim)?,
            Fault::BitFlip => return self.flip_bit(victim, random),
        }
        self.note_fault(fault, &whom)
    }

    fn note_fault(&mut self, fault: Fault, whom: &str) -> Verdict {
        self.note(format_args!("fault {} {whom}", fault.to_possible_value().expect("none is skipped").get_name()))
    }

    fn cut_power(&mut self, victims: std::ops::Range<usize>) {
        let nodes = &mut self.nodes[victims];
        nodes.iter().for_each(|node| node.server.signal(Signal::KILL));
        for node in nodes {
            node.server.wait();
            node.replace_disk(Some(node.copy_disk()));
        }
    }

    /// The node gets as far as being in sync again, and then returns to the disk that it had before.
    fn roll_back(&mut self, victim: usize) -> Verdict {
        self.stop(victim)?;
        let backup = self.nodes[victim].copy_disk();
        self.heal();
        self.await_whole()?;
        self.idle(Duration::from_secs(1))?;
        self.nodes[victim].server.kill();
        self.nodes[victim].replace_disk(Some(backup));
        Ok(())
    }

    /// An ISR says nothing of damage that has yet to be found, so this waits until the files are as they were.
    fn flip_bit(&mut self, victim: usize, random: &mut Rng) -> Verdict {
        self.stop(victim)?;
        let (node, partition) = (&self.nodes[victim], random.i32(0..PARTITIONS));
        let (digest, end) =
            node.digest(partition, Offset(i64::MAX)).map_err(|error| (Breach::LogWrong, error.to_string()))?;
        if node.flip_bit(partition, random).is_some() {
            self.note_fault(Fault::BitFlip, &format!("node{} partition {partition}", node.id))?;
            self.heal();
            self.until(Breach::UnsafeReplica, "a flipped bit to be repaired", |run| {
                run.nodes[victim].digest(partition, end).ok().filter(|&found| found == (digest, end))
            })?;
        }
        Ok(())
    }
}
