//! Rebuilds a shard from its partition.

use kampa_protocol::batch::{BatchError, Scratch, batches};
use kampa_protocol::{DecodeError, Offset};
use kampa_storage::{Fetch, Log, ReadError};

use super::Shard;

const READ_BYTES: usize = 1 << 20;

/// Why a shard cannot be rebuilt. Going on without it would rewind consumers, and tear transactions.
#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("the batch at offset {0} or soon after it is damaged ({1}); restore the partition from a backup")]
    Batch(Offset, BatchError),
    #[error("the record at offset {0} cannot be read ({1}); run the release that wrote it, or a newer one")]
    Record(Offset, DecodeError),
}

/// Replays every record below `end`. Blocks.
pub(super) fn replay(shard: &mut impl Shard, log: &Log, end: Offset) -> Result<(), LoadError> {
    let (mut from, mut bytes, mut scratch) = (log.offsets().start, Vec::new(), Scratch::new());
    while from < end {
        bytes.clear();
        let fetched =
            log.read_to_vec(Fetch { from, below: end, max_bytes: READ_BYTES, at_least_one: true }, &mut bytes)?;
        let damaged = |error| LoadError::Batch(from, error);
        for batch in batches(&bytes) {
            let batch = batch.map_err(damaged)?;
            batch.verify_checksum().map_err(damaged)?;
            let producer = batch.header.producer().filter(|_| batch.header.is_transactional());
            if batch.header.is_control() {
                if let Some((producer, marker)) = producer.zip(batch.marker()) {
                    shard.replay_marker(producer, marker.outcome);
                }
                continue;
            }
            for record in batch.records(&mut scratch).map_err(damaged)? {
                let record = record.map_err(damaged)?;
                let replayed = shard.replay_record(producer, record.key.unwrap_or_default(), record.value);
                replayed.map_err(|error| LoadError::Record(record.offset, error))?;
            }
        }
        from = fetched.next.max(from + 1);
    }
    Ok(())
}
