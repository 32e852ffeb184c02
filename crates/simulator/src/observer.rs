//! Reads the nodes' log, which is where recoveries that no client sees can be counted.

use std::io;
use std::sync::{Arc, Mutex};

use tracing::Level;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Event, Tally};

const SIGNS: &[(&str, Event)] = &[
    ("this node is the active controller", Event::ControllerElected),
    ("promoting controller", Event::PromotionBegun),
    ("finished an interrupted change of voters", Event::PromotionResumed),
    ("has caught up, and now votes", Event::VoterPromoted),
    ("by an unclean election", Event::SurvivorElected),
    ("its process has gone", Event::DeadBrokerFenced),
    ("it is silent", Event::SilentBrokerFenced),
    (": leading ", Event::EpochBegun),
    ("to match its leader", Event::Truncation),
    ("is offline until the broker starts again", Event::DirectoryGivenUp),
    ("its disk has not answered", Event::HangNoticed),
    ("answers again", Event::HangOver),
    ("is full, so producers are refused", Event::ReserveDrawn),
    ("has room again", Event::ReserveRefilled),
    ("has been emptied or lost", Event::DirectoryMissed),
    ("repaired the segment", Event::SegmentRepaired),
    (", which was damaged", Event::FileRebuilt),
    ("from the log, since", Event::FileRebuilt),
    ("this controller keeps its", Event::MetadataSetAside),
    ("the clock has jumped", Event::ClockJumpNoticed),
    ("clients are connected", Event::ClientsKeptWaiting),
    (": moved ", Event::ReplicaMoved),
    ("has outlasted its transaction.timeout.ms", Event::TransactionTimedOut),
    ("compacted table-", Event::TableCleaned),
    ("compacted __consumer_offsets-", Event::OffsetsCleaned),
    ("compacted __transaction_state-", Event::TransactionsCleaned),
    ("is rebalancing after generation", Event::ClassicRebalance),
    (" is at epoch ", Event::ConsumerRebalance),
];

pub(crate) struct Observer {
    tally: Mutex<Tally>,
    prints: bool,
}

impl Observer {
    /// Reads what this thread logs, for as long as the guard lives.
    pub(crate) fn install(prints: bool) -> (Arc<Self>, DefaultGuard) {
        let observer = Arc::new(Self { tally: Mutex::default(), prints });
        let lines = tracing_subscriber::fmt::layer().without_time().with_writer(observer.clone());
        let subscriber =
            tracing_subscriber::registry().with(lines).with(Targets::new().with_target("kampa", Level::INFO));
        (observer, tracing::subscriber::set_default(subscriber))
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally.lock().expect("counting never panics").clone()
    }
}

/// Each write is one line.
impl io::Write for &Observer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        if self.prints {
            print!("{:>8.3} {line}", turmoil::sim_elapsed().unwrap_or_default().as_secs_f64());
        }
        let signed = SIGNS.iter().filter(|(sign, _)| line.contains(sign)).map(|&(_, event)| event);
        let mut tally = self.tally.lock().expect("counting never panics");
        signed.chain(isr_change(&line)).for_each(|event| tally.add(event, 1));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads `ISR [1, 2] -> [1]`, in which every id is one digit.
fn isr_change(line: &str) -> Option<Event> {
    let (before, rest) = line.split_once("ISR [")?.1.split_once("] -> [")?;
    let after = rest.split_once(']')?.0;
    (before.len() != after.len()).then_some(if after.len() < before.len() { Event::IsrShrunk } else { Event::IsrGrown })
}
