//! A client's settings, from code and from the environment.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::providers::{self, BEARER, Provider, Scheme};
use super::{Client, ClientConfig, ClientLimits};
use crate::secrets::Secrets;
use crate::{Api, Error};

/// The settings of a [`Client`]. What is not set here comes from the environment, or is a default.
#[must_use]
pub struct ClientBuilder {
    api: Api,
    model: String,
    provider: &'static Provider,
    key: Option<(Scheme, String)>,
    base_url: Option<String>,
    headers: Vec<(String, String)>,
    http: Option<reqwest::Client>,
    limits: ClientLimits,
}

impl ClientBuilder {
    pub(super) fn new(api: Api, model: String) -> Self {
        let provider = providers::of(api);
        let limits = ClientLimits {
            retries: provider.retries,
            timeout: Duration::from_secs(600),
            idle_timeout: Duration::from_secs(300),
            stream_timeout: Duration::from_secs(7_200),
            max_reply_bytes: 64_000_000,
        };
        Self { api, model, provider, key: None, base_url: None, headers: Vec::new(), http: None, limits }
    }

    /// Sets the API key. An empty one sends none, for a server that needs none.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some((self.provider.key_variables[0].1, key.into())), ..self }
    }

    /// Sets a token to send as `Authorization: Bearer`, in place of a key.
    pub fn bearer_token(self, token: impl Into<String>) -> Self {
        Self { key: Some((BEARER, token.into())), ..self }
    }

    /// Sets the base URL: with `/v1` for OpenAI's APIs, and without it for the others.
    ///
    /// The key must then be set in code too, so that one from the environment never goes to another provider.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets a header on every request, such as `anthropic-beta`, in place of any with that name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Uses your own `reqwest` client. Build it with `redirect::Policy::none()`, or keys will follow redirects.
    pub fn http_client(self, client: reqwest::Client) -> Self {
        Self { http: Some(client), ..self }
    }

    /// Sets how many times a failed request is sent again. The default is 2, and 4 for Gemini.
    pub fn retries(self, retries: u32) -> Self {
        Self { limits: ClientLimits { retries, ..self.limits }, ..self }
    }

    /// Sets the time for one attempt, up to the start of a stream. The default is 600 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { limits: ClientLimits { timeout, ..self.limits }, ..self }
    }

    /// Sets how long a stream may be silent. The default is 300 s. It may send only pings for twice as long.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { limits: ClientLimits { idle_timeout, ..self.limits }, ..self }
    }

    /// Sets the time for a whole stream. The default is two hours.
    pub fn stream_timeout(self, stream_timeout: Duration) -> Self {
        Self { limits: ClientLimits { stream_timeout, ..self.limits }, ..self }
    }

    /// Sets the size of the largest reply or stream. The default is 64,000,000 bytes.
    pub fn max_reply_bytes(self, max_reply_bytes: usize) -> Self {
        Self { limits: ClientLimits { max_reply_bytes, ..self.limits }, ..self }
    }

    /// Makes the client.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if there is no key, or the base URL or a header is not valid.
    pub fn build(self) -> Result<Client, Error> {
        let Self { api, provider, .. } = self;
        if api == Api::Bedrock {
            return Err(Error::Setting("there is no client for Bedrock; implement `Model` over the AWS SDK".into()));
        }
        let ((name, before), key) = self.find_key()?;
        let key = key.trim();
        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or_else(|| {
                Error::Setting(format!("the header `{}` has a character that HTTP does not allow", name.escape_debug()))
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok::<_, Error>(())
        };
        set("content-type", "application/json")?;
        provider.headers.iter().try_for_each(|(name, value)| set(name, value))?;
        for (name, variable) in provider.header_variables.iter().filter(|_| self.base_url.is_none()) {
            if let Some(value) = environment(variable) {
                set(name, &value)?;
            }
        }
        if !key.is_empty() {
            set(name, &format!("{before}{key}"))?;
        }
        self.headers.iter().try_for_each(|(name, value)| set(name, value))?;

        let secrets = secrets(key, &self.headers);
        let urls = [self.url(false)?, self.url(true)?];
        let http = self.http.map_or_else(default_http, Ok)?;
        let Self { model, limits, .. } = self;
        Ok(Client(Arc::new(ClientConfig { api, model, http, urls, headers, secrets, limits })))
    }

    fn find_key(&self) -> Result<(Scheme, String), Error> {
        let variables = self.provider.key_variables;
        let names = variables.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
        let found = || variables.iter().find_map(|(name, scheme)| Some((*scheme, environment(name)?)));
        match &self.key {
            Some(key) => Ok(key.clone()),
            None if self.base_url.is_some() => Err(Error::Setting(format!(
                "there is no API key: a base URL set in code takes its key from `.key(...)`, and not from {names}"
            ))),
            None => found().ok_or_else(|| Error::Setting(format!("there is no API key: set {names}"))),
        }
    }

    fn url(&self, is_stream: bool) -> Result<Url, Error> {
        let source = if self.base_url.is_some() { "the base URL" } else { self.provider.base_variable };
        let invalid = || Error::Setting(format!("{source} is not an address that starts with http:// or https://"));
        let base = self.base_url.clone().or_else(|| environment(self.provider.base_variable));
        let url = Url::parse(base.as_deref().unwrap_or(self.provider.base_url)).ok();
        let mut url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(invalid)?;
        let model = self.model.strip_prefix("models/").unwrap_or(&self.model);
        let path = self.provider.paths[usize::from(is_stream)].split('/').map(|segment| segment.replace("{}", model));
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(path);
        if let Some((name, value)) = self.provider.stream_query.filter(|_| is_stream) {
            url.query_pairs_mut().append_pair(name, value);
        }
        Ok(url)
    }
}

/// The key and the credentials among the headers.
fn secrets(key: &str, headers: &[(String, String)]) -> Secrets {
    let is_credential =
        |name: &str| ["key", "auth", "token", "secret"].iter().any(|word| name.to_lowercase().contains(word));
    let credentials = headers
        .iter()
        .filter(|(name, _)| is_credential(name))
        .filter_map(|(_, value)| value.split_whitespace().next_back());
    // A short key, such as a local server's "x", is no secret, and hiding it would garble messages.
    Secrets::new(credentials.chain([key]).filter(|secret| secret.len() >= 8))
}

fn default_http() -> Result<reqwest::Client, Error> {
    let builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(5));
    // A burst of requests leaves spare connections in the pool, each with some 30 KB of buffers.
    let builder = builder.pool_max_idle_per_host(100);
    builder.user_agent(concat!("tool-core/", env!("CARGO_PKG_VERSION"))).build().map_err(super::transport)
}

/// A variable that is blank counts as not set.
fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ClientBuilder")
            .field("api", &self.api)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
