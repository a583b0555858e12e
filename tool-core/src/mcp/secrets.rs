//! What must not appear in an error, though a server or the HTTP client may quote it.

use std::cmp::Reverse;
use std::error::Error;

use reqwest::Url;

/// Text of this length may be a key. Shorter text, such as a version, also occurs by chance.
const KEY_BYTES: usize = 6;

/// Longest first, since hiding a short one could break up a longer one and leave the rest of it.
#[derive(Clone)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(url: Option<Url>, headers: &[(String, String)]) -> Self {
        let (mut whole, mut parts) = (Vec::new(), Vec::new());
        if let Some(url) = &url {
            whole.extend([url.as_str()].into_iter().chain(url.query()).chain(url.password()));
            parts.extend(url.path().split('/').chain([url.username()]).map(str::to_owned));
            parts.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        }
        for (_, value) in headers {
            // A token may be quoted without its `Bearer`, and a cookie without its name.
            whole.extend(value.split_whitespace().last());
            parts.extend(value.split([' ', ';', ',', '=', '"']).map(str::to_owned));
        }
        parts.retain(|part| part.len() >= KEY_BYTES);
        parts.extend(whole.into_iter().filter(|secret| !secret.is_empty()).map(str::to_owned));
        parts.sort_by_key(|secret| Reverse(secret.len()));
        Self(parts)
    }

    pub fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| hide(&text, secret))
    }

    pub fn describe(&self, error: &dyn Error) -> String {
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string);
        let text = error.to_string();
        self.hide(root.filter(|root| !text.contains(root)).map_or(text.clone(), |root| format!("{text}: {root}")))
    }
}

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
