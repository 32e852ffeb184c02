//! Building and reading batches in every codec, with the `kafka-protocol` crate as a second opinion.

use std::io::Write;

use bytes::{Bytes, BytesMut};
use kafka_protocol::records::{RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions};
use kampa_protocol::batch::{
    Batch, BatchBuilder, BatchError, BatchHeader, Compression, DecompressError, Header, RecordBatch, Scratch,
    TimestampType, batches,
};
use kampa_protocol::{Offset, ProducerId, Timestamp};
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

type Plain = (i64, i64, Option<Vec<u8>>, Option<Vec<u8>>, Vec<(Vec<u8>, Option<Vec<u8>>)>);

/// Records with every kind of null and empty field, and timestamps that go backwards.
fn records(count: i64) -> Vec<Plain> {
    let field =
        |choice: i64, text: String| [Some(text.into_bytes()), None, Some(Vec::new())][choice as usize % 3].clone();
    let record = |n: i64| {
        let headers = (0..n % 3).map(|index| (format!("h{index}").into_bytes(), field(n + index, "v".into())));
        let value = field(n / 3, format!("value {n} ").repeat(n as usize % 90));
        (n, 1_000_000 - n, field(n, format!("key {n}")), value, headers.collect())
    };
    (0..count).map(record).collect()
}

fn build(codec: Compression, records: &[Plain]) -> RecordBatch {
    let mut builder = BatchBuilder::new().compression(codec).producer(ProducerId(5), 1, 10);
    for (_, timestamp, key, value, headers) in records {
        let headers: Vec<_> = headers.iter().map(|(key, value)| Header { key, value: value.as_deref() }).collect();
        builder.push(Timestamp(*timestamp), key.as_deref(), value.as_deref(), &headers);
    }
    builder.finish()
}

fn read(batch: Batch<'_>, scratch: &mut Scratch) -> Result<Vec<Plain>, BatchError> {
    let owned = |field: Option<&[u8]>| field.map(<[u8]>::to_vec);
    let records = batch.records(scratch)?.map(|record| {
        let record = record?;
        let headers = record.headers.map(|header| header.map(|header| (header.key.to_vec(), owned(header.value))));
        let headers = headers.collect::<Result<_, _>>()?;
        Ok((record.offset.0, record.timestamp.0, owned(record.key), owned(record.value), headers))
    });
    records.collect()
}

#[test]
fn every_codec_agrees_with_the_peer_in_both_directions() {
    let mut scratch = Scratch::new();
    for (codec, count) in Compression::ALL.into_iter().flat_map(|codec| [(codec, 1), (codec, 1500)]) {
        let expected = records(count);
        let ours = build(codec, &expected);
        assert_eq!(RecordBatch::parse(ours.to_bytes()).as_ref(), Ok(&ours));
        assert_eq!(read(ours.as_batch(), &mut scratch).unwrap(), expected, "{codec}");

        let set = RecordBatchDecoder::decode(&mut ours.to_bytes()).unwrap();
        let mut theirs = BytesMut::new();
        let options = RecordEncodeOptions { version: 2, compression: set.compression };
        RecordBatchEncoder::encode(&mut theirs, &set.records, &options).unwrap();
        let theirs = Batch::parse(&theirs).unwrap();
        assert_eq!(theirs.verify_checksum(), Ok(()));
        assert_eq!((theirs.header.compression(), theirs.header.last_sequence()), (codec, 9 + count as i32));
        assert_eq!(read(theirs, &mut scratch).unwrap(), expected, "{codec}");
    }
}

#[test]
fn each_framing_that_clients_use_is_read() {
    let expected = records(1500);
    let plain = build(Compression::None, &expected);
    let lz4 = |info: FrameInfo| {
        let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
        encoder.write_all(&plain.body).unwrap();
        encoder.finish().unwrap()
    };
    let gzip = |part: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |part: &[u8]| zstd::stream::encode_all(part, 1).unwrap();
    let (front, back) = plain.body.split_at(1000);
    let checked = FrameInfo::new().block_checksums(true).content_checksum(true);
    let cases = [
        ("bare snappy", Compression::Snappy, snap::raw::Encoder::new().compress_vec(&plain.body).unwrap(), true),
        ("two gzip members", Compression::Gzip, [gzip(front), gzip(back)].concat(), true),
        ("two zstd frames of unstated size", Compression::Zstd, [zstd(front), zstd(back)].concat(), true),
        ("lz4 with every option", Compression::Lz4, lz4(checked.content_size(Some(plain.body.len() as u64))), true),
        ("lz4 in large blocks", Compression::Lz4, lz4(FrameInfo::new().block_size(BlockSize::Max4MB)), true),
        ("linked lz4, as in Kafka", Compression::Lz4, lz4(FrameInfo::new().block_mode(BlockMode::Linked)), false),
    ];
    for (case, codec, body, readable) in cases {
        let header = BatchHeader { attributes: plain.header.attributes.with_compression(codec), ..plain.header };
        let found = read(Batch { header, body: &body }, &mut Scratch::new());
        assert_eq!(found.ok().as_ref(), readable.then_some(&expected), "{case}");
    }
}

#[test]
fn decompression_stops_at_the_limit_exactly() {
    let records = records(1500);
    let len = build(Compression::None, &records).body.len();
    for codec in &Compression::ALL[1..] {
        let batch = build(*codec, &records);
        assert!(read(batch.as_batch(), &mut Scratch::with_limit(len)).is_ok(), "{codec}");
        let refusal = DecompressError::TooLarge { limit: len - 1 };
        assert_eq!(read(batch.as_batch(), &mut Scratch::with_limit(len - 1)), Err(refusal.into()), "{codec}");
    }
}

