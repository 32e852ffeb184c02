//! `kampa-protocol` against the classes with which Kafka's own client reads and writes messages.

use std::collections::BTreeMap;
use std::fmt::Debug;

use kampa_harness::{Kafka, output_of};
use kampa_protocol::any::{AnyRequest, AnyResponse};
use kampa_protocol::{ApiKey, Encoder, ErrorCode, frame};

#[test]
fn every_message_that_kafka_offers_is_read_as_kafka_reads_it_and_written_back_the_same() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/drivers/messages/Samples.java");
    let facts = output_of(&mut Kafka::install(Kafka::REFERENCE).class(source));
    let (mut keys, mut newest_sampled) = (Vec::new(), BTreeMap::new());
    for line in facts.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["error", code, name, retriable] => {
                let code = ErrorCode(code.parse().unwrap());
                assert_eq!((code.name(), code.is_retriable()), (Some(name), retriable == "true"));
            }
            ["key", key, name, newest] => {
                let key = ApiKey(key.parse().unwrap());
                assert_eq!(key.name(), Some(name));
                assert_eq!(key.versions().map_or(-1, |versions| *versions.end()).to_string(), newest, "{key}");
                keys.push(key);
            }
            [direction, key, version, hex, ref fields @ ..] => {
                let (key, version) = (ApiKey(key.parse().unwrap()), version.parse().unwrap());
                check_sample(direction, key, version, hex, fields);
                newest_sampled.entry(key).or_insert(version);
            }
            _ => panic!("{line:?} is no fact"),
        }
    }
    assert_eq!(keys, ApiKey::ALL);
    assert_eq!(newest_sampled, keys.iter().filter_map(|key| Some((*key, *key.versions()?.end()))).collect());
}

fn check_sample(direction: &str, key: ApiKey, version: i16, hex: &str, fields: &[&str]) {
    let case = format!("{key} {direction}, version {version}");
    let bytes: Vec<u8> =
        (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    let mut encoder = Encoder::new();
    let printed = if direction == "request" {
        let request = AnyRequest::decode(bytes.clone().into()).expect(&case);
        request.encode(&mut encoder);
        as_java_prints(&request.body)
    } else {
        let response = AnyResponse::decode(bytes.clone().into(), key, version).expect(&case);
        response.encode(&mut encoder);
        as_java_prints(&response.body)
    };
    assert_eq!(encoder.bytes()[frame::PREFIX_LEN..], bytes, "{case}");
    // Equal bytes would not show two fields of one type that have been swapped, or a wrong default.
    for field in fields {
        assert!(printed.contains(&format!(" {field},")), "{case}: {field} is not in {printed}");
    }
}

fn as_java_prints(message: &impl Debug) -> String {
    let dropped = ["Some(", "ErrorCode(", "ApiKey(", ")", "\"", "_"].map(|text| (text, ""));
    let changes = [(": ", ":"), ("None", "null"), ("NONE", "0")].into_iter().chain(dropped);
    changes.fold(format!("{message:?}"), |text, (from, to)| text.replace(from, to))
}
