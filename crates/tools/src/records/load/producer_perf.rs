//! `kafka-producer-perf-test`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use kampa_client::producer::{Delivery, Message, Producer};
use kampa_host::Host;
use tokio::sync::mpsc::UnboundedReceiver;

use super::metrics::Metrics;
use super::pace::Pace;
use super::{ClientOptions, MEGABYTE, letters, per_second};
use crate::files::read_text;
use crate::records::attend;
use crate::{Call, ClusterOptions, Result, Tool, failure, misuse, progress_bar, say};

/// Payloads are cut from this many random letters, which is more than a codec's window sees of a batch.
const LETTERS: usize = 2 << 20;

const USUAL_TRANSACTION_MS: i64 = 3000;

/// Measure how fast records can be written, and how long each takes
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("payload").required(true))]
pub(crate) struct ProducerPerf {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Where the records go
    #[arg(long)]
    topic: String,
    /// How many to send
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    num_records: u64,
    /// Records a second, or -1 for no limit
    #[arg(long, value_name = "RATE", value_parser = Pace::parse)]
    throughput: Pace,
    /// Send this many random letters in each record
    #[arg(long, value_name = "BYTES", group = "payload", value_parser = clap::value_parser!(u32).range(..1 << 30))]
    record_size: Option<u32>,
    /// Send lines of this file, chosen at random
    #[arg(long, value_name = "FILE", group = "payload")]
    payload_file: Option<PathBuf>,
    /// Send 0, 1, 2 and so on
    #[arg(long, group = "payload")]
    payload_monotonic: bool,
    /// What separates the file's payloads, if not line breaks
    #[arg(long, value_name = "REGEX", default_value = r"\r?\n", hide_default_value = true)]
    payload_delimiter: regex::Regex,
    /// How keys are chosen
    #[arg(long, value_name = "HOW", default_value = "none", requires_ifs = [("range", "record_key_range"), ("random", "record_key_range")])]
    key_distribution: Keys,
    /// How many different keys there are
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    record_key_range: Option<u64>,
    /// What the random choices start from
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    random_seed: i64,
    /// Also report on the records after this many
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    warmup_records: u64,
    /// How often to report progress
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(i64).range(1..))]
    reporting_interval: i64,
    /// Write in transactions, as this producer [default: a random one]
    #[arg(long, value_name = "ID")]
    transactional_id: Option<String>,
    /// Write in transactions, and commit each at this age [default: 3000]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(i64).range(1..))]
    transaction_duration_ms: Option<i64>,
    /// At the end, print what the client has measured of its batches and requests
    #[arg(long)]
    print_metrics: bool,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Keys {
    None,
    Range,
    Random,
}

/// Each record's value follows from its number, so nothing has to be remembered of those on their way.
enum Payloads {
    Letters { pool: Vec<u8>, size: usize },
    Choice { choices: Vec<String>, seed: u64 },
    Numbers,
}

impl Payloads {
    fn get(&self, number: u64) -> Cow<'_, [u8]> {
        match self {
            Self::Letters { pool, size } => pool[(number as usize).wrapping_mul(*size) % LETTERS..][..*size].into(),
            Self::Choice { choices, seed } => {
                choices[Rng::with_seed(seed ^ number).usize(..choices.len())].as_bytes().into()
            }
            Self::Numbers => number.to_string().into_bytes().into(),
        }
    }
}

/// The records delivered in some stretch of time.
#[derive(Default)]
struct Tally {
    since: i64,
    records: u64,
    bytes: u64,
    total_latency: u64,
    /// How many records took each number of milliseconds.
    latencies: Vec<u64>,
}

impl Tally {
    fn since(since: i64) -> Self {
        Self { since, ..Self::default() }
    }

    fn add(&mut self, latency: usize, bytes: usize) {
        self.latencies.resize(self.latencies.len().max(latency + 1), 0);
        self.latencies[latency] += 1;
        self.records += 1;
        self.bytes += bytes as u64;
        self.total_latency += latency as u64;
    }

