//! Finding the secrets in the URLs that a text quotes.

use std::ops::Range;

use super::{HIDDEN, hide_ranges, is_secret_name};

/// A user's name of this length is taken for a token, as in `https://TOKEN@host`.
const TOKEN_BYTES: usize = 20;

/// What stands before a name in a URL's query or fragment. The last two are how Go's JSON writes `&`, and how
/// the `Debug` form of a `Url` starts its query.
const BEFORE_NAME: [&str; 6] = ["?", "&", ";", "#", "\\u0026", "query: Some(\""];

/// The text without the passwords in its URLs, or the query values that are named like a secret.
pub(crate) fn hide_in_urls(text: &str) -> String {
    let mut ranges: Vec<_> = passwords(text).chain(query_values(text)).collect();
    ranges.sort_by_key(|range| range.start);
    hide_ranges(text, ranges.into_iter().filter(|range| !range.is_empty()))
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || "\"<>`".contains(c)
}

/// Where the passwords are in a text's URLs.
fn passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Some JSON writers escape slashes.
    ["://", ":\\/\\/"].into_iter().flat_map(move |mark| {
        text.match_indices(mark).filter_map(move |(at, _)| {
            let start = at + mark.len();
            let url = text[start..].split(mark).next()?.split(ends_url).next()?;
            password(url).map(|range| start + range.start..start + range.end)
        })
    })
}

/// Where the password is in a URL that starts after its `://`.
fn password(url: &str) -> Option<Range<usize>> {
    let authority = url.split(['/', '\\', '?', '#']).next()?;
    let at = authority.rfind('@');
    // Where no port follows the colon, it starts a password with a `/`, `?` or `#` that was not escaped.
    let is_cut_short = authority[at.map_or(0, |at| at + 1)..].split_once(':').is_some_and(|(host, port)| {
        !host.starts_with('[') && port.trim_end_matches([')', ',', '.', ':', ';', '\'']).parse::<u16>().is_err()
    });
    // Or the password holds an `@` too, and what follows that is no host, as it has no dot or port.
    let ends_in_host = at.is_none_or(|at| authority[at..].contains(['.', ':']) || !authority[..at].contains(':'));
    let later = url[authority.len()..].find('@').filter(|_| is_cut_short || !ends_in_host);
    let end = later.map(|later| authority.len() + later).or(at)?;
    match url[..end].split_once(':') {
        Some((user, password)) if !password.is_empty() => Some(user.len() + 1..end),
        _ => (end >= TOKEN_BYTES).then_some(0..end),
    }
}

fn query_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices('=').filter_map(move |(at, _)| {
        let before = text.get(done..at)?;
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.%[]".contains(c));
        let escape = if lead.ends_with('\\') && before[lead.len()..].starts_with("u0026") { "u0026".len() } else { 0 };
        let (lead, name) = before.split_at(lead.len() + escape);
        let is_comparison = text[at + 1..].starts_with('=');
        if is_comparison || !BEFORE_NAME.iter().any(|mark| lead.ends_with(mark)) || !is_secret_name(name) {
            return None;
        }
        let value = text[at + 1..].split(|c| ends_url(c) || c == '&').next()?;
        done = at + 1 + value.len();
        // What closes the sentence or the brackets around a URL is no part of it.
        let value = value.trim_end_matches([')', '}', ',', '.', ':', ';', '\'', '\\']);
        let value = if value.ends_with(HIDDEN) { value } else { value.trim_end_matches(']') };
        Some(at + 1..at + 1 + value.len())
    })
}
