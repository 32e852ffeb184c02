//! The table of settings. Validation, the typed fields, DescribeConfigs and `docs/configuration.md` all come from it.
//!
//! Names, types, units and defaults are Kafka 4.4's. A range is narrower than Kafka's only where the rest is nonsense,
//! such as a negative timeout. When an inert setting gains an effect, its row moves into one of the structs.

use std::path::PathBuf;
use std::time::Duration;

use crate::field::{
    Assignor, CleanupPolicy, CompressionType, Field, MigrationPolicy, ThrottledReplicas, TimestampType, config,
};
use crate::listener::Listener;
use crate::node::Controller;
use crate::setting::{Setting, int_between, int_from, long_from, setting, short_from};
use crate::value::Kind::{AnyOf, Boolean, GzipLevel, List, Off, OneOf, Rate, Ratio, Replicas, Text};
use crate::value::Value;
use crate::zookeeper::ZooKeeperLink;

const INT_MAX: &str = "2147483647";
pub(crate) const LONG_MAX: &str = "9223372036854775807";

/// The settings that say what a node is and where it listens. They only make sense together, so loading checks them
/// as a whole.
pub(crate) const NODE: &[Setting] = &[
    setting("broker.id", int_from(-1))
        .default("1")
        .doc("The older name of `node.id`. If both are set, they must agree."),
    setting("process.roles", AnyOf(&["broker", "controller"]))
        .default("broker,controller")
        .doc("What this node does: hold partitions, vote on metadata, or both."),
    setting("controller.quorum.voters", List)
        .default("")
        .doc("Every controller, as `ID@HOST:PORT`. With no list, this node is a cluster of its own."),
    setting("controller.quorum.bootstrap.servers", List)
        .default("")
        .doc("Where to find the controllers, as `HOST:PORT`. Used if no voters are listed."),
    setting("zookeeper.connect", Text)
        .doc("Where to find controllers that run from ZooKeeper's file, as `HOST:PORT,HOST:PORT/CHROOT`."),
    setting("broker.id.generation.enable", Boolean)
        .default("true")
        .doc("Whether a broker with `zookeeper.connect` and no `broker.id` is given one."),
    setting("listeners", List)
        .default("PLAINTEXT://:9092")
        .doc("Where to listen, as `NAME://HOST:PORT`. No host means every interface, and port 0 any free port."),
    setting("advertised.listeners", List)
        .doc("The address that clients are told for each listener. Unset: the address that the client reached."),
    setting("host.name", Text).doc("Without `listeners`, the host to listen on."),
    setting("port", int_between(0, 65535)).doc("Without `listeners`, the port to listen on."),
    setting("advertised.host.name", Text).doc("Without `advertised.listeners`, the host that clients are told."),
    setting("advertised.port", int_between(0, 65535))
        .doc("Without `advertised.listeners`, the port that they are told."),
    setting("listener.security.protocol.map", Text)
        .default("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT")
        .doc("Each listener's protocol, as `NAME:PROTOCOL`. Listeners in use must be `PLAINTEXT`."),
    setting("controller.listener.names", List).doc("The listeners that belong to the controller, not to clients."),
    setting("inter.broker.listener.name", Text)
        .doc("The listener between brokers. Unset: `PLAINTEXT`, or else the first for clients."),
];

