//! One stream on its way to a reply, with every call in it accounted for.

use super::audit::CallAudit;
use super::{Assemble, Delta, Wire, reply_body};
use crate::Error;

/// An API's assembler, and an audit of the calls in the events that it was given.
pub(crate) struct Assembly {
    assembler: Box<dyn Assemble>,
    audit: CallAudit,
}

impl Assembly {
    pub fn new(wire: &dyn Wire) -> Self {
        Self { assembler: wire.assembler(), audit: CallAudit::default() }
    }

    /// Takes one event. Returns true when it is the last.
    pub fn push(&mut self, data: &str, show: &mut dyn FnMut(Delta)) -> Result<bool, Error> {
        let event = reply_body(data)?;
        // Nearly all events are pieces of text or of arguments, and those that name nothing need no search.
        let piece = ["delta", "choices", "candidates"].into_iter().find_map(|key| event.get(key));
        if piece.is_none_or(|piece| !piece.starts_with('"') && piece.contains("\"name\"")) {
            self.audit.search_text(data);
        }
        self.assembler.push(&event, show)
    }

    /// The tokens that the stream has reported so far.
    pub fn usage(&self) -> crate::Usage {
        self.assembler.usage()
    }

    /// Takes the `[DONE]` with which some servers end a stream.
    pub fn mark_end(&mut self) {
        self.assembler.mark_end();
    }

    /// The body that the reply would have had without streaming.
    pub fn finish(mut self) -> Result<String, Error> {
        let body = self.assembler.finish()?.ok_or_else(|| Error::Reply("the stream stopped before its end".into()))?;
        if !self.audit.is_empty() {
            let mut assembled = CallAudit::default();
            for json in self.assembler.withdrawn().iter().chain([&body]) {
                assembled.search_text(json);
            }
            self.audit.check(&assembled.keys().collect())?;
        }
        Ok(body)
    }
}
