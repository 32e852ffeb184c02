//! All that a group uses of its shard during one call.

use std::time::Duration;

use kampa_protocol::{Encoder, Str};

use crate::catalog::Catalog;
use crate::member_id::MemberIds;
use crate::timers::{Timeout, Timer, Timers};
use crate::{Effects, GroupConfig, Now};

pub(crate) struct Context<'a> {
    pub(crate) group_id: &'a Str,
    pub(crate) now: Now,
    pub(crate) config: &'a GroupConfig,
    pub(crate) catalog: &'a Catalog,
    pub(crate) timers: &'a mut Timers,
    pub(crate) member_ids: &'a mut MemberIds,
    pub(crate) scratch: &'a mut Encoder,
    pub(crate) effects: &'a mut Effects,
}

impl Context<'_> {
    pub(crate) fn set_timer(&mut self, timer: &mut Timer, after: Duration, timeout: Timeout) {
        self.timers.set(timer, self.now.instant + after, self.group_id, timeout);
    }
}