    /// The rates and latencies, with the given numbers of decimals.
    fn figures(&self, now: i64, rate_decimals: usize, decimals: usize) -> String {
        let [records, megabytes] =
            [self.records as f64, self.bytes as f64 / MEGABYTE].map(|amount| per_second(amount, now - self.since));
        let (mean, max) = (self.total_latency as f64 / self.records as f64, (self.latencies.len() - 1) as f64);
        format!(
            "{records:.rate_decimals$} records/sec ({megabytes:.2} MB/sec), {mean:.decimals$} ms avg latency, \
             {max:.decimals$} ms max latency"
        )
    }

    fn summarize(&self, now: i64, what: &str) -> Result {
        let [p50, p95, p99, p999] = [500, 950, 990, 999].map(|permille| {
            let mut below = 0;
            let is_past = |count: &u64| {
                below += count;
                below > self.records * permille / 1000
            };
            self.latencies.iter().position(is_past).unwrap_or_default()
        });
        let figures = self.figures(now, 6, 2);
        say!("{} {what} sent, {figures}, {p50} ms 50th, {p95} ms 95th, {p99} ms 99th, {p999} ms 99.9th.", self.records)
    }
}

/// When the records that are on their way were sent.
#[derive(Default)]
struct SendTimes(VecDeque<Burst>);

/// The records that were sent in one millisecond.
struct Burst {
    first_number: u64,
    at: i64,
    undelivered: u64,
}

impl SendTimes {
    fn sent(&mut self, number: u64, now: i64) {
        match self.0.back_mut() {
            Some(last) if last.at == now => last.undelivered += 1,
            _ => self.0.push_back(Burst { first_number: number, at: now, undelivered: 1 }),
        }
    }

    /// When a record was sent. It is forgotten, so that a run of days takes no more memory than one of seconds.
    fn delivered(&mut self, number: u64) -> i64 {
        let place = self.0.partition_point(|burst| burst.first_number <= number) - 1;
        let burst = &mut self.0[place];
        burst.undelivered -= 1;
        let at = burst.at;
        while self.0.pop_front_if(|burst| burst.undelivered == 0).is_some() {}
        at
    }
}

impl Tool for ProducerPerf {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        if self.warmup_records >= self.num_records {
            return Err(misuse!("--warmup-records must be less than --num-records"));
        }
        if self.record_key_range.is_some() && matches!(self.key_distribution, Keys::None) {
            return Err(misuse!("--record-key-range needs --key-distribution range or random"));
        }
        let (payloads, mut settings) = (self.payloads()?, self.client.settings("perf-producer-client")?);
        settings.set("transactional.id", self.transactional_id.as_ref())?;
        if self.transaction_duration_ms.is_some() {
            settings.default_to("transactional.id", format!("performance-producer-{:x}", host.random()))?;
        }
        let config = settings.committing_producer()?;
        let transaction_ms =
            (config.transactions.as_ref()).map(|_| self.transaction_duration_ms.unwrap_or(USUAL_TRANSACTION_MS));
        let client = self.cluster.connect(call, host.clone(), &settings.0).await?;
        attend(&client).await?;
        if self.warmup_records > 0 {
            let count = self.warmup_records;
            say!("Warmup first {count} records. Steady state results will print after the complete test summary.")?;
        }
        let (mut producer, times) = (Producer::new(client.clone(), config), RefCell::default());
        let (deliveries, start) = (producer.deliveries(), host.unix_millis());
        tokio::try_join!(
            self.report(&*host, deliveries, &payloads, &times),
            self.send(&*host, producer, transaction_ms, &payloads, &times)
        )?;
        if !self.print_metrics {
            return Ok(());
        }
        let meters = client.meters();
        Metrics::new(&client, host.unix_millis() - start)
            .count("producer-metrics:record-send", meters.produced_records.total)
            .spread("producer-metrics:batch-size", meters.batch_bytes)
            .spread("producer-metrics:request-latency", meters.produce_millis)
            .value("producer-metrics:records-per-request-avg", meters.produced_records.mean())
            .count("producer-metrics:request", meters.produced_records.count as f64)
            .say()
    }
}

