//! Reading a `generateContent` reply.

use super::{CALL, Gemini, member};
use crate::json::{Fragment, Object};
use crate::wire::reply::{objects, unreadable};
use crate::wire::{CallIds, ParsedReply, StopReason, Turn};
use crate::{Error, Usage};

const BLOCKED: [&str; 9] = [
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MODEL_ARMOR",
    "ESCALATION",
    "PUP_LIMITED_DISABLED",
];
const BAD_CALLS: [&str; 5] = [
    "MALFORMED_FUNCTION_CALL",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
    "MALFORMED_RESPONSE",
];

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
    let mut reply = ParsedReply { usage: usage(&body.object("usageMetadata")), ..ParsedReply::default() };
    if let Some(reason) = body.object("promptFeedback").string("blockReason") {
        return Ok(ParsedReply { stop: StopReason::Refused(reason.into()), ..reply });
    }
    let candidates = objects(body, "candidates")?;
    let candidate = candidates.first().ok_or_else(|| unreadable("there is no candidate in", &body.finish()))?;
    // Python's SDK writes snake case. That spelling is first, since a bare candidate is given a default in the other.
    let reason = candidate.string("finish_reason").or(candidate.string("finishReason")).unwrap_or("null".into());
    reply.stop = match (&*reason, candidate.get("continuationToken")) {
        ("STOP", _) => StopReason::Finished,
        ("MAX_TOKENS", _) | ("CONTINUATION", None) => StopReason::MaxTokens,
        ("CONTINUATION", Some(token)) => {
            reply.carried = Some(("continuationToken".into(), token.into()));
            StopReason::Partial
        }
        (reason, _) if BLOCKED.contains(&reason) || reason.starts_with("IMAGE_") => StopReason::Refused(reason.into()),
        (reason, _) if BAD_CALLS.contains(&reason) => StopReason::Rejected(reason.into()),
        (reason, _) => StopReason::Unknown(reason.into()),
    };

    let content = candidate.object("content");
    let mut parts = if content.has("parts") { objects(&content, "parts")? } else { Vec::new() };
    parts.retain(|part| part.members().any(|(key, json)| !matches!((key, json), ("text", "\"\"") | ("thought", _))));
    reply.take_calls(&Gemini, &mut parts, is_call, ids)?;
    let is_partial = |call: &Object| call.has("partialArgs") || call.get("willContinue") == Some("true");
    if let Some(call) = parts.iter().filter_map(|part| member(part, CALL)).find(is_partial) {
        return Err(unreadable("a call's arguments come in pieces, which is not supported:", &call.finish()));
    }
    reply.text =
        parts.iter().filter(|part| part.get("thought") != Some("true")).map(|part| part.word("text")).collect();
    if parts.iter().any(|part| part.get("thought") != Some("true") && part.get("text") != Some("\"\"")) {
        reply.turn =
            Turn::of(&Gemini, vec![content.with_string("role", "model").with("parts", Fragment::array(parts))]);
    }
    Ok(reply)
}

pub(super) fn is_call(part: &Object) -> bool {
    CALL.iter().any(|key| part.has(key))
}

pub(super) fn usage(usage: &Object) -> Usage {
    Usage {
        input_tokens: usage.count("promptTokenCount").saturating_add(usage.count("toolUsePromptTokenCount")),
        output_tokens: usage.count("candidatesTokenCount").saturating_add(usage.count("thoughtsTokenCount")),
        cached_tokens: usage.count("cachedContentTokenCount"),
        cache_write_tokens: 0,
    }
}
