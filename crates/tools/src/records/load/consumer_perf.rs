//! `kafka-consumer-perf-test`.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use kampa_client::consumer::{Consumer, Event, Subscription};
use kampa_client::{Client, Samples};
use kampa_host::Host;
use kampa_protocol::batch::Scratch;

use super::metrics::Metrics;
use super::{ClientOptions, MEGABYTE, per_second};
use crate::records::attend;
use crate::records::console_consumer::{close, matching};
use crate::tool::interruption;
use crate::{Call, ClusterOptions, Error, Result, Tool, progress_bar, say};

const COLUMNS: &str = "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, rebalance.time.ms, \
                       fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec";

/// Measure how fast records can be read
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("topics").required(true))]
pub(crate) struct ConsumerPerf {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// The topic to read
    #[arg(long, group = "topics")]
    topic: Option<String>,
    /// Read every topic whose whole name matches
    #[arg(long, value_name = "REGEX", group = "topics")]
    include: Option<String>,
    /// Stop after at least this many records
    #[arg(long, visible_alias = "messages", value_name = "COUNT")]
    num_records: u64,
    /// The group to read in [default: a new one]
    #[arg(long)]
    group: Option<String>,
    /// Where the group has no offset, start after the last record, not at the first
    #[arg(long)]
    from_latest: bool,
    /// About the most to fetch of a partition at a time
    #[arg(long, value_name = "BYTES")]
    fetch_size: Option<u32>,
    /// Stop when no record has come for this long
    #[arg(long, value_name = "MS", default_value_t = 10_000, num_args = 0..=1, default_missing_value = "10000")]
    timeout: u64,
    /// Report on each interval, not on the whole
    #[arg(long)]
    show_detailed_stats: bool,
    /// How long those intervals are
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(i64).range(1..))]
    reporting_interval: i64,
    /// Leave out the names of the columns
    #[arg(long)]
    hide_header: bool,
    /// How to show times, with yyyy, MM, dd, HH, mm, ss and SSS
    #[arg(long, value_name = "FORMAT", default_value = "yyyy-MM-dd HH:mm:ss:SSS")]
    date_format: String,
    /// At the end, print what the client has measured of its fetches and rebalances
    #[arg(long)]
    print_metrics: bool,
    #[command(flatten)]
    client: ClientOptions,
    /// Tuning for Java's consumers, which this one does not need.
    #[arg(long, hide = true, aliases = ["threads", "num-fetch-threads"])]
    socket_buffer_size: Vec<u32>,
    #[arg(long, hide = true)]
    new_consumer: bool,
}

/// What had been done by some time.
#[derive(Clone, Copy, Default)]
struct Progress {
    at: i64,
    records: u64,
    bytes: usize,
    /// The milliseconds that each rebalance took.
    rebalances: Samples,
}

impl Progress {
    /// The totals so far, and the rates since `earlier`.
    fn columns(&self, earlier: &Self) -> String {
        let (millis, joining) = (self.at - earlier.at, (self.rebalances.total - earlier.rebalances.total) as i64);
        let (megabytes, records) =
            ((self.bytes - earlier.bytes) as f64 / MEGABYTE, (self.records - earlier.records) as f64);
        format!(
            "{:.4}, {:.4}, {}, {:.4}, {joining}, {}, {:.4}, {:.4}",
            self.bytes as f64 / MEGABYTE,
            per_second(megabytes, millis),
            self.records,
            per_second(records, millis),
            millis - joining,
            per_second(megabytes, millis - joining),
            per_second(records, millis - joining),
        )
    }

    fn metrics(&self, start: &Self, client: &Client) -> Metrics {
        let meters = client.meters();
        Metrics::new(client, self.at - start.at)
            .count("consumer-fetch-manager-metrics:records-consumed", self.records as f64)
            .count("consumer-fetch-manager-metrics:bytes-consumed", meters.fetched_bytes.total)
            .count("consumer-fetch-manager-metrics:fetch", meters.fetch_millis.count as f64)
            .spread("consumer-fetch-manager-metrics:fetch-size", meters.fetched_bytes)
            .spread("consumer-fetch-manager-metrics:fetch-latency", meters.fetch_millis)
            .value("consumer-coordinator-metrics:rebalance-total", self.rebalances.count as f64)
            .spread("consumer-coordinator-metrics:rebalance-latency", self.rebalances)
    }
}

