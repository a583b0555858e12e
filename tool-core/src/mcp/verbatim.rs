//! Carrying a call's arguments and its structured result past rmcp as the text that was written.
//!
//! rmcp holds both as a `serde_json::Value`, which rounds numbers and keeps only the last of two equal keys.
//! So inside rmcp each is an object with one special member, whose value is the text in base64. Our transports
//! [`wrap`] each message that they read and [`unwrap`] each that they write, so a peer never sees that member.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::JsonObject;
use serde_json::Value;

use crate::json::{self, Object};

/// The special member's key. It is random, so that a peer cannot write such a member itself.
static KEY: LazyLock<String> = LazyLock::new(crate::random::key);

/// How deep in the arguments the value of an `Mcp-Param` header is looked for.
const MEMBER_DEPTH: usize = 16;

/// The object that stands for `json` inside rmcp.
pub(super) fn carrier(json: &str) -> JsonObject {
    JsonObject::from_iter([(KEY.clone(), STANDARD.encode(json).into())])
}

/// A carrier that has the arguments' own members too. From those, rmcp makes a call's `Mcp-Param` headers.
pub(super) fn carrier_with_members(json: &str) -> JsonObject {
    members(json, MEMBER_DEPTH).into_iter().chain(carrier(json)).collect()
}

/// The members of an object that a header can stand for: its scalars, and those of the objects in it.
fn members(json: &str, depth: usize) -> JsonObject {
    let parse = |(key, json): (&str, &str)| {
        let value = match json.as_bytes().first()? {
            b'[' => return None,
            b'{' => members(json, depth.checked_sub(1)?).into(),
            _ => serde_json::from_str(json).ok()?,
        };
        Some((key.to_owned(), value))
    };
    json::object(json).members().filter_map(parse).collect()
}

/// The text that an object carries, if it is a carrier.
pub(super) fn text(object: &JsonObject) -> Option<String> {
    decode(object.get(&*KEY)?.as_str()?)
}

fn decode(base64: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(base64).ok()?).ok()
}

/// A message from a peer, with a carrier in place of its arguments or its structured result.
pub(super) fn wrap(message: &[u8]) -> Cow<'_, [u8]> {
    replace(message, |key, json| {
        // Arguments that are not an object are left for rmcp to refuse.
        (key != "arguments" || json.starts_with('{')).then(|| Value::Object(carrier(json)).to_string())
    })
}

/// A message for a peer, with the text that its carrier holds.
pub(super) fn unwrap(message: &[u8]) -> Cow<'_, [u8]> {
    // A line break would end the message. In JSON it can only be white space.
    replace(message, |_, json| Some(decode(&json::object(json).word(&KEY))?.replace(['\n', '\r'], " ")))
}

/// Replaces a message's arguments or structured result. What surrounds the message, such as `data: `, is kept.
fn replace(bytes: &[u8], change: impl Fn(&str, &str) -> Option<String>) -> Cow<'_, [u8]> {
    let replaced = || {
        let text = str::from_utf8(bytes).ok()?;
        let (start, end) = (text.find('{')?, text.rfind('}')? + 1);
        let message = Object::parse(text.get(start..end)?).ok()?;
        let is_call = message.is("method", "tools/call");
        let (outer, inner) = if is_call { ("params", "arguments") } else { ("result", "structuredContent") };
        let fields = json::object(message.source(outer)?);
        let value = change(inner, fields.get(inner)?)?;
        let message = message.with(outer, fields.with(inner, value).finish()).finish();
        Some([&text[..start], &message, &text[end..]].concat().into_bytes())
    };
    replaced().map_or(bytes.into(), Cow::Owned)
}
