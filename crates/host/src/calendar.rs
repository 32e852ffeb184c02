//! The date by which things expire.
//!
//! What has been deleted stays deleted when a wrong clock is put right. So a jump forward is believed only once it has
//! stood for as long as it was, or for a day. A jump back deletes nothing, and is believed at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Host;

/// The two clocks may part by this much at once without that being a jump.
const JUMP_MIN_MILLIS: i64 = 5_000;

/// The longest that a jump is doubted: long enough for somebody to notice it.
const DOUBT_MAX: Duration = Duration::from_hours(24);

/// A host's wall clock, less the jumps forward that are not believed yet.
pub struct Calendar {
    host: Arc<dyn Host>,
    state: Mutex<State>,
}

/// What a [`Calendar`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    /// The time to compare stored timestamps with.
    pub unix_millis: i64,
    /// How far the wall clock has jumped since the last look, or zero.
    pub jump_millis: i64,
    /// How much longer it is disbelieved, or zero.
    pub doubted_for: Duration,
}

struct State {
    read_at: Instant,
    wall_millis: i64,
    /// The jumps that are not believed yet, each until its own time, so that one never prolongs another.
    doubted: Vec<(i64, Instant)>,
}

impl Calendar {
    /// A calendar that believes the wall clock as it stands.
    pub fn new(host: Arc<dyn Host>) -> Self {
        let (read_at, wall_millis) = read_clocks(&*host);
        Self { host, state: Mutex::new(State { read_at, wall_millis, doubted: Vec::new() }) }
    }

    /// Looks at the clocks.
    pub fn date(&self) -> Date {
        let mut state = self.state.lock();
        let (now, wall_millis) = read_clocks(&*self.host);
        state.advance(now, wall_millis)
    }
}

/// Both clocks at one moment, which a pause of the process must not come between.
fn read_clocks(host: &dyn Host) -> (Instant, i64) {
    loop {
        let (now, wall_millis) = (host.now(), host.unix_millis());
        if host.now() - now < Duration::from_secs(1) {
            return (now, wall_millis);
        }
    }
}

impl State {
    fn advance(&mut self, now: Instant, wall_millis: i64) -> Date {
        let expected = self.wall_millis.saturating_add((now - self.read_at).as_millis() as i64);
        let jump = Some(wall_millis.saturating_sub(expected)).filter(|jump| jump.saturating_abs() >= JUMP_MIN_MILLIS);
        (self.read_at, self.wall_millis) = (now, wall_millis);
        self.doubted.retain(|&(millis, until)| millis > 0 && now < until);
        let mut left = jump.unwrap_or(0);
        if left > 0 {
            self.doubted.push((left, now + Duration::from_millis(left.unsigned_abs()).min(DOUBT_MAX)));
        }
        for (millis, _) in self.doubted.iter_mut().rev() {
            let undone = left.clamp(-*millis, 0);
            (*millis, left) = (*millis + undone, left - undone);
        }
        let doubted = self.doubted.iter().filter(|&&(millis, _)| millis > 0);
        Date {
            unix_millis: doubted.clone().fold(wall_millis, |date, &(millis, _)| date.saturating_sub(millis)),
            jump_millis: jump.unwrap_or(0),
            doubted_for: doubted.map(|&(_, until)| until - now).max().unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods, reason = "any instant will do")]
    fn a_jump_forward_is_doubted_for_as_long_as_it_was_or_a_day() {
        const HOUR: i64 = 3_600_000;
        // Each step is in hours: the time that has passed, what the wall clock shows, and what is believed.
        let cases: [(&str, &[[i64; 3]]); 8] = [
            ("a pause", &[[900, 900, 900]]),
            ("three hours ahead", &[[1, 4, 1], [3, 6, 3], [4, 7, 7]]),
            ("a year ahead", &[[1, 9001, 1], [24, 9024, 24], [25, 9025, 9025]]),
            ("ahead and put right", &[[1, 9001, 1], [2, 2, 2], [30, 30, 30]]),
            ("ahead twice", &[[1, 3, 1], [2, 6, 2], [3, 7, 5], [4, 8, 8]]),
            ("asleep for 16 hours a day", &[[8, 24, 8], [16, 48, 16], [24, 72, 40], [32, 96, 64]]),
            ("back", &[[1, -9000, -9000], [2, -8999, -8999]]),
            ("back and put right", &[[1, -9000, -9000], [2, 2, -8999], [26, 26, 26]]),
        ];
        for (case, steps) in cases {
            let start = Instant::now();
            let mut state = State { read_at: start, wall_millis: 0, doubted: Vec::new() };
            for &[passed, shown, believed] in steps {
                let date = state.advance(start + Duration::from_hours(passed as u64), shown * HOUR);
                assert_eq!(date.unix_millis, believed * HOUR, "{case}, after {passed} hours");
            }
        }
    }
}
