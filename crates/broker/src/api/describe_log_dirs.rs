use std::collections::{BTreeMap, BTreeSet};

use kampa_protocol::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse, DescribeLogDirsResult,
    DescribeLogDirsTopic,
};
use kampa_protocol::{ErrorCode, Str};
use kampa_storage::{Log, LogDir};

use super::Call;
use crate::data_dirs::directory;

pub(super) async fn handle(call: &Call<'_>, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse {
    let wanted: Option<BTreeSet<(&str, i32)>> = request.topics.as_ref().map(|topics| {
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic.as_str(), index))).collect()
    });
    let is_wanted = |log: &Log| wanted.as_ref().is_none_or(|wanted| wanted.contains(&(log.topic(), log.id().index)));
    let mut results = Vec::new();
    for dir in call.node.dirs.iter().map(|dir| dir.dir().clone()) {
        let topics = describe(dir.logs().into_iter().filter(is_wanted));
        results.push(DescribeLogDirsResult { topics, ..call.node.host.blocking(move || measure(&dir)).await });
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

fn measure(dir: &LogDir) -> DescribeLogDirsResult {
    let named = DescribeLogDirsResult { log_dir: directory(dir).path, ..Default::default() };
    match dir.space() {
        Ok(space) => {
            DescribeLogDirsResult { total_bytes: space.total as i64, usable_bytes: space.usable as i64, ..named }
        }
        Err(_) => DescribeLogDirsResult { error_code: ErrorCode::KAFKA_STORAGE_ERROR, ..named },
    }
}
