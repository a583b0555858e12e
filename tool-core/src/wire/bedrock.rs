//! Bedrock Converse, without streaming.

use super::message::{Unpacked, is_blank};
use super::reply::{Arguments, list, objects};
use super::{
    Assemble, Block, CallIds, Delta, Kind, Message, Reply, Role, Rules, Spec, Stop, ToolChoice, Wire, anthropic, media,
};
use crate::json::{self, Object};
use crate::{Dialect, Error, Outcome, Usage};

pub(super) struct Bedrock;

const RULES: Rules = Rules {
    dialect: Dialect::Bedrock,
    provider: "aws.bedrock",
    joins_neighbours: false,
    max_name_length: 64,
    id_characters: Some("_.:-"),
    max_id_length: 64,
    call_id: &["toolUse", "toolUseId"],
    result_id: &["toolResult", "toolUseId"],
    arguments: &["toolUse", "input"],
    signs: &["block untyped", "body inferenceConfig", "body modelId"],
    reply_only: &[],
    ..anthropic::RULES
};

impl Wire for Bedrock {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = Object::new().with("inferenceConfig", one("maxTokens", spec.settings.max_tokens.to_string()));
        if let Some(system) = &spec.settings.system {
            request.push("system", json::array(&[self.text_block(system)]));
        }
        if let Some((tools, choice)) = &spec.tools {
            let mut config = Object::new().with("tools", tools.as_json());
            match choice {
                ToolChoice::Any => config.push("toolChoice", one("any", "{}".into())),
                ToolChoice::Tool(name) => config.push("toolChoice", one("tool", one("name", json::quote(name)))),
                _ => {}
            }
            request.push("toolConfig", config.finish());
        }
        request
    }

    fn cannot_say(&self, spec: &Spec) -> Option<&'static str> {
        let wishes = [
            (spec.settings.stream, "streaming"),
            (spec.settings.cache, "`cache`; add a `cachePoint` as a server tool"),
            (spec.output.is_some(), "structured output"),
            (spec.choice() == Some(&ToolChoice::None), "`ToolChoice::None`"),
        ];
        wishes.into_iter().find_map(|(wished, what)| wished.then_some(what))
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
        let reason = body.word("stopReason");
        let stop = match &*reason {
            "tool_use" | "end_turn" | "stop_sequence" => Stop::Finished,
            "max_tokens" => Stop::MaxTokens,
            "model_context_window_exceeded" => Stop::ContextFull,
            "guardrail_intervened" | "content_filtered" => Stop::Refused(reason.into()),
            "malformed_model_output" | "malformed_tool_use" => Stop::Rejected(reason.into()),
            _ => Stop::Unknown(reason.into()),
        };
        let usage = Usage::of_claude(
            &body.object("usage"),
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
        );
        let mut reply = Reply { stop, usage, ..Reply::default() };
        let output = body.object("output");
        let message = output.object("message");
        let mut blocks = objects(&message, "content")?;
        reply.text = blocks.iter().map(|block| block.word("text")).collect();
        blocks.retain(|block| kind(block) != Kind::Blank);
        while blocks.pop_if(|block| kind(block) == Kind::Thinking).is_some() {}
        reply.account(&mut blocks, |block| kind(block) == Kind::Call)?;
        for block in blocks.iter_mut().filter(|block| kind(block) == Kind::Call) {
            let mut call = block.object("toolUse").into_owned();
            if let Some(id) = ids.replacement(&call.string("toolUseId").unwrap_or_default()) {
                call.set("toolUseId", json::quote(&id));
            }
            reply.take_call(&mut call, Arguments::Object("input"), &RULES);
            block.set("toolUse", call.finish());
        }
        reply
            .messages
            .extend((!blocks.is_empty()).then(|| format!(r#"{{"role":"assistant","content":{}}}"#, list(&blocks))));
        Ok(reply)
    }

    fn envelop(&self, turn: &str) -> Option<String> {
        json::object(turn)
            .has("content")
            .then(|| format!(r#"{{"output":{{"message":{turn}}},"stopReason":"tool_use"}}"#))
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
        Ok(Message { json, role, blocks: Block::list(message, "content", block)?, has_extras: false })
    }

    fn text_block(&self, text: &str) -> String {
        one("text", json::quote(text))
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let (class, format) = media_type.split_once('/').unwrap_or_default();
        let file = Object::new().with_string("format", format).with("source", one("bytes", json::quote(base64)));
        if class == "image" {
            one("image", file.finish())
        } else {
            one("document", file.with_string("name", &document_name(crate::random::number())).finish())
        }
    }

    fn user_message(&self, blocks: &[String]) -> String {
        format!(r#"{{"role":"user","content":{}}}"#, json::array(blocks))
    }

    fn result(&self, call: &Object, outcome: &Outcome, _: &mut Vec<String>) -> String {
        let id = call.object("toolUse").word("toolUseId").to_string();
        let mut result = Object::new().with_string("toolUseId", &id);
        let mut blocks = media::result_blocks(self, outcome.content());
        // Named after their call, so that a replayed run stores the same bytes.
        for (place, block) in blocks.iter_mut().enumerate().filter(|(_, block)| json::object(block).has("document")) {
            let outer = json::object(block);
            let mut document = outer.object("document");
            document.set("name", json::quote(&document_name(crate::text::hash(&format!("{id} {place}")))));
            *block = one("document", document.finish());
        }
        result.push("content", json::array(&blocks));
        if outcome.is_error() {
            result.push("status", "\"error\"");
        }
        one("toolResult", result.finish())
    }

    fn unpack(&self, block: &Object) -> Unpacked {
        let result = block.object("toolResult");
        let is_file = |block: &Object| ["image", "document", "video"].iter().any(|key| block.object(key).has("source"));
        Unpacked::new(result.get("content"), result.is("status", "error"), is_file)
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

/// An object with one member.
fn one(key: &str, json: String) -> String {
    Object::new().with(key, json).finish()
}

fn kind(block: &Object) -> Kind {
    match ["toolUse", "toolResult", "reasoningContent", "text"].into_iter().find(|key| block.has(key)) {
        Some("toolUse") if !block.object("toolUse").is("type", "server_tool_use") => Kind::Call,
        Some("toolResult") if !block.object("toolResult").has("type") => Kind::Result,
        Some("reasoningContent") => Kind::Thinking,
        Some("text") if is_blank(block.get("text")) => Kind::Blank,
        Some("text") => Kind::Text,
        _ => Kind::Other,
    }
}

fn block<'a>(block: &Object<'a>, json: &'a str) -> Block<'a> {
    let (kind, inner) =
        (kind(block), json::object(block.source("toolUse").or(block.source("toolResult")).unwrap_or("{}")));
    let is_empty = |content: Vec<&str>| {
        content.is_empty() || content.iter().any(|block| self::kind(&json::object(block)) == Kind::Blank)
    };
    let defect = match kind {
        Kind::Call if !inner.get("input").is_some_and(|input| input.starts_with('{')) => {
            Some("a call's `input` is not an object")
        }
        Kind::Result if inner.get("content").is_some_and(|content| !content.starts_with('[')) => {
            Some("a result's `content` is not a list of blocks")
        }
        Kind::Result if is_empty(inner.items("content")) => Some("a result is empty, or holds blank text"),
        _ => None,
    };
    Block { id: inner.word("toolUseId"), name: inner.word("name"), defect, ..Block::new(kind, json) }
}

/// Each document in a request needs a name of its own.
fn document_name(number: u64) -> String {
    format!("document-{number:016x}")
}
