//! Acknowledgements, idempotence, codecs and the batches that are refused.

use kampa_harness::requests;
use kampa_protocol::batch::{BatchBuilder, Compression, RecordBatch};
use kampa_protocol::messages::init_producer_id::InitProducerIdRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ErrorCode, ProducerId, Timestamp, Uuid};

use crate::fixture::*;

fn with_acks(acks: i16, topic: &str, value: &str) -> ProduceRequest {
    ProduceRequest { acks, ..requests::produce(topic, 0, &batch(&[value])) }
}

fn new_producer(broker: &mut Broker) -> ProducerId {
    let response = broker.call(5, &InitProducerIdRequest { transactional_id: None, ..default() });
    assert_eq!(response.error_code, ErrorCode::NONE);
    ProducerId(response.producer_id)
}

/// Leaves the latest timestamp unset, as Sarama does.
fn sequenced(producer: ProducerId, epoch: i16, sequence: i32) -> RecordBatch {
    let batch = timed_batch(BatchBuilder::new().producer(producer, epoch, sequence), &[1_000]);
    edited(batch, |batch| batch.header.max_timestamp = Timestamp(-1))
}

#[test]
fn every_acks_appends_and_zero_gets_no_reply() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.client.send(12, &with_acks(0, TOPIC, "none")).unwrap();
    assert_eq!(broker.produce(12, &with_acks(1, TOPIC, "leader")).base_offset, 1);
    assert_eq!(broker.produce(12, &with_acks(2, TOPIC, "two")).error_code, ErrorCode::INVALID_REQUIRED_ACKS);
    assert_eq!(broker.produce(12, &with_acks(-1, TOPIC, "all")).base_offset, 2);
    assert_eq!(values(&broker.read(TOPIC, 0, 0)), ["none", "leader", "all"]);

    broker.client.send(12, &with_acks(0, "missing", "lost")).unwrap();
    assert!(is_closed(&mut broker.client), "a failure with acks=0 can be reported in no other way");
}

#[test]
fn a_retry_is_written_once_even_across_restarts() {
    let mut broker = Broker::with_topic(1, &[]);
    let producer = new_producer(&mut broker);
    for (sequence, stop) in (0..).zip([Stop::Kill, Stop::Clean, Stop::Kill]) {
        let batch = sequenced(producer, 0, sequence);
        assert_eq!([broker.append(&batch), broker.append(&batch)], [i64::from(sequence); 2]);
        broker.restart(stop);
        assert_eq!(broker.append(&batch), i64::from(sequence), "{stop:?}");
        assert!(new_producer(&mut broker) > producer, "an id is never given twice");
    }
    assert_eq!(broker.list_offset(TOPIC, LATEST).offset, 3);
}

#[test]
fn sequences_and_epochs_are_checked() {
    let mut broker = Broker::with_topic(1, &[]);
    let cases = [
        ("a stranger may start anywhere, even in a new log", 7, 0, 5, Ok(0)),
        ("the first", 8, 0, 0, Ok(1)),
        ("a gap", 8, 0, 2, Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER)),
        ("a new epoch, not from zero", 8, 1, 1, Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER)),
        ("a new epoch", 8, 1, 0, Ok(2)),
        ("the old epoch", 8, 0, 1, Err(ErrorCode::INVALID_PRODUCER_EPOCH)),
        ("no sequence", 8, 1, -1, Err(ErrorCode::INVALID_RECORD)),
    ];
    for (case, id, epoch, sequence, expected) in cases {
        assert_eq!(broker.offer(TOPIC, 0, &sequenced(ProducerId(id), epoch, sequence)), expected, "{case}");
    }
}

#[test]
fn a_second_batch_does_not_overtake_a_first_that_was_refused() {
    let mut broker = Broker::start("auto.create.topics.enable=false");
    let [first, second] = [0, 1].map(|sequence| sequenced(ProducerId(7), 0, sequence));
    assert_eq!(broker.offer(TOPIC, 0, &first), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    broker.create(TOPIC, 1, &[]);
    assert_eq!(broker.offer(TOPIC, 0, &second), Err(ErrorCode::REQUEST_TIMED_OUT));
    assert_eq!([broker.append(&first), broker.append(&second)], [0, 1]);
}

#[test]
fn every_codec_is_kept_or_replaced_as_the_topic_says() {
    let mut broker = Broker::start("");
    for (policy, imposed) in
        [("producer", None), ("uncompressed", Some(Compression::None)), ("lz4", Some(Compression::Lz4))]
    {
        for codec in Compression::ALL {
            let topic = format!("{policy}-{}", codec.name());
            broker.create(&topic, 1, &[("compression.type", policy)]);
            let batch = requests::batch(BatchBuilder::new().compression(codec), Timestamp(1_000), &["一", "二"]);
            assert_eq!(broker.offer(&topic, 0, &batch), Ok(0));
            assert_eq!(broker.first_batch(&topic).header.compression(), imposed.unwrap_or(codec), "{topic}");
            assert_eq!(values(&broker.read(&topic, 0, 0)), ["一", "二"], "{topic}");
        }
    }
}

#[test]
fn snappy_needs_no_framing_and_zstd_no_content_size() {
    let mut broker = Broker::with_topic(1, &[("compression.type", "uncompressed")]);
    let size = batch(&["bare"]).body.len() as u8;
    // Each prefix announces one last block of literal bytes.
    let cases = [
        (Compression::Snappy, vec![size, (size - 1) << 2]),
        (Compression::Zstd, vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0, size << 3 | 1, 0, 0]),
    ];
    for (codec, prefix) in cases {
        let offset = broker.append(&edited(batch(&["bare"]), |batch| {
            batch.body = [&prefix[..], &batch.body].concat().into();
            batch.header.attributes = batch.header.attributes.with_compression(codec);
        }));
        assert_eq!(values(&broker.read(TOPIC, 0, offset)), ["bare"], "{codec:?}");
    }
}

