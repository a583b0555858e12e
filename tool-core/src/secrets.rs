//! What must not appear in an error, though a server or an HTTP client may quote it.

use std::cmp::Reverse;

/// Text of this length may be a key. Shorter text, such as a version, also occurs by chance.
pub(crate) const KEY_BYTES: usize = 6;

/// Longest first, since hiding a short one could break up a longer one and leave the rest of it.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        // Some JSON writers escape the slashes of a key in base64.
        let spellings = |secret: &str| [secret.into(), secret.replace('/', "\\/")];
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
    let (mut shown, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_in_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= KEY_BYTES || !is_in_word {
            shown.extend([&text[done..start], "[hidden]"]);
            done = end;
        }
    }
    shown + &text[done..]
}
