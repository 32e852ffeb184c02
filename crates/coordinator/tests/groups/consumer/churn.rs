//! Members of both protocols come, go, crash and lose responses, while topics change and the coordinator restarts.

use std::collections::BTreeMap;

use bytes::Bytes;
use fastrand::Rng;
use kampa_coordinator::{Reply, Ticket};

use super::*;

type Log = [(Bytes, Option<Bytes>)];

/// The log as a cleaner leaves it that has come as far as `end`, and found its tombstones old enough to go.
pub(super) fn compacted(log: &Log, end: usize) -> Vec<(Bytes, Option<Bytes>)> {
    let latest = BTreeMap::from_iter(log[..end].iter().enumerate().map(|(offset, (key, _))| (key, offset)));
    let stays = |&(offset, (key, value)): &(usize, &(Bytes, Option<Bytes>))| {
        offset >= end || (latest[key] == offset && value.is_some())
    };
    log.iter().enumerate().filter(stays).map(|(_, record)| record.clone()).collect()
}

/// An eager member of the classic protocol.
struct Classic {
    client: Client,
    owned: Partitions,
    waiting: Option<Ticket>,
    is_in: bool,
}

impl Classic {
    fn new() -> Self {
        Self { client: Client::new("classic").version(9), owned: Partitions::new(), waiting: None, is_in: false }
    }

    fn step(&mut self, rig: &mut Rig, loses_response: bool) {
        let reply = match self.waiting.map(|ticket| rig.tickets[&ticket].clone()) {
            None if self.is_in && rig.heartbeat(&self.client) == OK => return,
            Some(None) => return,
            reply => reply.flatten().filter(|_| !loses_response),
        };
        self.owned.clear();
        (self.is_in, self.waiting) = (false, None);
        match reply {
            None => self.waiting = Some(rig.send_join(&self.client)),
            Some(Reply::Join(response)) if response.error_code == OK => {
                self.client.learn(&response);
                let mut request = self.client.sync_request(&vec![self.client.clone(); response.members.len()]);
                let size = rig.partitions_of("t").len() as i32;
                for ((assignment, member), first) in request.assignments.iter_mut().zip(&response.members).zip(0..) {
                    assignment.member_id = member.member_id.clone();
                    assignment.assignment = classic_assignment((first..size).step_by(response.members.len()));
                }
                self.waiting = Some(rig.send_sync(&request));
            }
            Some(Reply::Join(response)) if response.error_code == ErrorCode::UNKNOWN_MEMBER_ID => *self = Self::new(),
            Some(Reply::Join(response)) => self.client.learn(&response),
            Some(Reply::Sync(response)) if response.error_code == OK => {
                (self.owned, self.is_in) = (rig.assigned_by(&response.assignment), true);
            }
            Some(Reply::Sync(_)) => {}
        }
    }
}

struct Churn {
    random: Rng,
    rig: Rig,
    consumers: Vec<Consumer>,
    classics: Vec<Classic>,
}

impl Churn {
    fn new(seed: u64) -> Self {
        let (mut rig, mut random) = (Rig::new(), Rng::with_seed(seed));
        rig.set_topic("t", 3);
        let consumers = Vec::from_iter((0..random.u8(1..5)).map(|_| fresh_consumer(&mut random)));
        let classics = Vec::from_iter((0..random.u8(..3)).map(|_| Classic::new()));
        Self { random, rig, consumers, classics }
    }