#[test]
fn the_leader_corrects_the_epoch_and_the_latest_timestamp() {
    let mut broker = Broker::start("");
    for (codec, leader_epoch) in Compression::ALL.into_iter().zip([-1, 0, 1, 99, -7]) {
        broker.create(codec.name(), 1, &[]);
        let batch = edited(timed_batch(BatchBuilder::new().compression(codec), &[10, 30, 20]), |batch| {
            (batch.header.leader_epoch, batch.header.max_timestamp) = (leader_epoch, Timestamp(-1));
        });
        assert_eq!(broker.offer(codec.name(), 0, &batch), Ok(0));
        let stored = broker.first_batch(codec.name()).header;
        assert_eq!((stored.leader_epoch, stored.max_timestamp), (0, Timestamp(30)), "{codec:?}");
    }
}

#[test]
fn a_bad_batch_gets_its_error_and_writes_nothing() {
    let mut broker = Broker::with_topic(1, &[("max.message.bytes", "1000")]);
    let (good, built) = (batch(&["a", "b"]), |builder| timed_batch(builder, &[1_000]));
    let gzip = built(BatchBuilder::new().compression(Compression::Gzip));
    let cases = [
        ("a wrong checksum", RecordBatch { body: batch(&["a", "c"]).body, ..good.clone() }, ErrorCode::CORRUPT_MESSAGE),
        ("too large", batch(&["x".repeat(1_000)]), ErrorCode::MESSAGE_TOO_LARGE),
        ("no records", BatchBuilder::new().finish(), ErrorCode::INVALID_RECORD),
        ("a wrong count", edited(good.clone(), |batch| batch.header.record_count = 3), ErrorCode::INVALID_RECORD),
        ("a base offset", edited(good.clone(), |batch| batch.header.base_offset.0 = 5), ErrorCode::INVALID_RECORD),
        ("a control batch", built(BatchBuilder::new().control()), ErrorCode::INVALID_RECORD),
        ("far in the future", timed_batch(BatchBuilder::new(), &[i64::MAX / 2]), ErrorCode::INVALID_TIMESTAMP),
        ("cut short", RecordBatch { body: gzip.body.slice(..5), ..gzip }, ErrorCode::INVALID_RECORD),
    ];
    for (case, batch, expected) in cases {
        assert_eq!(broker.offer(TOPIC, 0, &batch), Err(expected), "{case}");
    }
    assert_eq!(broker.append(&good), 0);
}

#[test]
fn a_compacted_topic_names_each_record_without_a_key() {
    let mut broker = Broker::with_topic(1, &[("cleanup.policy", "compact")]);
    let mut builder = BatchBuilder::new();
    [None, Some(&b"key"[..]), None].into_iter().for_each(|key| builder.push(Timestamp(1_000), key, None, &[]));
    let response = broker.produce(12, &requests::produce(TOPIC, 0, &builder.finish()));
    let blamed: Vec<_> = response.record_errors.iter().map(|error| error.batch_index).collect();
    assert_eq!((response.error_code, blamed), (ErrorCode::INVALID_RECORD, vec![0, 2]));
    assert_eq!(response.log_start_offset, 0, "a refusal also says where the log starts");
}

#[test]
fn a_batch_needs_a_partition_that_takes_it_in_that_version() {
    let mut broker = Broker::with_topic(1, &[]);
    broker.find_coordinator();
    let id = broker.describe(TOPIC).topic_id;
    let zstd = timed_batch(BatchBuilder::new().compression(Compression::Zstd), &[1_000]);
    let cases = [
        (12, "missing", Uuid::ZERO, 0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (12, TOPIC, Uuid::ZERO, 1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (12, TOPIC, Uuid::ZERO, -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (12, "__consumer_offsets", Uuid::ZERO, 0, ErrorCode::INVALID_TOPIC_EXCEPTION),
        (13, "", Uuid(77), 0, ErrorCode::UNKNOWN_TOPIC_ID),
        (13, "", id, 0, ErrorCode::NONE),
        (7, TOPIC, Uuid::ZERO, 0, ErrorCode::NONE),
        (6, TOPIC, Uuid::ZERO, 0, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE),
        (2, TOPIC, Uuid::ZERO, 0, ErrorCode::UNSUPPORTED_VERSION),
    ];
    for (version, name, id, partition, expected) in cases {
        let mut request = requests::produce(name, partition, &zstd);
        request.topic_data[0].topic_id = id;
        assert_eq!(broker.produce(version, &request).error_code, expected, "v{version} {name}-{partition}");
    }
}

#[test]
fn bytes_after_a_compressed_stream_are_refused_since_consumers_stall_on_them() {
    let mut broker = Broker::with_topic(1, &[]);
    for codec in [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd] {
        let padded = edited(timed_batch(BatchBuilder::new().compression(codec), &[1]), |batch| {
            batch.body = [&batch.body[..], b"junk"].concat().into();
        });
        assert_eq!(broker.offer(TOPIC, 0, &padded), Err(ErrorCode::INVALID_RECORD), "{codec:?}");
    }
}
