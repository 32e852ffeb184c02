//! Subscriptions by regular expression, which clients write in RE2's syntax and which match whole names.

use regex::bytes::{Regex, RegexBuilder};

/// The most that an expression may compile to. Matching a name takes time in proportion, for every topic there is.
const COMPILED_BYTES_MAX: usize = 1 << 20;

/// Compiles a client's regular expression, so that it matches whole names.
///
/// # Errors
/// With the cause, in a few words.
pub fn check_regex(pattern: &str) -> Result<Regex, String> {
    compile(pattern).map_err(|error| {
        // The lines before the last quote the whole expression.
        let explanation = error.to_string();
        explanation.lines().next_back().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.').into()
    })
}

pub(super) fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    // Classes such as `\w` are ASCII in RE2, as topic names are, and far smaller so. Only `\p` needs more.
    let build = |pattern: &str| {
        let build = |unicode| RegexBuilder::new(pattern).unicode(unicode).size_limit(COMPILED_BYTES_MAX).build();
        build(false).or_else(|_| build(true))
    };
    let pattern = unquote(pattern);
    // On its own first, or `a)(b` would pass.
    build(&pattern)?;
    build(&format!(r"\A(?:{pattern})\z"))
}

/// Spells out `\Q...\E`, which Java's `Pattern.quote` writes and the `regex` crate lacks.
fn unquote(mut pattern: &str) -> String {
    let mut plain = String::with_capacity(pattern.len());
    while let Some((before, escaped)) = pattern.split_once('\\') {
        plain.push_str(before);
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            plain.push_str(&regex::escape(literal));
            pattern = rest;
        } else {
            let (one, rest) = escaped.split_at(escaped.ceil_char_boundary(1));
            plain.extend(["\\", one]);
            pattern = rest;
        }
    }
    plain + pattern
}