config! {
    /// A broker's settings, with every layer applied.
    #[derive(Clone, Debug, PartialEq)]
    pub struct BrokerConfig {
        /// This node's id in the cluster.
        node_id: i32 = setting("node.id", int_from(0)).default("1"),
        /// Generated broker ids are above this.
        reserved_broker_max_id: i32 = setting("reserved.broker.max.id", int_from(0)).default("1000"),
        /// The rack or zone that this broker reports to clients.
        rack: Option<String> = setting("broker.rack", Text),
        /// The folders that hold partitions.
        log_dirs: Vec<PathBuf> = setting("log.dirs", List).or_else(&[setting("log.dir", List).default("./kampa-data")]),
        /// The folder that holds the metadata log. Unset: whichever of `log.dirs` has it, or else the first.
        metadata_log_dir: Option<PathBuf> = setting("metadata.log.dir", Text),

        /// Partitions of a topic that is created without a count.
        num_partitions: i32 = setting("num.partitions", int_from(1)).default("1"),
        /// Replicas of a topic that is created without a count.
        default_replication_factor: i16 = setting("default.replication.factor", int_between(1, 32767)).default("1"),
        /// Whether a client may create a topic by asking for its metadata.
        auto_create_topics: bool = setting("auto.create.topics.enable", Boolean).default("true"),
        /// Whether topics may be deleted.
        delete_topic_enable: bool = setting("delete.topic.enable", Boolean).default("true"),

        /// How long a follower may stay behind its leader before it leaves the in-sync replicas.
        replica_lag_time_max: Duration = setting("replica.lag.time.max.ms", long_from(1)).default("30000"),
        /// Whether a partition's first replica gets the leadership back once it is in sync.
        auto_leader_rebalance: bool = setting("auto.leader.rebalance.enable", Boolean).default("true"),
        /// Bytes a second that this broker sends to throttled replicas while they catch up.
        leader_throttled_rate: Option<u64> = setting("leader.replication.throttled.rate", long_from(1)).cluster_wide(),
        /// Bytes a second that its own throttled replicas fetch while they catch up.
        follower_throttled_rate: Option<u64> =
            setting("follower.replication.throttled.rate", long_from(1)).cluster_wide(),
        /// Bytes a second that it copies while replicas move between its log directories.
        move_throttled_rate: Option<u64> =
            setting("replica.alter.log.dirs.io.max.bytes.per.second", long_from(0)).cluster_wide(),

        /// The [memory](overload.md) for requests, replies and buffers. Unset: half the machine's or container's. Kampa's own.
        memory_budget: Option<usize> = setting("memory.budget.bytes", long_from(33_554_432)),
        /// The largest request. A larger one closes its connection.
        socket_request_max_bytes: usize = setting("socket.request.max.bytes", int_from(1)).default("104857600"),
        /// Connections that may wait to be accepted on each listener.
        socket_listen_backlog: u32 = setting("socket.listen.backlog.size", int_from(1)).default("50"),
        /// Each connection's send buffer. Unset or -1: the kernel tunes it.
        socket_send_buffer_bytes: Option<usize> = setting("socket.send.buffer.bytes", int_from(-1)),
        /// Each connection's receive buffer. Unset or -1: the kernel tunes it.
        socket_receive_buffer_bytes: Option<usize> = setting("socket.receive.buffer.bytes", int_from(-1)),
        /// How long a connection may stay silent before it is closed. -1: for ever.
        connections_max_idle: Option<Duration> = setting("connections.max.idle.ms", long_from(-1)).default("600000"),
        /// Connections that clients may have open at once, if there are memory and descriptors for them.
        max_connections: usize = setting("max.connections", int_from(1)).default(INT_MAX).cluster_wide(),

        /// The most record data in one Fetch response, though a first batch of any size is sent.
        fetch_max_bytes: usize = setting("fetch.max.bytes", int_from(1024)).default("57671680"),
        /// Fetch sessions that the broker remembers.
        fetch_session_slots: usize = setting("max.incremental.fetch.session.cache.slots", int_from(0)).default("1000"),
        /// Partitions in one page of a DescribeTopicPartitions response.
        max_request_partitions: usize = setting("max.request.partition.size.limit", int_from(1)).default("2000"),
        /// How often to look for segments that are past their retention.
        retention_check_interval: Duration = setting("log.retention.check.interval.ms", long_from(1)).default("300000"),
        /// How long a partition remembers an idempotent producer that has stopped writing.
        producer_id_expiration: Duration =
            setting("producer.id.expiration.ms", int_from(1)).default("86400000").cluster_wide(),

        /// Whether this broker compacts at all.
        cleaner_enable: bool = setting("log.cleaner.enable", Boolean).default("true"),
        /// How long the cleaner rests when no partition is due.
        cleaner_backoff: Duration = setting("log.cleaner.backoff.ms", long_from(0)).default("15000").cluster_wide(),
        /// The most memory for compaction's keys, over all of `log.dirs`. A key takes 20 bytes, and only during a pass.
        cleaner_memory_bytes: usize =
            setting("log.cleaner.dedupe.buffer.size", long_from(1)).default("134217728").cluster_wide(),
        /// Bytes a second that compaction may read and write, over all of `log.dirs`.
        cleaner_bytes_per_second: f64 =
            setting("log.cleaner.io.max.bytes.per.second", Rate).default("1.7976931348623157E308").cluster_wide(),
        /// How often each log directory is read back to find damage. It is also read after each start. Kampa's own.
        scrub_interval: Duration = setting("log.scrub.interval.ms", long_from(100)).default("86400000").cluster_wide(),
        /// Bytes a second that a scrub reads in each log directory. Kampa's own.
        scrub_bytes_per_second: f64 = setting("log.scrub.bytes.per.second", Rate).default("8388608.0").cluster_wide(),

        /// Partitions of `__consumer_offsets`, fixed when it is created.
        offsets_topic_num_partitions: i32 = setting("offsets.topic.num.partitions", int_from(1)).default("50"),
        /// Replicas wanted for `__consumer_offsets`. Having fewer brokers is no error.
        offsets_topic_replication_factor: i16 = setting("offsets.topic.replication.factor", short_from(1)).default("3"),
        /// The segment size of `__consumer_offsets`.
        offsets_topic_segment_bytes: u32 = setting("offsets.topic.segment.bytes", int_from(1_048_576)).default("104857600"),
        /// How long committed offsets outlive their use by a group.
        offsets_retention: Duration = setting("offsets.retention.minutes", int_from(1)).default("10080").in_minutes(),
        /// How often to look for expired offsets.
        offsets_retention_check_interval: Duration =
            setting("offsets.retention.check.interval.ms", long_from(1)).default("600000"),
        /// How long a commit may wait to become durable.
        offsets_commit_timeout: Duration = setting("offsets.commit.timeout.ms", int_from(1)).default("5000"),
        /// The longest note that a commit may carry.
        offset_metadata_max_bytes: usize = setting("offset.metadata.max.bytes", int_from(0)).default("4096"),

        /// Partitions of `__transaction_state`, fixed when it is created.
        transactions_topic_num_partitions: i32 = setting("transaction.state.log.num.partitions", int_from(1)).default("50"),
        /// Replicas wanted for `__transaction_state`. Having fewer brokers is no error.
        transactions_topic_replication_factor: i16 =
            setting("transaction.state.log.replication.factor", short_from(1)).default("3"),
        /// The `min.insync.replicas` of `__transaction_state`, where that is above the usual one.
        transactions_topic_min_isr: usize = setting("transaction.state.log.min.isr", int_from(1)).default("2"),
        /// The segment size of `__transaction_state`.
        transactions_topic_segment_bytes: u32 =
            setting("transaction.state.log.segment.bytes", int_from(1_048_576)).default("104857600"),
        /// The longest `transaction.timeout.ms` that a producer may ask for.
        transaction_max_timeout: Duration = setting("transaction.max.timeout.ms", int_from(1)).default("900000"),
        /// How long a transactional id is remembered after its last use.
        transactional_id_expiration: Duration = setting("transactional.id.expiration.ms", int_from(1)).default("604800000"),
        /// How often to look for expired transactional ids.
        transactional_id_expiration_check_interval: Duration =
            setting("transaction.remove.expired.transaction.cleanup.interval.ms", int_from(1)).default("3600000"),

        /// How long an empty group waits for more members before its first assignment.
        group_initial_rebalance_delay: Duration =
            setting("group.initial.rebalance.delay.ms", int_from(0)).default("3000"),
        /// The shortest session timeout that a member may ask for.
        group_min_session_timeout: Duration = setting("group.min.session.timeout.ms", int_from(0)).default("6000"),
        /// The longest session timeout that a member may ask for.
        group_max_session_timeout: Duration = setting("group.max.session.timeout.ms", int_from(0)).default("1800000"),
        /// Members that one group of the classic protocol may have.
        group_max_size: usize = setting("group.max.size", int_from(1)).default(INT_MAX),
        /// Members that one group of the consumer protocol may have.
        consumer_group_max_size: usize = setting("group.consumer.max.size", int_from(1)).default(INT_MAX),
        /// The assignors that members of the consumer protocol may ask for. The first is the default.
        consumer_group_assignors: Vec<Assignor> = setting("group.consumer.assignors", AnyOf(ASSIGNORS)).default("uniform,range"),
        /// Which way a group that has members may change between the classic protocol and the consumer protocol.
        consumer_group_migration_policy: MigrationPolicy =
            setting("group.consumer.migration.policy", OneOf(&["bidirectional", "upgrade", "downgrade", "disabled"]))
                .default("bidirectional"),
    }
    given {
        /// Whether this node holds partitions and serves clients.
        is_broker: bool,
        /// Whether this node votes on the cluster's metadata.
        is_controller: bool,
        /// Every listener, in the order written. On a broker, at least one is not the controller's.
        listeners: Vec<Listener>,
        /// The voters, or else the bootstrap servers, as written: this node may be among them. Empty for a lone node.
        controllers: Vec<Controller>,
        /// The name of the listener at which brokers reach each other, in upper case.
        inter_broker_listener: String,
        /// What `zookeeper.connect` adds to `controllers`, on a broker that has it.
        zookeeper: Option<ZooKeeperLink>,
    }
}

