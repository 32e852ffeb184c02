//! A segment's batches and records.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use kampa_protocol::batch::{Batch, BatchError, BatchHeader, Marker, Outcome, Record, Scratch};

use super::{Dump, DumpLog, base_offset, optional};
use crate::records::group_records::GroupRecord;
use crate::records::transaction_records;
use crate::{Error, Result};

/// Reads a segment's batches in turn, up to the first that is cut short or makes no sense.
pub(super) struct Segment {
    file: BufReader<File>,
    len: u64,
    /// The end of the last batch that was read.
    position: u64,
    bytes: Vec<u8>,
    fault: Option<BatchError>,
}

impl Segment {
    pub(super) fn open(path: &Path, len_max: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        let len = file.metadata()?.len().min(len_max);
        Ok(Self { file: BufReader::with_capacity(1 << 16, file), len, position: 0, bytes: Vec::new(), fault: None })
    }

    /// The next batch and its position. It must not be called again after `None`.
    pub(super) fn next(&mut self) -> io::Result<Option<(u64, Batch<'_>)>> {
        let (position, left) = (self.position, self.len - self.position);
        self.bytes.resize(BatchHeader::LEN.min(left as usize), 0);
        self.file.read_exact(&mut self.bytes)?;
        match BatchHeader::parse(&self.bytes) {
            Ok(header) if header.size() as u64 <= left => {
                self.bytes.resize(header.size() - BatchHeader::LEN, 0);
                self.file.read_exact(&mut self.bytes)?;
                self.position += header.size() as u64;
                return Ok(Some((position, Batch { header, body: &self.bytes })));
            }
            Ok(_) | Err(BatchError::Truncated { .. }) => {}
            Err(fault) => self.fault = Some(fault),
        }
        Ok(None)
    }
}

pub(super) fn dump(options: &DumpLog, path: &Path, dump: &mut Dump) -> Result {
    dump.line(format_args!("Log starting offset: {}", base_offset(path)?))?;
    let mut segment = Segment::open(path, options.max_bytes.unwrap_or(u64::MAX))?;
    let (mut scratch, mut line) = (Scratch::new(), Vec::new());
    while let Some((position, batch)) = segment.next()? {
        dump.line(describe(&batch, position))?;
        if options.deep_iteration || options.shows_data() {
            let mut show_records = || {
                for record in batch.records(&mut scratch)? {
                    line.clear();
                    describe_record(options, &batch.header, &record?, &mut line)?;
                    dump.out.write_all(&line).map_err(Error::output)?;
                }
                Ok(())
            };
            // The batches after a damaged one are what a person who runs this tool most wants to see.
            match show_records() {
                Err(Error::Failed(cause)) => {
                    dump.faults.push(format!("{}, position {position}: {cause}", path.display()))
                }
                outcome => outcome?,
            }
        }
    }
    let (position, trailing) = (segment.position, segment.len - segment.position);
    if trailing > 0 && options.max_bytes.is_none() {
        dump.line(format_args!(
            "Found {trailing} invalid bytes at the end of {}",
            path.file_name().unwrap_or_default().display()
        ))?;
    }
    dump.faults.extend(segment.fault.map(|fault| format!("{}, position {position}: {fault}", path.display())));
    Ok(())
}

fn describe(batch: &Batch<'_>, position: u64) -> String {
    let header = &batch.header;
    let BatchHeader {
        base_offset, record_count, base_sequence, producer_id, producer_epoch, leader_epoch, crc, ..
    } = header;
    format!(
        "baseOffset: {base_offset} lastOffset: {} count: {record_count} baseSequence: {base_sequence} lastSequence: {} \
         producerId: {producer_id} producerEpoch: {producer_epoch} partitionLeaderEpoch: {leader_epoch} \
         isTransactional: {} isControl: {} deleteHorizonMs: {} position: {position} {:?}: {} size: {} magic: 2 \
         compresscodec: {} crc: {crc} isvalid: {}",
        header.last_offset(),
        header.last_sequence(),
        header.is_transactional(),
        header.is_control(),
        optional(if header.attributes.has_delete_horizon() { header.base_timestamp.0 } else { -1 }),
        header.timestamp_type(),
        header.max_timestamp,
        header.size(),
        header.compression(),
        batch.verify_checksum().is_ok(),
    )
}

fn describe_record(options: &DumpLog, batch: &BatchHeader, record: &Record<'_>, line: &mut Vec<u8>) -> Result {
    let shows_data = options.shows_data() && !batch.is_control();
    if options.skip_record_metadata && !shows_data {
        return Ok(());
    }
    line.push(b'|');
    if !options.skip_record_metadata {
        let [key_size, value_size] =
            [record.key, record.value].map(|field| field.map_or(-1, |bytes| bytes.len() as i64));
        let sequence =
            BatchHeader { last_offset_delta: (record.offset - batch.base_offset) as i32, ..*batch }.last_sequence();
        let names: Vec<_> =
            record.headers.clone().flatten().map(|header| String::from_utf8_lossy(header.key)).collect();
        write!(line, " offset: {} {:?}: {}", record.offset, batch.timestamp_type(), record.timestamp)?;
        write!(
            line,
            " keySize: {key_size} valueSize: {value_size} sequence: {sequence} headerKeys: [{}]",
            names.join(",")
        )?;
    }
    if batch.is_control() {
        match Marker::parse(record) {
            Some(Marker { outcome, coordinator_epoch }) => {
                let outcome = if outcome == Outcome::Commit { "COMMIT" } else { "ABORT" };
                write!(line, " endTxnMarker: {outcome} coordinatorEpoch: {coordinator_epoch}")?;
            }
            None => write!(line, " controlType: UNKNOWN")?,
        }
    } else if options.offsets_decoder || options.transaction_log_decoder {
        let decoded = if options.offsets_decoder {
            GroupRecord::read(record).map(|found| Some(found?.fields(true)))
        } else {
            transaction_records::read(record)
        };
        match decoded.map_err(Error::Failed)? {
            Some(found) => write!(line, " {}", found.dumped())?,
            None => write!(line, " key: Unknown record type")?,
        }
    } else if shows_data {
        for (label, field) in [(" key: ", record.key), (" payload: ", record.value)] {
            line.extend(field.iter().flat_map(|field| label.as_bytes().iter().chain(*field)));
        }
    }
    line.push(b'\n');
    Ok(())
}
