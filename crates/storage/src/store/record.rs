//! Records on their way into a log and out of it, and the plain types that stand for offsets and times.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kampa_protocol::batch::{self, BatchBuilder, Header, Headers};
use kampa_protocol::{Offset, Timestamp};

/// The most that a record's numbers take in a batch, and a header's.
const RECORD_OVERHEAD_MAX: usize = 36;
const HEADER_OVERHEAD_MAX: usize = 10;

/// A record for [`EventLog::append_all`](crate::EventLog::append_all).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct NewRecord<'a> {
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    time: Option<Timestamp>,
    headers: &'a [(&'a str, &'a [u8])],
}

impl<'a> NewRecord<'a> {
    /// A record with a key and a value.
    pub fn new(key: &'a (impl AsRef<[u8]> + ?Sized), value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), ..Self::keyless(value) }
    }

    /// A record with no key.
    pub fn keyless(value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: None, value: Some(value.as_ref()), time: None, headers: &[] }
    }

    /// A record with no value, which says that its key has been deleted.
    pub fn tombstone(key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), value: None, time: None, headers: &[] }
    }

    /// Gives it a time other than that of its append. Times are kept to the millisecond, from 1970 on.
    pub fn at(self, time: SystemTime) -> Self {
        Self { time: Some(timestamp_of(time)), ..self }
    }

    /// Attaches named values.
    pub fn headers(self, headers: &'a [(&'a str, &'a [u8])]) -> Self {
        Self { headers, ..self }
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub(super) fn size_bound(&self) -> usize {
        let fields = [self.key, self.value].into_iter().flatten().map(<[u8]>::len);
        let headers = self.headers.iter().flat_map(|(name, value)| [HEADER_OVERHEAD_MAX, name.len(), value.len()]);
        fields.chain(headers).fold(RECORD_OVERHEAD_MAX, usize::saturating_add)
    }

    pub(super) fn push_to(&self, batch: &mut BatchBuilder, now: Timestamp) {
        let header = |&(name, value): &(&'a str, &'a [u8])| Header { key: name.as_bytes(), value: Some(value) };
        let headers: Vec<_> = self.headers.iter().map(header).collect();
        batch.push(self.time.unwrap_or(now), self.key, self.value, &headers);
    }
}

/// A record that has been read.
///
/// It shares a buffer of about 256 KiB with its neighbours, so copy out what you mean to keep for long.
#[derive(Clone)]
pub struct Record {
    buffer: Arc<Vec<u8>>,
    offset: Offset,
    timestamp: Timestamp,
    key: Option<Span>,
    value: Option<Span>,
    headers: (Headers<'static>, Span),
}

/// A part of a buffer, which holds little more than one batch and so is far below 4 GiB.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Record {
    /// Takes a record that was parsed from `buffer`.
    #[inline]
    pub(super) fn new(buffer: &Arc<Vec<u8>>, record: &batch::Record<'_>) -> Self {
        let span = |part: &[u8]| {
            let start = part.as_ptr().addr() - buffer.as_ptr().addr();
            Span { start: start as u32, end: (start + part.len()) as u32 }
        };
        Self {
            buffer: Arc::clone(buffer),
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(span),
            value: record.value.map(span),
            headers: (record.headers.resume(&[]), span(record.headers.remainder())),
        }
    }

    /// Its place in the log.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset.0 as u64
    }

    /// When it was appended, unless it was given another time.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.timestamp.0.max(0) as u64)
    }

    /// Its key, if it has one.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.key.map(|span| self.bytes(span))
    }

    /// Its value, or `None` for a tombstone.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.value.map(|span| self.bytes(span))
    }

    /// Its headers' names and values. Only Kafka's clients write a header with no value.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let (headers, span) = &self.headers;
        headers.resume(self.bytes(*span)).flatten().map(|header| (header.key, header.value))
    }

    #[inline]
    fn bytes(&self, span: Span) -> &[u8] {
        &self.buffer[span.start as usize..span.end as usize]
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |bytes: Option<&[u8]>| bytes.map(|bytes| bytes.escape_ascii().to_string());
        let mut fields = f.debug_struct("Record");
        fields.field("offset", &self.offset()).field("key", &text(self.key())).field("value", &text(self.value()));
        fields.finish_non_exhaustive()
    }
}

#[expect(clippy::disallowed_methods, reason = "an embedder has no Host")]
pub(super) fn now() -> Timestamp {
    timestamp_of(SystemTime::now())
}

pub(super) fn timestamp_of(time: SystemTime) -> Timestamp {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timestamp(since.as_millis().try_into().unwrap_or(i64::MAX))
}
