//! The calling side of Streamable HTTP. Calls are posted here, and all else by rmcp's own client.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_sse_stream::{Sse, SseStream};
use reqwest::Response;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};

use super::verbatim;
use crate::error::BoxError;

/// The most bytes in a reply, or in one event of a stream.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

type Error = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// An HTTP client that carries the [`verbatim`] text of each call and result past rmcp.
#[derive(Clone)]
pub(super) struct Client(reqwest::Client);

impl Client {
    pub fn new() -> reqwest::Result<Self> {
        // A redirect would take the headers elsewhere, and a call on an idle connection may be lost with it.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        builder.pool_max_idle_per_host(0).build().map(Self)
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        if !matches!(&message, JsonRpcMessage::Request(sent) if matches!(sent.request, ClientRequest::CallToolRequest(_)))
        {
            return self.0.post_message(uri, message, session, token, headers).await;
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
            StatusCode::NOT_FOUND if session.is_some() => Err(Error::SessionExpired),
            _ => read(response).await,
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        // A result comes this way when its own stream broke off.
        self.0.get_stream(uri, session, last_event, token, headers).await.map(wrap_events)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

/// Reads the reply to a call.
async fn read(response: Response) -> Result<StreamableHttpPostResponse, Error> {
    let (status, content_type) = (response.status(), response.headers().get(CONTENT_TYPE));
    let content_type = content_type.map(|value| value.as_bytes().to_ascii_lowercase()).unwrap_or_default();
    if status.is_success() && content_type.starts_with(EVENT_STREAM_MIME_TYPE.as_bytes()) {
        return Ok(StreamableHttpPostResponse::Sse(wrap_events(events(response)), None));
    }
    let unusable = |reason: &str| Error::UnexpectedServerResponse(format!("HTTP {status}: {reason}").into());
    let body = Limited::new(reqwest::Body::from(response), MAX_MESSAGE_BYTES).collect().await;
    let body = body.map_err(|error| if error.is::<LengthLimitError>() { too_large() } else { error });
    let body = body.map_err(|error| unusable(&error.to_string()))?.to_bytes();
    match serde_json::from_slice::<ServerJsonRpcMessage>(&verbatim::wrap(&body)) {
        Ok(message) if status.is_success() || matches!(message, JsonRpcMessage::Error(_)) => {
            Ok(StreamableHttpPostResponse::Json(message, None))
        }
        Err(error) if status.is_success() => Err(unusable(&error.to_string())),
        _ => Err(unusable("the call was not answered")),
    }
}

fn events(response: Response) -> Events {
    let since_event = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&since_event);
    let chunks = reqwest::Body::from(response).into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        let is_over = count.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len() > MAX_MESSAGE_BYTES;
        if is_over { Err(std::io::Error::other(too_large())) } else { Ok(chunk) }
    });
    SseStream::from_bytes_stream(chunks).inspect_ok(move |_| since_event.store(0, Ordering::Relaxed)).boxed()
}

fn wrap_events(events: Events) -> Events {
    let wrap = |data: String| String::from_utf8(verbatim::wrap(data.as_bytes()).into()).ok();
    events.map_ok(move |event| Sse { data: event.data.and_then(wrap), ..event }).boxed()
}

fn too_large() -> BoxError {
    format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes").into()
}
