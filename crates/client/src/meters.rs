//! What a client measures of its own traffic.

/// Some measurements of one thing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Samples {
    /// How many there have been.
    pub count: u64,
    /// Their sum.
    pub total: f64,
    /// The largest.
    pub max: f64,
}

impl Samples {
    /// Takes one more in.
    pub fn add(&mut self, value: f64) {
        *self = Self { count: self.count + 1, total: self.total + value, max: self.max.max(value) };
    }

    /// Not a number if there are none.
    pub fn mean(&self) -> f64 {
        self.total / self.count as f64
    }
}

/// The traffic of a client's producers and consumers since it was made. What is sent again counts again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meters {
    /// The bytes of each batch that was sent, once compressed.
    pub batch_bytes: Samples,
    /// The records in each Produce request.
    pub produced_records: Samples,
    /// The milliseconds until each was answered.
    pub produce_millis: Samples,
    /// The bytes of batches in each answer to a Fetch request.
    pub fetched_bytes: Samples,
    /// The milliseconds until each came, the broker's wait for records among them.
    pub fetch_millis: Samples,
}

pub(crate) fn millis_of(duration: std::time::Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}
