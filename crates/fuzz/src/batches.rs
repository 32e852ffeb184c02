//! A producer's batch, in each codec. One that passes validation has the same records afterwards, and a log keeps it.
//!
//! An input is a byte of flags, the topic's codec, and a batch whose length and checksum are then made right.

use bytes::Buf;
use kampa_protocol::batch::{
    BatchBuilder, BatchHeader, Compression, Header, RecordBatch, Rules, Scratch, TimestampType, validate,
};
use kampa_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};
use kampa_storage::{LogConfig, SimDisk};

use crate::Verdict;
use crate::directory::{self, NOW};

/// The body is compressed here, so that the fuzzer works on the records rather than on the codec's bytes.
const PLAIN_BODY: u8 = 1;
const COMPACTED: u8 = 2;
const LOG_APPEND_TIME: u8 = 4;
const STORED: u8 = 8;

const DECOMPRESSED_MAX: usize = 64 << 10;

pub(crate) fn run(mut input: &[u8]) -> Verdict {
    let (flags, topic_codec) = (input.try_get_u8()?, input.try_get_u8()?);
    let mut scratch = Scratch::with_limit(DECOMPRESSED_MAX);
    let (mut header, mut body) = (BatchHeader::parse(input)?, Vec::new());
    let codec = if flags & PLAIN_BODY == 0 { Compression::None } else { header.compression() };
    scratch.compress(codec, &input[BatchHeader::LEN..], &mut body);
    header.seal(&body);
    let sent = RecordBatch { header, body: body.into() };

    let rules = Rules {
        compacted: flags & COMPACTED != 0,
        timestamp_type: match flags & LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        },
        compression: Compression::ALL.get(usize::from(topic_codec)).copied(),
        ..Rules::new(NOW)
    };
    let valid = validate(sent.to_bytes(), &rules, &mut scratch)?;
    check(&sent, &valid, &rules);
    if flags & STORED == 0 { Ok(()) } else { store(valid) }
}

fn check(sent: &RecordBatch, valid: &RecordBatch, rules: &Rules) {
    assert_eq!(RecordBatch::parse(valid.to_bytes()).as_ref(), Ok(valid));
    valid.as_batch().verify_checksum().unwrap();
    assert_eq!(valid.header.compression(), rules.compression.unwrap_or(sent.header.compression()));

    let (mut one, mut other) = (Scratch::new(), Scratch::new());
    let before = Vec::from_iter(sent.as_batch().records(&mut one).unwrap().map(Result::unwrap));
    let after = Vec::from_iter(valid.as_batch().records(&mut other).unwrap().map(Result::unwrap));
    assert_eq!((after.len(), valid.header.next_offset()), (before.len(), Offset(before.len() as i64)));
    for ((before, after), offset) in before.into_iter().zip(after).zip(0..) {
        assert_eq!((after.offset, after.key, after.value), (Offset(offset), before.key, before.value));
        let is_kept = rules.timestamp_type == TimestampType::CreateTime;
        assert_eq!(after.timestamp, if is_kept { before.timestamp } else { NOW });
        assert!(after.timestamp <= valid.header.max_timestamp && (after.key.is_some() || !rules.compacted));
        assert!(after.headers.map(Result::unwrap).eq(before.headers.map(Result::unwrap)));
    }
}

fn store(batch: RecordBatch) -> Verdict {
    let disk = SimDisk::new(0);
    let dir = directory::open(&disk).unwrap();
    let log = directory::create(&dir, 0, LogConfig::default());
    let appended = log.append(batch.clone(), LeaderEpoch(0), NOW)?;
    dir.commit(NOW).unwrap();

    let recovered = directory::open(&disk.reboot()).unwrap().log(log.id()).unwrap();
    let stamped = RecordBatch { header: BatchHeader { leader_epoch: 0, ..batch.header }, ..batch };
    assert_eq!(directory::read_all(&recovered).unwrap(), [stamped]);
    assert_eq!(recovered.offsets().end, appended.end);
    Ok(())
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let batch = |codec| {
        let mut batch = BatchBuilder::new().compression(codec).producer(ProducerId(7), 1, 0);
        batch.push(NOW, Some(b"door"), Some(&[b'x'; 70]), &[Header { key: b"trace", value: Some(b"1") }]);
        batch.push(Timestamp(NOW.0 - 1), Some(b""), None, &[]);
        batch.finish()
    };
    let mut seeds = Vec::new();
    for (codec, other) in Compression::ALL.into_iter().zip(1..) {
        let plain = RecordBatch { body: batch(Compression::None).body, ..batch(codec) };
        seeds.push([&[0, u8::MAX], &batch(codec).to_bytes()[..]].concat());
        seeds.push([&[PLAIN_BODY | COMPACTED, other], &plain.to_bytes()[..]].concat());
    }
    seeds.push([&[STORED | LOG_APPEND_TIME, 0], &batch(Compression::None).to_bytes()[..]].concat());
    seeds
}
