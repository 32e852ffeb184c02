//! The codec's edges, and the old versions for which there is no second opinion.

use bytes::{Bytes, BytesMut};
use kampa_protocol::codec::{ELEMENTS_MAX, Problem, STRING_LEN_MAX};
use kampa_protocol::frame::{self, FrameError, RequestFrame, ResponseFrame};
use kampa_protocol::messages::api_versions::ApiVersionsRequest;
use kampa_protocol::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use kampa_protocol::messages::describe_configs::DescribeConfigsResourceResult;
use kampa_protocol::messages::fetch::{FetchRequest, FetchResponse, FetchableTopicResponse, PartitionData};
use kampa_protocol::messages::heartbeat::HeartbeatRequest;
use kampa_protocol::messages::list_offsets::{ListOffsetsRequest, ListOffsetsResponse};
use kampa_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use kampa_protocol::messages::offset_commit::OffsetCommitRequest;
use kampa_protocol::messages::produce::ProduceRequest;
use kampa_protocol::{ApiKey, Encoder, ErrorCode, Gap, Message, Offset, Records, Str, UnknownTags, messages};

fn hex(text: &str) -> Bytes {
    let digits: Vec<u8> = text.chars().filter_map(|digit| Some(digit.to_digit(16)? as u8)).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect()
}

/// Decodes `text`, and checks that it was all read and is written back the same.
fn exactly<M: Message>(version: i16, text: &str) -> M {
    let message = M::decode(&hex(text), version).unwrap();
    assert_eq!(message.to_bytes(version), hex(text));
    message
}

messages! {
    struct Old(versions 0..=0, flexible 0..) {
        end: Offset,
        middle: i16 [0.., tag 1],
    }

    struct New(versions 0..=0, flexible 0..) {
        end: Offset,
        last: Records [0.., tag 2],
        middle: i16 [0.., tag 1],
        first: f64 [0.., tag 0] = 0.5,
    }

    struct Setting(versions 0..=0) {
        entry: DescribeConfigsResourceResult,
    }
}

#[test]
fn versions_that_kafka_4_dropped_keep_their_layout() {
    let produce: ProduceRequest = exactly(2, "ffff 00000064 00000001 000174 00000001 00000003 00000002 abcd");
    assert_eq!((produce.acks, produce.topic_data[0].partition_data[0].records.len()), (-1, 2));

    let fetch: FetchRequest =
        exactly(0, "ffffffff 00000064 00000001 00000001 000174 00000001 00000003 0000000000000009 00001000");
    assert_eq!((fetch.max_bytes, fetch.topics[0].partitions[0].fetch_offset), (i32::MAX, 9));

    let list: ListOffsetsRequest = exactly(0, "ffffffff 00000001 000174 00000001 00000003 fffffffffffffffe 00000005");
    assert_eq!(list.topics[0].partitions[0].max_num_offsets, 5);
    let listed: ListOffsetsResponse = exactly(0, "00000001 000174 00000001 00000003 0000 00000001 0000000000000009");
    assert_eq!(listed.topics[0].partitions[0].old_style_offsets, [9]);

    let commit: OffsetCommitRequest =
        exactly(1, "000167 00000002 00016d 00000001 000174 00000001 00000003 0000000000000009 0000000000000007 ffff");
    let partition = &commit.topics[0].partitions[0];
    assert_eq!((partition.committed_offset, partition.commit_timestamp), (9, 7));

    let Setting { entry, .. } = exactly(0, "00016b 000176 00 01 00");
    assert_eq!((entry.read_only, entry.is_default, entry.is_sensitive), (false, true, false));
}

#[test]
fn an_older_reader_passes_on_the_tags_it_does_not_know() {
    let new = New { end: Offset(3), first: 1.5, middle: 2, last: Bytes::from(vec![7; 200]).into(), ..New::default() };
    let old = Old::decode(&new.to_bytes(0), 0).unwrap();
    assert_eq!((old.middle, old.unknown_tags.iter().map(|(tag, _)| tag).collect()), (2, vec![0, 2]));
    assert_eq!(old.to_bytes(0), new.to_bytes(0));
    assert_eq!(New::default().to_bytes(0), hex("0000000000000000 00"), "defaults are not written");
    assert_eq!(size_of::<UnknownTags>(), size_of::<usize>());
}

