//! Between our content and MCP's blocks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use super::verbatim;
use crate::secrets::Secrets;
use crate::{Content, Outcome, Part, json, text};

const UNREADABLE: &str = "[A part of this result cannot be read.]";

pub(super) fn to_blocks(content: &Content) -> Vec<ContentBlock> {
    let block = |part| match part {
        Part::Text(text) => ContentBlock::text(text),
        Part::Media { media_type, base64 } => match media_type.split('/').next() {
            Some("image") => ContentBlock::image(base64, media_type),
            Some("audio") => ContentBlock::audio(base64, media_type),
            // MCP has a document only as a resource, which needs a name.
            _ => {
                let uri = format!("attachment:{:016x}", text::hash(base64));
                ContentBlock::resource(ResourceContents::blob(base64, uri).with_mime_type(media_type))
            }
        },
    };
    content.parts().map(block).collect()
}

pub(super) fn to_outcome(result: CallToolResult, credentials: &Secrets) -> Outcome {
    let mut content: Content = result.content.into_iter().map(from_block).collect();
    // A server should repeat its structured result as text, but need not.
    if let Some(value) = result.structured_content.filter(|_| content.text.trim().is_empty()) {
        content = content
            .and(json::compact(&value.as_object().and_then(verbatim::text).unwrap_or_else(|| value.to_string())));
    }
    if result.is_error == Some(true) {
        Outcome::error(credentials.hide(content.text))
    } else {
        Outcome::success(content)
    }
}

fn from_block(block: ContentBlock) -> Content {
    match block {
        ContentBlock::Text(block) => block.text.into(),
        ContentBlock::Image(image) => media(&image.mime_type, &image.data),
        ContentBlock::Audio(audio) => media(&audio.mime_type, &audio.data),
        ContentBlock::ResourceLink(link) => format!("[Resource `{}`: {}]", link.name, link.uri).into(),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.into(),
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                media(mime_type.as_deref().unwrap_or("application/octet-stream"), &blob)
            }
            _ => UNREADABLE.into(),
        },
        _ => UNREADABLE.into(),
    }
}

fn media(media_type: &str, base64: &str) -> Content {
    STANDARD.decode(base64).map_or_else(|_| UNREADABLE.into(), |bytes| Content::media(media_type, bytes))
}
