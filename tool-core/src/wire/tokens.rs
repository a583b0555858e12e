//! What the files in a message cost in tokens. Providers count pixels and pages, and not base64.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Api, files};
use crate::json;

/// Four bytes of valid base64 that a tokenizer takes as one token.
const TOKEN: &str = "Word";
/// How much of a file's base64 is kept, so that its type can still be told.
const HEAD: usize = 64;
/// The most tokens for the files of one message. It is more than any model takes, and bounds the memory used.
const MAX_TOKENS: usize = 4_000_000;

/// A message in which each file's base64 is replaced by text of as many tokens as the provider counts for the file.
pub(crate) fn with_files_as_tokens(api: Api, message: &str) -> Cow<'_, str> {
    let (mut written, mut copied, mut left) = (String::new(), 0, MAX_TOKENS);
    files::visit_strings(message, &files::DATA_KEYS, 0, &mut |source| {
        let text = json::unquote(source).unwrap_or_default();
        let start = text.len() - files::split_data_url(&text).1.len();
        let Some(tokens) = file_tokens(api, &text[start..]).map(|tokens| tokens.min(left)) else { return };
        let filler = TOKEN.repeat(tokens.saturating_sub(HEAD / TOKEN.len()));
        let offset = crate::text::offset(message, source);
        written.push_str(&message[copied..offset]);
        written.push_str(&json::quote(&format!("{}{filler}", crate::text::prefix(&text, start + HEAD))));
        (copied, left) = (offset + source.len(), left - tokens);
    });
    if copied == 0 { message.into() } else { (written + &message[copied..]).into() }
}

/// An estimate for one file. `None` if it is not base64, or is text, which costs about what its length says.
fn file_tokens(api: Api, base64: &str) -> Option<usize> {
    // Google's SDK saves files in the alphabet for URLs.
    let base64 = base64.replace('-', "+").replace('_', "/");
    let decode = |length: usize| STANDARD.decode(&base64.as_bytes()[..length.min(base64.len()) / 4 * 4]).ok();
    let head = decode(1024)?;
    if head.starts_with(b"%PDF") {
        return Some(pages(&decode(usize::MAX).unwrap_or(head)).saturating_mul(page_tokens(api)));
    }
    if let Some((width, height)) = files::dimensions(&base64).filter(|(width, height)| *width > 0 && *height > 0) {
        return Some(image_tokens(api, width, height));
    }
    // Compressed sound and video come to about a token for 500 bytes.
    head.contains(&0).then_some(base64.len() / 4 * 3 / 500)
}

/// Providers scale a large image down, so each has a most that one can cost.
fn image_tokens(api: Api, width: usize, height: usize) -> usize {
    match api {
        Api::Anthropic | Api::Bedrock => width.saturating_mul(height).div_ceil(750).min(4784),
        Api::OpenAiChat | Api::OpenAiResponses => width.div_ceil(32).saturating_mul(height.div_ceil(32)).min(2500),
        Api::Gemini => 1120,
    }
}

/// Gemini counts a picture of each page. The others count its text too.
fn page_tokens(api: Api) -> usize {
    if api == Api::Gemini { 560 } else { 2300 }
}

/// The number of pages of a PDF. Where their entries are compressed, it is guessed from the size.
fn pages(pdf: &[u8]) -> usize {
    let is_page = |at: &usize| {
        let value = pdf[at + "/Type".len()..].trim_ascii_start();
        value.strip_prefix(b"/Page").is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
    };
    match memchr::memmem::find_iter(pdf, "/Type").filter(is_page).count() {
        0 => pdf.len().div_ceil(50_000),
        count => count,
    }
}
