//! Small jobs on names and messages.

use std::borrow::Cow;

/// The longest prefix of at most `bytes` bytes that ends on a character boundary.
pub(crate) fn prefix(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// Where `part`, which is a slice of `text`, starts in it.
pub(crate) fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr().saturating_sub(text.as_ptr().addr())
}

/// Text short enough to quote in a message.
pub(crate) fn excerpt(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() > bytes { format!("{}…", prefix(text, bytes)).into() } else { text.into() }
}

/// A number with its unit, as in `1 item` or `2 items`.
pub(crate) fn count(number: usize, unit: &str) -> String {
    format!("{number} {unit}{}", if number == 1 { "" } else { "s" })
}

/// `names`, the most like `wanted` first, each with its likeness from 0 to 1.
pub(crate) fn by_likeness<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<(f64, &'a str)> {
    let fold = |name: &str| prefix(name, 128).to_lowercase().replace(['_', '-', ' '], "");
    let whole = fold(wanted);
    let last = fold(wanted.rsplit('.').next().unwrap_or(wanted));
    let likeness = |name: String| strsim::jaro_winkler(&whole, &name).max(strsim::jaro_winkler(&last, &name));
    let mut ranked: Vec<_> = names.map(|name| (likeness(fold(name)), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked
}

/// Whether `name` is 1 to `max` ASCII letters, digits or characters of `extra`.
pub(crate) fn is_name(name: &str, extra: &str, max: usize) -> bool {
    (1..=max).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
}

/// At most `max` characters of `name`, with `_` for each that is not an ASCII letter, a digit or `-`.
pub(crate) fn to_name(name: &str, max: usize) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = name.chars().take(max).map(legal).collect();
    if name.is_empty() { "_".into() } else { name }
}

/// 64-bit FNV-1a: the same in every build and process, and usable in constants.
pub(crate) const fn hash(text: &str) -> u64 {
    let (bytes, mut index, mut hash) = (text.as_bytes(), 0, 0xcbf2_9ce4_8422_2325_u64);
    while index < bytes.len() {
        hash = (hash ^ bytes[index] as u64).wrapping_mul(0x0100_0000_01b3);
        index += 1;
    }
    hash
}

/// Text that is safe to show to a person, such as a call's arguments in a question for approval.
///
/// Characters that act on a terminal, show as nothing or reorder text are spelled out. So are line breaks and tabs.
///
/// ```
/// assert_eq!(tool_core::printable("café\u{202e}txt.exe\n"), r"café\u{202e}txt.exe\n");
/// ```
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            ' '..='~' => shown.push(c),
            // After a space, since an accent or a vowel sign is escaped when it comes first.
            _ => shown.extend(format!(" {c}").escape_debug().skip(1)),
        }
    }
    shown
}
