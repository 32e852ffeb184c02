//! Live partitions: leadership, high watermarks, waiters and fetch sessions.
