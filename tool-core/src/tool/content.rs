//! Text, images and documents, in order.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// Text, images and documents, as a tool's result or a user's message.
///
/// ```
/// use tool_core::Content;
///
/// # let png = [0_u8; 4];
/// let content = Content::text("Sales by month:").and(Content::media("image/png", png));
/// assert_eq!(content.parts().count(), 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content {
    pub(crate) text: String,
    pub(crate) media: Vec<Media>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Media {
    /// The offset in the text that it stands before.
    pub at: usize,
    pub media_type: String,
    pub base64: String,
}

/// One piece of a [`Content`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part<'a> {
    /// Text that is not blank.
    Text(&'a str),
    /// An image or a document.
    Media {
        /// Such as `image/png` or `application/pdf`.
        media_type: &'a str,
        /// The bytes, in base64.
        base64: &'a str,
    },
}

impl Content {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), media: Vec::new() }
    }

    /// An image or a document, by its media type, such as `image/png` or `application/pdf`.
    ///
    /// A `text/...` or JSON document becomes text. A file whose bytes are of another known type is sent as that type.
    /// What the provider does not take is replaced by a note.
    pub fn media(media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        if media_type.starts_with("text/") || media_type.starts_with("application/json") {
            return Self::text(String::from_utf8_lossy(bytes.as_ref()));
        }
        let media = Media { at: 0, media_type: media_type.trim().to_ascii_lowercase(), base64: STANDARD.encode(bytes) };
        Self { text: String::new(), media: vec![media] }
    }

    /// This, then `next`. Two texts are joined by a line break.
    #[must_use]
    pub fn and(mut self, next: impl Into<Self>) -> Self {
        let next = next.into();
        if !self.text.is_empty() && !next.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.media.extend(next.media.into_iter().map(|media| Media { at: media.at + self.text.len(), ..media }));
        self.text.push_str(&next.text);
        self
    }

    /// The pieces, in order.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let mut start = 0;
        self.media.iter().map(Some).chain([None]).flat_map(move |media| {
            let end = media.map_or(self.text.len(), |media| crate::text::prefix(&self.text, media.at).len()).max(start);
            let text = &self.text[std::mem::replace(&mut start, end)..end];
            let media = media.map(|media| Part::Media { media_type: &media.media_type, base64: &media.base64 });
            (!text.trim().is_empty()).then_some(Part::Text(text)).into_iter().chain(media)
        })
    }
}

/// Its text, without its files.
impl fmt::Display for Content {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<&String> for Content {
    fn from(text: &String) -> Self {
        Self::text(text)
    }
}

impl FromIterator<Content> for Content {
    fn from_iter<I: IntoIterator<Item = Content>>(pieces: I) -> Self {
        pieces.into_iter().fold(Self::default(), Self::and)
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({} bytes of base64) at {}", self.media_type, self.base64.len(), self.at)
    }
}
