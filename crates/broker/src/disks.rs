//! Looks after a running node's disks, so that trouble with one costs only the replicas on it.
//!
//! - A directory that has failed stays offline until the next start, and one that has hung until its disk answers.
//! - The controller is told how things stand, not what has happened, so a report that is lost or late does no harm.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kampa_host::Host;
use kampa_metadata::Trouble;
use kampa_protocol::PartitionId;
use kampa_quorum::BrokerSession;
use kampa_storage::disk::Reserve;

use crate::node::Node;

const INTERVAL: Duration = Duration::from_millis(250);

/// A reserve that seems whole is looked at only this seldom, in case somebody has removed it.
const TICKS_PER_CHECK: u32 = 8;

/// How long a hung disk may keep a broker from carrying out a change, before it gives up its other disks too.
const STUCK_AFTER: Duration = Duration::from_secs(2);

/// Fills a reserve, at first and whenever its disk has room again.
pub(crate) async fn keep_reserve(host: Arc<dyn Host>, reserve: Arc<Reserve>) {
    for tick in (0..TICKS_PER_CHECK).cycle() {
        host.sleep(INTERVAL).await;
        if reserve.needs_refill() || (tick == 0 && reserve.size() > 0) {
            let reserve = reserve.clone();
            // If the disk is failing, a write that matters will say so.
            let _ = host.blocking(move || reserve.refill()).await.inspect_err(|error| tracing::debug!("{error}"));
        }
    }
}

/// What heartbeats say of the disks: how far they have come, or nothing if other brokers should take over.
pub(crate) fn pulse(node: &Node) -> impl FnMut() -> Option<u64> + Send + use<> {
    let (host, dirs, images, applied) = (node.host.clone(), node.dirs.clone(), node.quorum.images(), node.applied());
    let mut behind: Option<(u64, Instant)> = None;
    move || {
        let (done, now) = (*applied.borrow(), host.now());
        let is_behind = dirs.iter().any(|dir| dir.has_hung()) && images.borrow().version() > done;
        behind = is_behind.then(|| behind.filter(|&(version, _)| version == done).unwrap_or((done, now)));
        let is_stuck = behind.is_some_and(|(_, since)| now >= since + STUCK_AFTER);
        (!is_stuck && dirs.iter().any(|dir| dir.is_usable())).then(|| dirs.iter().map(|dir| dir.dir().progress()).sum())
    }
}

/// Notices hung disks.
pub(crate) async fn examine(node: Arc<Node>) {
    loop {
        node.host.sleep(INTERVAL).await;
        node.dirs.iter().for_each(|dir| dir.examine());
    }
}

/// Carries out the moves of replicas to one of the node's directories.
pub(crate) async fn take_in_moves(node: Arc<Node>, dir: usize) {
    node.moves.serve(dir, &node.replicas).await;
}

/// Keeps the controller told of the replicas here that cannot do their work.
pub(crate) async fn report(node: &Node, session: &BrokerSession) {
    let mut agreed = None;
    loop {
        node.host.sleep(INTERVAL).await;
        let mut troubles = cramped(node);
        let under_repair =
            BTreeSet::from_iter(node.dirs.iter().filter(|dir| dir.is_usable()).flat_map(|dir| dir.under_repair()));
        troubles.extend(under_repair.iter().map(|&id| (id, Trouble::Damaged)));
        let usable = Vec::from_iter(node.dirs.iter().map(|dir| dir.is_usable()));
        let situation = Some((node.view().image.version(), usable, under_repair.clone()));
        if situation != agreed {
            let mut misjudged = misjudged(node);
            misjudged.retain(|(id, _)| !under_repair.contains(id));
            agreed = situation.filter(|_| misjudged.is_empty());
            troubles.extend(misjudged);
        }
        if !troubles.is_empty() {
            session.report_trouble(troubles).await;
        }
    }
}

/// The replicas that have had no room for a write, and that another could stand in for.
fn cramped(node: &Node) -> Vec<(PartitionId, Trouble)> {
    let view = node.view();
    let has_stand_in = |&id: &PartitionId| {
        view.image.partition(id).is_some_and(|(_, it)| it.isr.len() > 1 && it.isr.contains(&node.id))
    };
    node.dirs.iter().flat_map(|dir| dir.take_cramped()).filter(has_stand_in).map(|id| (id, Trouble::NoRoom)).collect()
}

/// The replicas that the controller takes to be usable and are not, or the other way round.
fn misjudged(node: &Node) -> Vec<(PartitionId, Trouble)> {
    let (view, mut found) = (node.view(), Vec::new());
    let usable = Vec::from_iter(node.dirs.iter().filter(|dir| dir.is_usable()));
    for topic in view.image.topics() {
        for (index, state) in topic.indexed_partitions().filter(|(_, state)| state.replicas.contains(&node.id)) {
            let id = topic.partition_id(index);
            match (usable.iter().any(|dir| dir.partition(id).is_some()), state.offline.contains(&node.id)) {
                (false, false) => found.push((id, Trouble::Offline)),
                (true, true) => found.push((id, Trouble::Over)),
                _ => {}
            }
        }
    }
    found
}