#[test]
fn a_gap_inside_a_tagged_field_counts_towards_its_size() {
    let mut encoder = Encoder::new();
    New { last: Records::Detached { len: 200 }, ..New::default() }.encode(&mut encoder, 0);
    assert_eq!(encoder.bytes(), hex("0000000000000000 01 02 ca01 c901"));
    assert_eq!(encoder.gaps(), [Gap { at: 14, len: 200 }]);
}

#[test]
fn filling_the_gaps_gives_the_frames_that_attached_records_would() {
    let chunks = [Bytes::from(vec![1; 300]), Bytes::new(), Bytes::from(vec![2; 5])];
    let two_frames = |records: fn(&Bytes) -> Records| {
        let partitions = chunks.iter().map(|chunk| PartitionData { records: records(chunk), ..Default::default() });
        let topic = FetchableTopicResponse { partitions: partitions.collect(), ..Default::default() };
        let response = FetchResponse { responses: vec![topic], ..Default::default() };
        let mut encoder = Encoder::new();
        frame::write_response::<FetchRequest>(&mut encoder, 1, 4, &response);
        frame::write_response::<FetchRequest>(&mut encoder, 2, 18, &response);
        encoder.take()
    };
    let (attached, _) = two_frames(|chunk| chunk.clone().into());
    let (detached, gaps) = two_frames(|chunk| Records::Detached { len: chunk.len() });

    let mut filled = detached.to_vec();
    for (gap, chunk) in gaps.iter().rev().zip(chunks.iter().rev().cycle()) {
        assert_eq!(gap.len, chunk.len());
        filled.splice(gap.at..gap.at, chunk.iter().copied());
    }
    assert_eq!(filled, attached);
}

#[test]
fn records_share_the_frame_and_null_ones_read_as_empty() {
    let bytes = hex("0001 00000064 00000001 000174 00000002 00000000 ffffffff 00000001 00000002 abcd");
    let mut partitions = ProduceRequest::decode(&bytes, 2).unwrap().topic_data.remove(0).partition_data;
    assert_eq!(partitions[0].records, Records::default());
    assert_eq!(partitions.remove(1).records.into_bytes().unwrap().as_ptr(), bytes[bytes.len() - 2..].as_ptr());
}

#[test]
fn errors_name_the_field() {
    let cases = [
        (0, "ffffffff", "MetadataRequest.topics: it is null"),
        (1, "7fffffff 0001", "MetadataRequest.topics: the bytes end too early"),
        (1, "00000002 000161 0005", "MetadataRequest.topics[1].name: the bytes end too early"),
        (9, "02 818002", "MetadataRequest.topics[0].name: it is 32768 bytes long"),
        (9, "ffffffffff01", "MetadataRequest.topics: a varint"),
        (9, "00 01 00 00 01 05 09 00", "MetadataRequest.tagged_fields: the bytes end too early"),
        (14, "", "MetadataRequest: version 14 is not among the supported versions, 0..=13"),
    ];
    for (version, bytes, expected) in cases {
        let error = MetadataRequest::decode(&hex(bytes), version).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot read {expected}")), "{error}");
    }
}

#[test]
fn tiny_elements_cannot_grow_into_unbounded_memory() {
    let count = ELEMENTS_MAX + 1;
    let bytes = [&(count as i32).to_be_bytes()[..], &vec![0; 2 * count]].concat();
    assert_eq!(MetadataRequest::decode(&bytes.into(), 1).unwrap_err().problem(), &Problem::TooManyElements);
}

#[test]
fn librdkafkas_padded_request_for_all_topics_is_read() {
    let mut bytes = hex("00000000 01 00 00");
    assert_eq!(MetadataRequest::decode_next(&mut bytes, 12).unwrap().topics, None);
    assert_eq!(bytes.len(), 3);
}

#[test]
fn awkward_strings_are_repaired_rather_than_refused() {
    let long = HeartbeatRequest { group_id: "é".repeat(STRING_LEN_MAX).into(), ..Default::default() };
    for version in [0, 4] {
        let read = HeartbeatRequest::decode(&long.to_bytes(version), version).unwrap();
        assert_eq!(read.group_id, "é".repeat(STRING_LEN_MAX / 2));
    }
    assert_eq!(HeartbeatRequest::decode(&hex("0002 61e9 00000000 0000"), 0).unwrap().group_id, "a\u{fffd}");
}

#[test]
fn none_is_written_as_empty_where_null_is_not_allowed() {
    let request = MetadataRequest { topics: None, ..Default::default() };
    assert_eq!((request.to_bytes(0), request.to_bytes(1)), (hex("00000000"), hex("ffffffff")));
}

