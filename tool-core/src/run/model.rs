//! What stands between a run and a provider.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::Event;
use super::exchange::Received;
use super::listener::lock;
use crate::wire::{Assembly, Delta};
use crate::{Api, Error};

/// Carries a request to a provider and brings back the reply. The run writes the one and reads the other.
///
/// `http::Client` and `testing::ScriptedModel` implement it, and so can a wrapper around any client.
#[async_trait]
pub trait Model: Send + Sync {
    /// The API that it speaks.
    fn api(&self) -> Api;

    /// The provider's id for the model.
    fn name(&self) -> &str;

    /// Sends a request, and returns the reply's JSON body.
    ///
    /// # Errors
    ///
    /// [`Error::Api`] for the provider's own errors, some of which a run recovers from.
    async fn send(&self, request: Request<'_>) -> Result<String, Error>;
}

macro_rules! behind {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<M: Model + ?Sized> Model for $pointer<M> {
            fn api(&self) -> Api {
                M::api(self)
            }

            fn name(&self) -> &str {
                M::name(self)
            }

            async fn send(&self, request: Request<'_>) -> Result<String, Error> {
                M::send(self, request).await
            }
        }
    )*};
}
behind!(Arc, Box);

/// One request, ready to be sent. A model that may send it twice, as to a second server, clones it.
#[derive(Clone)]
pub struct Request<'a> {
    /// The whole JSON body.
    pub body: String,
    pub(super) api: Api,
    pub(super) is_stream: bool,
    /// Whether the reply may take too long to wait for in one piece.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(crate) is_long: bool,
    pub(super) listener: &'a (dyn Fn(Event) + Sync),
    pub(super) received: &'a Mutex<Received>,
}

impl<'a> Request<'a> {
    /// Whether the body asks for a stream.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Starts putting a streamed reply together.
    pub fn stream(&self) -> Stream<'a> {
        Stream {
            assembly: Assembly::new(self.api.wire()),
            listener: Some(self.listener),
            received: self.received,
            held: String::new(),
            has_shown: false,
        }
    }

    /// Tells the run's listener of something, such as a retry.
    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Request")
            .field("api", &self.api)
            .field("bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}

/// Puts a streamed reply together, and tells the run's listener of text and thinking as they come.
pub struct Stream<'a> {
    assembly: Assembly,
    received: &'a Mutex<Received>,
    pub(crate) listener: Option<&'a (dyn Fn(Event) + Sync)>,
    /// Whether the listener has had any of the reply.
    pub(crate) has_shown: bool,
    /// The start of a character that the next piece completes.
    held: String,
}

impl Stream<'_> {
    /// Takes the `data` of one server-sent event. Returns true when no more is needed.
    ///
    /// # Errors
    ///
    /// [`Error::Api`] if the event is an error, and [`Error::Reply`] if it is not an event of this API.
    pub fn push(&mut self, data: &str) -> Result<bool, Error> {
        let event = match data.trim() {
            "" => return Ok(false),
            "[DONE]" => {
                self.assembly.mark_end();
                return Ok(true);
            }
            data => data,
        };
        let is_last = self.assembly.push(event, &mut |delta| {
            let (text, is_text) = (delta.decode(&mut self.held), matches!(delta, Delta::Text(_)));
            if let Some(listener) = self.listener.filter(|_| !text.is_empty()) {
                self.has_shown = true;
                listener(if is_text { Event::Text(text) } else { Event::Thinking(text) });
            }
        })?;
        if event.contains("\"usage") {
            lock(self.received).usage = self.assembly.usage();
        }
        Ok(is_last)
    }

    /// The body that the reply would have had without streaming.
    ///
    /// # Errors
    ///
    /// [`Error::Reply`] if the stream stopped before its end, or showed a call that is not whole in the body.
    pub fn finish(self) -> Result<String, Error> {
        self.assembly.finish()
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Stream").finish_non_exhaustive()
    }
}
