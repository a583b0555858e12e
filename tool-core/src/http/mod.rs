//! An HTTP client for every [`Api`]. Needs the feature `http`.

mod body;
mod builder;
mod providers;
mod retry;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Response, Url};
use tokio::time::timeout;

use crate::secrets::Secrets;
use crate::{Api, ApiError, Error, Event, Model, Request, Retry};

pub use builder::ClientBuilder;
pub use reqwest;

/// The most of an error's body that is read, and the time for that.
const MAX_ERROR_BYTES: usize = 64_000;
const MAX_ERROR_TIME: Duration = Duration::from_secs(10);

/// A provider's model, over HTTP. Cloning it is cheap, and clones share their connections.
///
/// ```no_run
/// use tool_core::{Api, http::Client};
///
/// let client = Client::new(Api::Anthropic, "claude-sonnet-5-6")?;
/// # Ok::<(), tool_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Client(Arc<ClientConfig>);

struct ClientConfig {
    api: Api,
    model: String,
    http: reqwest::Client,
    /// Where a request goes, and where one for a stream goes.
    urls: [Url; 2],
    headers: HeaderMap,
    secrets: Secrets,
    limits: ClientLimits,
}

struct ClientLimits {
    retries: u32,
    timeout: Duration,
    idle_timeout: Duration,
    stream_timeout: Duration,
    max_reply_bytes: usize,
}

enum Body {
    Whole(String),
    Stream(Response),
}

/// An attempt that failed, with the headers of its reply if it had one.
struct FailedAttempt {
    error: Error,
    headers: Box<HeaderMap>,
    /// The wait that its body asks for.
    retry_delay: Option<Duration>,
}

impl Client {
    /// A client with its key and base URL from the provider's usual environment variables.
    ///
    /// # Errors
    ///
    /// As for [`ClientBuilder::build`].
    pub fn new(api: Api, model: impl Into<String>) -> Result<Self, Error> {
        Self::builder(api, model).build()
    }

    /// Starts a client with settings of your own.
    pub fn builder(api: Api, model: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(api, model.into())
    }

    /// Sends the request once. A stream is handed back unread, since it has limits of its own.
    async fn attempt(&self, body: &bytes::Bytes, is_stream: bool) -> Result<(Option<String>, Body), FailedAttempt> {
        let settings = &*self.0;
        let post = settings.http.post(settings.urls[usize::from(is_stream)].clone());
        let response = post.headers(settings.headers.clone()).body(body.clone()).send().await.map_err(transport)?;
        let (status, headers) = (response.status(), response.headers());
        let id =
            ["request-id", "x-request-id"].iter().find_map(|name| headers.get(*name)?.to_str().ok()).map(String::from);
        if !status.is_success() {
            let headers = Box::new(headers.clone());
            // The status says enough if the body does not come.
            let (mut body, time) = (Vec::new(), MAX_ERROR_TIME.min(settings.limits.timeout / 2));
            let _ = timeout(time, body::read(response, MAX_ERROR_BYTES, &mut body)).await;
            let body = settings.secrets.hide(String::from_utf8_lossy(&body));
            let mut error = ApiError::from_body(status.as_u16(), &body);
            if status.is_redirection() {
                error.message =
                    "a redirect, which is not followed; set the base URL to the address that it names".into();
            }
            let retry_delay = retry::asked_in_body(&body);
            return Err(FailedAttempt { error: self.annotate(Error::Api(error), id), headers, retry_delay });
        }
        let content_type = headers.get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
        let says =
            |media_type: &str| content_type.as_ref().is_some_and(|value| value.starts_with(media_type.as_bytes()));
        if says("text/event-stream") || (is_stream && !says("application/json")) {
            return Ok((id, Body::Stream(response)));
        }
        let mut body = Vec::new();
        body::read(response, settings.limits.max_reply_bytes, &mut body).await?;
        let body = String::from_utf8(body).map_err(|error| Error::Reply(format!("it is not UTF-8: {error}")))?;
        Ok((id, Body::Whole(body)))
    }

