//! Sources and synonyms are in the shape that Kafka 4.4 gives them.

use kampa_config::{ConfigEntry, ConfigType};

use crate::{NONE, layer, resolve};

/// `value@source [synonym=value@source ...]`, with sources as their numbers.
fn summary(entries: &[ConfigEntry], name: &str) -> String {
    let Some(entry) = entries.iter().find(|entry| entry.name == name) else { return "absent".to_owned() };
    let synonyms: Vec<_> =
        entry.synonyms.iter().map(|s| format!("{}={}@{}", s.name, s.value, s.source as i8)).collect();
    format!("{}@{} [{}]", entry.value.as_deref().unwrap_or("null"), entry.source as i8, synonyms.join(" "))
}

#[test]
fn each_resource_shows_where_its_values_come_from() {
    let config = resolve("log.retention.minutes=90\nnum.io.threads=4", "log.roll.ms=99", "log.cleanup.policy=compact");
    let topic = config.describe_topic(&layer("cleanup.policy=delete min.cleanable.dirty.ratio=1"), 3);
    let (broker, defaults) = (config.describe_broker(), config.describe_broker_defaults());
    let cases = [
        (
            &topic,
            "cleanup.policy",
            "delete@1 [cleanup.policy=delete@1 log.cleanup.policy=compact@2 log.cleanup.policy=delete@5]",
        ),
        (&topic, "segment.ms", "99@3 [log.roll.ms=99@3 log.roll.hours=168@5]"),
        (&topic, "retention.ms", "5400000@5 []"),
        (&topic, "min.insync.replicas", "2@5 [min.insync.replicas=2@5]"),
        (
            &topic,
            "min.cleanable.dirty.ratio",
            "1.0@1 [min.cleanable.dirty.ratio=1.0@1 log.cleaner.min.cleanable.ratio=0.5@5]",
        ),
        (&topic, "file.delete.delay.ms", "absent"),
        (&broker, "num.partitions", "1@5 [num.partitions=1@5]"),
        (&broker, "log.retention.ms", "null@5 []"),
        (&broker, "log.retention.minutes", "90@4 [log.retention.minutes=90@4 log.retention.hours=168@5]"),
        (&broker, "log.retention.hours", "168@5 [log.retention.hours=168@5]"),
        (&broker, "num.io.threads", "4@4 [num.io.threads=4@4]"),
        (&broker, "num.network.threads", "absent"),
        (&defaults, "log.roll.ms", "99@3 [log.roll.ms=99@3]"),
    ];
    for (entries, name, wanted) in cases {
        assert_eq!(summary(entries, name), wanted, "{name}");
    }
    assert_eq!(defaults.len(), 1);
}

#[test]
fn entries_carry_their_type_and_whether_they_can_change() {
    let config = resolve("", "", "");
    let entries = [config.describe_broker(), config.describe_topic(NONE, 1)].concat();
    let cases = [
        ("listeners", ConfigType::List, true),
        ("log.retention.hours", ConfigType::Int, true),
        ("log.retention.ms", ConfigType::Long, false),
        ("offsets.topic.replication.factor", ConfigType::Short, true),
        ("write.caching", ConfigType::Boolean, false),
    ];
    for (name, config_type, read_only) in cases {
        let entry = entries.iter().find(|entry| entry.name == name).unwrap();
        assert_eq!((entry.config_type, entry.read_only), (config_type, read_only), "{name}");
        assert!(entry.documentation.ends_with('.'), "{name}");
    }
}
