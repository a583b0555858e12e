//! Reading a provider's error, whatever its body looks like.

use crate::json::{self, Object};
use crate::{ApiError, text};

/// A refusal that a run can do something about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The strict tools are too much to compile.
    TooComplex,
    /// Signed thinking no longer matches what comes before it.
    ThinkingBound,
    ContextFull,
}

impl ApiError {
    /// Reads the body of a provider's error. Use it in a [`Model`](crate::Model) of your own.
    pub fn from_body(status: u16, body: &str) -> Self {
        let body = json::well_formed(body);
        // Gemini sometimes sends a list of one.
        let top = json::object(json::items(&body).first().unwrap_or(&&*body));
        let inner = top.object("error");
        let fields = if inner.len() > 0 { &inner } else { &top };
        let word = |object: &Object, key: &str| object.string(key).filter(|text| !text.is_empty()).map(String::from);
        let message = ["message", "error", "detail"].iter().find_map(|key| word(fields, key));
        let message =
            message.unwrap_or_else(|| if body.trim().is_empty() { "(no message)".into() } else { body.trim().into() });
        let code = word(&fields.object("details"), "error_code");
        Self {
            status,
            message: text::excerpt(&message, 2_000).into(),
            code: code.or_else(|| ["code", "status", "type"].iter().find_map(|key| word(fields, key))),
            request_id: word(&top, "request_id").or_else(|| word(&top, "responseId")),
        }
    }

    /// Whether the body of a 200 may hold an error, judged without parsing it. False is certain.
    #[cfg(feature = "http")]
    pub(crate) fn may_be_in(body: &str) -> bool {
        let is_set = |rest: &str| !rest.trim_start_matches([':', ' ']).starts_with("null");
        body.contains("\"failed\"") || body.split("\"error\"").skip(1).any(is_set)
    }

    pub(crate) fn refusal(&self) -> Option<Refusal> {
        const SIGNS: [(&str, Refusal); 10] = [
            ("too complex for compilation", Refusal::TooComplex),
            ("compiled grammar is too large", Refusal::TooComplex),
            ("bound to a different conversation", Refusal::ThinkingBound),
            ("prompt is too long", Refusal::ContextFull),
            ("input is too long", Refusal::ContextFull),
            ("context_length_exceeded", Refusal::ContextFull),
            ("maximum context length", Refusal::ContextFull),
            ("exceeds the context window", Refusal::ContextFull),
            ("exceeds the available context size", Refusal::ContextFull),
            ("exceeds the maximum number of tokens", Refusal::ContextFull),
        ];
        let words = format!("{} {}", self.message, self.code.as_deref().unwrap_or_default()).to_lowercase();
        let found = SIGNS.iter().find(|(sign, _)| words.contains(sign));
        found.map(|(_, refusal)| *refusal).filter(|_| matches!(self.status, 200 | 400 | 413 | 422))
    }
}
