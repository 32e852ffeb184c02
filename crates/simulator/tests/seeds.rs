//! The broker keeps its promises in every seed, and the simulator would notice if it did not.

use std::ops::Range;

use kampa_simulator::{Breach, Event, Scenario, Tally, run_seeds};

#[test]
fn a_thousand_seeds_lose_nothing_and_reach_every_fault_and_recovery() {
    pass_and_reach(0..1_000, |seed| Scenario::new(seed).plain(), |event| event.is_plain() && !event.needs_cluster());
}

#[test]
fn a_lone_node_keeps_transactions_whole_keys_deleted_and_partitions_with_one_owner() {
    pass_and_reach(0..12, Scenario::new, |event| !event.is_plain());
}

#[test]
fn clusters_lose_nothing_and_reach_every_fault_and_recovery_of_their_own() {
    let scenario = |seed| if seed < 12 { Scenario::cluster(seed) } else { Scenario::cluster(seed).plain() };
    pass_and_reach(0..32, scenario, |event| event.needs_cluster() || !event.is_plain());
}

/// Any change to the broker deals the seeds new faults, so more seeds are run if a rare event has yet to occur.
fn pass_and_reach(mut seeds: Range<u64>, scenario: fn(u64) -> Scenario, is_expected: fn(Event) -> bool) {
    let (mut total, limit) = (Tally::default(), seeds.end + 200);
    loop {
        let (tally, failures) = run_seeds(seeds.clone(), scenario);
        assert_eq!(failures, [], "replay one with `cargo run -p kampa-simulator -- [cluster] [plain] SEED`");
        total += &tally;
        let Some(lacking) = Event::ALL.iter().find(|&&event| is_expected(event) && total[event] == 0) else {
            return println!("{} seeds:\n{total}", seeds.end);
        };
        assert!(seeds.end < limit, "{lacking:?} never occurred");
        seeds = seeds.end..seeds.end + 2;
    }
}

#[test]
fn a_seed_replays_exactly_and_no_other_is_like_it() {
    let plain = (0..20).map(Scenario::new).chain([1, 3, 7].map(Scenario::cluster)).map(Scenario::plain);
    let scenarios = plain.chain([Scenario::new(0), Scenario::new(1), Scenario::cluster(0)]);
    let run_all = || Vec::from_iter(scenarios.clone().map(|scenario| scenario.run().unwrap()));
    let first = run_all();
    assert_eq!(first, run_all());
    assert!(first.windows(2).all(|pair| pair[0].fingerprint != pair[1].fingerprint));
}

#[test]
fn ignoring_the_syncs_of_a_file_is_caught() {
    let cases = [
        ("kampa-journal.0", Breach::RecordLost),
        ("kampa-journal.1", Breach::GroupStateLost),
        (".log", Breach::Unavailable),
        ("kampa-metadata/log", Breach::TopicChangeLost),
    ];
    for (file, breach) in cases {
        let mut failures = (0..200).filter_map(|seed| Scenario::new(seed).plain().ignoring_syncs_of(file).run().err());
        assert!(failures.any(|failure| failure.breach == breach), "no {breach:?} without syncs of {file}");
    }
}

#[test]
fn a_replica_that_is_in_sync_only_in_name_is_caught() {
    let mut failures =
        (0..20).filter_map(|seed| Scenario::cluster(seed).plain().ignoring_syncs_of("kampa-journal.0").run().err());
    assert!(failures.any(|failure| failure.breach == Breach::UnsafeReplica));
}
