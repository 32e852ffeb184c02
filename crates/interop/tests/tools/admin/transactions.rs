use std::fs;

use kampa_harness::soon;
use kampa_interop::{Broker, Driver};
use serde_json::json;

use super::{Shell, one_node};
use crate::fixture::subcommand;

const TOOL: &str = "TransactionsCommand";
const PLACE: &str = "--topic t --partition 0";
const SEARCH: &str = "TransactionsCommand find-hanging --broker-id 1 --max-transaction-timeout 0";

/// A broker on which one transaction has been committed, and the next is open at offset 2.
fn with_an_open_transaction() -> (Broker, Shell) {
    let broker = Broker::start();
    broker.create_topic("t", 1, &[]);
    Driver::Librdkafka.transact(&broker, "t", "p init, p begin, p send a, p commit, p begin, p send open");
    let shell = Shell::at(&broker);
    (broker, shell)
}

fn is_stable(broker: &Broker) -> bool {
    let fetched = broker.fetch("t", 0, 0);
    fetched.last_stable_offset == fetched.high_watermark
}

#[test]
fn a_transaction_is_shown_as_by_kafka_and_can_be_terminated() {
    let (broker, shell) = with_an_open_transaction();
    assert!(shell.compare(&format!("{TOOL} list")).succeeded().contains("Ongoing"));
    shell.compare(&format!("{TOOL} describe-producers {PLACE}")).succeeded();
    let describe = format!("{TOOL} describe --transactional-id ledger");
    let [ours, kafkas] = [Shell::ours, Shell::theirs].map(|run| run(&shell, &describe).masking(r"\d+ +\tt-0"));
    ours.same_as(&kafkas).succeeded();
    assert_eq!(shell.json(&describe)["topic_partitions"], json!([{"topic": "t", "partition": 0}]));
    for (filter, listed) in [("duration-filter 0", 1), ("duration-filter 600000", 0), ("transactional-id-pattern l", 0)]
    {
        assert_eq!(shell.json(&format!("{TOOL} list --{filter}")).as_array().unwrap().len(), listed, "{filter}");
    }
    assert_eq!(shell.json(SEARCH), json!([]), "its coordinator knows of it");

    shell.ours(&format!("{TOOL} describe --transactional-id other")).failed_with("no transactional id other");
    shell.ours(&format!("{TOOL} find-hanging --topic other")).failed_with("no topic other");
    shell.ours(&format!("{TOOL} abort {PLACE} --start-offset 0")).failed_with("no open transaction");
    shell.ours(&format!("{TOOL} abort {PLACE} --producer-id 0")).failed_with("--producer-epoch");
    let start = &shell.json(&format!("{TOOL} describe-producers {PLACE}"))[0]["current_transaction_start_offset"];
    shell.ours(&format!("{TOOL} abort {PLACE} --start-offset {start}")).failed_with("not hanging");
    shell.ours(&format!("{TOOL} forceTerminateTransaction --transactionalId other")).failed_with("no transactional id");

    assert!(!is_stable(&broker));
    shell.ours(&format!("{TOOL} forceTerminateTransaction --transactionalId ledger")).succeeded();
    assert!(is_stable(&broker));
    assert_eq!(shell.json(&describe)["transaction_state"], "Empty");
}

#[test]
fn a_transaction_that_its_coordinator_has_lost_is_found_and_aborted() {
    let (mut broker, shell) = with_an_open_transaction();
    // A coordinator that loses its log forgets the transaction, as it can in an unclean election.
    broker.stop();
    for folder in fs::read_dir(broker.data_dir()).unwrap().flatten() {
        if folder.file_name().to_string_lossy().starts_with("__transaction_state-") {
            fs::remove_dir_all(folder.path()).unwrap();
        }
    }
    broker.start();

    let [ours, kafkas] = [Shell::ours, Shell::theirs].map(|run| run(&shell, SEARCH).masking(r"(?m)\d+ +\t$"));
    ours.same_as(&kafkas).succeeded();
    assert_eq!(shell.json(SEARCH)[0]["start_offset"], 2);
    assert_eq!(shell.json(&format!("{TOOL} find-hanging --topic t")), json!([]), "it is not 15 minutes old");
    assert_eq!(shell.ours(&format!("{TOOL} abort {PLACE} --start-offset 2")).succeeded(), "");
    soon("the partition to be stable", || is_stable(&broker).then_some(()));
    let consumer = "console-consumer --topic t --from-beginning --isolation-level read_committed --timeout-ms 300";
    assert_eq!(subcommand(&format!("{consumer} --bootstrap-server {}", shell.address)).succeeded(), "a\n");
}

#[test]
fn feature_levels_are_changed_as_by_kafka() {
    let (_server, shell) = one_node();
    let levels = || [0, 1].map(|row| shell.json("FeatureCommand describe")[row]["finalized"].clone());
    let lower = "FeatureCommand downgrade --feature transaction.version=1 --feature group.version=0";
    shell.compare(&format!("{lower} --dry-run")).succeeded();
    shell.compare("FeatureCommand upgrade --feature transaction.version=1").failed_with("Could not upgrade");
    assert_eq!(levels(), [1, 2]);
    shell.compare("FeatureCommand disable --feature group.version").succeeded();
    shell.ours(&format!("{lower} --unsafe")).succeeded();
    assert_eq!(levels(), [0, 1]);
    let raised = shell.ours("FeatureCommand upgrade --feature transaction.version=2").succeeded();
    assert_eq!((raised.as_str(), levels()), ("transaction.version was upgraded to 2.\n", [json!(0), json!(2)]));
    shell.ours("FeatureCommand disable --feature a --feature a").failed_with("twice");
    shell.ours("FeatureCommand upgrade --feature a").failed_with("a name and a number");
}
