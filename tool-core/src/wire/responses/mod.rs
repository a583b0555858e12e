//! OpenAI Responses. Each item of `input` is stored as one message.

mod built_in;
mod reply;
mod stream;

use std::borrow::Cow;

use super::{
    ApiRules, Assemble, Block, BlockKind, CallIds, Encoding, Layout, Message, MessagePart, ParsedReply, Placement,
    Role, Spec, ToolResult, Wire, WrittenStop, chat, flagged_text, media,
};
use crate::json::{self, Fragment, Object, one, typed};
use crate::{Dialect, Error, Outcome};

pub(super) struct Responses;

const RULES: ApiRules = ApiRules {
    dialect: Dialect::OpenAiResponses,
    messages_key: "input",
    stream_fields: &[("stream", "true")],
    server_history_keys: &["previous_response_id", "conversation"],
    placement: Placement::Later,
    max_name_length: 128,
    max_id_length: 64,
    may_end_in_thinking: false,
    unique_shapes: &[
        "body input",
        "message call_id",
        "type mcp_approval_request",
        "type mcp_approval_response",
        "type item_reference",
        "type reasoning",
        "type input_text",
        "type output_text",
        "type input_image",
    ],
    reply_only: &[],
    ..chat::RULES
};

impl Wire for Responses {
    fn rules(&self) -> &'static ApiRules {
        &RULES
    }

    fn request<'a>(&self, spec: &Spec<'a>) -> Object<'a> {
        let mut request = spec.common(&RULES).with("max_output_tokens", spec.settings.max_tokens.to_string());
        if let Some(system) = &spec.settings.system {
            request.push("instructions", json::quote(system));
        }
        if let Some(choice) = spec.choice() {
            request.push("tool_choice", chat::tool_choice(choice, |name| typed("function").with_all(&name)));
        }
        if let Some(output) = spec.output {
            let format = typed("json_schema").with_all(&chat::output_format(output));
            request.push("text", one("format", format).finish());
        }
        request
    }

    /// Deferred tools are refused without the search tool, so it is added.
    fn tools<'a>(&self, list: &'a str) -> Option<Cow<'a, str>> {
        let lacks_search = list.contains(r#""defer_loading":true"#) && !list.contains(r#""type":"tool_search""#);
        Some(if lacks_search {
            format!(r#"{},{{"type":"tool_search"}}]"#, &list[..list.len() - 1]).into()
        } else {
            list.into()
        })
    }

    fn reply(&self, body: &Object, ids: &mut CallIds) -> Result<ParsedReply, Error> {
        reply::read(body, ids)
    }

    fn write_reply(&self, turn: &str, stop: WrittenStop, [input, output]: [usize; 2]) -> String {
        let cut = r#""incomplete","incomplete_details":{"reason":"max_output_tokens"}"#;
        let status = if stop == WrittenStop::MaxTokens { cut } else { r#""completed""# };
        format!(
            r#"{{"output":[{turn}],"status":{status},"usage":{{"input_tokens":{input},"output_tokens":{output}}}}}"#
        )
    }

    fn wrap_turn(&self, turn: &str) -> Option<String> {
        let output = if turn.starts_with('[') { turn.into() } else { json::array(&[turn]) };
        (turn.starts_with('[') || json::object(turn).has("type"))
            .then(|| format!(r#"{{"status":"completed","output":{output}}}"#))
    }

    fn has_output_with_tools(&self, _: &str) -> bool {
        true
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::<stream::ResponsesStream>::default()
    }

    fn read<'a>(&self, item: &Object<'a>, json: &'a str) -> Result<Message<'a>, &'static str> {
        let message = |role| Ok(Message::new(json, role, chat::content(item, self)?));
        let (role, kind) = match (&*item.word("type"), &*item.word("role")) {
            ("" | "message", "user") => return message(Role::User),
            ("" | "message", "assistant") => return message(Role::Assistant),
            ("" | "message", "system" | "developer") => return message(Role::System),
            ("" | "message", _) if item.has("role") || !item.has("id") => {
                return Err("it has no `type`, and its role is not `user`, `assistant`, `system` or `developer`");
            }
            ("function_call" | "custom_tool_call", _) => (Role::Assistant, BlockKind::Call),
            ("function_call_output" | "custom_tool_call_output", _) => (Role::Tool, BlockKind::Result),
            ("reasoning", _) => (Role::Assistant, BlockKind::Thinking),
            ("compaction", _) => (Role::Assistant, BlockKind::Compaction),
            ("item_reference", _) => (Role::Assistant, BlockKind::Reference),
            ("", _) if item.members().all(|(key, json)| key == "id" || json == "null") => {
                (Role::Assistant, BlockKind::Reference)
            }
            _ => match built_in::kind(item) {
                Some(BlockKind::BuiltInResult) => (Role::Tool, BlockKind::BuiltInResult),
                kind => (Role::Assistant, kind.unwrap_or(BlockKind::Other)),
            },
        };
        let defect = match kind {
            BlockKind::Call
                if !item.has("input") && !item.get("arguments").is_some_and(|arguments| arguments.starts_with('"')) =>
            {
                Some("a call's `arguments` is not a string")
            }
            BlockKind::Result if !item.has("output") => Some("a result has no `output`"),
            BlockKind::Result => super::message::raw_value(item.get("output")),
            _ => None,
        };
        let id = item.word(built_in::id_key(item));
        let block = Block { id, name: item.word("name"), defect, ..Block::new(kind, json) };
        Ok(Message::new(json, role, vec![block]))
    }

    fn is_commentary(&self, message: &Object) -> bool {
        message.is("phase", "commentary")
    }

    fn layout(&self, item: &Object) -> Layout {
        let id = built_in::id_key(item);
        if item.is("type", "custom_tool_call") {
            return Layout::new(id, "input", Encoding::FreeText);
        }
        Layout::new(id, "arguments", Encoding::JsonText)
    }

    fn read_thinking(&self, item: &Object) -> MessagePart {
        let texts: Vec<_> =
            ["summary", "content"].iter().flat_map(|key| item.objects(key)).map(|part| part.word("text")).collect();
        MessagePart::Thinking { text: texts.join("\n\n"), signature: item.word("id").into() }
    }

    fn assistant_text(&self, text: &str) -> String {
        let content = Fragment::array([typed("output_text").with_string("text", text)]);
        typed("message").with_string("role", "assistant").with("content", content).finish()
    }

    fn thinking_block(&self, text: &str, signature: &str) -> String {
        let summary = Fragment::array([typed("summary_text").with_string("text", text)]);
        typed("reasoning").with_string("id", signature).with("summary", summary).finish()
    }

    fn empty_call(&self) -> Object<'static> {
        typed("function_call")
    }

    fn assistant_messages(&self, blocks: Vec<(BlockKind, String)>) -> Vec<String> {
        blocks.into_iter().map(|(_, item)| item).collect()
    }

    fn text_block(&self, text: &str) -> String {
        typed("input_text").with_string("text", text).finish()
    }

    fn media_block(&self, media_type: &str, base64: &str) -> String {
        let url = media::data_url(media_type, base64);
        if media_type.starts_with("image/") {
            return typed("input_image").with_string("image_url", &url).with_string("detail", "auto").finish();
        }
        typed("input_file").with_all(&chat::file(&url)).finish()
    }

    fn user_message(&self, blocks: &[String]) -> String {
        chat::user_message(blocks)
    }

    fn result(&self, call: &Object, outcome: &Outcome, after: &mut Vec<String>) -> String {
        if let Some((output, holds_text)) = built_in::output(call, outcome) {
            after.extend((!holds_text).then(|| self.text_block(outcome.text())));
            return output;
        }
        let output = match outcome.content() {
            content if content.media.is_empty() => json::quote(&flagged_text(outcome)),
            content => json::array(&media::result_blocks(self, content)),
        };
        let result = typed(&format!("{}_output", call.word("type"))).with_string("call_id", &call.word("call_id"));
        let mut result = result.with("output", output);
        if let Some(caller) = call.get("caller") {
            result.push("caller", caller);
        }
        result.finish()
    }

    fn read_result(&self, result: &Object) -> ToolResult {
        let is_file = |part: &Object| part.is("type", "input_image") || part.is("type", "input_file");
        built_in::read_result(result).unwrap_or_else(|| ToolResult::new(result.get("output"), false, is_file))
    }

    fn mismatch(&self, call: &Block, result: &Block) -> Option<&'static str> {
        let is_built_in = call.kind == BlockKind::BuiltInCall || result.kind == BlockKind::BuiltInResult;
        (is_built_in && !built_in::answers(&json::object(&call.json), &json::object(&result.json)))
            .then_some("a result is not of the type that its call takes")
    }

    fn can_answer(&self, call: &Block) -> bool {
        call.kind == BlockKind::Call || built_in::can_answer(&json::object(&call.json))
    }
}