config! {
    /// A topic's settings, with every layer applied. `None` means "no limit".
    #[derive(Clone, Debug, PartialEq)]
    pub struct TopicConfig {
        /// With `delete`, retention applies. With `compact`, only the latest record of each key is kept.
        cleanup_policy: CleanupPolicy =
            setting("cleanup.policy", AnyOf(&["compact", "delete"])).default("delete").on_broker("log.cleanup.policy"),
        /// How long a segment is kept after its newest record. -1: for ever.
        retention: Option<Duration> = setting("retention.ms", long_from(-1)).on_broker("log.retention.ms").or_else(&[
            setting("log.retention.minutes", int_from(-1)).in_minutes(),
            setting("log.retention.hours", int_from(-1)).in_hours().default("168"),
        ]),
        /// The size to which a partition is cut back, in whole segments. -1: no limit.
        retention_bytes: Option<u64> =
            setting("retention.bytes", long_from(i64::MIN)).default("-1").on_broker("log.retention.bytes"),
        /// How long a tombstone stays once it has taken effect. It also stays until every replica has applied it.
        delete_retention: Duration =
            setting("delete.retention.ms", long_from(0)).default("86400000").on_broker("log.cleaner.delete.retention.ms"),
        /// How old a segment's newest record must be before it is compacted.
        min_compaction_lag: Duration =
            setting("min.compaction.lag.ms", long_from(0)).default("0").on_broker("log.cleaner.min.compaction.lag.ms"),
        /// The age at which a record is compacted, however little is dirty, and even in the last segment.
        max_compaction_lag: Option<Duration> = setting("max.compaction.lag.ms", long_from(1))
            .default(LONG_MAX)
            .on_broker("log.cleaner.max.compaction.lag.ms"),
        /// The share of a partition's closed segments that must be new before it is compacted again.
        min_cleanable_dirty_ratio: f64 =
            setting("min.cleanable.dirty.ratio", Ratio).default("0.5").on_broker("log.cleaner.min.cleanable.ratio"),

        /// Whether writes are acknowledged from the page cache, as in Kafka, instead of from disk. Kampa's own.
        write_caching: bool = setting("write.caching", Boolean).default("false").on_broker("log.write.caching"),
        /// With `write.caching`, sync after this many records.
        flush_messages: Option<u64> =
            setting("flush.messages", long_from(1)).default(LONG_MAX).on_broker("log.flush.interval.messages"),
        /// With `write.caching`, sync after this long.
        flush_interval: Option<Duration> = setting("flush.ms", long_from(0))
            .on_broker("log.flush.interval.ms")
            .or_else(&[setting("log.flush.scheduler.interval.ms", long_from(0)).default(LONG_MAX)]),
        /// In-sync replicas that an `acks=all` write needs, at most all. Unset: 2 with three or more replicas.
        min_insync_replicas: usize = setting("min.insync.replicas", int_from(1)).default("1").cluster_wide(),
        /// Whether a replica that may lack acknowledged records leads when no other can. Those records are then lost.
        unclean_leader_election: bool =
            setting("unclean.leader.election.enable", Boolean).default("false").cluster_wide(),
        /// Whether damaged records are given up when no running replica has a good copy. Kampa's own.
        unclean_repair: bool = setting("unclean.repair.enable", Boolean).default("false").cluster_wide(),

        /// The largest record batch, after compression.
        max_message_bytes: usize =
            setting("max.message.bytes", int_from(0)).default("1048588").on_broker("message.max.bytes"),
        /// The largest record of a compressed batch, once decompressed.
        max_decompressed_message_bytes: usize =
            setting("max.decompressed.message.bytes", int_between(1, 2_147_483_639)).default("2147483639").cluster_wide(),
        /// The codec in which batches are stored. `producer` keeps them as they arrive.
        compression_type: CompressionType =
            setting("compression.type", OneOf(&["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]))
                .default("producer")
                .cluster_wide(),
        /// The level at which the broker compresses to gzip. -1: the codec's default.
        gzip_level: i32 = setting("compression.gzip.level", GzipLevel).default("-1").cluster_wide(),
        /// The level at which the broker compresses to Zstandard.
        zstd_level: i32 = setting("compression.zstd.level", int_between(-131_072, 22)).default("3").cluster_wide(),

        /// Whether records keep the producer's timestamp or get the broker's.
        timestamp_type: TimestampType = setting("message.timestamp.type", OneOf(&["CreateTime", "LogAppendTime"]))
            .default("CreateTime")
            .on_broker("log.message.timestamp.type"),
        /// How far a producer's timestamp may lie behind the broker's clock.
        timestamp_before_max: Option<Duration> = setting("message.timestamp.before.max.ms", long_from(0))
            .default(LONG_MAX)
            .on_broker("log.message.timestamp.before.max.ms"),
        /// How far a producer's timestamp may lie ahead of the broker's clock.
        timestamp_after_max: Option<Duration> = setting("message.timestamp.after.max.ms", long_from(0))
            .default("3600000")
            .on_broker("log.message.timestamp.after.max.ms"),

        /// The size at which a new segment is started.
        segment_bytes: u32 =
            setting("segment.bytes", int_from(1_048_576)).default("1073741824").on_broker("log.segment.bytes"),
        /// The age at which a new segment is started.
        segment_age: Duration = setting("segment.ms", long_from(1))
            .on_broker("log.roll.ms")
            .or_else(&[setting("log.roll.hours", int_from(1)).in_hours().default("168")]),
        /// Up to this much is taken off `segment.ms` at random, so that partitions do not all roll at once.
        segment_jitter: Duration = setting("segment.jitter.ms", long_from(0))
            .on_broker("log.roll.jitter.ms")
            .or_else(&[setting("log.roll.jitter.hours", int_from(0)).in_hours().default("0")]),
        /// The size of an index at which a new segment is started.
        segment_index_bytes: u32 =
            setting("segment.index.bytes", int_from(4)).default("10485760").on_broker("log.index.size.max.bytes"),
        /// Bytes of records between two index entries.
        index_interval_bytes: u32 =
            setting("index.interval.bytes", int_from(0)).default("4096").on_broker("log.index.interval.bytes"),
    }
}

config! {
    /// The replicas of a topic that a reassignment has throttled. The lists are long, so they are read apart.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Throttles {
        /// The replicas that, while they lead, keep to their broker's `leader.replication.throttled.rate`.
        leaders: ThrottledReplicas =
            setting("leader.replication.throttled.replicas", Replicas).default("").topic_only(),
        /// The replicas that, while they follow, keep to their broker's `follower.replication.throttled.rate`.
        followers: ThrottledReplicas =
            setting("follower.replication.throttled.replicas", Replicas).default("").topic_only(),
    }
}

const ASSIGNORS: &[&str] = &[
    "uniform",
    "range",
    "org.apache.kafka.coordinator.group.assignor.UniformAssignor",
    "org.apache.kafka.coordinator.group.assignor.RangeAssignor",
];

config! {
    /// The settings of a group of the consumer protocol, with every layer applied.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct GroupSettings {
        /// How long a member may stay silent before it is removed.
        session_timeout: Duration =
            setting("consumer.session.timeout.ms", int_from(1)).on_broker("group.consumer.session.timeout.ms"),
        /// How often members send heartbeats.
        heartbeat_interval: Duration =
            setting("consumer.heartbeat.interval.ms", int_from(1)).on_broker("group.consumer.heartbeat.interval.ms"),
        /// The least time between two assignments, which lets one serve all the members that came meanwhile.
        assignment_interval: Duration =
            setting("consumer.assignment.interval.ms", int_from(0)).on_broker("group.consumer.assignment.interval.ms"),
    }
}

/// The defaults and the bounds of [`GroupSettings`].
pub(crate) const GROUP_DEFAULTS: &[Setting] = &[
    setting("group.consumer.session.timeout.ms", int_from(1))
        .default("45000")
        .doc("The default of a group's `consumer.session.timeout.ms`."),
    setting("group.consumer.min.session.timeout.ms", int_from(1))
        .default("45000")
        .doc("The least that a group's `consumer.session.timeout.ms` may be."),
    setting("group.consumer.max.session.timeout.ms", int_from(1))
        .default("60000")
        .doc("The most that a group's `consumer.session.timeout.ms` may be."),
    setting("group.consumer.heartbeat.interval.ms", int_from(1))
        .default("5000")
        .doc("The default of a group's `consumer.heartbeat.interval.ms`."),
    setting("group.consumer.min.heartbeat.interval.ms", int_from(1))
        .default("5000")
        .doc("The least that a group's `consumer.heartbeat.interval.ms` may be."),
    setting("group.consumer.max.heartbeat.interval.ms", int_from(1))
        .default("15000")
        .doc("The most that a group's `consumer.heartbeat.interval.ms` may be."),
    setting("group.consumer.assignment.interval.ms", int_from(0))
        .default("1000")
        .cluster_wide()
        .doc("The default of a group's `consumer.assignment.interval.ms`."),
    setting("group.consumer.min.assignment.interval.ms", int_from(0))
        .default("0")
        .doc("The least that a group's `consumer.assignment.interval.ms` may be."),
    setting("group.consumer.max.assignment.interval.ms", int_from(0))
        .default("15000")
        .doc("The most that a group's `consumer.assignment.interval.ms` may be."),
];

/// Assigning is quick enough to need no thread of its own.
pub(crate) const INERT_GROUP: &[Setting] = &[setting("consumer.assignor.offload.enable", Boolean).topic_only()];

/// Applications create topics with these, so they are checked and stored, though nothing reads them yet.
pub(crate) const INERT_TOPIC: &[Setting] = &[
    setting("file.delete.delay.ms", long_from(0)).on_broker("log.segment.delete.delay.ms"),
    setting("preallocate", Boolean).on_broker("log.preallocate"),
    setting("compression.lz4.level", int_between(1, 17)).cluster_wide(),
    setting("local.retention.ms", long_from(-2)).on_broker("log.local.retention.ms"),
    setting("local.retention.bytes", long_from(-2)).on_broker("log.local.retention.bytes"),
    setting("remote.copy.lag.ms", long_from(-1)).on_broker("log.remote.copy.lag.ms"),
    setting("remote.copy.lag.bytes", long_from(-1)).on_broker("log.remote.copy.lag.bytes"),
    setting("remote.log.copy.disable", Boolean).topic_only(),
    setting("remote.log.delete.on.disable", Boolean).topic_only(),
    setting("remote.storage.enable", Off("tiered storage")).topic_only(),
    setting("errors.deadletterqueue.group.enable", Boolean).topic_only(),
    setting("internal.segment.bytes", int_from(1)).topic_only(),
    // Kafka 4 dropped these two, but older applications still send them.
    setting("message.format.version", Text).topic_only(),
    setting("message.downconversion.enable", Boolean).topic_only(),
];

/// Tuning that Kampa has no use for, but that scripts change on a running Kafka and expect to read back.
pub(crate) const INERT_TUNING: &[Setting] = &[
    setting("background.threads", int_from(1)).cluster_wide(),
    setting("num.io.threads", int_from(1)).cluster_wide(),
    setting("num.network.threads", int_from(1)).cluster_wide(),
    setting("num.recovery.threads.per.data.dir", int_from(1)).cluster_wide(),
    setting("num.replica.fetchers", int_from(1)).cluster_wide(),
    setting("log.cleaner.threads", int_from(0)).cluster_wide(),
];

pub(crate) fn topic_settings() -> impl Iterator<Item = &'static Setting> {
    [TopicConfig::SETTINGS, Throttles::SETTINGS, INERT_TOPIC].into_iter().flatten()
}

