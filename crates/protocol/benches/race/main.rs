//! This crate beside `kafka-protocol`, on the same bytes.

mod batches;
mod messages;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    // Each case takes well under a millisecond, so a second of samples is plenty.
    let criterion = Criterion::default().warm_up_time(Duration::from_millis(200));
    let mut criterion = criterion.measurement_time(Duration::from_millis(800)).nresamples(5000).configure_from_args();
    messages::race_all(&mut criterion);
    batches::race_all(&mut criterion);
    criterion.final_summary();
}
