//! Gemini's `generateContent`.

mod reply;
mod stream;

use std::borrow::Cow;

use super::{
    ApiRules, Assemble, Block, BlockKind, CallIds, Encoding, Layout, Message, MessagePart, ParsedReply, Placement,
    Role, Spec, ToolChoice, ToolResult, Wire, WrittenStop, media,
};
use crate::json::{self, Object, one};
use crate::{Dialect, Error, Outcome};

pub(super) struct Gemini;

const RULES: ApiRules = ApiRules {
    dialect: Dialect::Gemini,
    provider: "gcp.gemini",
    messages_key: "contents",
    blocks_key: "parts",
    assistant_role: "model",
    stream_fields: &[],
    server_history_keys: &[],
    placement: Placement::NextMessage,
    joins_neighbours: false,
    max_name_length: 128,
    id_characters: None,
    max_id_length: usize::MAX,
    unique_ids: false,
    pairs_by_name: true,
    id_prefix: None,
    calls_follow_user: true,
    has_error_flag: true,
    may_end_in_thinking: true,
    binds_thinking: false,
    limits_system: false,
    media_types: &["image/png", "image/jpeg", "image/webp", "application/pdf"],
    max_image: media::MAX_MEDIA,
    limits: super::RequestLimits::of_any_side(100_000_000, 3_000),
    file_markers: &["Data\"", "_data\""],
    unique_shapes: &["body contents", "message parts"],
    reply_only: &[],
    reply_only_fault: ("", ""),
};

impl Wire for Gemini {
    fn rules(&self) -> &'static ApiRules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut generation = one("maxOutputTokens", spec.settings.max_tokens.to_string());
        if let Some((schema, _)) = spec.output {
            generation =
                generation.with_string("responseMimeType", "application/json").with("responseJsonSchema", schema);
        }
        let mut request = one("generationConfig", generation);
        if let Some(system) = &spec.settings.system {
            request.push("systemInstruction", one("parts", json::array(&[self.text_block(system)])).finish());
        }
        // The mode is refused when there are only the server's own tools.
        if let Some((list, choice)) =
            spec.tools.as_ref().filter(|(list, _)| list.as_json().starts_with(r#"[{"functionDeclarations""#))
        {
            let mode = |mode| Object::new().with_string("mode", mode);
            let config = match choice {
                ToolChoice::Auto => mode("VALIDATED"),
                ToolChoice::None => mode("NONE"),
                ToolChoice::Any => mode("ANY"),
                ToolChoice::Tool(name) => mode("ANY").with("allowedFunctionNames", json::array(&[json::quote(name)])),
            };
            let mut config = one("functionCallingConfig", config);
            // Without this, the server's own tools are refused beside functions.
            if list.has_server_tools() {
                config.push("includeServerSideToolInvocations", "true");
            }
            request.push("toolConfig", config);
        }
        request
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
        reply::read(body, ids)
    }

    fn write_reply(&self, turn: &str, stop: WrittenStop, [input, output]: [usize; 2]) -> String {
        let reason = ["STOP", "STOP", "MAX_TOKENS"][stop as usize];
        let usage = format!(r#"{{"promptTokenCount":{input},"candidatesTokenCount":{output}}}"#);
        format!(r#"{{"candidates":[{{"content":{turn},"finishReason":"{reason}"}}],"usageMetadata":{usage}}}"#)
    }

    fn wrap_turn(&self, turn: &str) -> Option<String> {
        let fields = if turn.starts_with('[') { one("parts", turn) } else { json::object(turn) };
        let candidate = if fields.has("parts") { one("content", fields) } else { fields };
        let candidate = Object::new().with_string("finishReason", "STOP").with_all(&candidate);
        candidate.has("content").then(|| one("candidates", json::array(&[candidate.finish()])).finish())
    }

    fn has_output_with_tools(&self, model: &str) -> bool {
        let version =
            model.split_once("gemini-").and_then(|(_, rest)| rest.split(['.', '-']).next()?.parse::<u32>().ok());
        version.is_some_and(|version| version >= 3)
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::GeminiStream>::default()
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let role = match &*message.word("role") {
            _ if message.has("content") => return Err("it has `content` in place of `parts`"),
            "user" | "function" | "tool" | "" => Role::User,
            "model" => Role::Assistant,
            _ => return Err("its role is not `user` or `model`"),
        };
        Ok(Message::new(json, role, Block::list(message, "parts", part)?))
    }

    fn text_block(&self, text: &str) -> String {
        Object::new().with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let data = Object::new().with_string("mimeType", media_type).with_string("data", base64);
        one("inlineData", data).finish()
    }

    fn layout(&self, part: &Object) -> Layout {
        let wrapper = CALL.into_iter().chain(RESPONSE).find(|key| part.has(key));
        Layout { wrapper, ..Layout::new("id", "args", Encoding::Object) }
    }

    fn read_thinking(&self, part: &Object) -> MessagePart {
        MessagePart::thinking(part, "text", "thoughtSignature")
    }

    fn thinking_block(&self, text: &str, _: &str) -> String {
        Object::new().with_string("text", text).with("thought", "true").finish()
    }

    fn empty_call(&self) -> Object<'static> {
        one(CALL[0], "{}")
    }

    fn result(&self, part: &Object, outcome: &Outcome, _: &mut Vec<String>) -> String {
        let call = member(part, CALL).unwrap_or_default();
        let (text, files) = media::split(self, outcome.text(), outcome.content());
        let response = Object::new().with_string(if outcome.is_error() { "error" } else { "output" }, &text);
        let mut result = Object::new().with_string("name", &call.word("name")).with("response", response);
        if let Some(id) = call.get("id") {
            result.push("id", id);
        }
        if !files.is_empty() {
            result.push("parts", json::array(&files));
        }
        one(RESPONSE[0], result).finish()
    }

    fn read_result(&self, part: &Object) -> ToolResult {
        let result = member(part, RESPONSE).unwrap_or_default();
        let response = result.object("response");
        let only =
            response.members().next().filter(|(key, _)| response.len() == 1 && ["output", "error"].contains(key));
        let said = only.map(|(_, json)| json).or(result.get("response")).unwrap_or_default();
        let files = result.items("parts").into_iter().map(String::from).collect();
        ToolResult { text: json::text(said).into(), files, is_error: response.has("error") }
    }
}

// The API takes both spellings, and the Python SDK saves the second.
const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];

fn member<'a>(part: &Object<'a>, spellings: [&str; 2]) -> Option<Object<'a>> {
    spellings.iter().find(|key| part.has(key)).map(|key| part.object(key))
}

fn part<'a>(part: &Object<'a>, json: Cow<'a, str>) -> Block<'a> {
    let (kind, inner) = match (member(part, CALL), member(part, RESPONSE)) {
        (Some(call), _) => (BlockKind::Call, call),
        (_, Some(response)) => (BlockKind::Result, response),
        _ if part.get("thought") == Some("true") => (BlockKind::Thinking, Object::new()),
        _ => (if part.has("text") { BlockKind::Text } else { BlockKind::Other }, Object::new()),
    };
    let defect = match kind {
        BlockKind::Call if inner.get("args").is_some_and(|args| !args.starts_with('{')) => {
            Some("a call's `args` is not an object")
        }
        BlockKind::Result if !inner.get("response").is_some_and(|response| response.starts_with('{')) => {
            Some("a result's `response` is not an object")
        }
        _ => None,
    };
    Block { id: inner.word("id"), name: inner.word("name"), defect, ..Block::new(kind, json) }
}