    /// Reads a stream to its end. The outer error is one that may be retried, as none of the reply was shown.
    async fn read_stream(&self, response: Response, request: &Request<'_>) -> Result<Result<String, Error>, Error> {
        let (mut stream, limit) = (request.stream(), self.0.limits.stream_timeout);
        // A run that asked for no stream gets its text in one piece.
        let is_hidden = request.is_long && !request.is_stream();
        stream.listener.take_if(|_| is_hidden);
        let Ok(read) = timeout(limit, body::assemble(response, &mut stream, &self.0)).await else {
            return Ok(Err(timed_out(limit)));
        };
        let has_shown = stream.has_shown;
        match read.and_then(|()| stream.finish()).and_then(|body| self.check_body(body)) {
            Err(error) if is_hidden || (!has_shown && matches!(error, Error::Api(_))) => Err(error),
            reply => Ok(reply),
        }
    }

    /// Passes on the body unparsed, unless it may hold an error or a key. An error then has to be made here, where
    /// the request's id and the keys are known.
    fn check_body(&self, body: String) -> Result<String, Error> {
        if !ApiError::may_be_in(&body) && !self.0.secrets.are_in(&body) {
            return Ok(body);
        }
        let (wire, earlier) = (self.0.api.wire(), HashSet::new());
        let read = |body: &str| wire.read_reply(body, &crate::wire::CallIds::new(wire.rules(), &earlier)).map(drop);
        // An error quotes the body cut short, and half a key could no longer be found in it.
        read(&body).map_err(|error| read(&self.0.secrets.hide(&body)).err().unwrap_or(error))?;
        Ok(body)
    }

    /// Adds the request's id to an error, and takes any key out of it.
    fn annotate(&self, error: Error, id: Option<String>) -> Error {
        let hide = |text: String| self.0.secrets.hide(text);
        match error {
            Error::Api(ApiError { status, message, code, request_id }) => {
                let request_id = id.or(request_id).map(hide);
                Error::Api(ApiError { status, message: hide(message), code: code.map(hide), request_id })
            }
            Error::Reply(message) => Error::Reply(hide(message)),
            error => error,
        }
    }
}

#[async_trait]
impl Model for Client {
    fn api(&self) -> Api {
        self.0.api
    }

    fn name(&self) -> &str {
        &self.0.model
    }

    async fn send(&self, mut request: Request<'_>) -> Result<String, Error> {
        let (provider, mut body) = (providers::of(self.0.api), std::mem::take(&mut request.body));
        // A long reply is streamed, so that it is not given up, and paid for again, while it is still being written.
        if request.is_long && !request.is_stream() && body.starts_with('{') {
            let fields = self.0.api.wire().rules().stream_fields.iter().map(|(key, json)| format!("\"{key}\":{json},"));
            body.insert_str(1, &fields.collect::<String>());
        }
        let (body, is_stream, mut retried) = (bytes::Bytes::from(body), request.is_stream() || request.is_long, 0);
        loop {
            let attempt = timeout(self.0.limits.timeout, self.attempt(&body, is_stream)).await;
            let failure = match attempt.unwrap_or_else(|_| Err(timed_out(self.0.limits.timeout).into())) {
                Ok((id, Body::Whole(reply))) => {
                    return self.check_body(reply).map_err(|error| self.annotate(error, id));
                }
                Ok((id, Body::Stream(response))) => match Box::pin(self.read_stream(response, &request)).await {
                    Ok(reply) => return reply.map_err(|error| self.annotate(error, id)),
                    Err(error) => self.annotate(error, id).into(),
                },
                Err(failure) => failure,
            };
            let delay = retry::delay(provider, &failure, retried);
            let Some(delay) = delay.filter(|_| retried < self.0.limits.retries) else { return Err(failure.error) };
            tracing::warn!(error = %failure.error, ?delay, "the request failed, and is sent again");
            request.emit(Event::Retry(Retry::Failed { error: failure.error.to_string(), delay }));
            tokio::time::sleep(delay).await;
            retried += 1;
        }
    }
}

/// A URL may hold credentials, so errors leave it out.
fn transport(error: reqwest::Error) -> Error {
    Error::Transport(Box::new(error.without_url()))
}

fn timed_out(after: Duration) -> Error {
    Error::Transport(format!("it timed out after {after:?}").into())
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, headers: Box::default(), retry_delay: None }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("api", &self.0.api).field("model", &self.0.model).finish_non_exhaustive()
    }
}
