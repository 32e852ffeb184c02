//! Pauses between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(5);
const LONGEST: Duration = Duration::from_millis(500);

/// Pauses that double, so that a brief fault costs little time and a long one little load.
#[derive(Debug, Default)]
pub struct Backoff {
    last: Duration,
}

impl Backoff {
    /// The next pause.
    #[expect(clippy::should_implement_trait, reason = "there is always a next one")]
    pub fn next(&mut self) -> Duration {
        self.last = (self.last * 2).clamp(FIRST, LONGEST);
        self.last
    }

    /// Whether the fault has outlasted a new topic or a change of leader, and so deserves a warning.
    pub(crate) fn has_persisted(&self) -> bool {
        self.last == LONGEST
    }
}
