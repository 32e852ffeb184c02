//! `kafka-console-consumer`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kampa_client::consumer::{Consumer, ConsumerConfig, Subscription};
use kampa_client::{Client, Position, TopicPartition};
use kampa_host::Host;
use kampa_protocol::{ErrorCode, Offset, Str};

use super::printer::{Ending, PrintOptions, Printer, check_partition};
use super::settings::Settings;
use crate::admin::topic_pattern;
use crate::files::client_properties;
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Era, Error, Result, Tool, failure, misuse, warn};

/// A new group waits 3 s for more members by default. ZooKeeper's did not, and timeouts of its era do not allow for it.
const FIRST_REBALANCE: Duration = Duration::from_secs(4);

/// How long the group's coordinator gets for the last commit and the leave.
const CLOSE_WAIT: Duration = Duration::from_secs(15);

/// How long it still gets after a further signal, which may be the first one passed on by a wrapper.
const CLOSE_WAIT_IF_URGED: Duration = Duration::from_secs(1);

/// Print the records of a topic
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("topics").required(true))]
pub(crate) struct ConsoleConsumer {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The topic to read
    #[arg(long, group = "topics")]
    topic: Option<String>,
    /// Read every topic whose whole name matches
    #[arg(long, visible_alias = "whitelist", value_name = "REGEX", group = "topics")]
    include: Option<String>,
    /// Read every topic whose whole name does not match
    #[arg(long, value_name = "REGEX", group = "topics")]
    blacklist: Option<String>,
    /// Where the group has no offset, start at the first record, not after the last
    #[arg(long)]
    from_beginning: bool,
    /// Share the partitions with this group's members, and commit what has been printed
    #[arg(long)]
    group: Option<String>,
    /// Read only this partition, in no group
    #[arg(long, conflicts_with_all = ["group", "include", "blacklist"])]
    partition: Option<i32>,
    /// Where to start in that partition: an offset, earliest or latest
    #[arg(long, requires = "partition", conflicts_with = "from_beginning", value_parser = parse_start)]
    offset: Option<Start>,
    /// Stop when no record has come for this long
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<i64>,
    /// read_committed, or read_uncommitted (the default)
    #[arg(long, value_name = "LEVEL")]
    isolation_level: Option<String>,
    #[command(flatten)]
    print: PrintOptions,
    /// One of the consumer's settings
    #[arg(long, visible_alias = "consumer-property", value_name = "KEY=VALUE")]
    command_property: Vec<String>,
    /// A file of the consumer's settings
    #[arg(long, visible_alias = "consumer.config", value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// Delete the group's offsets first
    #[arg(long)]
    delete_consumer_offsets: bool,
    /// Print shutdown_complete at the end
    #[arg(long)]
    enable_systest_events: bool,
    #[arg(long, hide = true, conflicts_with = "zookeeper")]
    new_consumer: bool,
}

#[derive(Clone, Copy)]
enum Start {
    At(Offset),
    From(Position),
}

fn parse_start(text: &str) -> Result<Start, &'static str> {
    match &*text.to_lowercase() {
        "earliest" => Ok(Start::From(Position::Earliest)),
        "latest" => Ok(Start::From(Position::Latest)),
        number => {
            let offset = number.parse().ok().and_then(Offset::from_wire);
            offset.map(Start::At).ok_or("write earliest, latest, or a number that is not negative")
        }
    }
}

impl Tool for ConsoleConsumer {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let era = self.cluster.era();
        let mut printer = Printer::new(&self.print, era, host.clone())?;
        printer.timeout = self.timeout_ms.and_then(|millis| millis.try_into().ok()).map(Duration::from_millis);
        if era == Era::ZooKeeper {
            printer.start_up = FIRST_REBALANCE;
        }
        let settings = self.settings()?;
        let config = settings.consumer()?;
        if self.from_beginning && config.reset != Some(Position::Earliest) {
            return Err(settings.invalid("auto.offset.reset", "remove it, or else --from-beginning"));
        }
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        let mut consumer = match (&self.topic, self.partition) {
            (Some(topic), Some(index)) => self.assign(client, config, TopicPartition::new(topic, index)).await?,
            _ => self.subscribe(client, config, &settings).await?,
        };
        let ending = printer.print(&mut consumer).await;
        let closed = close(&*host, consumer).await;
        if let (Ok(Ending::Silence), Some(timeout)) = (&ending, printer.timeout) {
            warn!("No record came for {} ms", timeout.as_millis());
        }
        if !matches!(ending, Err(Error::ClosedPipe)) {
            warn!("Processed a total of {} messages", printer.written);
        }
        if self.enable_systest_events {
            crate::say!("shutdown_complete")?;
        }
        closed?;
        ending.map(drop)
    }
}

