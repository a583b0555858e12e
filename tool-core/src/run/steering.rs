//! A user's messages to a run that is under way.

use tokio::sync::watch;

use crate::Content;

/// Takes a user's messages at any time, for a run that is given it with [`Run::steering`](crate::Run::steering).
///
/// The run adds them to the conversation before its next request, in order. One that comes during the last reply
/// keeps the run going. Clones share the messages.
#[derive(Clone, Debug, Default)]
pub struct Steering(watch::Sender<Vec<Content>>);

impl Steering {
    /// A handle with no messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues a message. A blank one is ignored, and a file that the provider does not take becomes a note.
    pub fn send(&self, message: impl Into<Content>) {
        let message = message.into();
        if message.parts().next().is_some() {
            self.0.send_modify(|queue| queue.push(message));
        }
    }

    /// Takes back the messages that no run has taken. If they are left, the next run with this handle takes them.
    pub fn take(&self) -> Vec<Content> {
        self.0.send_replace(Vec::new())
    }

    /// Waits until there is a message to [`take`](Self::take), as a chat does between runs.
    pub async fn wait(&self) {
        // It fails only once every sender is gone, and this is one.
        let _ = self.0.subscribe().wait_for(|queue| !queue.is_empty()).await;
    }

    pub(super) fn has_messages(&self) -> bool {
        !self.0.borrow().is_empty()
    }
}
