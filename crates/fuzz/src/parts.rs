//! Inputs that are lists: each part is a byte that says what it is, and then its contents.

/// With a length in its place, most insertions would spoil every later part.
const SEPARATOR: &[u8] = b"\xffPART";

pub(crate) fn split(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut start = 0;
    memchr::memmem::find_iter(input, SEPARATOR).chain([input.len()]).filter_map(move |end| {
        let part = &input[std::mem::replace(&mut start, end + SEPARATOR.len())..end];
        part.split_first().map(|(&kind, contents)| (kind, contents))
    })
}

pub(crate) fn join<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = (u8, T)>) -> Vec<u8> {
    Vec::from_iter(parts.into_iter().map(|(kind, contents)| [&[kind], contents.as_ref()].concat())).join(SEPARATOR)
}
