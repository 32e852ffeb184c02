//! Random clients, operators and restarts, with the log checked against the live shard after every step.

use std::collections::BTreeSet;
use std::time::Duration;

use kampa_coordinator::{GroupConfig, GroupShard, Reply, Ticket};
use kampa_protocol::messages::offset_fetch::OffsetFetchRequestGroup;
use kampa_protocol::{ErrorCode, Str};

use crate::rig::*;

const GROUPS: [&str; 2] = ["g", "h"];
const TOPICS: [&str; 2] = ["t", "u"];

struct Churn {
    seed: u64,
    random: u64,
    rig: Rig,
    clients: Vec<Client>,
    /// Joins whose answer has not been read, each with its client's index.
    joins: Vec<(Ticket, usize)>,
}

impl Churn {
    fn new(seed: u64) -> Self {
        let config = GroupConfig {
            initial_rebalance_delay: Duration::from_secs(seed % 2),
            max_size: 2 + seed as usize % 3,
            offsets_retention: Duration::from_secs(30),
            ..GroupConfig::default()
        };
        let mut churn = Self { seed, random: seed, rig: Rig::with(config), clients: Vec::new(), joins: Vec::new() };
        churn.clients = (0..5).map(|_| churn.fresh_client()).collect();
        churn
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn fresh_client(&mut self) -> Client {
        let name = self.pick(&["a", "b", "c"]);
        let client =
            if self.below(2) == 0 { Client::instance(name) } else { Client::new(name).version(self.pick(&[3, 9])) };
        let protocols = self.pick::<&[&str]>(&[&["x"], &["x", "y"], &["y", "x"], &["y"]]);
        let mut client = client.offering(protocols, self.pick(&TOPICS));
        client.request.group_id = self.pick(&GROUPS).into();
        client.request.rebalance_timeout_ms = self.pick(&[-1, 0, 5_000, 20_000]);
        client
    }

    fn step(&mut self) {
        let index = self.below(self.clients.len());
        let (client, topic) = (self.clients[index].clone(), self.pick(&TOPICS));
        match self.below(40) {
            0..10 => self.joins.push((self.rig.send_join(&client), index)),
            10..18 => _ = self.rig.send_sync(&client.sync_request(&self.clients)),
            18..22 => _ = self.rig.heartbeat(&client),
            22..27 => {
                let mut request = client.commit_request(topic, self.below(100) as i64);
                request.retention_time_ms = self.pick(&[-1, -1, 5_000]);
                request.topics[0].partitions[0].committed_leader_epoch = self.pick(&[-1, 3]);
                self.rig.send_commit(8, &request);
            }
            27..32 => {
                let seconds = self.pick(&[0, 1, 1, 3, 11]);
                self.rig.wait(seconds);
            }
            32..34 => self.clients[index] = self.fresh_client(),
            34 => _ = self.rig.leave(&client),
            35 => _ = self.rig.delete_group(&client.request.group_id),
            36 => _ = self.rig.delete_offset(&client.request.group_id, topic),
            37 => self.rig.call(|shard, _, effects| shard.retain_offsets(|name, _| name != topic, effects)),
            38 => self.rig.expire_after(0),
            _ => {
                self.rig.restart();
                self.joins.clear();
            }
        }
        self.joins.retain(|&(ticket, index)| {
            let Some(Reply::Join(response)) = &self.rig.tickets[&ticket] else { return true };
            self.clients[index].learn(response);
            if response.error_code == ErrorCode::UNKNOWN_MEMBER_ID {
                self.clients[index].request.member_id = Str::default();
            }
            false
        });
    }

    /// Returns the states that the groups were in.
    fn compare_with_replay(&self) -> [Str; 2] {
        let (seed, live, replayed) = (self.seed, &self.rig.shard, self.rig.replayed());
        GROUPS.map(Str::from).map(|group_id| {
            let all = OffsetFetchRequestGroup { group_id: group_id.clone(), topics: None, ..Default::default() };
            assert_eq!(live.fetch_offsets(&all), replayed.fetch_offsets(&all), "seed {seed}");

            let [group, durable] = [live, &replayed].map(|shard: &GroupShard| shard.describe(6, &group_id));
            let only_pending_ids =
                group.group_state == "Empty" && group.protocol_type.is_empty() && durable.group_state == "Dead";
            let oversized = group.members.len() > self.rig.config.max_size;
            if !group.group_state.ends_with("Rebalance") && !only_pending_ids && !oversized {
                assert_eq!(group, durable, "seed {seed}");
            }
            group.group_state
        })
    }
}

#[test]
fn the_log_always_replays_to_the_live_state_and_every_ticket_is_answered_once() {
    let mut states = BTreeSet::new();
    for seed in 0..200 {
        let mut churn = Churn::new(seed);
        for _ in 0..300 {
            churn.step();
            states.extend(churn.compare_with_replay());
        }

        churn.rig.wait(DAY);
        churn.rig.expire_after(DAY);
        assert!(churn.rig.tickets.values().all(Option::is_some), "a request hangs, seed {seed}");
        assert_eq!(churn.rig.shard.next_deadline(), None, "seed {seed}");
        assert_eq!(churn.compare_with_replay(), ["Dead"; 2], "seed {seed}");
    }
    assert_eq!(states.len(), 5, "only {states:?} were reached");
}
