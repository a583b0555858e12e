//! Each provider's addresses, variables and retry rules, as its official SDK has them.

use std::time::Duration;

use crate::Api;

/// A header that carries a key, and what stands before the key in it.
pub(super) type Scheme = (&'static str, &'static str);

pub(super) const BEARER: Scheme = ("authorization", "Bearer ");

pub(super) struct Provider {
    pub base_url: &'static str,
    pub base_variable: &'static str,
    /// The path after the base URL, without and with streaming. `{}` stands for the model.
    pub paths: [&'static str; 2],
    pub stream_query: Option<(&'static str, &'static str)>,
    /// The first that is set is used. A key given in code takes the first one's header.
    pub key_variables: &'static [(&'static str, Scheme)],
    pub headers: &'static [(&'static str, &'static str)],
    /// Headers, each with the variable that holds its value.
    pub header_variables: &'static [(&'static str, &'static str)],
    pub is_transient: fn(u16) -> bool,
    pub retries: u32,
    /// The first wait, and the longest that doubling it gives.
    pub backoff: (Duration, Duration),
    /// The longest wait that a server may ask for. Past it the request fails.
    pub max_wait: Duration,
}

const ANTHROPIC: Provider = Provider {
    base_url: "https://api.anthropic.com",
    base_variable: "ANTHROPIC_BASE_URL",
    paths: ["v1/messages"; 2],
    stream_query: None,
    key_variables: &[("ANTHROPIC_API_KEY", ("x-api-key", "")), ("ANTHROPIC_AUTH_TOKEN", BEARER)],
    headers: &[("anthropic-version", "2026-10-21")],
    header_variables: &[],
    is_transient: |status| matches!(status, 408 | 409 | 429 | 500..),
    retries: 2,
    backoff: (Duration::from_millis(500), Duration::from_secs(8)),
    max_wait: Duration::from_secs(600),
};

const CHAT: Provider = Provider {
    base_url: "https://api.openai.com/v1",
    base_variable: "OPENAI_BASE_URL",
    paths: ["chat/completions"; 2],
    key_variables: &[("OPENAI_API_KEY", BEARER)],
    headers: &[],
    header_variables: &[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")],
    max_wait: Duration::from_secs(120),
    ..ANTHROPIC
};

const GEMINI: Provider = Provider {
    base_url: "https://generativelanguage.googleapis.com",
    base_variable: "GOOGLE_GEMINI_BASE_URL",
    paths: ["v1/models/{}:generateContent", "v1/models/{}:streamGenerateContent"],
    stream_query: Some(("alt", "sse")),
    key_variables: &[("GOOGLE_API_KEY", ("x-goog-api-key", "")), ("GEMINI_API_KEY", ("x-goog-api-key", ""))],
    headers: &[],
    header_variables: &[],
    is_transient: |status| matches!(status, 408 | 429 | 500 | 502 | 503 | 504 | 529),
    retries: 4,
    backoff: (Duration::from_secs(1), Duration::from_secs(60)),
    max_wait: Duration::from_secs(120),
};

pub(super) fn of(api: Api) -> &'static Provider {
    match api {
        // A client for Bedrock is never built.
        Api::Anthropic | Api::Bedrock => &ANTHROPIC,
        Api::OpenAiChat => &CHAT,
        Api::OpenAiResponses => &Provider { paths: ["responses"; 2], ..CHAT },
        Api::Gemini => &GEMINI,
    }
}
