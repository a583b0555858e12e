//! Bedrock Converse, without streaming.

use std::borrow::Cow;

use super::message::{ToolResult, is_blank};
use super::reply::objects;
use super::{
    ApiRules, Assemble, Block, BlockKind, CallIds, Delta, Encoding, Layout, Message, MessagePart, ParsedReply, Role,
    Spec, StopReason, ToolChoice, Turn, Wire, WrittenStop, anthropic, media,
};
use crate::json::{self, Fragment, Object, one};
use crate::{Dialect, Error, Outcome, Usage};

pub(super) struct Bedrock;

const RULES: ApiRules = ApiRules {
    dialect: Dialect::Bedrock,
    provider: "aws.bedrock",
    joins_neighbours: false,
    max_name_length: 64,
    id_characters: Some("_.:-"),
    max_id_length: 64,
    id_prefix: Some("tooluse_"),
    unique_shapes: &["block untyped", "body inferenceConfig", "body modelId"],
    reply_only: &[],
    ..anthropic::RULES
};

impl Wire for Bedrock {
    fn rules(&self) -> &'static ApiRules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = one("inferenceConfig", one("maxTokens", spec.settings.max_tokens.to_string()));
        if let Some(system) = &spec.settings.system {
            request.push("system", json::array(&[self.text_block(system)]));
        }
        if let Some((tools, choice)) = &spec.tools {
            let mut config = one("tools", tools.as_json());
            match choice {
                ToolChoice::Any => config.push("toolChoice", one("any", "{}")),
                ToolChoice::Tool(name) => config.push("toolChoice", one("tool", one("name", json::quote(name)))),
                _ => {}
            }
            request.push("toolConfig", config);
        }
        request
    }

    /// The list is inside `toolConfig`.
    fn tools<'a>(&self, _: &'a str) -> Option<Cow<'a, str>> {
        None
    }

    fn unsupported(&self, spec: &Spec) -> Option<&'static str> {
        let asked = [
            (spec.settings.stream, "streaming"),
            (spec.settings.cache, "`cache`; add a `cachePoint` as a server tool"),
            (spec.output.is_some(), "structured output"),
            (spec.choice() == Some(&ToolChoice::None), "`ToolChoice::None`"),
        ];
        asked.into_iter().find_map(|(is_asked, what)| is_asked.then_some(what))
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
        let reason = body.word("stopReason");
        let stop = match &*reason {
            "tool_use" | "end_turn" | "stop_sequence" => StopReason::Finished,
            "max_tokens" => StopReason::MaxTokens,
            "model_context_window_exceeded" => StopReason::ContextFull,
            "guardrail_intervened" | "content_filtered" => StopReason::Refused(reason.into()),
            "malformed_model_output" | "malformed_tool_use" => StopReason::Rejected(reason.into()),
            _ => StopReason::Unknown(reason.into()),
        };
        let names = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"];
        let mut reply =
            ParsedReply { stop, usage: Usage::of_claude(&body.object("usage"), names), ..ParsedReply::default() };
        let mut blocks = objects(&body.object("output").object("message"), "content")?;
        reply.text = blocks.iter().map(|block| block.word("text")).collect();
        blocks.retain(|block| kind(block) != BlockKind::Blank);
        while blocks.pop_if(|block| kind(block) == BlockKind::Thinking).is_some() {}
        reply.take_calls(self, &mut blocks, |block| kind(block) == BlockKind::Call, ids)?;
        if !blocks.is_empty() {
            reply.turn = Turn::of(self, vec![RULES.message("assistant", Fragment::array(blocks))]);
        }
        Ok(reply)
    }

    fn write_reply(&self, turn: &str, stop: WrittenStop, [input, output]: [usize; 2]) -> String {
        let reason = ["end_turn", "tool_use", "max_tokens"][stop as usize];
        let usage = format!(r#"{{"inputTokens":{input},"outputTokens":{output}}}"#);
        one("output", one("message", turn)).with_string("stopReason", reason).with("usage", usage).finish()
    }

    fn wrap_turn(&self, turn: &str) -> Option<String> {
        json::object(turn).has("content").then(|| self.write_reply(turn, WrittenStop::Calls, [0, 0]))
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::new(Self)
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let role = match &*message.word("role") {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "system" => Role::System,
            _ => return Err("its role is not `user` or `assistant`"),
        };
        Ok(Message::new(json, role, Block::list(message, "content", block)?))
    }

    fn text_block(&self, text: &str) -> String {
        one("text", json::quote(text)).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let (class, format) = media_type.split_once('/').unwrap_or_default();
        let file = Object::new().with_string("format", format).with("source", one("bytes", json::quote(base64)));
        if class == "image" {
            return one("image", file).finish();
        }
        one("document", file.with_string("name", &document_name(crate::random::number()))).finish()
    }

    fn layout(&self, block: &Object) -> Layout {
        let wrapper = Some(if block.has("toolUse") { "toolUse" } else { "toolResult" });
        Layout { wrapper, ..Layout::new("toolUseId", "input", Encoding::Object) }
    }

    fn read_thinking(&self, block: &Object) -> MessagePart {
        MessagePart::thinking(&block.object("reasoningContent").object("reasoningText"), "text", "signature")
    }

    fn thinking_block(&self, text: &str, signature: &str) -> String {
        let thinking = Object::new().with_string("text", text).with_string("signature", signature);
        one("reasoningContent", one("reasoningText", thinking)).finish()
    }

    fn empty_call(&self) -> Object<'static> {
        one("toolUse", "{}")
    }

    fn result(&self, call: &Object, outcome: &Outcome, _: &mut Vec<String>) -> String {
        let id = call.object("toolUse").word("toolUseId");
        let mut result = Object::new().with_string("toolUseId", &id);
        let mut blocks = media::result_blocks(self, outcome.content());
        // Named after their call, so that a replayed run stores the same bytes.
        for (place, block) in blocks.iter_mut().enumerate().filter(|(_, block)| json::object(block).has("document")) {
            let name = document_name(crate::text::hash(&format!("{id} {place}")));
            *block = one("document", json::object(block).object("document").with_string("name", &name)).finish();
        }
        result.push("content", json::array(&blocks));
        if outcome.is_error() {
            result.push("status", "\"error\"");
        }
        one("toolResult", result).finish()
    }

    fn read_result(&self, block: &Object) -> ToolResult {
        let result = block.object("toolResult");
        let is_file = |block: &Object| ["image", "document", "video"].iter().any(|key| block.object(key).has("source"));
        ToolResult::new(result.get("content"), result.is("status", "error"), is_file)
    }
}

