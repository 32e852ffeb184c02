//! A leader's part in transactions, which is to let no record in that no marker will follow (KIP-890).
//!
//! A transaction's first batch is appended only once its coordinator has confirmed that it knows of this partition.
//! The transaction may end while that answer travels, so the append needs a [`Permit`] from before the question, and
//! any marker of the producer's since then voids it.

use std::sync::Arc;

use kampa_protocol::batch::{BatchHeader, Marker, RecordBatch};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::{AppendError, Appended};

use super::{Acks, CommitPoint, Partition};
use crate::PartitionError;

/// The moment from which a producer's transaction must not have ended, for a batch of it to be appended.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    producer: ProducerId,
    leader_epoch: LeaderEpoch,
    issued_at: Offset,
    /// The transaction has no record here yet, so its coordinator must confirm it before this is used.
    pub needs_confirmation: bool,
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
        if let Some(current) = latest.map(|latest| latest.epoch).filter(|&current| epoch < current) {
            return Err(AppendError::InvalidProducerEpoch { producer, found: epoch, current }.into());
        }
        let is_open = latest.is_some_and(|latest| latest.epoch == epoch && latest.transaction_start.is_some());
        Ok(Permit { producer, leader_epoch: bounds.epoch, issued_at: bounds.end, needs_confirmation: !is_open })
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
        let (BatchHeader { producer_epoch, base_sequence: found, .. }, producer) = (batch.header, permit.producer);
        self.append_if(acks, batch, now, |leader_epoch| match self.log.producer(producer) {
            _ if leader_epoch != permit.leader_epoch => Err(PartitionError::NotLeader),
            None if bumps_epoch && found != 0 => {
                Err(AppendError::OutOfOrderSequence { producer, found, expected: 0 }.into())
            }
            // The log has a more telling error for an epoch that is over.
            Some(known) if known.last_marker >= Some(permit.issued_at) && known.latest.epoch <= producer_epoch => {
                Err(PartitionError::TransactionOver)
            }
            _ => Ok(()),
        })
    }

    /// Appends the marker that ends a transaction here.
    pub fn append_marker(
        self: &Arc<Self>,
        ending: Ending,
        now: Timestamp,
    ) -> Result<(Appended, CommitPoint), PartitionError> {
        let Ending { producer, epoch, marker, bumps_epoch } = ending;
        self.append_if(Acks::All, marker.to_batch(producer, epoch, now), now, |_| match self.log.producer(producer) {
            // A late copy of the last marker, which would end the producer's next transaction (KIP-1228).
            Some(known) if bumps_epoch && known.latest.epoch == epoch && known.latest.transaction_start.is_some() => {
                Err(AppendError::InvalidProducerEpoch { producer, found: epoch, current: epoch }.into())
            }
            _ => Ok(()),
        })
    }
}
