//! Rows that print as Kafka's padded columns, or as JSON.

use serde_json::{Map, Value};

/// A heading, and the least width of its column. A last column of width 0 is not padded.
pub(super) type Column = (&'static str, usize);

pub(super) struct Table {
    columns: Vec<Column>,
    /// Every row has a cell under each heading that it was given, whether that is shown or not.
    rows: Vec<Map<String, Value>>,
}

impl Table {
    pub(super) fn new(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Value>) -> Self {
        let rows = rows.into_iter().filter_map(|row| if let Value::Object(cells) = row { Some(cells) } else { None });
        Self { columns: columns.into_iter().collect(), rows: rows.collect() }
    }

    /// The headings and then the rows, with `separator` between the cells of each line.
    pub(super) fn lines(&self, separator: &str) -> Vec<String> {
        let mut lines = vec![String::new(); 1 + self.rows.len()];
        for (position, &(heading, least)) in self.columns.iter().enumerate() {
            let key = key(heading);
            let cells = self.rows.iter().map(|row| text(row.get(&key).unwrap_or(&Value::Null)));
            let cells = Vec::from_iter([heading.to_owned()].into_iter().chain(cells));
            let is_ragged = least == 0 && position + 1 == self.columns.len();
            let width = cells.iter().filter(|_| !is_ragged).map(|cell| cell.chars().count()).fold(least, usize::max);
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push_str(if position == 0 { "" } else { separator });
                line.push_str(&cell);
                line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.chars().count())));
            }
        }
        lines
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.lines(" ").join("\n"))
    }
}

/// The key of a heading's cells: `log_end_offset` for both `LOG-END-OFFSET` and `LogEndOffset`.
pub(super) fn key(heading: &str) -> String {
    let (mut key, mut previous) = (String::new(), ' ');
    for letter in heading.chars() {
        let starts_word = !previous.is_alphabetic() || (previous.is_lowercase() && letter.is_uppercase());
        if letter.is_alphabetic() {
            key.extend((starts_word && !key.is_empty()).then_some('_'));
            key.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    key
}

fn text(cell: &Value) -> String {
    match cell {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
