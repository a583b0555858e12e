//! Anthropic Messages.

mod reply;
mod stream;

use std::borrow::Cow;

use super::message::{is_blank, raw_value};
use super::{
    ApiRules, Assemble, Block, BlockKind, CallIds, Encoding, Layout, Message, MessagePart, ParsedReply, Placement,
    Role, Spec, ToolChoice, ToolResult, Wire, WrittenStop, media,
};
use crate::json::{self, Object, one, typed};
use crate::{Dialect, Error, Outcome};

pub(super) struct Anthropic;

pub(super) const RULES: ApiRules = ApiRules {
    dialect: Dialect::Anthropic,
    provider: "anthropic",
    messages_key: "messages",
    blocks_key: "content",
    assistant_role: "assistant",
    stream_fields: &[("stream", "true")],
    server_history_keys: &[],
    placement: Placement::NextMessage,
    joins_neighbours: true,
    max_name_length: 200,
    id_characters: Some("_-"),
    max_id_length: usize::MAX,
    unique_ids: true,
    pairs_by_name: false,
    id_prefix: Some("toolu_"),
    calls_follow_user: false,
    has_error_flag: true,
    may_end_in_thinking: false,
    binds_thinking: true,
    limits_system: true,
    media_types: media::ALL_TYPES,
    max_image: 5_000_000,
    limits: super::RequestLimits { bytes: 32_000_000, images: 100, side: 8_000, many_images: 20, side_of_many: 2_000 },
    file_markers: &["\"source\""],
    unique_shapes: &[
        "type tool_use",
        "type server_tool_use",
        "type redacted_thinking",
        "block tool_use_id",
        "block signature",
        "block source",
        "message stop_reason",
    ],
    reply_only: &["id", "type", "model", "stop_reason", "stop_sequence", "stop_details", "usage", "container"],
    reply_only_fault: ("the message has fields of a reply, such as `id`, `model` or `usage`", "remove them"),
};

impl Wire for Anthropic {
    fn rules(&self) -> &'static ApiRules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = spec.common(&RULES).with("max_tokens", spec.settings.max_tokens.to_string());
        if let Some(system) = &spec.settings.system {
            request.push("system", json::quote(system));
        }
        if spec.settings.cache {
            request.push("cache_control", typed("ephemeral"));
        }
        if let Some(choice) = spec.choice() {
            let choice = match choice {
                ToolChoice::Tool(name) => typed("tool").with_string("name", name),
                ToolChoice::Any => typed("any"),
                _ => typed("none"),
            };
            request.push("tool_choice", choice);
        }
        if let Some((schema, _)) = spec.output {
            request.push("output_config", one("format", typed("json_schema").with("schema", schema)));
        }
        request
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
        reply::read(body, ids)
    }

    /// Web search and fetch get containers too, whose ids are refused unless code execution is listed.
    fn takes_lasting_field(&self, tools: &str) -> bool {
        let lists =
            |prefix| json::items(tools).into_iter().any(|tool| json::object(tool).word("type").starts_with(prefix));
        lists("code_execution") || !lists("web_")
    }

    fn write_reply(&self, turn: &str, stop: WrittenStop, [input, output]: [usize; 2]) -> String {
        let reason = ["end_turn", "tool_use", "max_tokens"][stop as usize];
        let usage = format!(r#"{{"input_tokens":{input},"output_tokens":{output}}}"#);
        json::object(turn).with_string("stop_reason", reason).with("usage", usage).finish()
    }

    fn wrap_turn(&self, turn: &str) -> Option<String> {
        let body = if turn.starts_with('[') { one("content", turn) } else { json::object(turn) };
        let content = body.get("content").filter(|_| body.members().all(|(key, _)| key != "stop_reason"))?;
        let content =
            json::unquote(content).map_or_else(|| content.into(), |text| json::array(&[self.text_block(&text)]));
        Some(one("content", content).with_string("stop_reason", "tool_use").finish())
    }

    fn has_output_with_tools(&self, _: &str) -> bool {
        true
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::AnthropicStream>::default()
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let role = match &*message.word("role") {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "system" => Role::System,
            _ => return Err("its role is not `user`, `assistant` or `system`"),
        };
        let blocks = match message.source("content") {
            Some(text) if text.starts_with('"') => {
                let kind = if is_blank(Some(text)) { BlockKind::Blank } else { BlockKind::Text };
                vec![Block::new(kind, typed("text").with("text", text).finish())]
            }
            _ => Block::list(message, "content", block)?,
        };
        Ok(Message { json, role, blocks, has_extras: message.members().any(|member| RULES.is_extra(member)) })
    }

    fn layout(&self, block: &Object) -> Layout {
        Layout::new(if block.is("type", "tool_result") { "tool_use_id" } else { "id" }, "input", Encoding::Object)
    }

    fn read_thinking(&self, block: &Object) -> MessagePart {
        MessagePart::thinking(block, "thinking", "signature")
    }

    fn thinking_block(&self, text: &str, signature: &str) -> String {
        typed("thinking").with_string("thinking", text).with_string("signature", signature).finish()
    }

    fn empty_call(&self) -> Object<'static> {
        typed("tool_use")
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let source = typed("base64").with_string("media_type", media_type).with_string("data", base64);
        typed(if media_type.starts_with("image/") { "image" } else { "document" }).with("source", source).finish()
    }

    fn result(&self, call: &Object, outcome: &Outcome, _: &mut Vec<String>) -> String {
        let content = match outcome.content() {
            content if content.media.is_empty() => json::quote(outcome.text()),
            _ if is_from_code(call) => json::quote(&format!("{}\n(Files cannot be passed to code.)", outcome.text())),
            content => json::array(&media::result_blocks(self, content)),
        };
        let mut result =
            typed("tool_result").with("tool_use_id", call.get("id").unwrap_or("\"\"")).with("content", content);
        if outcome.is_error() {
            result.push("is_error", "true");
        }
        if let Some(toolset) = call.get("toolset_name") {
            result.push("toolset_name", toolset);
        }
        result.finish()
    }

    fn read_result(&self, result: &Object) -> ToolResult {
        let is_error = result.get("is_error") == Some("true") || result.is("status", "failed");
        ToolResult::new(result.get("content"), is_error, |block| {
            block.has("source") && ["image", "document", "search_result"].contains(&&*block.word("type"))
        })
    }

    fn mismatch(&self, call: &Block, result: &Block) -> Option<&'static str> {
        if !call.toolset.is_empty() && call.toolset != result.toolset {
            return Some("a result does not repeat its call's `toolset_name`");
        }
        (call.is_from_code && !self.read_result(&json::object(&result.json)).files.is_empty())
            .then_some("a result for code holds a file")
    }
}

