//! What a leader does to a producer's batch before appending it.
//!
//! The checks run in Kafka's order, so that a batch with two faults gets the same error from both. A good batch is
//! read twice, for its checksum and for its records, and unless it must be rewritten it is never copied.

mod error;
mod rules;

use bytes::Bytes;
pub use error::{RecordError, RecordFault, ValidationError};
pub use rules::Rules;

use super::record::record_lens;
use super::{
    Batch, BatchBuilder, BatchError, BatchHeader, Compression, Record, RecordBatch, RecordIter, Scratch, TimestampType,
};
use crate::{Offset, Timestamp};

/// The timestamp of a record that has none.
const NO_TIMESTAMP: Timestamp = Timestamp(-1);
/// A compressed batch can hold millions of bad records, and the response should not list them all.
const RECORD_ERRORS_MAX: usize = 1000;

/// Checks the `records` that a Produce request carries for one partition, and returns the batch to append.
///
/// That batch has the topic's codec and timestamp type, a true `max_timestamp`, consecutive offset deltas and a good
/// checksum. Its base offset and leader epoch are the log's to stamp, and its sequence numbers the log's to check.
pub fn validate(records: Bytes, rules: &Rules, scratch: &mut Scratch) -> Result<RecordBatch, ValidationError> {
    let batch = sole_batch(records, rules)?;
    check_header(batch.as_batch(), rules)?;
    let outcome = check_and_conform(batch, rules, scratch);
    scratch.trim();
    outcome
}

fn sole_batch(records: Bytes, rules: &Rules) -> Result<RecordBatch, ValidationError> {
    let header = Batch::parse(&records)?.header;
    if header.compression() == Compression::Zstd && !rules.zstd_allowed {
        return Err(ValidationError::ZstdNotAllowed);
    }
    // Like Kafka, drop a partial batch at the end without complaint.
    if !matches!(Batch::parse(&records[header.size()..]), Err(BatchError::Truncated { .. })) {
        return Err(ValidationError::SeveralBatches);
    }
    Ok(RecordBatch::with_header(header, records))
}

fn check_header(batch: Batch<'_>, rules: &Rules) -> Result<(), ValidationError> {
    let header = &batch.header;
    if header.base_offset != Offset(0) {
        return Err(ValidationError::BaseOffsetNotZero(header.base_offset));
    }
    check_size(batch.body, rules)?;
    batch.verify_checksum()?;
    let &BatchHeader { record_count, last_offset_delta, .. } = header;
    if record_count < 1 || last_offset_delta != record_count - 1 {
        return Err(ValidationError::BadOffsetRange { record_count, last_offset_delta });
    }
    if header.is_control() {
        return Err(ValidationError::ControlBatch);
    }
    match header.producer() {
        Some(producer) if header.base_sequence < 0 => Err(ValidationError::MissingSequence(producer)),
        _ => Ok(()),
    }
}

fn check_size(body: &[u8], rules: &Rules) -> Result<(), ValidationError> {
    let (size, limit) = (BatchHeader::LEN + body.len(), rules.max_message_bytes);
    if size > limit { Err(ValidationError::TooLarge { size, limit }) } else { Ok(()) }
}

/// Checks the records, and makes the batch what the topic stores.
fn check_and_conform(batch: RecordBatch, rules: &Rules, scratch: &mut Scratch) -> Result<RecordBatch, ValidationError> {
    let RecordBatch { header: received, mut body } = batch;
    let Scratch { decompressor, compressor } = scratch;
    let records = decompressor.decompress(received.compression(), &body).map_err(BatchError::from)?;
    if received.compression() != Compression::None {
        check_record_sizes(records, rules.max_decompressed_message_bytes)?;
    }
    let Survey { max_timestamp, offsets_consecutive } = check_records(&received, records, rules)?;

    let codec = rules.compression.map_or(received.compression(), Compression::or_none);
    let mut header = BatchHeader {
        attributes: received.attributes.with_compression(codec).with_timestamp_type(rules.timestamp_type),
        // Never the producer's own figure: Sarama leaves it unset, and retention and lookups by time depend on it.
        max_timestamp: match rules.timestamp_type {
            TimestampType::CreateTime => max_timestamp,
            TimestampType::LogAppendTime => rules.now,
        },
        ..received
    };

    let rewrite = !offsets_consecutive || codec != received.compression();
    if rewrite {
        let renumbered = (!offsets_consecutive).then(|| renumber(&received, records)).transpose()?;
        if let Some(renumbered) = &renumbered {
            header.base_timestamp = renumbered.header.base_timestamp;
        }
        let records = renumbered.as_ref().map_or(records, |renumbered| &renumbered.body);
        let mut rewritten = Vec::new();
        compressor.compress(codec, rules.compression_level, records, &mut rewritten);
        body = rewritten.into();
        check_size(&body, rules)?;
    }
    if rewrite || header != received {
        header.seal(&body);
    }
    Ok(RecordBatch { header, body })
}

fn check_record_sizes(records: &[u8], limit: usize) -> Result<(), ValidationError> {
    // Nearly always all the records together are within the limit, and this pass is not needed.
    if records.len() > limit
        && let Some(size) = record_lens(records).find(|&size| size > limit)
    {
        return Err(ValidationError::RecordTooLarge { size, limit });
    }
    Ok(())
}

/// What a pass over good records has learnt.
struct Survey {
    max_timestamp: Timestamp,
    offsets_consecutive: bool,
}

fn check_records(header: &BatchHeader, records: &[u8], rules: &Rules) -> Result<Survey, ValidationError> {
    let (earliest, latest) = rules.allowed_timestamps().into_inner();
    let claims_log_append_time = header.timestamp_type() == TimestampType::LogAppendTime;
    let mut survey = Survey { max_timestamp: NO_TIMESTAMP, offsets_consecutive: true };
    let mut errors = Vec::new();

    for (record, batch_index) in RecordIter::new(header, records).zip(0..) {
        let Record { offset, timestamp, key, mut headers, .. } = record?;
        // Consumers parse the headers, and one that cannot would be stuck at this record for good.
        if headers.any(|header| header.is_err()) {
            return Err(BatchError::MalformedRecord { index: batch_index }.into());
        }
        survey.max_timestamp = survey.max_timestamp.max(timestamp);
        survey.offsets_consecutive &= offset == Offset(batch_index.into());

        let fault = if rules.compacted && key.is_none() {
            RecordFault::MissingKey
        } else if (timestamp < earliest || timestamp > latest) && timestamp != NO_TIMESTAMP {
            RecordFault::TimestampOutOfRange { timestamp, earliest, latest }
        } else if claims_log_append_time {
            RecordFault::ClaimsLogAppendTime
        } else {
            continue;
        };
        errors.push(RecordError { batch_index, fault });
        if errors.len() == RECORD_ERRORS_MAX {
            break;
        }
    }
    if errors.is_empty() { Ok(survey) } else { Err(ValidationError::InvalidRecords(errors)) }
}

/// The same records, uncompressed, with offset deltas that count from 0.
///
/// Kafka repairs the deltas of a compressed batch instead of refusing it. Those of an uncompressed batch it stores as
/// they are, which shows consumers wrong offsets, so here both are repaired.
#[cold]
fn renumber(header: &BatchHeader, records: &[u8]) -> Result<RecordBatch, BatchError> {
    let mut builder = BatchBuilder::new();
    for record in RecordIter::new(header, records) {
        let record = record?;
        builder.push_with(record.timestamp, record.key, record.value, record.headers.flatten());
    }
    Ok(builder.finish())
}
