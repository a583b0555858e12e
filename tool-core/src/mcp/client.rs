//! The calling side of Streamable HTTP. This posts calls and list requests, and rmcp's client posts the rest.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_sse_stream::{Sse, SseStream};
use reqwest::Response;
use rmcp::ServiceError;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};

use super::{incoming, verbatim};
use crate::error::BoxError;

/// The most bytes in a reply, or in one event of a stream.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The statuses that turn a request away before any tool sees it. Others, such as 408 or 502, may come afterwards.
const REFUSALS: [u16; 19] =
    [301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 410, 411, 413, 414, 415, 421, 429, 431];

type HttpError = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// An HTTP client that carries the [`verbatim`] text of each call and result past rmcp.
#[derive(Clone)]
pub(super) struct HttpClient(reqwest::Client);

impl HttpClient {
    pub fn new() -> reqwest::Result<Self> {
        // A redirect would take the headers elsewhere, and a call on an idle connection may be lost with it.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        builder.pool_max_idle_per_host(0).build().map(Self)
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let JsonRpcMessage::Request(sent) = &message else {
            return self.0.post_message(uri, message, session, token, headers).await;
        };
        let id = sent.id.clone();
        if !matches!(sent.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)) {
            return Ok(match self.0.post_message(uri, message, session, token, headers).await? {
                StreamableHttpPostResponse::Sse(events, session) => {
                    StreamableHttpPostResponse::Sse(repair_events(events, Some(id)), session)
                }
                other => other,
            });
        }
        let mut request = (self.0.post(&*uri).headers(headers.into_iter().collect()))
            .header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"))
            .header(CONTENT_TYPE, JSON_MIME_TYPE)
            .body(verbatim::unwrap(&serde_json::to_vec(&message)?).into_owned());
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.send().await?;
        match response.status() {
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => Ok(StreamableHttpPostResponse::Accepted),
            StatusCode::NOT_FOUND if session.is_some() => Err(HttpError::SessionExpired),
            _ => read(response, id).await,
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        // A result comes this way when its own stream broke off.
        self.0.get_stream(uri, session, last_event, token, headers).await.map(|events| repair_events(events, None))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

/// Why a call did not reach its tool, if this error proves that it did not.
pub(super) fn why_not_run(error: &ServiceError) -> Option<String> {
    let ServiceError::TransportSend(error) = error else { return None };
    match error.error.downcast_ref::<HttpError>()? {
        HttpError::Client(error) if error.is_connect() => Some("its server cannot be reached.".into()),
        HttpError::Io(refusal) if refusal.kind() == io::ErrorKind::ConnectionRefused => Some(refusal.to_string()),
        _ => None,
    }
}

/// Reads the reply to the request `id`.
async fn read(response: Response, id: RequestId) -> Result<StreamableHttpPostResponse, HttpError> {
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let (status, retry_after) = (response.status(), header(RETRY_AFTER));
    let content_type = header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    if status.is_success() && content_type.starts_with(EVENT_STREAM_MIME_TYPE) {
        return Ok(StreamableHttpPostResponse::Sse(repair_events(events(response), Some(id)), None));
    }
    let body = Limited::new(reqwest::Body::from(response), MAX_MESSAGE_BYTES).collect().await;
    let body = body.map(|body| body.to_bytes());
    let body = body.map_err(|error| if error.is::<LengthLimitError>() { too_large() } else { error });
    let reply = |id| {
        let messages = incoming::from_server(body.as_ref().ok()?, id);
        let mut messages = messages.iter().filter_map(|json| serde_json::from_str::<ServerJsonRpcMessage>(json).ok());
        messages.find(|message| matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)))
    };
    if REFUSALS.contains(&status.as_u16()) {
        let error = reply(None).and_then(JsonRpcMessage::into_error);
        // Some servers send a tool's own failure as a 400. Then the error names the request.
        if status != StatusCode::BAD_REQUEST || error.as_ref().is_none_or(|(_, named)| named.as_ref() != Some(&id)) {
            return Err(refusal(status, retry_after, error.map(|(error, _)| error.message.into())));
        }
    }
    match reply(Some(&id)) {
        Some(JsonRpcMessage::Response(reply)) if status.is_success() && reply.id.to_string() == id.to_string() => {
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Response(reply), None))
        }
        // A gateway that fails before it reads the request makes an id up.
        Some(JsonRpcMessage::Error(reply)) => {
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::error(reply.error, Some(id)), None))
        }
        _ => {
            let reason = body.err().map_or("the request was not answered".into(), |error| error.to_string());
            Err(HttpError::UnexpectedServerResponse(format!("HTTP {status}: {reason}").into()))
        }
    }
}

/// The error that [`why_not_run`] knows as a refusal.
fn refusal(status: StatusCode, retry_after: Option<String>, message: Option<String>) -> HttpError {
    let wait = retry_after.map(|wait| format!(" (Retry-After: {wait})")).unwrap_or_default();
    let message = message.map(|message| format!(" {message}")).unwrap_or_default();
    io::Error::new(io::ErrorKind::ConnectionRefused, format!("its server answered HTTP {status}{wait}.{message}"))
        .into()
}

fn events(response: Response) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&since_event);
    let chunks = reqwest::Body::from(response).into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        let is_over = count.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > MAX_MESSAGE_BYTES;
        if is_over { Err(io::Error::other(too_large())) } else { Ok(chunk) }
    });
    SseStream::from_bytes_stream(chunks).inspect_ok(move |_| since_event.store(0, Ordering::Relaxed)).boxed()
}

/// Events that rmcp can parse, one for each message. `request` is the one whose own stream this is.
fn repair_events(events: Events, request: Option<RequestId>) -> Events {
    let repair = move |event: Result<Sse, SseError>| match event {
        Ok(mut event) => {
            let messages = incoming::from_server(event.data.take().unwrap_or_default().as_bytes(), request.as_ref());
            let mut events: Vec<_> = messages.into_iter().map(|data| Ok(event.clone().data(data))).collect();
            // Its id and its time to retry count even if it holds no message.
            events.push(Ok(event));
            events
        }
        // rmcp resumes a stream that broke off. After bad text, that would only bring the same text again.
        Err(error) if matches!(error, SseError::Body(_)) || request.is_none() => vec![Err(error)],
        Err(_) => {
            let id = request.clone().map(|id| id.into_json_value().to_string());
            vec![Ok(Sse::default().data(incoming::unreadable_reply(id.as_deref())))]
        }
    };
    events.map(repair).flat_map(stream::iter).boxed()
}

fn too_large() -> BoxError {
    format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes").into()
}
