//! Java clients' properties, as the settings of this client. Those that only tune Java's are passed over.

use std::str::FromStr;
use std::time::Duration;

use kampa_client::consumer::{Assignor, ConsumerConfig, GroupConfig};
use kampa_client::producer::{Acks, ProducerConfig, TransactionConfig};
use kampa_client::{Isolation, Position};
use kampa_config::{Problem, Properties, nearest};
use kampa_protocol::batch::Compression;

use super::simple_name;
use crate::{Error, Result, failure, warn};

/// The settings that every kind of client has.
pub(super) const COMMON_KEYS: &[&str] = &[
    "bootstrap.servers",
    "security.protocol",
    "client.id",
    "request.timeout.ms",
    "socket.connection.setup.timeout.ms",
];

const PRODUCER_KEYS: &[&str] = &[
    "acks",
    "enable.idempotence",
    "compression.type",
    "batch.size",
    "max.request.size",
    "buffer.memory",
    "max.in.flight.requests.per.connection",
    "retries",
    "delivery.timeout.ms",
    "metadata.max.age.ms",
    "transactional.id",
    "transaction.timeout.ms",
    "partitioner.class",
];

const CONSUMER_KEYS: &[&str] = &[
    "auto.offset.reset",
    "isolation.level",
    "allow.auto.create.topics",
    "exclude.internal.topics",
    "fetch.min.bytes",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "max.partition.fetch.bytes",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "enable.auto.commit",
    "auto.commit.interval.ms",
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "partition.assignment.strategy",
];

/// The most slips of the finger between a name and the one that was meant. At more, Java's own names would match.
const SLIPS_MAX: usize = 2;

/// Typed values, whose errors say where the value was written.
pub(crate) struct Settings(pub(crate) Properties);

impl Settings {
    /// Sets `key` from a command-line option, if that was given.
    pub(super) fn set(&mut self, key: &str, value: Option<impl std::fmt::Display>) -> Result {
        Ok(value.map_or(Ok(()), |value| self.0.set_override(&format!("{key}={value}")))?)
    }

    /// Sets `key`, unless it has a value.
    pub(super) fn default_to(&mut self, key: &str, value: impl std::fmt::Display) -> Result {
        self.set(key, self.text(key).is_none().then_some(value))
    }

