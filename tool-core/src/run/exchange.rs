//! Sending one request to a model, in its span.

use std::sync::{Arc, Mutex};

use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::listener::{Listener, lock};
use super::machine::Machine;
use super::{Event, Model, Request};
use crate::wire::Settings;
use crate::{Error, Usage};

/// What has come of a reply that is still streaming. It is kept if the run is cancelled.
#[derive(Default)]
pub(super) struct Received {
    /// The text that the listener has had.
    pub text: String,
    pub usage: Usage,
}

/// What came of a request.
pub(super) struct Exchange {
    reply: Result<String, Error>,
    is_text_shown: bool,
    span: Span,
}

impl Exchange {
    pub fn send<'a>(
        model: Arc<dyn Model>,
        body: String,
        settings: &Settings,
        listener: Listener<'a>,
        received: Arc<Mutex<Received>>,
    ) -> impl Future<Output = Self> + Send + use<'a> {
        let (api, is_stream, is_long) = (model.api(), settings.stream, settings.allows_long_reply());
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", model.name()),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = api.wire().rules().provider,
            gen_ai.request.model = model.name(),
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            "error.type" = Empty,
        );
        async move {
            let emit = |event| {
                match &event {
                    Event::Text(text) => lock(&received).text.push_str(text),
                    Event::Retry(_) => *lock(&received) = Received::default(),
                    _ => {}
                }
                listener.emit(|| event);
            };
            let request = Request { body, api, is_stream, is_long, listener: &emit, received: &received };
            let reply = model.send(request).instrument(span.clone()).await;
            let is_text_shown = !lock(&received).text.is_empty();
            Self { reply, is_text_shown, span }
        }
    }

    pub fn report_to(self, machine: &mut Machine) {
        if let Some(usage) = machine.handle_reply(self.reply, self.is_text_shown) {
            self.span.record("gen_ai.usage.input_tokens", usage.input_tokens);
            self.span.record("gen_ai.usage.output_tokens", usage.output_tokens);
        } else if machine.is_stopping() {
            self.span.record("error.type", "_OTHER");
        }
    }
}
