//! Ack, a request of Kampa's own: a follower tells its leader what it has on disk.
//!
//! A follower fetches again as soon as it has appended, so unlike Kafka's its fetch offset promises nothing. An Ack
//! travels on the connection of the fetches and has no response.

use kampa_protocol::{ApiKey, BrokerId, LeaderEpoch, Offset, Request, Uuid, messages};

impl Request for AckRequest {
    const KEY: ApiKey = ApiKey(1000);
    type Response = NoResponse;
}

messages! {
    /// The partitions whose durable end or start has moved.
    pub struct AckRequest(versions 0..=0, flexible 0..) {
        replica_id: BrokerId,
        broker_epoch: u64,
        /// Asks for the parked fetch to be answered now, since the follower has another to send.
        ends_fetch: bool,
        partitions: Vec<AckedPartition>,
    }

    /// One partition's progress.
    pub struct AckedPartition {
        topic_id: Uuid,
        index: i32,
        leader_epoch: LeaderEpoch,
        durable_end: Offset,
        /// Where its log starts, which DeleteRecords waits for.
        start: Offset,
    }

    /// Never sent.
    pub struct NoResponse(versions 0..=0, flexible 0..) {
        error_code: kampa_protocol::ErrorCode,
    }
}
