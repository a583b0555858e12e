//! Reading a Responses reply.

use super::{RULES, Responses};
use crate::json::{self, Object};
use crate::wire::reply::{Arguments, arguments_text, objects};
use crate::wire::{CallIds, Reply, Stop, Wire};
use crate::{ApiError, Error, Usage};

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
    for call in items.iter_mut().filter(|item| item.is("type", "function_call") || item.is("type", "custom_tool_call"))
    {
        // A bare list of items has no other sign of being cut off.
        if call.is("status", "incomplete") && reply.stop == Stop::Finished {
            reply.stop = Stop::MaxTokens;
        }
        if let Some(id) = ids.replacement(&call.word("call_id")) {
            call.set("call_id", json::quote(&id));
        }
        if call.is("type", "function_call") {
            reply.take_call(call, Arguments::Text("arguments"), &RULES);
        } else {
            reply.calls.push((call.word("name").into(), arguments_text(call.get("input").unwrap_or_default())));
        }
    }
    reply.messages = items.iter().map(Object::finish).collect();
    Ok(reply)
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
