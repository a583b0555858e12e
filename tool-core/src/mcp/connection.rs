//! An open connection to a server: its pages of tools, and one call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ErrorCode, ListToolsRequest,
    PaginatedRequestParams, ProgressNotificationParam, ProgressToken, ProtocolVersion, ServerResult,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::{Mutex, oneshot};

use super::content;
use super::secrets::Hidden;
use crate::error::BoxError;
use crate::{Context, Outcome};

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;

/// How long a write may go on after its timeout or cancellation. Servers abort a call that is
/// cancelled, so they are told only then.
const TIME_TO_FINISH: Duration = Duration::from_secs(300);

const CLOSED: &str = "The tool did not run: the connection to its server is closed.";
const LOST: &str = "The tool's server gave no usable answer. The call's outcome is unknown: it may have taken effect.";
const NEEDS_INPUT: &str = "The tool did not finish: its server asks for more input, which cannot be given.";

/// The calls under way, by the token that their progress carries.
#[derive(Default)]
struct Calls(Mutex<HashMap<ProgressToken, Context>>);

impl ClientHandler for Calls {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), super::this_library())
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let Some(context) = self.0.lock().await.get(&progress.progress_token).cloned() else { return };
        context.progress(progress.message.unwrap_or_else(|| match progress.total {
            Some(total) => format!("{} of {total}", progress.progress),
            None => progress.progress.to_string(),
        }));
    }
}

/// Dropping it closes the connection, and ends a child process.
pub(super) struct Connection {
    service: RunningService<RoleClient, Calls>,
    hidden: Hidden,
}

impl Connection {
    pub async fn open(transport: impl Transport<RoleClient> + 'static, hidden: Hidden) -> Result<Self, BoxError> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        Ok(Self { service: Calls::default().serve_with_lifecycle(transport, lifecycle).await?, hidden })
    }

    /// Every entry of the list, as JSON: rmcp's own `list_tools` fails a whole page for one bad entry.
    pub async fn entries(&self) -> Result<Vec<Value>, BoxError> {
        let (mut entries, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let mut page = serde_json::to_value(self.service.send_request(request.into()).await?)?;
            entries.append(page.get_mut("tools").and_then(Value::as_array_mut).ok_or("its list has no `tools`")?);
            if entries.len() > MAX_TOOLS {
                return Err(format!("it lists more than {MAX_TOOLS} tools").into());
            }
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                return Ok(entries);
            }
        }
        Err(format!("its list has more than {MAX_PAGES} pages").into())
    }

    pub async fn call(self: Arc<Self>, call: CallToolRequestParams, context: Context) -> Outcome {
        if self.service.is_transport_closed() {
            return Outcome::error(CLOSED);
        }
        let (mut sender, receiver) = oneshot::channel();
        // A task of its own, so that the server is still told when this future is dropped.
        tokio::spawn(async move {
            let given_up = async {
                let overdue = async {
                    context.cancelled().await;
                    tokio::time::sleep(TIME_TO_FINISH).await;
                };
                tokio::select! { () = sender.closed() => {}, () = overdue => {} }
            };
            let reply = self.exchange(call, &context, given_up).await;
            drop(sender.send(self.read(reply)));
        });
        receiver.await.unwrap_or_else(|_| Outcome::error(LOST))
    }

    async fn exchange(
        &self,
        call: CallToolRequestParams,
        context: &Context,
        given_up: impl Future<Output = ()>,
    ) -> Result<ServerResult, ServiceError> {
        let calls = &self.service.service().0;
        // Locked before the request goes out, so that its first progress finds it.
        let mut known = calls.lock().await;
        let request = CallToolRequest::new(call).into();
        let mut handle = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        known.insert(handle.progress_token.clone(), context.clone());
        drop(known);

        let reply = tokio::select! { reply = &mut handle.rx => reply.ok(), () = given_up => None };
        calls.lock().await.remove(&handle.progress_token);
        reply.unwrap_or_else(|| {
            // Not awaited: a server that hangs may have stopped reading too.
            tokio::spawn(handle.cancel(None));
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
            Err(error) => Outcome::error(LOST).because(credentials.hide(crate::error::with_root_cause(&error))),
        };
        if outcome.is_error() {
            outcome.mask(|text| variables.hide(text));
        }
        outcome
    }
}
