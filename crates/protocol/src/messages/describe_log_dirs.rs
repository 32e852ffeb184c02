//! DescribeLogDirs: a broker's log directories, and the size of each replica in them.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeLogDirsRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_LOG_DIRS;
    type Response = DescribeLogDirsResponse;
}

messages! {
    pub struct DescribeLogDirsRequest(versions 0..=5, flexible 2..) {
        topics: Option<Vec<DescribableLogDirTopic>> = Some(Vec::new()),
    }

    pub struct DescribableLogDirTopic {
        topic: Str,
        partitions: Vec<i32>,
    }

    pub struct DescribeLogDirsResponse(versions 0..=5, flexible 2..) {
        throttle_time_ms: i32,
        error_code: ErrorCode [3..],
        results: Vec<DescribeLogDirsResult>,
    }

    pub struct DescribeLogDirsResult {
        error_code: ErrorCode,
        log_dir: Str,
        topics: Vec<DescribeLogDirsTopic>,
        total_bytes: i64 [4..] = -1,
        usable_bytes: i64 [4..] = -1,
        is_cordoned: bool [5..],
    }

    pub struct DescribeLogDirsTopic {
        name: Str,
        partitions: Vec<DescribeLogDirsPartition>,
    }

    pub struct DescribeLogDirsPartition {
        partition_index: i32,
        partition_size: i64,
        offset_lag: i64,
        is_future_key: bool,
    }
}
