//! Reading a Responses reply.

use std::collections::HashSet;

use super::Responses;
use crate::json::Object;
use crate::wire::reply::objects;
use crate::wire::{CallIds, ParsedReply, StopReason, Turn, Wire};
use crate::{ApiError, Error, Usage};

/// The items that the server answers itself, though not always in the same reply.
const HOSTED: [&str; 8] = [
    "program",
    "clock_call",
    "web_search_call",
    "x_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
];

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
    let mut items = objects(body, "output")?;
    let usage = Usage::of_openai(&body.object("usage"), "input_tokens", "output_tokens");
    let mut reply = ParsedReply { stop: stop(body)?, usage, ..ParsedReply::default() };

    let messages = || items.iter().filter(|item| item.is("type", "message"));
    let has_answer = messages().any(|message| !Responses.is_commentary(message));
    for message in messages().filter(|message| !(has_answer && Responses.is_commentary(message))) {
        for part in message.objects("content") {
            reply.text.push_str(&part.word("text"));
            if let Some(refusal) = part.string("refusal") {
                reply.stop = StopReason::Refused(refusal.into());
            }
        }
    }

    // An empty message is refused, and so is reasoning without the item that it led to.
    items.retain(|item| {
        !item.is("type", "message")
            || item.fragment("content").is_some_and(|content| content.starts_with('"') || !content.items().is_empty())
    });
    while items.pop_if(|item| item.is("type", "reasoning")).is_some() {}
    let outputs = items.iter().filter(|item| item.word("type").ends_with("_output"));
    let answered: HashSet<_> = outputs.filter_map(|output| output.get("call_id")).collect();
    for item in &items {
        if is_hosted(item) || item.get("call_id").is_some_and(|id| answered.contains(id)) {
            reply.account_for(item);
        }
    }
    reply.take_calls(&Responses, &mut items, is_call, ids)?;
    // In a bare list of items, nothing else shows that the reply was cut off.
    if reply.stop == StopReason::Finished && items.iter().any(|item| is_call(item) && item.is("status", "incomplete")) {
        reply.stop = StopReason::MaxTokens;
    }
    // The model has yet to say what it makes of a program's output.
    let ends_in_program =
        items.last().is_some_and(|item| item.is("type", "program") || item.is("type", "program_output"));
    if ends_in_program && reply.calls.is_empty() && reply.stop == StopReason::Finished {
        reply.stop = StopReason::Paused;
    }
    reply.turn = Turn::of(&Responses, items);
    Ok(reply)
}

/// Whether an item is a call that a tool can answer.
pub(super) fn is_call(item: &Object) -> bool {
    item.is("type", "function_call") || item.is("type", "custom_tool_call")
}

fn is_hosted(item: &Object) -> bool {
    HOSTED.contains(&&*item.word("type")) || item.is("execution", "server")
}

fn stop(body: &Object) -> Result<StopReason, Error> {
    let status = body.word("status");
    Ok(match (&*status, &*body.object("incomplete_details").word("reason")) {
        ("completed" | "", _) => StopReason::Finished,
        ("incomplete", "max_output_tokens") => StopReason::MaxTokens,
        ("incomplete", reason @ "content_filter") => StopReason::Refused(reason.into()),
        ("incomplete", reason) => StopReason::Unknown(if reason.is_empty() { &status } else { reason }.into()),
        ("failed", _) => return Err(Error::Api(ApiError::from_body(200, "the response failed"))),
        _ => StopReason::Rejected(status.into()),
    })
}
