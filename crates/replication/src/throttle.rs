//! The pace at which throttled replicas catch up.
//!
//! Only a replica that is behind the high watermark is held back. One that is in sync never is, so a throttle cannot
//! slow producers down.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Time that has gone unused can be made up for, up to this much.
const CREDIT_MAX: Duration = Duration::from_secs(1);

/// One rate, which all of a broker's throttled leaders share, or all of its throttled followers.
#[derive(Debug, Default)]
pub(crate) struct Throttle(Mutex<Option<Budget>>);

#[derive(Debug)]
struct Budget {
    bytes_per_second: u64,
    /// When the bytes so far will have been paid for.
    paid_at: Instant,
}

impl Throttle {
    /// A new rate starts with no debt.
    pub(crate) fn set_rate(&self, bytes_per_second: Option<u64>, now: Instant) {
        let mut budget = self.0.lock();
        if budget.as_ref().map(|budget| budget.bytes_per_second) != bytes_per_second {
            *budget = bytes_per_second.map(|bytes_per_second| Budget { bytes_per_second, paid_at: now });
        }
    }

    /// The most to move at once, so that the rate holds over short times too.
    pub(crate) fn portion(&self) -> usize {
        self.0.lock().as_ref().map_or(usize::MAX, |budget| (budget.bytes_per_second / 4) as usize)
    }

    /// When more may be moved, if that is not yet.
    pub(crate) fn resumes_at(&self, now: Instant) -> Option<Instant> {
        self.0.lock().as_ref().map(|budget| budget.paid_at).filter(|&paid_at| paid_at > now)
    }

    pub(crate) fn charge(&self, bytes: usize, now: Instant) {
        if let Some(Budget { bytes_per_second, paid_at }) = &mut *self.0.lock() {
            let cost = Duration::from_secs_f64(bytes as f64 / (*bytes_per_second).max(1) as f64);
            *paid_at = now.checked_sub(CREDIT_MAX).unwrap_or(now).max(*paid_at) + cost;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods, reason = "any instant will do as the start")]
    fn debt_is_paid_at_the_rate_and_idle_time_earns_little() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        throttle.set_rate(Some(100), start);
        throttle.charge(300, start);
        assert_eq!([2, 3].map(|now| throttle.resumes_at(at(now))), [Some(at(3)), None]);

        throttle.charge(300, at(60));
        assert_eq!(throttle.resumes_at(at(60)), Some(at(62)));
        throttle.set_rate(None, at(60));
        assert_eq!(throttle.resumes_at(at(60)), None);
    }
}
