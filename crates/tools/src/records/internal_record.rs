//! The JSON in which Kafka's tools show a record of an internal topic.

use kampa_protocol::batch::Record;
use serde_json::{Value, json};

/// A coordinator's record, as fields.
pub(super) struct InternalRecord {
    pub(super) key_type: i16,
    pub(super) key: Value,
    pub(super) version: i16,
    /// `None` for a tombstone.
    pub(super) value: Option<Value>,
}

impl InternalRecord {
    /// As a formatter prints it.
    pub(super) fn formatted(&self) -> String {
        let value = self.value.as_ref().map(|data| json!({"version": self.version, "data": data}));
        json!({"key": {"type": self.key_type, "data": self.key}, "value": value}).to_string()
    }

    /// As `kafka-dump-log` prints it.
    pub(super) fn dumped(&self) -> String {
        let key = json!({"type": self.key_type.to_string(), "data": self.key});
        match &self.value {
            Some(data) => format!("key: {key} payload: {}", json!({"version": self.version.to_string(), "data": data})),
            None => format!("key: {key} payload: <DELETE>"),
        }
    }
}

/// The numbers that open a record's key and its value: its type and its version.
pub(super) fn prefixes(record: &Record<'_>) -> [i16; 2] {
    [record.key, record.value]
        .map(|bytes| bytes.and_then(<[u8]>::first_chunk).map_or(0, |&two| i16::from_be_bytes(two)))
}
