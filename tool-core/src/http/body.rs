//! Reading a reply's body, whole or as a stream, within its limits.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::{Settings, timed_out, transport};
use crate::wire::reply_body;
use crate::{Error, Stream};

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

/// As much of a body as could be read within `limit`, and whether that is all of it.
pub(super) async fn read(response: Response, limit: usize) -> (Vec<u8>, Result<(), Error>) {
    let (mut chunks, mut body) = (chunks(response, limit, Duration::MAX), Vec::new());
    let end = loop {
        match chunks.try_next().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            end => break end.map(drop),
        }
    };
    (body, end)
}

pub(super) async fn assemble(response: Response, mut stream: Stream<'_>, settings: &Settings) -> Result<String, Error> {
    // Some servers close the stream without the blank line that ends its last event.
    let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let chunks: Chunks = Box::pin(chunks(response, settings.max_reply_bytes, settings.idle_timeout).chain(blank_line));
    let mut events = SseByteStream::new(chunks);
    let unwrap = |error| match error {
        sse_stream::Error::Body(error) => error.downcast().map_or_else(Error::Transport, |error| *error),
        error => Error::Reply(error.to_string()),
    };
    while let Some(event) = events.next().await {
        let data = event.map_err(unwrap)?.data.unwrap_or_default();
        // An error is made again without the keys, since it may quote only half of one.
        if stream.push(&data).map_err(|error| reply_body(&settings.secrets.hide(&data)).err().unwrap_or(error))? {
            // Reading to the end, if it is near, lets the connection be used again.
            let _ = timeout(Duration::from_millis(20), events.next()).await;
            break;
        }
    }
    stream.finish()
}
