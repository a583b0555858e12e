//! What must not appear in an error, though a server or an HTTP client may quote it.

#[cfg(any(feature = "http", feature = "mcp"))]
mod known;
mod urls;

#[cfg(feature = "mcp")]
pub(crate) use known::KEY_BYTES;
#[cfg(any(feature = "http", feature = "mcp"))]
pub(crate) use known::Secrets;
pub(crate) use urls::hide_in_urls;

use std::ops::Range;

const HIDDEN: &str = "[hidden]";

/// These mark a secret wherever they stand in its name, as in `clientsecret` or `X-Amz-Credential`.
const PARTS: &str = "accesskey apikey appid authcode authorization credential passphrase passwd password secret \
    sessionid signature";
/// These do so at the end of a word, as in `authtoken`. So `keyword` and `author` are no secrets.
const ENDINGS: &str = "auth key pwd sig token";
/// These do so only as a whole word.
const WORDS: &str = "bearer hmac jwt otp pass pin pw";
/// Everyday words that would match by chance.
const HARMLESS: &str = "donkey hockey hotkey jockey monkey secretary turkey whiskey";

/// Whether a query parameter or a variable of this name is likely to hold a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    // `keyId` has the word `key`, and so has `kEy`, so the name is read both with and without its camel case.
    let camel_case = name.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c]));
    let spellings = [name.to_ascii_lowercase(), camel_case.collect::<String>().to_ascii_lowercase()];
    spellings.iter().any(|spelling| {
        let words = spelling.split(|c: char| !c.is_ascii_alphabetic());
        let words: Vec<_> = words.filter(|word| !HARMLESS.split(' ').any(|harmless| harmless == *word)).collect();
        let is_secret = |word: &&str| {
            ENDINGS.split(' ').any(|ending| word.ends_with(ending)) || WORDS.split(' ').any(|whole| whole == *word)
        };
        let joined = words.concat();
        words.iter().any(is_secret) || PARTS.split(' ').any(|part| joined.contains(part))
    })
}

/// The text with a placeholder for each of these ranges, which are in order.
fn hide_ranges(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for range in ranges {
        if range.start >= done {
            shown.extend([&text[done..range.start], HIDDEN]);
        }
        done = done.max(range.end);
    }
    shown + &text[done..]
}
