//! Counting what tasks hold of something that is limited.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::Notify;

/// A quantity of bytes or descriptors. It only counts: whoever is about to take more looks at its level first.
#[derive(Debug)]
pub struct Share {
    size: usize,
    used: AtomicUsize,
    /// Signalled when use falls below any [`Level`].
    eased: Notify,
}

/// How full a [`Share`] is. Those who matter less stop at a lower level, which leaves the rest to the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is a number of quarters")]
pub enum Level {
    Half = 2,
    ThreeQuarters = 3,
    Full = 4,
}

/// What one holder has of a [`Share`], until it is dropped.
#[derive(Debug)]
pub struct Charge {
    share: Arc<Share>,
    amount: usize,
}

impl Share {
    /// A share of which nothing is used.
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, used: AtomicUsize::new(0), eased: Notify::new() })
    }

    /// How much there is.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How much is held.
    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// Whether use is below `level`.
    pub fn is_below(&self, level: Level) -> bool {
        self.used() < self.mark(level)
    }

    /// Waits until use is below `level`.
    pub async fn below(&self, level: Level) {
        while !self.is_below(level) {
            let eased = self.eased.notified();
            if !self.is_below(level) {
                eased.await;
            }
        }
    }

    /// A charge of nothing yet.
    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge { share: self.clone(), amount: 0 }
    }

    /// A charge of `amount`, unless that would take use past the size or past `limit`.
    pub fn take(self: &Arc<Self>, amount: usize, limit: usize) -> Option<Charge> {
        let add = |used: usize| used.checked_add(amount).filter(|&used| used <= limit.min(self.size));
        self.used.try_update(SeqCst, SeqCst, add).ok().map(|_| Charge { share: self.clone(), amount })
    }

    fn mark(&self, level: Level) -> usize {
        self.size - self.size / 4 * (Level::Full as usize - level as usize)
    }
}

impl Charge {
    /// What it is a part of.
    pub fn share(&self) -> &Share {
        &self.share
    }

    /// How much it is.
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Changes it, whatever the share's level.
    pub fn set(&mut self, amount: usize) {
        let (share, before) = (&*self.share, std::mem::replace(&mut self.amount, amount));
        if amount > before {
            share.used.fetch_add(amount - before, SeqCst);
        } else if amount < before {
            let was = share.used.fetch_sub(before - amount, SeqCst);
            let is_passed = |level| (was - (before - amount) + 1..=was).contains(&share.mark(level));
            if [Level::Half, Level::ThreeQuarters, Level::Full].into_iter().any(is_passed) {
                share.eased.notify_waiters();
            }
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_waiter_goes_on_once_use_is_below_its_level() {
        for (level, mark) in [(Level::Half, 50), (Level::ThreeQuarters, 75), (Level::Full, 100)] {
            let share = Share::new(100);
            let (mut charge, mut waiter) = (share.charge(), pin!(share.below(level)));
            for amount in [120, mark, mark - 1] {
                charge.set(amount);
                assert_eq!(waiter.as_mut().now_or_never().is_some(), amount < mark, "{level:?} at {amount}");
            }
        }
    }

    #[test]
    fn taking_stops_at_the_size_or_the_limit_until_a_charge_is_dropped() {
        let share = Share::new(10);
        let held = share.take(6, usize::MAX).unwrap();
        assert!(share.take(5, usize::MAX).is_none() && share.take(2, 7).is_none());
        drop(held);
        assert!(share.take(10, usize::MAX).is_some());
    }
}