impl Assemble for Bedrock {
    fn push(&mut self, _: &Object, _: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        Err(Error::Reply("Bedrock's streams are not supported".into()))
    }

    fn finish(&mut self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}

fn kind(block: &Object) -> BlockKind {
    match ["toolUse", "toolResult", "reasoningContent", "text"].into_iter().find(|key| block.has(key)) {
        Some("toolUse") if !block.object("toolUse").is("type", "server_tool_use") => BlockKind::Call,
        Some("toolResult") if !block.object("toolResult").has("type") => BlockKind::Result,
        Some("reasoningContent") => BlockKind::Thinking,
        Some("text") if is_blank(block.get("text")) => BlockKind::Blank,
        Some("text") => BlockKind::Text,
        _ => BlockKind::Other,
    }
}

fn block<'a>(block: &Object<'a>, json: Cow<'a, str>) -> Block<'a> {
    let (kind, inner) = (kind(block), block.object(if block.has("toolUse") { "toolUse" } else { "toolResult" }));
    let is_empty = |content: Vec<&str>| {
        content.is_empty() || content.iter().any(|block| self::kind(&json::object(block)) == BlockKind::Blank)
    };
    let defect = match kind {
        BlockKind::Call if !inner.get("input").is_some_and(|input| input.starts_with('{')) => {
            Some("a call's `input` is not an object")
        }
        BlockKind::Result if inner.get("content").is_some_and(|content| !content.starts_with('[')) => {
            Some("a result's `content` is not a list of blocks")
        }
        BlockKind::Result if is_empty(inner.items("content")) => Some("a result is empty, or holds blank text"),
        _ => None,
    };
    Block { id: inner.word("toolUseId"), name: inner.word("name"), defect, ..Block::new(kind, json) }
}

/// Each document in a request needs a name of its own.
fn document_name(number: u64) -> String {
    format!("document-{number:016x}")
}
