//! Content as blocks, without the images and documents that a provider would refuse.

use super::Wire;
use super::files::longest_side;
use crate::{Content, Part, text};

/// The most base64 for a document, and for an image where the provider has no lower limit.
pub(super) const MAX_MEDIA: usize = 20_000_000;

/// Each type that some provider takes, and how its files begin in base64.
const SIGNATURES: [(&str, &str); 5] = [
    ("image/png", "iVBORw0KGg"),
    ("image/jpeg", "/9j/"),
    ("image/gif", "R0lGOD"),
    ("image/webp", "UklGR"),
    ("application/pdf", "JVBERi"),
];

pub(super) const ALL_TYPES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

/// The type that a file's first bytes show, or else the one that it was given.
pub(super) fn true_type<'a>(given: &'a str, base64: &str) -> &'a str {
    // Sound and video files begin as WebP does, and differ from it after their length.
    let is_other_riff = base64.starts_with("UklGR") && base64.get(12..16) != Some("RUJQ");
    let shown = SIGNATURES.iter().find(|(_, start)| base64.starts_with(start) && !is_other_riff);
    shown.map_or(given, |(media_type, _)| media_type)
}

/// The block for a file, or why the provider would refuse it. A refused block would make every later request fail.
fn file_block(wire: &dyn Wire, media_type: &str, base64: &str) -> Result<String, String> {
    let media_type = true_type(media_type, base64);
    let rules = wire.rules();
    let limit = if media_type.starts_with("image/") { rules.max_image } else { MAX_MEDIA };
    let reason = if !rules.media_types.contains(&media_type) {
        format!("the provider takes only {}", rules.media_types.join(", "))
    } else if !SIGNATURES.iter().any(|(known, start)| *known == media_type && base64.starts_with(start)) {
        "its bytes are not of that type".into()
    } else if base64.len() > limit {
        format!("it is over the provider's limit of {} bytes", limit / 4 * 3)
    } else if media_type.starts_with("image/") && longest_side(base64) > rules.limits.side {
        format!("a side is over the provider's limit of {} pixels", rules.limits.side)
    } else {
        return Ok(wire.media_block(media_type, base64));
    };
    Err(format!("A file of type {} was left out: {reason}.", text::excerpt(media_type, 100)))
}

/// The blocks for content. `refused` says what becomes of a file that the provider does not take.
pub(crate) fn blocks<E>(
    wire: &dyn Wire,
    content: &Content,
    refused: impl Fn(String) -> Result<String, E>,
) -> Result<Vec<String>, E> {
    let block = |part| match part {
        Part::Text(text) => Ok(wire.text_block(text)),
        Part::Media { media_type, base64 } => {
            file_block(wire, media_type, base64).or_else(|reason| refused(reason).map(|note| wire.text_block(&note)))
        }
    };
    content.parts().map(block).collect()
}

/// The blocks for a result, with a note for each file left out.
pub(super) fn result_blocks(wire: &dyn Wire, content: &Content) -> Vec<String> {
    let Ok(blocks) = blocks(wire, content, Ok::<_, std::convert::Infallible>);
    blocks
}

/// A result's text with those notes, and apart from it the blocks for its files.
pub(super) fn split(wire: &dyn Wire, text: &str, content: &Content) -> (String, Vec<String>) {
    let (mut text, mut files) = (text.to_owned(), Vec::new());
    for media in &content.media {
        match file_block(wire, &media.media_type, &media.base64) {
            Ok(block) => files.push(block),
            Err(note) => text = crate::schema::join(&text, &note),
        }
    }
    (text, files)
}

pub(super) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}
