//! A scripted reply, in each API's shape.

use serde_json::{Value, json};

use super::signing::Signer;
use crate::{Api, ApiError, Error, Event, Request};

/// One reply of a [`ScriptedModel`](super::ScriptedModel).
///
/// Its usage is one token for every four bytes of the request and of its own pieces.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pieces: Vec<Piece>,
    is_cut: bool,
    /// A status and a body to give as they are.
    fixed: Option<(u16, String)>,
}

#[derive(Clone, Debug)]
enum Piece {
    Thinking(String),
    Text(String),
    Call(String, Value),
}

impl Reply {
    /// A reply with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A reply that is exactly this body.
    pub fn raw(body: &Value) -> Self {
        Self { fixed: Some((200, body.to_string())), ..Self::default() }
    }

    /// An error from the provider.
    pub fn error(status: u16, message: &str) -> Self {
        Self { fixed: Some((status, json!({ "error": { "message": message } }).to_string())), ..Self::default() }
    }

    /// Adds thinking.
    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        self.and(Piece::Thinking(thinking.into()))
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.and(Piece::Text(text.into()))
    }

    /// Adds a call. Arguments that are a JSON string are taken as their text, which need not be valid.
    pub fn call(self, name: impl Into<String>, arguments: Value) -> Self {
        self.and(Piece::Call(name.into(), arguments))
    }

    /// Makes it end as a reply does that reaches `max_tokens`.
    pub fn cut_off(self) -> Self {
        Self { is_cut: true, ..self }
    }

    fn and(mut self, piece: Piece) -> Self {
        self.pieces.push(piece);
        self
    }

    /// Gives the body. For a stream, the run's listener gets the text a word at a time.
    pub(super) fn deliver(self, api: Api, request: &Request, number: usize, signer: Signer) -> Result<String, Error> {
        match self.fixed {
            Some((200, body)) => return Ok(body),
            Some((status, body)) => return Err(Error::Api(ApiError::from_body(status, &body))),
            None => {}
        }
        let mut bytes = 0;
        for piece in &self.pieces {
            let show = |text: &str, event: fn(String) -> Event| {
                text.split_inclusive(' ')
                    .filter(|_| request.is_stream())
                    .for_each(|word| request.emit(event(word.into())));
                text.len()
            };
            bytes += match piece {
                Piece::Thinking(text) => show(text, Event::Thinking),
                Piece::Text(text) => show(text, Event::Text),
                Piece::Call(_, arguments) => arguments.to_string().len(),
            };
        }
        let tokens = (request.body.len().div_ceil(4), bytes.div_ceil(4));
        let pieces = self.pieces.iter().enumerate().map(|(index, piece)| (format!("{number}_{index}"), piece));
        let body = match api {
            Api::Anthropic => self.anthropic(pieces, tokens, signer),
            Api::OpenAiChat => self.chat(pieces, tokens),
            Api::OpenAiResponses => self.responses(pieces, tokens),
            Api::Gemini => self.gemini(pieces, tokens),
            Api::Bedrock => self.bedrock(pieces, tokens),
        };
        Ok(body.to_string())
    }

    /// One of three stop reasons: for a reply that is cut off, one with calls, and one without.
    fn reason<'a>(&self, [cut, calls, done]: [&'a str; 3]) -> &'a str {
        match self.pieces.iter().any(|piece| matches!(piece, Piece::Call(..))) {
            _ if self.is_cut => cut,
            true => calls,
            false => done,
        }
    }

    fn anthropic<'a>(&self, pieces: impl Pieces<'a>, (input, output): Tokens, mut signer: Signer) -> Value {
        let content = pieces.map(|(id, piece)| match piece {
            Piece::Thinking(text) => json!({ "type": "thinking", "thinking": text, "signature": signer.sign(text) }),
            Piece::Text(text) => json!({ "type": "text", "text": text }),
            Piece::Call(name, input) => {
                json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input })
            }
        });
        json!({
            "role": "assistant",
            "content": content.collect::<Value>(),
            "stop_reason": self.reason(["max_tokens", "tool_use", "end_turn"]),
            "usage": { "input_tokens": input, "output_tokens": output },
        })
    }

    fn chat<'a>(&self, pieces: impl Pieces<'a>, (input, output): Tokens) -> Value {
        let (mut message, mut calls) = (json!({ "role": "assistant", "content": null }), Vec::new());
        let mut append = |key: &str, text: &str| {
            message[key] = format!("{}{text}", message[key].as_str().unwrap_or_default()).into()
        };
        for (id, piece) in pieces {
            match piece {
                Piece::Thinking(text) => append("reasoning_content", text),
                Piece::Text(text) => append("content", text),
                Piece::Call(name, arguments) => {
                    let function = json!({ "name": name, "arguments": as_text(arguments) });
                    calls.push(json!({ "id": format!("call_{id}"), "type": "function", "function": function }));
                }
            }
        }
        message["tool_calls"] = calls.into();
        json!({
            "choices": [{ "message": message, "finish_reason": self.reason(["length", "tool_calls", "stop"]) }],
            "usage": { "prompt_tokens": input, "completion_tokens": output },
        })
    }

    fn responses<'a>(&self, pieces: impl Pieces<'a>, (input, output): Tokens) -> Value {
        let items = pieces.map(|(id, piece)| match piece {
            Piece::Thinking(text) => json!({ "type": "reasoning", "id": format!("rs_{id}"), "summary": [{ "type": "summary_text", "text": text }] }),
            Piece::Text(text) => json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] }),
            Piece::Call(name, arguments) => {
                json!({ "type": "function_call", "call_id": format!("call_{id}"), "name": name, "arguments": as_text(arguments) })
            }
        });
        json!({
            "output": items.collect::<Value>(),
            "status": self.reason(["incomplete", "completed", "completed"]),
            "incomplete_details": self.is_cut.then(|| json!({ "reason": "max_output_tokens" })),
            "usage": { "input_tokens": input, "output_tokens": output },
        })
    }

    fn bedrock<'a>(&self, pieces: impl Pieces<'a>, (input, output): Tokens) -> Value {
        let content = pieces.map(|(id, piece)| match piece {
            Piece::Thinking(text) => {
                json!({ "reasoningContent": { "reasoningText": { "text": text, "signature": id } } })
            }
            Piece::Text(text) => json!({ "text": text }),
            Piece::Call(name, input) => {
                json!({ "toolUse": { "toolUseId": format!("tooluse_{id}"), "name": name, "input": input } })
            }
        });
        json!({
            "output": { "message": { "role": "assistant", "content": content.collect::<Value>() } },
            "stopReason": self.reason(["max_tokens", "tool_use", "end_turn"]),
            "usage": { "inputTokens": input, "outputTokens": output },
        })
    }

    fn gemini<'a>(&self, pieces: impl Pieces<'a>, (input, output): Tokens) -> Value {
        let parts = pieces.map(|(_, piece)| match piece {
            Piece::Thinking(text) => json!({ "text": text, "thought": true }),
            Piece::Text(text) => json!({ "text": text }),
            Piece::Call(name, arguments) => json!({ "functionCall": { "name": name, "args": arguments } }),
        });
        let content = json!({ "role": "model", "parts": parts.collect::<Value>() });
        json!({
            "candidates": [{ "content": content, "finishReason": self.reason(["MAX_TOKENS", "STOP", "STOP"]) }],
            "usageMetadata": { "promptTokenCount": input, "candidatesTokenCount": output },
        })
    }
}

/// Input and output tokens.
type Tokens = (usize, usize);

/// Each piece, with the end of an id for it.
trait Pieces<'a>: Iterator<Item = (String, &'a Piece)> {}

impl<'a, I: Iterator<Item = (String, &'a Piece)>> Pieces<'a> for I {}

fn as_text(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), String::from)
}
