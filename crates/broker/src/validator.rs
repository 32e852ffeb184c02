//! Chooses where a produced batch is validated: on the task that read it, unless that would hold up other clients.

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

/// How many slow batches are validated at once. Each may decompress to [`Scratch::DEFAULT_LIMIT`].
const SLOW_AT_ONCE: usize = 4;

pub(crate) struct Validator {
    quick: Scratches,
    slow: Scratches,
    slow_turns: Semaphore,
}

/// Buffers and codec contexts that are not in use. There are only ever as many as were needed at once.
struct Scratches {
    limit: usize,
    #[expect(clippy::vec_box, reason = "they are taken and put back for each batch, and a box is cheaper to move")]
    idle: Mutex<Vec<Box<Scratch>>>,
}

impl Validator {
    pub(crate) fn new() -> Self {
        let scratches = |limit| Scratches { limit, idle: Mutex::default() };
        Self {
            quick: scratches(QUICK_DECOMPRESSED_MAX),
            slow: scratches(Scratch::DEFAULT_LIMIT),
            slow_turns: Semaphore::new(SLOW_AT_ONCE),
        }
    }

    pub(crate) async fn validate(
        &self,
        host: &dyn Host,
        records: Bytes,
        rules: Rules,
    ) -> Result<RecordBatch, ValidationError> {
        if looks_quick(&records, &rules) {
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

fn looks_quick(records: &[u8], rules: &Rules) -> bool {
    let Ok(codec) = BatchHeader::parse(records).map(|header| header.compression()) else { return true };
    let must_compress = rules.compression.is_some_and(|wanted| wanted != codec && wanted != Compression::None);
    !must_compress && (codec == Compression::None || records.len() <= QUICK_COMPRESSED_MAX)
}
