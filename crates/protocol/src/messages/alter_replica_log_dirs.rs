//! AlterReplicaLogDirs: move replicas between one broker's log directories.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AlterReplicaLogDirsRequest {
    const KEY: ApiKey = ApiKey::ALTER_REPLICA_LOG_DIRS;
    type Response = AlterReplicaLogDirsResponse;
}

messages! {
    pub struct AlterReplicaLogDirsRequest(versions 0..=2, flexible 2..) {
        dirs: Vec<AlterReplicaLogDir>,
    }

    pub struct AlterReplicaLogDir {
        path: Str,
        topics: Vec<AlterReplicaLogDirTopic>,
    }

    pub struct AlterReplicaLogDirTopic {
        name: Str,
        partitions: Vec<i32>,
    }

    pub struct AlterReplicaLogDirsResponse(versions 0..=2, flexible 2..) {
        throttle_time_ms: i32,
        results: Vec<AlterReplicaLogDirTopicResult>,
    }

    pub struct AlterReplicaLogDirTopicResult {
        topic_name: Str,
        partitions: Vec<AlterReplicaLogDirPartitionResult>,
    }

    pub struct AlterReplicaLogDirPartitionResult {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
