//! The `.properties` format, as `java.util.Properties` reads it from text.
//!
//! Like the JDK, this joins continued lines first and reads escapes second, so a line may break inside an escape.

use std::collections::BTreeMap;
use std::fmt;

use nom::branch::alt;
use nom::bytes::complete::{is_a, is_not, tag, take_while_m_n};
use nom::character::complete::{anychar, char, none_of, one_of};
use nom::combinator::{all_consuming, consumed, eof, opt, recognize, value};
use nom::multi::{fold_many0, fold_many1, many0_count, many1};
use nom::sequence::{preceded, separated_pair};
use nom::{AsChar, IResult, Parser};

use crate::problem::{Diagnostic, LoadError, Problem};

/// Where a key was set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A properties file.
    File {
        /// The name given to [`Properties::parse`].
        name: String,
        /// The line on which the key stands, counted from 1.
        line: usize,
    },
    /// `--override KEY=VALUE` on the command line.
    Override,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { name, line } => write!(f, "{name}:{line}"),
            Self::Override => f.write_str("--override"),
        }
    }
}

/// Keys and values, each with its [`Origin`]. `Properties::default()` stands for having no file at all.
#[derive(Clone, Default)]
pub struct Properties {
    entries: BTreeMap<String, (String, Origin)>,
    has_file: bool,
}

impl Properties {
    /// Reads the text of a file, which messages will call `origin_name`. Of two equal keys, the later wins.
    pub fn parse(text: &str, origin_name: &str) -> Result<Self, LoadError> {
        let mut entries = BTreeMap::new();
        let mut errors = Vec::new();
        let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut line = 1;
        while let Ok((after, (skipped, (written, joined)))) = (filler, consumed(joined_line)).parse(rest) {
            line += line_breaks(skipped);
            let origin = Origin::File { name: origin_name.to_owned(), line };
            match key_and_value(&joined) {
                Ok((_, (key, value))) => _ = entries.insert(key, (value, origin)),
                Err(_) => errors.push(Diagnostic { origin: Some(origin), problem: Problem::BadEscape }),
            }
            line += line_breaks(written);
            rest = after;
        }
        LoadError::unless_empty(errors)?;
        Ok(Self { entries, has_file: true })
    }

    /// Applies one `--override KEY=VALUE`. The shell has already dealt with quoting, so there are no escapes.
    pub fn set_override(&mut self, assignment: &str) -> Result<(), LoadError> {
        let Some((key, value)) = assignment.split_once('=') else {
            // What follows a mistyped separator may be a password.
            let key = assignment.trim().split([' ', ':']).next().unwrap_or_default().to_owned();
            let error = Diagnostic { origin: Some(Origin::Override), problem: Problem::NoAssignment { key } };
            return Err(LoadError { errors: vec![error] });
        };
        self.set(key.trim(), value);
        Ok(())
    }

    /// Overrides one key.
    pub fn set(&mut self, key: &str, value: &str) {
        self.entries.insert(key.to_owned(), (value.to_owned(), Origin::Override));
    }

    /// The value of `key`, with any trailing spaces, as in Java.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|(value, _)| value.as_str())
    }

    /// Where `key` was last set.
    pub fn origin(&self, key: &str) -> Option<&Origin> {
        self.entries.get(key).map(|(_, origin)| origin)
    }

    /// Every key and its value, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, (value, _))| (key.as_str(), value.as_str()))
    }

    pub(crate) fn has_file(&self) -> bool {
        self.has_file
    }
}

/// Leaves the values out, since some are passwords.
impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries.iter().map(|(key, (_, origin))| (key, origin))).finish()
    }
}

fn line_breaks(text: &str) -> usize {
    text.matches(['\r', '\n']).count() - text.matches("\r\n").count()
}

fn blanks(input: &str) -> IResult<&str, Option<&str>> {
    opt(is_a(" \t\x0c")).parse(input)
}

fn continuation(input: &str) -> IResult<&str, &str> {
    recognize((char('\\'), alt((tag("\r\n"), tag("\r"), tag("\n"), eof)), blanks)).parse(input)
}

/// Everything between two entries. A backslash does not continue a comment.
fn filler(input: &str) -> IResult<&str, &str> {
    let comment = recognize((one_of("#!"), opt(is_not("\r\n"))));
    recognize(many0_count(alt((is_a(" \t\x0c\r\n"), continuation, comment)))).parse(input)
}

/// One entry, with its continuations taken out and its escapes left in.
fn joined_line(input: &str) -> IResult<&str, String> {
    let piece = alt((value("", continuation), recognize((char('\\'), anychar)), is_not("\\\r\n")));
    fold_many1(piece, String::new, |line, piece| line + piece).parse(input)
}

fn key_and_value(line: &str) -> IResult<&str, (String, String)> {
    let separator = (blanks, opt(one_of("=:")), blanks);
    all_consuming(separated_pair(text_until("\\ \t\x0c=:"), separator, text_until("\\"))).parse(line)
}

fn text_until(stops: &'static str) -> impl Fn(&str) -> IResult<&str, String> {
    move |input| {
        let piece = alt((is_not(stops).map(String::from), unicode_escapes, escape.map(String::from)));
        fold_many0(piece, String::new, |text, piece| text + &piece).parse(input)
    }
}

/// Takes a whole run of `\uXXXX`, because a character beyond U+FFFF is spelled as two.
fn unicode_escapes(input: &str) -> IResult<&str, String> {
    let unit = take_while_m_n(4, 4, AsChar::is_hex_digit).map_res(|hex| u16::from_str_radix(hex, 16));
    many1(preceded(tag("\\u"), unit)).map(|units| String::from_utf16_lossy(&units)).parse(input)
}

fn escape(input: &str) -> IResult<&str, char> {
    let meaning = |letter| match letter {
        't' => '\t',
        'n' => '\n',
        'f' => '\x0c',
        'r' => '\r',
        itself => itself,
    };
    preceded(char('\\'), none_of("u")).map(meaning).parse(input)
}
