//! What to do about broker keys that are not in the table: the rest of those that Kafka 0.11, 2.1 and 4.4 know.

use crate::problem::Problem;
use crate::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It tunes machinery that Kampa does not have, and nothing is lost.
    Harmless,
    /// It belongs to this feature, which Kampa lacks, and running without is safe.
    Lacking(&'static str),
    /// Ignoring it would drop a protection, unless its value is empty or `off`.
    Unsafe { feature: &'static str, off: &'static str },
    /// It once decided what this key decides now.
    Superseded(&'static str),
}

use Verdict::{Harmless, Lacking, Superseded, Unsafe};

/// Keys, with spaces between them. A final `*` matches any ending, and the first match wins.
pub(crate) const VERDICTS: &[(Verdict, &str)] = &[
    (Unsafe { feature: "access control", off: "" }, "authorizer.class.name"),
    (
        Unsafe {
            feature: "a custom way to name principals",
            off: "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder",
        },
        "principal.builder.class",
    ),
    (Unsafe { feature: "a policy plug-in", off: "" }, "create.topic.policy.class.name alter.config.policy.class.name"),
    (Unsafe { feature: "a quota plug-in", off: "" }, "client.quota.callback.class"),
    (Unsafe { feature: "default quotas", off: table::LONG_MAX }, "quota.producer.default quota.consumer.default"),
    (Unsafe { feature: "config providers", off: "" }, "config.providers"),
    (Unsafe { feature: "TLS or SASL between brokers", off: "PLAINTEXT" }, "security.inter.broker.protocol"),
    (Unsafe { feature: "tiered storage", off: "false" }, "remote.log.storage.system.enable"),
    (FINER_LIMITS, "max.connections.per.ip max.connections.per.ip.overrides max.connection.creation.rate"),
    (Unsafe { feature: "TLS to the controllers", off: "false" }, "zookeeper.ssl.client.enable"),
    (Unsafe { feature: "access control", off: "false" }, "zookeeper.set.acl"),
    (Superseded("log.message.timestamp.before.max.ms"), "log.message.timestamp.difference.max.ms"),
    (
        Harmless,
        "add.partitions.to.txn.* broker.heartbeat.interval.ms broker.session.timeout.ms
         controlled.shutdown.* controller.performance.* controller.quorum.append.linger.ms
         controller.quorum.auto.join.enable controller.quorum.election.* controller.quorum.fetch.*
         controller.quorum.request.timeout.ms controller.quorum.retry.backoff.ms controller.socket.timeout.ms
         delete.records.purgatory.purge.interval.requests early.start.listeners fetch.purgatory.purge.interval.requests
         group.coordinator.append.linger.ms group.coordinator.background.threads
         group.coordinator.cached.buffer.max.bytes group.coordinator.threads initial.broker.registration.timeout.ms
         inter.broker.protocol.version internal.metadata.* log.dir.failure.timeout.ms
         log.flush.offset.checkpoint.interval.ms log.flush.start.offset.checkpoint.interval.ms log.initial.task.delay.ms
         log.message.downconversion.enable log.message.format.version metadata.log.max.* metadata.log.segment.*
         metadata.max.* num.replica.alter.log.dirs.threads offsets.commit.required.acks offsets.load.buffer.size
         offsets.topic.compression.codec password.encoder.* producer.id.expiration.check.interval.ms
         producer.purgatory.purge.interval.requests queued.max.requests request.timeout.ms
         server.max.startup.time.ms share.coordinator.threads share.fetch.purgatory.purge.interval.requests
         socket.connection.setup.* unstable.api.versions.enable unstable.feature.versions.enable zookeeper.*",
    ),
    // The stock file sets these only so that one broker is enough.
    (Harmless, "share.coordinator.state.topic.replication.factor share.coordinator.state.topic.min.isr"),
    // A listener that would use these is refused on its own account.
    (Lacking("TLS"), "ssl.* security.providers"),
    (Lacking("SASL"), "sasl.* connections.max.reauth.ms connection.failed.authentication.delay.ms"),
    (Lacking("access control"), "super.users allow.everyone.if.no.acl.found"),
    (Lacking("config providers"), "config.providers.*"),
    (Lacking("delegation tokens"), "delegation.token.*"),
    (Harmless, "log.cleaner.io.buffer.*"),
    (Lacking("two-phase commit"), "transaction.two.phase.commit.enable"),
    // A transaction is aborted the moment that it times out, and a partition always checks it with the coordinator.
    (
        Harmless,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms transaction.partition.verification.enable
         transaction.state.log.load.buffer.size",
    ),
    (
        Lacking("list of group protocols: it serves the classic and the consumer one"),
        "group.coordinator.rebalance.protocols",
    ),
    (Harmless, "group.consumer.assignor.offload.enable group.consumer.regex.refresh.interval.ms"),
    (Lacking("share groups"), "group.share.* share.coordinator.* errors.deadletterqueue.*"),
    (Lacking("streams groups"), "group.streams.*"),
    (Lacking("tiered storage"), "remote.* rsm.config.* rlmm.config.* follower.fetch.last.tiered.offset.enable"),
    (Lacking("plug-in for choosing replicas"), "replica.selector.class"),
    (Harmless, "replica.* replication.quota.* leader.imbalance.* unclean.leader.election.interval.ms"),
    (Lacking("quotas"), "quota.window.* controller.quota.* alter.log.dirs.replication.quota.*"),
    (Lacking("metrics"), "metric.reporters metrics.* kafka.metrics.* telemetry.max.bytes"),
    (Lacking("limit on requests apart from memory.budget.bytes"), "queued.max.request.bytes"),
    (Lacking("cordoned folders"), "cordoned.log.dirs"),
];

const FINER_LIMITS: Verdict = Unsafe { feature: "connection limits by address, listener or rate", off: "2147483647" };

pub(crate) fn verdict(key: &str) -> Option<Verdict> {
    let Some(scoped) = key.strip_prefix("listener.name.") else { return listed(key) };
    match scoped.split_once('.')?.1 {
        "max.connections" => Some(FINER_LIMITS),
        "num.network.threads" => Some(Harmless),
        // A SASL mechanism's name may stand between the listener's and the key.
        key => listed(key).or_else(|| listed(key.split_once('.')?.1)),
    }
}

fn listed(key: &str) -> Option<Verdict> {
    VERDICTS.iter().find(|(_, patterns)| matches_any(patterns, key)).map(|&(verdict, _)| verdict)
}

pub(crate) fn matches_any(patterns: &str, key: &str) -> bool {
    let matches = |pattern: &str| pattern.strip_suffix('*').map_or(key == pattern, |prefix| key.starts_with(prefix));
    patterns.split_whitespace().any(matches)
}

/// The complaint about a key that neither Kampa nor Kafka knows on a broker.
pub(crate) fn unknown(key: &str) -> Problem {
    if let Some(broker_name) = table::topic_key(key).and_then(|setting| setting.broker_name) {
        return Problem::Unknown { key: key.to_owned(), nearest: Some(broker_name) };
    }
    let listed = VERDICTS.iter().flat_map(|(_, patterns)| patterns.split_whitespace());
    Problem::unknown(key, table::broker_keys().map(|key| key.name).chain(listed.filter(|name| !name.ends_with('*'))))
}