fn is_from_code(call: &Object) -> bool {
    call.object("caller").string("type").is_some_and(|caller| caller.starts_with("code_execution"))
}

fn kind(block: &Object) -> BlockKind {
    match &*block.string("type").unwrap_or_default() {
        "text" if is_blank(block.get("text")) => BlockKind::Blank,
        "text" => BlockKind::Text,
        "thinking" | "redacted_thinking" => BlockKind::Thinking,
        "tool_use" => BlockKind::Call,
        "tool_result" if block.is("status", "running") => BlockKind::RunningResult,
        "tool_result" => BlockKind::Result,
        "server_tool_use" | "mcp_tool_use" => BlockKind::ServerCall,
        "compaction" if block.has("content") => BlockKind::Compaction,
        _ if block.has("tool_use_id") => BlockKind::ServerResult,
        _ => BlockKind::Other,
    }
}

fn block<'a>(block: &Object<'a>, json: Cow<'a, str>) -> Block<'a> {
    let kind = kind(block);
    let defect = match kind {
        BlockKind::Call if !block.get("input").is_some_and(|input| input.starts_with('{')) => {
            Some("a call's `input` is not an object")
        }
        BlockKind::Result | BlockKind::RunningResult => result_defect(block),
        _ => None,
    };
    let id = block.word(if matches!(kind, BlockKind::Call | BlockKind::ServerCall) { "id" } else { "tool_use_id" });
    let is_from_code = kind == BlockKind::Call && is_from_code(block);
    let (name, toolset) = (block.word("name"), block.word("toolset_name"));
    Block { id, name, defect, is_from_code, toolset, ..Block::new(kind, json) }
}

fn result_defect(result: &Object) -> Option<&'static str> {
    let content = result.get("content");
    let inner = content.filter(|content| content.starts_with('[')).map(json::items);
    let kinds: Vec<_> = inner.iter().flatten().map(|block| kind(&json::object(block))).collect();
    let is_error = result.get("is_error") == Some("true");
    if result.has("is_error") && result.has("status") {
        Some("a result has both `is_error` and `status`")
    } else if kinds.contains(&BlockKind::Blank) {
        Some("a result holds a blank text block")
    } else if is_error && inner.map_or_else(|| is_blank(content), |blocks| blocks.is_empty()) {
        Some("an error result is empty")
    } else if is_error && kinds.iter().any(|kind| *kind != BlockKind::Text) {
        Some("an error result holds something other than text")
    } else {
        raw_value(content)
    }
}
