use std::collections::{BTreeMap, BTreeSet};

use kampa_protocol::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse, DescribeLogDirsResult,
    DescribeLogDirsTopic,
};
use kampa_protocol::{ErrorCode, Str};
use kampa_storage::Log;
use kampa_storage::disk::Space;

use super::Call;
use crate::data_dirs::directory;

pub(super) async fn handle(call: &Call<'_>, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    let wanted: Option<BTreeSet<(&str, i32)>> = request.topics.as_ref().map(|topics| {
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic.as_str(), index))).collect()
    });
    let is_wanted = |log: &Log| wanted.as_ref().is_none_or(|wanted| wanted.contains(&(log.topic(), log.id().index)));
    let mut results = Vec::new();
    for live in &call.node.dirs {
        let dir = live.dir().clone();
        let (log_dir, topics) = (directory(&dir).path, describe(dir.logs().into_iter().filter(is_wanted)));
        let space = if live.is_usable() { call.node.host.blocking(move || dir.space()).await.ok() } else { None };
        results.push(match space {
            Some(Space { total, usable }) => DescribeLogDirsResult {
                log_dir,
                topics,
                total_bytes: total as i64,
                usable_bytes: usable as i64,
                ..Default::default()
            },
            None => DescribeLogDirsResult { log_dir, error_code: ErrorCode::KAFKA_STORAGE_ERROR, ..Default::default() },
        });
    }
    DescribeLogDirsResponse { results, ..Default::default() }
}

fn describe(logs: impl Iterator<Item = Log>) -> Vec<DescribeLogDirsTopic> {
    let mut topics: BTreeMap<Str, Vec<_>> = BTreeMap::new();
    for log in logs {
        let (partition_index, partition_size) = (log.id().index, log.size() as i64);
        let partition = DescribeLogDirsPartition { partition_index, partition_size, ..Default::default() };
        topics.entry(log.topic().into()).or_default().push(partition);
    }
    topics
        .into_iter()
        .map(|(name, partitions)| DescribeLogDirsTopic { name, partitions, ..Default::default() })
        .collect()
}
