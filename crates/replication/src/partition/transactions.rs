//! A leader's part in transactions, which is to let no record in that no marker will follow (KIP-890).
//!
//! A transaction's first batch is appended only once its coordinator has confirmed that it knows of this partition.
//! The transaction may end while that answer travels, so the append needs a [`Permit`] from before the question, and
//! any marker of the producer's since then voids it.

use std::sync::Arc;

use kampa_protocol::batch::{Marker, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::{AppendError, Appended};

use super::{Acks, CommitPoint, Partition};
use crate::PartitionError;

/// The moment from which a producer's transaction must not have ended, for a batch of it to be appended.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    /// Whose it is.
    pub producer: ProducerId,
    /// The producer's epoch.
    pub epoch: i16,
    /// If the transaction has no record here yet, a coordinator must confirm it first, in this epoch or a later one.
    /// An earlier one has been replaced, and may not know that its successor has ended the transaction.
    pub needs_coordinator: Option<i32>,
    leader_epoch: LeaderEpoch,
    issued_at: Offset,
}

/// A coordinator's word that a transaction is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    /// Whose transaction it is.
    pub producer: ProducerId,
    /// The producer's epoch from the marker on.
    pub epoch: i16,
    /// What to write.
    pub marker: Marker,
    /// Whether `epoch` is above the transaction's own, as it is from version 2 of the protocol on.
    pub bumps_epoch: bool,
}

impl Partition {
    /// A permit for the transactional batches of a producer in `epoch`.
    pub fn permit(&self, producer: ProducerId, epoch: i16) -> Result<Permit, PartitionError> {
        let bounds = self.bounds(None)?;
        let latest = self.log.producer(producer).map(|known| known.latest);
        let is_open = latest.is_some_and(|latest| latest.epoch == epoch && latest.transaction_start.is_some());
        let needs_coordinator = (!is_open).then(|| latest.map_or(-1, |latest| latest.coordinator_epoch));
        let permit = Permit { producer, epoch, needs_coordinator, leader_epoch: bounds.epoch, issued_at: bounds.end };
        self.check_permit(permit).map(|()| permit)
    }

    /// Checks that nothing has ended a permit's transaction or its epoch.
    pub fn check_permit(&self, Permit { producer, epoch, issued_at, .. }: Permit) -> Result<(), PartitionError> {
        match self.log.producer(producer) {
            Some(known) if epoch < known.latest.epoch => {
                Err(AppendError::InvalidProducerEpoch { producer, found: epoch, current: known.latest.epoch }.into())
            }
            Some(known) if known.last_marker >= Some(issued_at) => Err(PartitionError::TransactionOver),
            _ => Ok(()),
        }
    }

    /// Appends a validated batch of a transaction, unless that has ended since `permit` was issued.
    ///
    /// A producer that `bumps_epoch` with every transaction starts each at sequence 0, even where it is unknown.
    pub fn append_transactional(
        self: &Arc<Self>,
        acks: Acks,
        batch: RecordBatch,
        permit: Permit,
        bumps_epoch: bool,
        now: Timestamp,
    ) -> Result<(Appended, CommitPoint), PartitionError> {
        let (found, producer) = (batch.header.base_sequence, permit.producer);
        self.append_if(acks, batch, now, |leader_epoch| {
            if leader_epoch != permit.leader_epoch {
                Err(PartitionError::NotLeader)
            } else if bumps_epoch && found != 0 && self.log.producer(producer).is_none() {
                Err(AppendError::OutOfOrderSequence { producer, found, expected: 0 }.into())
            } else {
                self.check_permit(permit)
            }
        })
    }

    /// Appends the marker that ends a transaction here.
    pub fn append_marker(self: &Arc<Self>, ending: Ending, now: Timestamp) -> Result<CommitPoint, PartitionError> {
        let Ending { producer, epoch, marker, bumps_epoch } = ending;
        let check = |_| match self.log.producer(producer) {
            // A late copy of the last marker, which would end the producer's next transaction (KIP-1228).
            Some(known) if bumps_epoch && known.latest.epoch == epoch && known.latest.transaction_start.is_some() => {
                Err(AppendError::InvalidProducerEpoch { producer, found: epoch, current: epoch }.into())
            }
            _ => Ok(()),
        };
        self.append_if(Acks::All, marker.to_batch(producer, epoch, now), now, check).map(|(_, point)| point)
    }
}
