//! OpenAI Chat Completions, and the servers compatible with it.

mod pieces;
mod reply;
mod stream;

use super::message::{is_blank, raw_value};
use super::{
    Assemble, Block, CallIds, Kind, Message, Placement, Reply, Role, Rules, Settings, Spec, ToolChoice, Unpacked, Wire,
    flagged_text, media,
};
use crate::json::{self, Object, typed};
use crate::{Dialect, Error, Outcome};

pub(super) struct Chat;

pub(super) const RULES: Rules = Rules {
    dialect: Dialect::OpenAiChat,
    provider: "openai",
    messages_key: "messages",
    blocks_key: "content",
    placement: Placement::Following,
    joins_neighbours: false,
    max_name_length: 64,
    id_characters: None,
    max_id_length: 40,
    unique_ids: false,
    pairs_by_name: false,
    binds_thinking: false,
    limits_system: false,
    media_types: media::ALL_TYPES,
    max_image: media::MAX_MEDIA,
    limits: super::RequestLimits::of_any_side(50_000_000, 500),
    file_signs: &["image_url\"", "_image\"", "file\""],
    call_id: &["id"],
    result_id: &["tool_call_id"],
    arguments: &["function", "arguments"],
    signs: &[
        "message tool_calls",
        "message tool_call_id",
        "message refusal",
        "message reasoning_content",
        "type image_url",
    ],
    reply_only: &["tool_calls"],
};

/// How the user message that carries a result's files begins.
const FILES: &str = "The files from tool call";

impl Wire for Chat {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = spec.common();
        // Servers that know only the older name are given it as a field.
        if !spec.settings.fields.has("max_tokens") {
            request.push("max_completion_tokens", spec.settings.max_tokens.to_string());
        }
        if spec.settings.stream {
            request.push("stream_options", r#"{"include_usage":true}"#);
        }
        // These models reason by default, and refuse tools on this API while they do.
        if spec.tools.is_some() && ["gpt-5.6", "gpt-6"].iter().any(|family| spec.model.starts_with(family)) {
            request.push("reasoning_effort", "\"none\"");
        }
        if let Some(choice) = spec.choice() {
            request.push("tool_choice", tool_choice(choice, |name| typed("function").with("function", name.finish())));
        }
        if let Some(output) = spec.output {
            request.push(
                "response_format",
                typed("json_schema").with("json_schema", output_format(output).finish()).finish(),
            );
        }
        request
    }

    fn preamble(&self, settings: &Settings) -> Option<String> {
        Some(Object::new().with_string("role", "system").with_string("content", settings.system.as_ref()?).finish())
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
        reply::read(body, ids)
    }

