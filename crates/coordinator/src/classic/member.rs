//! One member of a group.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use kampa_protocol::Str;
use kampa_protocol::messages::join_group::JoinGroupRequest;

use super::Context;
use crate::Caller;
use crate::timers::{Timeout, Timer};

/// A way of assigning that a member supports, and what its leader would need to know for it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Protocol {
    pub(super) name: Str,
    pub(super) metadata: Bytes,
}

/// What a member says of itself each time that it joins.
#[derive(Debug)]
pub(super) struct Profile {
    pub(super) client_id: Str,
    pub(super) client_host: Str,
    pub(super) session_timeout_ms: i32,
    /// Negative if the member's version of JoinGroup has none.
    pub(super) rebalance_timeout_ms: i32,
    /// The most preferred first, and no name twice.
    pub(super) protocols: Vec<Protocol>,
}

impl Profile {
    /// Copies the metadata, since a slice of the request would keep the connection's whole read buffer alive.
    pub(super) fn new(caller: &Caller, request: &JoinGroupRequest) -> Self {
        let mut seen = BTreeSet::new();
        let distinct = request.protocols.iter().filter(|protocol| seen.insert(&protocol.name));
        Self {
            client_id: caller.client_id.clone(),
            client_host: caller.client_host.clone(),
            session_timeout_ms: request.session_timeout_ms,
            rebalance_timeout_ms: request.rebalance_timeout_ms,
            protocols: distinct
                .map(|offer| Protocol { name: offer.name.clone(), metadata: Bytes::copy_from_slice(&offer.metadata) })
                .collect(),
        }
    }

    pub(super) fn session_timeout(&self) -> Duration {
        Duration::from_millis(self.session_timeout_ms.try_into().unwrap_or(0))
    }

    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.rebalance_timeout_ms.try_into().map_or_else(|_| self.session_timeout(), Duration::from_millis)
    }
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) id: Str,
    /// Set for a static member (KIP-345), which keeps its place when it restarts.
    pub(super) instance_id: Option<Str>,
    pub(super) profile: Profile,
    pub(super) assignment: Bytes,
    /// Whether it has yet to send this generation's SyncGroup.
    pub(super) owes_sync: bool,
    pub(super) session: Timer,
}

impl Member {
    pub(super) fn new(id: Str, instance_id: Option<Str>, profile: Profile) -> Self {
        Self { id, instance_id, profile, assignment: Bytes::new(), owes_sync: false, session: Timer::default() }
    }

    /// Its metadata for `protocol`, which is empty if it does not support that.
    pub(super) fn metadata(&self, protocol: Option<&Str>) -> Bytes {
        let supported = self.profile.protocols.iter().find(|supported| Some(&supported.name) == protocol);
        supported.map(|supported| supported.metadata.clone()).unwrap_or_default()
    }

    pub(super) fn restart_session(&mut self, cx: &mut Context<'_>) {
        self.expire_after(cx, self.profile.session_timeout());
    }

    pub(super) fn expire_after(&mut self, cx: &mut Context<'_>, after: Duration) {
        cx.set_timer(&mut self.session, after, Timeout::Session(self.id.clone()));
    }
}
