//! The requests that a child has yet to answer, so that none waits for a reply that was lost.

use std::collections::HashMap;
use std::time::Duration;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorCode, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use tokio::time::{Instant, sleep_until};

/// How long a request still waits after a line that seems to be its broken reply. That line may have been a log
/// of the reply, or the reply to another request.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pending {
    /// Each request, with when and why it fails if its reply seems lost.
    requests: HashMap<RequestId, Option<(Instant, ErrorData)>>,
    /// Whether an error without an id would be the answer to a notification, which some servers send.
    has_notified: bool,
    /// Whether the last notification was `initialized`. A request follows that one before any answer can come.
    is_starting: bool,
}

impl Pending {
    pub fn on_send(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                self.has_notified &= self.is_starting;
                self.requests.insert(request.id.clone(), None);
            }
            JsonRpcMessage::Notification(sent) => {
                self.has_notified = true;
                self.is_starting = matches!(sent.notification, ClientNotification::InitializedNotification(_));
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    self.requests.retain(|id, _| Some(id) != cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
    }

    /// Returns the message, unless it signals a lost reply. One without an id may be the reply to any waiting request.
    pub fn on_receive(&mut self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let (id, error) = match &message {
            JsonRpcMessage::Response(reply) => (Some(&reply.id), None),
            JsonRpcMessage::Error(reply) => (reply.id.as_ref(), Some(&reply.error)),
            _ => return Some(message),
        };
        let concerns = |request: &RequestId| id.is_none_or(|id| id.to_string() == request.to_string());
        let is_unreadable = error.is_some_and(|error| error.code == ErrorCode::PARSE_ERROR);
        let follows_notification = std::mem::take(&mut self.has_notified);
        let Some(error) = error.filter(|_| id.is_none() || is_unreadable) else {
            self.requests.retain(|request, _| !concerns(request));
            return Some(message);
        };
        if follows_notification && !is_unreadable {
            return None;
        }
        for (_, failure) in self.requests.iter_mut().filter(|(request, _)| concerns(request)) {
            failure.get_or_insert((Instant::now() + GRACE, ErrorData::internal_error(error.message.clone(), None)));
        }
        None
    }

    /// Waits until a request's grace is over, and gives the error that answers it. Cancel safe.
    pub async fn next_failure(&mut self) -> Option<ServerJsonRpcMessage> {
        let failing = self.requests.iter().filter_map(|(id, failure)| Some((id, failure.as_ref()?.0)));
        let (id, deadline) = failing.min_by_key(|(_, deadline)| *deadline).map(|(id, at)| (id.clone(), at))?;
        sleep_until(deadline).await;
        let (_, error) = self.requests.remove(&id)??;
        Some(JsonRpcMessage::error(error, Some(id)))
    }
}
