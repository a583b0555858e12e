//! Reading a Chat Completions reply.

use super::Chat;
use crate::json::{self, Fragment, Object};
use crate::wire::message::is_blank;
use crate::wire::reply::{limit_blocks, objects, unreadable};
use crate::wire::{CallIds, ParsedReply, StopReason, Turn};
use crate::{ApiError, Error, Usage};

/// The finish reasons under which calls run.
pub(super) const FINISHED: [&str; 5] = ["stop", "tool_calls", "", "eos", "end_turn"];

pub(super) fn read(body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
    let choices = objects(body, "choices")?;
    if let Some(first) = choices.first() {
        failure(first)?;
    }
    let choice = choices.first().filter(|choice| choice.get("message").is_some_and(|message| message.starts_with('{')));
    let choice = choice.ok_or_else(|| unreadable("there is no message in", &body.finish()))?;
    let sent = choice.object("message");
    let callers: Vec<_> = choices.iter().filter(|choice| has_calls(&choice.object("message"))).collect();
    callers.iter().try_for_each(|caller| failure(caller))?;
    if callers.windows(2).any(|pair| pair[0].count("index") != pair[1].count("index")) {
        return Err(rival_choices());
    }
    let mut stops = callers.iter().copied().chain([choice]).map(stop);
    let mut reply = ParsedReply {
        text: text(sent.get("content")),
        stop: stops.find(|stop| *stop != StopReason::Finished).unwrap_or_default(),
        usage: usage(&body.object("usage")),
        ..ParsedReply::default()
    };

    // Some gateways put the text in one choice and the calls in another.
    let mut calls = Vec::new();
    for caller in callers {
        calls.extend(objects(&caller.object("message"), "tool_calls")?);
        limit_blocks(calls.len())?;
    }
    for call in calls.iter_mut().filter(|call| !call.has("custom")) {
        call.set("type", "\"function\"");
    }
    reply.take_calls(&Chat, &mut calls, |_| true, ids)?;

    let has_content = !calls.is_empty() || !reply.text.trim().is_empty() || sent.has("audio");
    let mut message = sent.with_string("role", "assistant");
    if calls.is_empty() {
        if reply.stop == StopReason::Finished && choice.is("finish_reason", "tool_calls") {
            reply.stop = StopReason::Unknown("tool_calls".into());
        }
        // OpenAI refuses an empty list.
        message.remove("tool_calls");
    } else {
        message.set("tool_calls", Fragment::array(calls));
    }
    if has_content {
        reply.turn = Turn::of(&Chat, vec![message]);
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

fn stop(choice: &Object) -> StopReason {
    let (reason, message) = (&*choice.word("finish_reason"), choice.object("message"));
    match reason {
        _ if !is_blank(message.get("refusal")) => StopReason::Refused(message.word("refusal").into()),
        _ if FINISHED.contains(&reason) => StopReason::Finished,
        "length" => StopReason::MaxTokens,
        "model_length" => StopReason::ContextFull,
        "content_filter" => StopReason::Refused(reason.into()),
        _ => StopReason::Unknown(reason.into()),
    }
}

pub(super) fn usage(usage: &Object) -> Usage {
    Usage::of_openai(usage, "prompt_tokens", "completion_tokens")
}
