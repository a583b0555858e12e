//! Reading a Messages reply.

use std::collections::HashSet;

use super::{RULES, is_from_code, kind};
use crate::json::{self, Object};
use crate::wire::reply::{Arguments, list, objects};
use crate::wire::{CallIds, Kind, Reply, Stop};
use crate::{Error, Usage};

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
    let mut blocks = objects(body, "content")?;
    let has_calls = blocks.iter().any(|block| kind(block) == Kind::Call);
    let usage = Usage::of_claude(
        &body.object("usage"),
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
    );
    let mut reply = Reply { stop: stop(body, has_calls), usage, ..Reply::default() };
    let texts = blocks.iter().filter(|block| block.is("type", "text"));
    reply.text = texts.filter_map(|block| block.string("text")).collect();

    // A server call may stay open only while the turn goes on.
    let goes_on = reply.stop == Stop::Paused || (reply.stop == Stop::Finished && has_calls);
    let answered: HashSet<_> = blocks.iter().filter_map(|block| block.get("tool_use_id")).map(String::from).collect();
    blocks.retain(|block| match kind(block) {
        Kind::Blank => false,
        Kind::ServerCall => goes_on || block.get("id").is_some_and(|id| answered.contains(id)),
        _ => true,
    });
    while blocks.pop_if(|block| kind(block) == Kind::Thinking).is_some() {}

    for call in blocks.iter_mut().filter(|block| kind(block) == Kind::Call) {
        if let Some(id) = ids.replacement(&call.string("id").unwrap_or_default()) {
            call.set("id", json::quote(&id));
        }
        reply.take_call(call, Arguments::Object("input"), &RULES);
    }
    if reply.stop == Stop::Paused || blocks.iter().any(is_from_code) {
        reply.carried = body.object("container").get("id").map(|id| ("container".into(), id.into()));
    }
    if !blocks.is_empty() {
        reply.messages.push(Object::new().with_string("role", "assistant").with("content", list(&blocks)).finish());
    }
    Ok(reply)
}

/// Calls run on `tool_use` alone: under any other reason they may be cut short.
fn stop(body: &Object, has_calls: bool) -> Stop {
    let reason = body.string("stop_reason").unwrap_or("null".into());
    match &*reason {
        "tool_use" => Stop::Finished,
        "end_turn" | "stop_sequence" if !has_calls => Stop::Finished,
        "pause_turn" | "compaction" if !has_calls => Stop::Paused,
        "max_tokens" => Stop::MaxTokens,
        "model_context_window_exceeded" => Stop::ContextFull,
        "refusal" => Stop::Refused(body.object("stop_details").string("explanation").unwrap_or(reason).into()),
        "schema_enforcement_failed" => Stop::Rejected(reason.into()),
        _ => Stop::Unknown(reason.into()),
    }
}
