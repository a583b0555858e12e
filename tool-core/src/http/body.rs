//! Reading a reply's body, whole or as a stream, within its limits.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use super::{ClientConfig, timed_out, transport};
use crate::wire::reply_body;
use crate::{Error, Stream, json};

type Chunks = Pin<Box<dyn stream::Stream<Item = Result<Bytes, Error>> + Send>>;

fn chunks(response: Response, limit: usize, idle: Duration) -> Chunks {
    Box::pin(stream::try_unfold((response, 0), move |(mut response, size)| async move {
        match timeout(idle, response.chunk()).await.map_err(|_| timed_out(idle))?.map_err(transport)? {
            Some(chunk) if size + chunk.len() > limit => {
                Err(Error::Reply(format!("it is over the limit of {limit} bytes")))
            }
            Some(chunk) => Ok(Some((chunk.clone(), (response, size + chunk.len())))),
            None => Ok(None),
        }
    }))
}

/// Adds to `body` as much as can be read within `limit`.
pub(super) async fn read(response: Response, limit: usize, body: &mut Vec<u8>) -> Result<(), Error> {
    let mut chunks = chunks(response, limit, Duration::MAX);
    while let Some(chunk) = chunks.try_next().await? {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}

/// Pushes a response's events into `stream`, up to the last that it needs.
pub(super) async fn assemble(
    response: Response,
    stream: &mut Stream<'_>,
    settings: &ClientConfig,
) -> Result<(), Error> {
    // Some servers close the stream without the blank line that ends its last event.
    let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let chunks: Chunks =
        Box::pin(chunks(response, settings.limits.max_reply_bytes, settings.limits.idle_timeout).chain(blank_line));
    let mut events = SseByteStream::new(chunks);
    let unwrap = |error| match error {
        sse_stream::Error::Body(error) => error.downcast().map_or_else(Error::Transport, |error| *error),
        error => Error::Reply(error.to_string()),
    };
    let (patience, mut last_news) = (settings.limits.idle_timeout.saturating_mul(2), Instant::now());
    let only_pings = |_| Error::Transport(format!("the stream sent only pings for {patience:?}").into());
    while let Some(event) =
        timeout(patience.saturating_sub(last_news.elapsed()), events.next()).await.map_err(only_pings)?
    {
        let data = event.map_err(unwrap)?.data.unwrap_or_default();
        if !is_ping(&data) {
            last_news = Instant::now();
        }
        // An error is made again without the keys, since it may quote only half of one.
        if stream.push(&data).map_err(|error| reply_body(&settings.secrets.hide(&data)).err().unwrap_or(error))? {
            // Reading to the end, if it is near, lets the connection be used again.
            let _ = timeout(Duration::from_millis(20), events.next()).await;
            break;
        }
    }
    Ok(())
}

/// Whether an event only keeps the connection open.
fn is_ping(data: &str) -> bool {
    let names_one = |name| data.contains(name) && json::object(data).is("type", name);
    matches!(data.trim(), "" | "{}") || ["ping", "keepalive", "heartbeat"].into_iter().any(names_one)
}
