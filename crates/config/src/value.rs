//! The kinds of value that a setting can have, and how each is read from text.

use std::fmt;

/// A setting's type, numbered as in a DescribeConfigs response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ConfigType {
    /// `true` or `false`.
    Boolean = 1,
    /// Text.
    String = 2,
    /// A 32-bit number.
    Int = 3,
    /// A 16-bit number.
    Short = 4,
    /// A 64-bit number.
    Long = 5,
    /// A number with a fraction.
    Double = 6,
    /// Items with commas between them.
    List = 7,
}

/// The values that a setting allows. Bounds are inclusive.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Boolean,
    Number {
        width: ConfigType,
        min: i64,
        max: i64,
    },
    /// 1 to 9, or -1 for zlib's own choice.
    GzipLevel,
    /// From 0 to 1.
    Ratio,
    /// Above 0, and not always whole.
    Rate,
    Text,
    OneOf(&'static [&'static str]),
    List,
    /// A list of these words, each kept once.
    AnyOf(&'static [&'static str]),
    /// A list of `partition:broker`, or `*`.
    Replicas,
    /// A switch for this feature, which Kampa lacks. Accepting `true` would mislead.
    Off(&'static str),
}

/// A value that its setting allows. It prints in the form that Kafka describes it in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Unset,
    Boolean(bool),
    Number(i64),
    Real(f64),
    Text(String),
    List(Vec<String>),
}

impl Kind {
    /// Ignores spaces around the value and its items, and the letter case of fixed words.
    pub(crate) fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim();
        let number = |allows: &dyn Fn(i64) -> bool| text.parse().ok().filter(|&n| allows(n)).map(Value::Number);
        match self {
            Self::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            Self::Off(_) => text.eq_ignore_ascii_case("false").then_some(Value::Boolean(false)),
            Self::Number { min, max, .. } => number(&|n| (min..=max).contains(&n)),
            Self::GzipLevel => number(&|level| matches!(level, -1 | 1..=9)),
            Self::Ratio => text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).map(Value::Real),
            Self::Rate => text.parse().ok().filter(|&rate| rate > 0.0).map(Value::Real),
            Self::Text => Some(Value::Text(text.to_owned())),
            Self::OneOf(words) => spelling(words, text).map(Value::Text),
            Self::List => Some(Value::List(items(text).map(String::from).collect())),
            Self::AnyOf(words) => {
                let mut chosen = Vec::new();
                for item in items(text) {
                    let word = spelling(words, item)?;
                    if !chosen.contains(&word) {
                        chosen.push(word);
                    }
                }
                Some(Value::List(chosen))
            }
            Self::Replicas => (text == "*" || items(text).all(is_replica)).then(|| Self::List.parse(text))?,
        }
    }

    /// Completes the sentence "it must be ...".
    pub(crate) fn allowed(self) -> String {
        match self {
            Self::Boolean => "true or false".to_owned(),
            Self::Off(feature) => format!("false, since this build has no {feature}"),
            Self::Number { min: i64::MIN, .. } => "a whole number".to_owned(),
            Self::Number { min, max: i64::MAX, .. } => format!("a whole number, at least {min}"),
            Self::Number { min, max, .. } => format!("a whole number from {min} to {max}"),
            Self::GzipLevel => "a whole number from 1 to 9, or -1".to_owned(),
            Self::Ratio => "a number from 0 to 1".to_owned(),
            Self::Rate => "a number above 0".to_owned(),
            Self::Text => "text".to_owned(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::List => "a list".to_owned(),
            Self::AnyOf(words) => format!("a list of {}", words.join(", ")),
            Self::Replicas => "a list of PARTITION:BROKER, or *".to_owned(),
        }
    }

    pub(crate) fn config_type(self) -> ConfigType {
        match self {
            Self::Boolean | Self::Off(_) => ConfigType::Boolean,
            Self::Number { width, .. } => width,
            Self::GzipLevel => ConfigType::Int,
            Self::Ratio | Self::Rate => ConfigType::Double,
            Self::Text | Self::OneOf(_) => ConfigType::String,
            Self::List | Self::AnyOf(_) | Self::Replicas => ConfigType::List,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => Ok(()),
            Self::Boolean(boolean) => boolean.fmt(f),
            Self::Number(number) => number.fmt(f),
            // `Debug` keeps the point in 1.0, as Java does, whose exponents have a capital.
            Self::Real(real) => format!("{real:?}").to_uppercase().fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(items) => items.join(",").fmt(f),
        }
    }
}

/// The items of a list. A stray comma adds none.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn spelling(words: &[&str], typed: &str) -> Option<String> {
    words.iter().find(|word| word.eq_ignore_ascii_case(typed)).map(|&word| word.to_owned())
}

fn is_replica(item: &str) -> bool {
    item.split_once(':')
        .is_some_and(|(partition, broker)| [partition, broker].iter().all(|id| id.parse::<u32>().is_ok()))
}
