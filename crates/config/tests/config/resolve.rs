use std::path::PathBuf;
use std::time::Duration;

use kampa_config::{CleanupPolicy, CompressionType, TimestampType};

use crate::{NONE, layer, resolve};

#[test]
fn the_strongest_layer_and_synonym_win() {
    let cases = [
        // File, cluster, broker, topic, and the retention in milliseconds.
        ("", "", "", "", Some(604_800_000)),
        ("log.retention.hours=1", "", "", "", Some(3_600_000)),
        ("log.retention.hours=-1", "", "", "", None),
        ("log.retention.hours=1\nlog.retention.minutes=1", "", "", "", Some(60_000)),
        ("log.retention.ms=1\nlog.retention.minutes=1", "", "", "", Some(1)),
        ("log.retention.ms=1", "log.retention.ms=2", "", "", Some(2)),
        ("log.retention.ms=1", "log.retention.ms=2", "log.retention.ms=3", "", Some(3)),
        ("log.retention.ms=1", "log.retention.ms=2", "log.retention.ms=3", "retention.ms=0", Some(0)),
        // What another build stored is passed over.
        (
            "log.retention.hours=1",
            "log.retention.minutes=2",
            "log.retention.ms=soon",
            "retention.ms=x y=z",
            Some(3_600_000),
        ),
    ];
    for (file, cluster, broker, topic, millis) in cases {
        let retention = resolve(file, cluster, broker).topic(&layer(topic), 1).retention;
        assert_eq!(retention, millis.map(Duration::from_millis), "{file} {cluster} {broker} {topic}");
    }
}

#[test]
fn min_insync_replicas_follows_the_replicas_only_while_unset() {
    let cases =
        [("", "", 2, 1), ("", "", 3, 2), ("min.insync.replicas=1", "", 3, 1), ("", "min.insync.replicas=1", 5, 1)];
    for (file, topic, replicas, wanted) in cases {
        assert_eq!(resolve(file, "", "").topic(&layer(topic), replicas).min_insync_replicas, wanted, "{file}{topic}");
    }
}

#[test]
fn data_goes_where_the_stronger_key_says() {
    let cases = [("", &["./kampa-data"][..]), ("log.dir=a", &["a"]), ("log.dir=a\nlog.dirs=数据, c", &["数据", "c"])];
    for (file, dirs) in cases {
        assert_eq!(resolve(file, "", "").broker.log_dirs, dirs.iter().map(PathBuf::from).collect::<Vec<_>>());
    }
}

#[test]
fn values_arrive_in_their_types_and_units() {
    let file = "broker.id=0\nbroker.rack=\noffsets.retention.minutes=2\nconnections.max.idle.ms=-1\n\
                log.write.caching=TRUE\ncompression.type=ZStd\nlog.message.timestamp.type=logappendtime\n\
                log.cleanup.policy=compact";
    let config = resolve(file, "max.connections=5", "");
    let (broker, topic) = (&config.broker, config.topic(NONE, 1));
    assert_eq!((broker.node_id, &broker.rack, broker.max_connections), (0, &None, 5));
    assert_eq!(broker.offsets_retention, Duration::from_secs(120));
    assert_eq!((broker.connections_max_idle, broker.socket_send_buffer_bytes), (None, None));
    assert_eq!((topic.compression_type, topic.timestamp_type), (CompressionType::Zstd, TimestampType::LogAppendTime));
    assert_eq!(topic.cleanup_policy, CleanupPolicy { delete: false, compact: true });
    assert_eq!((topic.write_caching, topic.flush_messages, topic.flush_interval), (true, None, None));
}
