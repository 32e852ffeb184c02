use kampa_config::Operation::{self, Append, Delete, Set, Subtract};
use kampa_config::Resource::{Broker, Topic};
use kampa_config::{AlterError, Problem, alter, replace, validate_topic};

use crate::{NONE, layer};

#[test]
fn operations_change_only_their_key() {
    let cases = [
        (Topic, "segment.ms=1", ("retention.ms", Set, Some(" +5 ")), "segment.ms=1 retention.ms=5"),
        (Topic, "segment.ms=1 gone=1", ("gone", Delete, None), "segment.ms=1"),
        (Topic, "", ("cleanup.policy", Append, Some("Compact,delete")), "cleanup.policy=delete,compact"),
        (
            Topic,
            "cleanup.policy=compact,delete",
            ("cleanup.policy", Subtract, Some("DELETE")),
            "cleanup.policy=compact",
        ),
        (Topic, "", ("cleanup.policy", Subtract, Some("delete")), "cleanup.policy="),
        (
            Topic,
            "",
            ("leader.replication.throttled.replicas", Append, Some("0:1,0:1")),
            "leader.replication.throttled.replicas=0:1",
        ),
        (Broker, "", ("log.write.caching", Set, Some("True")), "log.write.caching=true"),
        (Broker, "", ("log.cleaner.threads", Set, Some("2")), "log.cleaner.threads=2"),
    ];
    for (resource, before, operation, after) in cases {
        assert_eq!(alter(resource, &layer(before), [operation]), Ok(layer(after)), "{operation:?}");
    }
}

#[test]
fn refusals_have_kafkas_codes() {
    let cases = [
        (
            Topic,
            ("retention.msec", Set, Some("1")),
            "config: unknown setting retention.msec; did you mean retention.ms?",
        ),
        (Topic, ("log.roll.hours", Set, Some("1")), "config: unknown setting log.roll.hours; did you mean segment.ms?"),
        (Topic, ("segment.bytes", Set, Some("5")), "config: segment.bytes cannot be \"5\""),
        (Topic, ("min.cleanable.dirty.ratio", Set, Some("NaN")), "config: min.cleanable.dirty.ratio cannot be"),
        (Topic, ("cleanup.policy", Append, Some("shred")), "config: cleanup.policy cannot be"),
        (Topic, ("remote.storage.enable", Set, Some("true")), "config: remote.storage.enable cannot be"),
        (Topic, ("retention.ms", Append, Some("1")), "config: retention.ms is not a list"),
        (Topic, ("retention.ms", Set, None), "request: retention.ms has a null value"),
        (Broker, ("log.retention.ms", Subtract, Some("1")), "config: log.retention.ms is not a list"),
        (Broker, ("log.retention.ms", Set, Some("0")), "request: log.retention.ms cannot be \"0\""),
        (Broker, ("log.retention.hours", Set, Some("1")), "request: log.retention.hours cannot be changed"),
        (Broker, ("listeners", Set, Some("A://:1")), "request: listeners cannot be changed"),
        (Broker, ("ssl.key.password", Set, Some("hunter2")), "request: ssl.key.password cannot be changed"),
    ];
    for (resource, operation, wanted) in cases {
        let refusal = match alter(resource, NONE, [operation]).unwrap_err() {
            AlterError::InvalidConfig(problem) => format!("config: {problem}"),
            AlterError::InvalidRequest(problem) => format!("request: {problem}"),
        };
        assert!(refusal.starts_with(wanted) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn a_whole_layer_is_checked_as_one() {
    let twice = replace(Topic, [("segment.ms", Some("1")), ("segment.ms", Some("2"))]);
    assert_eq!(twice, Err(AlterError::InvalidRequest(Problem::Duplicate { key: "segment.ms".to_owned() })));
    let crossed = validate_topic(&layer("min.compaction.lag.ms=2 max.compaction.lag.ms=1"));
    assert!(matches!(crossed, Err(AlterError::InvalidConfig(Problem::Unworkable { .. }))));
    assert_eq!(validate_topic(&layer("preallocate=TRUE flush.ms=1")), Ok(layer("preallocate=true flush.ms=1")));
}

#[test]
fn a_huge_key_or_value_gets_a_short_answer() {
    let huge = "长".repeat(100_000);
    for entry in [(huge.as_str(), Some("1")), (&huge, None), ("segment.ms", Some(&huge))] {
        assert!(replace(Topic, [entry]).unwrap_err().to_string().len() < 400);
    }
}

#[test]
fn operations_have_the_numbers_of_the_protocol() {
    let wanted = [None, Some(Set), Some(Delete), Some(Append), Some(Subtract), None];
    assert_eq!([-1, 0, 1, 2, 3, 4].map(Operation::from_code), wanted);
}
