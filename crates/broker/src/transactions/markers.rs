//! Having leaders write the markers that end a transaction.
//!
//! A request that its sender has given up on may still arrive, when the producer is in its next transaction. Before
//! version 2 of the protocol, nothing in the marker would show that. So each names the leader epoch that it is meant
//! for, and a leader takes a broker's requests only in the order in which they were sent.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use kampa_client::TopicPartition;
use kampa_coordinator::MarkerWriter;
use kampa_host::BoxFuture;
use kampa_metadata::OFFSETS_TOPIC;
use kampa_protocol::batch::{Marker, Outcome};
use kampa_protocol::{ApiKey, BrokerId, ErrorCode, LeaderEpoch, ProducerId, Request, Str, messages};
use kampa_replication::{CommitPoint, Ending, Partition};
use parking_lot::Mutex;

use super::ask_leader;
use super::courier::{Delivery, Receipts};
use crate::api::WireError;
use crate::node::Node;

messages! {
    pub(crate) struct WriteMarkers(versions 0..=0, flexible 0..) {
        broker_id: i32,
        broker_epoch: i64,
        /// Grows with each request of that broker's process.
        serial: i64,
        patience_ms: i32,
        markers: Vec<Addressed>,
    }

    pub(crate) struct Addressed {
        topic: Str,
        index: i32,
        leader_epoch: i32,
        producer_id: i64,
        producer_epoch: i16,
        committed: bool,
        coordinator_epoch: i32,
        bumps_epoch: bool,
    }
}

impl Request for WriteMarkers {
    const KEY: ApiKey = ApiKey(1003);
    type Response = Receipts;
}

impl Delivery for WriteMarkers {
    type Errand = Addressed;

    fn of(node: &Node, patience_ms: i32, markers: Vec<Addressed>) -> Self {
        let (broker_epoch, serial) = (node.replicas.epoch() as i64, node.links.order.sent.fetch_add(1, Relaxed));
        Self { broker_id: node.id.0, broker_epoch, serial, patience_ms, markers, ..Default::default() }
    }
}

#[derive(Default)]
pub(super) struct Order {
    sent: AtomicI64,
    /// The broker epoch and the serial of each broker's latest request.
    received: Mutex<BTreeMap<BrokerId, (i64, i64)>>,
}

/// The coordinators' side.
pub(crate) struct Writer(pub(crate) Weak<Node>);

impl MarkerWriter for Writer {
    fn write<'a>(&'a self, partition: &'a TopicPartition, ending: Ending) -> BoxFuture<'a, ErrorCode> {
        Box::pin(async move {
            let Some(node) = self.0.upgrade() else { return ErrorCode::NOT_COORDINATOR };
            let (node, &TopicPartition { ref topic, index }) = (&*node, partition);
            let put = async |leader, epoch: LeaderEpoch| match leader == node.id {
                true => committed(node, append(node, topic, index, Some(epoch), ending)).await,
                false => node.links.markers.send(node, leader, Addressed::new(partition, epoch, ending)).await,
            };
            ask_leader(node, topic, index, put).await.unwrap_or(ErrorCode::LEADER_NOT_AVAILABLE)
        })
    }
}

/// The leaders' side.
pub(crate) async fn handle(node: &Node, request: WriteMarkers) -> Receipts {
    let appended: Vec<_> = {
        let (sender, place) = (BrokerId(request.broker_id), (request.broker_epoch, request.serial));
        let mut received = node.links.order.received.lock();
        let is_in_order = node.view().image.broker(sender).is_some() && received.get(&sender) < Some(&place);
        received.extend(is_in_order.then_some((sender, place)));
        let append = |it: &Addressed| match is_in_order {
            true => append(node, &it.topic, it.index, Some(LeaderEpoch(it.leader_epoch)), it.ending()),
            false => Err(ErrorCode::STALE_BROKER_EPOCH),
        };
        request.markers.iter().map(append).collect()
    };
    Receipts::gather(node, request.patience_ms, appended.into_iter().map(|appended| committed(node, appended))).await
}

/// A marker that is on its way to being committed.
pub(crate) type Appended = Result<(Arc<Partition>, CommitPoint), ErrorCode>;

/// Appends a marker to a partition that this broker leads, in `epoch` if that is given.
pub(crate) fn append(node: &Node, topic: &str, index: i32, epoch: Option<LeaderEpoch>, ending: Ending) -> Appended {
    let view = node.view();
    let partition =
        view.partition(topic, index).and_then(|it| it.bounds(epoch).map(|_| it)).map_err(|error| error.code())?;
    let point = match topic {
        OFFSETS_TOPIC => {
            node.groups.coordinator_on(index).and_then(|it| it.end_transaction(ending)).map_err(|error| error.code())?
        }
        _ => partition.append_marker(ending, node.timestamp()),
    };
    Ok((partition.clone(), point.map_err(|error| error.code())?))
}

pub(crate) async fn committed(node: &Node, appended: Appended) -> ErrorCode {
    let deadline = node.host.now() + node.view().config.broker.offsets_commit_timeout;
    match appended {
        Ok((partition, point)) => match node.host.timeout_at(deadline, partition.committed(point)).await {
            Some(outcome) => outcome.map_or_else(|error| error.code(), |()| ErrorCode::NONE),
            None => ErrorCode::REQUEST_TIMED_OUT,
        },
        Err(code) => code,
    }
}

impl Addressed {
    fn new(partition: &TopicPartition, leader_epoch: LeaderEpoch, ending: Ending) -> Self {
        Self {
            topic: partition.topic.clone(),
            index: partition.index,
            leader_epoch: leader_epoch.0,
            producer_id: ending.producer.0,
            producer_epoch: ending.epoch,
            committed: ending.marker.outcome == Outcome::Commit,
            coordinator_epoch: ending.marker.coordinator_epoch,
            bumps_epoch: ending.bumps_epoch,
            ..Default::default()
        }
    }

    fn ending(&self) -> Ending {
        let marker = Marker { outcome: Outcome::from_wire(self.committed), coordinator_epoch: self.coordinator_epoch };
        Ending {
            producer: ProducerId(self.producer_id),
            epoch: self.producer_epoch,
            marker,
            bumps_epoch: self.bumps_epoch,
        }
    }
}