    fn step(&mut self) {
        let Self { random, rig, consumers, classics } = self;
        let (consumer, classic) = (random.usize(..consumers.len()), random.usize(..classics.len().max(1)));
        let (consumer, classic) = (&mut consumers[consumer], classics.get_mut(classic));
        match (random.u8(..100), classic) {
            (0..25, _) => _ = rig.beat(consumer),
            (25..33, _) => _ = rig.send(&consumer.request()),
            (33..45, _) => consumer.revoke(),
            (45..47, _) => *consumer = consumer.clone().matching(random.choice(["", "u", "[u-v]"]).unwrap()),
            (47..53, _) => {
                let mut leaver = std::mem::replace(consumer, fresh_consumer(random));
                leaver.full.member_epoch = random.choice([-1, -2]).unwrap();
                let crashes = random.u8(..4) == 0;
                if !crashes {
                    rig.beat(&mut leaver);
                }
            }
            (53..55, _) => rig.set_topic(random.choice(["t", "u", "v"]).unwrap(), random.i32(1..9)),
            (55, _) => rig.remove_topic("u"),
            (56..58, _) => {
                rig.restart();
                classics.iter_mut().for_each(|classic| classic.waiting = None);
            }
            (58, _) => rig.log = compacted(&rig.log, random.usize(..=rig.log.len())),
            (59, _) => rig.expire_after(random.u64(..50)),
            (60..70, _) => rig.wait(1),
            (70, Some(classic)) => _ = rig.leave(&std::mem::replace(classic, Classic::new()).client),
            (71..73, _) => {
                for consumer in consumers {
                    rig.beat(&mut std::mem::replace(consumer, fresh_consumer(random)).in_epoch(-1));
                }
            }
            (_, Some(classic)) => classic.step(rig, random.u8(..10) == 0),
            _ => {}
        }
    }

    /// What the members own. One that the group has put out is fenced, and does not count.
    fn owned(&self) -> Partitions {
        let mut members = self.rig.member_ids();
        members.extend(self.rig.describe().members.into_iter().map(|member| member.member_id));
        let consumers = self.consumers.iter().map(|it| (it.full.member_id.clone(), &it.owned));
        let classics = self.classics.iter().map(|it| (it.client.id(), &it.owned));
        let mut all = Partitions::new();
        for (id, owned) in consumers.chain(classics).filter(|(id, _)| members.contains(id)) {
            assert!(all.is_disjoint(owned), "{id} shares a partition in {:#?}", self.rig.consumer_group());
            all.extend(owned);
        }
        all
    }

    fn check_replay(&mut self) {
        let log = compacted(&self.rig.log, self.random.usize(..=self.rig.log.len()));
        let whole = std::mem::replace(&mut self.rig.log, log);
        let replayed = self.rig.replayed().describe_consumer_group(&GROUP);
        self.rig.log = whole;
        let live = self.rig.consumer_group();
        assert!(replayed == live || (replayed.error_code.is_error() && live.error_code.is_error()), "{live:#?}");
    }

    fn calm_down(&mut self) {
        self.consumers.iter_mut().zip(0..).for_each(|(consumer, index)| {
            if consumer.full.instance_id.is_some() {
                *consumer = Consumer::new(&format!("last-{index}"), &["t"]).instance(&index.to_string());
            }
        });
        for _ in 0..2 * REBALANCE {
            for consumer in &mut self.consumers {
                self.rig.beat(consumer);
                consumer.revoke();
            }
            self.classics.iter_mut().for_each(|classic| classic.step(&mut self.rig, false));
            self.rig.wait(1);
        }
    }
}

fn fresh_consumer(random: &mut Rng) -> Consumer {
    let topics = random.choice([&["t"][..], &["t", "u"]]).unwrap();
    let assignor = random.choice([None, None, Some("range".into())]).unwrap();
    let consumer = Consumer::new(&random.u64(..).to_string(), topics).with(|it| it.server_assignor = assignor);
    random.choice([None, None, Some("i"), Some("j")]).unwrap().into_iter().fold(consumer, Consumer::instance)
}

#[test]
fn no_partition_has_two_owners_and_the_log_tells_all() {
    let mut downgrades = 0;
    for seed in 0..100 {
        println!("seed {seed}");
        let mut churn = Churn::new(seed);
        for step in 0..500 {
            let had_members = !churn.rig.member_ids().is_empty();
            churn.step();
            churn.owned();
            downgrades += usize::from(had_members && !churn.rig.members().is_empty());
            if step % 25 == 0 {
                churn.check_replay();
            }
        }
        churn.calm_down();
        assert_eq!(churn.rig.consumer_group().group_state, "Stable");
        assert!(churn.owned().is_superset(&churn.rig.partitions_of("t")));
    }
    assert!(downgrades > 100, "only {downgrades} downgrades were tried");
}
