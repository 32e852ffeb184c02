//! Chooses where a produced batch is validated: on the task that read it, unless that would hold up other clients.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use kampa_host::Host;
use kampa_protocol::batch::{
    BatchError, BatchHeader, Compression, DecompressError, RecordBatch, Rules, Scratch, ValidationError, validate,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// A batch that is larger than this once decompressed takes a millisecond or more.
const QUICK_DECOMPRESSED_MAX: usize = 2 << 20;

/// A compressed batch above this is unlikely to stay within that, so the quick way is not even tried.
const QUICK_COMPRESSED_MAX: usize = 256 << 10;

/// One request may hold thousands of quick batches, so other tasks get a turn after this many decompressions.
const DECOMPRESSIONS_PER_TURN: usize = 16;

/// How many slow batches are validated at once, if there is memory for each to reach [`Scratch::DEFAULT_LIMIT`].
const SLOW_AT_ONCE: usize = 4;

pub(crate) struct Validator {
    quick: Scratches,
    slow: Scratches,
    slow_turns: Semaphore,
    decompressions: AtomicUsize,
}

/// Buffers and codec contexts that are not in use. There are only ever as many as were needed at once.
struct Scratches {
    limit: usize,
    #[expect(clippy::vec_box, reason = "they are taken and put back for each batch, and a box is cheaper to move")]
    idle: Mutex<Vec<Box<Scratch>>>,
}

impl Validator {
    pub(crate) fn new(memory_bytes: usize) -> Self {
        let slow_limit = memory_bytes.min(Scratch::DEFAULT_LIMIT);
        let scratches = |limit| Scratches { limit, idle: Mutex::default() };
        Self {
            quick: scratches(QUICK_DECOMPRESSED_MAX),
            slow: scratches(slow_limit),
            slow_turns: Semaphore::new(SLOW_AT_ONCE.min(memory_bytes / slow_limit)),
            decompressions: AtomicUsize::new(0),
        }
    }

    pub(crate) async fn validate(
        &self,
        host: &dyn Host,
        records: Bytes,
        rules: Rules,
    ) -> Result<RecordBatch, ValidationError> {
        // A header that cannot be read is refused at once.
        let codec = BatchHeader::parse(&records).map_or(Compression::None, |header| header.compression());
        let must_compress = rules.compression.is_some_and(|wanted| wanted != codec && wanted != Compression::None);
        if !must_compress && (codec == Compression::None || records.len() <= QUICK_COMPRESSED_MAX) {
            if codec != Compression::None
                && self.decompressions.fetch_add(1, Ordering::Relaxed).is_multiple_of(DECOMPRESSIONS_PER_TURN)
            {
                tokio::task::yield_now().await;
            }
            let mut scratch = self.quick.take();
            let outcome = validate(records.clone(), &rules, &mut scratch);
            self.quick.idle.lock().push(scratch);
            use ValidationError::Unreadable;
            if !matches!(outcome, Err(Unreadable(BatchError::Decompress(DecompressError::TooLarge { .. })))) {
                return outcome;
            }
        }
        let _turn = self.slow_turns.acquire().await;
        let mut scratch = self.slow.take();
        let (outcome, scratch) = host.blocking(move || (validate(records, &rules, &mut scratch), scratch)).await;
        self.slow.idle.lock().push(scratch);
        outcome
    }
}

impl Scratches {
    fn take(&self) -> Box<Scratch> {
        self.idle.lock().pop().unwrap_or_else(|| Box::new(Scratch::with_limit(self.limit)))
    }
}
