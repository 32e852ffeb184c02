//! The CSV that `--export` writes and `--from-file` reads: `[GROUP,]TOPIC,PARTITION,OFFSET`.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use kampa_client::{Offsets, TopicPartition};
use kampa_protocol::{Offset, Str};

use crate::{Result, failure, files};

const COLUMNS: &str = "[GROUP,]TOPIC,PARTITION,OFFSET";

/// Spreadsheets save with any of these.
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// Offsets by group.
pub(super) struct PlanFile(BTreeMap<Str, Offsets>);

impl PlanFile {
    /// Rows that name no group are for `only_group`.
    pub(super) fn read(path: &Path, only_group: Option<&Str>) -> Result<Self> {
        let (mut plan, mut header) = (BTreeMap::<_, Offsets>::new(), None);
        let text = files::read_text(path)?.replace("\r\n", "\n");
        let lines =
            text.split(['\r', '\n']).map(|line| line.trim_end_matches(|it| it == ' ' || SEPARATORS.contains(&it)));
        // Excel may begin with `sep=;`.
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !matches!(line.trim(), "" | "sep=")) {
            let mistake = |what: &str| failure!("{}:{number}: {line:?} {what}", path.display());
            if let Some(found) = Layout::of_header(line) {
                header = Some(found.map_err(|what| mistake(&what))?);
                continue;
            }
            let row = header.map_or_else(|| Layout::of_row(line), Ok).and_then(|layout| layout.read(line));
            let (group, partition, offset) = row.map_err(|what| mistake(&what))?;
            let group = group.or_else(|| only_group.cloned());
            let group =
                group.ok_or_else(|| mistake("names no group; begin it with one, or give exactly one --group"))?;
            if let Some(earlier) = plan.entry(group).or_default().insert(partition, offset).filter(|&it| it != offset) {
                return Err(mistake(&format!("contradicts an earlier row, which has offset {earlier}; keep one")));
            }
        }
        if plan.is_empty() {
            return Err(failure!("{} has no rows; write {COLUMNS}", path.display()));
        }
        Ok(Self(plan))
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Str> {
        self.0.keys()
    }

    pub(super) fn offsets_of(&self, group: &Str) -> Option<&Offsets> {
        self.0.get(group)
    }
}

pub(super) fn line(group: Option<&Str>, partition: &TopicPartition, offset: Offset) -> String {
    let group = group.map(|id| quoted(id) + ",").unwrap_or_default();
    format!("{group}{},{},{offset}\n", quoted(&partition.topic), partition.index)
}

/// How a row is divided, and which field is which.
#[derive(Clone, Copy)]
struct Layout {
    separator: char,
    width: usize,
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
}

impl Layout {
    /// The layout that a line's titles give, if it has titles and no number.
    fn of_header(line: &str) -> Option<Result<Self, String>> {
        let (line, separator) = (line.to_lowercase(), separator_of(line));
        let titles = fields(&line, separator);
        if !line.contains("partition") || !line.contains("offset") || titles.iter().any(|it| it.parse::<i64>().is_ok())
        {
            return None;
        }
        let places = |name| Vec::from_iter((0..titles.len()).filter(|&place| titles[place].contains(name)));
        Some(match ["group", "topic", "partition", "offset"].map(places).each_ref().map(Vec::as_slice) {
            [group @ ([] | [_]), &[topic], &[partition], &[offset]] => {
                Ok(Self { separator, width: titles.len(), group: group.first().copied(), topic, partition, offset })
            }
            _ => Err(format!("must have one title for each of {COLUMNS}; rename or remove the others")),
        })
    }

    /// Kafka's order.
    fn of_row(line: &str) -> Result<Self, String> {
        let separator = separator_of(line);
        match fields(line, separator).len() {
            3 => Ok(Self { separator, width: 3, group: None, topic: 0, partition: 1, offset: 2 }),
            4 => Ok(Self { separator, width: 4, group: Some(0), topic: 1, partition: 2, offset: 3 }),
            count => Err(format!("has too {} fields; write {COLUMNS}", if count < 3 { "few" } else { "many" })),
        }
    }

    fn read(self, line: &str) -> Result<(Option<Str>, TopicPartition, Offset), String> {
        let fields = fields(line, self.separator);
        let field = |column: &str, place: usize| {
            fields.get(place).filter(|it| !it.is_empty()).ok_or_else(|| format!("has no {column}; fill it in"))
        };
        let index = number("partition", field("partition", self.partition)?)?;
        let offset = number("offset", field("offset", self.offset)?)?;
        if fields.len() > self.width {
            return Err("has more fields than there are titles; quote a field that has a separator in it".into());
        }
        let group = self.group.map(|place| field("group", place).cloned()).transpose()?;
        Ok((group, TopicPartition::new(field("topic", self.topic)?.clone(), index), Offset(offset)))
    }
}

/// Each letter, if it is outside quotes.
fn outside_quotes() -> impl FnMut(char) -> Option<char> {
    let mut is_quoted = false;
    move |letter| {
        is_quoted ^= letter == '"';
        (!is_quoted).then_some(letter)
    }
}

/// The last one, since a group's name may hold another.
fn separator_of(line: &str) -> char {
    line.chars().rev().filter_map(outside_quotes()).find(|letter| SEPARATORS.contains(letter)).unwrap_or(',')
}

fn fields(line: &str, separator: char) -> Vec<Str> {
    let mut outside = outside_quotes();
    line.split(|letter| outside(letter) == Some(separator)).map(unquoted).collect()
}

/// A spreadsheet's `1.200` may mean either of two numbers, and its `1.2E+09` has lost digits.
fn number<T: FromStr>(column: &str, field: &str) -> Result<T, String> {
    field.parse().map_err(|_| format!("has {field:?} for its {column}; write a whole number, in plain digits"))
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
