//! Reading a Responses reply.

use std::collections::HashSet;

use super::{RULES, Responses};
use crate::json::{self, Object};
use crate::wire::reply::{Arguments, arguments_text, objects};
use crate::wire::{CallIds, Reply, Stop, Wire};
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

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
    let mut items = objects(body, "output")?;
    let usage = Usage::of_openai(&body.object("usage"), "input_tokens", "output_tokens");
    let mut reply = Reply { stop: stop(body)?, usage, ..Reply::default() };

    let messages = || items.iter().filter(|item| item.is("type", "message"));
    let has_answer = messages().any(|message| !Responses.is_aside(message));
    for message in messages().filter(|message| !(has_answer && Responses.is_aside(message))) {
        for part in message.items("content").into_iter().map(json::object) {
            reply.text.push_str(&part.word("text"));
            if let Some(refusal) = part.string("refusal") {
                reply.stop = Stop::Refused(refusal.into());
            }
        }
    }

    // An empty message is refused, and so is reasoning without the item that it led to.
    items.retain(|item| {
        !item.is("type", "message")
            || item.get("content").is_some_and(|content| content.starts_with('"') || !json::items(content).is_empty())
    });
    while items.pop_if(|item| item.is("type", "reasoning")).is_some() {}
    let outputs = items.iter().filter(|item| item.word("type").ends_with("_output"));
    let answered: HashSet<_> = outputs.filter_map(|output| output.get("call_id")).collect();
    for item in &items {
        if is_hosted(item) || item.get("call_id").is_some_and(|id| answered.contains(id)) {
            reply.account_for(item);
        }
    }
    reply.account(&mut items, is_call)?;
    for call in items.iter_mut().filter(|item| is_call(item)) {
        // A bare list of items has no other sign of being cut off.
        if call.is("status", "incomplete") && reply.stop == Stop::Finished {
            reply.stop = Stop::MaxTokens;
        }
        if let Some(id) = ids.replacement(&call.string("call_id").unwrap_or_default()) {
            call.set("call_id", json::quote(&id));
        }
        if call.is("type", "function_call") {
            reply.take_call(call, Arguments::Text("arguments"), &RULES);
        } else {
            let name = call.string("name").unwrap_or_default();
            reply.calls.push((name.into(), arguments_text(call.get("input").unwrap_or_default())));
        }
    }
    // The model has yet to say what it makes of a program's output.
    let ends_in_program =
        items.last().is_some_and(|item| item.is("type", "program") || item.is("type", "program_output"));
    if ends_in_program && reply.calls.is_empty() && reply.stop == Stop::Finished {
        reply.stop = Stop::Paused;
    }
    reply.messages = items.iter().map(Object::finish).collect();
    Ok(reply)
}

/// Whether an item is a call that a tool can answer.
pub(super) fn is_call(item: &Object) -> bool {
    item.is("type", "function_call") || item.is("type", "custom_tool_call")
}

pub(super) fn arguments_key(call: &Object) -> &'static str {
    if call.is("type", "function_call") { "arguments" } else { "input" }
}

fn is_hosted(item: &Object) -> bool {
    HOSTED.contains(&&*item.word("type")) || item.is("execution", "server")
}

fn stop(body: &Object) -> Result<Stop, Error> {
    let status = body.word("status");
    Ok(match (&*status, &*body.object("incomplete_details").word("reason")) {
        ("completed" | "", _) => Stop::Finished,
        ("incomplete", "max_output_tokens") => Stop::MaxTokens,
        ("incomplete", reason @ "content_filter") => Stop::Refused(reason.into()),
        ("incomplete", reason) => Stop::Unknown(if reason.is_empty() { &status } else { reason }.into()),
        ("failed", _) => return Err(Error::Api(ApiError::from_body(200, "the response failed"))),
        _ => Stop::Rejected(status.into()),
    })
}
