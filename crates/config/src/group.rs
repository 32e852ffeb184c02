//! The settings of a group of the consumer protocol (KIP-848).
//!
//! The broker keys that give them their defaults and bounds are [shared](crate::is_shared), so the cluster's metadata
//! is all that it takes to resolve them, and a group keeps its pace when its coordinator moves.

use crate::layers::Overrides;
use crate::problem::Problem;
use crate::setting::Setting;
use crate::table::{self, GroupSettings};
use crate::value::Value;

/// The layers below a group's own.
#[derive(Clone, Copy, Debug)]
pub struct GroupDefaults<'a> {
    /// The cluster's dynamic defaults.
    pub cluster: &'a Overrides,
    /// What the brokers' files [agree](crate::agree) on.
    pub agreed: &'a Overrides,
}

impl GroupDefaults<'_> {
    /// The settings of a group that has these overrides. One that a bound has since overtaken counts as that bound.
    pub fn resolve(self, overrides: &Overrides) -> GroupSettings {
        GroupSettings::read(|setting| {
            let [min, max] = self.bounds(setting);
            Value::Number(self.wanted(setting, overrides).max(min).min(max))
        })
    }

    /// What is wrong with a group's overrides, or with none what is wrong with the defaults.
    pub fn conflict(self, overrides: &Overrides) -> Option<Problem> {
        let blame =
            |setting: &Setting| if overrides.contains_key(setting.name) { setting.name } else { key_of(setting) };
        for setting in GroupSettings::SETTINGS {
            let ([min, max], [min_key, max_key]) = (self.bounds(setting), bound_keys(setting));
            let wanted = self.wanted(setting, overrides);
            if !(min..=max).contains(&wanted) {
                let allowed = format!("from {min} ({min_key}) to {max} ({max_key})");
                return Some(Problem::BadValue { key: blame(setting), value: wanted.to_string(), allowed });
            }
        }
        let [session, heartbeat, ..] = GroupSettings::SETTINGS else { unreachable!("each field has one row") };
        (self.wanted(heartbeat, overrides) >= self.wanted(session, overrides)).then(|| Problem::Unworkable {
            key: blame(heartbeat),
            reason: format!("it is not below {}, so every member would time out; lower it", blame(session)),
        })
    }

    fn wanted(self, setting: &Setting, overrides: &Overrides) -> i64 {
        number(setting, overrides).unwrap_or_else(|| self.on_broker(key_of(setting)))
    }

    fn bounds(self, setting: &Setting) -> [i64; 2] {
        bound_keys(setting).map(|key| self.on_broker(&key))
    }

    fn on_broker(self, key: &str) -> i64 {
        let setting = table::broker_key(key).expect("the table has a group setting's default and bounds");
        let given = number(&setting, self.cluster).or_else(|| number(&setting, self.agreed));
        given.or_else(|| setting.default?.parse().ok()).expect("they are numbers, and have defaults")
    }
}

fn key_of(setting: &Setting) -> &'static str {
    setting.broker_name.expect("a group setting has a default on the broker")
}

fn bound_keys(setting: &Setting) -> [String; 2] {
    ["min", "max"].map(|bound| key_of(setting).replacen("consumer", &format!("consumer.{bound}"), 1))
}

fn number(setting: &Setting, layer: &Overrides) -> Option<i64> {
    let Value::Number(number) = setting.read(layer.get(setting.name)?)? else { return None };
    Some(number)
}
