//! An open connection to a server: its start, and one call.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ErrorCode, ProgressNotificationParam,
    ProgressToken, ProtocolVersion, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::{Mutex, oneshot};

use super::secrets::Hidden;
use super::{ConnectError, TIME_TO_FINISH, TIME_TO_NOTIFY, client, content, pages};
use crate::error::with_root_cause;
use crate::{Context, Outcome};

const CLOSED: &str = "The tool did not run: the connection to its server is closed.";
const LOST: &str = "The tool's server gave no usable answer. The call's outcome is unknown: it may have taken effect.";
const NEEDS_INPUT: &str = "The tool did not finish: its server asks for more input, which cannot be given.";

/// The calls under way, by the token that their progress carries.
#[derive(Default)]
struct ActiveCalls(Mutex<HashMap<ProgressToken, Context>>);

impl ClientHandler for ActiveCalls {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), super::this_library())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(context) = self.0.lock().await.get(&progress.progress_token).cloned() else { return };
        context.progress(progress.message.unwrap_or_else(|| match progress.total {
            Some(total) => format!("{} of {total}", progress.progress),
            None => progress.progress.to_string(),
        }));
    }
}

/// What the tools of one server share. Dropping it ends a child process, even one that hangs in a call.
/// Any other connection closes once its calls have ended too.
pub(super) struct Connection {
    session: Arc<Session>,
    is_child: bool,
}

/// What a call needs, which may outlive the [`Connection`].
struct Session {
    service: RunningService<RoleClient, ActiveCalls>,
    hidden: Hidden,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_child {
            self.session.service.cancellation_token().cancel();
        }
    }
}

impl Connection {
    /// Asks the server for its revisions first. An older server may exit or fail at that question, so after any
    /// failure there is one more try, on a new transport and with the handshake.
    pub async fn open<T: Transport<RoleClient> + 'static>(
        mut start: impl FnMut() -> Result<T, ConnectError>,
        hidden: &Hidden,
        is_child: bool,
    ) -> Result<Self, ConnectError> {
        let connected = |service| Self { session: Arc::new(Session { service, hidden: hidden.clone() }), is_child };
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let first = match ActiveCalls::default().serve_with_lifecycle(start()?, lifecycle).await {
            Ok(service) => return Ok(connected(service)),
            Err(error) => with_root_cause(&error),
        };
        match ActiveCalls::default().serve_with_lifecycle(start()?, ClientLifecycleMode::Initialize).await {
            Ok(service) => Ok(connected(service)),
            Err(error) => {
                let message = format!("{} (at the first try: {first})", with_root_cause(&error));
                Err(ConnectError::Handshake(hidden.redact(message, &error)))
            }
        }
    }

    pub async fn entries(&self) -> Result<Vec<Value>, ConnectError> {
        let Session { service, hidden } = &*self.session;
        pages::read(service)
            .await
            .map_err(|error| ConnectError::ToolList(hidden.redact(with_root_cause(&*error), &*error)))
    }

    pub async fn call(self: Arc<Self>, call: CallToolRequestParams, context: Context) -> Outcome {
        let session = Arc::clone(&self.session);
        if session.service.is_transport_closed() {
            return Outcome::error(CLOSED);
        }
        let (mut sender, receiver) = oneshot::channel();
        // A task of its own, so that the server is still told when this future is dropped.
        tokio::spawn(async move {
            let abandoned = async {
                // Servers abort a call that is cancelled, so a write gets time to finish before they are told.
                let overdue = async {
                    context.cancelled().await;
                    // From here on, only the tools keep a child alive.
                    drop(self);
                    tokio::time::sleep(TIME_TO_FINISH).await;
                };
                tokio::select! { () = sender.closed() => {}, () = overdue => {} }
            };
            let reply = session.exchange(call, &context, abandoned).await;
            drop(sender.send(session.read(reply)));
        });
        receiver.await.unwrap_or_else(|_| Outcome::error(LOST))
    }
}

impl Session {
    async fn exchange(
        &self,
        call: CallToolRequestParams,
        context: &Context,
        abandoned: impl Future<Output = ()>,
    ) -> Result<ServerResult, ServiceError> {
        let (calls, mut abandoned) = (&self.service.service().0, pin!(abandoned));
        let send = async {
            // Locked before the request goes out, so that its first progress finds it.
            let mut known = calls.lock().await;
            let request = CallToolRequest::new(call).into();
            let handle = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            known.insert(handle.progress_token.clone(), context.clone());
            Ok(handle)
        };
        let mut handle = tokio::select! {
            biased;
            handle = send => handle?,
            () = &mut abandoned => return Err(ServiceError::Cancelled { reason: None }),
        };

        let reply = tokio::select! { reply = &mut handle.rx => reply.ok(), () = abandoned => None };
        calls.lock().await.remove(&handle.progress_token);
        reply.unwrap_or_else(|| {
            // Not awaited: a server that hangs may have stopped reading too.
            tokio::spawn(tokio::time::timeout(TIME_TO_NOTIFY, handle.cancel(None)));
            Err(ServiceError::Cancelled { reason: None })
        })
    }

    fn read(&self, reply: Result<ServerResult, ServiceError>) -> Outcome {
        let Hidden { credentials, variables } = &self.hidden;
        let mut outcome = match reply {
            Ok(ServerResult::CallToolResult(result)) => content::to_outcome(result, credentials),
            Ok(ServerResult::InputRequiredResult(_)) => Outcome::error(NEEDS_INPUT),
            Ok(_) => Outcome::error(LOST).because(ServiceError::UnexpectedResponse),
            Err(ServiceError::McpError(error)) => {
                let is_refusal = [ErrorCode::INVALID_PARAMS, ErrorCode::METHOD_NOT_FOUND].contains(&error.code);
                let what = if is_refusal { "refused the call" } else { "failed, and the call's outcome is unknown" };
                Outcome::error(credentials.hide(format!("The tool's server {what}: {}", error.message)))
            }
            Err(error) => match client::why_not_run(&error) {
                Some(reason) => Outcome::error(credentials.hide(format!("The tool did not run: {reason}"))),
                None => Outcome::error(LOST),
            }
            .because(credentials.hide(with_root_cause(&error))),
        };
        if outcome.is_error() {
            outcome.mask(|text| variables.hide(text));
        }
        outcome
    }
}
