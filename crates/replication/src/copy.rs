//! Copy, a request of Kampa's own: a replica asks any other for a good copy of some batches.
//!
//! Roles do not matter. Two logs that share a leader epoch are the same as far as both have it, and that much is served.

use std::ops::Range;
use std::time::Duration;

use kampa_client::{Address, Connection};
use kampa_host::Host;
use kampa_protocol::batch::{Batch, BatchHeader, batches};
use kampa_protocol::{ApiKey, ErrorCode, LeaderEpoch, Offset, PartitionId, Request, Uuid, messages};
use kampa_storage::{AbortedTransaction, Fetch, Log, ReadError};

use crate::{Partition, PartitionError};

/// As much as a follower fetches, so that what it has refused is all verified.
const BYTES_MAX: usize = 4 << 20;

/// The other replica may have to read a whole segment to find the end of its own damage.
const TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

impl Request for CopyRequest {
    const KEY: ApiKey = ApiKey(1004);
    type Response = CopyResponse;
}

messages! {
    /// Offsets that lie in one leader epoch of the sender's log.
    pub struct CopyRequest(versions 0..=0, flexible 0..) {
        topic_id: Uuid,
        index: i32,
        from: Offset,
        below: Offset,
        /// -1 if the sender does not know it.
        leader_epoch: i32,
        high_watermark: Offset,
    }

    /// An account of the offsets from the first that was asked for to `next`.
    pub struct CopyResponse(versions 0..=0, flexible 0..) {
        /// `CORRUPT_MESSAGE` if this replica has no good copy of them. Any other error may pass.
        error_code: ErrorCode,
        next: Offset,
        /// Whole batches, just verified. Offsets that they skip have been compacted away.
        records: bytes::Bytes,
    }
}

impl CopyRequest {
    pub(crate) fn new(partition: &Partition, offsets: Range<Offset>, epoch: Option<LeaderEpoch>) -> Self {
        let PartitionId { topic: topic_id, index } = partition.log().id();
        let (leader_epoch, high_watermark) = (LeaderEpoch::to_wire(epoch), partition.high_watermark());
        Self {
            topic_id,
            index,
            from: offsets.start,
            below: offsets.end,
            leader_epoch,
            high_watermark,
            ..Self::default()
        }
    }

    /// Sends it over `connection`, which is opened if need be, and closed if there is no answer.
    pub(crate) async fn send(
        &self,
        host: &dyn Host,
        address: &Address,
        connection: &mut Option<Connection>,
    ) -> Option<CopyResponse> {
        let mut open = match connection.take() {
            Some(open) => open,
            None => host.timeout_at(host.now() + CONNECT_TIMEOUT, Connection::open(host, address)).await?.ok()?,
        };
        let response = host.timeout_at(host.now() + TIMEOUT, open.call(0, self)).await?.ok()?;
        *connection = Some(open);
        Some(response)
    }
}

impl Partition {
    /// Answers another replica.
    pub async fn copy(&self, host: &dyn Host, request: CopyRequest) -> Result<CopyResponse, PartitionError> {
        let (log, committed) = (self.log().clone(), self.high_watermark().min(request.high_watermark));
        let read = move || loop {
            let edition = log.edition();
            let response = read(&log, &request, committed);
            if log.edition() == edition {
                return response;
            }
        };
        Ok(host.blocking(read).await?)
    }
}

fn read(log: &Log, request: &CopyRequest, committed: Offset) -> Result<CopyResponse, ReadError> {
    let lacking = |next| Ok(CopyResponse { error_code: ErrorCode::CORRUPT_MESSAGE, next, ..Default::default() });
    let (from, epoch) = (request.from, LeaderEpoch::from_wire(request.leader_epoch));
    let shared =
        epoch.and_then(|epoch| log.end_of_epoch(epoch).filter(|ours| ours.epoch == epoch)).map(|ours| ours.end);
    // A copy of a compacted log may not know of every epoch.
    let is_compacted = log.config().compaction.is_some();
    let committed = Some(committed).filter(|_| epoch.is_none() || is_compacted);
    let below = shared.max(committed).unwrap_or_default().min(request.below).min(log.offsets().end);
    if below <= from {
        return lacking(request.below);
    }
    log.verify_again(from, BYTES_MAX)?;
    let mut records = Vec::new();
    let fetched = log.read_to_vec(Fetch { from, below, max_bytes: BYTES_MAX, at_least_one: true }, &mut records);
    let first = BatchHeader::parse(&records).ok();
    match fetched {
        // This replica's log is not the sender's after all.
        Ok(_) if first.is_some_and(|first| first.leader_epoch < request.leader_epoch) => lacking(request.below),
        // It has discarded those offsets, and more on one side or the other.
        Ok(_) if first.is_none() && !is_compacted => lacking(below),
        Ok(_) if let Some(first) = first.filter(|first| first.record_count == 0 && first.base_offset < from) => {
            lacking(first.next_offset())
        }
        Ok(fetched) => {
            let next = if records.is_empty() { below } else { fetched.next };
            let records = if is_compacted { without_aborted(&records, &log.aborted(from..next)?) } else { records };
            Ok(CopyResponse { next, records: records.into(), ..Default::default() })
        }
        Err(ReadError::Damaged(damage)) => lacking(damage.offsets.end),
        Err(ReadError::OutOfRange { start, .. }) if from < start => lacking(start),
        Err(error) => Err(error),
    }
}

/// The sender may have copied its log after compaction had taken these, and so would not know that they were aborted.
fn without_aborted(records: &[u8], aborted: &[AbortedTransaction]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(records.len());
    for Batch { header, body } in batches(records).flatten() {
        let is_in = |it: &AbortedTransaction| {
            header.producer() == Some(it.producer) && (it.first_offset..it.last_offset).contains(&header.base_offset)
        };
        if !aborted.iter().any(is_in) {
            kept.extend_from_slice(&header.to_bytes());
            kept.extend_from_slice(body);
        }
    }
    kept
}
