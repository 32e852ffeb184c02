//! One type for each kind of number that Kafka passes around, so that the compiler tells them apart.
//!
//! Messages carry the wire's plain integers. `from_wire` and `to_wire` translate its "negative means none" once, at
//! the edge.

use std::fmt;
use std::ops::{Add, Sub};

use crate::Uuid;

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($wire:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $wire);

        impl $name {
            /// Reads a wire value, where any negative number means none.
            pub fn from_wire(value: $wire) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            /// The wire value, which is -1 for none.
            pub fn to_wire(value: Option<Self>) -> $wire {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// A record's place in its partition, never a byte position.
    Offset(i64);
    /// Counts a partition's leaders. It only grows, so a smaller one marks a stale sender.
    LeaderEpoch(i32);
    /// A node's `node.id`.
    BrokerId(i32);
    /// Names an idempotent producer.
    ProducerId(i64);
    /// Milliseconds since the Unix epoch.
    Timestamp(i64);
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// Names a partition by its topic's id, so that a topic created again inherits nothing from its namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    /// The topic's id.
    pub topic: Uuid,
    /// The partition's number within the topic.
    pub index: i32,
}
