//! The CSV that `--export` writes and `--from-file` reads: `[GROUP,]TOPIC,PARTITION,OFFSET`.

use std::collections::BTreeMap;
use std::path::Path;

use kampa_client::{Offsets, TopicPartition};
use kampa_protocol::{Offset, Str};

use crate::{Result, failure, files};

/// Spreadsheets save with any of these.
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// Offsets by group.
pub(super) struct PlanFile(BTreeMap<Str, Offsets>);

impl PlanFile {
    /// Rows that name no group are for `only_group`.
    pub(super) fn read(path: &Path, only_group: Option<&Str>) -> Result<Self> {
        let mut plan = BTreeMap::<_, Offsets>::new();
        let text = files::read_text(path)?.replace("\r\n", "\n");
        let lines = text.split(['\r', '\n']).map(|line| line.trim().trim_end_matches(SEPARATORS));
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !is_header(line)) {
            let mistake = |what: &str| failure!("{}:{number}: {line:?} {what}", path.display());
            let (group, partition, offset) =
                parse(line).ok_or_else(|| mistake("is not [GROUP,]TOPIC,PARTITION,OFFSET"))?;
            let group = group.or_else(|| only_group.cloned());
            let group =
                group.ok_or_else(|| mistake("names no group; begin it with one, or give exactly one --group"))?;
            if let Some(earlier) = plan.entry(group).or_default().insert(partition, offset).filter(|&it| it != offset) {
                return Err(mistake(&format!("contradicts an earlier row, which has offset {earlier}; keep one")));
            }
        }
        if plan.is_empty() {
            return Err(failure!("{} has no rows; write [GROUP,]TOPIC,PARTITION,OFFSET", path.display()));
        }
        Ok(Self(plan))
    }

    pub(super) fn offsets_of(&self, group: &Str) -> Option<&Offsets> {
        self.0.get(group)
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

/// Whether a line has the titles of the last two columns where their numbers belong.
fn is_header(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut fields = line.rsplit(SEPARATORS);
    ["offset", "partition"].into_iter().all(|title| fields.next().is_some_and(|field| field.contains(title)))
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
