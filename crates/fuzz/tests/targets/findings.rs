//! What the fuzzer has found, each as a change to one of its seeds.

use kampa_fuzz::{Target, Verdict};

/// Runs a target on its first or last seed, with a number written over a field.
fn with_field(target: &str, choose: fn(&[Vec<u8>]) -> Option<&Vec<u8>>, at: usize, value: i64) -> Verdict {
    let target = Target::named(target).unwrap();
    let mut input = choose(&(target.seeds)()).unwrap().clone();
    input[at..][..8].copy_from_slice(&value.to_be_bytes());
    (target.run)(&input)
}

#[test]
fn a_catalog_whose_counters_would_repeat_or_overflow_is_not_believed() {
    for (field, at, value) in [("sequence", 3, -1), ("next serial", 11, 0), ("next serial", 11, -1)] {
        with_field("journal", <[_]>::first, at, value).expect(field);
    }
}

#[test]
fn a_catalog_that_could_not_be_read_back_is_not_written() {
    let no_logs = [&[0, 1, 1][..], &[0; 8], &(1_u64 << 62).to_be_bytes(), &[0; 4]].concat();
    let refusal = (Target::named("journal").unwrap().run)(&no_logs).unwrap_err();
    assert!(refusal.0.contains("its counters have run out"), "{refusal:?}");
}

#[test]
fn a_producer_snapshot_that_is_ahead_of_its_log_is_not_believed() {
    for (field, at) in [("last offset", 19), ("transaction's start", 43)] {
        with_field("snapshots", <[_]>::last, at, 1 << 40).expect(field);
    }
}

/// Comparing it with every known key, letter by letter, would take longer than any test may.
#[test]
fn a_very_long_key_gets_no_suggestion() {
    let key = "log.retention.hours".repeat(1 << 19);
    assert_eq!(kampa_config::nearest(&key, std::iter::repeat_n("log.retention.hours", 10_000)), None);
}
