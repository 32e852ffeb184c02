use std::path::Path;

use kampa_metadata::check_topic_name;
use kampa_protocol::messages::alter_replica_log_dirs::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult, AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
};
use kampa_protocol::{ErrorCode, Str};
use kampa_replication::{PartitionError, Placement};

use super::{Call, WireError, partitions};
use crate::data_dirs::absolute;
use crate::node::Node;
use crate::view::View;

/// Answers as soon as the moves are noted. DescribeLogDirs shows how they go.
pub(super) async fn handle(call: &Call<'_>, request: AlterReplicaLogDirsRequest) -> AlterReplicaLogDirsResponse {
    let wanted = partitions::gather(request.dirs.into_iter().flat_map(|dir| {
        let to = destination(call.node, Path::new(dir.path.as_str()));
        dir.topics.into_iter().map(move |it| (it.name, it.partitions.into_iter().map(move |index| (index, to))))
    }));
    // In this order, so that the view has every replica that has been created.
    let mut placement = call.node.moves.placement().await;
    let view = call.node.view();
    let results = wanted.into_iter().map(|(topic_name, partitions)| {
        let result = |(partition_index, to): (i32, Result<usize, ErrorCode>)| {
            let outcome = to.and_then(|to| place(&mut placement, &view, &topic_name, partition_index, to));
            let error_code = outcome.err().unwrap_or(ErrorCode::NONE);
            AlterReplicaLogDirPartitionResult { partition_index, error_code, ..Default::default() }
        };
        let partitions = partitions.into_iter().map(result).collect();
        AlterReplicaLogDirTopicResult { topic_name, partitions, ..Default::default() }
    });
    AlterReplicaLogDirsResponse { results: results.collect(), ..Default::default() }
}

fn destination(node: &Node, path: &Path) -> Result<usize, ErrorCode> {
    let is_meant = |known: &Str| Path::new(known.as_str()) == path;
    match node.dirs.iter().position(|dir| is_meant(&absolute(dir.dir().path()))) {
        Some(place) if node.dirs[place].is_usable() => Ok(place),
        None if !node.unopened_dirs.iter().any(is_meant) => Err(ErrorCode::LOG_DIR_NOT_FOUND),
        _ => Err(ErrorCode::KAFKA_STORAGE_ERROR),
    }
}

fn place(placement: &mut Placement<'_>, view: &View, topic: &str, index: i32, to: usize) -> Result<(), ErrorCode> {
    check_topic_name(topic).map_err(|_| ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let code = match view.partition(topic, index).and_then(|partition| placement.move_to(partition.log().id(), to)) {
        Ok(()) => return Ok(()),
        Err(PartitionError::NotLeader) => ErrorCode::REPLICA_NOT_AVAILABLE,
        Err(PartitionError::Unknown) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(error) => return Err(error.code()),
    };
    placement.prefer(topic, index, to);
    Err(code)
}
