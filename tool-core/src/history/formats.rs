//! Recognising messages in some other form than the API's own.
//!
//! Unknown fields and blocks pass the check, since providers keep adding them. So without this, the
//! calls in another API's or a framework's messages would go unseen.

use crate::Api;
use crate::json::{self, Object};
use crate::wire::{BlockKind, Message};

/// A form that messages are saved in.
struct Format {
    name: &'static str,
    /// The API that takes it, if any does.
    api: Option<Api>,
    /// Keys of a message, keys of a block, and `type`s of either, that belong to its calls and results.
    message_keys: &'static [&'static str],
    block_keys: &'static [&'static str],
    types: &'static [&'static str],
    /// The `type`s of its other blocks.
    content_types: &'static [&'static str],
}

const NONE: Format = Format { name: "", api: None, message_keys: &[], block_keys: &[], types: &[], content_types: &[] };
const VERCEL: &str = "a message of Vercel's AI SDK";

const FORMATS: [Format; 9] = [
    Format { name: "a LangChain message", message_keys: &["lc", "additional_kwargs"], types: &["human", "ai"], ..NONE },
    Format {
        name: VERCEL,
        message_keys: &["toolInvocations"],
        types: &["tool-call", "tool-result", "tool-invocation", "dynamic-tool"],
        ..NONE
    },
    Format {
        name: "a message for anthropic",
        api: Some(Api::Anthropic),
        block_keys: &["tool_use_id"],
        types: &["tool_use", "server_tool_use"],
        content_types: &["image", "document", "redacted_thinking"],
        ..NONE
    },
    Format {
        name: "a message for openai-chat",
        api: Some(Api::OpenAiChat),
        message_keys: &["tool_calls", "tool_call_id", "function_call"],
        content_types: &["image_url"],
        ..NONE
    },
    Format {
        name: "an item for openai-responses",
        api: Some(Api::OpenAiResponses),
        types: &["function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"],
        content_types: &["input_text", "output_text", "input_image", "input_file"],
        ..NONE
    },
    Format {
        name: "a message for gemini",
        api: Some(Api::Gemini),
        block_keys: &["functionCall", "functionResponse", "function_call", "function_response"],
        ..NONE
    },
    Format { name: "a message for bedrock", api: Some(Api::Bedrock), block_keys: &["toolUse", "toolResult"], ..NONE },
    Format {
        name: "a framework's own form of a tool call or result",
        message_keys: &["toolCalls", "toolCallId", "callId"],
        block_keys: &["toolCallId", "tool_call_id", "callId", "call_id", "toolUseId", "part_kind", "toolRequest"],
        types: &["tool_call", "toolCall", "toolUse", "tool"],
        ..NONE
    },
    Format {
        name: "a whole request or reply, as in a log of several",
        message_keys: &["messages", "contents", "choices", "candidates"],
        ..NONE
    },
];

/// What a message looks like, if it holds calls or results that this API's reader does not see.
pub(super) fn by_calls(api: Api, fields: &Object, read: Option<&Message>) -> Option<&'static str> {
    let blocks = blocks_to_inspect(fields, read);
    let has = |object: &Object, keys: &[&str]| keys.iter().any(|key| object.get(key).is_some_and(|json| json != "[]"));
    let fits = |format: &&Format| {
        has(fields, format.message_keys)
            || blocks.iter().any(|block| has(block, format.block_keys))
            || blocks.iter().chain([fields]).any(|object| format.types.contains(&&*object.word("type")))
    };
    // Vercel names a part after its tool, as in `tool-weather`.
    let has_tool_part = blocks.iter().any(|block| block.word("type").starts_with("tool-"));
    // Some servers send a blank `function_call`, or one that repeats the first of the `tool_calls`.
    let is_legacy = !fields.object("function_call").word("name").is_empty() && !has(fields, &["tool_calls"]);
    if is_legacy {
        return Some("a legacy `function_call`, which `tool_calls` replaced");
    }
    has_tool_part.then_some(VERCEL).or_else(|| others(api).find(fits).map(|format| format.name))
}

/// What a message looks like, if the rest of it is not in this API's form.
pub(super) fn by_content(api: Api, fields: &Object, read: Option<&Message>) -> Option<&'static str> {
    let blocks = blocks_to_inspect(fields, read);
    let is_typed = |block: &Object| block.has("type");
    let is_unknown = read.is_none_or(|message| message.blocks.iter().all(|block| block.kind == BlockKind::Other));
    let wraps = |key: &&str| fields.get(key).is_some_and(|json| json.starts_with('{'));
    let fits = |format: &&Format| blocks.iter().any(|block| format.content_types.contains(&&*block.word("type")));
    if is_unknown && ["message", "payload", "data", "item"].iter().any(wraps) {
        Some("an entry of a log, with the message inside it")
    } else if fields.has("parts") && blocks.iter().any(is_typed) {
        Some(VERCEL)
    } else if fields.has("parts") {
        (api != Api::Gemini).then_some("a message for gemini")
    } else if let Some(format) = others(api).find(fits) {
        Some(format.name)
    } else if matches!(api, Api::Bedrock | Api::Gemini) && blocks.iter().any(is_typed) {
        Some("a message for anthropic or openai-chat")
    } else {
        (api != Api::Bedrock && !blocks.iter().all(is_typed))
            .then_some("a message for bedrock, whose blocks have no `type`")
    }
}

fn others(api: Api) -> impl Iterator<Item = &'static Format> {
    FORMATS.iter().filter(move |format| format.api != Some(api))
}

/// A message's blocks, unless all were read as calls and results. That spares most of a history a second reading.
fn blocks_to_inspect<'a>(fields: &'a Object, read: Option<&Message>) -> Vec<Object<'a>> {
    let is_clear = |message: &Message| {
        !message.blocks.is_empty()
            && message.blocks.iter().all(|block| block.kind == BlockKind::Thinking || !block.id.is_empty())
    };
    if read.is_some_and(is_clear) {
        return Vec::new();
    }
    let lists = ["content", "parts"].into_iter().filter_map(|key| fields.get(key)).filter(|list| list.starts_with('['));
    lists.flat_map(json::items).filter_map(|block| Object::parse(block).ok()).collect()
}