pub(crate) fn group_settings() -> impl Iterator<Item = &'static Setting> {
    [GroupSettings::SETTINGS, INERT_GROUP].into_iter().flatten()
}

/// Every row, since even a topic's has keys on the broker.
pub(crate) fn rows() -> impl Iterator<Item = &'static Setting> {
    [NODE, BrokerConfig::SETTINGS, GROUP_DEFAULTS, INERT_TUNING].into_iter().flatten().chain(topic_settings())
}

pub(crate) fn broker_keys() -> impl Iterator<Item = Setting> {
    rows().flat_map(Setting::broker_keys)
}

pub(crate) fn broker_key(name: &str) -> Option<Setting> {
    broker_keys().find(|key| key.name == name)
}

pub(crate) fn topic_key(name: &str) -> Option<Setting> {
    topic_settings().find(|setting| setting.name == name).copied()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_key_has_two_rows() {
        for keys in [broker_keys().collect::<Vec<_>>(), topic_settings().copied().collect()] {
            let mut seen = BTreeSet::new();
            for key in keys {
                assert!(seen.insert(key.name), "{}", key.name);
            }
        }
    }

    #[test]
    fn every_default_is_allowed_and_normalized() {
        for key in broker_keys() {
            assert_eq!(key.default.and_then(|text| key.normalize(text).ok()).as_deref(), key.default, "{}", key.name);
        }
    }

    /// Otherwise a value that passed validation could panic when it is read.
    #[test]
    fn each_field_holds_the_extremes_of_its_row() {
        use crate::value::Kind;

        let extreme = |pick: usize| {
            move |setting: &Setting| {
                let text = match setting.kind {
                    Kind::Number { min, max, .. } => [min, max][pick % 2].to_string(),
                    OneOf(words) | AnyOf(words) => words[pick % words.len()].to_owned(),
                    _ => setting.default.unwrap_or_default().to_owned(),
                };
                setting.read(&text).unwrap()
            }
        };
        let broker = |pick| BrokerConfig::read(extreme(pick), true, true, vec![], vec![], String::new(), None);
        let read = |pick| (broker(pick).node_id, TopicConfig::read(extreme(pick)).zstd_level);
        assert_eq!(Vec::from_iter((0..6).map(read)), [(0, -131_072), (i32::MAX, 22)].repeat(3));
    }
}
