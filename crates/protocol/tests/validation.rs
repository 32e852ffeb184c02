//! What a leader accepts from a producer, what it changes, and how it refuses the rest.

use bytes::Bytes;
use kampa_protocol::batch::{
    BatchBuilder, BatchHeader, Compression, Header, RecordBatch, RecordError, RecordFault, Rules, Scratch,
    TimestampType, ValidationError, validate,
};
use kampa_protocol::{ErrorCode, Offset, Timestamp};

const NOW: i64 = 10_000_000;
const HOUR: i64 = 3_600_000;
const VALUE: &[u8] = &[b'v'; 40];

// Where the first record of `good()` keeps some of its fields.
const OFFSET_DELTA_AT: usize = 3;
const KEY_LEN_AT: usize = 4;
const HEADER_COUNT_AT: usize = 47;

fn rules() -> Rules {
    Rules::new(Timestamp(NOW))
}

fn batch(codec: Compression, records: &[(i64, Option<&[u8]>)]) -> RecordBatch {
    let mut builder = BatchBuilder::new().compression(codec);
    for &(timestamp, key) in records {
        builder.push(Timestamp(timestamp), key, Some(VALUE), &[Header { key: b"h", value: None }]);
    }
    builder.finish()
}

fn good_in(codec: Compression) -> RecordBatch {
    batch(codec, &[(NOW - 2, Some(b"a")), (NOW - 1, Some(b"b")), (NOW - 3, Some(b"c"))])
}

fn good() -> Bytes {
    good_in(Compression::None).to_bytes()
}

fn at(timestamp: i64) -> Bytes {
    batch(Compression::None, &[(timestamp, None)]).to_bytes()
}

/// The good batch after `edit`, with its checksum made to fit.
fn edited(edit: impl FnOnce(&mut BatchHeader, &mut Vec<u8>)) -> Bytes {
    let RecordBatch { mut header, body } = good_in(Compression::None);
    let mut body = body.to_vec();
    edit(&mut header, &mut body);
    header.seal(&body);
    RecordBatch { header, body: body.into() }.to_bytes()
}

fn with_byte(at: usize, byte: u8) -> Bytes {
    let mut bytes = good().to_vec();
    bytes[at] = byte;
    bytes.into()
}

fn check(records: Bytes, rules: Rules) -> Result<RecordBatch, ValidationError> {
    validate(records, &rules, &mut Scratch::new())
}

#[test]
fn each_fault_gets_kafkas_error_code() {
    use ErrorCode as E;
    let (size, zstd) = (good().len(), good_in(Compression::Zstd).to_bytes());
    let usual = rules();
    let limit = |max_message_bytes| Rules { max_message_bytes, ..usual };
    let inflating = Rules { compression: Some(Compression::None), ..limit(size - 1) };
    let record_limit = Rules { max_decompressed_message_bytes: VALUE.len(), ..usual };
    let recent = Rules { timestamp_before_max_ms: 5, ..usual };
    let stamping = Rules { timestamp_type: TimestampType::LogAppendTime, ..recent };
    let count = |count| edited(|header, _| (header.record_count, header.last_offset_delta) = (count, count - 1));
    let attributes = |change: fn(_) -> _| edited(|header, _| header.attributes = change(header.attributes));
    let prestamped = attributes(|bits| bits.with_timestamp_type(TimestampType::LogAppendTime));
    let cases = [
        ("no bytes", Bytes::new(), usual, E::INVALID_RECORD),
        ("half a batch", good().slice(..size - 1), usual, E::INVALID_RECORD),
        ("two batches", good().repeat(2).into(), usual, E::INVALID_RECORD),
        ("a batch and a half", Bytes::from(good().repeat(2)).slice(..size + 70), usual, E::NONE),
        ("an old format", with_byte(16, 1), usual, E::INVALID_RECORD),
        ("an unknown format", with_byte(16, 3), usual, E::CORRUPT_MESSAGE),
        ("a negative length", with_byte(8, 0xff), usual, E::CORRUPT_MESSAGE),
        ("a flipped bit", with_byte(80, b'w'), usual, E::CORRUPT_MESSAGE),
        ("an unknown codec", with_byte(22, 7), usual, E::INVALID_RECORD),
        (
            "zstd in an old request",
            zstd.clone(),
            Rules { zstd_allowed: false, ..usual },
            E::UNSUPPORTED_COMPRESSION_TYPE,
        ),
        ("a base offset", edited(|header, _| header.base_offset = Offset(1)), usual, E::INVALID_RECORD),
        ("any leader epoch", edited(|header, _| header.leader_epoch = 77), usual, E::NONE),
        ("at the size limit", good(), limit(size), E::NONE),
        ("past the size limit", good(), limit(size - 1), E::MESSAGE_TOO_LARGE),
        ("within it while compressed", zstd.clone(), limit(size - 1), E::NONE),
        ("past it once decompressed", zstd.clone(), inflating, E::MESSAGE_TOO_LARGE),
        ("a large compressed record", zstd, record_limit, E::INVALID_RECORD),
        ("a large plain record", good(), record_limit, E::NONE),
        ("no records", BatchBuilder::new().finish().to_bytes(), usual, E::INVALID_RECORD),
        ("a gap in the offsets", edited(|header, _| header.last_offset_delta = 3), usual, E::INVALID_RECORD),
        ("fewer records than declared", count(4), usual, E::INVALID_RECORD),
        ("more records than declared", count(2), usual, E::INVALID_RECORD),
        ("a control batch", attributes(|bits| bits.with_control(true)), usual, E::INVALID_RECORD),
        ("a producer with no sequence", edited(|header, _| header.producer_id = 4), usual, E::INVALID_RECORD),
        ("not really gzip", attributes(|bits| bits.with_compression(Compression::Gzip)), usual, E::INVALID_RECORD),
        ("a key longer than its record", edited(|_, body| body[KEY_LEN_AT] = 126), usual, E::INVALID_RECORD),
        ("a missing header", edited(|_, body| body[HEADER_COUNT_AT] = 4), usual, E::INVALID_RECORD),
        ("an undeclared header", edited(|_, body| body[HEADER_COUNT_AT] = 0), usual, E::INVALID_RECORD),
        ("no key on a compacted topic", at(NOW), Rules { compacted: true, ..usual }, E::INVALID_RECORD),
        ("an hour ahead", at(NOW + HOUR), usual, E::NONE),
        ("further ahead", at(NOW + HOUR + 1), usual, E::INVALID_TIMESTAMP),
        ("just recent enough", at(NOW - 5), recent, E::NONE),
        ("too old", at(NOW - 6), recent, E::INVALID_TIMESTAMP),
        ("too old, but overridden", at(NOW - 6), stamping, E::NONE),
        ("no timestamp", at(-1), recent, E::NONE),
        ("stamped by the producer", prestamped, stamping, E::INVALID_TIMESTAMP),
    ];
    for (case, records, rules, expected) in cases {
        let outcome = check(records, rules);
        assert_eq!(
            outcome.as_ref().map_or_else(|error| error.error_code(), |_| E::NONE),
            expected,
            "{case}: {outcome:?}"
        );
    }
}

