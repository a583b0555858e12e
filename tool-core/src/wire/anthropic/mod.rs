//! Anthropic Messages.

mod reply;
mod stream;

use super::message::{is_blank, raw_value};
use super::{
    Assemble, Block, CallIds, Kind, Message, Placement, Reply, Role, Rules, Spec, ToolChoice, Unpacked, Wire, media,
};
use crate::json::{self, Object, typed};
use crate::{Dialect, Error, Outcome};

pub(super) struct Anthropic;

pub(super) const RULES: Rules = Rules {
    dialect: Dialect::Anthropic,
    provider: "anthropic",
    messages_key: "messages",
    blocks_key: "content",
    placement: Placement::NextMessage,
    joins_neighbours: true,
    max_name_length: 200,
    id_characters: Some("_-"),
    max_id_length: usize::MAX,
    unique_ids: true,
    pairs_by_name: false,
    binds_thinking: true,
    limits_system: true,
    media_types: media::ALL_TYPES,
    max_image: 5_000_000,
    limits: super::RequestLimits { bytes: 32_000_000, images: 100, side: 8_000, many_images: 20, side_of_many: 2_000 },
    file_signs: &["\"source\""],
    call_id: &["id"],
    result_id: &["tool_use_id"],
    arguments: &["input"],
    signs: &[
        "type tool_use",
        "type server_tool_use",
        "type redacted_thinking",
        "block tool_use_id",
        "block signature",
        "block source",
        "message stop_reason",
    ],
    reply_only: &["id", "type", "model", "stop_reason", "stop_sequence", "stop_details", "usage", "container"],
};

impl Wire for Anthropic {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = spec.common().with("max_tokens", spec.settings.max_tokens.to_string());
        if let Some(system) = &spec.settings.system {
            request.push("system", json::quote(system));
        }
        if spec.settings.cache {
            request.push("cache_control", typed("ephemeral").finish());
        }
        if let Some(choice) = spec.choice() {
            let choice = match choice {
                ToolChoice::Tool(name) => typed("tool").with_string("name", name),
                ToolChoice::Any => typed("any"),
                _ => typed("none"),
            };
            request.push("tool_choice", choice.finish());
        }
        if let Some((schema, _)) = spec.output {
            request.push(
                "output_config",
                Object::new().with("format", typed("json_schema").with("schema", schema).finish()).finish(),
            );
        }
        request
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
        reply::read(body, ids)
    }

    /// Web search and fetch get containers too, whose ids are refused unless code execution is listed.
    fn takes_lasting_field(&self, tools: &str) -> bool {
        let lists =
            |prefix| json::items(tools).into_iter().any(|tool| json::object(tool).word("type").starts_with(prefix));
        lists("code_execution") || !lists("web_")
    }

    fn envelop(&self, turn: &str) -> Option<String> {
        let body = if turn.starts_with('[') { Object::new().with("content", turn) } else { json::object(turn) };
        let content = body.get("content").filter(|_| body.members().all(|(key, _)| key != "stop_reason"))?;
        let content =
            json::unquote(content).map_or_else(|| content.into(), |text| json::array(&[self.text_block(&text)]));
        Some(Object::new().with("content", content).with_string("stop_reason", "tool_use").finish())
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::Assembler>::default()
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
                vec![Block::new(
                    if is_blank(Some(text)) { Kind::Blank } else { Kind::Text },
                    typed("text").with("text", text).finish(),
                )]
            }
            _ => Block::list(message, "content", block)?,
        };
        Ok(Message { json, role, blocks, has_extras: message.members().any(|member| RULES.is_extra(member)) })
    }

    fn text_block(&self, text: &str) -> String {
        typed("text").with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let source = typed("base64").with_string("media_type", media_type).with_string("data", base64);
        typed(if media_type.starts_with("image/") { "image" } else { "document" })
            .with("source", source.finish())
            .finish()
    }

    fn user_message(&self, blocks: &[String]) -> String {
        format!(r#"{{"role":"user","content":{}}}"#, json::array(blocks))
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

    fn unpack(&self, result: &Object) -> Unpacked {
        let is_error = result.get("is_error") == Some("true") || result.is("status", "failed");
        Unpacked::new(result.get("content"), is_error, |block| {
            block.has("source") && ["image", "document", "search_result"].contains(&&*block.word("type"))
        })
    }

    fn mismatch(&self, call: &Block, result: &Block) -> Option<&'static str> {
        if !call.toolset.is_empty() && call.toolset != result.toolset {
            return Some("a result does not repeat its call's `toolset_name`");
        }
        (call.is_from_code && !self.unpack(&json::object(&result.json)).files.is_empty())
            .then_some("a result for code holds a file")
    }
}

fn is_from_code(call: &Object) -> bool {
    call.object("caller").string("type").is_some_and(|caller| caller.starts_with("code_execution"))
}

fn kind(block: &Object) -> Kind {
    match &*block.string("type").unwrap_or_default() {
        "text" if is_blank(block.get("text")) => Kind::Blank,
        "text" => Kind::Text,
        "thinking" | "redacted_thinking" => Kind::Thinking,
        "tool_use" => Kind::Call,
        "tool_result" if block.is("status", "running") => Kind::RunningResult,
        "tool_result" => Kind::Result,
        "server_tool_use" | "mcp_tool_use" => Kind::ServerCall,
        "compaction" if block.has("content") => Kind::Compaction,
        _ if block.has("tool_use_id") => Kind::ServerResult,
        _ => Kind::Other,
    }
}

fn block<'a>(block: &Object<'a>, json: &'a str) -> Block<'a> {
    let kind = kind(block);
    let defect = match kind {
        Kind::Call if !block.get("input").is_some_and(|input| input.starts_with('{')) => {
            Some("a call's `input` is not an object")
        }
        Kind::Result | Kind::RunningResult => result_defect(block),
        _ => None,
    };
    let id = block.word(if matches!(kind, Kind::Call | Kind::ServerCall) { "id" } else { "tool_use_id" });
    let is_from_code = kind == Kind::Call && is_from_code(block);
    Block {
        id,
        name: block.word("name"),
        defect,
        is_from_code,
        toolset: block.word("toolset_name"),
        ..Block::new(kind, json)
    }
}

fn result_defect(result: &Object) -> Option<&'static str> {
    let content = result.get("content");
    let inner = content.filter(|content| content.starts_with('[')).map(json::items);
    let kinds: Vec<_> = inner.iter().flatten().map(|block| kind(&json::object(block))).collect();
    let is_error = result.get("is_error") == Some("true");
    if result.has("is_error") && result.has("status") {
        Some("a result has both `is_error` and `status`")
    } else if kinds.contains(&Kind::Blank) {
        Some("a result holds a blank text block")
    } else if is_error && inner.map_or_else(|| is_blank(content), |blocks| blocks.is_empty()) {
        Some("an error result is empty")
    } else {
        (is_error && kinds.iter().any(|kind| *kind != Kind::Text))
            .then_some("an error result holds something other than text")
            .or_else(|| raw_value(content))
    }
}
