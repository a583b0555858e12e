//! Secrets whose text is known, such as a key that we send.

use std::cmp::Reverse;
use std::ops::Range;

use super::hide_ranges;

/// Text of this length may be a key. Shorter text, such as a version, also occurs by chance.
pub(crate) const KEY_BYTES: usize = 6;

/// Longest first, since hiding a short one could break up a longer one and leave the rest of it.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        // A secret may be quoted in JSON, some of whose writers escape the slashes of a key in base64.
        let spellings = |secret: &str| {
            let quoted = crate::json::quote(secret);
            [secret.into(), quoted[1..quoted.len() - 1].into(), secret.replace('/', "\\/")]
        };
        let mut secrets: Vec<String> = secrets.filter(|secret| !secret.is_empty()).flat_map(spellings).collect();
        secrets.dedup();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn hide(&self, text: impl Into<String>) -> String {
        let text = text.into();
        if self.are_in(&text) { self.0.iter().fold(text, |text, secret| hide(&text, secret)) } else { text }
    }
}

/// A secret too short to be a key is hidden only where it stands as a word.
fn hide(text: &str, secret: &str) -> String {
    let is_in_word = |range: &Range<usize>| {
        text[..range.start].ends_with(char::is_alphanumeric) || text[range.end..].starts_with(char::is_alphanumeric)
    };
    let ranges = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
    hide_ranges(text, ranges.filter(|range| secret.len() >= KEY_BYTES || !is_in_word(range)))
}
