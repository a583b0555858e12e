//! Between our content and MCP's blocks.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::verbatim;
use crate::secrets::Secrets;
use crate::{Content, Outcome, Part, json, schema, text};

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

/// Repairs a call's result, since rmcp drops a whole result for a fault in any part. Other results are unchanged.
pub(super) fn repair(result: &str) -> Cow<'_, str> {
    let mut fields = json::object(result);
    if !["content", "structuredContent", "isError"].iter().any(|key| fields.has(key)) {
        return result.into();
    }
    let blocks = match fields.source("content") {
        Some(list) if list.starts_with('[') => json::items(list),
        single => single.into_iter().collect(),
    };
    let is_error = fields.get("isError").is_some_and(|flag| !["false", "\"false\"", "0"].contains(&flag));
    fields.remove("_meta");
    fields.set("content", json::array(&blocks.into_iter().map(repair_block).collect::<Vec<_>>()));
    fields.with("isError", is_error.to_string()).distinct().finish().into()
}

fn repair_block(block: &str) -> String {
    let mut fields = json::object(block);
    fields.remove("annotations");
    fields.remove("_meta");
    let bare = fields.finish();
    if serde_json::from_str::<ContentBlock>(&bare).is_ok() {
        return bare;
    }
    let text = match &*fields.word("type") {
        _ if block.starts_with('"') => Some(block),
        "text" | "" => fields.source("text"),
        "resource" => fields.source("resource").and_then(|resource| json::object(resource).source("text")),
        "resource_link" => fields.source("uri"),
        _ => None,
    };
    let text = text.map_or(UNREADABLE.into(), |text| json::unquote(text).unwrap_or(text.into()));
    json::typed("text").with_string("text", &text).finish()
}

pub(super) fn to_outcome(result: CallToolResult, credentials: &Secrets) -> Outcome {
    let structured = result
        .structured_content
        .map(|value| json::compact(&value.as_object().and_then(verbatim::text).unwrap_or_else(|| value.to_string())));
    let structured = structured.filter(|json| !is_repeated(json, &result.content));
    let content: Content = result.content.into_iter().map(from_block).chain(structured.map(Content::text)).collect();
    if result.is_error != Some(true) {
        return Outcome::success(content);
    }
    // An error is only text.
    let notes = content.media.iter().map(|media| format!("[A file of type {} is left out.]", media.media_type));
    let notes: Content = notes.map(Content::text).collect();
    Outcome::error(credentials.hide(content.and(notes).text))
}

/// Whether the blocks already say all that a structured result does.
fn is_repeated(structured: &str, blocks: &[ContentBlock]) -> bool {
    let texts: Vec<_> = blocks.iter().filter_map(ContentBlock::as_text).map(|block| block.text.as_str()).collect();
    let is_said = |json: &str| texts.iter().any(|text| says(text, json));
    // Older revisions allow only objects, so SDKs wrap other values. Python's sends a list as one block an item.
    let wrapper = json::object(structured);
    let wrapped = wrapper.get("result").or(wrapper.get("content")).filter(|_| wrapper.len() == 1);
    let is_listed = |list: &str| {
        let items = json::items(list);
        !items.is_empty() && items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| says(text, item))
    };
    let is_blocks = |list: &str| serde_json::from_str::<Vec<ContentBlock>>(list).is_ok_and(|list| list == blocks);
    (structured == "null" && !blocks.is_empty())
        || is_said(structured)
        || wrapped.is_some_and(|value| is_said(value) || is_listed(value) || (!blocks.is_empty() && is_blocks(value)))
}

/// Whether a text is this JSON value, however it is spelled, or is this string's content.
fn says(text: &str, json: &str) -> bool {
    // Parsing also limits the depth, which `canonical` does not.
    let canonical = |json: &str| serde_json::from_str::<Value>(json).ok().map(|_| schema::canonical(json.trim()));
    text == json
        || json::unquote(json).is_some_and(|string| string == text)
        || canonical(text).is_some_and(|text| Some(text) == canonical(json))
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
