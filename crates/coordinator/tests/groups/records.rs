//! The bytes in `__consumer_offsets`.

use kampa_protocol::Uuid;

use crate::rig::*;

/// Reads fields apart by spaces, each in hexadecimal or, after a quote, a string with its two bytes of length.
fn bytes(fields: &str) -> Vec<u8> {
    let field = |field: &str| match field.strip_prefix('\'') {
        Some(text) => [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat(),
        None => {
            (0..field.len()).step_by(2).map(|at| u8::from_str_radix(&field[at..at + 2], 16).expect("hex")).collect()
        }
    };
    fields.split_whitespace().flat_map(field).collect()
}

fn loaded(key: &str, value: &str) -> Rig {
    let mut rig = Rig::new();
    rig.log.push((bytes(key).into(), Some(bytes(value).into())));
    rig.restart();
    rig
}

const OFFSET_KEY: &str = "0001 'g 't 00000000";
const GROUP_KEY: &str = "0002 'g";

/// Offset 42 with metadata `m`, in versions 0 to 4.
const OFFSET_VALUES: [&str; 5] = [
    "0000 000000000000002a 'm 0000018bcfe56800",
    "0001 000000000000002a 'm 0000018bcfe56800 0000018bcfe56801",
    "0002 000000000000002a 'm 0000018bcfe56800",
    "0003 000000000000002a ffffffff 'm 0000018bcfe56800",
    "0004 000000000000002a ffffffff 026d 0000018bcfe56800 01 00 10 0102030405060708090a0b0c0d0e0f10",
];

/// Generation 1, in which member `m` of client `a` is assigned `a`, in versions 0 to 4.
const GROUP_VALUES: [&str; 5] = [
    "0000 'c 00000001 'p 'm 00000001 'm 'a 'h 00002710 00000000 0000000161",
    "0001 'c 00000001 'p 'm 00000001 'm 'a 'h 0000ea60 00002710 00000000 0000000161",
    "0002 'c 00000001 'p 'm 0000018bcfe56800 00000001 'm 'a 'h 0000ea60 00002710 00000000 0000000161",
    "0003 'c 00000001 'p 'm 0000018bcfe56800 00000001 'm ffff 'a 'h 0000ea60 00002710 00000000 0000000161",
    "0004 0263 00000001 0270 026d 0000018bcfe56800 02 026d 00 0261 0268 0000ea60 00002710 01 0261 00 00",
];

#[test]
fn offsets_are_written_as_kafka_writes_them() {
    for (retention_time_ms, version) in [(-1, 4), (1, 1)] {
        let mut rig = Rig::new();
        let mut request = standalone().commit_request("t", 42);
        request.retention_time_ms = retention_time_ms;
        request.topics[0].partitions[0].committed_metadata = Some("m".into());
        rig.send_commit(2, &request);
        assert_eq!(rig.log, [(bytes(OFFSET_KEY).into(), Some(bytes(OFFSET_VALUES[version]).into()))]);
    }
}

#[test]
fn groups_are_written_as_kafka_writes_them() {
    let (rig, [a]) = Rig::stable([Client::instance("a")]);
    let id = a.id();
    let value = format!(
        "0003 'consumer 00000001 'range '{id} 0000018bcfe573b8 00000001 \
         '{id} 'a 'a '/127.0.0.1 0000ea60 00002710 0000000d 0000 00000001 't ffffffff 0000000161"
    );
    assert_eq!(rig.log, [(bytes(GROUP_KEY).into(), Some(bytes(&value).into()))]);
}

#[test]
fn every_version_is_read() {
    let legacy = ("0000 'g 't 00000000", OFFSET_VALUES[0]);
    for (key, value) in OFFSET_VALUES.map(|value| (OFFSET_KEY, value)).into_iter().chain([legacy]) {
        let fetched = loaded(key, value).fetch("t", Uuid::ZERO);
        assert_eq!((fetched.committed_offset, fetched.metadata.as_deref()), (42, Some("m")), "{value}");
    }
    let mut member = Client { generation: 1, ..Client::new("a") };
    member.request.member_id = "m".into();
    for value in GROUP_VALUES {
        assert_eq!(loaded(GROUP_KEY, value).sync(&member, &[]).assignment, "a", "{value}");
    }
}

#[test]
fn unknown_types_are_skipped_but_unknown_versions_are_errors() {
    let mut rig = loaded("7fff 'g", "ff");
    assert!(rig.shard.replay(&bytes(OFFSET_KEY), Some(&bytes("0005"))).is_err());
    assert_eq!(rig.state(), "Dead");
}

#[test]
fn a_member_that_is_stored_twice_is_loaded_once() {
    let member = "'m 'a 'h 00002710 00000000 00000000";
    let rig = loaded(GROUP_KEY, &format!("0000 'c 00000001 ffff 'gone 00000002 {member} {member}"));
    assert_eq!(rig.members(), ["a"]);
}

#[test]
fn a_cut_record_is_an_error_and_no_damaged_one_leaves_a_group_stuck() {
    let records = [OFFSET_VALUES.map(|value| (OFFSET_KEY, value)), GROUP_VALUES.map(|value| (GROUP_KEY, value))];
    for (key, value) in records.concat().into_iter().map(|(key, value)| (bytes(key), bytes(value))) {
        assert!((0..key.len()).all(|len| Rig::new().shard.replay(&key[..len], Some(&value)).is_err()));
        for at in 0..value.len() {
            assert!(Rig::new().shard.replay(&key, Some(&value[..at])).is_err());
            for byte in [0x00, 0x7f, 0x80, 0xff] {
                let (mut rig, mut damaged) = (Rig::new(), value.clone());
                damaged[at] = byte;
                if rig.shard.replay(&key, Some(&damaged)).is_ok() {
                    rig.shard.finish_loading(rig.now);
                    rig.expire_after(30 * DAY);
                    assert_eq!((rig.members().len(), rig.shard.next_deadline()), (0, None));
                }
            }
        }
    }
}
