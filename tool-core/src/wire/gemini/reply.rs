//! Reading a `generateContent` reply.

use super::{CALL, RULES};
use crate::json::{self, Object};
use crate::wire::reply::{Arguments, list, objects, unreadable};
use crate::wire::{CallIds, Reply, Stop};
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

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
    let mut reply = Reply { usage: usage(&body.object("usageMetadata")), ..Reply::default() };
    if let Some(reason) = body.object("promptFeedback").string("blockReason") {
        return Ok(Reply { stop: Stop::Refused(reason.into()), ..reply });
    }
    let candidates = objects(body, "candidates")?;
    let candidate = candidates.first().ok_or_else(|| unreadable("there is no candidate in", &body.finish()))?;
    // Python's SDK writes snake case. That spelling is first, since a bare candidate is given a default in the other.
    let reason = candidate.string("finish_reason").or(candidate.string("finishReason")).unwrap_or("null".into());
    reply.stop = match (&*reason, candidate.get("continuationToken")) {
        ("STOP", _) => Stop::Finished,
        ("MAX_TOKENS", _) | ("CONTINUATION", None) => Stop::MaxTokens,
        ("CONTINUATION", Some(token)) => {
            reply.carried = Some(("continuationToken".into(), token.into()));
            Stop::Partial
        }
        (reason, _) if BLOCKED.contains(&reason) || reason.starts_with("IMAGE_") => Stop::Refused(reason.into()),
        (reason, _) if BAD_CALLS.contains(&reason) => Stop::Rejected(reason.into()),
        (reason, _) => Stop::Unknown(reason.into()),
    };

    let content = candidate.object("content");
    let mut parts = if content.has("parts") { objects(&content, "parts")? } else { Vec::new() };
    parts.retain(|part| part.members().any(|(key, json)| !matches!((key, json), ("text", "\"\"") | ("thought", _))));
    reply.account(&mut parts, is_call)?;
    for part in &mut parts {
        if part.get("thought") != Some("true") {
            reply.text.push_str(&part.word("text"));
        }
        let Some(key) = CALL.into_iter().find(|key| part.has(key)) else { continue };
        let mut call = part.object(key).into_owned();
        if call.has("partialArgs") || call.get("willContinue") == Some("true") {
            return Err(unreadable("a call's arguments come in pieces, which is not supported:", &call.finish()));
        }
        match call.string("id").map(String::from).unwrap_or_default() {
            id if id.trim().is_empty() => call.remove("id"),
            id => ids.replacement(&id).into_iter().for_each(|id| call.set("id", json::quote(&id))),
        }
        reply.take_call(&mut call, Arguments::Object("args"), &RULES);
        part.set(key, call.finish());
    }
    if parts.iter().any(|part| part.get("thought") != Some("true") && part.get("text") != Some("\"\"")) {
        reply.messages.push(content.clone().with_string("role", "model").with("parts", list(&parts)).finish());
    }
    Ok(reply)
}

pub(super) fn is_call(part: &Object) -> bool {
    CALL.iter().any(|key| part.has(key))
}

fn usage(usage: &Object) -> Usage {
    Usage {
        input_tokens: usage.count("promptTokenCount").saturating_add(usage.count("toolUsePromptTokenCount")),
        output_tokens: usage.count("candidatesTokenCount").saturating_add(usage.count("thoughtsTokenCount")),
        cached_tokens: usage.count("cachedContentTokenCount"),
        cache_write_tokens: 0,
    }
}
