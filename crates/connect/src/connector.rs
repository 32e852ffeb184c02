//! What a connector implements.

use std::borrow::Cow;
use std::ops::Range;

use kampa_client::TopicPartition;
use kampa_protocol::Offset;
use serde_json::Value;

use crate::{ConnectorError, Converters};

/// A key or a value, apart from how a topic spells it.
#[derive(Clone, Debug, PartialEq)]
pub enum Data<'a> {
    /// Nothing.
    Null,
    /// A string. Bytes that are not UTF-8 stay as they are, except in JSON.
    Text(Cow<'a, [u8]>),
    /// Bytes that are not meant as text.
    Bytes(Cow<'a, [u8]>),
    /// A number, a list, a map or a struct.
    Structured {
        /// Its type, as the `schema` of Connect's JSON envelope, or null.
        schema: Value,
        /// The thing itself.
        payload: Value,
    },
}

/// Brings records into a topic. It runs on a thread of its own, and may block.
pub trait Source: Send + 'static {
    /// Goes back to what [`offset`](Self::offset) gave in an earlier run. If there was one, this comes before any poll.
    fn resume(&mut self, offset: Value) -> Result<(), ConnectorError>;

    /// Adds the next records, about a megabyte at most. If there are none it is asked again shortly.
    fn poll(&mut self, records: &mut SourceRecords) -> Result<(), ConnectorError>;

    /// The place after the last record that was added.
    fn offset(&self) -> Value;
}

/// Takes records out of topics. It runs beside the worker's thread, and may block.
pub trait Sink: Send + 'static {
    /// Takes the next record of its partition.
    fn put(&mut self, record: SinkRecord<'_>) -> Result<(), ConnectorError>;

    /// Passes on what has been put, since no more may come for a while.
    fn flush(&mut self) -> Result<(), ConnectorError>;

    /// Makes what has been flushed survive a crash. Its offsets are committed next.
    fn sync(&mut self) -> Result<(), ConnectorError>;
}

/// A record for a [`Sink`].
#[derive(Debug)]
pub struct SinkRecord<'a> {
    /// Where it is from.
    pub partition: &'a TopicPartition,
    /// Its place there.
    pub offset: Offset,
    /// Its key.
    pub key: Data<'a>,
    /// Its value.
    pub value: Data<'a>,
}

/// The records of one [`Source::poll`], converted as they are added.
pub struct SourceRecords {
    converters: Converters,
    bytes: Vec<u8>,
    /// Where each key and value is in `bytes`.
    fields: Vec<[Option<Range<usize>>; 2]>,
}

impl SourceRecords {
    /// None yet.
    pub fn new(converters: Converters) -> Self {
        Self { converters, bytes: Vec::new(), fields: Vec::new() }
    }

    /// Adds a record.
    pub fn push(&mut self, key: &Data<'_>, value: &Data<'_>) {
        self.fields.push([(self.converters.key, key), (self.converters.value, value)].map(|(converter, data)| {
            let start = self.bytes.len();
            converter.encode(data, &mut self.bytes);
            (!matches!(data, Data::Null)).then_some(start..self.bytes.len())
        }));
    }

    /// Each record's key and value, as the topic gets them.
    pub fn iter(&self) -> impl Iterator<Item = [Option<&[u8]>; 2]> {
        self.fields.iter().map(|fields| fields.clone().map(|range| Some(&self.bytes[range?])))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// An empty successor, with room for as much.
    pub(crate) fn next(&self) -> Self {
        let (bytes, fields) = (Vec::with_capacity(self.bytes.len() * 9 / 8), Vec::with_capacity(self.fields.len()));
        Self { converters: self.converters, bytes, fields }
    }
}
