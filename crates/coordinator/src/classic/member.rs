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
pub(crate) struct Protocol {
    pub(crate) name: Str,
    pub(crate) metadata: Bytes,
}

/// What a member says of itself each time that it joins.
#[derive(Debug)]
pub(crate) struct Profile {
    pub(crate) client_id: Str,
    pub(crate) client_host: Str,
    pub(crate) session_timeout_ms: i32,
    /// Negative if the member's version of JoinGroup has none.
    pub(crate) rebalance_timeout_ms: i32,
    /// The most preferred first, and no name twice.
    pub(crate) protocols: Vec<Protocol>,
}

impl Profile {
    /// Copies the metadata, since a slice of the request would keep the connection's whole read buffer alive.
    pub(crate) fn new(caller: &Caller, request: &JoinGroupRequest) -> Self {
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

    pub(crate) fn session_timeout(&self) -> Duration {
        Duration::from_millis(self.session_timeout_ms.try_into().unwrap_or(0))
    }

    pub(crate) fn rebalance_timeout(&self) -> Duration {
        self.rebalance_timeout_ms.try_into().map_or_else(|_| self.session_timeout(), Duration::from_millis)
    }
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) id: Str,
    /// Set for a static member (KIP-345), which keeps its place when it restarts.
    pub(crate) instance_id: Option<Str>,
    pub(crate) profile: Profile,
    pub(crate) assignment: Bytes,
    /// Whether it has yet to send this generation's SyncGroup.
    pub(crate) owes_sync: bool,
    pub(crate) session: Timer,
}

impl Member {
    pub(crate) fn new(id: Str, instance_id: Option<Str>, profile: Profile) -> Self {
        Self { id, instance_id, profile, assignment: Bytes::new(), owes_sync: false, session: Timer::default() }
    }

    /// Its metadata for `protocol`, which is empty if it does not support that.
    pub(crate) fn metadata(&self, protocol: Option<&Str>) -> Bytes {
        let supported = self.profile.protocols.iter().find(|supported| Some(&supported.name) == protocol);
        supported.map(|supported| supported.metadata.clone()).unwrap_or_default()
    }

    pub(crate) fn restart_session(&mut self, cx: &mut Context<'_>) {
        self.expire_after(cx, self.profile.session_timeout());
    }

    pub(crate) fn expire_after(&mut self, cx: &mut Context<'_>, after: Duration) {
        cx.set_timer(&mut self.session, after, Timeout::Session(self.id.clone()));
    }
}