#[test]
fn a_good_batch_comes_back_untouched_and_uncopied() {
    for codec in Compression::ALL {
        let bytes = good_in(codec).to_bytes();
        let batch = check(bytes.clone(), Rules { compression: Some(codec), ..rules() }).unwrap();
        assert_eq!((batch.to_bytes(), batch.body.as_ptr()), (bytes.clone(), bytes[BatchHeader::LEN..].as_ptr()));
    }
}

#[test]
fn bad_records_are_named_and_a_timestamp_decides_the_code() {
    let records = batch(Compression::Lz4, &[(NOW, Some(b"a")), (NOW, None), (i64::MAX, Some(b"c"))]);
    let error = check(records.to_bytes(), Rules { compacted: true, ..rules() }).unwrap_err();
    assert!(matches!(
        error.record_errors(),
        [
            RecordError { batch_index: 1, fault: RecordFault::MissingKey },
            RecordError { batch_index: 2, fault: RecordFault::TimestampOutOfRange { .. } }
        ]
    ));
    assert_eq!(error.error_code(), ErrorCode::INVALID_TIMESTAMP);

    let many = batch(Compression::Zstd, &[(NOW, None); 2000]);
    assert_eq!(check(many.to_bytes(), Rules { compacted: true, ..rules() }).unwrap_err().record_errors().len(), 1000);
}

#[test]
fn an_unset_max_timestamp_is_recomputed() {
    for codec in Compression::ALL {
        let mut unset = good_in(codec);
        unset.header.max_timestamp = Timestamp(-1);
        unset.header.seal(&unset.body);
        assert_eq!(check(unset.to_bytes(), rules()), Ok(good_in(codec)));
    }
}

#[test]
fn log_append_time_overrides_every_timestamp() {
    let batch = check(good(), Rules { timestamp_type: TimestampType::LogAppendTime, ..rules() }).unwrap();
    assert_eq!(batch.as_batch().verify_checksum(), Ok(()));
    let mut scratch = Scratch::new();
    let timestamps = batch.as_batch().records(&mut scratch).unwrap().map(|record| record.unwrap().timestamp.0);
    assert_eq!(timestamps.collect::<Vec<_>>(), [NOW; 3]);
}

#[test]
fn any_codec_becomes_the_topics() {
    let mut scratch = Scratch::new();
    for (from, to) in Compression::ALL.into_iter().flat_map(|from| Compression::ALL.map(|to| (from, to))) {
        let rules = Rules { compression: Some(to), ..rules() };
        assert_eq!(validate(good_in(from).to_bytes(), &rules, &mut scratch), Ok(good_in(to)), "{from} to {to}");
    }
}

#[test]
fn wrong_offset_deltas_are_renumbered() {
    let misnumbered = edited(|_, body| body[OFFSET_DELTA_AT] = 10);
    assert_eq!(check(misnumbered, rules()), Ok(good_in(Compression::None)));
}

#[test]
fn whatever_damage_is_accepted_can_be_read_back() {
    let mut scratch = Scratch::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..5000 {
        let damaged = edited(|_, body| {
            let at = rng.usize(..body.len());
            body[at] = rng.u8(..);
        });
        let Ok(batch) = validate(damaged, &rules(), &mut scratch) else { continue };
        accepted += 1;
        let set = kafka_protocol::records::RecordBatchDecoder::decode_batch_info(&mut batch.to_bytes());
        assert_eq!(set.unwrap()[0].record_count, 3);
        let offsets = batch.as_batch().records(&mut scratch).unwrap().map(|record| record.unwrap().offset.0);
        assert_eq!(offsets.collect::<Vec<_>>(), [0, 1, 2]);
    }
    assert!((1000..5000).contains(&accepted), "{accepted} of the damaged batches were accepted");
}

#[test]
fn the_memory_for_a_huge_batch_is_given_back() {
    let mut builder = BatchBuilder::new().compression(Compression::Zstd);
    builder.push(Timestamp(NOW), None, Some(&vec![0; 9 << 20]), &[]);
    let mut scratch = Scratch::new();
    validate(builder.finish().to_bytes(), &rules(), &mut scratch).unwrap();
    assert_eq!(format!("{scratch:?}"), format!("{:?}", Scratch::new()));
}
