//! Holds a producer to a rate.

use std::time::{Duration, Instant};

use kampa_host::Host;

/// Records a second, or `None` for as many as will go.
#[derive(Clone, Copy)]
pub(super) struct Pace(pub(super) Option<f64>);

impl Pace {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        match text.parse() {
            Ok(rate @ 0.001..) => Ok(Self(Some(rate))),
            Ok(..0.0) => Ok(Self(None)),
            _ => Err("give records a second, or -1 for no limit"),
        }
    }

    /// Waits until record `number` is due. It counts from `start`, so a late record does not delay the rest.
    pub(super) async fn wait(self, host: &dyn Host, start: Instant, number: u64) {
        let Some(rate) = self.0 else { return };
        let due = start + Duration::from_secs_f64(number as f64 / rate);
        if host.now() < due {
            host.sleep_until(due).await;
        }
    }
}
