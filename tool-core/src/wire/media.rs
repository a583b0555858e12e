//! Content as blocks, without the images and documents that a provider would refuse.

use super::Wire;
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

/// Why the provider would refuse this, if it would. One refused block spoils every later request.
pub(super) fn refusal(wire: &dyn Wire, media_type: &str, base64: &str) -> Option<String> {
    let rules = wire.rules();
    let limit = if media_type.starts_with("image/") { rules.max_image } else { MAX_MEDIA };
    let reason = if !rules.media_types.contains(&media_type) {
        format!("the provider takes only {}", rules.media_types.join(", "))
    } else if !SIGNATURES.iter().any(|(known, start)| *known == media_type && base64.starts_with(start)) {
        "its bytes are not of that type".into()
    } else if base64.len() > limit {
        format!("it is over the provider's limit of {} bytes", limit / 4 * 3)
    } else {
        return None;
    };
    Some(format!("A file of type {} was left out: {reason}.", text::excerpt(media_type, 100)))
}

/// The blocks for content. `refused` says what becomes of a file that the provider does not take.
pub(crate) fn blocks<E>(
    wire: &dyn Wire,
    content: &Content,
    refused: impl Fn(String) -> Result<String, E>,
) -> Result<Vec<String>, E> {
    let block = |part| match part {
        Part::Text(text) => Ok(wire.text_block(text)),
        Part::Media { media_type, base64 } => match refusal(wire, media_type, base64) {
            Some(reason) => refused(reason).map(|note| wire.text_block(&note)),
            None => Ok(wire.media_block(media_type, base64)),
        },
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
        match refusal(wire, &media.media_type, &media.base64) {
            Some(note) => text = crate::schema::join(&text, &note),
            None => files.push(wire.media_block(&media.media_type, &media.base64)),
        }
    }
    (text, files)
}

pub(super) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}
