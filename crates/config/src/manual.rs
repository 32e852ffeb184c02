//! Writes the reference half of `docs/configuration.md` from the table, and fails when the file is stale.

use std::{env, fs};

use crate::foreign::{VERDICTS, Verdict};
use crate::setting::Setting;
use crate::table::{
    BrokerConfig, GROUP_DEFAULTS, GroupSettings, INERT_GROUP, INERT_TOPIC, INERT_TUNING, LONG_MAX, NODE, Throttles,
    TopicConfig,
};
use crate::value::Kind;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p kampa-config -->\n";

#[test]
fn the_manual_matches_the_table() {
    let current = fs::read_to_string(PATH).unwrap();
    let (prose, _) = current.split_once(MARKER).expect("the manual has lost its marker");
    let wanted = format!("{prose}{MARKER}{}", reference());
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(PATH, wanted).unwrap();
    }
    assert!(current == wanted, "docs/configuration.md is stale; run UPDATE_DOCS=1 cargo test -p kampa-config");
}

fn reference() -> String {
    let broker: String = NODE.iter().chain(BrokerConfig::SETTINGS).chain(GROUP_DEFAULTS).map(broker_row).collect();
    let group: String = GroupSettings::SETTINGS.iter().map(group_row).collect();
    let inert_group = names(INERT_GROUP.iter().map(|inert| inert.name));
    let topic: String = TopicConfig::SETTINGS.iter().chain(Throttles::SETTINGS).map(topic_row).collect();
    let inert = names(INERT_TOPIC.iter().filter(|inert| !matches!(inert.kind, Kind::Off(_))).map(|inert| inert.name));
    let tuning = names(INERT_TUNING.iter().map(|inert| inert.name));
    let refused: String = VERDICTS.iter().filter_map(refused_row).collect();
    format!(
        "
## Broker settings

| Key | Default | Values | Live | Meaning |
|---|---|---|---|---|
{broker}
## Topic settings

All can change live. A topic without its own value takes it from the first of the broker keys that is set. Only the
first broker key can change live.

| Key | Broker keys | Default | Values | Meaning |
|---|---|---|---|---|
{topic}
## Group settings

For [groups of the consumer protocol](groups.md). All can change live.

| Key | Broker key | Meaning |
|---|---|---|
{group}
## Accepted, with no effect yet

These are checked and stored, and DescribeConfigs shows them where they are set.

On topics: {inert}. `remote.storage.enable` is accepted only as `false`.

On brokers: the broker keys of those, and {tuning}.

On groups: {inert_group}.

## Keys that stop the start

Empty values and Kafka's own defaults for a missing feature are accepted.

| Keys | Reason |
|---|---|
{refused}"
    )
}

fn broker_row(setting: &Setting) -> String {
    let keys = names(setting.broker_keys().map(|key| key.name));
    let live = if setting.is_dynamic() { "yes" } else { "" };
    format!("| {keys} | {} | {} | {live} | {} |\n", default(setting), values(setting), setting.doc)
}

fn topic_row(setting: &Setting) -> String {
    let keys = names(setting.broker_keys().map(|key| key.name));
    format!("| `{}` | {keys} | {} | {} | {} |\n", setting.name, default(setting), values(setting), setting.doc)
}

fn group_row(setting: &Setting) -> String {
    format!("| `{}` | {} | {} |\n", setting.name, names(setting.broker_name.into_iter()), setting.doc)
}

fn refused_row(&(verdict, keys): &(Verdict, &'static str)) -> Option<String> {
    let reason = match verdict {
        Verdict::Harmless | Verdict::Lacking(_) => return None,
        Verdict::Unsafe { feature, .. } => format!("This build lacks {feature}."),
        Verdict::Superseded(successor) => {
            format!("Replaced by `{successor}`. If that is set too, it is only a warning.")
        }
    };
    Some(format!("| {} | {reason} |\n", names(keys.split_whitespace())))
}

fn default(setting: &Setting) -> String {
    match setting.broker_keys().find_map(|key| key.read(key.default?)).map(|value| value.to_string()).as_deref() {
        None | Some("") => "unset".to_owned(),
        Some(LONG_MAX) => "no limit".to_owned(),
        // The row's own unit may not be milliseconds.
        Some(scaled) => format!("`{}`", setting.default.unwrap_or(scaled)),
    }
}

fn values(setting: &Setting) -> String {
    match setting.kind {
        Kind::Number { min: i64::MIN, .. } => "any number".to_owned(),
        Kind::Number { min, max, .. } if max >= i32::MAX.into() => format!("{min} or more"),
        kind => kind.allowed().replace("a whole number from ", ""),
    }
}

fn names(keys: impl Iterator<Item = &'static str>) -> String {
    keys.map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ")
}