    fn envelop(&self, turn: &str) -> Option<String> {
        let fields = json::object(turn);
        let choice = if fields.has("message") { turn.into() } else { Object::new().with("message", turn).finish() };
        (fields.has("message") || fields.has("role") || fields.has("tool_calls"))
            .then(|| format!(r#"{{"choices":[{choice}]}}"#))
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::Assembler>::default()
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let role = match &*message.word("role") {
            "user" | "function" => Role::User,
            "assistant" => Role::Assistant,
            "system" | "developer" => Role::System,
            "tool" => {
                let (id, name) = (message.word("tool_call_id"), message.word("name"));
                let result = Block { id, name, ..Block::new(Kind::Result, json) };
                let defect = match message.get("content") {
                    None => Some("a result has no `content`"),
                    Some(text) if text.starts_with('"') => None,
                    content => raw_value(content)
                        .or_else(|| (!self.unpack(message).files.is_empty()).then_some("a tool message holds a file")),
                };
                return Ok(Message {
                    json,
                    role: Role::Tool,
                    blocks: vec![Block { defect, ..result }],
                    has_extras: false,
                });
            }
            _ => return Err("its role is not `user`, `assistant`, `tool`, `system` or `developer`"),
        };
        let mut blocks = content(message, self)?;
        blocks.extend(Block::list(message, "tool_calls", |call, json| {
            let function = json::object(call.source("function").or(call.source("custom")).unwrap_or_default());
            let is_text =
                call.has("custom") || function.get("arguments").is_some_and(|arguments| arguments.starts_with('"'));
            let defect = (!is_text).then_some("a call's `arguments` is not a string");
            Block { id: call.word("id"), name: function.word("name"), defect, ..Block::new(Kind::Call, json) }
        })?);
        if blocks.is_empty() && ["refusal", "audio", "function_call"].iter().any(|key| !is_blank(message.get(key))) {
            blocks.push(Block::new(Kind::Other, json));
        }
        let role = match files_of(&blocks).filter(|_| role == Role::User) {
            Some(id) => {
                blocks[0].id = id.into();
                Role::Tool
            }
            None => role,
        };
        Ok(Message { json, role, blocks, has_extras: message.members().any(|member| RULES.is_extra(member)) })
    }

    fn text_block(&self, text: &str) -> String {
        typed("text").with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let url = media::data_url(media_type, base64);
        if media_type.starts_with("image/") {
            return typed("image_url").with("image_url", Object::new().with_string("url", &url).finish()).finish();
        }
        typed("file").with("file", file(&url).finish()).finish()
    }

    fn user_message(&self, blocks: &[String]) -> String {
        user_message(blocks)
    }

    fn result(&self, call: &Object, outcome: &Outcome, after: &mut Vec<String>) -> String {
        let id = call.string("id").unwrap_or_default();
        let (mut text, files) = media::split(self, &flagged_text(outcome), outcome.content());
        if !files.is_empty() {
            text = crate::schema::join(&text, "(Its files follow in the next user message.)");
            after.push(self.text_block(&format!("{FILES} {id}:")));
            after.extend(files);
        }
        Object::new()
            .with_string("role", "tool")
            .with_string("tool_call_id", &id)
            .with_string("content", &text)
            .finish()
    }

    fn unpack(&self, result: &Object) -> Unpacked {
        Unpacked::new(result.get("content"), false, |part| part.is("type", "image_url") || part.is("type", "file"))
    }

    fn with_name(&self, block: &Block, name: &str) -> String {
        let is_custom = json::object(&block.json).has("custom");
        let path = if is_custom { vec!["custom", "name"] } else { RULES.name_path(block.kind) };
        json::update(&block.json, &path, &|_| json::quote(name))
    }
}

/// The id of the call whose files these blocks say that they carry.
fn files_of(blocks: &[Block]) -> Option<String> {
    let [heading, _, ..] = blocks else { return None };
    let text = json::object(&heading.json).word("text");
    Some(text.strip_prefix(FILES)?.strip_prefix(' ')?.strip_suffix(':')?.into())
}

// What follows is the same in Responses.

/// The blocks of a message whose `content` is a string or a list.
pub(super) fn content<'a>(message: &Object<'a>, wire: &dyn Wire) -> Result<Vec<Block<'a>>, &'static str> {
    match message.source("content").and_then(json::unquote) {
        Some(text) => Ok(vec![Block::new(Kind::Text, wire.text_block(&text))]),
        None if message.get("content").is_some_and(|content| content.starts_with('"')) => {
            Ok(vec![Block::new(Kind::Text, "")])
        }
        None => Block::list(message, "content", |part, json| {
            Block::new(if part.has("text") { Kind::Text } else { Kind::Other }, json)
        }),
    }
}

/// Text alone goes as a string, which every compatible server takes.
pub(super) fn user_message(blocks: &[String]) -> String {
    let only = if let [only] = blocks { json::object(only) } else { Object::new() };
    let content = only.get("text").filter(|_| only.len() == 2).map_or_else(|| json::array(blocks), String::from);
    format!(r#"{{"role":"user","content":{content}}}"#)
}

pub(super) fn file(url: &str) -> Object<'static> {
    Object::new().with_string("filename", "document.pdf").with_string("file_data", url)
}

pub(super) fn tool_choice(choice: &ToolChoice, named: impl Fn(Object) -> Object<'static>) -> String {
    match choice {
        ToolChoice::Tool(name) => named(Object::new().with_string("name", name)).finish(),
        ToolChoice::Any => json::quote("required"),
        _ => json::quote("none"),
    }
}

pub(super) fn output_format((schema, strict): &(String, bool)) -> Object<'_> {
    Object::new().with_string("name", "output").with("schema", schema).with("strict", strict.to_string())
}