impl ConsoleConsumer {
    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings(client_properties(self.command_config.as_deref(), &self.command_property)?);
        if let (Some(option), Some(setting)) = (&self.group, settings.text("group.id"))
            && option != setting
        {
            return Err(misuse!("--group is {option}, but group.id is {setting}; keep one of them"));
        }
        settings.set("group.id", self.group.as_ref())?;
        settings.set("isolation.level", self.isolation_level.as_ref())?;
        settings.default_to("client.id", "console-consumer")?;
        settings.default_to("auto.offset.reset", if self.from_beginning { "earliest" } else { "latest" })?;
        if settings.text("group.id").is_none() {
            // Nobody will come back for the offsets of a group with a random name.
            settings.default_to("enable.auto.commit", false)?;
        }
        Ok(settings)
    }

    async fn assign(&self, client: Client, mut config: ConsumerConfig, partition: TopicPartition) -> Result<Consumer> {
        super::attend(&client).await?;
        check_partition(&client, &partition).await?;
        let mut offset = None;
        match self.offset {
            Some(Start::At(at)) => offset = Some(at),
            Some(Start::From(position)) => config.reset = Some(position),
            None => config.reset = Some(if self.from_beginning { Position::Earliest } else { Position::Latest }),
        }
        Ok(Consumer::assign(client, config, [(partition, offset)].into()))
    }

    async fn subscribe(&self, client: Client, config: ConsumerConfig, settings: &Settings) -> Result<Consumer> {
        let topics = match (&self.topic, &self.include, &self.blacklist) {
            (Some(list), ..) if self.cluster.era() == Era::ZooKeeper => {
                Subscription::Topics(list.split(',').map(|name| name.trim().into()).collect())
            }
            (Some(topic), ..) => Subscription::Topics(vec![topic.into()]),
            (_, Some(pattern), _) => matching(pattern, true)?,
            (.., pattern) => matching(pattern.as_deref().unwrap_or_default(), false)?,
        };
        let random = format!("console-consumer-{}", client.host().random() % 100_000);
        let group = settings.group(settings.text("group.id").unwrap_or(&random))?;
        super::attend(&client).await?;
        if self.delete_consumer_offsets {
            delete_offsets(&client, &group.id).await?;
        } else if self.from_beginning && self.cluster.era() == Era::ZooKeeper && group.id != random {
            refuse_old_offsets(&client, &group.id).await?;
        }
        Ok(Consumer::subscribe(client, config, group, topics))
    }
}

pub(super) async fn close(host: &dyn Host, consumer: Consumer) -> Result {
    let signal = interruption()?;
    let urged = async {
        signal.await;
        host.sleep(CLOSE_WAIT_IF_URGED).await;
    };
    tokio::select! {
        closed = consumer.close() => return Ok(closed?),
        () = urged => {}
        () = host.sleep(CLOSE_WAIT) => {}
    }
    Err(failure!("the group's coordinator has not answered, so records may be printed again; check that broker"))
}

/// The topics that match `pattern`, or with `wanted` false, those that do not.
pub(super) fn matching(pattern: &str, wanted: bool) -> Result<Subscription> {
    let regex = topic_pattern(pattern)?;
    Ok(Subscription::Matching(Box::new(move |name| regex.is_match(name) == wanted)))
}

async fn refuse_old_offsets(client: &Client, group: &Str) -> Result {
    if client.committed(group, None).await?.is_empty() {
        return Ok(());
    }
    warn!(
        "Found previous offset information for this group {group}. \
         Please use --delete-consumer-offsets to delete previous offsets metadata"
    );
    Err(Error::Reported)
}

async fn delete_offsets(client: &Client, group: &Str) -> Result {
    match client.delete_group(group).await {
        Err(error) if error.code() != Some(ErrorCode::GROUP_ID_NOT_FOUND) => Err(error.into()),
        _ => Ok(()),
    }
}
