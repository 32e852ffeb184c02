use kampa_coordinator::record::Record;
use kampa_coordinator::record::consumer::ConsumerRecord;

use super::*;

#[test]
fn a_first_join_writes_kafkas_bytes() {
    let (rig, _) = Rig::settled([Consumer::new("a", &["t"])]);
    let value =
        |key: &[u8]| rig.log.iter().rfind(|record| record.0 == key).and_then(|record| record.1.clone()).unwrap();
    let partitions = [&TOPIC_ID.0.to_be_bytes()[..], b"\x05\0\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0\x03"].concat();
    let member = b"\0\0\0\0\x02c\x0b/127.0.0.1\x02\x02t\x01\0\0\xea\x60\0\x01\0\x01\0";
    let target = [b"\0\0\x02", &partitions[..], b"\0\0"].concat();
    let epochs = b"\0\0\0\x02".repeat(4);
    let current = [b"\0\0\0\0\0\x02\0\0\0\0\0\x02", &partitions[..], b"\x01\0\x11\x05", &epochs, b"\x01\0"].concat();
    assert_eq!(value(b"\0\x05\0\x01g\0\x01a"), &member[..]);
    assert_eq!(value(b"\0\x07\0\x01g\0\x01a"), target);
    assert_eq!(value(b"\0\x08\0\x01g\0\x01a"), current);
    assert_eq!(value(b"\0\x06\0\x01g"), [b"\0\0\0\0\0\x02\x01\0\x08", &START.0.to_be_bytes()[..]].concat());
    assert!(value(b"\0\x03\0\x01g").starts_with(b"\0\0\0\0\0\x02\x01\0\x08"));
}

#[test]
fn kafkas_record_of_a_classic_member_is_read() {
    let value = b"\0\0\x01\x01\x01\x01\x01\x01\xff\xff\xff\xff\x01\x01\0\x07\x01\0\0\0\x07\x01\0";
    let record = Record::decode(b"\0\x05\0\x01g\0\x01a", Some(value)).unwrap();
    let Some(Record::Consumer(_, ConsumerRecord::Member(_, Some(member)))) = record else { panic!("{record:?}") };
    assert_eq!(member.classic_member_metadata.0.unwrap().session_timeout_ms, 7);
}
