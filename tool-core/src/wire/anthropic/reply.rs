//! Reading a Messages reply.

use std::collections::HashSet;

use super::{Anthropic, RULES, is_from_code, kind};
use crate::json::{Fragment, Object};
use crate::wire::reply::objects;
use crate::wire::{BlockKind, CallIds, ParsedReply, StopReason, Turn};
use crate::{Error, Usage};

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
    let mut blocks = objects(body, "content")?;
    // What precedes the last `fallback` came from a model that then declined.
    let fallback = blocks.iter().rposition(|block| block.is("type", "fallback")).unwrap_or(0);
    let has_calls = blocks[fallback..].iter().any(|block| kind(block) == BlockKind::Call);
    let mut reply =
        ParsedReply { stop: stop(body, has_calls), usage: usage(&body.object("usage")), ..ParsedReply::default() };
    let texts = blocks.iter().filter(|block| block.is("type", "text"));
    reply.text = texts.filter_map(|block| block.string("text")).collect();

    // A server call may stay open only while the turn goes on.
    let goes_on = reply.stop == StopReason::Paused || (reply.stop == StopReason::Finished && has_calls);
    let answered: HashSet<_> = blocks.iter().filter_map(|block| block.get("tool_use_id")).map(String::from).collect();
    let mut places = 0..;
    blocks.retain(|block| {
        let is_declined = places.next().is_some_and(|place| place < fallback);
        match kind(block) {
            BlockKind::Blank => false,
            BlockKind::ServerCall => {
                (goes_on && !is_declined) || block.get("id").is_some_and(|id| answered.contains(id))
            }
            BlockKind::Call if is_declined => {
                reply.account_for(block);
                false
            }
            kind => !(is_declined && (kind == BlockKind::Thinking || block.is("type", "connector_text"))),
        }
    });
    reply.take_calls(&Anthropic, &mut blocks, |block| kind(block) == BlockKind::Call, ids)?;
    while blocks.pop_if(|block| kind(block) == BlockKind::Thinking).is_some() {}

    reply.lasting = body.object("container").get("id").map(|id| ("container".into(), id.into()));
    if reply.stop == StopReason::Paused || blocks.iter().any(is_from_code) {
        reply.carried = reply.lasting.clone();
    }
    if !blocks.is_empty() {
        reply.turn = Turn::of(&Anthropic, vec![RULES.message("assistant", Fragment::array(blocks))]);
    }
    Ok(reply)
}

/// The totals leave out the tokens of compaction, which are listed under `iterations`.
pub(super) fn usage(totals: &Object) -> Usage {
    let names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let mut usage = Usage::of_claude(totals, names);
    for iteration in totals.objects("iterations") {
        if iteration.is("type", "compaction") {
            usage += Usage::of_claude(&iteration, names);
        }
    }
    usage
}

/// Calls run on `tool_use` alone: under any other reason they may be cut short.
fn stop(body: &Object, has_calls: bool) -> StopReason {
    let reason = body.string("stop_reason").unwrap_or("null".into());
    match &*reason {
        "tool_use" if has_calls => StopReason::Finished,
        "end_turn" | "stop_sequence" if !has_calls => StopReason::Finished,
        "pause_turn" | "compaction" if !has_calls => StopReason::Paused,
        "max_tokens" => StopReason::MaxTokens,
        "model_context_window_exceeded" => StopReason::ContextFull,
        "refusal" => StopReason::Refused(body.object("stop_details").string("explanation").unwrap_or(reason).into()),
        "schema_enforcement_failed" => StopReason::Rejected(reason.into()),
        _ => StopReason::Unknown(reason.into()),
    }
}