#[test]
fn damage_is_noticed_and_leaves_the_scratch_usable() {
    let mut scratch = Scratch::with_limit(1 << 20);
    let expected = records(12);
    for codec in Compression::ALL {
        let good = build(codec, &expected);
        for len in 0..good.body.len() {
            assert!(read(Batch { body: &good.body[..len], ..good.as_batch() }, &mut scratch).is_err(), "{codec} {len}");
        }
        for (at, flip) in (0..good.header.size()).flat_map(|at| [(at, 0x01), (at, 0x80), (at, 0xff)]) {
            let mut bytes = good.to_bytes().to_vec();
            bytes[at] ^= flip;
            let Ok(batch) = Batch::parse(&bytes) else { continue };
            let unprotected = matches!(at, 0..8 | 12..16);
            assert_eq!(batch.verify_checksum().is_ok(), unprotected, "{codec}, byte {at}");
            if let Ok(found) = read(batch, &mut scratch) {
                assert_eq!(found.len() as i32, batch.header.record_count, "{codec}, byte {at}");
            }
        }
        assert_eq!(read(good.as_batch(), &mut scratch).unwrap(), expected);
    }
}

#[test]
fn stamping_a_header_moves_the_records_with_it() {
    let mut batch = build(Compression::None, &records(2));
    (batch.header.base_offset, batch.header.leader_epoch) = (Offset(40), 3);
    assert_eq!(batch.as_batch().verify_checksum(), Ok(()));
    assert_eq!((batch.header.last_offset(), batch.header.next_offset()), (Offset(41), Offset(42)));

    batch.header.attributes = batch.header.attributes.with_timestamp_type(TimestampType::LogAppendTime);
    batch.header.max_timestamp = Timestamp(7);
    let found = read(batch.as_batch(), &mut Scratch::new()).unwrap();
    assert_eq!(found.iter().map(|record| (record.0, record.1)).collect::<Vec<_>>(), [(40, 7), (41, 7)]);
}

#[test]
fn sequences_wrap_to_zero() {
    let header = build(Compression::None, &records(3)).header;
    for (base_sequence, last) in [(-1, -1), (0, 2), (i32::MAX - 2, i32::MAX), (i32::MAX - 1, 0), (i32::MAX, 1)] {
        assert_eq!(BatchHeader { base_sequence, ..header }.last_sequence(), last);
    }
}

#[test]
fn iteration_ends_quietly_at_a_partial_batch_and_loudly_at_a_bad_one() {
    let one: Bytes = build(Compression::None, &records(3)).to_bytes();
    for tail in 0..one.len() {
        let bytes = [&one, &one, &one[..tail]].concat();
        let mut iterator = batches(&bytes);
        assert_eq!(iterator.by_ref().map(|batch| batch.is_ok()).collect::<Vec<_>>(), [true, true]);
        assert_eq!(iterator.remainder().len(), tail);
    }
    let zero_filled = [&one[..], &[0; 100]].concat();
    let errors: Vec<_> = batches(&zero_filled).map(Result::err).collect();
    assert_eq!(errors, [None, Some(BatchError::UnsupportedMagic { magic: 0 })]);
}

#[test]
fn a_batch_is_finished_in_one_piece() {
    for codec in Compression::ALL {
        let mut builder = BatchBuilder::new().compression(codec);
        builder.push(Timestamp(1), Some(b"door"), Some(b"open"), &[]);
        assert_eq!(builder.clone().finish_to_bytes(), builder.finish().to_bytes(), "{codec}");
    }
}

#[test]
fn extreme_arguments_build_what_can_be_read_and_extreme_headers_do_no_harm() {
    let mut scratch = Scratch::with_limit(usize::MAX);
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (codec, count) = (Compression::ALL[rng.usize(..5)], rng.usize(..4));
        let mut long = || [i64::MIN, i32::MIN.into(), -1, 0, 1, i32::MAX.into(), i64::MAX][rng.usize(..7)];
        let mut builder = BatchBuilder::new().compression(codec).compression_level(long() as i32);
        builder = builder.capacity(long() as usize).producer(ProducerId(long()), long() as i16, long() as i32);
        let timestamps: Vec<_> = (0..count).map(|_| long()).collect();
        timestamps.iter().for_each(|&timestamp| builder.push(Timestamp(timestamp), None, None, &[]));
        let mut batch = builder.finish();
        let found = read(batch.as_batch(), &mut scratch).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(found.iter().map(|record| record.1).collect::<Vec<_>>(), timestamps, "seed {seed}");

        let header = &mut batch.header;
        (header.base_offset, header.base_timestamp) = (Offset(long()), Timestamp(long()));
        (header.length, header.last_offset_delta, header.record_count) = (long() as i32, long() as i32, long() as i32);
        assert!(header.size() >= BatchHeader::LEN && header.next_offset() >= header.last_offset(), "seed {seed}");
        assert!(header.last_sequence() >= -1, "seed {seed}");
        let true_count = header.record_count == count as i32;
        assert_eq!(read(batch.as_batch(), &mut scratch).is_ok(), true_count, "seed {seed}");
        assert!(batches(&batch.to_bytes()).count() <= 1, "seed {seed}");
    }
}