#[test]
fn a_frame_is_taken_only_when_it_is_whole_and_within_the_limit() {
    let mut buffer = BytesMut::new();
    for byte in hex("00000002 ab") {
        buffer.extend_from_slice(&[byte]);
        assert_eq!(frame::split(&mut buffer, 2), Ok(None));
    }
    buffer.extend_from_slice(&hex("cd 00000003"));
    assert_eq!(frame::split(&mut buffer, 2), Ok(Some(hex("abcd"))));
    assert_eq!(frame::split(&mut buffer, 2), Err(FrameError { claimed: 3, size_max: 2 }));
    assert_eq!(frame::size(&hex("ffffffff"), usize::MAX), Err(FrameError { claimed: -1, size_max: usize::MAX }));
    assert!(ResponseFrame::parse(hex("000000")).is_err());
}

#[test]
fn a_flexible_header_has_tags_even_without_a_client_id() {
    let frame = RequestFrame::parse(hex("0012 0003 00000009 ffff 01 05 01 aa 0261 0231 00")).unwrap();
    assert_eq!((frame.header.api_key, &frame.header.client_id), (ApiKey::API_VERSIONS, &None));
    assert_eq!(frame.decode::<ApiVersionsRequest>().unwrap().client_software_name, "a");
}

#[test]
fn the_header_of_a_request_from_the_future_is_still_read() {
    let frame = RequestFrame::parse(hex("0012 0063 00000009 000163")).unwrap();
    assert_eq!((frame.header.api_version, frame.header.correlation_id), (99, 9));
    let error = frame.decode::<ApiVersionsRequest>().unwrap_err();
    assert!(matches!(error.problem(), Problem::UnsupportedVersion { version: 99, .. }), "{error}");
}

#[test]
fn a_subscription_from_the_future_is_read_as_the_newest_known() {
    let subscription = ConsumerProtocolSubscription { topics: vec![Str::new("t")], ..Default::default() };
    let bytes = [&consumer_protocol::encode(&subscription, 9)[..], b"later fields"].concat();
    assert_eq!(consumer_protocol::decode(&bytes.into()), Ok(subscription));
}

#[test]
fn codes_and_keys_print_as_kafka_names_them() {
    assert_eq!(format!("{:?}", [ErrorCode(6), ErrorCode(999)]), "[NOT_LEADER_OR_FOLLOWER, ErrorCode(999)]");
    assert_eq!(format!("{:?}", [ApiKey(2), ApiKey(999)]), "[ListOffsets, ApiKey(999)]");
    let codes = [ErrorCode::NONE, ErrorCode::NOT_COORDINATOR, ErrorCode::INVALID_RECORD];
    assert_eq!(codes.map(ErrorCode::is_retriable), [false, true, false]);
}

#[test]
fn long_arrays_are_read_whole_and_an_error_counts_their_elements() {
    for count in [126, 127, 128, 1024, 1025, 16_383, 16_384] {
        let topics =
            (0..count).map(|n| MetadataRequestTopic { name: Some(n.to_string().into()), ..Default::default() });
        let request = MetadataRequest { topics: Some(topics.collect()), ..Default::default() };
        let bytes = request.to_bytes(12);
        assert_eq!(MetadataRequest::decode(&bytes, 12), Ok(request));
        let error = MetadataRequest::decode(&bytes.slice(..bytes.len() - 5), 12).unwrap_err();
        assert_eq!(error.path().to_string(), format!("MetadataRequest.topics[{}].name", count - 1));
    }
}

#[test]
fn strings_of_every_short_length_are_read() {
    for len in 0..40 {
        let request = HeartbeatRequest { group_id: "x".repeat(len).into(), ..Default::default() };
        assert_eq!(HeartbeatRequest::decode(&request.to_bytes(4), 4), Ok(request));
    }
}

#[test]
fn detached_records_of_any_size_give_a_frame_that_says_it_is_too_large() {
    let partition = PartitionData { records: Records::Detached { len: usize::MAX }, ..Default::default() };
    let topic = FetchableTopicResponse { partitions: vec![partition; 2], ..Default::default() };
    let response = FetchResponse { responses: vec![topic], ..Default::default() };
    for version in [4, 18] {
        let mut encoder = Encoder::new();
        frame::write_response::<FetchRequest>(&mut encoder, 1, version, &response);
        assert_eq!(frame::size(encoder.bytes(), 1 << 30), Err(FrameError { claimed: i32::MAX, size_max: 1 << 30 }));
    }
}
