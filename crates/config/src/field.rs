//! The Rust types that settings are read into.
//!
//! The table pairs each field's type with a kind that fits it. A mismatch is our bug, and panics in every test.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::value::Value;

/// What happens to a topic's old records. With neither, they are kept for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    /// Retention by time and size applies.
    pub delete: bool,
    /// Only each key's latest record needs keeping.
    pub compact: bool,
}

/// The codec in which a topic stores its batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompressionType {
    /// Whichever the producer used.
    Producer,
    /// None.
    Uncompressed,
    /// Gzip.
    Gzip,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
    /// Zstandard.
    Zstd,
}

/// Whose clock stamps a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer's.
    CreateTime,
    /// The broker's.
    LogAppendTime,
}

/// A way to divide a group's partitions among its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// Evens out the members' counts of partitions, and moves as few as it can.
    Uniform,
    /// Gives each member a run of each topic, so that like-numbered partitions stay together.
    Range,
}

impl Assignor {
    /// What members call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }
}

/// Which way a group that has members may change its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationPolicy {
    /// From the classic protocol to the consumer protocol.
    pub upgrade: bool,
    /// Back again.
    pub downgrade: bool,
}

/// Some of a topic's replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    /// All of them.
    All,
    /// Those with these partition indexes and broker ids.
    Listed(BTreeSet<(i32, i32)>),
}

impl ThrottledReplicas {
    /// Whether this broker's replica of this partition is among them.
    pub fn contains(&self, partition: i32, broker: i32) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, broker)),
        }
    }
}

pub(crate) trait Field: Sized {
    /// `None` if `value` is not of this type.
    fn from_value(value: &Value) -> Option<Self>;
}

/// `None` stands for each of Kafka's ways to say "unset" or "no limit".
impl<T: Field> Field for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Unset | Value::Number(..0 | i64::MAX) => Some(None),
            Value::Text(text) if text.is_empty() => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

macro_rules! number_fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn from_value(value: &Value) -> Option<Self> {
                let &Value::Number(number) = value else { return None };
                number.try_into().ok()
            }
        }
    )*};
}
number_fields!(i16, i32, u32, u64, usize);

impl Field for f64 {
    fn from_value(value: &Value) -> Option<Self> {
        let &Value::Real(real) = value else { return None };
        Some(real)
    }
}

impl Field for Duration {
    fn from_value(value: &Value) -> Option<Self> {
        u64::from_value(value).map(Self::from_millis)
    }
}

impl Field for bool {
    fn from_value(value: &Value) -> Option<Self> {
        let &Value::Boolean(boolean) = value else { return None };
        Some(boolean)
    }
}

impl Field for String {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Text(text) = value else { return None };
        Some(text.clone())
    }
}

impl Field for PathBuf {
    fn from_value(value: &Value) -> Option<Self> {
        String::from_value(value).map(Self::from)
    }
}

impl Field for Vec<PathBuf> {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::List(paths) = value else { return None };
        Some(paths.iter().map(PathBuf::from).collect())
    }
}

impl Field for CleanupPolicy {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::List(policies) = value else { return None };
        let has = |word| policies.iter().any(|policy| policy == word);
        Some(Self { delete: has("delete"), compact: has("compact") })
    }
}

impl Field for Vec<Assignor> {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::List(names) = value else { return None };
        let is_range = |name: &String| name == "range" || name.ends_with(".RangeAssignor");
        Some(names.iter().map(|name| if is_range(name) { Assignor::Range } else { Assignor::Uniform }).collect())
    }
}

impl Field for MigrationPolicy {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Text(word) = value else { return None };
        let allows = |direction| word == direction || word == "bidirectional";
        Some(Self { upgrade: allows("upgrade"), downgrade: allows("downgrade") })
    }
}

impl Field for ThrottledReplicas {
    fn from_value(value: &Value) -> Option<Self> {
        let replica = |item: &String| {
            let (partition, broker) = item.split_once(':')?;
            partition.parse().ok().zip(broker.parse().ok())
        };
        match value {
            Value::List(items) if items == &["*"] => Some(Self::All),
            Value::List(items) => Some(Self::Listed(items.iter().filter_map(replica).collect())),
            Value::Unset => Some(Self::Listed(BTreeSet::new())),
            _ => None,
        }
    }
}

impl Field for CompressionType {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Text(word) = value else { return None };
        match word.as_str() {
            "producer" => Some(Self::Producer),
            "uncompressed" => Some(Self::Uncompressed),
            "gzip" => Some(Self::Gzip),
            "snappy" => Some(Self::Snappy),
            "lz4" => Some(Self::Lz4),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Field for TimestampType {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Text(word) = value else { return None };
        match word.as_str() {
            "CreateTime" => Some(Self::CreateTime),
            "LogAppendTime" => Some(Self::LogAppendTime),
            _ => None,
        }
    }
}

/// Declares a struct and its rows of the table together. A field's one-line comment is also the description that
/// DescribeConfigs and the manual give. Fields under `given` are not read from one setting, so the caller passes them.
macro_rules! config {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $(#[doc = $doc:literal] $field:ident: $type:ty = $setting:expr,)*
        }
        $(given { $(#[doc = $given_doc:literal] $given:ident: $given_type:ty,)* })?
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $(#[doc = $doc] pub $field: $type,)*
            $($(#[doc = $given_doc] pub $given: $given_type,)*)?
        }

        impl $name {
            pub(crate) const SETTINGS: &[Setting] = &[$($setting.doc($doc)),*];

            pub(crate) fn read(value_of: impl Fn(&Setting) -> Value, $($($given: $given_type),*)?) -> Self {
                let [$($field),*] = Self::SETTINGS else { unreachable!("each field has one row") };
                Self {
                    $($field: Field::from_value(&value_of($field)).expect("a row's kind fits its field"),)*
                    $($($given,)*)?
                }
            }
        }
    };
}
pub(crate) use config;