    /// A value without the spaces around it. An empty one counts as none.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(str::trim).filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, key: &str, cure: &str) -> Result<&str> {
        self.text(key).ok_or_else(|| self.invalid(key, cure))
    }

    /// A value in which spaces count.
    pub(super) fn bytes_or(&self, key: &str, default: &str) -> Vec<u8> {
        self.0.get(key).unwrap_or(default).into()
    }

    /// A value as `parse` reads it. `cure` completes the message for one that it cannot.
    pub(super) fn parsed<T>(&self, key: &str, cure: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        self.text(key).map(|value| parse(value).ok_or_else(|| self.invalid(key, cure))).transpose()
    }

    pub(super) fn invalid(&self, key: &str, cure: &str) -> Error {
        let place = match self.0.origin(key) {
            Some(kampa_config::Origin::File { name, line }) => format!("{name}:{line}: "),
            _ => String::new(),
        };
        match self.text(key) {
            Some(value) => failure!("{place}{key} cannot be {value:?}; {cure}"),
            None => failure!("{place}{key} has no value; {cure}"),
        }
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| value.parse().ok().filter(|_| !value.starts_with('-'));
        self.parsed(key, "give a whole number, not below 0", parse)
    }

    pub(crate) fn millis(&self, key: &str) -> Result<Option<Duration>> {
        Ok(self.number(key)?.map(Duration::from_millis))
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let find = |value: &str| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).map(|found| found.1);
        self.parsed(key, &format!("write {}", names.join(" or ")), find)
    }

    pub(super) fn refuse(&self, key: &str, cure: &str) -> Result {
        self.parsed::<()>(key, cure, |_| None).map(drop)
    }

    /// Warns of each name that is nearly one of `known`. Those that are far from all may be Java's, and pass.
    pub(super) fn warn_of_slips(&self, known: &[&[&'static str]]) {
        let known = known.concat();
        for (key, _) in self.0.iter().filter(|(key, _)| !known.contains(key)) {
            if let Some(meant) = nearest(key, known.iter().copied()).filter(|meant| meant.slips <= SLIPS_MAX) {
                warn!("warning: {}", Problem::Unknown { key: key.into(), nearest: Some(meant.name) });
            }
        }
    }

    pub(super) fn producer(&self) -> Result<ProducerConfig> {
        self.refuse("transactional.id", "remove it, since this producer has no transactions")?;
        self.committing_producer()
    }

    /// For a tool that commits the transactions that `transactional.id` asks for.
    pub(super) fn committing_producer(&self) -> Result<ProducerConfig> {
        self.warn_of_slips(&[COMMON_KEYS, PRODUCER_KEYS]);
        self.refuse("partitioner.class", "remove it, since this producer runs no Java")?;
        let acks = [("all", Acks::All), ("-1", Acks::All), ("1", Acks::Leader), ("0", Acks::None)];
        let usual = ProducerConfig::with_acks(self.choice("acks", &acks)?.unwrap_or_default());
        let idempotent = self.flag("enable.idempotence")?.unwrap_or(usual.idempotent);
        if idempotent && usual.acks != Acks::All {
            return Err(self.invalid("enable.idempotence", "remove it, or set acks=all"));
        }
        let timeout = self.millis("transaction.timeout.ms")?;
        let transactions = self.text("transactional.id").map(TransactionConfig::new);
        if transactions.is_some() && !idempotent {
            return Err(self.invalid("transactional.id", "remove it, or set acks=all and enable.idempotence=true"));
        }
        let codecs = Compression::ALL.map(|codec| (codec.name(), codec));
        Ok(ProducerConfig {
            idempotent,
            transactions: transactions.map(|it| TransactionConfig { timeout: timeout.unwrap_or(it.timeout), ..it }),
            compression: self.choice("compression.type", &codecs)?.unwrap_or(usual.compression),
            batch_bytes: self.number("batch.size")?.unwrap_or(usual.batch_bytes),
            request_bytes: self.number("max.request.size")?.unwrap_or(usual.request_bytes),
            buffer_bytes: self.number("buffer.memory")?.unwrap_or(usual.buffer_bytes),
            in_flight: self.number("max.in.flight.requests.per.connection")?.unwrap_or(usual.in_flight),
            retries: self.number("retries")?.unwrap_or(usual.retries),
            delivery_timeout: self.millis("delivery.timeout.ms")?.unwrap_or(usual.delivery_timeout),
            metadata_max_age: self.millis("metadata.max.age.ms")?.unwrap_or(usual.metadata_max_age),
            ..usual
        })
    }

    pub(super) fn consumer(&self) -> Result<ConsumerConfig> {
        self.warn_of_slips(&[COMMON_KEYS, CONSUMER_KEYS]);
        let usual = ConsumerConfig::default();
        let (earliest, latest) = (Some(Position::Earliest), Some(Position::Latest));
        let resets =
            [("earliest", earliest), ("latest", latest), ("none", None), ("smallest", earliest), ("largest", latest)];
        let levels = [("read_uncommitted", Isolation::ReadUncommitted), ("read_committed", Isolation::ReadCommitted)];
        Ok(ConsumerConfig {
            reset: self.choice("auto.offset.reset", &resets)?.unwrap_or(usual.reset),
            isolation: self.choice("isolation.level", &levels)?.unwrap_or(usual.isolation),
            create_topics: self.flag("allow.auto.create.topics")?.unwrap_or(usual.create_topics),
            hide_internal: self.flag("exclude.internal.topics")?.unwrap_or(usual.hide_internal),
            min_bytes: self.number("fetch.min.bytes")?.unwrap_or(usual.min_bytes),
            max_wait: self.millis("fetch.max.wait.ms")?.unwrap_or(usual.max_wait),
            max_bytes: self.number("fetch.max.bytes")?.unwrap_or(usual.max_bytes),
            partition_max_bytes: self.number("max.partition.fetch.bytes")?.unwrap_or(usual.partition_max_bytes),
            ..usual
        })
    }

    pub(super) fn group(&self, id: &str) -> Result<GroupConfig> {
        self.choice("group.protocol", &[("classic", ())])?;
        let usual = GroupConfig::new(id);
        let commits = self.flag("enable.auto.commit")?.or(self.flag("auto.commit.enable")?).unwrap_or(true);
        let strategy =
            self.parsed("partition.assignment.strategy", "list RangeAssignor or RoundRobinAssignor", assignors);
        Ok(GroupConfig {
            instance_id: self.text("group.instance.id").map(Into::into),
            auto_commit: self.millis("auto.commit.interval.ms")?.or(usual.auto_commit).filter(|_| commits),
            session_timeout: self.millis("session.timeout.ms")?.unwrap_or(usual.session_timeout),
            rebalance_timeout: self.millis("max.poll.interval.ms")?.unwrap_or(usual.rebalance_timeout),
            heartbeat_interval: self.millis("heartbeat.interval.ms")?.unwrap_or(usual.heartbeat_interval),
            assignors: strategy?.unwrap_or(usual.assignors),
            id: usual.id,
        })
    }
}

/// Those of a list of classes that this client has, unless there are none.
fn assignors(list: &str) -> Option<Vec<Assignor>> {
    let known = list.split(',').filter_map(|class| match simple_name(class) {
        "RangeAssignor" | "range" => Some(Assignor::Range),
        "RoundRobinAssignor" | "roundrobin" => Some(Assignor::RoundRobin),
        _ => None,
    });
    Some(known.collect()).filter(|known: &Vec<_>| !known.is_empty())
}
