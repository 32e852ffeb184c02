//! The events that stream processors depend on: transactions, groups and compaction. Each broker runs as shipped.

use std::thread::sleep;
use std::time::Duration;

use kampa_harness::{Client, Cluster, Signal, soon};
use kampa_protocol::ErrorCode;
use kampa_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kampa_protocol::messages::offset_fetch::OffsetFetchRequest;

use super::Heat;
use crate::figures::{Figures, median};
use crate::system::seconds_of;

/// The last of the groups that the load `store-offsets` fills, and the offsets that each has.
const STORED_GROUP: &str = "stored-999";
const STORED_PARTITIONS: usize = 1000;

/// Asking a loading coordinator more often would slow it.
const PROBE_PAUSE: Duration = Duration::from_millis(5);

impl Heat<'_> {
    pub(super) fn transactions(&mut self) {
        let cluster = self.cluster().started();
        self.warm(&cluster, &["transactions-64"; 4]);
        for load in ["transactions-64", "transactions-1"] {
            self.run_as_shipped(&cluster, load, "");
        }
    }

    pub(super) fn commits(&mut self) {
        let cluster = self.cluster().started();
        self.warm(&cluster, &["commits"; 4]);
        self.run_as_shipped(&cluster, "commits", "");
    }

    pub(super) fn compaction(&mut self) {
        let cluster = self.cluster_with("log.cleaner.backoff.ms=500");
        // Neither broker can map all the keys at once, and the last pass must not wait for more records.
        self.run_as_shipped(&cluster, "compaction", "segment.bytes=134217728,min.cleanable.dirty.ratio=0");
    }

    pub(super) fn settle(&mut self) {
        self.run_as_shipped(&self.cluster().started(), "settle", "");
    }

    pub(super) fn takeover(&mut self) {
        let mut cluster = self.cluster_with("offsets.topic.num.partitions=1");
        self.drive(&cluster, "stored", &["store-offsets"]);
        let seconds = median([(); 3].map(|()| {
            let seconds = replace_coordinator(&mut cluster);
            self.drive(&cluster, "stored", &["check-offsets"]);
            seconds
        }));
        self.figures.record("takeover/seconds", seconds);
    }

    fn cluster_with(&self, settings: &str) -> Cluster {
        let cluster = self.cluster();
        cluster.iter().for_each(|node| node.configure(settings));
        cluster.started()
    }

    fn run_as_shipped(&mut self, cluster: &Cluster, load: &str, settings: &str) {
        rustix::fs::sync();
        let (topic, duration) = (self.new_topic(), format!("{}s", self.race.seconds));
        let said = self.drive(cluster, &topic, &["-settings", settings, "-duration", &duration, load]);
        self.figures.record_all(Figures::parse(&format!("{load}/"), &said));
    }
}

/// Stops the coordinator, and times its successor from when it is first named until it serves offsets.
///
/// A lone node succeeds itself, and the time that its process takes to start is left out.
fn replace_coordinator(cluster: &mut Cluster) -> f64 {
    let former = soon("a coordinator", || coordinator(&cluster[0].address()));
    let witness = (former + 1) % cluster.len();
    let is_alone = witness == former;
    cluster[former].signal(Signal::TERM);
    if is_alone {
        cluster[former].wait();
        cluster[former].launch();
    }
    let successor =
        soon("a successor", || coordinator(&cluster[witness].address()).filter(|&it| is_alone || it != former));
    let mut client = cluster[successor].client();
    let seconds = seconds_of(|| {
        soon("the offsets", || {
            serves_offsets(&mut client).then_some(()).or_else(|| {
                sleep(PROBE_PAUSE);
                None
            })
        });
    });
    if !is_alone {
        cluster[former].wait();
        cluster.start();
    }
    seconds
}

/// The index of the node that a broker names.
fn coordinator(broker: &str) -> Option<usize> {
    let request = FindCoordinatorRequest { key: STORED_GROUP.into(), ..Default::default() };
    let found = Client::connect(broker).ok()?.try_call(2, &request).ok()?;
    (found.error_code == ErrorCode::NONE).then(|| found.node_id as usize - 1)
}

fn serves_offsets(client: &mut Client) -> bool {
    let response =
        client.call(5, &OffsetFetchRequest { group_id: STORED_GROUP.into(), topics: None, ..Default::default() });
    let offsets: usize = response.topics.iter().map(|topic| topic.partitions.len()).sum();
    assert!(response.error_code.is_error() || offsets == STORED_PARTITIONS, "the coordinator serves {offsets} offsets");
    !response.error_code.is_error()
}
