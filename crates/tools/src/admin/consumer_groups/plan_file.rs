//! The CSV that `--export` writes and `--from-file` reads: `[GROUP,]TOPIC,PARTITION,OFFSET`.

use std::collections::BTreeMap;
use std::path::Path;

use kampa_client::{Offsets, TopicPartition};
use kampa_protocol::{Offset, Str};

use crate::{Result, failure, files};

/// Spreadsheets save with any of these.
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// Offsets by group. Those under `None` are for whichever group is reset.
pub(super) struct PlanFile(BTreeMap<Option<Str>, Offsets>);

impl PlanFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut plan = BTreeMap::<_, Offsets>::new();
        let text = files::read_text(path)?.replace("\r\n", "\n");
        let lines = text.split(['\r', '\n']).map(|line| line.trim().trim_end_matches(SEPARATORS));
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.is_empty()) {
            let (group, partition, offset) = parse(line).ok_or_else(|| {
                failure!("{}:{number}: {line:?} is not [GROUP,]TOPIC,PARTITION,OFFSET", path.display())
            })?;
            plan.entry(group).or_default().insert(partition, offset);
        }
        Ok(Self(plan))
    }

    pub(super) fn offsets_of(&self, group: &Str) -> Option<&Offsets> {
        self.0.get(&Some(group.clone())).or_else(|| self.0.get(&None))
    }
}

pub(super) fn line(group: Option<&Str>, partition: &TopicPartition, offset: Offset) -> String {
    let group = group.map(|id| quoted(id) + ",").unwrap_or_default();
    format!("{group}{},{},{offset}\n", quoted(&partition.topic), partition.index)
}

/// Only a group's name may hold a separator, so a line is read from its end.
fn parse(line: &str) -> Option<(Option<Str>, TopicPartition, Offset)> {
    let mut fields = line.rsplitn(4, SEPARATORS).map(unquoted);
    let (offset, index, topic) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?);
    Some((fields.next(), TopicPartition::new(topic, index), Offset(offset)))
}

/// Kafka quotes every long field, to save looking into it.
fn quoted(field: &str) -> String {
    let is_plain = field.len() <= 24 && field.chars().all(|letter| letter > ',');
    if is_plain { field.into() } else { format!("\"{}\"", field.replace('"', "\"\"")) }
}

fn unquoted(field: &str) -> Str {
    let inner = field.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(field.trim().into(), |inner| inner.replace("\"\"", "\"").into())
}
