//! Reading a Chat Completions reply.

use super::RULES;
use crate::json::{self, Object};
use crate::wire::message::is_blank;
use crate::wire::reply::{Arguments, arguments_text, limit_blocks, list, objects, unreadable};
use crate::wire::{CallIds, Reply, Stop};
use crate::{ApiError, Error, Usage};

/// The finish reasons under which calls run.
pub(super) const FINISHED: [&str; 5] = ["stop", "tool_calls", "", "eos", "end_turn"];

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
    let choices = objects(body, "choices")?;
    choices.first().map_or(Ok(()), failure)?;
    let choice = choices.first().filter(|choice| choice.get("message").is_some_and(|message| message.starts_with('{')));
    let choice = choice.ok_or_else(|| unreadable("there is no message in", &body.finish()))?;
    let sent = choice.object("message");
    let callers: Vec<_> = choices.iter().filter(|choice| has_calls(&choice.object("message"))).collect();
    callers.iter().try_for_each(|caller| failure(caller))?;
    if callers.windows(2).any(|pair| pair[0].count("index") != pair[1].count("index")) {
        return Err(rival_choices());
    }
    let mut stops = callers.iter().copied().chain([choice]).map(stop);
    let mut reply = Reply {
        text: text(sent.get("content")),
        stop: stops.find(|stop| *stop != Stop::Finished).unwrap_or_default(),
        usage: Usage::of_openai(&body.object("usage"), "prompt_tokens", "completion_tokens"),
        ..Reply::default()
    };

    // Some gateways put the text in one choice and the calls in another.
    let (messages, mut calls) = (callers.iter().map(|caller| caller.object("message")).collect::<Vec<_>>(), Vec::new());
    for message in &messages {
        calls.extend(objects(message, "tool_calls")?);
        limit_blocks(calls.len())?;
    }
    reply.account(&mut calls, |_| true)?;
    for call in &mut calls {
        if let Some(id) = ids.replacement(&call.string("id").unwrap_or_default()) {
            call.set("id", json::quote(&id));
        }
        if call.has("custom") {
            let custom = call.object("custom");
            reply.calls.push((custom.word("name").into(), arguments_text(custom.get("input").unwrap_or_default())));
            continue;
        }
        let mut function = call.object("function").into_owned();
        reply.take_call(&mut function, Arguments::Text("arguments"), &RULES);
        call.set("type", "\"function\"");
        call.set("function", function.finish());
    }

    let mut message = sent.clone().with_string("role", "assistant");
    if calls.is_empty() {
        if reply.stop == Stop::Finished && choice.is("finish_reason", "tool_calls") {
            reply.stop = Stop::Unknown("tool_calls".into());
        }
        // OpenAI refuses an empty list.
        message.remove("tool_calls");
    } else {
        message.set("tool_calls", list(&calls));
    }
    if !calls.is_empty() || !reply.text.trim().is_empty() || sent.has("audio") {
        reply.messages.push(message.finish());
    }
    Ok(reply)
}

fn has_calls(message: &Object) -> bool {
    message.get("tool_calls").is_some_and(|calls| !calls.trim_matches(['[', ']']).trim().is_empty())
}

/// Choices with different indexes may be alternatives, so running the calls of all could do a thing twice.
pub(super) fn rival_choices() -> Error {
    Error::Reply("more than one of its choices holds calls".into())
}

/// OpenRouter reports an upstream failure inside the choice.
pub(super) fn failure(choice: &Object) -> Result<(), Error> {
    if choice.has("error") || choice.is("finish_reason", "error") {
        return Err(Error::Api(ApiError::from_body(200, &choice.finish())));
    }
    Ok(())
}

/// The text of a `content` that is a string or a list of parts.
fn text(content: Option<&str>) -> String {
    let content = content.unwrap_or_default();
    let parts = || json::items(content).into_iter().map(|part| json::object(part).word("text")).collect();
    json::unquote(content).map_or_else(parts, String::from)
}

fn stop(choice: &Object) -> Stop {
    let (reason, message) = (&*choice.word("finish_reason"), choice.object("message"));
    match reason {
        _ if !is_blank(message.get("refusal")) => Stop::Refused(message.word("refusal").into()),
        _ if FINISHED.contains(&reason) => Stop::Finished,
        "length" => Stop::MaxTokens,
        "model_length" => Stop::ContextFull,
        "content_filter" => Stop::Refused(reason.into()),
        _ => Stop::Unknown(reason.into()),
    }
}