impl Tool for ConsumerPerf {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let mut settings = self.client.settings("perf-consumer-client")?;
        settings.set("max.partition.fetch.bytes", self.fetch_size)?;
        settings.set("auto.offset.reset", Some(if self.from_latest { "latest" } else { "earliest" }))?;
        let random = format!("perf-consumer-{}", host.random() % 100_000);
        let (config, group) = (settings.consumer()?, settings.group(self.group.as_ref().unwrap_or(&random))?);
        let topics = match &self.include {
            Some(pattern) => matching(pattern, true)?,
            None => Subscription::Topics(self.topic.iter().map(Into::into).collect()),
        };
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        attend(&client).await?;
        if !self.hide_header {
            say!("{}, {COLUMNS}", if self.show_detailed_stats { "time, threadId" } else { "start.time, end.time" })?;
        }
        let mut consumer = Consumer::subscribe(client.clone(), config, group, topics);
        let outcome = tokio::select! {
            outcome = self.measure(&client, &mut consumer) => outcome,
            signal = interruption()? => Err(Error::Signalled(signal)),
        };
        close(&*host, consumer).await?;
        outcome
    }
}

impl ConsumerPerf {
    async fn measure(&self, client: &Client, consumer: &mut Consumer) -> Result {
        let (host, bar) = (client.host(), progress_bar("Reading", self.num_records));
        let start = Progress { at: host.unix_millis(), ..Progress::default() };
        let (mut progress, mut reported, mut scratch) = (start, start, Scratch::new());
        while progress.records < self.num_records {
            let event = host.timeout_at(host.now() + Duration::from_millis(self.timeout), consumer.next()).await;
            let before = std::mem::replace(&mut progress.at, host.unix_millis());
            match event.transpose()? {
                Some(Event::Records(fetched)) => {
                    fetched.visit(&mut scratch, |_, record| {
                        progress.records += 1;
                        progress.bytes +=
                            [record.key, record.value].into_iter().flatten().map(<[u8]>::len).sum::<usize>();
                        ControlFlow::<()>::Continue(())
                    })?;
                    consumer.mark(&fetched.partition, fetched.next);
                    bar.set_position(progress.records);
                }
                Some(Event::Assigned(_)) => progress.rebalances.add((progress.at - before) as f64),
                Some(Event::Revoked(_)) => {}
                None => {
                    bar.finish_and_clear();
                    say!(
                        "WARNING: Exiting before consuming the expected number of records: timeout ({} ms) exceeded. \
                         You can use the --timeout option to increase the timeout.",
                        self.timeout
                    )?;
                    break;
                }
            }
            if self.show_detailed_stats
                && progress.records > reported.records
                && progress.at - reported.at >= self.reporting_interval
            {
                bar.suspend(|| say!("{}, 0, {}", self.time(progress.at)?, progress.columns(&reported)))?;
                reported = progress;
            }
        }
        drop(bar);
        if !self.show_detailed_stats {
            say!("{}, {}, {}", self.time(start.at)?, self.time(progress.at)?, progress.columns(&start))?;
        }
        if self.print_metrics { progress.metrics(&start, client).say() } else { Ok(()) }
    }

    fn time(&self, millis: i64) -> Result<String> {
        let time = jiff::Timestamp::from_millisecond(millis)?.to_zoned_datetime(TimeZone::system());
        let parts =
            [("yyyy", "%Y"), ("MM", "%m"), ("dd", "%d"), ("HH", "%H"), ("mm", "%M"), ("ss", "%S"), ("SSS", "%3f")];
        let fill = |text: String, (name, format): (&str, &str)| text.replace(name, &time.strftime(format).to_string());
        Ok(parts.into_iter().fold(self.date_format.replace('\'', ""), fill))
    }
}
