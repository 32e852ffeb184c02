//! Three nodes under a light load in which everything comes and goes. Whatever they keep of it shows as growth.

mod churn;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use kampa_harness::{Cluster, Profile, Server, build_kampa};

use crate::system::{cpu_seconds, entries};

/// Whatever can expire does so within about a minute.
const SETTINGS: &str = "\
    offsets.topic.num.partitions=3\noffsets.topic.replication.factor=3\ntransaction.state.log.num.partitions=3\n\
    log.retention.ms=10000\nlog.roll.ms=10000\nlog.retention.check.interval.ms=2000\n\
    log.cleaner.backoff.ms=5000\nlog.cleaner.delete.retention.ms=10000\nproducer.id.expiration.ms=10000\n\
    offsets.retention.minutes=1\noffsets.retention.check.interval.ms=2000\n\
    transactional.id.expiration.ms=10000\ntransaction.remove.expired.transaction.cleanup.interval.ms=2000\n\
    group.min.session.timeout.ms=1000\ngroup.consumer.min.session.timeout.ms=6000\n\
    group.consumer.session.timeout.ms=6000\nconnections.max.idle.ms=20000";

const ROUND_INTERVAL: Duration = Duration::from_millis(500);

/// By then as much expires as is added: a fetch session lasts longest, at two minutes.
const WARM_UP: Duration = Duration::from_secs(150);

/// A figure of a node, and by how much its median may rise between the two ends of a run.
struct Gauge {
    name: &'static str,
    read: fn(&Server) -> f64,
    rise_max: f64,
}

const GAUGES: [Gauge; 3] = [
    Gauge { name: "MiB of its own", read: |node| node.mebibytes("RssAnon:"), rise_max: 1.0 },
    Gauge { name: "descriptors", read: |node| count(node, "fd"), rise_max: 10.0 },
    Gauge { name: "threads", read: |node| count(node, "task"), rise_max: 3.0 },
];

/// Churns topics, groups, producers, transactions and connections, and fails unless each node stays flat.
#[derive(clap::Args)]
pub(crate) struct Soak {
    /// How long to run.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(4..))]
    minutes: u64,
    /// The `kampa` to run, in place of a release build of this checkout.
    #[arg(long)]
    binary: Option<PathBuf>,
}

impl Soak {
    pub(crate) fn run(self) -> ExitCode {
        let given = self.binary.map(|binary| binary.canonicalize().expect("--binary names a file"));
        let cluster = Cluster::kampa(&given.unwrap_or_else(|| build_kampa(Profile::Release)), 3, SETTINGS).started();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
        let (started, length) = (Instant::now(), Duration::from_mins(self.minutes));
        let gauges = || cluster.iter().enumerate().flat_map(|node| GAUGES.iter().map(move |gauge| (node, gauge)));
        let (mut series, mut rounds) = (vec![Vec::new(); gauges().count()], 0);
        while started.elapsed() < length {
            let next = Instant::now() + ROUND_INTERVAL;
            runtime.block_on(async {
                let outcome = churn::round(&cluster[rounds % 3].address(), rounds).await;
                outcome.unwrap_or_else(|error| panic!("round {rounds} has failed: {error}"));
                tokio::time::sleep_until(next.into()).await;
            });
            let sample = Vec::from_iter(gauges().map(|((_, node), gauge)| (gauge.read)(node)));
            if rounds % 60 == 0 {
                eprintln!("{:>5} s  {sample:.1?}", started.elapsed().as_secs());
            }
            if started.elapsed() > WARM_UP {
                series.iter_mut().zip(sample).for_each(|(series, value)| series.push(value));
            }
            rounds += 1;
        }

        let cores = cluster.iter().map(cpu_seconds).sum::<f64>() / started.elapsed().as_secs_f64();
        println!("{rounds} rounds in {} minutes, on {cores:.2} cores for the three nodes\n", self.minutes);
        println!("| Node | Figure | First third | Middle | Last third | Verdict |\n|---|---|---|---|---|---|");
        let mut outcome = ExitCode::SUCCESS;
        for (((index, _), Gauge { name, rise_max, .. }), series) in gauges().zip(series) {
            let [first, middle, last] = medians_of_thirds(series);
            let verdict = if last - first <= *rise_max { "flat" } else { "GROWS" };
            outcome = if verdict == "flat" { outcome } else { ExitCode::FAILURE };
            println!("| {} | {name} | {first:.1} | {middle:.1} | {last:.1} | {verdict} |", index + 1);
        }
        outcome
    }
}

fn count(node: &Server, folder: &str) -> f64 {
    entries(&Path::new("/proc").join(node.pid().to_string()).join(folder)).count() as f64
}

fn medians_of_thirds(mut series: Vec<f64>) -> [f64; 3] {
    let third = series.len() / 3;
    [0, 1, 2].map(|part| *series[part * third..][..third].select_nth_unstable_by(third / 2, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trend_shows_in_the_medians_and_a_spike_does_not() {
        assert_eq!(medians_of_thirds(Vec::from_iter((0..10).map(f64::from))), [1.0, 4.0, 7.0]);
        assert_eq!(medians_of_thirds(vec![5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 90.0, 5.0]), [5.0; 3]);
    }
}
