//! Gemini's `generateContent`.

mod reply;
mod stream;

use super::{
    Assemble, Block, CallIds, Kind, Message, Placement, Reply, Role, Rules, Spec, ToolChoice, Unpacked, Wire, media,
};
use crate::json::{self, Object};
use crate::{Dialect, Error, Outcome};

pub(super) struct Gemini;

const RULES: Rules = Rules {
    dialect: Dialect::Gemini,
    provider: "gcp.gemini",
    messages_key: "contents",
    blocks_key: "parts",
    placement: Placement::NextMessage,
    joins_neighbours: false,
    max_name_length: 128,
    id_characters: None,
    max_id_length: usize::MAX,
    unique_ids: false,
    pairs_by_name: true,
    binds_thinking: false,
    limits_system: false,
    media_types: &["image/png", "image/jpeg", "image/webp", "application/pdf"],
    max_image: media::MAX_MEDIA,
    limits: super::RequestLimits::of_any_side(100_000_000, 3_000),
    file_signs: &["Data\"", "_data\""],
    call_id: &["functionCall", "id"],
    result_id: &["functionResponse", "id"],
    arguments: &["functionCall", "args"],
    signs: &["body contents", "message parts"],
    reply_only: &[],
};

impl Wire for Gemini {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut generation = Object::new().with("maxOutputTokens", spec.settings.max_tokens.to_string());
        if let Some((schema, _)) = spec.output {
            generation =
                generation.with_string("responseMimeType", "application/json").with("responseJsonSchema", schema);
        }
        let mut request = Object::new().with("generationConfig", generation.finish());
        if let Some(system) = &spec.settings.system {
            request.push(
                "systemInstruction",
                Object::new().with("parts", json::array(&[self.text_block(system)])).finish(),
            );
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
            let mut config = Object::new().with("functionCallingConfig", config.finish());
            // Without this, the server's own tools are refused beside functions.
            if list.has_server_tools() {
                config.push("includeServerSideToolInvocations", "true");
            }
            request.push("toolConfig", config.finish());
        }
        request
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<Reply, Error> {
        reply::read(body, ids)
    }

    fn envelop(&self, turn: &str) -> Option<String> {
        let fields = if turn.starts_with('[') { Object::new().with("parts", turn) } else { json::object(turn) };
        let candidate = if fields.has("parts") { Object::new().with("content", fields.finish()) } else { fields };
        let candidate = Object::new().with_string("finishReason", "STOP").with_all(&candidate);
        candidate.has("content").then(|| Object::new().with("candidates", json::array(&[candidate.finish()])).finish())
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::Assembler>::default()
    }

    fn read<'a>(&self, message: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let role = match &*message.word("role") {
            _ if message.has("content") => return Err("it has `content` in place of `parts`"),
            "user" | "function" | "tool" | "" => Role::User,
            "model" => Role::Assistant,
            _ => return Err("its role is not `user` or `model`"),
        };
        Ok(Message { json, role, blocks: Block::list(message, "parts", part)?, has_extras: false })
    }

    fn text_block(&self, text: &str) -> String {
        Object::new().with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let data = Object::new().with_string("mimeType", media_type).with_string("data", base64);
        Object::new().with("inlineData", data.finish()).finish()
    }

    fn user_message(&self, blocks: &[String]) -> String {
        format!(r#"{{"role":"user","parts":{}}}"#, json::array(blocks))
    }

    fn result(&self, part: &Object, outcome: &Outcome, _: &mut Vec<String>) -> String {
        let call = json::object(member(part, CALL).unwrap_or_default());
        let (text, files) = media::split(self, outcome.text(), outcome.content());
        let response = Object::new().with_string(if outcome.is_error() { "error" } else { "output" }, &text);
        let mut result = Object::new().with_string("name", &call.word("name")).with("response", response.finish());
        if let Some(id) = call.get("id") {
            result.push("id", id);
        }
        if !files.is_empty() {
            result.push("parts", json::array(&files));
        }
        Object::new().with(RESPONSE[0], result.finish()).finish()
    }

    fn unpack(&self, part: &Object) -> Unpacked {
        let result = json::object(member(part, RESPONSE).unwrap_or_default());
        let response = result.object("response");
        let only =
            response.members().next().filter(|(key, _)| response.len() == 1 && ["output", "error"].contains(key));
        let said = only.map(|(_, json)| json).or(result.get("response")).unwrap_or_default();
        let files = result.items("parts").into_iter().map(String::from).collect();
        Unpacked { text: json::unquote(said).unwrap_or(said.into()).into(), files, is_error: response.has("error") }
    }
}

// The API takes both spellings, and the Python SDK saves the second.
const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];

fn member<'a>(part: &Object<'a>, spellings: [&str; 2]) -> Option<&'a str> {
    spellings.iter().find_map(|key| part.source(key))
}

fn part<'a>(part: &Object<'a>, json: &'a str) -> Block<'a> {
    let (kind, inner) = match (member(part, CALL), member(part, RESPONSE)) {
        (Some(call), _) => (Kind::Call, json::object(call)),
        (_, Some(response)) => (Kind::Result, json::object(response)),
        _ if part.get("thought") == Some("true") => (Kind::Thinking, Object::new()),
        _ => (if part.has("text") { Kind::Text } else { Kind::Other }, Object::new()),
    };
    let defect = match kind {
        Kind::Call if inner.get("args").is_some_and(|args| !args.starts_with('{')) => {
            Some("a call's `args` is not an object")
        }
        Kind::Result if !inner.get("response").is_some_and(|response| response.starts_with('{')) => {
            Some("a result's `response` is not an object")
        }
        _ => None,
    };
    Block { id: inner.word("id"), name: inner.word("name"), defect, ..Block::new(kind, json) }
}
