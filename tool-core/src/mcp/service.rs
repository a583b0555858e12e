//! The serving side of Streamable HTTP.

use std::convert::Infallible;
use std::fmt;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::incoming::{self, Route};
use super::{Server, verbatim};
use crate::error::BoxError;

/// How long a request's body may take to arrive.
const TIME_TO_RECEIVE: Duration = Duration::from_secs(300);

type HttpResponse = Response<BoxBody<Bytes, Infallible>>;

/// A [`Server`] as a tower service that speaks Streamable HTTP. [`Server::http`] makes one.
#[derive(Clone)]
pub struct HttpService {
    inner: StreamableHttpService<Server, LocalSessionManager>,
    max_body_bytes: usize,
}

impl HttpService {
    pub(super) fn new(server: Server, config: StreamableHttpServerConfig) -> Self {
        // The limit is on the body as it was sent, and rmcp gets a longer one.
        let max_body_bytes = config.max_request_body_bytes;
        let config = config.with_max_request_body_bytes(usize::MAX);
        Self {
            inner: StreamableHttpService::new(move || Ok(server.clone()), Default::default(), config),
            max_body_bytes,
        }
    }

    /// Answers one request, for an HTTP server that does not use tower.
    pub async fn handle<B: Body<Error: Into<BoxError>>>(&self, request: Request<B>) -> HttpResponse {
        let (head, body) = request.into_parts();
        let Ok(body) = tokio::time::timeout(TIME_TO_RECEIVE, Limited::new(body, self.max_body_bytes).collect()).await
        else {
            return refusal(
                StatusCode::REQUEST_TIMEOUT,
                format!("The request took over {TIME_TO_RECEIVE:?} to arrive."),
            );
        };
        let body = match body {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let reason = format!("The request is over the limit of {} bytes.", self.max_body_bytes);
                return refusal(StatusCode::PAYLOAD_TOO_LARGE, reason);
            }
            Err(error) => return refusal(StatusCode::BAD_REQUEST, format!("The request cannot be read: {error}")),
        };
        let (body, answer) = match incoming::from_client(&body).into_iter().next() {
            Some(Route::Forward(message)) => (message.into(), None),
            // rmcp still checks the headers, and gets no body that it could act on.
            Some(Route::Answer(error)) => (Bytes::new(), Some(error)),
            None => (body, None),
        };
        let reply = self.inner.handle(Request::from_parts(head, Full::new(body))).await;
        if let Some(error) = answer.filter(|_| reply.status() == StatusCode::BAD_REQUEST) {
            let mut reply = refusal(StatusCode::BAD_REQUEST, error);
            reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            return reply;
        }
        // rmcp writes each message as one frame.
        let unwrap = |data: Bytes| Bytes::from(verbatim::unwrap(&data).into_owned());
        reply.map(|body| body.map_frame(move |frame| frame.map_data(unwrap)).boxed())
    }
}

fn refusal(status: StatusCode, reason: String) -> HttpResponse {
    let mut reply = Response::new(Full::from(reason).boxed());
    *reply.status_mut() = status;
    reply
}

impl<B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static> tower_service::Service<Request<B>> for HttpService {
    type Response = HttpResponse;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<HttpResponse, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(service.handle(request).await) })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpService").finish_non_exhaustive()
    }
}