impl ProducerPerf {
    fn payloads(&self) -> Result<Payloads> {
        let seed = self.random_seed.cast_unsigned();
        if let Some(size) = self.record_size.map(|size| size as usize) {
            return Ok(Payloads::Letters { pool: letters(&mut Rng::with_seed(seed), LETTERS + size), size });
        }
        let Some(path) = &self.payload_file else { return Ok(Payloads::Numbers) };
        let text = read_text(path)?;
        let choices: Vec<_> =
            self.payload_delimiter.split(&text).filter(|one| !one.is_empty()).map(Into::into).collect();
        if choices.is_empty() {
            return Err(failure!("{path:?} is empty; put a payload on each line"));
        }
        say!("Reading payloads from: {}", std::path::absolute(path)?.display())?;
        say!("Number of records read: {}", choices.len())?;
        Ok(Payloads::Choice { choices, seed })
    }

    async fn send(
        &self,
        host: &dyn Host,
        mut producer: Producer,
        transaction_ms: Option<i64>,
        payloads: &Payloads,
        times: &RefCell<SendTimes>,
    ) -> Result {
        let (start, mut random) = (host.now(), Rng::with_seed(self.random_seed.cast_unsigned()));
        let keys = self.record_key_range.unwrap_or(1);
        let mut begun_at = None;
        for number in 0..self.num_records {
            self.throughput.wait(host, start, number).await;
            let now = host.unix_millis();
            times.borrow_mut().sent(number, now);
            let key = match self.key_distribution {
                Keys::None => None,
                Keys::Range => Some((number % keys).to_string()),
                Keys::Random => Some(random.u64(..keys).to_string()),
            };
            let (key, value) = (key.as_deref().map(str::as_bytes), payloads.get(number));
            producer.send(&self.topic, Message { key, ..Message::of(&value) }).await?;
            if transaction_ms.is_some_and(|age| now - *begun_at.get_or_insert(now) >= age) {
                producer.commit().await?;
                begun_at = None;
            }
        }
        Ok(producer.commit().await?)
    }

    async fn report(
        &self,
        host: &dyn Host,
        mut deliveries: UnboundedReceiver<Delivery>,
        payloads: &Payloads,
        times: &RefCell<SendTimes>,
    ) -> Result {
        let mut now = host.unix_millis();
        let (mut all, mut window, mut steady) = (Tally::since(now), Tally::since(now), None);
        let bar = progress_bar("Sending", self.num_records);
        while all.records < self.num_records
            && let Some(delivery) = deliveries.recv().await
        {
            now = host.unix_millis();
            for number in delivery.numbers {
                let sent_at = times.borrow_mut().delivered(number);
                let (latency, bytes) = ((now - sent_at).try_into().unwrap_or(0), payloads.get(number).len());
                all.add(latency, bytes);
                window.add(latency, bytes);
                if self.warmup_records > 0 && number >= self.warmup_records {
                    steady.get_or_insert_with(|| Tally::since(sent_at)).add(latency, bytes);
                }
            }
            bar.set_position(all.records);
            if now - window.since >= self.reporting_interval {
                if steady.as_ref().is_some_and(|steady| steady.records <= window.records) {
                    bar.suspend(|| say!("In steady state."))?;
                }
                bar.suspend(|| say!("{} records sent, {}.", window.records, window.figures(now, 1, 1)))?;
                window = Tally::since(now);
            }
        }
        drop(bar);
        all.summarize(now, "records")?;
        steady.map_or(Ok(()), |steady| steady.summarize(now, "steady state records"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_send_time_is_kept_only_until_the_records_up_to_it_are_delivered() {
        let mut times = SendTimes::default();
        (0..).zip([10, 10, 11, 12]).for_each(|(number, now)| times.sent(number, now));
        let after = [2, 0, 1, 3].map(|number| (times.delivered(number), times.0.len()));
        assert_eq!(after, [(11, 3), (10, 3), (10, 1), (12, 0)]);
    }
}
