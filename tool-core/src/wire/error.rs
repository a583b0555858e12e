//! Reading a provider's error, whatever its body looks like.

use crate::json::{self, Object};
use crate::{ApiError, text};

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
        let mut message =
            message.unwrap_or_else(|| if body.trim().is_empty() { "(no message)".into() } else { body.trim().into() });
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(raw) = fields.object("metadata").get("raw") {
            message = format!("{message}: {}", json::text(raw));
        }
        // Inside a 200, a number is the status that the error would have had.
        let number = Some(fields.count("code")).filter(|code| status == 200 && *code > 0).map(|code| code.to_string());
        let code = word(&fields.object("details"), "error_code");
        Self {
            status,
            message: text::excerpt(&message, 2_000).into(),
            code: code.or_else(|| ["code", "status", "type"].iter().find_map(|key| word(fields, key))).or(number),
            request_id: word(&top, "request_id").or_else(|| word(&top, "responseId")),
        }
    }

    /// Whether the body of a 200 may hold an error, judged without parsing it. If false, it holds none.
    #[cfg(feature = "http")]
    pub(crate) fn may_be_in(body: &str) -> bool {
        let key = "\"error\"";
        let is_set = |at: usize| !body[at + key.len()..].trim_start_matches([':', ' ']).starts_with("null");
        body.contains("\"failed\"") || memchr::memmem::find_iter(body.as_bytes(), key).any(is_set)
    }
}
