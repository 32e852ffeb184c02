use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kampa_protocol::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse, DescribeLogDirsResult,
    DescribeLogDirsTopic,
};
use kampa_protocol::{ErrorCode, Str};
use kampa_replication::FutureReplica;
use kampa_storage::Log;
use kampa_storage::disk::Space;

use super::Call;
use crate::data_dirs::absolute;

const PLACEMENT_PATIENCE: Duration = Duration::from_secs(1);

pub(super) async fn handle(call: &Call<'_>, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    let wanted: Option<BTreeSet<(&str, i32)>> = request.topics.as_ref().map(|topics| {
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic.as_str(), index))).collect()
    });
    let is_wanted = |log: &Log| wanted.as_ref().is_none_or(|wanted| wanted.contains(&(log.topic(), log.id().index)));
    let (host, mut listings, mut results) = (&call.node.host, Vec::new(), Vec::new());
    // A replica that is changing directories is in neither for a moment. But a disk that has hung must not silence this.
    let placement = host.timeout_at(host.now() + PLACEMENT_PATIENCE, call.node.moves.placement()).await;
    for (place, live) in call.node.dirs.iter().enumerate() {
        let present = live.dir().logs().into_iter().map(|log| (describe(&log), log));
        let future = call.node.moves.bound_for(place).into_iter().map(|FutureReplica { of, size, lag }| {
            let (partition_size, offset_lag) = (size as i64, lag);
            (DescribeLogDirsPartition { partition_size, offset_lag, is_future_key: true, ..describe(&of) }, of)
        });
        listings.push(by_topic(present.chain(future).filter(|(_, log)| is_wanted(log))));
    }
    drop(placement);
    for (live, topics) in call.node.dirs.iter().zip(listings) {
        let (dir, log_dir) = (live.dir().clone(), absolute(live.dir().path()));
        let space = if live.is_usable() { host.blocking(move || dir.space()).await.ok() } else { None };
        results.push(match space {
            Some(Space { total, usable }) => DescribeLogDirsResult {
                log_dir,
                topics,
                total_bytes: total as i64,
                usable_bytes: usable as i64,
                ..Default::default()
            },
            None => offline(log_dir),
        });
    }
    results.extend(call.node.unopened_dirs.iter().cloned().map(offline));
    DescribeLogDirsResponse { results, ..Default::default() }
}

fn offline(log_dir: Str) -> DescribeLogDirsResult {
    DescribeLogDirsResult { log_dir, error_code: ErrorCode::KAFKA_STORAGE_ERROR, ..Default::default() }
}

fn describe(log: &Log) -> DescribeLogDirsPartition {
    DescribeLogDirsPartition {
        partition_index: log.id().index,
        partition_size: log.size() as i64,
        ..Default::default()
    }
}

fn by_topic(replicas: impl Iterator<Item = (DescribeLogDirsPartition, Log)>) -> Vec<DescribeLogDirsTopic> {
    let mut topics: BTreeMap<Str, Vec<_>> = BTreeMap::new();
    for (partition, log) in replicas {
        topics.entry(log.topic().into()).or_default().push(partition);
    }
    topics
        .into_iter()
        .map(|(name, partitions)| DescribeLogDirsTopic { name, partitions, ..Default::default() })
        .collect()
}
