//! A user's messages to a run that is under way.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::Content;

/// Takes a user's messages at any time, for a run that is given it with [`Run::steering`](crate::Run::steering).
///
/// The run adds them to the conversation before its next request, in order. One that comes during the last reply
/// keeps the run going. Clones share the messages.
#[derive(Clone, Debug, Default)]
pub struct Steering(Arc<Mutex<Vec<Content>>>);

impl Steering {
    /// A handle with no messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues a message. A blank one is ignored, and a file that the provider does not take becomes a note.
    pub fn send(&self, message: impl Into<Content>) {
        let message = message.into();
        if message.parts().next().is_some() {
            self.queue().push(message);
        }
    }

    /// Takes back the messages that no run has taken. If they are left, the next run with this handle takes them.
    pub fn take(&self) -> Vec<Content> {
        std::mem::take(&mut self.queue())
    }

    pub(super) fn has_messages(&self) -> bool {
        !self.queue().is_empty()
    }

    fn queue(&self) -> MutexGuard<'_, Vec<Content>> {
        super::listener::lock(&self.0)
    }
}
