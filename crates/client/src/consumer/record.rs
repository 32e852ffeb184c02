//! Records that outlive their batch.

use std::ops::ControlFlow;

use kampa_protocol::batch::{self, BatchError, Scratch};
use kampa_protocol::{Offset, Timestamp};

use super::Fetched;
use crate::ClientError;

/// A record that has been read, and owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its place in the partition.
    pub offset: Offset,
    /// The producer's time, or the broker's if the topic says so.
    pub timestamp: Timestamp,
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// Its value. A record without one is a tombstone.
    pub value: Option<Vec<u8>>,
    /// Each header's key and value.
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Record {
    fn copy(record: batch::Record<'_>) -> Result<Self, BatchError> {
        let batch::Record { offset, timestamp, key, value, headers } = record;
        let headers = headers.map(|header| header.map(|header| (header.key.into(), header.value.map(Vec::from))));
        let headers = headers.collect::<Result<_, _>>()?;
        Ok(Self { offset, timestamp, key: key.map(Vec::from), value: value.map(Vec::from), headers })
    }
}

impl Fetched {
    /// A copy of every record. [`visit`](Self::visit) copies nothing, and decompresses one batch at a time.
    pub fn records(&self) -> Result<Vec<Record>, ClientError> {
        let mut records = Vec::new();
        let failure = self.visit(&mut Scratch::default(), |header, record| match Record::copy(record) {
            Ok(record) => {
                records.push(record);
                ControlFlow::Continue(())
            }
            Err(cause) => ControlFlow::Break(self.unreadable(header.base_offset, cause)),
        })?;
        failure.map_or(Ok(records), Err)
    }
}
