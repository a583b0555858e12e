//! Sending one request to a model, in its span.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::listener::Listener;
use super::machine::Machine;
use super::{Event, Model, Request};
use crate::Error;
use crate::wire::Settings;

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
            let is_text_shown = AtomicBool::new(false);
            let emit = |event| {
                is_text_shown.fetch_or(matches!(event, Event::Text(_)), Ordering::Relaxed);
                listener.emit(|| event);
            };
            let reply = model.send(Request { body, api, is_stream, is_long, listener: &emit });
            Self { reply: reply.instrument(span.clone()).await, is_text_shown: is_text_shown.into_inner(), span }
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
