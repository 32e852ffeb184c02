//! Which name a mistyped one was meant to be.

/// The share of its letters that a name must have in common with what was typed.
const SIMILARITY_MIN: f64 = 0.6;

/// A name that may have been meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suggestion<'a> {
    /// The name.
    pub name: &'a str,
    /// How many letters were added, left out, changed or swapped. Their case does not count.
    pub slips: usize,
}

/// The closest of `names` to `typed`, unless even that one shares too little with it to be what was meant.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<Suggestion<'a>> {
    let typed = typed.to_lowercase();
    let typed_len = typed.chars().count();
    // A client chooses what is typed, and rating it takes the product of the two lengths.
    let is_long_enough = |name: &&str| name.chars().count() as f64 >= typed_len as f64 * SIMILARITY_MIN;
    let rate = |name: &'a str| {
        let slips = strsim::damerau_levenshtein(&typed, &name.to_lowercase());
        let letters = typed_len.max(name.chars().count());
        (1.0 - slips as f64 / letters as f64, Suggestion { name, slips })
    };
    let similar =
        names.into_iter().filter(is_long_enough).map(rate).filter(|&(similarity, _)| similarity >= SIMILARITY_MIN);
    similar.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, suggestion)| suggestion)
}
