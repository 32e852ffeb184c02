//! Telling a client where a partition has moved, which saves it a Metadata round trip (KIP-951).

use std::collections::BTreeSet;

use kampa_protocol::{BrokerId, ErrorCode, LeaderEpoch};

use super::Call;
use super::cluster::Address;
use crate::view::TopicRef;

/// The leaders that one response names.
#[derive(Default)]
pub(super) struct LeaderHints(BTreeSet<BrokerId>);

impl LeaderHints {
    /// The leader to name beside a partition's error, if that error sends the client to look for one.
    pub(super) fn name(
        &mut self,
        call: &Call<'_>,
        error: ErrorCode,
        topic: TopicRef<'_>,
        index: i32,
    ) -> Option<(BrokerId, LeaderEpoch)> {
        let has_moved = error == ErrorCode::NOT_LEADER_OR_FOLLOWER || error == ErrorCode::FENCED_LEADER_EPOCH;
        has_moved.then(|| call.node.view().leader(topic, index))?.inspect(|&(leader, _)| _ = self.0.insert(leader))
    }

    /// Where those leaders are.
    pub(super) fn addresses(self, call: &Call<'_>) -> impl Iterator<Item = Address> {
        self.0.into_iter().filter_map(|leader| call.address_of(call.node.view().image.broker(leader)?))
    }
}
