//! OpenAI Chat Completions, and the servers compatible with it.

mod pieces;
mod reply;
mod stream;

use super::message::{is_blank, raw_value};
use super::{
    ApiRules, Assemble, Block, BlockKind, CallIds, Encoding, Layout, Message, MessagePart, ParsedReply, Placement,
    Role, Settings, Spec, ToolChoice, ToolResult, Wire, WrittenStop, flagged_text, media,
};
use crate::json::{self, Object, one, typed};
use crate::{Dialect, Error, Outcome};

pub(super) struct Chat;

pub(super) const RULES: ApiRules = ApiRules {
    dialect: Dialect::OpenAiChat,
    provider: "openai",
    messages_key: "messages",
    blocks_key: "content",
    assistant_role: "assistant",
    stream_fields: &[("stream", "true"), ("stream_options", r#"{"include_usage":true}"#)],
    server_history_keys: &[],
    placement: Placement::Following,
    joins_neighbours: false,
    max_name_length: 64,
    id_characters: None,
    max_id_length: 40,
    unique_ids: false,
    pairs_by_name: false,
    id_prefix: Some("call_"),
    calls_follow_user: false,
    has_error_flag: false,
    may_end_in_thinking: true,
    binds_thinking: false,
    limits_system: false,
    media_types: media::ALL_TYPES,
    max_image: media::MAX_MEDIA,
    limits: super::RequestLimits::of_any_side(50_000_000, 500),
    file_markers: &["image_url\"", "_image\"", "file\""],
    unique_shapes: &[
        "message tool_calls",
        "message tool_call_id",
        "message refusal",
        "message reasoning_content",
        "type image_url",
    ],
    reply_only: &["tool_calls"],
    reply_only_fault: ("`tool_calls` is an empty list", "remove the field"),
};

/// How the user message that carries a result's files begins.
const FILES: &str = "The files from tool call";

impl Wire for Chat {
    fn rules(&self) -> &'static ApiRules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = spec.common(&RULES);
        // Servers that know only the older name are given it as a field.
        if !spec.settings.fields.has("max_tokens") {
            request.push("max_completion_tokens", spec.settings.max_tokens.to_string());
        }
        // These models reason by default, and refuse tools on this API while they do.
        if spec.tools.is_some() && ["gpt-5.6", "gpt-6"].iter().any(|family| spec.model.starts_with(family)) {
            request.push("reasoning_effort", "\"none\"");
        }
        if let Some(choice) = spec.choice() {
            request.push("tool_choice", tool_choice(choice, |name| typed("function").with("function", name)));
        }
        if let Some(output) = spec.output {
            request.push("response_format", typed("json_schema").with("json_schema", output_format(output)));
        }
        request
    }

    fn preamble(&self, settings: &Settings) -> Option<String> {
        Some(RULES.message("system", json::quote(settings.system.as_ref()?)).finish())
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
        reply::read(body, ids)
    }

    fn write_reply(&self, turn: &str, stop: WrittenStop, [input, output]: [usize; 2]) -> String {
        let reason = ["stop", "tool_calls", "length"][stop as usize];
        let usage = format!(r#"{{"prompt_tokens":{input},"completion_tokens":{output}}}"#);
        format!(r#"{{"choices":[{{"message":{turn},"finish_reason":"{reason}"}}],"usage":{usage}}}"#)
    }

    fn wrap_turn(&self, turn: &str) -> Option<String> {
        let fields = json::object(turn);
        let choice = if fields.has("message") { turn.into() } else { one("message", turn).finish() };
        (fields.has("message") || fields.has("role") || fields.has("tool_calls"))
            .then(|| format!(r#"{{"choices":[{choice}]}}"#))
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::ChatStream>::default()
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let mut role = match &*message.word("role") {
            "user" | "function" => Role::User,
            "assistant" => Role::Assistant,
            "system" | "developer" => Role::System,
            "tool" => {
                let (id, name) = (message.word("tool_call_id"), message.word("name"));
                let result = Block { id, name, ..Block::new(BlockKind::Result, json) };
                let defect = match message.get("content") {
                    None => Some("a result has no `content`"),
                    Some(text) if text.starts_with('"') => None,
                    content => raw_value(content).or_else(|| {
                        (!self.read_result(message).files.is_empty()).then_some("a tool message holds a file")
                    }),
                };
                return Ok(Message::new(json, Role::Tool, vec![Block { defect, ..result }]));
            }
            _ => return Err("its role is not `user`, `assistant`, `tool`, `system` or `developer`"),
        };
        let mut blocks = content(message, self)?;
        blocks.extend(Block::list(message, "tool_calls", |call, json| {
            let function = call.object(if call.has("function") { "function" } else { "custom" });
            let is_text =
                call.has("custom") || function.get("arguments").is_some_and(|arguments| arguments.starts_with('"'));
            let defect = (!is_text).then_some("a call's `arguments` is not a string");
            Block { id: call.word("id"), name: function.word("name"), defect, ..Block::new(BlockKind::Call, json) }
        })?);
        if blocks.is_empty() && ["refusal", "audio", "function_call"].iter().any(|key| !is_blank(message.get(key))) {
            blocks.push(Block::new(BlockKind::Other, json));
        }
        if role == Role::User && blocks.len() > 1 && files_heading(&blocks[0]).is_some() {
            role = Role::Tool;
            for block in &mut blocks {
                block.id = files_heading(block).unwrap_or_default().into();
            }
        }
        Ok(Message { json, role, blocks, has_extras: message.members().any(|member| RULES.is_extra(member)) })
    }

    fn layout(&self, block: &Object) -> Layout {
        let call = |wrapper, layout| Layout { wrapper: Some(wrapper), is_id_outside: true, ..layout };
        if block.is("role", "tool") {
            Layout::new("tool_call_id", "arguments", Encoding::JsonText)
        } else if block.has("custom") {
            call("custom", Layout::new("id", "input", Encoding::FreeText))
        } else {
            call("function", Layout::new("id", "arguments", Encoding::JsonText))
        }
    }

    fn read_thinking(&self, message: &Object) -> MessagePart {
        let key = if is_blank(message.get("reasoning")) { "reasoning_content" } else { "reasoning" };
        MessagePart::thinking(message, key, "signature")
    }

    fn thinking_field(&self, message: &Object) -> Option<MessagePart> {
        ["reasoning_content", "reasoning"]
            .iter()
            .any(|key| !is_blank(message.get(key)))
            .then(|| self.read_thinking(message))
    }

    /// Chat has no block for thinking. This one only carries the text to `assistant_messages`, which puts it in a field.
    fn thinking_block(&self, text: &str, _: &str) -> String {
        self.text_block(text)
    }

    fn empty_call(&self) -> Object<'static> {
        typed("function")
    }

    /// Text and thinking are each joined into one string.
    fn assistant_messages(&self, blocks: Vec<(BlockKind, String)>) -> Vec<String> {
        let mut message = RULES.message("assistant", "null");
        for (kind, key) in
            [(BlockKind::Text, "content"), (BlockKind::Thinking, "reasoning_content"), (BlockKind::Call, "tool_calls")]
        {
            let own: Vec<_> = blocks.iter().filter(|block| block.0 == kind).map(|(_, json)| &**json).collect();
            let text = || own.iter().map(|json| json::object(json).word("text")).collect::<String>();
            if !own.is_empty() {
                message.set(key, if kind == BlockKind::Call { json::array(&own) } else { json::quote(&text()) });
            }
        }
        vec![message.finish()]
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let url = media::data_url(media_type, base64);
        if media_type.starts_with("image/") {
            return typed("image_url").with("image_url", Object::new().with_string("url", &url)).finish();
        }
        typed("file").with("file", file(&url)).finish()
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
        let result = Object::new().with_string("role", "tool").with_string("tool_call_id", &id);
        result.with_string("content", &text).finish()
    }

    fn read_result(&self, result: &Object) -> ToolResult {
        ToolResult::new(result.get("content"), false, |part| part.is("type", "image_url") || part.is("type", "file"))
    }
}

/// If a block is the heading before a result's files, the id of the call.
fn files_heading(block: &Block) -> Option<String> {
    let text = (block.kind == BlockKind::Text).then(|| block.text())?;
    Some(text.strip_prefix(FILES)?.strip_prefix(' ')?.strip_suffix(':')?.into())
}

// What follows is the same in Responses.

/// The blocks of a message whose `content` is a string or a list.
pub(super) fn content<'a>(message: &Object<'a>, wire: &dyn Wire) -> Result<Vec<Block<'a>>, &'static str> {
    match message.get("content").filter(|content| content.starts_with('"')) {
        Some(text) => Ok(vec![Block::new(
            BlockKind::Text,
            wire.text_block(&json::unquote(&json::well_formed(text)).unwrap_or_default()),
        )]),
        None => Block::list(message, "content", |part, json| {
            Block::new(if part.has("text") { BlockKind::Text } else { BlockKind::Other }, json)
        }),
    }
}

/// Text alone goes as a string, which every compatible server takes.
pub(super) fn user_message(blocks: &[String]) -> String {
    let only = if let [only] = blocks { json::object(only) } else { Object::new() };
    let content = only.get("text").filter(|_| only.len() == 2).map_or_else(|| json::array(blocks), String::from);
    RULES.message("user", content).finish()
}

pub(super) fn file(url: &str) -> Object<'static> {
    Object::new().with_string("filename", "document.pdf").with_string("file_data", url)
}

pub(super) fn tool_choice(choice: &ToolChoice, named: impl Fn(Object<'static>) -> Object<'static>) -> String {
    match choice {
        ToolChoice::Tool(name) => named(Object::new().with_string("name", name)).finish(),
        ToolChoice::Any => json::quote("required"),
        _ => json::quote("none"),
    }
}

pub(super) fn output_format((schema, strict): &(String, bool)) -> Object<'_> {
    Object::new().with_string("name", "output").with("schema", schema).with("strict", strict.to_string())
}
