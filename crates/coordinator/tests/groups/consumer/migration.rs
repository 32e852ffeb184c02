use kampa_config::MigrationPolicy;
use kampa_coordinator::GroupConfig;
use kampa_protocol::messages::consumer_protocol::{ConsumerProtocolSubscription, TopicPartition};

use super::*;

/// A classic group whose only member has been sent `assignment`.
fn classic(mut rig: Rig, mut client: Client, assignment: bytes::Bytes) -> (Rig, Client) {
    rig.set_topic("t", 4);
    rig.join_all(std::slice::from_mut(&mut client));
    let mut request = client.sync_request(std::slice::from_ref(&client));
    request.assignments[0].assignment = assignment;
    rig.send_sync(&request);
    (rig, client)
}

fn owning(mut client: Client, partitions: &[i32]) -> Client {
    let owned_partitions =
        vec![TopicPartition { topic: "t".into(), partitions: partitions.into(), ..Default::default() }];
    let subscription =
        ConsumerProtocolSubscription { topics: vec!["t".into()], owned_partitions, ..Default::default() };
    client.request.protocols[0].metadata = consumer_protocol::encode(&subscription, 1);
    client
}

fn rejoin(rig: &mut Rig, client: &mut Client) -> Vec<i32> {
    assert_eq!(rig.join(client).error_code, OK);
    let assignment = rig.sync(client, &[]).assignment;
    rig.assigned_by(&assignment).iter().map(|partition| partition.index).collect()
}

#[test]
fn a_live_group_goes_to_the_consumer_protocol_and_back() {
    let (mut rig, old) = classic(Rig::new(), Client::new("old"), classic_assignment(0..4));
    let mut new = Consumer::new("new", &["t"]);
    rig.beat(&mut new);
    rig.restart();
    assert_eq!(rig.consumer_group().members.iter().map(|member| member.member_type).collect::<Vec<_>>(), [1, 0]);
    assert_eq!(rig.heartbeat(&old), ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(rig.commit(&old, "t", 7), OK);

    // A cooperative member takes two rounds: one to hear what to give up, and one to say that it has.
    let mut old = owning(old, &[0, 1, 2, 3]);
    assert_eq!(rejoin(&mut rig, &mut old), [0, 1]);
    rig.beat(&mut new);
    assert_eq!(new.indexes(), []);
    let mut old = owning(old, &[0, 1]);
    assert_eq!(rejoin(&mut rig, &mut old), [0, 1]);
    rig.beat(&mut new);
    assert_eq!((new.indexes(), rig.heartbeat(&old)), (vec![2, 3], OK));

    rig.beat(&mut new.in_epoch(-1));
    for _ in 0..2 {
        assert_eq!(rig.state(), "PreparingRebalance");
        assert_eq!(rig.heartbeat(&old), ErrorCode::REBALANCE_IN_PROGRESS);
        rig.restart();
    }
    assert_eq!(rig.join(&mut old).leader, old.id());
    assert_eq!(rig.offset("t"), 7);
}

#[test]
fn an_upgrade_waits_for_what_a_cooperative_member_is_still_giving_up() {
    let (mut rig, old) = classic(Rig::new(), owning(Client::new("old"), &[0, 1, 2, 3]), classic_assignment(0..2));
    let mut new = Consumer::new("new", &["t"]);
    rig.beat(&mut new);
    assert_eq!(new.indexes(), []);
    rejoin(&mut rig, &mut owning(old, &[0, 1]));
    rig.beat(&mut new);
    assert_eq!(new.indexes(), [2, 3]);
}

#[test]
fn a_classic_member_that_does_not_join_again_is_removed() {
    let (mut rig, old) = classic(Rig::new(), Client::new("old"), classic_assignment(0..4));
    let mut new = Consumer::new("new", &["t"]);
    for _ in 0..REBALANCE {
        rig.beat(&mut new);
        rig.wait_beating(&old, 1);
    }
    assert_eq!(rig.member_ids(), ["new"]);
}

#[test]
fn a_static_member_changes_protocol_and_keeps_its_partitions() {
    let (mut rig, _) = classic(Rig::new(), Client::instance("i"), classic_assignment(0..4));
    let mut new = Consumer::new("new", &["t"]).instance("i");
    rig.beat(&mut new);
    assert_eq!((new.owned.len(), rig.member_ids()), (4, vec!["new".into()]));
    rig.beat(&mut new.in_epoch(-2));
    rig.join(&mut Client::instance("i"));
    assert_eq!(rig.members(), ["i"]);
}

#[test]
fn a_group_that_cannot_be_upgraded_is_left_alone() {
    let forbidding = MigrationPolicy { upgrade: false, downgrade: true };
    let forbidding = Rig::with(GroupConfig { migration_policy: forbidding, ..GroupConfig::default() });
    let mut worker = Client::new("worker");
    worker.request.protocol_type = "connect".into();
    let custom = ConsumerProtocolAssignment { user_data: Some("tasks".into()), ..Default::default() };
    for (rig, client, assignment) in [
        (forbidding, Client::new("old"), classic_assignment(0..4)),
        (Rig::new(), worker, classic_assignment(0..4)),
        (Rig::new(), Client::new("streams"), consumer_protocol::encode(&custom, 0)),
        (Rig::new(), Client::new("garbled"), "?".into()),
    ] {
        let (mut rig, client) = classic(rig, client, assignment);
        let mut new = Consumer::new("new", &["t"]);
        assert_eq!(rig.refusal(&new.request()), ErrorCode::GROUP_ID_NOT_FOUND);

        // Empty, it changes either way whatever the policy.
        rig.leave(&client);
        assert_eq!(rig.beat(&mut new).error_code, OK);
        rig.beat(&mut new.in_epoch(-1));
        rig.join_all(&mut [Client::new("again")]);
        assert_eq!(rig.members(), ["again"]);
    }
}

#[test]
fn a_full_group_is_upgraded_only_by_a_member_that_replaces_one() {
    let rig = Rig::with(GroupConfig { consumer_max_size: 1, ..GroupConfig::default() });
    let (mut rig, _) = classic(rig, Client::instance("i"), classic_assignment(0..4));
    let mut new = Consumer::new("new", &["t"]);
    assert_eq!(rig.refusal(&new.request()), ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(rig.beat(&mut new.instance("i")).error_code, OK);
}

#[test]
fn a_change_of_protocol_is_whole_or_undone_wherever_the_log_is_cut() {
    let (mut rig, old) = classic(Rig::new(), Client::new("old"), classic_assignment(0..4));
    let (start, mut new) = (rig.log.len(), Consumer::new("new", &["t"]));
    rig.beat(&mut new);
    rig.beat(&mut new.in_epoch(-1));
    let log = rig.log.clone();
    for cut in start..=log.len() {
        rig.log = log[..cut].to_vec();
        rig.restart();
        let mut other = Consumer::new("other", &["t"]);
        assert_eq!((rig.beat(&mut other).error_code, other.indexes()), (OK, vec![]), "cut at {cut}");
        assert_eq!(rig.heartbeat(&old), ErrorCode::REBALANCE_IN_PROGRESS, "cut at {cut}");
    }
}
