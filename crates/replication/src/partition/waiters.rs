//! All who wait on one partition.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use kampa_protocol::Offset;
use slab::Slab;

use crate::watcher::Watcher;

/// Which of a partition's news a watcher wants.
#[derive(Clone, Copy)]
pub(crate) enum Audience {
    /// The bounds that consumers see.
    Consumers,
    /// Those, and also a leader's appends or a follower's durable end.
    Replicas,
}

#[derive(Default)]
pub(super) struct Waiters {
    pub(super) for_durable_end: OffsetWaiters,
    pub(super) for_high_watermark: OffsetWaiters,
    pub(super) for_low_watermark: OffsetWaiters,
    pub(super) consumers: Watchers,
    pub(super) replicas: Watchers,
}

/// Who waits for a mark to reach each offset, in the order of the offsets.
#[derive(Default)]
pub(super) struct OffsetWaiters(VecDeque<(Offset, Waker)>);

/// Watchers, each with the slot that it knows the partition by.
#[derive(Default)]
pub(super) struct Watchers(Slab<(Arc<Watcher>, usize)>);

impl Waiters {
    pub(super) fn watchers(&mut self, audience: Audience) -> &mut Watchers {
        match audience {
            Audience::Consumers => &mut self.consumers,
            Audience::Replicas => &mut self.replicas,
        }
    }

    pub(super) fn signal_watchers(&self) {
        self.consumers.signal();
        self.replicas.signal();
    }

    pub(super) fn wake_all(&mut self) {
        self.for_durable_end.wake_all();
        self.for_high_watermark.wake_all();
        self.for_low_watermark.wake_all();
        self.signal_watchers();
    }
}

impl OffsetWaiters {
    pub(super) fn add(&mut self, offset: Offset, waker: &Waker) {
        let place = self.0.partition_point(|&(end, _)| end <= offset);
        let mut same_offset = self.0.range(..place).rev().take_while(|&&(end, _)| end == offset);
        if !same_offset.any(|(_, known)| known.will_wake(waker)) {
            self.0.insert(place, (offset, waker.clone()));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn wake_through(&mut self, mark: Offset) {
        while let Some((_, waker)) = self.0.pop_front_if(|(end, _)| *end <= mark) {
            waker.wake();
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.0.drain(..).for_each(|(_, waker)| waker.wake());
    }
}

impl Watchers {
    pub(super) fn add(&mut self, watcher: Arc<Watcher>, slot: usize) -> usize {
        self.0.insert((watcher, slot))
    }

    pub(super) fn remove(&mut self, key: usize) {
        self.0.remove(key);
        // A slab is walked to its greatest length, so a crowd that has left must not slow every later round.
        if self.0.is_empty() {
            self.0.clear();
        }
    }

    pub(super) fn signal(&self) {
        self.0.iter().for_each(|(_, (watcher, slot))| watcher.signal(*slot));
    }
}
