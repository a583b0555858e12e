//! A scripted reply.

use serde_json::{Value, json};

use super::signing::Signer;
use crate::wire::{MessagePart, WrittenStop};
use crate::{Api, ApiError, Error, Event, Request};

/// One reply of a [`ScriptedModel`](super::ScriptedModel).
///
/// Its usage is one token for every four bytes of the request and of its own parts.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    /// Ids and signatures are filled in when the reply is given.
    parts: Vec<MessagePart>,
    is_cut: bool,
    /// A status and a body to give as they are.
    fixed: Option<(u16, String)>,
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
        self.and(MessagePart::Thinking { text: thinking.into(), signature: String::new() })
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.and(MessagePart::Text(text.into()))
    }

    /// Adds a call. Arguments that are a JSON string are taken as their text, which need not be valid.
    pub fn call(self, name: impl Into<String>, arguments: Value) -> Self {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
        self.and(MessagePart::Call { id: String::new(), name: name.into(), arguments })
    }

    /// Makes it end as a reply does that reaches `max_tokens`.
    pub fn cut_off(self) -> Self {
        Self { is_cut: true, ..self }
    }

    fn and(mut self, part: MessagePart) -> Self {
        self.parts.push(part);
        self
    }

    /// Gives the body. For a stream, the run's listener gets the text a word at a time.
    pub(super) fn deliver(
        self,
        api: Api,
        request: &Request,
        number: usize,
        mut signer: Signer,
    ) -> Result<String, Error> {
        match self.fixed {
            Some((200, body)) => return Ok(body),
            Some((status, body)) => return Err(Error::Api(ApiError::from_body(status, &body))),
            None => {}
        }
        let (wire, mut parts, mut bytes, mut stop) = (api.wire(), self.parts, 0, WrittenStop::Answer);
        let show = |text: &str, event: fn(String) -> Event| {
            for word in text.split_inclusive(' ').filter(|_| request.is_stream()) {
                request.emit(event(word.into()));
            }
            text.len()
        };
        for (index, part) in parts.iter_mut().enumerate() {
            let new_id = |prefix| format!("{prefix}{number}_{index}");
            bytes += match part {
                MessagePart::Text(text) => show(text, Event::Text),
                MessagePart::Thinking { text, signature } => {
                    *signature = if wire.rules().binds_thinking { signer.sign(text) } else { new_id("rs_") };
                    show(text, Event::Thinking)
                }
                MessagePart::Call { id, arguments, .. } => {
                    (*id, stop) = (wire.rules().id_prefix.map(new_id).unwrap_or_default(), WrittenStop::Calls);
                    arguments.len()
                }
                _ => 0,
            };
        }
        let tokens = [request.body.len().div_ceil(4), bytes.div_ceil(4)];
        let stop = if self.is_cut { WrittenStop::MaxTokens } else { stop };
        Ok(wire.write_reply(&wire.write_turn(&parts).join(","), stop, tokens))
    }
}
